#include "ops/ir/features.h"

#include <algorithm>
#include <array>

#include "ops/rewrites/edit.h"

namespace gradfuzz {

std::string_view name_of(Feature feature) {
  constexpr std::array<const char*, kFeatureCount> kNames = {
      "control-flow",   "mutation",        "unused-input",
      "view",           "fan-out",         "repeated-operand",
      "non-contiguous", "intermediate",    "accumulation",
      "update",         "forward-mode",    "second-order",
      "checkpoint",     "input-as-output", "large",
      "threads",        "third-order",     "vmap",
      "autocast",       "random"};
  return kNames.at(static_cast<size_t>(feature));
}

void Features::note(Feature feature, bool present) {
  if (present) bits_.set(static_cast<size_t>(feature));
}

bool has_op_that(const Case& c, unsigned traits) {
  bool found = false;
  for_each_statement(c.statements, [&](const Statement& call) {
    found |= !call.is_control() && call.op->is(traits);
  });
  return found;
}

Features::Features(const Case& c) {
  using enum Feature;
  const std::vector<int> uses = program_uses(c);
  note(kFanOut, std::ranges::any_of(uses, [](int count) { return count > 1; }));
  note(kLarge, c.is_large());
  note(kThreads, c.threads > 1);
  note(kIntermediate, !c.intermediates().empty());
  for (const auto* list : {&c.inputs, &c.seeds}) {
    for (const Input& input : *list) note(kNonContiguous, input.layout != Layout::kContiguous);
  }
  for_each_statement(c.statements, [&](const Statement& statement) {
    note(kControlFlow, statement.is_control());
    note(kCheckpoint, statement.checkpointed);
    if (statement.is_control()) return;
    note(kMutation, statement.kind == Statement::Kind::kInPlace);
    note(kVmap, !statement.vmap.empty());
    note(kAutocast, !statement.autocast.empty());
    note(kRandom, statement.op->is(Trait::kDraws));
    note(kView, statement.op->is(Trait::kView));
    for (const ValueId id : statement.operands) {
      note(kRepeatedOperand, id != kAbsent && std::ranges::count(statement.operands, id) > 1);
    }
  });
  int backward_passes = 0;
  for (const Query& query : c.queries) {
    note(kUpdate, query.kind == Query::Kind::kUpdate);
    if (query.kind == Query::Kind::kUpdate) continue;
    note(kAccumulation, query.kind == Query::Kind::kBackward && ++backward_passes > 1);
    note(kForwardMode, query.kind == Query::Kind::kJvp);
    const int order = order_of(mode_of(c, query));
    note(kSecondOrder, order > 1);
    note(kThirdOrder, order > 2);
    for (const ValueId id : query.of) note(kInputAsOutput, contains(query.wrt, id));
    // An unused input counts only where a derivative in it is asked for.
    for (const Input& input : c.inputs)
      note(kUnusedInput, uses[input.id] == 0 && contains(query.wrt, input.id));
  }
}

}  // namespace gradfuzz
