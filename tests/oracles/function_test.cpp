#include "oracles/black_box.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace gradfuzz::black_box {
namespace {

using Rule = std::function<double(double)>;

/// A function of each element, with its first and second derivatives as the rules state them.
struct Pointwise : Function {
  Pointwise(Rule f, Rule df, Rule ddf)
      : value(std::move(f)), slope(std::move(df)), curvature(std::move(ddf)) {}

  Arrays values(const Arrays& x, Widening widening) override {
    if (widening && !has_wide_kernel) throw Raised("float32 only");
    return {each(x[0], [&](size_t i) { return value(x[0].data[i]); })};
  }
  Arrays gradient(const Arrays& x, const Arrays& u, Widening widening) override {
    const double factor = widening ? 1 : narrow_factor;
    return {each(x[0], [&](size_t i) { return factor * slope(x[0].data[i]) * u[0].data[i]; })};
  }
  Arrays second(const Arrays& x, const Arrays& u, const Arrays& w, Widening /*widening*/) override {
    if (!curvature) throw Raised("not implemented");
    const std::vector<double>& at = x[0].data;
    return {each(x[0], [&](size_t i) { return curvature(at[i]) * u[0].data[i] * w[0].data[i]; }),
            each(x[0], [&](size_t i) { return slope(at[i]) * w[0].data[i]; })};
  }

  static Array each(Array like, const std::function<double(size_t)>& element) {
    for (size_t i = 0; i < like.data.size(); ++i) like.data[i] = round_to(like.dtype, element(i));
    return like;
  }

