#include "ops/scalar/complex.h"

#include <algorithm>

#include "ops/scalar/functions.h"

namespace gradfuzz {

Scalar make_complex(const Scalar& real, const Scalar& imaginary) {
  Scalar z(real.number, real.node, real.tracked || imaginary.tracked);
  z.imaginary = Tape::current().keep({imaginary.number, imaginary.node});
  return z;
}

Scalar imaginary_part_on(const Tape& tape, const Scalar& z) {
  const Tape::Part part = z.is_complex() ? tape.part(z.imaginary) : Tape::Part();
  return {part.number, part.node, z.tracked};
}

Scalar imaginary_part(const Scalar& z) { return imaginary_part_on(Tape::current(), z); }

Scalar conjugate(const Scalar& z) {
  return z.is_complex() ? make_complex(real_part(z), -imaginary_part(z)) : z;
}

Scalar times_i(const Scalar& z) { return make_complex(-imaginary_part(z), real_part(z)); }

Scalar squared_magnitude(const Scalar& z) {
  if (!z.is_complex()) return z * z;
  const Scalar real = real_part(z) * real_part(z);
  return real + imaginary_part(z) * imaginary_part(z);
}

Scalar phase(const Scalar& z) { return atan2(imaginary_part(z), real_part(z)); }

double magnitude(const Scalar& z) {
  return z.is_complex() ? std::hypot(z.value(), imaginary_part(z).value()) : std::abs(z.value());
}

namespace of_complex {
namespace {

/// With the rounding of terms of these sizes in both parts: in the value, and in the first and
/// second derivatives in `z`.
Scalar blurred(const Scalar& result, const Scalar& z, double value, double first, double second) {
  const Scalar noise = noise_in(z, first, second);
  return each_part(as_complex(result + noise),
                   [&](const Scalar& part) { return part + noise_of(value); });
}

/// For an odd function, whose formula is accurate only in the right half of the plane.
Scalar by_symmetry(const Scalar& z, Scalar (*right_half)(const Scalar&)) {
  return z.value() < 0 ? -right_half(-z) : right_half(z);
}

}  // namespace

Scalar sum(const Scalar& a, const Scalar& b) {
  const Scalar real = real_part(a) + real_part(b);
  if (!a.is_complex() || !b.is_complex())
    return make_complex(real, imaginary_part(a.is_complex() ? a : b));
  return make_complex(real, imaginary_part(a) + imaginary_part(b));
}

Scalar product(const Scalar& a, const Scalar& b) {
  if (!a.is_complex()) return product(b, a);
  const Scalar by_real = each_part(a, [&](const Scalar& part) { return part * real_part(b); });
  if (!b.is_complex()) return by_real;
  return sum(by_real, times_i(product(a, imaginary_part(b))));
}

Scalar reciprocal(const Scalar& z) {
  const double size = 1 / magnitude(z);
  const Scalar scale = gradfuzz::reciprocal(squared_magnitude(z));
  return blurred(conjugate(z) * scale, z, size, size * size, 2 * size * size * size);
}

Scalar abs(const Scalar& z) {
  const Scalar size = sqrt(squared_magnitude(z));
  return size + real_part(noise_in(z, 1, 1 / size.value()));
}

Scalar exp(const Scalar& z) {
  const Scalar size = gradfuzz::exp(real_part(z));
  const Scalar real = size * cos(imaginary_part(z));
  const Scalar result = make_complex(real, size * sin(imaginary_part(z)));
  return blurred(result, z, size.value(), size.value(), size.value());
}

/// The usual slope is the result plus 1.
Scalar expm1(const Scalar& z) { return blurred(gradfuzz::exp(z) - 1.0, z, 0, 1, 1); }

Scalar log(const Scalar& z) {
  const Scalar real = 0.5 * gradfuzz::log(squared_magnitude(z));
  const Scalar result = make_complex(real, phase(z));
  const double slope = 1 / magnitude(z);
  return blurred(result, z, magnitude(result), slope, slope * slope);
}

Scalar sinh(const Scalar& z) {
  const Scalar rising = gradfuzz::exp(z);
  return 0.5 * (rising - gradfuzz::exp(-z));
}

Scalar cosh(const Scalar& z) {
  const Scalar rising = gradfuzz::exp(z);
  return 0.5 * (rising + gradfuzz::exp(-z));
}

Scalar tanh(const Scalar& z) {
  const Scalar result = by_symmetry(z, [](const Scalar& w) {
    const Scalar small = gradfuzz::exp(-2.0 * w);
    const Scalar above = 1.0 - small;
    return above / (1.0 + small);
  });
  // The usual slope is 1 - y².
  const double size = magnitude(result);
  return blurred(result, z, size, 1 + size * size, (1 + 2 * size) * (1 + size * size));
}

Scalar asinh(const Scalar& z) {
  return by_symmetry(z, [](const Scalar& w) { return gradfuzz::log(w + sqrt(w * w + 1.0)); });
}

Scalar acosh(const Scalar& z) {
  const Scalar root = sqrt(z + 1.0);
  return gradfuzz::log(z + root * sqrt(z - 1.0));
}

Scalar atanh(const Scalar& z) {
  const Scalar above = gradfuzz::log(1.0 + z);
  return 0.5 * (above - gradfuzz::log(1.0 - z));
}

Scalar as_power(const Scalar& result, const Scalar& z, double exponent) {
  const auto size = [&](int order) {
    if (exponent >= 0 && exponent < order) return 0.0;
    return std::pow(std::abs(exponent), order + 1) * std::pow(magnitude(z), exponent - order);
  };
  return blurred(result, z, size(0), size(1), size(2));
}

}  // namespace of_complex
}  // namespace gradfuzz
