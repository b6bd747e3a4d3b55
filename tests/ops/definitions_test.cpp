#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <set>

#include "ops/trace.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using Values = std::vector<double>;
constexpr Mode kSecond = Mode::kReverseOverReverse;

Hazards hazards_of(const Sketch& s, ValueId output) {
  return Trace(s.asking(Mode::kReverse, {output})).tape().hazards();
}

TEST(OpTable, NamesAreDistinctAndNumerous) {
  std::set<std::string> names;
  for (const Op& op : op_table()) EXPECT_TRUE(names.insert(op.name).second) << op.name;
  EXPECT_GE(names.size(), 70U);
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
