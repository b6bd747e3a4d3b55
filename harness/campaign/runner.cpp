#include "harness/campaign/runner.h"

#include "engines/protocol/fit.h"
#include "harness/plugin/plugin.h"
#include "harness/triage/finding.h"
#include "ops/ir/error.h"

namespace gradfuzz {

Runner::Runner(const EngineChoice& choice)
    : Runner(make_engine(choice), plugin::make_oracle(choice), !choice.is_pytorch()) {}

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

Verdict Runner::judge_if_valid(const Case& c) const {
  try {
    return judge(fitted(c, engine_->info()), Effort::kQuick);
  } catch (const InvalidCase& error) {
    return {.outcome = Outcome::kInconclusive, .reason = error.what()};
  }
}

}  // namespace gradfuzz
