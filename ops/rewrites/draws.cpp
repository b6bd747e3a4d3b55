#include "ops/rewrites/draws.h"

#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {

std::optional<Draws> draws_behind(const Case& written, const Trace& trace,
                                  const std::vector<Array>& outputs) {
  // There a call in a loop has a statement for each trip, and each would use the same input.
  const Case straight = without_control_flow(trace);
  const std::vector<int> uses = program_uses(straight);
  const auto shown = [&](ValueId id) -> const Array* {
    if (const Input* given = written.given(id)) return &given->value;
    const size_t at = position_of(straight.outputs, id);
    return at < outputs.size() ? &outputs[at] : nullptr;
  };
  Draws draws;
  for (const Statement& call : straight.statements) {
    if (!call.op->is(kDraws)) continue;
    const Input* drawn = written.given(call.operands.back());
    const Array* result = shown(call.results.back());
    if (drawn == nullptr || uses[drawn->id] > 1 || result == nullptr) return std::nullopt;
    std::vector<double>& elements = draws[drawn->id] = call.op->reveal(
        {*call.op, call.attributes}, {shown(call.operands[0]), *result, drawn->value.shape});
    if (std::ssize(elements) != drawn->value.number_count()) return std::nullopt;
    for (double& element : elements) element = round_to(drawn->value.dtype, element);
  }
  return draws;
}

}  // namespace gradfuzz
