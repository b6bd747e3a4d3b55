#include "ops/scalar/tape.h"

#include "ops/ir/error.h"
#include "ops/ir/limits.h"

namespace gradfuzz {

Jet expand(const Primitive& primitive, Ball x, Grant grant) {
  Jet jet{.value = rounded(primitive.value(x.value)), .primitive = &primitive};
  jet.slopes = primitive.slopes(x.value, jet.value);
  if (primitive.has_allowance && grant == Grant::kNothing)
    jet.slopes = {rounded(jet.slopes.first.value), rounded(jet.slopes.second.value)};
  Ball& first = jet.slopes.first;
  Ball& second = jet.slopes.second;
  const Precision& precision = Rounding::current();
  const double reach = primitive.reach(x.value);
  jet.singular = !(reach > precision.clearance * x.error) || !std::isfinite(jet.value.value) ||
                 !std::isfinite(first.value) || !std::isfinite(second.value);
  // A second derivative may be a difference of terms of this size, as that of 1/(1+x) * 1/(1-x) is.
  if (!jet.singular) second.error += step_error() * std::abs(first.value) / reach;
  // A formula may round its operand first, as exp2(x * log2(e)) and sin(pi / 2 - x) do.
  if (!jet.singular && std::isfinite(x.value)) x.error += precision.operand * std::abs(x.value);
  if (x.error == 0) return jet;
  if (jet.singular) {
    jet.value.error = first.error = second.error = INFINITY;
    return jet;
  }
  // Within its reach, a function's third derivative is bounded by its first two.
  const double third = 6 * (std::abs(second.value) + std::abs(first.value) / reach) / reach;
  second.error += third * x.error;
  first.error += (std::abs(second.value) + second.error) * x.error;
  jet.value.error += (std::abs(first.value) + first.error) * x.error;
  return jet;
}

NodeId Tape::add(Node::Kind kind, Ball value, NodeId a, NodeId b) {
  if (nodes_.size() >= limits::kScalarSteps) {
    reject("the program is past the limit of {} scalar steps", limits::kScalarSteps);
  }
  nodes_.push_back({value, a, b, kind, Rounding::current().dtype});
  return static_cast<NodeId>(nodes_.size() - 1);
}

void Tape::spend(int64_t work) {
  work_ += work;
  if (work_ > limits::kWork)
    reject("the program is past the limit of {} steps of work", limits::kWork);
}

NodeId Tape::apply(NodeId operand, const Jet& jet) {
  jets_.push_back(jet);
  return add(Node::Kind::kApply, jet.value, operand, static_cast<int32_t>(jets_.size() - 1));
}

void Tape::rollback(const Mark& mark) {
  nodes_.resize(mark.nodes);
  jets_.resize(mark.jets);
  margins_.resize(mark.margins);
  hazards_ = mark.hazards;
}

}  // namespace gradfuzz
