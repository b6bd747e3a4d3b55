#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Tensor own(S s) { return s.input(s.operand); }
Tensor other(S s) { return s.input(1 - s.operand); }

/// 1 where `a` is the greater, and a half at a tie, so that maximum(x, x) has slope 1.
Tensor share(const Tensor& a, const Tensor& b) {
  return map("maximum", a.dtype(), {Fn::kShare}, {a, b});
}

Tensor pow_rule(S s) {
  const Tensor base = s.input(0);
  const Tensor exponent = s.input(1);
  if (s.operand == 1) return s.grad * (s.output() * log(masked_fill(base, is_zero(base), 1)));
  // At exponent 0 the slope is 0 * base^-1, which must not become 0 * inf. Away from base 0 that
  // product still has a slope in the exponent, so it stays as it is if anyone can ask for that.
  Tensor flat = is_zero(exponent);
  if (exponent.requires_grad()) flat = logical_and(flat, is_zero(base));
  return s.grad * (exponent * pow(masked_fill(base, flat, 1), exponent + -1));
}

}  // namespace

Tensor add(const Tensor& a, const Tensor& b, double alpha) {
  return pointwise("add", {Fn::kAdd, alpha}, {a, b},
                   [alpha](S s) { return s.operand == 0 || alpha == 1 ? s.grad : s.grad * alpha; });
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  return pointwise("mul", {Fn::kMul}, {a, b}, [](S s) { return s.grad * other(s); });
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  return pointwise("div", {Fn::kDiv}, {a, b}, [](S s) {
    const Tensor divisor = s.input(1);
    // Two divisions, as the divisor's square can leave the range where the slope does not.
    return s.operand == 0 ? s.grad / divisor : -s.grad * (s.input(0) / divisor / divisor);
  });
}

Tensor operator+(const Tensor& x, double term) {
  return pointwise("add_scalar", {Fn::kShift, term}, {x}, same_gradient);
}

Tensor operator*(const Tensor& x, double factor) {
  return pointwise("mul_scalar", {Fn::kScale, factor}, {x},
                   [factor](S s) { return s.grad * factor; });
}

Tensor operator/(const Tensor& x, double divisor) {
  return pointwise("div_scalar", {Fn::kDivideBy, divisor}, {x},
                   [divisor](S s) { return s.grad / divisor; });
}

Tensor pow(const Tensor& base, const Tensor& exponent) {
  return pointwise("pow", {Fn::kPow}, {base, exponent}, pow_rule);
}

Tensor pow(const Tensor& base, double exponent) {
  return pointwise("pow_scalar", {Fn::kPowerOf, exponent}, {base}, [exponent](S s) {
    return exponent == 0 ? Tensor() : s.grad * (pow(s.input(), exponent - 1) * exponent);
  });
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return pointwise("maximum", {Fn::kMax}, {a, b},
                   [](S s) { return s.grad * share(own(s), other(s)); });
}

Tensor minimum(const Tensor& a, const Tensor& b) {
  return pointwise("minimum", {Fn::kMin}, {a, b},
                   [](S s) { return s.grad * share(other(s), own(s)); });
}

Tensor atan2(const Tensor& y, const Tensor& x) {
  return pointwise("atan2", {Fn::kAtan2}, {y, x}, [](S s) {
    const Tensor radius = hypot(s.input(0), s.input(1));
    return (s.operand == 0 ? s.grad : -s.grad) * (other(s) / radius / radius);
  });
}

Tensor hypot(const Tensor& a, const Tensor& b) {
  return pointwise("hypot", {Fn::kHypot}, {a, b},
                   [](S s) { return s.grad * (own(s) / s.output()); });
}

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  return pointwise("logaddexp", {Fn::kLogAddExp}, {a, b},
                   [](S s) { return s.grad * sigmoid(own(s) - other(s)); });
}

Tensor xlogy(const Tensor& x, const Tensor& y) {
  return pointwise("xlogy", {Fn::kXLogY}, {x, y}, [](S s) {
    return s.grad * (s.operand == 0 ? log(s.input(1)) : s.input(0) / s.input(1));
  });
}

Tensor lerp(const Tensor& start, const Tensor& end, const Tensor& weight) {
  return pointwise("lerp", {Fn::kLerp}, {start, end, weight}, [](S s) {
    if (s.operand == 2) return s.grad * (s.input(1) - s.input(0));
    return s.grad * (s.operand == 0 ? 1 - s.input(2) : s.input(2));
  });
}

}  // namespace gradfuzz::native
