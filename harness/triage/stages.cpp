#include "harness/triage/stages.h"

#include "ops/ir/features.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {

std::optional<FailingCase> at_cheaper_stage(const Runner& runner, const Case& c,
                                            const Defect& defect) {
  for (const Stage& stage : runner.engine().info().stages) {
    if (stage.name == c.stage) break;
    Case staged = c;
    staged.stage = stage.name;
    if (!stage.compiles) staged.styles.clear();
    std::optional<Defect> there = runner.judge(staged, Effort::kSuspects).defect;
    if (there && may_reduce_to(defect, *there) && is_same_manner(*there, defect))
      return FailingCase(std::move(staged), std::move(*there));
  }
  return std::nullopt;
}

bool is_compiled(const Case& c, const EngineInfo& engine) {
  const Stage* stage = engine.stage_named(c.stage);
  return stage != nullptr ? stage->compiles : engine.compiles;
}

std::vector<std::string> telling_culprits(const Case& c, std::vector<std::string> culprits,
                                          const EngineInfo& engine) {
  if (is_compiled(c, engine) && Features(c).has(Feature::kUpdate)) culprits.clear();
  return culprits;
}

}  // namespace gradfuzz
