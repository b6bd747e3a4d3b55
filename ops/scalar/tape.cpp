#include "ops/scalar/tape.h"

#include <algorithm>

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

Ball third_derivative(const Jet& jet, double x) {
  const Ball first = jet.slopes.first;
  const Ball second = jet.slopes.second;
  if (jet.primitive == nullptr) return 0.0;
  if (jet.is_noise) {
    // Its terms are taken to grow from order to order as they have so far.
    const double growth = second.error / (first.error > 0 ? first.error : step_error());
    return {0, 3 * std::max(growth, 1.0) * second.error};
  }
  const double reach = jet.primitive->reach(x);
  if (jet.singular) return {0, INFINITY};
  if (std::isinf(reach)) return 0.0;
  // Far out, each order of a usual formula multiplies the terms that cancel by the operand.
  const double growth = 1 / reach + (jet.primitive->has_allowance ? std::abs(x) : 0);
  const double own_error = 4 * second.error * growth;
  const Rounding wide(DType::kF64);
  const double step = std::ldexp(1.0, std::ilogb(reach) - 9);
  const auto second_at = [&](double at) {
    return jet.primitive->slopes(at, rounded(jet.primitive->value(at))).second;
  };
  Ball sum;
  for (const auto& [distance, weight] : {std::pair(1, 45.0), {2, -9.0}, {3, 1.0}})
    sum = sum + weight * (second_at(x + distance * step) - second_at(x - distance * step));
  // Float64 does far better than the 64 roundings that it is granted, so this need not count all.
  return {sum.value / (60 * step), own_error + sum.error / (8 * 60 * step)};
}

uint32_t Tape::keep(Part part) {
  if (imaginary_parts_.size() >= limits::kScalarSteps)
    reject("the program is past the limit of {} scalar steps", limits::kScalarSteps);
  imaginary_parts_.push_back(part);
  return static_cast<uint32_t>(imaginary_parts_.size());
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
  imaginary_parts_.resize(mark.imaginary_parts);
  hazards_ = mark.hazards;
}

}  // namespace gradfuzz
