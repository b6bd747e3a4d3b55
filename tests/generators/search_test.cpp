#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "generators/program/generate.h"
#include "generators/search/candidates.h"
#include "generators/search/coverage.h"
#include "harness/triage/identity.h"
#include "ops/ir/features.h"
#include "ops/rewrites/types.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

Point only_point(const Case& c, std::string_view op) {
  const std::vector<Point> points = points_of(c);
  EXPECT_EQ(std::ranges::count(points, &op_named(op), &Point::op), 1) << op;
  const auto found = std::ranges::find(points, &op_named(op), &Point::op);
  return found == points.end() ? Point() : *found;
}

TEST(Points, HoldTheCircumstancesOfACall) {
  Sketch s;
  const ValueId x = s.input({2, 2}, {0, 2, 0, 4});
  const Case c = s.asking(Mode::kForwardOverReverse, {s.call("sin", {s.call("transpose", {x})})});
  const Point point = only_point(c, "sin");
  EXPECT_EQ(point.values, Point::kZero | Point::kTie | Point::kSingular);
  EXPECT_EQ(point.arrangements, Point::kStrided);
  EXPECT_EQ(point.contexts, Point::kThroughView);
  EXPECT_EQ(point.feeder, &op_named("transpose"));
  EXPECT_EQ(point.mode, Mode::kForwardOverReverse);
}

TEST(Points, LeaveOutWhatNoQueryDifferentiates) {
  Sketch s;
  const ValueId x = s.input({}, {0.5});
  s.call("cos", {x});
  const ValueId y = s.call("mul", {x, s.call("exp", {s.constant({}, {0.3})})});
  const std::vector<Point> points = points_of(s.asking(Mode::kReverse, {y}));
  ASSERT_EQ(points.size(), 1U);
  EXPECT_EQ(points[0].op, &op_named("mul"));
}

TEST(Coverage, ANewCornerIsMoreNovelThanARepeat) {
  const auto points = [](int64_t dim) {
    Sketch s;
    const ValueId y = s.call("cumsum", {s.input({2}, {0.5, 2})}, {{"dim", dim}});
    return points_of(s.asking(Mode::kReverse, {y}));
  };
  Coverage coverage;
  const double need = coverage.need(op_named("cumsum"), Mode::kReverse);
  coverage.add(points(0));
  coverage.add(points(0));
  EXPECT_EQ(coverage.combinations(), 1);
  EXPECT_GT(coverage.novelty(points(-1)), 2 * coverage.novelty(points(0)));
  EXPECT_LT(coverage.need(op_named("cumsum"), Mode::kReverse), need / 2);
  EXPECT_EQ(coverage.need(op_named("cumsum"), Mode::kReverseOverReverse), need);
}

TEST(Coverage, AnAttributeIsWorthMoreWhereItTakesEffect) {
  const auto novelty = [](int64_t length, bool ceil_mode) {
    Sketch s;
    const ValueId x = s.input({1, 1, length}, std::vector<double>(length, 1));
    const ValueId y =
        s.call("avg_pool1d", {x},
               {{"kernel_size", Ints{2}}, {"stride", Ints{2}}, {"ceil_mode", ceil_mode}});
    return novelty_of_part(s.asking(Mode::kReverse, {y}), Coverage());
  };
  EXPECT_GT(novelty(5, true), novelty(4, true));
  EXPECT_EQ(novelty(4, true), novelty(4, false));
}

TEST(Coverage, SteeringReachesMoreOpsInAsManyCases) {
  const auto ops_reached = [](bool steered) {
    Coverage coverage;
    Policy policy;
    policy.statements = 1;
    policy.restrict_to(bit(Mode::kReverse));
    policy.coverage = steered ? &coverage : nullptr;
    policy.candidates = 4;
    std::set<const Op*> ops;
    for (uint64_t i = 0; i < 300; ++i) {
      const std::vector<Point> points = points_of(generate(policy, 1, i));
      coverage.add(points);
      for (const Point& point : points) ops.insert(point.op);
    }
    return ops.size();
  };
  EXPECT_GT(ops_reached(true), ops_reached(false) + 25);
}

TEST(Mutants, KeepTheValuesOfAFailingCaseAndTryOtherOps) {
  Sketch s;
  const Case sinc = s.asking(Mode::kReverse, {s.call("sinc", {s.input({}, {0.123456})})});
  Policy policy;
  policy.focus_every = 0;
  policy.shallow = policy.mutant_if_shallow = 1;
  policy.ancestors = std::make_shared<const std::vector<Ancestor>>(1, Ancestor{sinc, true});
  std::set<std::string> first_ops;
  int kept = 0;
  for (uint64_t i = 0; i < 60; ++i) {
    const Case c = generate(policy, 1, i);
    EXPECT_EQ(rejection(c), "");
    if (!c.statements.empty()) first_ops.insert(ops_of(c).front());
    const auto is_kept = [](const Input& x) { return x.value.data == std::vector{0.123456}; };
    kept += std::ranges::any_of(c.inputs, is_kept) ? 1 : 0;
  }
  EXPECT_GT(kept, 40);
  EXPECT_GT(first_ops.size(), 15U);
  EXPECT_FALSE(first_ops.contains("sinc"));
}

