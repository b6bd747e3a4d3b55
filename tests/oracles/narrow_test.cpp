#include <gtest/gtest.h>

#include <cmath>

#include "ops/rewrites/edit.h"
#include "oracles/rounding/drift.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using enum DType;

std::vector<double> rounded_to(DType dtype, std::vector<double> values) {
  for (double& value : values) value = round_to(dtype, value);
  return values;
}

class NarrowTypes : public testing::Test {
 protected:
  ValueId input(DType dtype, Shape shape, std::vector<double> values) {
    return s.input(std::move(shape), rounded_to(dtype, std::move(values)), dtype);
  }

  Case layer(DType dtype, Mode mode = Mode::kReverse) {
    s = {};
    const ValueId x = input(dtype, {1, 2}, {0.3, 0.8});
    const ValueId w = input(dtype, {2, 2}, {0.5, 0.2, 0.1, 0.4});
    return s.asking(mode, {s.call("sin", {s.call("linear", {x, w, kAbsent})})});
  }

  static Verdict scaled(const Case& c, double factor) {
    const auto tamper = [factor](const Case&, Reply& reply) { scale_derivatives(reply, factor); };
    return runner_of(tamper)->judge(c, Effort::kAll);
  }

  Sketch s;
};

TEST_F(NarrowTypes, RoundingPassesAndASmallErrorDoesNot) {
  for (const auto& [dtype, error] : {std::pair(kF32, 1e-4), {kF16, 0.05}, {kBF16, 0.3}}) {
    SCOPED_TRACE(name_of(dtype));
    EXPECT_EQ(scaled(layer(dtype), 1).outcome, Outcome::kPass);
    EXPECT_EQ(scaled(layer(dtype, Mode::kReverseOverReverse), 1).outcome, Outcome::kPass);
    const Defect defect = scaled(layer(dtype), 1 + error).defect.value_or(Defect{});
    EXPECT_EQ(defect.kind, Defect::Kind::kWrongDerivative);
    EXPECT_EQ(defect.precision, dtype);
  }
}

TEST_F(NarrowTypes, BetweenPassingAndFailingLiesDoubt) {
  std::vector<std::string> seen;
  for (int step = 0; step < 20; ++step) {
    const Verdict verdict = scaled(layer(kF32), 1 + 1e-7 * std::pow(1.5, step));
    const std::string words = std::string(name_of(verdict.outcome)) + verdict.reason;
    if (seen.empty() || seen.back() != words) seen.push_back(words);
  }
  EXPECT_EQ(seen,
            (std::vector<std::string>{"pass", "inconclusivejust past the rounding bound", "fail"}));
}

TEST_F(NarrowTypes, TheBoundFollowsTheCasts) {
  const auto through = [&](const char* dtype) {
    s = {};
    const ValueId narrow = s.call("to", {s.input({}, {0.7})}, {{"dtype", std::string(dtype)}});
    const ValueId wide = s.call("to", {s.call("exp", {narrow})}, {{"dtype", std::string("f64")}});
    return scaled(s.asking(Mode::kReverse, {s.call("sin", {wide})}), 1 + 1e-3).outcome;
  };
  EXPECT_EQ(through("f16"), Outcome::kPass);
  EXPECT_EQ(through("f32"), Outcome::kFail);
}

TEST_F(NarrowTypes, PartsOfTwoOrdersMayBeAddedBeforeACast) {
  const ValueId x = input(kF32, {}, {1});
  const ValueId w = s.input({}, {0.7});
  const ValueId narrow = s.call("to", {w}, {{"dtype", std::string("f32")}});
  const ValueId y = s.call("mul_scalar", {s.call("mul", {x, narrow})}, {{"other", 1e-5}});
  Case c = s.asking(Mode::kReverseOverReverse, {y});
  c.outputs.push_back(narrow);
  Query& last = c.queries.back();
  last.of.push_back(narrow);
  last.seeds.push_back(add_direction(c, Array::filled(kF32, {}, 4)));
  EXPECT_EQ(scaled(c, 1).outcome, Outcome::kPass);
  EXPECT_EQ(scaled(c, 1.0001).outcome, Outcome::kFail);
}

