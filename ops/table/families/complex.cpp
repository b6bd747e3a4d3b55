#include "ops/table/families/composing.h"

namespace gradfuzz {
namespace {

constexpr unsigned kLazy = kElementwise | kLinear | kMayAlias | kComplex;

Scalar same(X x) { return x; }

Scalar angle(X x) {
  if (x.is_complex())
    return phase(x) + real_part(noise_in(x, 1 / magnitude(x), 1 / std::pow(magnitude(x), 2)));
  return compare(x, 0.0) < 0 ? Scalar(rounded(M_PI)) : Scalar(0.0);
}

Scalar direction(X x) {
  if (!x.is_complex()) return compare(x, 0.0);
  const double slope = 1 / magnitude(x);
  return x / abs(x) + noise_in(x, slope, slope * slope);
}

Scalar polar(X size, X turn) {
  if (compare(size, 0.0) < 0) reject("the magnitude must not be negative");
  return size * exp(times_i(turn));
}

/// The usual derivative takes the direction from the result, by dividing it by its magnitude.
Scalar usual_polar(X size, X turn) {
  const Scalar noise =
      noise_in(size, 1, 2 / size.value()) + noise_in(turn, size.value(), size.value());
  return polar(size, turn) + make_complex(noise, noise);
}

Op from_parts(const char* name, Scalar (*f)(X, X), Domain first, unsigned traits) {
  return binary(name, f, kElementwise | kGivesComplex | traits, first);
}

Tensor view_as_real(C c) {
  const Tensor real = map(real_part, c[0]);
  return result_of("stack", {real, map(imaginary_part, c[0])}, {{"dim", int64_t{-1}}});
}

Tensor view_as_complex(C c) {
  if (c[0].rank() == 0 || c[0].shape.back() != 2) reject("the last axis must have size 2");
  return reduce(c[0], {-1}, false, [](Scalars pair) { return make_complex(pair[0], pair[1]); });
}

}  // namespace

std::vector<Op> complex_ops() {
  using enum Domain;
  return {
      real_valued(unary("real", real_part, kAny, kLazy)),
      real_valued(unary("imag", imaginary_part, kAny, kLazy | kNeedsComplex)),
      unary("conj", conjugate, kAny, kLazy),
      unary("conj_physical", conjugate, kAny, kLazy),
      unary("resolve_conj", same, kAny, kLazy),
      unary("resolve_neg", same, kAny, kLazy),
      real_valued(unary("angle", angle, kAny, kElementwise)),
      unary("sgn", direction, kAny, kPointwise | kComplex),
      from_parts("complex", make_complex, kAny, kLinear),
      allowing(from_parts("polar", polar, kPositive, 0),
               [](C c) { return map(usual_polar, c[0], c[1]); }),
      real_valued({.name = "view_as_real",
                   .traits = kMayAlias | kLinear | kNeedsComplex,
                   .draw = [](Draw& d) { d.operand({.max_rank = 4}); },
                   .forward = view_as_real}),
      {.name = "view_as_complex",
       .traits = kMayAlias | kLinear | kGivesComplex,
       .draw =
           [](Draw& d) { d.shaped_operand(d.chance(0.2) ? Shape{2} : Shape{d.size(), 2}, kAny); },
       .forward = view_as_complex},
  };
}

}  // namespace gradfuzz
