#include "engines/protocol/engine.h"

#include <algorithm>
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
  constexpr std::array kNames = {"backward",    "update",   "intermediates", "block-writes",
                                 "checkpoints", "large",    "layouts",       "threads",
                                 "promotion",   "autocast", "vmap"};
  return kNames.at(static_cast<size_t>(ability));
}

bool is_device_name(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view number = colon == std::string_view::npos ? "0" : text.substr(colon + 1);
  return is_name(text.substr(0, colon)) && !number.empty() &&
         number.find_first_not_of("0123456789") == std::string_view::npos;
}

const Stage* EngineInfo::stage_named(std::string_view stage) const {
  const auto found = std::ranges::find(stages, stage, &Stage::name);
  return found == stages.end() ? nullptr : &*found;
}

std::vector<DType> EngineInfo::real_types() const {
  std::vector<DType> types;
  std::ranges::copy_if(dtypes, std::back_inserter(types), is_real);
  return types;
}

std::vector<DType> EngineInfo::floating_types() const {
  std::vector<DType> types;
  std::ranges::copy_if(dtypes, std::back_inserter(types), is_floating);
  return types;
}

void EngineInfo::declare_eager() {
  for (const Op& op : op_table()) {
    if (op.is(kView)) views.insert(op.name);
  }
  scalar_axes = true;
  abilities = {Ability::kBackward, Ability::kUpdate, Ability::kIntermediates, Ability::kBlockWrites,
               Ability::kLarge};
}

}  // namespace gradfuzz
