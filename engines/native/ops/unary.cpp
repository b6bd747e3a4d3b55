#include <numbers>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;
using std::numbers::ln10;
using std::numbers::ln2;

Tensor erf_slope(const Tensor& x) { return exp(-square(x)) * (2 * std::numbers::inv_sqrtpi); }

/// Each order has a kernel, as any formula in sin and cos cancels near 0.
Tensor sinc_of_order(const Tensor& x, double order) {
  return pointwise("sinc", {Fn::kSinc, order}, {x},
                   [order](S s) { return s.grad * sinc_of_order(s.input(), order + 1); });
}

}  // namespace

Tensor pointwise(std::string_view op, const Formula& formula,
                 std::initializer_list<Tensor> operands, Rule rule) {
  return record(op, map(op, operands.begin()->dtype(), formula, operands), operands,
                std::move(rule));
}

Tensor sinc(const Tensor& x) { return sinc_of_order(x, 0); }

Tensor square(const Tensor& x) {
  return record("square", map("square", x.dtype(), {Fn::kMul}, {x, x}), {x},
                [](S s) { return s.grad * (s.input() * 2); });
}

Tensor abs(const Tensor& x) {
  return pointwise("abs", {Fn::kAbs}, {x}, [](S s) { return s.grad * sign(s.input()); });
}

Tensor sign(const Tensor& x) { return pointwise("sign", {Fn::kSign}, {x}, no_gradient); }

Tensor floor(const Tensor& x) { return pointwise("floor", {Fn::kFloor}, {x}, no_gradient); }

Tensor exp(const Tensor& x) {
  return pointwise("exp", {Fn::kExp}, {x}, [](S s) { return s.grad * s.output(); });
}

Tensor exp2(const Tensor& x) {
  return pointwise("exp2", {Fn::kExp2}, {x}, [](S s) { return s.grad * (s.output() * ln2); });
}

Tensor expm1(const Tensor& x) {
  return pointwise("expm1", {Fn::kExpm1}, {x}, [](S s) { return s.grad * exp(s.input()); });
}

Tensor log(const Tensor& x) {
  return pointwise("log", {Fn::kLog}, {x}, [](S s) { return s.grad / s.input(); });
}

Tensor log2(const Tensor& x) {
  return pointwise("log2", {Fn::kLog2}, {x}, [](S s) { return s.grad / s.input() / ln2; });
}

Tensor log10(const Tensor& x) {
  return pointwise("log10", {Fn::kLog10}, {x}, [](S s) { return s.grad / s.input() / ln10; });
}

Tensor log1p(const Tensor& x) {
  return pointwise("log1p", {Fn::kLog1p}, {x}, [](S s) { return s.grad / (s.input() + 1); });
}

Tensor logit(const Tensor& x) {
  return pointwise("logit", {Fn::kLogit}, {x},
                   [](S s) { return s.grad / s.input() + s.grad / (1 - s.input()); });
}

Tensor sqrt(const Tensor& x) {
  return pointwise("sqrt", {Fn::kSqrt}, {x}, [](S s) { return s.grad / (s.output() * 2); });
}

Tensor rsqrt(const Tensor& x) {
  return pointwise("rsqrt", {Fn::kRsqrt}, {x},
                   [](S s) { return s.grad * (s.output() / s.input() * -0.5); });
}

Tensor reciprocal(const Tensor& x) {
  return pointwise("reciprocal", {Fn::kReciprocal}, {x},
                   [](S s) { return -s.grad * s.output() * s.output(); });
}

Tensor sin(const Tensor& x) {
  return pointwise("sin", {Fn::kSin}, {x}, [](S s) { return s.grad * cos(s.input()); });
}

Tensor cos(const Tensor& x) {
  return pointwise("cos", {Fn::kCos}, {x}, [](S s) { return -s.grad * sin(s.input()); });
}

Tensor tan(const Tensor& x) {
  return pointwise("tan", {Fn::kTan}, {x}, [](S s) { return s.grad * (square(s.output()) + 1); });
}

Tensor asin(const Tensor& x) {
  return pointwise("asin", {Fn::kAsin}, {x},
                   [](S s) { return s.grad * rsqrt(1 - square(s.input())); });
}

Tensor acos(const Tensor& x) {
  return pointwise("acos", {Fn::kAcos}, {x},
                   [](S s) { return -s.grad * rsqrt(1 - square(s.input())); });
}

Tensor atan(const Tensor& x) {
  return pointwise("atan", {Fn::kAtan}, {x}, [](S s) { return s.grad / (square(s.input()) + 1); });
}

Tensor sinh(const Tensor& x) {
  return pointwise("sinh", {Fn::kSinh}, {x}, [](S s) { return s.grad * cosh(s.input()); });
}

Tensor cosh(const Tensor& x) {
  return pointwise("cosh", {Fn::kCosh}, {x}, [](S s) { return s.grad * sinh(s.input()); });
}

Tensor tanh(const Tensor& x) {
  return pointwise("tanh", {Fn::kTanh}, {x}, [](S s) { return s.grad * (1 - square(s.output())); });
}

Tensor asinh(const Tensor& x) {
  return pointwise("asinh", {Fn::kAsinh}, {x},
                   [](S s) { return s.grad * rsqrt(square(s.input()) + 1); });
}

Tensor acosh(const Tensor& x) {
  return pointwise("acosh", {Fn::kAcosh}, {x},
                   [](S s) { return s.grad * rsqrt(square(s.input()) + -1); });
}

Tensor atanh(const Tensor& x) {
  return pointwise("atanh", {Fn::kAtanh}, {x},
                   [](S s) { return s.grad / (1 - square(s.input())); });
}

Tensor erf(const Tensor& x) {
  return pointwise("erf", {Fn::kErf}, {x}, [](S s) { return s.grad * erf_slope(s.input()); });
}

Tensor erfc(const Tensor& x) {
  return pointwise("erfc", {Fn::kErfc}, {x}, [](S s) { return -s.grad * erf_slope(s.input()); });
}

}  // namespace gradfuzz::native
