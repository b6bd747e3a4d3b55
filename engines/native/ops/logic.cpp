#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;
constexpr DType kBool = DType::kBool;

}  // namespace

Tensor gt(const Tensor& a, const Tensor& b) { return map("gt", kBool, {Fn::kGreater}, {a, b}); }

Tensor ge(const Tensor& a, const Tensor& b) {
  return map("ge", kBool, {Fn::kGreaterEqual}, {a, b});
}

Tensor eq(const Tensor& a, const Tensor& b) { return map("eq", kBool, {Fn::kEqual}, {a, b}); }

Tensor ne(const Tensor& a, const Tensor& b) { return map("ne", kBool, {Fn::kNotEqual}, {a, b}); }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return map("logical_and", kBool, {Fn::kAnd}, {a, b});
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return map("logical_or", kBool, {Fn::kOr}, {a, b});
}

Tensor is_zero(const Tensor& x) { return is_within(x, 0, 0); }

Tensor is_above(const Tensor& x, double bound) {
  return map("is_above", kBool, {Fn::kAbove, bound}, {x});
}

Tensor is_within(const Tensor& x, double low, double high) {
  return map("is_within", kBool, {Fn::kWithin, low, high}, {x});
}

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return pointwise("where", {Fn::kWhere}, {a, b, condition}, [](S s) {
    return s.operand == 0 ? keep_where(s.grad, s.input(2)) : masked_fill(s.grad, s.input(2), 0);
  });
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, double value) {
  return pointwise("masked_fill", {Fn::kFillWhere, value}, {x, mask},
                   [](S s) { return masked_fill(s.grad, s.input(1), 0); });
}

Tensor keep_where(const Tensor& x, const Tensor& mask) {
  return pointwise("keep_where", {Fn::kKeepWhere}, {x, mask},
                   [](S s) { return keep_where(s.grad, s.input(1)); });
}

Tensor clone(const Tensor& x) { return pointwise("clone", {Fn::kCopy}, {x}, same_gradient); }

Tensor to(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  // The driver converts each gradient to its operand's type.
  return record("to", map("to", dtype, {Fn::kCopy}, {x}), {x}, same_gradient);
}

Tensor fill(const Tensor& x, double value) {
  return pointwise("fill", {Fn::kConstant, value}, {x}, no_gradient);
}

}  // namespace gradfuzz::native
