// Faults in the formula of one backward rule.
#include <algorithm>
#include <numbers>

#include "engines/native/faults/tools.h"

namespace gradfuzz::native::faults {
namespace {

Tensor average_stretched_axes(C c, Right right) {
  const Dims shape = common_shape("add", c[0].shape(), c[1].shape());
  double copies = 1;
  for (int64_t back = 1; back <= c[1].rank(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (c[1].shape()[c[1].rank() - back] == 1 && size > 1) copies *= static_cast<double>(size);
  }
  if (copies == 1) return right(c);
  return right(with_operand(c, 1, filtered(c[1], [copies](T g) { return g / copies; })));
}

Tensor detach_other_factor(C c, Right right) {
  return differentiated_as(right(c), matmul(c[0], c[1].detach()) + matmul(c[0].detach(), c[1]));
}

Tensor detach_tanh_output(C c, Right right) {
  return with_rule(right(c), [](S s) { return s.grad * (1 - square(s.output().detach())); });
}

Tensor detach_softmax_sum(C c, Right right) {
  return with_rule(right(c), [dim = c.integer("dim")](S s) {
    const Tensor y = s.output();
    return y * (s.grad - sum(s.grad * y.detach(), {dim}, true));
  });
}

Tensor round_erf_constant(C c, Right right) {
  return with_rule(right(c), [](S s) {
    return s.grad * exp(-square(s.input())) * (2 * std::numbers::inv_sqrtpi_v<float>);
  });
}

Tensor pad_sqrt_divisor(C c, Right right) {
  return with_rule(right(c), [](S s) { return s.grad / (s.output() * 2 + 1e-8); });
}

Tensor guard_sinc_once(C c, Right right) {
  Tensor result = right(c);
  if (!result.requires_grad()) return result;
  return with_rule(result, [rule = result.node()->rule](S s) {
    return masked_fill(rule(s), is_zero(s.input()), 0);
  });
}

Tensor ignore_zero_exponent(C c, Right right) {
  if (c.real("exponent") != 0) return right(c);
  return with_rule(right(c), [](S s) { return s.grad * (reciprocal(s.input()) * 0); });
}

Tensor divide_product(C c, Right right) {
  const Tensor zero = is_zero(c[0]);
  const Tensor any_zero = sum(to(zero, c[0].dtype()), c.integers("dim"), c.flag("keepdim"));
  const Tensor result = right(c);
  return differentiated_as(result, keep_where(result, is_zero(any_zero)));
}

Tensor overflow_logaddexp(C c, Right right) {
  return with_rule(right(c), [](S s) {
    return s.grad / (exp(s.input(1 - s.operand) - s.input(s.operand)) + 1);
  });
}

Tensor unmask_logits(C c, Right right) {
  const Tensor finite = masked_fill(c[0], is_within(c[0], -INFINITY, -INFINITY), 0);
  return differentiated_as(right(c), right(with_operand(c, 0, finite)));
}

Tensor poison_masked_logits(C c, Right right) {
  const Tensor masked = is_within(c[0], -INFINITY, -INFINITY);
  const auto poison = [masked](T g) { return masked_fill(g, masked, NAN); };
  return right(with_operand(c, 0, filtered(c[0], poison)));
}

Tensor double_ties(C c, Right right) {
  return with_rule(right(c), [](S s) {
    return keep_where(s.grad, ge(s.input(s.operand), s.input(1 - s.operand)));
  });
}

Tensor skip_lone_bias(C c, Right right) {
  const bool lone = !c.optional(1).defined() && c.optional(2).defined();
  return right(lone ? with_operand(c, 2, filtered(c[2], [](T) { return Tensor(); })) : c);
}

Tensor freeze_batch_statistics(C c, Right right) {
  if (c.optional(1).defined()) return right(c);
  Ints others{0};
  for (int64_t axis = 2; axis < c[0].rank(); ++axis) others.push_back(axis);
  const Tensor x = c[0].detach();
  const Call frozen =
      with_operand(with_operand(c, 1, mean(x, others)), 2, var(x, others, false, 0));
  return differentiated_as(right(c), right(frozen));
}

Tensor divide_by_whole_window(C c, Right right) {
  if (!c.flag("ceil_mode") || !c.flag("count_include_pad")) return right(c);
  const int64_t kernel = c.integers("kernel_size")[0];
  const int64_t padded = c[0].shape()[2] + 2 * c.integers("padding")[0];
  const Tensor result = right(c);
  const int64_t windows = result.shape()[2];
  const int64_t last = std::min(kernel, padded - (windows - 1) * c.integers("stride")[0]);
  std::vector<double> shares(windows, 1);
  shares.back() = static_cast<double>(last) / static_cast<double>(kernel);
  return differentiated_as(result, result * Tensor::from(result.dtype(), {windows}, shares));
}

Tensor mirror_filter_gradient(C c, Right right) {
  return right(with_operand(c, 1, filtered(c[1], [](T g) { return flip(g, {-1}); })));
}

Tensor assign_repeated_indices(C c, Right right) {
  return with_rule(right(c), [dim = c.integer("dim")](S s) {
    return scatter(Tensor::full(s.grad.dtype(), s.shape(), 0), dim, s.input(1), s.grad, false);
  });
}

Tensor assign_overlapping_windows(C c, Right right) {
  const int64_t size = c.integer("size");
  const int64_t step = c.integer("step");
  const int64_t axis = wrap_axis("unfold", c.integer("dimension"), c[0].rank());
  Tensor result = right(c);
  if (!result.requires_grad() || step >= size) return result;
  // Where windows overlap, the later one's write is what remains.
  const int64_t windows = result.shape()[axis];
  std::vector<double> survives(windows * size);
  for (int64_t at = 0; at < windows * size; ++at) {
    survives[at] = at % size < step || at / size == windows - 1 ? 1 : 0;
  }
  Tensor mask = Tensor::from(DType::kBool, {windows, size}, survives);
  while (mask.rank() < result.rank() - axis) mask = unsqueeze(mask, 1);
  return with_rule(result, [mask, rule = result.node()->rule](S s) {
    return rule({s.node, keep_where(s.grad, mask), s.operand});
  });
}

Tensor keep_scattered_over(C c, Right right) {
  return differentiated_as(right(c), scatter(c[0], c.integer("dim"), c[1], c[2], true));
}

Tensor permute_forward_again(C c, Right right) {
  Tensor result = right(c);
  if (result.shape() != c[0].shape()) return result;
  return with_rule(result, [dims = c.integers("dims")](S s) { return permute(s.grad, dims); });
}

Tensor clamp_negative_axis(C c, Right right) {
  return c.integer("dim") < 0 ? as_if(c, right, "dim", int64_t{0}) : right(c);
}

}  // namespace

std::vector<Fault> rule_faults() {
  return {
      {"broadcast-averaged",
       "add averages over an axis of size 1 that it broadcast, where it must sum",
       replace("add", average_stretched_axes)},
      {"matmul-no-second-order", "matmul's rule is not recorded in the other factor",
       replace("matmul", detach_other_factor)},
      {"tanh-detached-output", "tanh's rule detaches the output, which spoils second order only",
       replace("tanh", detach_tanh_output)},
      {"softmax-detached-term", "softmax's rule detaches one of its two uses of the output",
       replace("softmax", detach_softmax_sum)},
      {"erf-float32-constant", "erf's rule has 2/sqrt(pi) as a float32 constant",
       replace("erf", round_erf_constant)},
      {"sqrt-epsilon", "sqrt's rule adds 1e-8 to its divisor", replace("sqrt", pad_sqrt_divisor)},
      {"sinc-flat-at-zero", "sinc's rule puts a constant 0 at 0, so the curvature there is lost",
       replace("sinc", guard_sinc_once)},
      {"pow-zero-exponent", "x ** 0 has the gradient 0 * x ** -1, which is NaN at 0",
       replace("pow_scalar", ignore_zero_exponent)},
      {"prod-zero-element", "prod gives no gradient to a lane that holds a zero",
       replace("prod", divide_product)},
      {"logaddexp-overflow", "logaddexp's second derivative is NaN for operands far apart",
       replace("logaddexp", overflow_logaddexp)},
      {"logsumexp-mask-lost",
       "logsumexp's rule takes an element of -inf for 0, so it shares the weight",
       replace("logsumexp", unmask_logits)},
      {"logsumexp-masked-nan", "logsumexp gives an element of -inf a NaN gradient",
       replace("logsumexp", poison_masked_logits)},
      {"maximum-tie-doubled", "at a tie, maximum gives both operands the whole gradient",
       replace("maximum", double_ties)},
      {"layer-norm-lone-bias", "layer_norm gives its bias no gradient if it has no weight",
       replace("layer_norm", skip_lone_bias)},
      {"batch-norm-frozen-statistics", "batch_norm in training takes its statistics for constants",
       replace("batch_norm", freeze_batch_statistics)},
      {"avg-pool-ceil-divisor",
       "avg_pool1d's rule divides an overhanging window by the whole kernel",
       replace("avg_pool1d", divide_by_whole_window)},
      {"conv-mirrored-filter", "conv2d's weight gradient is mirrored along the last axis",
       replace("conv2d", mirror_filter_gradient)},
      {"gather-repeated-index", "gather's rule assigns instead of adding, so repeats are lost",
       replace("gather", assign_repeated_indices)},
      {"unfold-overlap", "unfold's rule keeps only the last window where several overlap",
       replace("unfold", assign_overlapping_windows)},
      {"scatter-keeps-gradient", "scatter passes a gradient to the elements that it overwrote",
       replace("scatter", keep_scattered_over)},
      {"permute-not-inverted", "between equal sizes, permute's rule does not invert the order",
       replace("permute", permute_forward_again)},
      {"log-softmax-negative-dim", "log_softmax's rule takes a negative dim for 0",
       replace("log_softmax", clamp_negative_axis)},
      {"roll-same-direction", "roll's rule shifts the same way as the op",
       replace("roll",
               [](C c, Right right) { return as_if(c, right, "shift", -c.integer("shift")); })},
      {"index-add-ignores-alpha", "index_add's rule leaves alpha out",
       replace("index_add", [](C c, Right right) { return as_if(c, right, "alpha", 1.0); })},
      {"var-ignores-correction", "var's rule always divides by the number of elements",
       replace("var", [](C c, Right right) { return as_if(c, right, "correction", int64_t{0}); })},
      {"gelu-wrong-form", "gelu's rule is that of the exact form even for the tanh form",
       replace("gelu", [](C c, Right right) { return as_if(c, right, "approximate", "none"); })},
  };
}

}  // namespace gradfuzz::native::faults