  Rule value;
  Rule slope;
  Rule curvature;
  bool has_wide_kernel = true;
  double narrow_factor = 1;
};

Rule constant(double value) {
  return [value](double) { return value; };
}

Pointwise sine(double frequency = 1, double slope_factor = 1) {
  return {[=](double x) { return std::sin(frequency * x); },
          [=](double x) { return slope_factor * frequency * std::cos(frequency * x); },
          [=](double x) { return -frequency * frequency * std::sin(frequency * x); }};
}

Pointwise relu(double slope_below, double slope_above) {
  return {[](double x) { return std::max(x, 0.0); },
          [=](double x) { return x > 0 ? slope_above : slope_below; }, constant(0)};
}

Report check_at(Pointwise function, std::vector<double> points, DType dtype = DType::kF64,
                const Options& options = {}) {
  for (double& point : points) point = round_to(dtype, point);
  return check(function, {{dtype, {static_cast<int64_t>(points.size())}, points}}, options);
}

#define EXPECT_OUTCOME(report, expected)                      \
  do {                                                        \
    const Report& got = (report);                             \
    EXPECT_EQ(got.outcome, Outcome::expected) << got.message; \
  } while (false)

struct Setting {
  DType dtype;
  bool widen;
};

class BlackBox : public testing::TestWithParam<Setting> {
 protected:
  static Report at(Pointwise function, std::vector<double> points, int order = 2) {
    function.has_wide_kernel = GetParam().widen;
    return check_at(std::move(function), std::move(points), GetParam().dtype, {.order = order});
  }
};

INSTANTIATE_TEST_SUITE_P(Types, BlackBox,
                         testing::Values(Setting{DType::kF64, true}, Setting{DType::kF32, true},
                                         Setting{DType::kF32, false}),
                         [](const testing::TestParamInfo<Setting>& test) {
                           return std::string(name_of(test.param.dtype)) +
                                  (test.param.widen ? "" : "_only");
                         });

TEST_P(BlackBox, ComparesEveryElementOfARightFunction) {
  const Report report = at(sine(), {0.3, -1, 2, 0});
  EXPECT_OUTCOME(report, kPass);
  EXPECT_EQ(report.compared, 4 + 8);
  EXPECT_EQ(report.dtype, GetParam().widen ? DType::kF64 : DType::kF32);
}

TEST_P(BlackBox, LocatesOneWrongElementAmongMany) {
  std::vector<double> points(100, 0.5);
  points[37] = 2;
  Pointwise function = sine();
  function.slope = [](double x) { return std::cos(x) * (x > 1 ? 1.1 : 1); };
  const Report report = at(function, points);
  ASSERT_TRUE(report.mismatch) << report.message;
  EXPECT_EQ(report.mismatch->order, 1);
  EXPECT_EQ(report.mismatch->inputs.at(0).element, Shape{37});
  EXPECT_EQ(report.mismatch->output.value().element, Shape{37});
  EXPECT_NEAR(report.mismatch->actual, 1.1 * std::cos(2), 1e-6);
  EXPECT_NEAR(report.mismatch->expected, std::cos(2), 1e-4);
}

TEST_P(BlackBox, FindsAWrongSecondDerivativeOnlyIfAsked) {
  Pointwise function = sine();
  function.curvature = [](double x) { return std::sin(x); };
  EXPECT_OUTCOME(at(function, {0, 1}, 1), kPass);
  const Report report = at(function, {0, 1});
  ASSERT_TRUE(report.mismatch) << report.message;
  EXPECT_EQ(report.mismatch->order, 2);
  EXPECT_NEAR(report.mismatch->expected, -std::sin(1), 1e-4);
  EXPECT_NE(report.message.find("d2(output 0 at [1]) / d(input 0 at [1]) d(input 0 at [1])"),
            std::string::npos);
}

TEST_P(BlackBox, HasNoAbsoluteFloor) {
  EXPECT_OUTCOME(at({[](double x) { return 1e-9 * x; }, constant(-1e-9), constant(0)}, {1}), kFail);
}

TEST_P(BlackBox, FindsAnErrorOfATenthOfAPercent) {
  EXPECT_OUTCOME(at(sine(1, 1.001), {0.3, 1}), kFail);
}

TEST_P(BlackBox, AllowsTheRoundingOfASlopeFromTheOutput) {
  const Rule slope = [](double x) { return 1 - std::tanh(x) * std::tanh(x); };
  const Pointwise tanh([](double x) { return std::tanh(x); }, slope,
                       [&](double x) { return -2 * std::tanh(x) * slope(x); });
  for (const double x : {4.0, 8.0, 12.0, 17.0, 18.0, 18.7, 20.0})
    EXPECT_OUTCOME(at(tanh, {x}), kPass);
  const Rule exp = [](double x) { return std::expm1(x) + 1; };
  EXPECT_OUTCOME(at({[](double x) { return std::expm1(x); }, exp, exp}, {-40}), kPass);
}

TEST_P(BlackBox, CountsKinksAndStillChecksBothSides) {
  const Report report = at(relu(0, 1), {0, 1, 0, -1});
  EXPECT_OUTCOME(report, kPass);
  EXPECT_EQ(report.kinks, 2);
  EXPECT_OUTCOME(at(relu(0, 2), {0, 0, 0, 0, 0, 0}), kFail);
  EXPECT_OUTCOME(at(relu(1, 1), {-0.01}), kFail);
}

TEST_P(BlackBox, IsNotFooledByAliasingOrStaircases) {
  EXPECT_NE(at(sine(1000), {0.3, 1, 2}).outcome, Outcome::kFail);
  EXPECT_NE(at(sine(), {1e6}).outcome, Outcome::kFail);
  for (const double large : {1e3, 1e6}) {
    const Rule stairs = [=](double x) { return round_to(DType::kF32, x + large) - large; };
    const Report report = at({stairs, constant(1), constant(0)}, {0.0166});
    EXPECT_NE(report.outcome, Outcome::kFail) << report.message;
  }
}

TEST_P(BlackBox, StaysInsideTheDomain) {
  const Rule log = [](double x) { return x > 0 ? std::log(x) : throw Raised("not positive"); };
  Pointwise function(log, [](double x) { return 1 / x; }, [](double x) { return -1 / (x * x); });
  EXPECT_OUTCOME(at(function, {1e-12, 3}), kPass);
  function.slope = [](double x) { return 1 / (x + 1e-12); };
  EXPECT_OUTCOME(at(function, {1e-12, 3}), kFail);
}

TEST_P(BlackBox, FindsAWrongSpecialCase) {
  for (const double at_zero : {0.0, std::nan("")}) {
    Pointwise function = sine();
    function.slope = [=](double x) { return x == 0 ? at_zero : std::cos(x); };
    const Report report = at(function, {1, 0});
    ASSERT_TRUE(report.mismatch) << report.message;
    EXPECT_NEAR(report.mismatch->expected, 1, 1e-4);
  }
}

TEST(BlackBoxTypes, FindsAnErrorOfTheNarrowKernelAlone) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    Pointwise function = sine();
    EXPECT_OUTCOME(check_at(function, {0.3, 0.1}, dtype), kPass);
    function.narrow_factor = dtype == DType::kF32 ? 1.001 : 1.25;
    const Report report = check_at(function, {0.3, 0.1}, dtype);
    EXPECT_OUTCOME(report, kFail);
    EXPECT_NE(report.message.find("is off only in"), std::string::npos);
  }
}

TEST(BlackBoxTypes, FindsARuleThatIsOffByLessThanBfloat16CouldShow) {
  EXPECT_OUTCOME(check_at(sine(1, 1.03), {1}, DType::kBF16), kFail);
}

TEST(BlackBoxOutcome, IsNoPassIfSomethingWasNotCompared) {
  EXPECT_OUTCOME(check_at(sine(), {}), kInconclusive);
  EXPECT_OUTCOME(check_at(sine(), {std::nan("")}), kInconclusive);
  EXPECT_OUTCOME(check_at(sine(), {1e6}, DType::kF32, {.widen = false}), kInconclusive);
  Pointwise function = sine();
  function.curvature = nullptr;
  EXPECT_OUTCOME(check_at(function, {1}), kInconclusive);
  function = sine();
  function.value = [calls = 0](double x) mutable { return x + ++calls; };
  EXPECT_OUTCOME(check_at(function, {1}), kInconclusive);
}

TEST(BlackBoxUsage, RejectsAnOrderOrATypeWithNoMeaning) {
  EXPECT_THROW(check_at(sine(), {1}, DType::kF64, {.order = 3}), std::invalid_argument);
  EXPECT_THROW(check_at(sine(), {1}, DType::kI64), std::invalid_argument);
}

}  // namespace
}  // namespace gradfuzz::black_box
