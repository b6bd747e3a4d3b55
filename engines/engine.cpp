#include "engines/engine.h"

#include <array>

namespace gradfuzz {

std::string_view name_of(Status status) {
  constexpr std::array kNames = {"ok", "refused", "unsupported", "error", "crash", "hang"};
  return kNames.at(static_cast<size_t>(status));
}

std::string_view name_of(Claim::Check check) {
  constexpr std::array kNames = {"element", "shape", "completes", "survives"};
  return kNames.at(static_cast<size_t>(check));
}

}  // namespace gradfuzz
