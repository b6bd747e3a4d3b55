#pragma once

#include <functional>
#include <span>

#include "ops/scalar/tape.h"

namespace gradfuzz {

/// The number that every op is defined over. Its arithmetic computes a value with a rounding
/// bound, and records the step on the current Tape if the result can vary. A complex one is a pair
/// of real ones there. Its fields and members then speak of its real part; complex.h has the rest.
struct Scalar {
  Ball number;
  NodeId node = kNoNode;        // none if it is locally constant
  bool tracked : 1 = false;     // an engine differentiates through it, locally constant or not
  uint32_t imaginary : 31 = 0;  // a handle of the tape's, or 0 if it is real

  Scalar() = default;
  Scalar(double exact) : number(exact) {}
  explicit Scalar(Ball constant) : number(constant) {}
  Scalar(Ball value, NodeId id, bool is_tracked) : number(value), node(id), tracked(is_tracked) {}

  double value() const { return number.value; }
  bool is_complex() const { return imaginary != 0; }
  bool varies() const { return node != kNoNode; }
  bool is_exact_constant() const { return !varies() && number.error == 0; }
};

using Scalars = std::span<const Scalar>;

Scalar operator+(const Scalar& a, const Scalar& b);
Scalar operator-(const Scalar& a, const Scalar& b);
Scalar operator*(const Scalar& a, const Scalar& b);
Scalar operator-(const Scalar& a);
Scalar apply(const Primitive& primitive, const Scalar& x);
Scalar sum(Scalars terms);

/// Passes `x` through a point where an oracle can perturb it.
Scalar site(const Scalar& x);

// Comparisons, of real numbers only. Each reports its margin to the tape, which is how a kink is
// known and not guessed.

/// The sign of `a - b`, for an op that jumps where it changes.
int compare(const Scalar& a, const Scalar& b);

/// The greatest of one or more. A tie between different functions is a kink.
Scalar maximum(Scalars candidates);
Scalar minimum(Scalars candidates);

using Piece = std::function<Scalar(const Scalar&)>;

/// A continuous function of two pieces that meet at `corner`.
Scalar join(const Scalar& x, double corner, const Piece& below, const Piece& above);

/// Reports an operand as unstructured unless `a[i]` and `b[i]` are the same function of the inputs.
void expect_same_functions(Scalars a, Scalars b);

}  // namespace gradfuzz