TEST(Mutants, CastOnlyToTheTypesAskedFor) {
  Sketch s;
  const ValueId z = s.call("to", {s.input({}, {0.7})}, {{"dtype", std::string("c128")}});
  Policy policy;
  policy.ancestors = std::make_shared<const std::vector<Ancestor>>(
      std::vector<Ancestor>{{s.asking(Mode::kReverse, {z}), false}});
  policy.shallow = policy.mutant_if_shallow = 1;
  for (int i = 0; i < 50; ++i)
    EXPECT_FALSE(types_of(generate(policy, 1, i)).contains(DType::kC128));
}

TEST(Generated, CasesKeepToTheTypesAskedForAndSomeCast) {
  Policy policy;
  policy.dtypes = {DType::kF32, DType::kBF16};
  int casting = 0;
  for (uint64_t i = 0; i < 300; ++i) {
    const Case c = generate(policy, 1, i);
    EXPECT_EQ(rejection(c), "");
    if (uses_op(c, "float_power")) continue;  // Its result is always float64.
    const std::set<DType> types = types_of(c);
    EXPECT_FALSE(types.contains(DType::kF64) || types.contains(DType::kF16)) << i;
    casting += types.size() == 2 ? 1 : 0;
  }
  EXPECT_GT(casting, 15);
}

TEST(Generated, EveryOpMeetsEveryContextThatItCanIn20000Cases) {
  const Policy policy;
  std::vector<unsigned> met(op_table().size());
  for (uint64_t number = 0; number < 20'000; ++number) {
    for (const Point& point : points_of(generate(policy, 5, number)))
      met[point.op->index] |= point.contexts;
  }
  // Their operands differ in rank or structure, or are on a kink if they are equal.
  const std::set<std::string> unlike = {"prelu",
                                        "mv",
                                        "cdist",
                                        "dist",
                                        "cholesky_solve",
                                        "index_put",
                                        "select_scatter",
                                        "diagonal_scatter",
                                        "remainder",
                                        "stft",
                                        "tensorsolve",
                                        "householder_product",
                                        "fmod"};
  std::vector<std::string> missed;
  for (const Op& op : op_table()) {
    const auto expect = [&](Point::Context context, const char* name) {
      if ((met[op.index] & context) == 0) missed.push_back(op.name + " " + name);
    };
    const auto reals = std::ranges::count(op.operands, Role::kReal, &OperandSpec::role);
    // A draw must show in the outputs, and a sparse gradient must go to a leaf.
    if (reals == 0 || op.is(kDraws | kSparse) || !op.takes(DType::kF64)) continue;
    expect(Point::kThroughView, "through a view");
    expect(Point::kOnWrittenBase, "on a written base");
    expect(Point::kInLoop, "in a loop");
    if (op.is(kInPlace)) expect(Point::kAsWrite, "in place");
    if ((reals > 1 || op.is(kVariadic)) && !unlike.contains(op.name))
      expect(Point::kOwnOperand, "twice");
  }
  EXPECT_EQ(fmt::format("{}", fmt::join(missed, ", ")), "");
}

TEST(Generated, ProgramsSideBySideGoThroughEveryOp) {
  Policy policy;
  policy.restrict_to(bit(Mode::kReverse));
  policy.side_by_side_every = 1;
  policy.focus_every = 0;
  std::set<std::string> met;
  for (uint64_t number = 0; number < op_table().size() / 8 + 1; ++number) {
    for (const std::string& op : ops_of(generate(policy, 3, number))) met.insert(op);
  }
  EXPECT_GT(met.size(), op_table().size() * 97 / 100);
}

TEST(Generated, OnlyAStyleThatRunsTheProgramOnceHasARandomOp) {
  Policy policy;
  policy.restrict_to({&op_named("dropout")});
  policy.restrict_to(bit(Mode::kReverse));
  policy.styles = {Style::kCalledTwice, Style::kGraphBreaks, Style::kCompiledAutograd};
  std::set<Style> met;
  for (uint64_t number = 0; number < 200; ++number) {
    const Case c = generate(policy, 1, number);
    if (Features(c).has(Feature::kRandom)) met.insert(c.styles.begin(), c.styles.end());
  }
  EXPECT_EQ(met, std::set{Style::kGraphBreaks});
}

TEST(Generated, EveryClassOfValueAndContextOccurs) {
  const Policy policy;
  Point all;
  for (uint64_t i = 0; i < 4000; ++i) {
    for (const Point& point : points_of(generate(policy, 2, i))) {
      all.values |= point.values;
      all.contexts |= point.contexts;
      all.arrangements |= point.arrangements;
    }
  }
  EXPECT_EQ(all.values, 2 * Point::kSingular - 1);
  EXPECT_EQ(all.contexts, 2 * Point::kOwnOperand - 1);
  EXPECT_EQ(all.arrangements, 2 * Point::kOverlapping - 1);
}

}  // namespace
}  // namespace gradfuzz
