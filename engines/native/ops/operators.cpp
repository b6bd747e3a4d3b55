// The ops by name: one line each, from a call's operands and attributes to the function.
#include <array>

#include "engines/native/core/runtime.h"
#include "engines/native/ops/ops.h"

namespace gradfuzz::native {
namespace {

using C = const Call&;
using T = const Tensor&;

template <class Function>
struct Named {
  const char* name;
  Function* function;
};

constexpr Named<Tensor(T)> kUnary[] = {
    {"abs", abs},
    {"sign", sign},
    {"floor", floor},
    {"exp", exp},
    {"exp2", exp2},
    {"expm1", expm1},
    {"log", log},
    {"log2", log2},
    {"log10", log10},
    {"log1p", log1p},
    {"logit", logit},
    {"sqrt", sqrt},
    {"rsqrt", rsqrt},
    {"reciprocal", reciprocal},
    {"square", square},
    {"sin", sin},
    {"cos", cos},
    {"tan", tan},
    {"asin", asin},
    {"acos", acos},
    {"atan", atan},
    {"sinh", sinh},
    {"cosh", cosh},
    {"tanh", tanh},
    {"asinh", asinh},
    {"acosh", acosh},
    {"atanh", atanh},
    {"erf", erf},
    {"erfc", erfc},
    {"sinc", sinc},
    {"neg", operator-},
    {"relu", relu},
    {"selu", selu},
    {"sigmoid", sigmoid},
    {"logsigmoid", logsigmoid},
    {"silu", silu},
    {"mish", mish},
    {"softsign", softsign},
    {"hardsigmoid", hardsigmoid},
    {"hardswish", hardswish},
    {"logical_not", is_zero},
    {"clone", clone},
    {"contiguous", contiguous},
    {"cholesky", cholesky},
};

constexpr Named<Tensor(T, T)> kBinary[] = {
    {"mul", operator*},
    {"div", operator/},
    {"pow", pow},
    {"maximum", maximum},
    {"minimum", minimum},
    {"atan2", atan2},
    {"hypot", hypot},
    {"logaddexp", logaddexp},
    {"xlogy", xlogy},
    {"prelu", prelu},
    {"gt", gt},
    {"ge", ge},
    {"eq", eq},
    {"ne", ne},
    {"logical_and", logical_and},
    {"logical_or", logical_or},
    {"matmul", matmul},
    {"outer", outer},
};

constexpr Named<Tensor(T, int64_t)> kAlongDim[] = {
    {"cumprod", cumprod}, {"logcumsumexp", logcumsumexp}, {"cummax", cummax},
    {"softmax", softmax}, {"log_softmax", log_softmax},   {"glu", glu},
    {"squeeze", squeeze}, {"unsqueeze", unsqueeze},
};

constexpr Named<Tensor(T, const Ints&, bool)> kReductions[] = {
    {"sum", sum},   {"mean", mean}, {"prod", prod},
    {"amax", amax}, {"amin", amin}, {"logsumexp", logsumexp},
};

int64_t dim(C c) { return c.integer("dim"); }

DType named_type(C c) {
  const std::string& name = c.choice("dtype");
  if (name == "f64") return DType::kF64;
  if (name == "f32") return DType::kF32;
  if (name == "f16") return DType::kF16;
  if (name == "bf16") return DType::kBF16;
  fail("to: there is no real type named ", name);
}

const Tensors& all_operands(C c) {
  for (size_t i = 0; i < c.operands.size(); ++i) static_cast<void>(c[i]);
  return c.operands;
}

Tensor select_at(C c) {
  if (c[1].rank() != 0) fail("select_at: the index has shape ", c[1].shape(), ", not []");
  return select(c[0], dim(c), static_cast<int64_t>(c[1].values()[0]));
}

Tensor convolve(C c) {
  return convolution(c[0], c[1], c.optional(2),
                     {c.integers("stride"), c.integers("padding"), c.integers("dilation")},
                     c.integer("groups"));
}

Tensor pool_maxima(C c) {
  return max_pool(
      c[0], c.integers("kernel_size"),
      {c.integers("stride"), c.integers("padding"), c.integers("dilation"), c.flag("ceil_mode")});
}

Tensor pool_means(C c) {
  return avg_pool(c[0], c.integers("kernel_size"),
                  {c.integers("stride"), c.integers("padding"), {}, c.flag("ceil_mode")},
                  c.flag("count_include_pad"));
}

constexpr Named<Tensor(C)> kOthers[] = {
    {"add", [](C c) { return add(c[0], c[1], c.real("alpha")); }},
    {"sub", [](C c) { return add(c[0], c[1], -c.real("alpha")); }},
    {"add_scalar", [](C c) { return c[0] + c.real("other"); }},
    {"mul_scalar", [](C c) { return c[0] * c.real("other"); }},
    {"pow_scalar", [](C c) { return pow(c[0], c.real("exponent")); }},
    {"lerp", [](C c) { return lerp(c[0], c[1], c[2]); }},
    {"addcmul", [](C c) { return add(c[0], c[1] * c[2], c.real("value")); }},
    {"addcdiv", [](C c) { return add(c[0], c[1] / c[2], c.real("value")); }},

    {"leaky_relu", [](C c) { return leaky_relu(c[0], c.real("negative_slope")); }},
    {"elu", [](C c) { return elu(c[0], c.real("alpha")); }},
    {"celu", [](C c) { return elu(c[0], c.real("alpha"), 1 / c.real("alpha")); }},
    {"gelu", [](C c) { return gelu(c[0], c.choice("approximate") == "tanh"); }},
    {"softplus", [](C c) { return softplus(c[0], c.real("beta"), c.real("threshold")); }},
    {"clamp", [](C c) { return clamp(c[0], c.real("min"), c.real("max")); }},
    {"hardtanh", [](C c) { return clamp(c[0], c.real("min_val"), c.real("max_val")); }},

    {"lt", [](C c) { return gt(c[1], c[0]); }},
    {"le", [](C c) { return ge(c[1], c[0]); }},
    {"where", [](C c) { return where(c[0], c[1], c[2]); }},
    {"masked_fill", [](C c) { return masked_fill(c[0], c[1], c.real("value")); }},
    {"to", [](C c) { return to(c[0], named_type(c)); }},

    {"var",
     [](C c) { return var(c[0], c.integers("dim"), c.flag("keepdim"), c.integer("correction")); }},
    {"std",
     [](C c) {
       return standard_deviation(c[0], c.integers("dim"), c.flag("keepdim"),
                                 c.integer("correction"));
     }},
    {"vector_norm",
     [](C c) { return vector_norm(c[0], c.integers("dim"), c.flag("keepdim"), c.real("ord")); }},
    {"cumsum", [](C c) { return cumsum(c[0], dim(c)); }},

    {"linear", [](C c) { return linear(c[0], c[1], c.optional(2)); }},
    {"addmm", [](C c) { return addmm(c[0], c[1], c[2], c.real("beta"), c.real("alpha")); }},
    {"tril", [](C c) { return tril(c[0], c.integer("diagonal")); }},
    {"triu", [](C c) { return triu(c[0], c.integer("diagonal")); }},

    {"conv1d", convolve},
    {"conv2d", convolve},
    {"max_pool1d", pool_maxima},
    {"max_pool2d", pool_maxima},
    {"avg_pool1d", pool_means},
    {"avg_pool2d", pool_means},
    {"layer_norm",
     [](C c) {
       return layer_norm(c[0], to_dims(c.integers("normalized_shape")), c.optional(1),
                         c.optional(2), c.real("eps"));
     }},
    {"batch_norm",
     [](C c) {
       return batch_norm(c[0], c.optional(1), c.optional(2), c.optional(3), c.optional(4),
                         c.real("eps"));
     }},

    {"select", [](C c) { return select(c[0], dim(c), c.integer("index")); }},
    {"select_at", select_at},
    {"transpose", [](C c) { return transpose(c[0], c.integer("dim0"), c.integer("dim1")); }},
    {"permute", [](C c) { return permute(c[0], c.integers("dims")); }},
    {"slice",
     [](C c) {
       return slice(c[0], dim(c), c.integer("start"), c.integer("end"), c.integer("step"));
     }},
    {"expand", [](C c) { return expand(c[0], to_dims(c.integers("size"))); }},
    {"diagonal",
     [](C c) { return diagonal(c[0], c.integer("offset"), c.integer("dim1"), c.integer("dim2")); }},
    {"unflatten", [](C c) { return unflatten(c[0], dim(c), c.integers("sizes")); }},
    {"unfold",
     [](C c) {
       return unfold(c[0], c.integer("dimension"), c.integer("size"), c.integer("step"));
     }},

    {"detach", [](C c) { return c[0].detach(); }},
    {"reshape", [](C c) { return reshape(c[0], to_dims(c.integers("shape"))); }},
    {"flatten", [](C c) { return flatten(c[0], c.integer("start_dim"), c.integer("end_dim")); }},
    {"cat", [](C c) { return cat(all_operands(c), dim(c)); }},
    {"stack", [](C c) { return stack(all_operands(c), dim(c)); }},
    {"flip", [](C c) { return flip(c[0], c.integers("dims")); }},
    {"roll", [](C c) { return roll(c[0], c.integer("shift"), dim(c)); }},
    {"repeat", [](C c) { return repeat(c[0], c.integers("repeats")); }},
    {"pad", [](C c) { return pad(c[0], c.integers("pad"), c.real("value")); }},
    {"fill", [](C c) { return fill(c[0], c.real("value")); }},
    // A mask that takes all of the source leaves the input on the tape, with a zero gradient.
    {"copy",
     [](C c) {
       return where(Tensor::full(DType::kBool, {}, 1), expand(c[1], c[0].shape()), c[0]);
     }},

    {"gather", [](C c) { return gather(c[0], dim(c), c[1]); }},
    {"index_select", [](C c) { return index_select(c[0], dim(c), c[1]); }},
    {"scatter", [](C c) { return scatter(c[0], dim(c), c[1], c[2], false); }},
    {"scatter_add", [](C c) { return scatter(c[0], dim(c), c[1], c[2], true); }},
    {"index_add", [](C c) { return index_add(c[0], dim(c), c[1], c[2] * c.real("alpha")); }},
    {"put", [](C c) { return put(c[0], c[1], c[2], c.flag("accumulate")); }},
};

/// Ops whose value or rule would otherwise keep a long sum or product in its operands' type.
constexpr std::array kAccumulating = {
    "mean",    "var",    "std",          "vector_norm", "logsumexp", "logcumsumexp", "prod",
    "cumprod", "gather", "index_select", "scatter_add", "index_add", "put"};

Operator in_at_least_float32(Operator op) {
  return [op = std::move(op)](C c) {
    const DType dtype = c[0].dtype();
    if (dtype != DType::kF16 && dtype != DType::kBF16) return op(c);
    Call wide = c;
    for (Tensor& x : wide.operands) x = x.dtype() == dtype ? to(x, DType::kF32) : x;
    return Tensors{to(op(wide)[0], dtype)};
  };
}

}  // namespace

Operators standard_operators() {
  Operators all;
  for (const auto& op : kUnary) all[op.name] = [&op](C c) { return Tensors{op.function(c[0])}; };
  for (const auto& op : kBinary) {
    all[op.name] = [&op](C c) { return Tensors{op.function(c[0], c[1])}; };
  }
  for (const auto& op : kAlongDim) {
    all[op.name] = [&op](C c) { return Tensors{op.function(c[0], dim(c))}; };
  }
  for (const auto& op : kReductions) {
    all[op.name] = [&op](C c) {
      return Tensors{op.function(c[0], c.integers("dim"), c.flag("keepdim"))};
    };
  }
  for (const auto& op : kOthers) all[op.name] = [&op](C c) { return Tensors{op.function(c)}; };
  all["split"] = [](C c) { return split(c[0], c.integer("split_size"), dim(c)); };
  all["unbind"] = [](C c) { return unbind(c[0], dim(c)); };
  for (const char* name : kAccumulating) all.at(name) = in_at_least_float32(all.at(name));
  return all;
}

}  // namespace gradfuzz::native
