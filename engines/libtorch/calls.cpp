#include "engines/libtorch/calls.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/celu.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/fill.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/glu.h>
#include <ATen/ops/hardsigmoid.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/selu.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <array>
#include <optional>
#include <type_traits>

namespace gradfuzz::libtorch {

using at::Tensor;
using Tensors = std::vector<Tensor>;

/// What a row's code calls `c`. A reproducer puts names and literals in place of these accessors,
/// as CppDialect::call describes, so a row may use `c` in no other way.
class Arguments {
 public:
  Arguments(const Statement& call, Tensors operands)
      : call_(call), operands_(std::move(operands)) {}

  Tensor& operator[](size_t operand) { return operands_[operand]; }
  std::optional<Tensor> optional(size_t operand) const {
    return operands_[operand].defined() ? std::optional(operands_[operand]) : std::nullopt;
  }
  const Tensors& all() const { return operands_; }

  bool flag(std::string_view name) const { return std::get<bool>(attribute(name)); }
  int64_t integer(std::string_view name) const { return std::get<int64_t>(attribute(name)); }
  double real(std::string_view name) const { return std::get<double>(attribute(name)); }
  at::IntArrayRef integers(std::string_view name) const { return std::get<Ints>(attribute(name)); }
  int64_t only(std::string_view name) const { return integers(name).front(); }
  const std::string& choice(std::string_view name) const {
    return std::get<std::string>(attribute(name));
  }
  at::ScalarType dtype(std::string_view name) const {
    return scalar_type(dtype_named(choice(name)).value_or(DType::kF64));
  }

 private:
  const Attribute& attribute(std::string_view name) const {
    return call_.attributes.at(call_.op->attribute_index(name));
  }