TEST_F(NarrowTypes, AnHonestOverflowIsInconclusive) {
  const ValueId x = input(kF16, {}, {300});
  const Verdict verdict =
      judge_on_libtorch(s.asking(Mode::kReverse, {s.call("sqrt", {s.call("mul", {x, x})})}));
  EXPECT_EQ(verdict.outcome, Outcome::kInconclusive);
  EXPECT_EQ(verdict.reason, "at the edge of the type's range");
}

TEST_F(NarrowTypes, SoIsOneInAnElementThatPoolingSkips) {
  const ValueId y = s.call("lp_pool1d", {input(kF16, {1, 1, 2}, {2, 750})},
                           {{"norm_type", 3.0}, {"stride", Ints{2}}});
  EXPECT_EQ(judge_on_libtorch(s.asking(Mode::kReverse, {y})).outcome, Outcome::kInconclusive);
}

TEST_F(NarrowTypes, SharesOfAGradientNeedNotAddUpToOne) {
  const ValueId copies = s.call("repeat", {input(kF32, {1}, {1})}, {{"repeats", Ints{10}}});
  const Case c = s.asking(Mode::kReverse, {s.call("amax", {copies})});
  EXPECT_EQ(scaled(c, 1 + 0x1p-23).outcome, Outcome::kPass);
  EXPECT_EQ(scaled(c, 1.001).outcome, Outcome::kFail);
}

TEST_F(NarrowTypes, NorNeedHalvesThatAreAddedOneByOne) {
  const ValueId x = input(kBF16, {}, {1});
  const ValueId y = s.call("minimum", {s.call("minimum", {s.call("minimum", {x, x}), x}), x});
  EXPECT_NE(scaled(s.asking(Mode::kReverse, {y}), 1 - 0x1p-8).outcome, Outcome::kFail);
}

TEST_F(NarrowTypes, AGradientMayOverflowWhereAValueIsLocallyConstant) {
  const auto outcome = [&](double factor) {
    s = {};
    ValueId y = s.call("relu", {input(kF16, {}, {-1})});
    for (int i = 0; i < 4; ++i) y = s.call("mul_scalar", {y}, {{"other", factor}});
    return scaled(s.asking(Mode::kReverse, {y}), NAN).outcome;
  };
  EXPECT_EQ(outcome(20), Outcome::kInconclusive);
  EXPECT_EQ(outcome(1), Outcome::kFail);
}

TEST_F(NarrowTypes, AKinkIsAsWideAsTheRounding) {
  const auto outcome = [&](DType dtype) {
    s = {};
    const ValueId gap =
        s.call("sub", {s.call("exp", {input(dtype, {}, {1})}), s.constant({}, {2.71875}, dtype)});
    return judge_on_libtorch(s.asking(Mode::kReverse, {s.call("relu", {gap})})).reason;
  };
  EXPECT_EQ(outcome(kF32), "");
  EXPECT_EQ(outcome(kF16), "on a kink");
}

TEST_F(NarrowTypes, DriftShowsTheStatementAtWhichTheGradientGoesWrong) {
  const ValueId first = s.call("sin", {input(kF32, {}, {0.7})});
  const Case c = s.asking(Mode::kReverse, {s.call("exp", {s.call("erf", {first})})});
  const auto wrong_before_erf = runner_of([&](const Case& asked, Reply& reply) {
    const Query& query = asked.queries[0];
    for (size_t i = 0; i < query.wrt.size(); ++i) {
      auto& result = reply.queries[0].results[i];
      if (query.wrt[i] == first && result) result->data[0] *= 1.001;
    }
  });
  const std::vector<Drift> rows = drift_of(c, wrong_before_erf->engine());
  ASSERT_EQ(rows.size(), 3U);
  for (const Drift& row : rows) {
    EXPECT_LT(row.value.share(), 1);
    EXPECT_EQ(row.gradient.value_or(Deviation()).share() > 1, row.result == first);
  }
}

}  // namespace
}  // namespace gradfuzz
