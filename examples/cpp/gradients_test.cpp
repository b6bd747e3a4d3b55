// Tests of a custom LibTorch op. Those that expect a failure show what a wrong one looks like.

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/dropout.h>
#include <gradfuzz/gtest.h>
#include <gradfuzz/rapidcheck.h>
#include <gtest/gtest-spi.h>
#include <rapidcheck/gtest.h>
#include <torch/csrc/autograd/custom_function.h>

namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// x * sigmoid(x). Saving the sigmoid spares computing it again, but it is saved with no history,
/// so the gradient is right and the gradient of the gradient is not.
struct Swish : torch::autograd::Function<Swish> {
  static Tensor forward(AutogradContext* context, const Tensor& x, bool reuse_sigmoid) {
    const Tensor sigmoid = x.sigmoid();
    context->save_for_backward({x, reuse_sigmoid ? sigmoid : Tensor()});
    return x * sigmoid;
  }

  static variable_list backward(AutogradContext* context, const variable_list& cotangents) {
    const variable_list saved = context->get_saved_variables();
    const Tensor& x = saved[0];
    const Tensor sigmoid = saved[1].defined() ? saved[1] : x.sigmoid();
    return {cotangents[0] * sigmoid * (1 + x * (1 - sigmoid)), Tensor()};
  }
};

/// Twice x. Its backward pass takes the cotangent to be contiguous, or works in it.
struct Twice : torch::autograd::Function<Twice> {
  static Tensor forward(AutogradContext* context, const Tensor& x, bool in_place) {
    context->saved_data["in place"] = in_place;
    return 2 * x;
  }

  static variable_list backward(AutogradContext* context, const variable_list& cotangents) {
    const Tensor& u = cotangents[0];
    if (context->saved_data["in place"].toBool()) return {u.mul_(2), Tensor()};
    return {2 * u.as_strided(u.sizes(), {u.size(1), 1}), Tensor()};
  }
};

Tensor swish(const Tensor& x) { return Swish::apply(x, false); }
Tensor hasty_swish(const Tensor& x) { return Swish::apply(x, true); }

Tensor matrix() { return at::arange(6, at::kFloat).reshape({2, 3}) * 0.5 - 1; }

TEST(Swish, IsRightToSecondOrder) { EXPECT_GRADIENTS_OK(swish, {matrix()}); }

TEST(Swish, IsRightInsideALargerFunction) {
  const auto layer = [](const Tensor& x, const Tensor& weight, const Tensor& rows) {
    const Tensor hidden = swish(x.matmul(weight)).index_select(0, rows);
    return std::tuple(hidden.relu(), hidden.sum(), hidden.argmax());
  };
  EXPECT_GRADIENTS_OK(layer, {matrix(), matrix().t(), at::arange(2, at::kLong)});
}

TEST(Swish, MatchesAReference) {
  const auto plain = [](const Tensor& x) { return x / (1 + (-x).exp()); };
  EXPECT_GRADIENTS_OK(swish, plain, {matrix().to(at::kBFloat16)});
  const auto sigmoid = [](const Tensor& x) { return x.sigmoid(); };
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(swish, sigmoid, matrix()), "wrong value");
}

TEST(Twice, BreaksTheBackwardContract) {
  const auto packed = [](const Tensor& x) { return Twice::apply(x, false); };
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(packed, matrix()), "the cotangent is transposed");
  const auto in_place = [](const Tensor& x) { return Twice::apply(x, true); };
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(in_place, matrix()), "writes over the cotangent");
  EXPECT_GRADIENTS_OK(in_place, matrix(), {.order = 1, .allow = {"writes-cotangent"}});
}

TEST(Check, SeesACapturedParameterDropoutAndAWriteToAnInput) {
  const Tensor weight = matrix().requires_grad_();
  const auto layer = [&](const Tensor& /*weight*/) {
    return at::dropout(hasty_swish(weight), 0.25, true);
  };
  EXPECT_GRADIENTS_OK(layer, weight, {.order = 1});
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(layer, weight), "wrong second derivative");
  EXPECT_GRADIENTS_OK([](const Tensor& x) { return x.sin_(); }, weight, {.order = 1});
  EXPECT_TRUE(weight.equal(matrix()));
}

TEST(Swish, IsRightOnAGpu) {
  if (!at::hasCUDA()) GTEST_SKIP() << "there is no CUDA device";
  EXPECT_GRADIENTS_OK(swish, {matrix().cuda()});
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(hasty_swish, {matrix().cuda()}), "(order 2)");
}

RC_GTEST_PROP(Swish, IsRightForAnyInput, ()) {
  const int64_t length = *rc::gen::inRange(1, 5);
  RC_ASSERT_GRADIENTS_OK(swish, {*gradfuzz::tensors({length}, -8, 8)});
}

TEST(HastySwish, HasARightGradient) { EXPECT_GRADIENTS_OK(hasty_swish, {matrix()}, {.order = 1}); }

TEST(HastySwish, HasAWrongSecondDerivative) {
  const Tensor zero = matrix()[0][2];
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(hasty_swish, {zero}),
                          "wrong second derivative (order 2)\n"
                          "  d2(output 0) / d(input 0) d(input 0)\n"
                          "  is 0.25, and should be 0.5");
}

TEST(HastySwish, FalsifiesAProperty) {
  EXPECT_FALSE(rc::check("hasty_swish is right (this is meant to be falsified)",
                         [] { RC_ASSERT_GRADIENTS_OK(hasty_swish, {*gradfuzz::tensors({2})}); }));
}

TEST(Check, TurnsOffTf32AndThenOnAgain) {
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(true);
  const auto in_full_precision = [&](const Tensor& x) {
    EXPECT_FALSE(context.allowTF32CuBLAS() || context.allowTF32CuDNN());
    return x.sin();
  };
  EXPECT_GRADIENTS_OK(in_full_precision, matrix());
  EXPECT_TRUE(context.allowTF32CuBLAS() && context.allowTF32CuDNN());
  context.setAllowTF32CuBLAS(false);
}

TEST(Check, FailsIfItComparesNothing) {
  const auto largest = [](const std::vector<Tensor>& inputs) { return inputs[0].argmax(); };
  EXPECT_NONFATAL_FAILURE(EXPECT_GRADIENTS_OK(largest, matrix()), "inconclusive: no output");
}

}  // namespace