  const Statement& call_;
  Tensors operands_;
};

namespace {

bool over_all_axes(const Statement& call) {
  return std::get<Ints>(call.attributes.at(call.op->attribute_index("dim"))).empty();
}

bool has_no_statistics(const Statement& call) { return call.operands[1] == kAbsent; }

template <class Code>
Row make_row(std::string_view op, bool in_place, bool (*applies)(const Statement&),
             std::string_view text, Code) {
  constexpr bool kGivesList = std::is_same_v<std::invoke_result_t<Code, Arguments&>, Tensors>;
  return {op, in_place, applies, text, kGivesList, [](Arguments& c) { return Tensors{Code()(c)}; }};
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

std::vector<Row> unary_rows() {
  return {
      METHODS(neg),    METHODS(sin),   METHODS(exp),   METHODS(abs),   METHODS(sign),
      METHODS(floor),  METHODS(exp2),  METHODS(expm1), METHODS(log),   METHODS(log2),
      METHODS(log10),  METHODS(log1p), METHODS(sqrt),  METHODS(rsqrt), METHODS(reciprocal),
      METHODS(square), METHODS(cos),   METHODS(tan),   METHODS(asin),  METHODS(acos),
      METHODS(atan),   METHODS(sinh),  METHODS(cosh),  METHODS(tanh),  METHODS(asinh),
      METHODS(acosh),  METHODS(atanh), METHODS(erf),   METHODS(erfc),  METHODS(sinc),
      METHODS(logit),
  };
}

std::vector<Row> arithmetic_rows() {
  return {
      METHODS(add, c[1], c.real("alpha")),
      METHODS(mul, c[1]),
      METHODS(sub, c[1], c.real("alpha")),
      METHODS(div, c[1]),
      METHODS_AS("add_scalar", add, c.real("other")),
      METHODS_AS("mul_scalar", mul, c.real("other")),
      METHODS(pow, c[1]),
      METHODS_AS("pow_scalar", pow, c.real("exponent")),
      METHOD(maximum, c[1]),
      METHOD(minimum, c[1]),
      METHODS(atan2, c[1]),
      METHODS(hypot, c[1]),
      METHOD(logaddexp, c[1]),
      METHODS(xlogy, c[1]),
      METHODS(lerp, c[1], c[2]),
      METHODS(addcmul, c[1], c[2], c.real("value")),
      METHODS(addcdiv, c[1], c[2], c.real("value")),
  };
}

std::vector<Row> activation_rows() {
  return {
      METHODS(relu),
      METHODS(sigmoid),
      CALL("logsigmoid", at::log_sigmoid(c[0])),
      FUNCTIONS(silu, c[0]),
      FUNCTIONS(mish, c[0]),
      // LibTorch has no kernel for it: this is what its functional form does.
      CALL("softsign", c[0].div(c[0].abs().add(1))),
      FUNCTIONS(selu, c[0]),
      FUNCTIONS(hardsigmoid, c[0]),
      FUNCTIONS(hardswish, c[0]),
      FUNCTIONS(leaky_relu, c[0], c.real("negative_slope")),
      FUNCTIONS(elu, c[0], c.real("alpha")),
      FUNCTIONS(celu, c[0], c.real("alpha")),
      CALL("gelu", at::gelu(c[0], c.choice("approximate"))),
      CALL("softplus", at::softplus(c[0], c.real("beta"), c.real("threshold"))),
      METHODS(clamp, c.real("min"), c.real("max")),
      FUNCTIONS(hardtanh, c[0], c.real("min_val"), c.real("max_val")),
      METHOD(prelu, c[1]),
      CALL("glu", at::glu(c[0], c.integer("dim"))),
  };
}

std::vector<Row> logic_rows() {
  return {
      METHOD(gt, c[1]),
      METHOD(ge, c[1]),
      METHOD(lt, c[1]),
      METHOD(le, c[1]),
      METHOD(eq, c[1]),
      METHOD(ne, c[1]),
      METHOD(logical_and, c[1]),
      METHOD(logical_or, c[1]),
      METHOD(logical_not),
      CALL("where", at::where(c[0], c[1], c[2])),
      METHODS(masked_fill, c[1], c.real("value")),
      METHOD(to, c.dtype("dtype")),
  };
}

/// Reducing over all axes is an op of its own in LibTorch, often with its own derivative.
std::vector<Row> reduction_rows() {
  return {
      CALL_IF(over_all_axes, "sum", c[0].sum()),
      METHOD(sum, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "mean", c[0].mean()),
      METHOD(mean, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "prod", c[0].prod()),
      METHOD(prod, c.only("dim"), c.flag("keepdim")),
      METHOD(amax, c.integers("dim"), c.flag("keepdim")),
      METHOD(amin, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "logsumexp", c[0].flatten().logsumexp(0)),
      METHOD(logsumexp, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "var", c[0].var(std::nullopt, at::Scalar(c.integer("correction")))),
      METHOD(var, c.integers("dim"), at::Scalar(c.integer("correction")), c.flag("keepdim")),
      CALL_IF(over_all_axes, "std", c[0].std(std::nullopt, at::Scalar(c.integer("correction")))),
      METHOD(std, c.integers("dim"), at::Scalar(c.integer("correction")), c.flag("keepdim")),
      CALL_IF(over_all_axes, "vector_norm", at::linalg_vector_norm(c[0], c.real("ord"))),
      CALL("vector_norm",
           at::linalg_vector_norm(c[0], c.real("ord"), c.integers("dim"), c.flag("keepdim"))),
      METHODS(cumsum, c.integer("dim")),
      METHODS(cumprod, c.integer("dim")),
      METHOD(logcumsumexp, c.integer("dim")),
      CALL("cummax", std::get<0>(c[0].cummax(c.integer("dim")))),
      METHOD(softmax, c.integer("dim")),
      METHOD(log_softmax, c.integer("dim")),
  };
}

std::vector<Row> linear_algebra_rows() {
  return {
      METHOD(matmul, c[1]),
      CALL("linear", at::linear(c[0], c[1], c.optional(2))),
      METHODS(addmm, c[1], c[2], c.real("beta"), c.real("alpha")),
      METHOD(outer, c[1]),
      CALL("cholesky", at::linalg_cholesky(c[0])),
      METHODS(tril, c.integer("diagonal")),
      METHODS(triu, c.integer("diagonal")),
  };
}

/// A convolution's padding has its type spelled out, as `{0}` would fit a string as well.
std::vector<Row> window_rows() {
  return {
      CALL("conv1d", at::conv1d(c[0], c[1], c.optional(2), c.integers("stride"),
                                at::IntArrayRef(c.integers("padding")), c.integers("dilation"),
                                c.integer("groups"))),
      CALL("conv2d", at::conv2d(c[0], c[1], c.optional(2), c.integers("stride"),
                                at::IntArrayRef(c.integers("padding")), c.integers("dilation"),
                                c.integer("groups"))),
      CALL("max_pool1d",
           at::max_pool1d(c[0], c.integers("kernel_size"), c.integers("stride"),
                          c.integers("padding"), c.integers("dilation"), c.flag("ceil_mode"))),
      CALL("max_pool2d",
           at::max_pool2d(c[0], c.integers("kernel_size"), c.integers("stride"),
                          c.integers("padding"), c.integers("dilation"), c.flag("ceil_mode"))),
      CALL("avg_pool1d",
           at::avg_pool1d(c[0], c.integers("kernel_size"), c.integers("stride"),
                          c.integers("padding"), c.flag("ceil_mode"), c.flag("count_include_pad"))),
      CALL("avg_pool2d",
           at::avg_pool2d(c[0], c.integers("kernel_size"), c.integers("stride"),
                          c.integers("padding"), c.flag("ceil_mode"), c.flag("count_include_pad"))),
  };
}

std::vector<Row> normalization_rows() {
  return {
      CALL("layer_norm", at::layer_norm(c[0], c.integers("normalized_shape"), c.optional(1),
                                        c.optional(2), c.real("eps"))),
      // After the statistics come `training`, the momentum, `eps` and `cudnn_enabled`.
      CALL_IF(has_no_statistics, "batch_norm",
              at::batch_norm(c[0], c.optional(3), c.optional(4), {}, {}, true, 0.1, c.real("eps"),
                             true)),
      CALL("batch_norm", at::batch_norm(c[0], c.optional(3), c.optional(4), c[1], c[2], false, 0.1,
                                        c.real("eps"), true)),
  };
}

std::vector<Row> view_rows() {
  return {
      METHOD(unsqueeze, c.integer("dim")),
      METHOD(select, c.integer("dim"), c.integer("index")),
      CALL("select_at", c[0].select(c.integer("dim"), c[1].item<int64_t>())),
      METHOD(transpose, c.integer("dim0"), c.integer("dim1")),
      METHOD(permute, c.integers("dims")),
      METHOD(slice, c.integer("dim"), c.integer("start"), c.integer("end"), c.integer("step")),
      METHOD(squeeze, c.integer("dim")),
      METHOD(expand, c.integers("size")),
      METHOD(diagonal, c.integer("offset"), c.integer("dim1"), c.integer("dim2")),
      METHOD(unflatten, c.integer("dim"), c.integers("sizes")),
      METHOD(unfold, c.integer("dimension"), c.integer("size"), c.integer("step")),
      METHOD(split, c.integer("split_size"), c.integer("dim")),
      METHOD(unbind, c.integer("dim")),
  };
}

std::vector<Row> shape_rows() {
  return {
      METHOD(clone),
      METHOD(contiguous),
      METHOD(detach),
      METHOD(reshape, c.integers("shape")),
      METHOD(flatten, c.integer("start_dim"), c.integer("end_dim")),
      CALL("cat", at::cat(c.all(), c.integer("dim"))),
      CALL("stack", at::stack(c.all(), c.integer("dim"))),
      METHOD(flip, c.integers("dims")),
      METHOD(roll, c.integer("shift"), c.integer("dim")),
      METHOD(repeat, c.integers("repeats")),
      CALL("pad", at::constant_pad_nd(c[0], c.integers("pad"), c.real("value"))),
      CALL("fill", at::fill(c[0], c.real("value"))),
      IN_PLACE("fill", c[0].fill_(c.real("value"))),
      CALL("copy", c[0].clone().copy_(c[1])),
      IN_PLACE("copy", c[0].copy_(c[1])),
  };
}

std::vector<Row> indexing_rows() {
  return {
      METHOD(gather, c.integer("dim"), c[1]),
      METHOD(index_select, c.integer("dim"), c[1]),
      METHODS(scatter, c.integer("dim"), c[1], c[2]),
      METHODS(scatter_add, c.integer("dim"), c[1], c[2]),
      METHODS(index_add, c.integer("dim"), c[1], c[2], c.real("alpha")),
      METHODS(put, c[1], c[2], c.flag("accumulate")),
  };
}

/// The rows of each op, by its position in the op table.
std::vector<std::vector<const Row*>> rows_by_op() {
  std::vector<std::vector<const Row*>> found(op_table().size());
  for (const Row& row : rows()) found[op_named(row.op).index].push_back(&row);
  return found;
}

}  // namespace

const std::vector<Row>& rows() {
  static const std::vector<Row> kRows = [] {
    std::vector<Row> all;
    for (const auto& family : {unary_rows(), arithmetic_rows(), activation_rows(), logic_rows(),
                               reduction_rows(), linear_algebra_rows(), window_rows(),
                               normalization_rows(), view_rows(), shape_rows(), indexing_rows()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return kRows;
}

const Row& row_for(const Statement& call) {
  static const auto kByOp = rows_by_op();
  const bool in_place = call.kind == Statement::Kind::kInPlace;
  for (const Row* row : kByOp[call.op->index]) {
    if (row->in_place == in_place && (row->applies == nullptr || row->applies(call))) return *row;
  }
  C10_THROW_ERROR(NotImplementedError, "the worker has no call for " + call.op->name);
}

Tensors run_call(const Statement& call, Tensors operands) {
  Arguments arguments(call, std::move(operands));
  return row_for(call).run(arguments);
}

c10::ScalarType scalar_type(DType dtype) {
  constexpr std::array kTypes = {at::kDouble,   at::kFloat, at::kHalf,
                                 at::kBFloat16, at::kBool,  at::kLong};
  return kTypes.at(static_cast<size_t>(dtype));
}

}  // namespace gradfuzz::libtorch
