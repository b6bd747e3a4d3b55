#include "harness/campaign/runner.h"

#include "engines/protocol/fit.h"
#include "harness/triage/finding.h"
#include "ops/ir/error.h"

namespace gradfuzz {

Runner::Runner(const EngineChoice& choice)
    : Runner(make_engine(choice), make_libtorch_oracle(), !choice.is_pytorch(), [choice] {
        EngineChoice same = choice;
        same.hello.device = "cpu";
        same.on_start = {};
        return make_engine(same);
      }) {}

ModelVerdict Runner::judge_model(const Case& model, const std::string& file) const {
  try {
    ModelVerdict found = gradfuzz::judge_model(model, engines_);
    if (found.is_searchable)
      found.statement = first_wrong_statement(*this, found.failing, *found.verdict.defect);
    return found;
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file);
  }
}

bool Runner::fails_alike_on_cpu(const Case& c) const {
  if (engine_->info().device_type() == "cpu" || !make_on_cpu_) return false;
  try {
    if (!on_cpu_) on_cpu_ = make_on_cpu_();
    if (on_cpu_->info().device_type() != "cpu") return false;
  } catch (const EngineUnavailable&) {
    return false;  // A worker may have nothing but its own device.
  }
  const Case own = fitted(c, engine_->info());
  const Trace trace(own);
  const std::optional<Defect> here = judge(trace, Effort::kQuick).defect;
  const std::optional<Defect> there =
      gradfuzz::judge(trace, {*on_cpu_, *libtorch_, engines_.libtorch_is_independent},
                      Effort::kQuick)
          .defect;
  return here && there && are_alike(*here, *there);
}

}  // namespace gradfuzz
