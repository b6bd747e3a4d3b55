#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "generators/program/generate.h"
#include "harness/triage/identity.h"
#include "ops/format/case_json.h"
#include "ops/format/show.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/features.h"
#include "ops/ir/recipe.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/lengths.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

Policy large_policy() {
  Policy policy;
  policy.want_sizes(false, true);
  policy.threads = policy.all_layouts = true;
  return policy;
}

TEST(LargeCases, HaveEveryLayoutAndFeatureInAFewKilobytes) {
  constexpr int kCases = 1500;
  const Policy policy = large_policy();
  std::set<std::string> ops;
  std::set<Layout> of_inputs;
  std::set<Layout> of_cotangents;
  std::set<int64_t> lengths;
  std::vector<size_t> bytes;
  int large = 0;
  int threaded = 0;
  int with_loops = 0;
  int with_writes = 0;
  for (int i = 0; i < kCases; ++i) {
    const Case c = generate(policy, 1, i);
    const std::string text = case_to_text(c);
    ASSERT_EQ(fingerprint(case_from_text(text)), fingerprint(c)) << show(c);
    bytes.push_back(text.size());
    for (const std::string& op : ops_of(c)) ops.insert(op);
    for (const Input& input : c.inputs) {
      of_inputs.insert(input.layout);
      lengths.insert(input.value.shape.begin(), input.value.shape.end());
    }
    for (const Input& direction : c.seeds) of_cotangents.insert(direction.layout);
    large += c.is_large() ? 1 : 0;
    threaded += c.threads > 1 ? 1 : 0;
    with_loops += Features(c).has(Feature::kControlFlow) ? 1 : 0;
    with_writes += Features(c).has(Feature::kMutation) ? 1 : 0;
  }
  EXPECT_GT(large, kCases * 0.99);
  EXPECT_GT(threaded, kCases / 5);
  EXPECT_GT(with_loops, kCases / 30);
  EXPECT_GT(with_writes, kCases / 30);
  EXPECT_GT(ops.size(), op_table().size() * 9 / 10);
  // Only a cotangent is given as one value broadcast. An input gets there through `expand`.
  // Nor is an input complex here, so none is conjugated.
  EXPECT_EQ(of_inputs.size(), kLayoutCount - 2);
  EXPECT_EQ(of_cotangents.size(), kLayoutCount);
  for (const int64_t length : {127, 128, 129, 4097})
    EXPECT_TRUE(lengths.contains(length)) << length;
  EXPECT_GT(*lengths.rbegin(), 500'000);
  std::ranges::sort(bytes);
  EXPECT_LT(bytes[kCases / 2], 3000);
  EXPECT_LT(bytes.back(), 30'000);
}

TEST(LargeCases, EveryOpCanBeLarge) {
  for (const Op& op : op_table()) {
    Policy policy = large_policy();
    policy.restrict_to({&op});
    if (!op.takes(DType::kF64)) policy.dtypes = {DType::kC128};
    bool is_found = false;
    for (uint64_t i = 0; i < 20 && !is_found; ++i) {
      const Case c = generate(policy, 2, i);
      const Trace trace(c, [&](const Interpreter& run, const Statement& call) {
        is_found |= call.op == &op && std::ranges::any_of(call.operands, [&](ValueId id) {
                      return id != kAbsent && run.value(id).size() >= 64;
                    });
      });
    }
    EXPECT_TRUE(is_found) << op.name;
  }
}

TEST(LargeCases, ARunOnShapesAloneGivesTheShapesOfARealRun) {
  Policy policy = large_policy();
  policy.most_large_elements = 512;
  int compared = 0;
  for (uint64_t i = 0; i < 400; ++i) {
    const Case c = generate(policy, 3, i);
    const Trace hollow(c);
    const Case written = written_out(c);
    if (hollow.run().extent().elements + hollow.run().extent().products > 20'000) continue;
    // A mask's elements may leave a whole lane out, and a long transform has no small form.
    const auto may_refuse = [](const std::string& op) {
      return op_named(op).family == "masked" || op_named(op).family == "Fourier";
    };
    if (std::ranges::any_of(ops_of(c), may_refuse) && !rejection(written).empty()) continue;
    ASSERT_EQ(rejection(written), "") << show(c);
    const Trace real(written);
    for (const ValueId id : c.outputs) {
      EXPECT_EQ(hollow.like(id).shape, real.like(id).shape) << show(c);
      EXPECT_EQ(hollow.like(id).dtype, real.like(id).dtype) << show(c);
    }
    ++compared;
  }
  EXPECT_GT(compared, 250);
}

TEST(LargeCases, TheAxesThatAreTiedToALengthFollowIt) {
  Sketch s;
  const auto input = [&](Shape shape) {
    return add_input(s.program, from_recipe(DType::kF64, std::move(shape), Recipe::ordinary(1)),
                     true);
  };
  const ValueId x = input({3, 5});
  const ValueId w = input({5, 7});
  const Case c = s.asking(Mode::kReverse, {s.call("matmul", {x, w})});
  const std::optional<Case> longer = with_length(c, 1, 4097);
  ASSERT_TRUE(longer);
  EXPECT_EQ(longer->inputs[0].value.shape, (Shape{3, 4097}));
  EXPECT_EQ(longer->inputs[1].value.shape, (Shape{4097, 7}));
  EXPECT_EQ(longer->seeds[0].value.shape, (Shape{3, 7}));
}

}  // namespace
}  // namespace gradfuzz
