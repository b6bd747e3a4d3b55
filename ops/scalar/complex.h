#pragma once

#include "ops/scalar/scalar.h"

/// Complex numbers. Those of the functions below that are outside `of_complex` take real ones too.
namespace gradfuzz {

Scalar make_complex(const Scalar& real, const Scalar& imaginary);
inline Scalar real_part(const Scalar& z) { return {z.number, z.node, z.tracked}; }
Scalar imaginary_part(const Scalar& z);
/// The same, outside a recording.
Scalar imaginary_part_on(const Tape& tape, const Scalar& z);
inline Scalar as_complex(const Scalar& z) { return z.is_complex() ? z : make_complex(z, 0.0); }

template <class F>
Scalar each_part(const Scalar& z, F&& f) {
  if (!z.is_complex()) return f(z);
  const Scalar real = f(real_part(z));
  return make_complex(real, f(imaginary_part(z)));
}

Scalar conjugate(const Scalar& z);
Scalar times_i(const Scalar& z);
Scalar squared_magnitude(const Scalar& z);
/// From -pi to pi.
Scalar phase(const Scalar& z);
/// The absolute value as a plain number, on which nothing relies.
double magnitude(const Scalar& z);

/// What the functions of scalar.h and functions.h do with a complex operand. A library computes
/// those to within some roundings of the magnitude, so both parts get that error.
namespace of_complex {

Scalar sum(const Scalar& a, const Scalar& b);
Scalar product(const Scalar& a, const Scalar& b);
Scalar reciprocal(const Scalar& z);
Scalar abs(const Scalar& z);
Scalar exp(const Scalar& z);
Scalar expm1(const Scalar& z);
Scalar log(const Scalar& z);
Scalar sinh(const Scalar& z);
Scalar cosh(const Scalar& z);
Scalar tanh(const Scalar& z);
Scalar asinh(const Scalar& z);
Scalar acosh(const Scalar& z);
Scalar atanh(const Scalar& z);
/// Gives `z` to a whole power the error of computing it by way of the logarithm.
Scalar as_power(const Scalar& result, const Scalar& z, double exponent);

}  // namespace of_complex
}  // namespace gradfuzz
