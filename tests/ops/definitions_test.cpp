#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <set>

#include "ops/interpreter/trace.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using Values = std::vector<double>;
constexpr Mode kSecond = Mode::kReverseOverReverse;

Hazards hazards_of(const Sketch& s, ValueId output) {
  return Trace(s.asking(Mode::kReverse, {output})).tape().hazards();
}

/// The first derivative of the sum of `output` in the first input, or the row sums of its Hessian.
void expect_derivative(const Sketch& s, Mode mode, ValueId output, const Values& right) {
  const Values found = exact_result(s.asking(mode, {output}));
  ASSERT_EQ(found.size(), right.size());
  for (size_t i = 0; i < right.size(); ++i) EXPECT_NEAR(found[i], right[i], 1e-13) << i;
  const Hazards hazards = hazards_of(s, output);
  EXPECT_EQ(hazards.kinks + hazards.undefined(), 0);
}

TEST(OpTable, NamesAreDistinctAndNumerous) {
  std::set<std::string> names;
  for (const Op& op : op_table()) EXPECT_TRUE(names.insert(op.name).second) << op.name;
  EXPECT_GE(names.size(), 270U);
}

TEST(SpecialValues, SincIsSmoothAtZero) {
  Sketch s;
  const ValueId y = s.call("sinc", {s.input({2}, {0, 1e-16})});
  const double curvature = -std::numbers::pi * std::numbers::pi / 3;
  EXPECT_NEAR(exact_result(s.asking(kSecond, {y}))[0], curvature, 1e-14);
  EXPECT_NEAR(exact_result(s.asking(Mode::kReverse, {y}))[1], curvature * 1e-16, 1e-30);
}

TEST(SpecialValues, ProductHasItsHessianAtZeros) {
  Sketch s;
  const ValueId y = s.call("prod", {s.input({3}, {0, 0, 5})});
  for (const Mode mode : {kSecond, Mode::kForwardOverReverse, Mode::kReverseOverForward}) {
    Case c = s.asking(mode, {y});
    c.seeds.back().value.data.assign(c.seeds.back().value.data.size(),
                                     mode == Mode::kForwardOverReverse ? 0 : 1);
    EXPECT_EQ(exact_result(c), (Values{5, 5, 0})) << name_of(mode);
  }
}

TEST(SpecialValues, ZerothPowerIsFlatAtZero) {
  Sketch s;
  const ValueId x = s.input({}, {0});
  const ValueId y = s.call("pow", {x, s.constant({}, {0})});
  EXPECT_EQ(exact_result(s.asking(kSecond, {y})), Values{0});
  EXPECT_EQ(hazards_of(s, y).non_finite, 0);
}

TEST(SpecialValues, LogAddExpIsSmoothAtATieAndFarFromIt) {
  Sketch s;
  const ValueId x = s.input({2}, {0, -750});
  const ValueId y = s.call("logaddexp", {x, s.constant({}, {0})});
  EXPECT_EQ(exact_result(s.asking(kSecond, {y})), (Values{0.25, 0}));
  EXPECT_EQ(hazards_of(s, y).kinks + hazards_of(s, y).non_finite, 0);
}

TEST(SpecialValues, MaskedLogitsHaveNoGradient) {
  Sketch s;
  const ValueId y = s.call("logsumexp", {s.input({3}, {1, -INFINITY, 1})});
  EXPECT_EQ(exact_result(s.asking(Mode::kReverse, {y})), (Values{0.5, 0, 0.5}));
  EXPECT_EQ(hazards_of(s, y).non_finite, 0);
}

TEST(SpecialValues, DeterminantHasItsCofactorsAtASingularMatrix) {
  Sketch s;
  const ValueId y = s.call("det", {s.input({2, 2}, {1, 2, 2, 4})});
  expect_derivative(s, Mode::kReverse, y, {4, -2, -2, 1});
  expect_derivative(s, kSecond, y, {1, -1, -1, 1});
}

TEST(SpecialValues, MatrixExponentialIsSmoothAtANilpotentMatrix) {
  Sketch s;
  const ValueId y = s.call("matrix_exp", {s.input({2, 2}, {0, 1, 0, 0})});
  // With N * N = 0, the tangent along E is E + (N E + E N) / 2 + N E N / 6.
  expect_derivative(s, Mode::kReverse, y, {1.5, 1, 13.0 / 6, 1.5});
}

TEST(SpecialValues, AMaskedKeyHasNoShareInAttention) {
  Sketch s;
  const ValueId query = s.input({1, 1, 1, 1}, {0});
  const ValueId keys = s.constant({1, 1, 3, 1}, {1, 3, 100});
  const ValueId bias = s.constant({3}, {0, 0, -INFINITY});
  const ValueId y = s.call("scaled_dot_product_attention", {query, keys, keys, bias, kAbsent});
  // The variance of the two keys that are left, and their third central moment.
  expect_derivative(s, Mode::kReverse, y, {1});
  expect_derivative(s, kSecond, y, {0});
}

