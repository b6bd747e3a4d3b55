#include "harness/reducer/reducer.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "generators/program/generate.h"
#include "generators/search/points.h"
#include "harness/reducer/complexity.h"
#include "ops/format/show.h"
#include "ops/ir/features.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

/// Reduces the first long generated cases that have a made-up failure.
std::vector<Case> reduced(const StillFails& fails, size_t count = 5) {
  const Policy policy;
  std::vector<Case> results;
  for (uint64_t i = 0; results.size() < count; ++i) {
    const Case c = generate(policy, 8, i);
    if (statement_count(c) < 10 || !fails(Trace(c))) continue;
    results.push_back(reduce_case(c, fails));
    EXPECT_TRUE(fails(Trace(results.back())));
    EXPECT_LT(Complexity(results.back()), Complexity(c));
  }
  return results;
}

TEST(Reducer, ALoneOpEndsInOneForm) {
  const auto fails = [](const Trace& t) {
    return std::ranges::count(points_of(t.source()), &op_named("erf"), &Point::op) > 0 &&
           Features(t.source()).has(Feature::kSecondOrder);
  };
  for (const Case& c : reduced(fails)) {
    EXPECT_EQ(show(c), R"(x0 = input f64[] {1} grad
v0 = erf(x0)
return v0
u0 = seed f64[] {1}
u1 = seed f64[] {1}
g0 = grad(of=[v0], wrt=[x0], cotangents=[u0], create_graph)
g1 = grad(of=[g0], wrt=[x0], cotangents=[u1])
)");
  }
}

TEST(Reducer, AnOutputThatIsNeededTwiceStaysTwice) {
  Sketch s;
  const ValueId y = s.call("sin", {s.call("erf", {s.input({2}, {1, 2})})});
  Case c = s.asking(Mode::kReverse, {y});
  Query& query = c.queries[0];
  c.outputs = query.of = {y, y};
  query.seeds.push_back(query.seeds[0]);
  const Case minimal = reduce_case(c, [](const Trace& t) {
    const std::vector<Query>& queries = t.source().queries;
    return !queries.empty() && queries[0].of.size() == 2 && queries[0].of[0] == queries[0].of[1];
  });
  EXPECT_LT(statement_count(minimal), 2U) << show(minimal);
}

TEST(Reducer, AnOpThatOnlyMakesAComplexOperandBecomesAnInput) {
  Sketch s;
  const ValueId z = s.call("polar", {s.constant({2}, {1, 2}), s.constant({2}, {0.5, 1})});
  const Case c = s.asking(Mode::kReverse, {s.call("dist", {z, s.input({2}, {3, 4})})});
  const Case minimal = reduce_case(c, [](const Trace& t) {
    return std::ranges::any_of(t.source().statements, [&](const Statement& call) {
      return call.op->name == "dist" && is_complex(t.like(call.operands[0]).dtype);
    });
  });
  EXPECT_EQ(statement_count(minimal), 1U) << show(minimal);
}

TEST(Reducer, ConvolutionsShrinkToOneElement) {
  for (const Case& c : reduced([](const Trace& t) { return uses_op(t.source(), "conv2d"); })) {
    EXPECT_EQ(statement_count(c), 1U) << show(c);
    EXPECT_LE(Complexity(c).elements, 2) << show(c);
  }
}

TEST(Reducer, ALoopThatIsNeededStaysAndShrinks) {
  const auto loops_twice = [](const Trace& t) {
    return std::ranges::any_of(t.source().statements,
                               [](const Statement& s) { return s.trips >= 2; });
  };
  for (const Case& c : reduced(loops_twice)) {
    EXPECT_EQ(statement_count(c), 1U) << show(c);
    EXPECT_EQ(c.statements[0].trips, 2);
  }
}

TEST(Reducer, AWriteNeedsOnlyItsCopy) {
  for (const Case& c :
       reduced([](const Trace& t) { return Features(t.source()).has(Feature::kMutation); })) {
    EXPECT_EQ(statement_count(c), 2U) << show(c);
  }
}

TEST(Reducer, OnlyTheSpecialValueThatIsNeededStays) {
  Sketch s;
  const ValueId x = s.input({5}, {0.123, 750, 0, 1e-8, -3.21});
  const Case c = reduce_case(s.asking(Mode::kReverse, {s.call("erf", {x})}), [](const Trace& t) {
    const std::vector<double>& data = t.source().inputs[0].value.data;
    return data.size() >= 2 && std::ranges::count(data, 0) > 0;
  });
  std::vector<ValueClass> classes;
  for (const double element : c.inputs[0].value.data) classes.push_back(class_of(element));
  std::ranges::sort(classes);
  EXPECT_EQ(classes, (std::vector{ValueClass::kOrdinary, ValueClass::kZero})) << show(c);
}

}  // namespace
}  // namespace gradfuzz
