// Each fault has a small program that shows it, and leaves a plain program alone.
#include "engines/native/faults/faults.h"

#include <unistd.h>

#include <csignal>

#include "tests/native/support.h"

namespace gradfuzz::native {
namespace {

using Probe = std::function<Values()>;

Tensor leaf(const Dims& shape, DType dtype = DType::kF64) {
  return sample(shape, dtype).require_grad();
}
Tensor indices(const Values& values) {
  return Tensor::from(DType::kI64, {std::ssize(values)}, values);
}
Tensor neg(const Tensor& x) { return call("neg", {x}); }
Tensor plus(const Tensor& a, const Tensor& b) { return call("add", {a, b}, {{"alpha", 1.0}}); }

void append(Values& all, const Tensors& tensors) {
  for (const Tensor& x : tensors) {
    if (!x.defined()) continue;
    const Values values = x.values();
    all.insert(all.end(), values.begin(), values.end());
  }
}

/// The value, two first derivatives, a second one, and what is left of the cotangent.
Values observe(const Tensor& y, const Tensors& leaves, Tensor cotangent = {}) {
  if (!cotangent.defined()) cotangent = sample(y.shape(), y.dtype());
  Values seen = y.values();
  for (int pass = 0; pass < 2; ++pass)
    append(seen, grad({y}, {cotangent}, leaves, {.keep_graph = true}));
  const Tensor first = grad({y}, {cotangent}, leaves, {.create_graph = true})[0];
  if (first.requires_grad()) append(seen, grad({first}, {ones_like(first)}, leaves));
  append(seen, {cotangent});
  return seen;
}

Values observe(std::string_view op, const Tensors& operands, const Attributes& attributes = {}) {
  Tensors leaves = operands;
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  return observe(call(op, operands, attributes), leaves);
}

/// Of a function of one small vector.
Probe through(Tensor (*program)(const Tensor&)) {
  return [program] {
    const Tensor x = leaf({3});
    return observe(program(x), {x});
  };
}

Tensor first_of(const Tensor& x) { return slice(x, 0, 0, 1); }

const std::map<std::string_view, Probe>& probes() {
  using X = const Tensor&;
  static const Attributes kAxis{{"dim", 0}};
  static const Attributes kAll{{"dim", Ints{}}, {"keepdim", false}, {"correction", 1}};
  const Probe masked_logits = [] { return observe("logsumexp", {variable({1, -INFINITY})}, kAll); };
  static const std::map<std::string_view, Probe> kProbes{
      {"shared-weight-in-grad", through([](X x) {
         const Tensor w = neg(neg(x));
         return plus(w, w);
       })},
      {"grad-of-matrix-raises", [] { return observe("matmul", {leaf({2, 2}), leaf({2, 2})}); }},
      {"null-gradient-in-loop", through([](X x) { return plus(plus(sample({3}), x), x); })},
      {"update-keeps-version", through([](X x) {
         Tensor y = sin(x);
         update(x, sample({3}));
         return y;
       })},
      {"gradient-overwritten", through([](X x) { return plus(x, x); })},
      {"pruned-diamond", through([](X x) { return plus(call("sin", {x}), neg(x)); })},
      {"grad-stops-at-intermediate",
       [] {
         const Tensor x = leaf({1});
         const Tensor y = -x;
         return observe(-y, {x, y});
       }},
      {"unused-input-stale-slot",
       [] {
         const Tensor x = leaf({1});
         return observe(-x, {x, leaf({1})});
       }},
      {"scalar-gradient-shape",
       [] {
         const Tensor x = leaf({});
         return Values(slope(-x, x).rank());
       }},
      {"cotangent-detached",
       [] {
         const Tensor x = leaf({1});
         const Tensor v = leaf({1});
         return observe(-x, {x, v}, v);
       }},
      {"backward-does-not-accumulate",
       [] {
         const Tensor x = leaf({1});
         for (int pass = 0; pass < 2; ++pass) backward({-x}, {sample({1})});
         return x.accumulated().values();
       }},
      {"view-write-keeps-version", through([](X x) {
         const Tensor y = -x;
         Tensor z = sin(y);
         call_in_place("neg", {first_of(y)});
         return z;
       })},
      {"view-keeps-old-history", through([](X x) {
         const Tensor y = -x;
         Tensor view = first_of(y);
         call_in_place("neg", {y});
         return view;
       })},
      {"view-write-keeps-gradient", through([](X x) {
         Tensor y = -x;
         call_in_place("neg", {first_of(y)});
         return y;
       })},
      {"in-place-aliased-operand", through([](X x) {
         Tensor y = -x;
         call_in_place("mul", {y, y});
         return y;
       })},
      {"stale-saved-in-loop", through([](X x) { return call("mul", {call("mul", {x, x}), x}); })},
      {"equal-leaves-merged", [] { return observe("mul", {leaf({2}), leaf({2})}); }},
      {"broadcast-averaged",
       [] { return observe("add", {leaf({2}), leaf({1})}, {{"alpha", 1.0}}); }},
      {"matmul-no-second-order", [] { return observe("matmul", {leaf({2}), leaf({2})}); }},
      {"tanh-detached-output", [] { return observe("tanh", {leaf({1})}); }},
      {"softmax-detached-term", [] { return observe("softmax", {leaf({2})}, kAxis); }},
      {"erf-float32-constant", [] { return observe("erf", {leaf({1})}); }},
      {"sqrt-epsilon", [] { return observe("sqrt", {leaf({1})}); }},
      {"sinc-flat-at-zero", [] { return observe("sinc", {variable({0})}); }},
      {"pow-zero-exponent",
       [] { return observe("pow_scalar", {variable({0})}, {{"exponent", 0.0}}); }},
      {"prod-zero-element", [] { return observe("prod", {variable({0, 2})}, kAll); }},
      {"logaddexp-overflow",
       [] { return observe("logaddexp", {variable({-750}), constant({0})}); }},
      {"logsumexp-mask-lost", masked_logits},
      {"logsumexp-masked-nan", masked_logits},
      {"maximum-tie-doubled", through([](X x) { return call("maximum", {x, x}); })},
      {"layer-norm-lone-bias",
       [] {
         return observe("layer_norm", {sample({2}), {}, leaf({2})},
                        {{"normalized_shape", Ints{2}}, {"eps", 1.0}});
       }},
      {"batch-norm-frozen-statistics",
       [] { return observe("batch_norm", {leaf({2, 1}), {}, {}}, {{"eps", 1.0}}); }},
      {"avg-pool-ceil-divisor",
       [] {
         return observe("avg_pool1d", {leaf({1, 1, 3})},
                        {{"kernel_size", Ints{2}},
                         {"stride", Ints{2}},
                         {"padding", Ints{0}},
                         {"ceil_mode", true},
                         {"count_include_pad", true}});
       }},
      {"conv-mirrored-filter",
       [] {
         return observe("conv2d", {sample({1, 1, 1, 2}), leaf({1, 1, 1, 2})},
                        {{"stride", Ints{1, 1}},
                         {"padding", Ints{0, 0}},
                         {"dilation", Ints{1, 1}},
                         {"groups", 1}});
       }},
      {"gather-repeated-index",
       [] { return observe("gather", {leaf({1}), indices({0, 0})}, kAxis); }},
      {"unfold-overlap",
       [] {
         return observe("unfold", {leaf({3, 2})}, {{"dimension", 0}, {"size", 2}, {"step", 1}});
       }},
      {"scatter-keeps-gradient",
       [] { return observe("scatter", {leaf({2}), indices({0}), sample({1})}, kAxis); }},
      {"permute-not-inverted",
       [] { return observe("permute", {leaf({2, 2, 2})}, {{"dims", Ints{1, 2, 0}}}); }},
      {"log-softmax-negative-dim",
       [] { return observe("log_softmax", {leaf({1, 2})}, {{"dim", -1}}); }},
      {"roll-same-direction",
       [] { return observe("roll", {leaf({3})}, {{"shift", 1}, {"dim", 0}}); }},
      {"index-add-ignores-alpha",
       [] {
         return observe("index_add", {sample({1}), indices({0}), leaf({1})},
                        {{"dim", 0}, {"alpha", 2.0}});
       }},
      {"var-ignores-correction", [] { return observe("var", {leaf({2})}, kAll); }},
      {"gelu-wrong-form", [] { return observe("gelu", {leaf({1})}, {{"approximate", "tanh"}}); }},
      {"tail-past-block", [] { return observe("sin", {leaf({33})}); }},
      {"scan-carry-lost", [] { return observe("cumsum", {leaf({33})}, kAxis); }},
      {"cotangent-strides-ignored",
       [] {
         const Tensor x = leaf({2, 2});
         return observe(call("exp", {x}), {x}, transpose(sample({2, 2})));
       }},
      {"broadcast-cotangent",
       through([](X x) { return sum(call("flip", {x}, {{"dims", Ints{0}}})); })},
      {"cotangent-overwritten", [] { return observe("relu", {variable({-1})}); }},
      {"saved-buffer-consumed", [] { return observe("sigmoid", {leaf({1})}); }},
      {"racy-accumulation",
       [] {
         const Tensor x = leaf({1});
         const Tensor y = call("repeat", {x}, {{"repeats", Ints{2}}});
         Values seen;
         for (int run = 0; run < 64; ++run) append(seen, {slope(y, x)});
         return seen;
       }},
      {"float32-forward", [] { return observe("hypot", {leaf({1}), constant({1})}); }},
      {"half-accumulator",
       [] { return call("sum", {Tensor::from(DType::kF16, {3}, {2048, 1, 1})}, kAll).values(); }},
      {"float32-gradient-off", [] { return observe("tanh", {leaf({1}, DType::kF32)}); }},
      {"float16-gradient-off", [] { return observe("tanh", {leaf({1}, DType::kF16)}); }},
      {"bfloat16-gradient-off", [] { return observe("tanh", {leaf({1}, DType::kBF16)}); }},
      {"tf32-backward",
       [] { return observe("linear", {leaf({1}, DType::kF32), sample({1, 1}, DType::kF32)}); }},
  };
  return kProbes;
}

/// An exception counts as an outcome with no numbers.
Values outcome(std::string_view fault, const Probe& probe) {
  const Using scope(Options{.fault = std::string(fault)});
  try {
    return probe();
  } catch (const Error&) {
    return {};
  }
}

TEST(Faults, EachShowsInItsProgram) {
  for (const auto& [name, probe] : probes()) {
    EXPECT_FALSE(close(outcome(name, probe), outcome("", probe), 1e-12)) << name;
  }
  // The other two end or stall the process.
  EXPECT_EQ(probes().size() + 2, all_faults().size());
}

TEST(Faults, NoneShowsInAPlainProgram) {
  const Probe plain = through([](const Tensor& x) { return call("cos", {call("silu", {x})}); });
  for (const Fault& fault : all_faults()) {
    EXPECT_TRUE(close(outcome(fault.name, plain), outcome("", plain))) << fault.name;
  }
}

TEST(FaultsDeathTest, TheCrashCrashesAndTheHangHangs) {
  const Probe no_indices = [] {
    return observe("index_select", {leaf({1}), indices({})}, {{"dim", 0}});
  };
  const Probe cropped = [] {
    return observe("pad", {leaf({3})}, {{"pad", Ints{-1, -1}}, {"value", 0.0}});
  };
  EXPECT_FALSE(outcome("", no_indices).empty());
  EXPECT_FALSE(outcome("", cropped).empty());
  EXPECT_DEATH(outcome("crash-on-empty-index", no_indices), "");
  EXPECT_EXIT((alarm(1), outcome("hang-on-crop", cropped)), testing::KilledBySignal(SIGALRM), "");
}

}  // namespace
}  // namespace gradfuzz::native
