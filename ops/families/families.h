#pragma once

#include <vector>

#include "ops/error.h"
#include "ops/functions.h"
#include "ops/op.h"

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

inline Scalar zero(const Scalar&) { return 0.0; }

}  // namespace gradfuzz