TEST(SpecialValues, BesselFunctionsAreSmoothAtZero) {
  Sketch s;
  const ValueId x = s.input({}, {0});
  expect_derivative(s, kSecond, s.call("i0", {x}), {0.5});
  expect_derivative(s, Mode::kReverse, s.call("i1", {x}), {0.5});
}

TEST(SpecialValues, LdexpHasItsSlopeAtZero) {
  Sketch s;
  const ValueId x = s.input({2}, {0, 0});
  const ValueId y = s.call("ldexp", {x, s.constant({2}, {3, -2}, DType::kI64)});
  expect_derivative(s, Mode::kReverse, y, {8, 0.25});
}

TEST(SpecialValues, NormalizeIsLinearBelowItsEpsilon) {
  Sketch s;
  const ValueId y = s.call("normalize", {s.input({2}, {0, 0})}, {{"eps", 0.25}});
  expect_derivative(s, Mode::kReverse, y, {4, 4});
}

TEST(SpecialValues, ATieAwayFromTheMedianIsNoKink) {
  Sketch s;
  const ValueId y = s.call("median", {s.input({5}, {1, 9, 4, 1, 9})});
  expect_derivative(s, Mode::kReverse, y, {0, 0, 1, 0, 0});
}

TEST(Definitions, LogGammaHasEulersConstantAndZetaOfTwoAtOne) {
  Sketch s;
  const ValueId y = s.call("lgamma", {s.input({}, {1})});
  expect_derivative(s, Mode::kReverse, y, {-std::numbers::egamma});
  expect_derivative(s, kSecond, y, {std::numbers::pi * std::numbers::pi / 6});
}

TEST(Definitions, CrossEntropyLeavesAnIgnoredRowOutOfItsMean) {
  Sketch s;
  const ValueId logits = s.input({2, 2}, {0, 0, 3, 5});
  const ValueId targets = s.constant({2}, {1, -100}, DType::kI64);
  const ValueId y = s.call("cross_entropy", {logits, targets, kAbsent});
  expect_derivative(s, Mode::kReverse, y, {0.5, -0.5, 0, 0});
}

TEST(Definitions, CtcLossSumsOverAlignments) {
  Sketch s;
  const ValueId logits = s.input({2, 1, 2}, {0, 0, 0, 0});
  const ValueId y = s.call("ctc_loss", {logits, s.constant({1, 1}, {1}, DType::kI64)},
                           {{"input_lengths", Ints{2}}, {"target_lengths", Ints{1}}});
  // Two of the three alignments have the label at a given time, and its probability is 1/2.
  expect_derivative(s, Mode::kReverse, y, {1.0 / 6, -1.0 / 6, 1.0 / 6, -1.0 / 6});
}

TEST(Definitions, AnOverhangingWindowAveragesOnlyWhatItCovers) {
  Sketch s;
  const ValueId y = s.call("avg_pool1d", {s.input({1, 1, 3}, {1, 2, 3})},
                           {{"kernel_size", Ints{2}}, {"stride", Ints{2}}, {"ceil_mode", true}});
  expect_derivative(s, Mode::kReverse, y, {0.5, 0.5, 1});
}

TEST(Margins, AZeroMarginIsAKink) {
  Sketch s;
  EXPECT_EQ(hazards_of(s, s.call("relu", {s.input({2}, {0, 1})})).kinks, 1);
}

TEST(Margins, ALocallyConstantOperandMakesNoKink) {
  Sketch s;
  EXPECT_EQ(hazards_of(s, s.call("relu", {s.call("relu", {s.input({}, {-1})})})).kinks, 0);
}

TEST(Margins, AnOperandIsNotTiedWithItself) {
  for (const char* op : {"maximum", "minimum"}) {
    Sketch s;
    const ValueId x = s.input({}, {2});
    const ValueId y = s.call(op, {x, x});
    EXPECT_EQ(hazards_of(s, y).kinks, 0);
    EXPECT_EQ(exact_result(s.asking(Mode::kReverse, {y})), Values{1});
  }
}

TEST(Margins, AQueriedIntermediateIsNotLocallyConstant) {
  Sketch s;
  const ValueId inner = s.call("relu", {s.input({}, {-1})});
  Case c = s.asking(Mode::kReverse, {s.call("relu", {inner})});
  c.queries[0].wrt = {inner};
  EXPECT_EQ(Trace(c).tape().hazards().kinks, 1);
}

TEST(Margins, SingularPointsAndJumpsAreReported) {
  Sketch s;
  const ValueId x = s.input({2}, {0, 0});
  EXPECT_GT(hazards_of(s, s.call("vector_norm", {x})).singularities, 0);
  EXPECT_GT(hazards_of(s, s.call("floor", {x})).jumps, 0);
}

TEST(Types, NarrowRoundingIsToNearestEven) {
  EXPECT_EQ(round_to(DType::kF32, 0.1), static_cast<double>(0.1F));
  EXPECT_EQ(round_to(DType::kF16, 2049), 2048);
  EXPECT_EQ(round_to(DType::kF16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(round_to(DType::kF16, 65520), INFINITY);
  EXPECT_EQ(round_to(DType::kBF16, 259), 260);
}

}  // namespace
}  // namespace gradfuzz
