#include "ops/scalar/scalar.h"

#include <algorithm>
#include <vector>

#include "ops/ir/error.h"
#include "ops/scalar/complex.h"
#include "ops/scalar/functions.h"
#include "ops/scalar/tangents.h"

namespace gradfuzz {
namespace {

using Kind = Node::Kind;

void expect_real(const Scalar& x) {
  if (x.is_complex()) reject("it takes no complex numbers");
}

NodeId node_of(const Scalar& x) {
  return x.varies() ? x.node : Tape::current().add(Kind::kConstant, x.number);
}

void note_magnitude(Hazards& hazards, double value) {
  if (std::isfinite(value)) {
    hazards.largest = std::max(hazards.largest, std::abs(value));
  } else {
    ++hazards.non_finite;
  }
}

Scalar combine(Kind kind, Ball result, const Scalar& a, const Scalar& b) {
  Tape& tape = Tape::current();
  tape.spend(1);
  // A sum with an infinite mask still has slopes of one; a product with one has none.
  const bool masked = kind != Kind::kMultiply && std::isinf(result.value) &&
                      (std::isinf(a.value()) || std::isinf(b.value()));
  if (!masked) note_magnitude(tape.hazards(), result.value);
  if (!a.varies() && !b.varies()) return {result, kNoNode, a.tracked || b.tracked};
  if (!masked && !std::isfinite(result.value)) ++tape.hazards().singularities;
  const NodeId left = node_of(a);
  const NodeId right = node_of(b);
  return {result, tape.add(kind, result, left, right), true};
}

void rely_on_order(const Scalar& a, const Scalar& b) {
  if (!a.varies() && !b.varies()) return;
  if (std::isinf(a.value()) || std::isinf(b.value())) return;
  const NodeId left = node_of(a);
  const NodeId right = node_of(b);
  Tape::current().rely_on(a.value() > b.value() ? Margin{left, right} : Margin{right, left});
}

/// Zero at this point, with any slope in `x` from `low` to `high`.
Scalar any_slope(const Scalar& x, double low, double high) {
  const Ball slope((low + high) / 2, (high - low) / 2);
  return {0.0, Tape::current().apply(x.node, {.value = 0.0, .slopes = {slope, 0.0}}), true};
}

Ball slope_of(const Piece& piece, const Scalar& x) {
  Tape& tape = Tape::current();
  const Scalar moved = site(x);
  const Scalar y = piece(moved);
  if (y.node < moved.node) return 0.0;
  std::vector<Flow> tangents(y.node - moved.node + 1);
  tangents.front() = Ball(1);
  push_tangents(BoundedSteps{tape}, tangents, moved.node);
  return tangents.back().ball();
}

Scalar extreme(Scalars candidates, const Scalar& winner) {
  Hazards& hazards = Tape::current().hazards();
  Tape::current().spend(std::ssize(candidates));
  Scalar result = winner;
  std::vector<Scalar> rivals;
  double copies = 0;
  for (const Scalar& other : candidates) {
    expect_real(other);
    result.tracked |= other.tracked;
    if (std::isnan(other.value())) {
      ++hazards.singularities;
      return NAN;
    }
    if (!overlap(winner.number, other.number)) {
      rely_on_order(winner, other);
      continue;
    }
    result.number.error = std::max(result.number.error, other.number.error);
    if (other.node != winner.node) rivals.push_back(other);
    ++copies;
  }
  // An engine may share the gradient out among the copies, and adding the shares rounds.
  if (rivals.empty() && copies > 1 && Rounding::current().dtype != DType::kF64)
    return result + noise_in(winner, copies, 0);
  if (rivals.empty()) return result;

  ++hazards.kinks;
  rivals.push_back(winner);
  result.node = kNoNode;
  for (const Scalar& tied : rivals) {
    if (tied.varies()) result = result + any_slope(tied, 0, 1);
  }
  return result;
}

}  // namespace

Scalar operator+(const Scalar& a, const Scalar& b) {
  if (a.is_complex() || b.is_complex()) return of_complex::sum(a, b);
  return combine(Kind::kAdd, a.number + b.number, a, b);
}

Scalar operator-(const Scalar& a, const Scalar& b) {
  if (a.is_complex() || b.is_complex()) return of_complex::sum(a, -b);
  return combine(Kind::kSubtract, a.number - b.number, a, b);
}

Scalar operator*(const Scalar& a, const Scalar& b) {
  if (a.is_complex() || b.is_complex()) return of_complex::product(a, b);
  const Ball product = a.number * b.number;
  if (std::abs(product.value) < Rounding::current().smallest && a.value() != 0 && b.value() != 0) {
    ++Tape::current().hazards().underflows;
  }
  return combine(Kind::kMultiply, product, a, b);
}

Scalar operator-(const Scalar& a) {
  return each_part(a, [](const Scalar& x) { return combine(Kind::kSubtract, -x.number, 0.0, x); });
}

Scalar apply(const Primitive& primitive, const Scalar& x) {
  expect_real(x);
  Tape& tape = Tape::current();
  Hazards& hazards = tape.hazards();
  tape.spend(1);
  const Jet jet = expand(primitive, x.number, tape.grant());
  hazards.allowances += primitive.has_allowance ? 1 : 0;
  note_magnitude(hazards, jet.value.value);
  // A slope such as that of asinh is written from the square of the operand.
  if (std::isfinite(x.value())) note_magnitude(hazards, x.value());
  if (x.tracked) {
    note_magnitude(hazards, jet.slopes.first.value);
    note_magnitude(hazards, jet.slopes.second.value);
  }
  // Also for a constant, to which an engine may give a tangent of zero.
  if (jet.singular) ++hazards.non_finite;
  if (!x.varies()) return {jet.value, kNoNode, x.tracked};
  if (jet.singular) ++hazards.singularities;
  return {jet.value, tape.apply(x.node, jet), true};
}

Scalar sum(Scalars terms) {
  if (terms.empty()) return 0.0;
  Scalar total = terms.front();
  for (const Scalar& term : terms.subspan(1)) total = total + term;
  return total;
}

Scalar site(const Scalar& x) {
  return each_part(x, [](const Scalar& part) -> Scalar {
    return {part.number, Tape::current().add(Kind::kSite, part.number, node_of(part)), true};
  });
}

int compare(const Scalar& a, const Scalar& b) {
  expect_real(a);
  expect_real(b);
  if (a.varies() && a.node == b.node && !std::isnan(a.value())) return 0;
  const int sign =
      static_cast<int>(a.value() > b.value()) - static_cast<int>(a.value() < b.value());
  if (!overlap(a.number, b.number)) {
    rely_on_order(a, b);
  } else if (!a.is_exact_constant() || !b.is_exact_constant() || a.value() != b.value()) {
    ++Tape::current().hazards().jumps;
  }
  return sign;
}

Scalar maximum(Scalars candidates) {
  return extreme(candidates, *std::ranges::max_element(candidates, {}, &Scalar::value));
}

Scalar minimum(Scalars candidates) {
  return extreme(candidates, *std::ranges::min_element(candidates, {}, &Scalar::value));
}

Scalar join(const Scalar& x, double corner, const Piece& below, const Piece& above) {
  expect_real(x);
  const bool is_above = x.value() > corner;
  Scalar result = is_above ? above(x) : below(x);
  result.tracked |= x.tracked;
  if (!overlap(x.number, corner)) {
    rely_on_order(x, corner);
    return result;
  }
  if (std::isnan(x.value())) {
    ++Tape::current().hazards().singularities;
    return NAN;
  }
  result.number.error += (is_above ? below(x) : above(x)).number.error;
  if (!x.varies()) return result;

  ++Tape::current().hazards().kinks;
  const Ball left = slope_of(below, x);
  const Ball right = slope_of(above, x);
  return Scalar(result.number) +
         any_slope(x, std::min(left.value - left.error, right.value - right.error),
                   std::max(left.value + left.error, right.value + right.error));
}

void expect_same_functions(Scalars a, Scalars b) {
  Tape& tape = Tape::current();
  // Equal functions have equal tangents along any direction; unequal ones, along almost none.
  std::vector<Flow> tangents(tape.nodes().size());
  for (size_t i = 0; i < tangents.size(); ++i) {
    const Kind kind = tape.nodes()[i].kind;
    if (kind == Kind::kSource || kind == Kind::kSite) {
      tangents[i] = Ball(1 + static_cast<double>((i + 1) * (i + 1) * 2654435761U % 65521) / 65521);
    }
  }
  push_tangents(BoundedSteps{tape}, tangents);
  const auto tangent = [&](const Scalar& x) {
    return x.varies() ? tangents[x.node].ball() : Ball();
  };
  for (size_t i = 0; i < a.size(); ++i) {
    for (const auto part : {real_part, imaginary_part}) {
      const Scalar left = part(a[i]);
      const Scalar right = part(b[i]);
      if (!overlap(left.number, right.number) || !overlap(tangent(left), tangent(right)))
        ++tape.hazards().unstructured;
    }
  }
}

}  // namespace gradfuzz
