#include <numbers>

#include "tests/native/support.h"

namespace gradfuzz::native {
namespace {

using std::numbers::pi;

Values curvature(const Tensor& y, const Tensor& x) { return slope(slope(y, x), x).values(); }

TEST(Tape, SumsBothPathsOfADiamondAndAnswersForAnIntermediate) {
  const Tensor x = variable({3});
  const Tensor unused = variable({1});
  const Tensor fork = x * 2;
  const Tensor y = square(fork) + fork;
  const Tensors found = grad({y}, {constant({10})}, {x, fork, unused});
  EXPECT_EQ(found[0].values(), Values{260});
  EXPECT_EQ(found[1].values(), Values{130});
  EXPECT_FALSE(found[2].defined());
  EXPECT_FALSE(x.accumulated().defined());
}

TEST(Tape, RunsNoRuleOffThePathToATarget) {
  const Tensor x = variable({1});
  const Tensor w = variable({2});
  const Tensor y = x + sin(w);
  update(w, constant({1}));
  EXPECT_EQ(slope(y, x).values(), Values{1});
  EXPECT_THROW(slope(y, w), Refusal);
}

TEST(Tape, BackwardAccumulatesWithoutChangingEarlierResults) {
  const Tensor x = variable({1, 2});
  const Tensor y = x + 1;
  const Tensor cotangent = constant({1, 5});
  backward({y}, {cotangent}, {.keep_graph = true});
  const Tensor first = x.accumulated();
  backward({y}, {cotangent});
  EXPECT_EQ(x.accumulated().values(), (Values{2, 10}));
  EXPECT_EQ(first.values(), (Values{1, 5}));
  EXPECT_FALSE(first.shares_storage(cotangent));
  EXPECT_EQ(message_of([&] { backward({y}, {cotangent}); }),
            "an earlier pass through add_scalar did not keep the graph");
}

TEST(Tape, DifferentiatesInTheCotangent) {
  const Tensor x = variable({3});
  const Tensor cotangent = variable({7});
  const Tensor g = grad({square(x)}, {cotangent}, {x}, {.create_graph = true})[0];
  EXPECT_EQ(slope(g, cotangent).values(), Values{6});
}

TEST(Tape, FreesALongChainAndARecordedAccumulation) {
  std::weak_ptr<Storage> storage;
  {
    const Tensor x = variable({1});
    storage = x->storage;
    Tensor y = square(x);
    backward({y}, {ones_like(y)}, {.create_graph = true});
    for (int trip = 0; trip < 200'000; ++trip) y = y + 1;
  }
  EXPECT_TRUE(storage.expired());
}

TEST(Writes, ReachTheBaseAndViewsMadeEarlier) {
  const Tensor x = variable({1, 2, 3});
  const Tensor y = clone(x);
  const Tensor earlier = slice(y, 0, 1, 3);
  call_in_place("mul", {slice(y, 0, 0, 2), slice(y, 0, 0, 2)});
  EXPECT_EQ(earlier.values(), (Values{4, 3}));
  EXPECT_EQ(slope(y, x).values(), (Values{2, 4, 1}));
  EXPECT_EQ(slope(earlier, x).values(), (Values{0, 4, 1}));
  EXPECT_EQ(curvature(y, x), (Values{2, 2, 0}));
}

TEST(Writes, GiveAConstantAHistory) {
  const Tensor x = variable({5});
  const Tensor y = constant({1, 2});
  const Tensor twice = expand(y, {2, 2});
  call_in_place("copy", {slice(y, 0, 1, 2), x});
  EXPECT_EQ(slope(twice, x).values(), Values{2});
}

TEST(Writes, ARefusalNamesTheWriteAndTheRead) {
  const Tensor x = variable({1, 2});
  const Tensor y = clone(x);
  const Tensor z = sin(y);
  call_in_place("neg", {select(y, 0, 0)});
  EXPECT_EQ(message_of<Refusal>([&] { slope(z, x); }),
            "the backward pass of sin needs its operand of shape [2] at version 0, but an in-place "
            "neg has brought it to version 1");
}

TEST(Writes, SpoilNeitherLinearOpsNorOtherWrites) {
  const Tensor x = variable({0});
  const Tensor y = x * 3;
  const Tensor total = sum(y);
  call_in_place("exp", {y});
  call_in_place("square", {y});
  EXPECT_EQ(slope(total + y, x).values(), Values{9});
}

TEST(Misuse, IsNamedWithItsShapes) {
  const Tensor x = variable({1, 2});
  EXPECT_EQ(message_of([&] { call("add", {x, sample({3})}, {{"alpha", 1.0}}); }),
            "add: shapes [2] and [3] do not broadcast");
  EXPECT_EQ(message_of([&] { matmul(sample({2, 3}), sample({2, 3})); }),
            "matmul: cannot multiply [2, 3] by [2, 3]");
  EXPECT_EQ(message_of([&] { call_in_place("neg", {select(x, 0, 0)}); }),
            "neg: cannot record a write to a leaf of shape [2], or to its view");
  EXPECT_EQ(message_of([&] { call("softmax", {x}); }), "softmax: needs an integer named dim");
}

TEST(SpecialValues, ZerosInProducts) {
  const Tensor x = variable({0, 0, 5});
  EXPECT_EQ(slope(select(slope(prod(x), x), 0, 0), x).values(), (Values{0, 5, 0}));
  EXPECT_EQ(slope(cumprod(x, 0), x).values(), (Values{1, 0, 0}));
  EXPECT_EQ(curvature(cumprod(x, 0), x), (Values{6, 6, 0}));
}

TEST(SpecialValues, SincAndPowersAtZero) {
  const Tensor x = variable({0, 1e-16});
  EXPECT_TRUE(close(slope(sinc(x), x).values(), {0, -pi * pi / 3 * 1e-16}));
  EXPECT_TRUE(close(curvature(sinc(x), x), {-pi * pi / 3, -pi * pi / 3}));
  const Tensor zeros = variable({0, 0, 0});
  EXPECT_EQ(curvature(pow(zeros, constant({0, 1, 2})), zeros), (Values{0, 0, 2}));
  EXPECT_EQ(curvature(pow(zeros, 0) + pow(zeros, 2), zeros), (Values{2, 2, 2}));
}

TEST(SpecialValues, TiesAndExtremes) {
  const Tensor x = variable({-750, 0, 750});
  EXPECT_EQ(curvature(logaddexp(x, constant({0})), x), (Values{0, 0.25, 0}));
  EXPECT_EQ(curvature(softplus(x), x), (Values{0, 0.25, 0}));
  EXPECT_EQ(curvature(silu(x), x), (Values{0, 0.5, 0}));
  EXPECT_TRUE(close(curvature(mish(x), x), {0, 0.64, 0}));
  EXPECT_EQ(slope(elu(x, 1), x).values(), (Values{0, 1, 1}));
  EXPECT_EQ(slope(logcumsumexp(x, 0), x).values(), (Values{1, 1, 1}));
  EXPECT_EQ(curvature(logcumsumexp(x, 0), x), (Values{0, 0, 0}));
}

TEST(SpecialValues, MaskedLogits) {
  const Tensor x = variable({1, -INFINITY, 1});
  const Tensor first = select(slope(logsumexp(x, {0}, false), x), 0, 0);
  EXPECT_EQ(slope(first, x).values(), (Values{0.25, 0, -0.25}));
  EXPECT_EQ(slope(select(softmax(x, 0), 0, 0), x).values(), (Values{0.25, 0, -0.25}));
}

TEST(SpecialValues, NoAxesAndNoElements) {
  const Tensor scalar = sample({}).require_grad();
  EXPECT_EQ(slope(cumprod(prod(scalar, {-1}), 0), scalar).values(), Values{1});
  const Tensor empty = sample({2, 0}).require_grad();
  EXPECT_EQ(prod(empty, {1}).values(), (Values{1, 1}));
  EXPECT_EQ(slope(matmul(empty, transpose(empty)), empty).shape(), (Dims{2, 0}));
}

}  // namespace
}  // namespace gradfuzz::native
