#include "harness/triage/identity.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "harness/reducer/complexity.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/format/json.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

bool is_replaceable(const Case& c, size_t position, const Statement& call,
                    const StillFails& still_fails) {
  return std::ranges::any_of(stand_ins_for(call), [&](const Statement& other) {
    Case changed = c;
    nth_statement(changed, position) = other;
    try {
      refit(changed);
      return still_fails(Trace(changed));
    } catch (const InvalidCase&) {
      return false;
    }
  });
}

std::vector<std::string> irreplaceable_ops(const Case& c, const StillFails& still_fails) {
  std::set<std::string> plain;
  size_t position = 0;
  for_each_statement(c.statements, [&](const Statement& call) {
    if (!call.is_control() && !is_replaceable(c, position, call, still_fails))
      plain.insert(call.op->name);
    ++position;
  });
  return {plain.begin(), plain.end()};
}

bool is_mode(const std::string& trigger) {
  return enum_named<Mode>(trigger, kModeCount).has_value();
}

/// Only the most extreme class, as the others may be there just because the reducer got stuck.
void add_value_class(const std::vector<Input>& tensors, const char* suffix,
                     std::vector<std::string>& triggers) {
  constexpr std::array kNames = {"", "zero", "tiny", "huge", "non-finite"};
  ValueClass found = ValueClass::kOrdinary;
  for (const Input& input : tensors) {
    for (const double element : input.value.data) {
      if (is_floating(input.value.dtype)) found = std::max(found, class_of(element));
    }
  }
  if (found != ValueClass::kOrdinary)
    triggers.push_back(fmt::format("{}-{}", kNames.at(static_cast<size_t>(found)), suffix));
}

/// The mode comes first, if there is a query.
std::vector<std::string> triggers_of(const Case& c, bool has_culprits) {
  std::vector<std::string> triggers;
  if (!c.queries.empty()) triggers.emplace_back(name_of(deepest_mode(c)));

  using enum Feature;
  const Features features(c);
  for (const Feature feature :
       {kControlFlow, kMutation, kUnusedInput, kNonContiguous, kIntermediate, kAccumulation,
        kUpdate, kCheckpoint, kLarge, kThreads, kVmap, kAutocast}) {
    if (features.has(feature)) triggers.emplace_back(name_of(feature));
  }
  for (const Style style : c.styles) triggers.emplace_back(name_of(style));
  if (!has_culprits && features.has(kInputAsOutput)) triggers.emplace_back(name_of(kInputAsOutput));
  // Where an op is to blame, only its own operands matter; otherwise any sharing may.
  const bool shared = has_culprits ? features.has(kRepeatedOperand)
                                   : features.has(kFanOut) && !features.has(kMutation);
  if (shared) triggers.emplace_back(name_of(has_culprits ? kRepeatedOperand : kFanOut));
  if (features.has(kMutation) && features.has(kView)) triggers.emplace_back(name_of(kView));
  if (Complexity(c).empty_tensors > 0) triggers.emplace_back("empty");
  if (!promoted_integers(c).empty()) triggers.emplace_back("integer-operand");
  for (const DType dtype : types_of(c)) {
    if (dtype != DType::kF64) triggers.emplace_back(name_of(dtype));
  }
  // Only what it takes many elements to show is named by its size, and by no value.
  if (features.has(kLarge)) return triggers;
  const size_t structural = triggers.size();
  add_value_class(c.inputs, "input", triggers);
  if (triggers.size() == structural) add_value_class(c.seeds, "seed", triggers);
  return triggers;
}

}  // namespace

std::string Identity::text() const {
  std::string line(name_of(kind));
  if (!culprits.empty()) line += fmt::format(" in {}", fmt::join(culprits, ", "));
  if (!triggers.empty()) line += fmt::format(" ({})", fmt::join(triggers, ", "));
  return line;
}

std::string short_hash(std::string_view text) {
  uint32_t hash = 2166136261U;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 16777619U;
  return fmt::format("{:08x}", hash);
}

std::string Identity::id() const { return short_hash(text()); }

Json to_json(const Identity& identity) {
  return {{"kind", name_of(identity.kind)},
          {"culprits", identity.culprits},
          {"triggers", identity.triggers}};
}

Identity identity_from_json(const Json& json) {
  const auto as_kind = [](const Json& item) {
    return as_named<Defect::Kind>(item, Defect::kKindCount);
  };
  return {field(json, "kind", as_kind), list_field(json, "culprits", as_string),
          list_field(json, "triggers", as_string)};
}

std::vector<Identity> Identity::generalizations() const {
  std::vector<Identity> all{{kind, culprits}};
  for (const std::string& trigger : triggers) {
    const size_t without = all.size();
    for (size_t i = 0; i < without; ++i) {
      (is_mode(trigger) ? all[i] : all.emplace_back(all[i])).triggers.push_back(trigger);
    }
  }
  for (size_t i = 0, with_culprits = all.size(); i < with_culprits && !culprits.empty(); ++i) {
    // The first has no trigger but its mode, which with no culprit would stand for any bug at all.
    if (i > 0) all.emplace_back(all[i]).culprits.clear();
    for (size_t k = 0; k < culprits.size() && culprits.size() > 1; ++k)
      all.emplace_back(all[i]).culprits = {culprits[k]};
  }
  std::ranges::stable_sort(all, {}, [](const Identity& identity) {
    return identity.triggers.size() + identity.culprits.size();
  });
  return all;
}

bool Identity::is_corner() const {
  return std::ranges::any_of(triggers, [](const std::string& trigger) {
    const bool is_special = trigger == "empty" || (trigger.ends_with("-input") &&
                                                   trigger != name_of(Feature::kUnusedInput));
    return is_special || (is_mode(trigger) && trigger != name_of(Mode::kReverse));
  });
}

/// Ops that compute come before views, which mostly supply a layout, and those before stand-ins.
/// Beside a write, a view is there to share storage, and which one it is does not matter.
std::optional<std::vector<std::string>> evident_culprits(const Case& minimized) {
  const Features features(minimized);
  const bool writes = features.has(Feature::kMutation);
  std::set<std::string> computing, viewing;
  for_each_statement(minimized.statements, [&](const Statement& call) {
    if (call.is_control() || call.op->is(kStandIn) || (writes && call.op->is(kView))) return;
    (call.op->is(kView) ? viewing : computing).insert(call.op->name);
  });
  const std::set<std::string>& found = computing.empty() ? viewing : computing;
  // What needs an update or a shared write needs some op that saves a tensor, and any will do.
  if (found.empty() && !features.has(Feature::kUpdate) && !(writes && features.has(Feature::kView)))
    return std::nullopt;
  return std::vector(found.begin(), found.end());
}

Identity identify(const Case& minimized, Defect::Kind kind, const StillFails& still_fails) {
  std::optional<std::vector<std::string>> culprits = evident_culprits(minimized);
  if (!culprits) culprits = irreplaceable_ops(minimized, still_fails);
  return {kind, *culprits, triggers_of(minimized, !culprits->empty())};
}

std::vector<std::string> ops_of(const Case& c) {
  std::vector<std::string> names;
  for_each_statement(c.statements, [&](const Statement& call) {
    if (!call.is_control() && std::ranges::count(names, call.op->name) == 0)
      names.push_back(call.op->name);
  });
  return names;
}

}  // namespace gradfuzz
