#include "harness/examiner.h"

#include "engines/fit.h"

namespace gradfuzz {

Examiner::Examiner(const EngineChoice& choice)
    : Examiner(make_engine(choice), make_libtorch_oracle(), !choice.is_pytorch(), [choice] {
        EngineChoice same = choice;
        same.hello.device = "cpu";
        same.on_start = {};
        return make_engine(same);
      }) {}

bool Examiner::fails_alike_on_cpu(const Case& c) const {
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
      gradfuzz::judge(trace, {*on_cpu_, *libtorch_, court_.libtorch_is_independent}, Effort::kQuick)
          .defect;
  return here && there && are_alike(*here, *there);
}

}  // namespace gradfuzz
