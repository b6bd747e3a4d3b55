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

std::string_view name_of(Ability ability) {
  constexpr std::array kNames = {"backward", "update", "intermediates", "block-writes",
                                 "checkpoints"};
  return kNames.at(static_cast<size_t>(ability));
}

void EngineInfo::declare_eager() {
  for (const Op& op : op_table()) {
    if (op.is(kView)) views.insert(op.name);
  }
  scalar_axes = true;
  abilities = {Ability::kBackward, Ability::kUpdate, Ability::kIntermediates,
               Ability::kBlockWrites};
}

}  // namespace gradfuzz
