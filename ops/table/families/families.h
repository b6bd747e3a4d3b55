#pragma once

#include <vector>

#include "ops/ir/error.h"
#include "ops/scalar/functions.h"
#include "ops/table/op.h"

namespace gradfuzz {

std::vector<Op> unary_ops();
std::vector<Op> arithmetic_ops();
std::vector<Op> activation_ops();
std::vector<Op> logic_ops();
std::vector<Op> reduction_ops();
std::vector<Op> linear_algebra_ops();
std::vector<Op> window_ops();
std::vector<Op> normalization_ops();
std::vector<Op> view_ops();
std::vector<Op> shape_ops();
std::vector<Op> indexing_ops();
std::vector<Op> special_ops();
std::vector<Op> loss_ops();
std::vector<Op> distance_ops();
std::vector<Op> ordering_ops();
std::vector<Op> matrix_ops();
std::vector<Op> resampling_ops();
std::vector<Op> layer_ops();
std::vector<Op> pooling_ops();
std::vector<Op> scattering_ops();
std::vector<Op> complex_ops();
std::vector<Op> fourier_ops();
std::vector<Op> decomposition_ops();
std::vector<Op> solver_ops();
std::vector<Op> product_ops();
std::vector<Op> random_ops();
std::vector<Op> sparse_ops();
std::vector<Op> network_ops();
std::vector<Op> masked_ops();
std::vector<Op> statistics_ops();
std::vector<Op> copy_ops();
std::vector<Op> joining_ops();
std::vector<Op> numeric_ops();
std::vector<Op> converting_ops();

inline constexpr unsigned kPointwise = kElementwise | kInPlace;

/// An elementwise op of one operand and no attributes.
inline Op unary(const char* name, Scalar (*f)(const Scalar&), Domain domain = Domain::kAny,
                unsigned traits = kPointwise) {
  return {.name = name,
          .traits = traits,
          .draw = [domain](Draw& d) { d.operand({.domain = domain}); },
          .forward = [f](const Call& c) { return map(f, c[0]); }};
}

/// An elementwise op of one operand whose attributes `draw_attributes` sets.
inline Op tuned(const char* name, std::vector<AttributeSpec> attributes,
                void (*draw_attributes)(Draw&), Scalar (*f)(const Scalar&, const Call&),
                unsigned traits = kPointwise) {
  return {.name = name,
          .attributes = std::move(attributes),
          .traits = traits,
          .draw =
              [draw_attributes](Draw& d) {
                d.operand({});
                draw_attributes(d);
              },
          .forward =
              [f](const Call& c) { return map([&](const Scalar& x) { return f(x, c); }, c[0]); }};
}

/// An elementwise op of two operands that broadcast, and no attributes.
inline Op binary(const char* name, Scalar (*f)(const Scalar&, const Scalar&),
                 unsigned traits = kPointwise, Domain left = Domain::kAny,
                 Domain right = Domain::kAny) {
  return {.name = name,
          .operands = {{"input"}, {"other"}},
          .traits = traits,
          .draw = [=](Draw& d) { d.broadcast_operand(d.operand({.domain = left}), right, true); },
          .forward = [f](const Call& c) { return map(f, c[0], c[1]); }};
}

inline Op complex_too(Op op) {
  op.traits |= kComplex;
  return op;
}

/// It takes complex operands too, and its results are real.
inline Op real_valued(Op op) {
  op.real_results = ~0U;
  return complex_too(std::move(op));
}

/// Declares the op's allowance.
inline Op allowing(Op op, std::function<Results(const Call&)> formula,
                   Grant grant = Grant::kUsualFormulas) {
  op.allowance = {grant, std::move(formula)};
  return op;
}

/// The same, for an elementwise op of one operand or of two.
template <class... Rest>
Op allowing_each(Op op, Scalar (*formula)(const Scalar&, const Rest&...)) {
  return allowing(std::move(op), [formula](const Call& c) {
    if constexpr (sizeof...(Rest) == 0) {
      return map(formula, c[0]);
    } else {
      return map(formula, c[0], c[1]);
    }
  });
}

/// For a product, whose usual derivative divides the result by each factor.
inline Op allowing_division(const Op& op, bool (*is_product)(const Call&) = nullptr) {
  return allowing(op, [forward = op.forward, is_product](const Call& c) {
    if (is_product != nullptr && !is_product(c)) return forward(c);
    std::vector<Tensor> factors(c.count());
    std::vector<const Tensor*> operands;
    for (size_t i = 0; i < c.count(); ++i)
      operands.push_back(&(factors[i] = map(divided_out, c[i])));
    return forward(c.with(operands));
  });
}

inline Scalar zero(const Scalar&) { return 0.0; }

}  // namespace gradfuzz
