// What the files of rows are written in.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <type_traits>

#include "engines/libtorch/calls.h"

namespace gradfuzz::libtorch {

using at::Tensor;
using Tensors = std::vector<Tensor>;

/// What a row's code calls `c`. A reproducer puts names and literals in place of these accessors,
/// as CppDialect::call describes, so a row may use `c` in no other way.
class Arguments : public CallAttributes {
 public:
  Arguments(const Statement& call, Tensors operands)
      : CallAttributes(*call.op, call.attributes), operands_(std::move(operands)) {}

  Tensor& operator[](size_t operand) { return operands_[operand]; }
  std::optional<Tensor> optional(size_t operand) const {
    return operands_[operand].defined() ? std::optional(operands_[operand]) : std::nullopt;
  }
  const Tensors& all() const { return operands_; }

  // LibTorch's overloads are chosen by this type, as they are by a reproducer's literal.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  at::IntArrayRef integers(std::string_view name) const { return std::get<Ints>(attribute(name)); }
  int64_t only(std::string_view name) const { return integers(name).front(); }
  at::ScalarType dtype(std::string_view name) const { return scalar_type(type(name)); }

 private:
  Tensors operands_;
};

template <class Code>
Row make_row(std::string_view op, bool in_place, bool (*applies)(const Statement&),
             std::string_view text, Code) {
  constexpr bool kGivesList = std::is_same_v<std::invoke_result_t<Code, Arguments&>, Tensors>;
  return {op, in_place, applies, text, kGivesList, [](Arguments& c) { return Tensors{Code()(c)}; }};
}

inline Row detour(Row row) {
  row.is_detour = true;
  return row;
}

#define ROW(op, in_place, applies, ...) \
  make_row(op, in_place, applies, #__VA_ARGS__, [](Arguments& c) { return __VA_ARGS__; })
#define CALL(op, ...) ROW(op, false, nullptr, __VA_ARGS__)
#define CALL_IF(applies, op, ...) ROW(op, false, applies, __VA_ARGS__)
#define IN_PLACE(op, ...) ROW(op, true, nullptr, __VA_ARGS__)
// A method of the first operand that has the op's name.
#define METHOD(op, ...) CALL(#op, c[0].op(__VA_ARGS__))
// These three also give the in-place form, whose name ends in `_`.
#define METHODS_AS(op, method, ...) \
  CALL(op, c[0].method(__VA_ARGS__)), IN_PLACE(op, c[0].method##_(__VA_ARGS__))
#define METHODS(op, ...) METHODS_AS(#op, op, __VA_ARGS__)
#define FUNCTIONS(op, ...) CALL(#op, at::op(__VA_ARGS__)), IN_PLACE(#op, at::op##_(__VA_ARGS__))

using Rows = std::vector<Row>;

// Each gives the rows of several families.
std::vector<Rows> pointwise_families();
std::vector<Rows> layer_families();
std::vector<Rows> structure_families();
std::vector<Rows> spectral_families();
std::vector<Rows> variant_families();

}  // namespace gradfuzz::libtorch
