#pragma once

#include "ops/scalar/scalar.h"

/// The scalar functions that op definitions are written in. The elementary ones take complex
/// numbers too, on their principal branches.
namespace gradfuzz {

Scalar reciprocal(const Scalar& x);
Scalar operator/(const Scalar& a, const Scalar& b);
Scalar sqrt(const Scalar& x);
Scalar exp(const Scalar& x);
Scalar expm1(const Scalar& x);
Scalar log(const Scalar& x);
Scalar log1p(const Scalar& x);
Scalar sin(const Scalar& x);
Scalar cos(const Scalar& x);
Scalar tan(const Scalar& x);
Scalar asin(const Scalar& x);
Scalar atan(const Scalar& x);
Scalar atan2(const Scalar& y, const Scalar& x);
Scalar sinh(const Scalar& x);
Scalar cosh(const Scalar& x);
Scalar tanh(const Scalar& x);
Scalar asinh(const Scalar& x);
Scalar acosh(const Scalar& x);
Scalar atanh(const Scalar& x);
Scalar erf(const Scalar& x);
Scalar erfc(const Scalar& x);
Scalar sinc(const Scalar& x);
Scalar sigmoid(const Scalar& x);
Scalar softplus(const Scalar& x);

Scalar abs(const Scalar& x);
Scalar pow(const Scalar& base, const Scalar& exponent);
Scalar log_sum_exp(Scalars terms);
Scalar mean(Scalars terms);

/// Zero, whose first and second derivatives in `x` carry the rounding error of terms of these
/// sizes. It stands for terms that an op's usual derivative has and that cancel exactly.
Scalar noise_in(const Scalar& x, double first, double second);

/// Zero, with the rounding error of a term of this size. It stands for a term that an op's usual
/// formula adds and takes away again.
inline Scalar noise_of(double size) { return Scalar(Ball(0, step_error() * size)); }

/// `x` as a type holds it.
Scalar stored_as(DType dtype, const Scalar& x);

/// The sum of a reduction, which in the 16-bit types is accumulated in float32.
Scalar accumulated(Scalars terms);

/// `x` itself, as a factor of a product whose usual derivative divides the product by it.
Scalar divided_out(const Scalar& x);

/// The greatest finite value, as a constant to subtract before `exp`; the result must not
/// depend on it.
double exp_shift(Scalars terms);

}  // namespace gradfuzz
