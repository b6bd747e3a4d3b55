#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "generators/program/builder.h"
#include "generators/program/cases.h"
#include "generators/program/generate.h"
#include "harness/triage/identity.h"
#include "ops/format/case_json.h"
#include "ops/format/show.h"
#include "ops/ir/features.h"
#include "ops/ir/limits.h"
#include "ops/rewrites/rewrites.h"
#include "oracles/jets/exact.h"
#include "tests/support/sketch.h"

namespace gradfuzz {

/// How RapidCheck prints a counterexample.
void showValue(const Case& c, std::ostream& out) {
  out << show(c);
}  // NOLINT(readability-identifier-naming,misc-use-internal-linkage)

namespace {

void for_all_cases(const std::function<void(const Case&)>& property) {
  const Policy policy;
  rc::detail::TestParams parameters;
  parameters.seed = 20;
  parameters.maxSuccess = 1500;
  const auto result = rc::detail::checkTestable([&] { property(*cases(policy)); },
                                                rc::detail::TestMetadata(), parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

void assert_same_meaning(const Case& a, const Case& b) {
  const Trace trace_a(a);
  const Trace trace_b(b);
  const Exact exact_a(trace_a);
  const Exact exact_b(trace_b);
  const auto assert_same = [&](ValueId in_a, ValueId in_b) {
    const std::vector<Ball> left = exact_a.elements(in_a);
    const std::vector<Ball> right = exact_b.elements(in_b);
    RC_ASSERT(std::ranges::equal(left, right, overlap));
  };
  for (size_t i = 0; i < a.outputs.size(); ++i) assert_same(a.outputs[i], b.outputs[i]);
  for (const Query& query : b.queries) {
    for (const ValueId id : query.results) assert_same(id, id);
  }
}

TEST(Generated, CasesAreValidAndDifferentiable) {
  for_all_cases([](const Case& c) {
    const Hazards hazards = Trace(c).tape().hazards();
    RC_ASSERT(hazards.undefined() == 0);
    RC_ASSERT(hazards.kinks == 0 || statement_count(c) == 1);
    RC_ASSERT(!c.queries.empty());
  });
}

TEST(Generated, CasesSurviveTheirJsonForm) {
  for_all_cases([](const Case& c) {
    RC_ASSERT(fingerprint(case_from_text(case_to_text(c))) == fingerprint(c));
  });
}

TEST(Generated, RemovingMutationKeepsTheMeaning) {
  for_all_cases([](const Case& c) {
    const Case rewritten = without_mutation(Trace(c));
    RC_ASSERT(!Features(rewritten).has(Feature::kMutation));
    assert_same_meaning(c, rewritten);
  });
}

TEST(Generated, RemovingControlFlowKeepsTheMeaning) {
  for_all_cases([](const Case& c) {
    const Case rewritten = without_control_flow(Trace(c));
    RC_ASSERT(!Features(rewritten).has(Feature::kControlFlow));
    assert_same_meaning(c, rewritten);
  });
}

TEST(Generated, ThePerturbableFormHasTheSameValues) {
  for_all_cases([](const Case& c) { assert_same_meaning(c, perturbable(Trace(c)).program); });
}

TEST(Generated, ACaseDependsOnlyOnItsSeedAndNumber) {
  const Policy policy;
  const std::string first = case_to_text(generate(policy, 3, 41));
  EXPECT_NE(case_to_text(generate(policy, 3, 42)), first);
  EXPECT_NE(case_to_text(generate(policy, 4, 41)), first);
  EXPECT_EQ(case_to_text(generate(policy, 3, 41)), first);
}

TEST(Generated, ADrawThatRunsOutOfWorkIsUndoneWhole) {
  const Policy policy;
  Dice dice{rc::Random(1)};
  const Plan plan(policy, dice, dice);
  Builder b(plan, dice);
  const ValueId x = b.glue("neg", {b.input(Array::filled(DType::kF64, {2}, 1), true)});
  const Statement loop{.kind = Statement::Kind::kFor, .operands = {x}, .trips = 1};
  EXPECT_FALSE(b.attempt([&] {
    const_cast<Tape&>(b.run().tape()).work() = limits::kWork;
    b.block(loop, [&](const Block&) { return ValueIds{x}; });
  }));
  EXPECT_EQ(b.depth(), 0);
  EXPECT_TRUE(b.attempt([&] { b.glue("neg", {x}); }));
  EXPECT_EQ(rejection(b.finish()), "");
}

TEST(Generated, OnlyAnEngineThatPromotesGetsIntegerOperands) {
  for (const bool promotes : {false, true}) {
    Policy policy;
    policy.restrict_to({&op_named("div")});
    policy.statements = 1;
    policy.promotion = promotes;
    std::set<size_t> positions;
    for (int i = 0; i < 400; ++i) {
      const Case c = generate(policy, 1, i);
      const ValueIds& operands = c.statements.back().operands;
      for (size_t k = 0; k < operands.size(); ++k) {
        const Input* given = c.given(operands[k]);
        if (given != nullptr && given->value.dtype == DType::kI64) positions.insert(k);
      }
    }
    EXPECT_EQ(positions.size(), promotes ? 2U : 0U);
  }
}

TEST(Generated, SomeIntegerOperandsHaveSquaresThatOverflow) {
  Policy policy;
  policy.restrict_to({&op_named("atan2")});
  policy.statements = 1;
  policy.promotion = true;
  double largest = 0;
  for (int i = 0; i < 1000; ++i) {
    for (const Input& input : generate(policy, 1, i).inputs) {
      if (input.value.dtype != DType::kI64) continue;
      for (const double x : input.value.data) largest = std::max(largest, std::abs(x));
    }
  }
  EXPECT_GT(largest * largest, 0x1p63);
}

TEST(Generated, TheDefaultMixHasEveryOpAndFeature) {
  constexpr int kCases = 4000;
  Policy policy;
  policy.constructs.back() = kAllModes;
  std::array<int, kFeatureCount> counts{};
  std::set<std::string> ops;
  int nested = 0;
  for (int i = 0; i < kCases; ++i) {
    const Case c = generate(policy, 1, i);
    const Features features(c);
    for (int k = 0; k < kFeatureCount; ++k)
      counts.at(k) += features.has(static_cast<Feature>(k)) ? 1 : 0;
    for (const std::string& op : ops_of(c)) ops.insert(op);
    for (const Statement& outer : c.statements) {
      for (const Block& block : outer.blocks)
        nested += std::ranges::any_of(block.statements, &Statement::is_control) ? 1 : 0;
    }
  }
  const auto is_met = [&](const Op& op) { return ops.contains(op.name) || !op.takes(DType::kF64); };
  EXPECT_TRUE(std::ranges::all_of(op_table(), is_met));
  EXPECT_GT(nested, kCases / 50);
  EXPECT_GE(counts[static_cast<int>(Feature::kControlFlow)], kCases / 4);
  EXPECT_GE(counts[static_cast<int>(Feature::kMutation)], kCases / 4);
  EXPECT_GE(counts[static_cast<int>(Feature::kUnusedInput)], kCases / 10);
  for (int k = 0; k < static_cast<int>(Feature::kLarge); ++k)
    EXPECT_GT(counts.at(k), kCases / 30) << name_of(static_cast<Feature>(k));
}

}  // namespace
}  // namespace gradfuzz
