#pragma once

#include "engines/native/kernels/elements.h"

namespace gradfuzz::native {

/// A function of up to three elements a, b and c, and two constants p and q.
// clang-format off
enum class Fn : uint8_t {
  kCopy, kConstant, kShift, kScale, kDivideBy, kPowerOf, kAbs, kSign, kFloor, kFiniteOrZero,
  kExp, kExp2, kExpm1, kLog, kLog2, kLog10, kLog1p, kLogit, kSqrt, kRsqrt, kReciprocal,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kErf, kErfc, kSinc, kSigmoid, kSoftplus, kClamp,
  kAdd, kMul, kDiv, kPow, kMax, kMin, kShare, kAtan2, kHypot, kLogAddExp, kXLogY, kLerp,
  kGreater, kGreaterEqual, kEqual, kNotEqual, kAnd, kOr, kAbove, kWithin,
  kWhere, kFillWhere, kKeepWhere,
};
// clang-format on

inline constexpr double kPi = 3.141592653589793;

/// The derivative of this order of sin(pi x) / (pi x).
GRADFUZZ_HOST_DEVICE inline double sinc_derivative(double x, int order) {
  const double t = kPi * x;
  double total = 0;
  if (std::abs(t) < 1) {
    // The quotient cancels near 0, so sum the series: (-1)^(k/2) t^(k-order) / ((k+1) (k-order)!).
    double power = order % 2 == 0 ? 1 : t;
    for (int j = order % 2; j < 22; j += 2) {
      const int k = j + order;
      total += (k % 4 == 0 ? power : -power) / (k + 1);
      power *= t * t / ((j + 1) * (j + 2));
    }
  } else {
    for (int k = 0; k <= order; ++k) {
      const double wave = k % 2 == 0 ? std::sin(t) : std::cos(t);
      total = ((k % 4 < 2 ? wave : -wave) - k * total) / t;
    }
  }
  for (int k = 0; k < order; ++k) total *= kPi;
  return total;
}

/// Both pass a NaN on, which std::fmax and std::fmin do not.
GRADFUZZ_HOST_DEVICE inline double larger(double a, double b) {
  return a > b || std::isnan(a) ? a : b;
}
GRADFUZZ_HOST_DEVICE inline double smaller(double a, double b) {
  return a < b || std::isnan(a) ? a : b;
}

GRADFUZZ_HOST_DEVICE inline double log_add_exp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

GRADFUZZ_HOST_DEVICE inline double logistic(double x) {
  const double decay = std::exp(-std::abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

GRADFUZZ_HOST_DEVICE inline double evaluate(Fn fn, double a, double b, double c, double p,
                                            double q) {
  // clang-format off
  switch (fn) {
    case Fn::kCopy: return a;
    case Fn::kConstant: return p;
    case Fn::kShift: return a + p;
    case Fn::kScale: return a * p;
    case Fn::kDivideBy: return a / p;
    case Fn::kPowerOf: return std::pow(a, p);
    case Fn::kAbs: return std::abs(a);
    case Fn::kSign: return a > 0 ? 1 : (a < 0 ? -1 : 0);
    case Fn::kFloor: return std::floor(a);
    case Fn::kFiniteOrZero: return std::isfinite(a) ? a : 0;
    case Fn::kExp: return std::exp(a);
    case Fn::kExp2: return std::exp2(a);
    case Fn::kExpm1: return std::expm1(a);
    case Fn::kLog: return std::log(a);
    case Fn::kLog2: return std::log2(a);
    case Fn::kLog10: return std::log10(a);
    case Fn::kLog1p: return std::log1p(a);
    case Fn::kLogit: return std::log(a / (1 - a));
    case Fn::kSqrt: return std::sqrt(a);
    case Fn::kRsqrt: return 1 / std::sqrt(a);
    case Fn::kReciprocal: return 1 / a;
    case Fn::kSin: return std::sin(a);
    case Fn::kCos: return std::cos(a);
    case Fn::kTan: return std::tan(a);
    case Fn::kAsin: return std::asin(a);
    case Fn::kAcos: return std::acos(a);
    case Fn::kAtan: return std::atan(a);
    case Fn::kSinh: return std::sinh(a);
    case Fn::kCosh: return std::cosh(a);
    case Fn::kTanh: return std::tanh(a);
    case Fn::kAsinh: return std::asinh(a);
    case Fn::kAcosh: return std::acosh(a);
    case Fn::kAtanh: return std::atanh(a);
    case Fn::kErf: return std::erf(a);
    case Fn::kErfc: return std::erfc(a);
    case Fn::kSinc: return sinc_derivative(a, static_cast<int>(p));
    case Fn::kSigmoid: return logistic(a);
    case Fn::kSoftplus: return a * p > q ? a : log_add_exp(a * p, 0) / p;
    case Fn::kClamp: return smaller(larger(a, p), q);
    case Fn::kAdd: return a + p * b;
    case Fn::kMul: return a * b;
    case Fn::kDiv: return a / b;
    case Fn::kPow: return std::pow(a, b);
    case Fn::kMax: return larger(a, b);
    case Fn::kMin: return smaller(a, b);
    case Fn::kShare: return a > b ? 1 : (a == b ? 0.5 : 0);
    case Fn::kAtan2: return std::atan2(a, b);
    case Fn::kHypot: return std::hypot(a, b);
    case Fn::kLogAddExp: return log_add_exp(a, b);
    case Fn::kXLogY: return a == 0 && !std::isnan(b) ? 0 : a * std::log(b);
    case Fn::kLerp: return std::abs(c) < 0.5 ? a + c * (b - a) : b - (1 - c) * (b - a);
    case Fn::kGreater: return a > b ? 1 : 0;
    case Fn::kGreaterEqual: return a >= b ? 1 : 0;
    case Fn::kEqual: return a == b ? 1 : 0;
    case Fn::kNotEqual: return a != b ? 1 : 0;
    case Fn::kAnd: return a != 0 && b != 0 ? 1 : 0;
    case Fn::kOr: return a != 0 || b != 0 ? 1 : 0;
    case Fn::kAbove: return a > p ? 1 : 0;
    case Fn::kWithin: return a >= p && a <= q ? 1 : 0;
    case Fn::kWhere: return c != 0 ? a : b;
    case Fn::kFillWhere: return b != 0 ? p : a;
    case Fn::kKeepWhere: return b != 0 ? a : 0;
  }
  // clang-format on
  return NAN;
}

/// One thread for each element. An operand broadcasts through strides of 0.
struct MapKernel {
  Fn fn = Fn::kCopy;
  double p = 0;
  double q = 0;
  Dims shape;
  Strided out;
  Strided in[3];
  int arity = 0;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return shape.product(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t thread) const {
    double x[3] = {};
    for (int k = 0; k < arity; ++k) x[k] = in[k].get(offset_of(thread, shape, in[k].strides));
    out.set(offset_of(thread, shape, out.strides), evaluate(fn, x[0], x[1], x[2], p, q));
  }
};

}  // namespace gradfuzz::native
