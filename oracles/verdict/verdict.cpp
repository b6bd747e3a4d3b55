#include "oracles/verdict/verdict.h"

#include <array>

#include "ops/format/show.h"
#include "ops/ir/error.h"

namespace gradfuzz {

/// It may round in its own way, so it gets what the second oracle cannot resolve.
double Defect::tolerance() const {
  const double gap = std::abs(engine.value_or(0) - exact.value) - exact.error;
  return exact.error + DBL_MIN + std::fmin(differences.value_or(0).error, gap / 2);
}

void Verdict::doubt(std::string why) {
  if (outcome != Outcome::kPass) return;
  outcome = Outcome::kInconclusive;
  reason = std::move(why);
}

void Verdict::fail(Defect found) {
  outcome = Outcome::kFail;
  reason.clear();
  defect = std::move(found);
}

void Verdict::fail_with(Status status, const std::string& message) {
  using enum Defect::Kind;
  if (status == Status::kUnsupported) {
    outcome = Outcome::kUnsupported;
    reason = first_line(message);
  } else if (status == Status::kCrash || status == Status::kHang) {
    fail({status == Status::kCrash ? kCrash : kHang, message});
  } else {
    fail({status == Status::kRefused ? kRefusal : kException, printable(message)});
  }
}

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames = {"pass", "fail", "inconclusive", "unsupported"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string_view name_of(Defect::Kind kind) {
  constexpr std::array<const char*, Defect::kKindCount> kNames = {"wrong-value",
                                                                  "wrong-derivative",
                                                                  "wrong-second-derivative",
                                                                  "wrong-third-derivative",
                                                                  "wrong-shape",
                                                                  "modified-input",
                                                                  "refusal",
                                                                  "exception",
                                                                  "crash",
                                                                  "hang",
                                                                  "lost-support"};
  return kNames.at(static_cast<size_t>(kind));
}

}  // namespace gradfuzz
