#include "oracles/verdict.h"

#include <array>

namespace gradfuzz {

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames = {"pass", "fail", "inconclusive", "unsupported"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string_view name_of(Defect::Kind kind) {
  constexpr std::array<const char*, Defect::kKindCount> kNames = {"wrong-value",
                                                                  "wrong-derivative",
                                                                  "wrong-second-derivative",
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
