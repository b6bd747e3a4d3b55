#include <gtest/gtest.h>

#include <algorithm>

#include "generators/program/generate.h"
#include "ops/format/show.h"
#include "oracles/differences/finite_differences.h"
#include "oracles/verdict/cross_check.h"
#include "tests/support/engines.h"

namespace gradfuzz {
namespace {

/// Where LibTorch 2.14 is wrong at ordinary values. The corpus has each, and the other two
/// oracles still have to agree.
bool libtorch_is_wrong(const Op& op, Mode mode) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op.name) > 0;
  };
  const bool has_forward = mode != Mode::kReverse && mode != Mode::kReverseOverReverse;
  return is_one_of({"as_strided_scatter", "digamma", "hardsigmoid"}) ||
         (has_forward && is_one_of({"cholesky_inverse", "logcumsumexp", "scatter_reduce"})) ||
         (mode == Mode::kReverseOverForward && is_one_of({"det", "pow", "slogdet", "solve"})) ||
         (is_second_order(mode) && is_one_of({"batch_norm", "binary_cross_entropy", "instance_norm",
                                              "layer_norm", "lgamma", "weight_norm"}));
}

class EveryOp : public testing::TestWithParam<std::string> {};

/// Returns how many elements LibTorch was held to.
size_t hold_to_oracles(const Case& c, bool ask_for_derivatives) {
  SCOPED_TRACE(show(c));
  const Trace trace(c);
  const Exact exact(trace);
  const Answers libtorch = ask_libtorch(trace, shared_libtorch());
  for (const ValueId id : c.outputs)
    EXPECT_FALSE(worst_element(libtorch.at(id), exact.elements(id), false)) << c.name(id);
  size_t compared = 0;
  for (const ValueId id : c.queries.back().results) {
    const std::vector<Ball> right = exact.elements(id);
    if (ask_for_derivatives && libtorch.contains(id)) {
      EXPECT_FALSE(worst_element(libtorch.at(id), right, false)) << c.name(id);
      compared += right.size();
    }
    std::vector<double> probe;
    Ball expected;
    for (const Ball element : right)
      add_product(expected, probe.emplace_back(std::sin(1.0 + static_cast<double>(probe.size()))),
                  element);
    const Ball estimate = finite_differences(trace, exact, id, probe, nullptr).number;
    EXPECT_NEAR(estimate.value, expected.value, estimate.error + expected.error) << c.name(id);
    EXPECT_LT(estimate.error, 0.05 * (1 + std::abs(expected.value))) << c.name(id);
  }
  return compared;
}

TEST_P(EveryOp, AgreesWithAllThreeOracles) {
  const Op& op = op_named(GetParam());
  size_t compared = 0;
  for (int number = 0; number < kModeCount; ++number) {
    const Mode mode = static_cast<Mode>(number);
    Policy policy;
    policy.restrict_to({&op});
    policy.restrict_to(bit(mode));
    policy.statements = 1;
    policy.special_values = policy.kink_if_alone = policy.long_axis = policy.unused_input = 0;
    int with_op = 0;
    for (uint64_t i = 0; i < 8; ++i) {
      const Case c = generate(policy, 5, i);
      with_op += uses_op(c, op.name) ? 1 : 0;
      compared += hold_to_oracles(c, !libtorch_is_wrong(op, mode));
    }
    EXPECT_GE(with_op, 6);
  }
  EXPECT_TRUE(compared > 0 || libtorch_is_wrong(op, Mode::kReverse));
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const Op& op : op_table()) names.push_back(op.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Table, EveryOp, testing::ValuesIn(op_names()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace gradfuzz
