#include "generators/search/mutants.h"

#include <algorithm>

#include "generators/program/operands.h"
#include "generators/program/statements.h"

namespace gradfuzz {
namespace {

/// Another op of the family that takes the same operands, as bugs come in kinds.
void swap_for_sibling(Statement& call, Dice& dice) {
  const Op& own = *call.op;
  std::vector<const Op*> siblings;
  for (const Op& op : op_table()) {
    if (&op != &own && op.family == own.family && op.is(kInPlace) >= own.is(kInPlace) &&
        op.is(kVariadic) == own.is(kVariadic) &&
        std::ranges::equal(op.operands, own.operands,
                           [](const OperandSpec& a, const OperandSpec& b) {
                             return a.role == b.role && a.optional >= b.optional;
                           })) {
      siblings.push_back(&op);
    }
  }
  if (siblings.empty()) return;
  call.op = dice.element(siblings);
  std::vector<Attribute> values = call.op->usual_attributes();
  for (size_t i = 0; i < own.attributes.size(); ++i) {
    const size_t same = call.op->attribute_index(own.attributes[i].name);
    if (same < values.size() && values[same].index() == call.attributes[i].index() &&
        call.op->attributes[same].choices == own.attributes[i].choices) {
      values[same] = call.attributes[i];
    }
  }
  call.attributes = std::move(values);
}

void replay(Builder& b, const Ancestor& ancestor) {
  const auto give = [&](const Input& input) {
    const bool redrawn = is_floating(input.value.dtype) && b.dice.chance(0.15);
    const Layout layout = is_of_version_1(input.layout) ? input.layout : Layout::kTransposed;
    return redrawn ? new_input(b, input.value.shape, Domain::kAny)
                   : b.input(input.value, input.differentiated, layout);
  };
  add_program(b, ancestor.program, give, [&](Statement& call) {
    // Left as it is, a case that fails here would only find its own bug again.
    if ((ancestor.fails && !call.op->is(kStandIn)) || b.dice.chance(0.4))
      swap_for_sibling(call, b.dice);
    draw_target_type(b, call);
  });
}

}  // namespace

void add_mutant(Builder& b, const Ancestor& ancestor) {
  constexpr int kTries = 4;
  for (int tries = 0; tries < kTries; ++tries) {
    if (b.attempt([&] { replay(b, ancestor); })) return;
  }
}

}  // namespace gradfuzz
