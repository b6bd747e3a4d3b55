#include <gtest/gtest.h>

#include <algorithm>

#include "generators/program/generate.h"
#include "ops/format/show.h"
#include "ops/rewrites/types.h"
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
  const bool has_forward = has_pass(mode, Mode::kForward);
  return is_one_of({"as_strided_scatter", "digamma", "hardsigmoid", "narrow_copy", "nextafter"}) ||
         (has_forward && is_one_of({"cholesky_inverse", "logcumsumexp", "partial_scatter_reduce",
                                    "scatter_reduce", "triangular_solve"})) ||
         (mode == Mode::kReverseOverForward &&
          is_one_of({"det", "eigh", "householder_product", "logdet", "pow", "slogdet", "solve",
                     "tensorsolve"})) ||
         (order_of(mode) == 3 && is_one_of({"logcumsumexp", "pdist"})) ||
         (is_second_order(mode) && is_one_of({"batch_norm", "binary_cross_entropy", "instance_norm",
                                              "layer_norm", "lgamma", "mvlgamma", "weight_norm"}));
}

class EveryOp : public testing::TestWithParam<std::string> {};

/// Returns how many elements LibTorch was held to.
size_t hold_to_oracles(const Case& c, bool ask_for_derivatives) {
  SCOPED_TRACE(show(c));
  // LibTorch makes a complex convolution of three real ones.
  const bool has_complex = std::ranges::any_of(types_of(c), is_complex);
  const Trace trace(c, has_complex ? Grant::kFastAlgorithms : Grant::kUsualFormulas);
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
    // Short steps leave a third difference few digits, as they do a second one of a saturated
    // softmax between two projections.
    const int sharp_up_to = uses_op(c, "multi_head_attention_forward") ? 1 : 2;
    if (order_of(mode_of(c, c.queries.back())) > sharp_up_to) continue;
    EXPECT_LT(estimate.error, 0.05 * (1 + std::abs(expected.value))) << c.name(id);
  }
  return compared;
}

struct Trial {
  DType dtype;
  Mode mode;
  uint64_t samples;
};

/// Every mode up to second order, and fewer of the third and in complex numbers.
std::vector<Trial> trials_of(const Op& op) {
  using enum Mode;
  const DType plainest = op.takes(DType::kF64) ? DType::kF64 : DType::kC128;
  std::vector<Trial> trials;
  for (const Mode mode : modes_in(kProbedModes)) trials.push_back({plainest, mode, 8});
  trials.push_back({plainest, over(kReverse, kReverseOverReverse), 2});
  trials.push_back({plainest, over(kForward, kReverseOverReverse), 2});
  // LibTorch does not differentiate these two in complex numbers.
  if (plainest == DType::kF64 && op.takes(DType::kC128) && op.name != "select_scatter" &&
      op.name != "slice_scatter") {
    for (const Mode mode : {kReverse, kForward, kReverseOverReverse})
      trials.push_back({DType::kC128, mode, 4});
  }
  return trials;
}

TEST_P(EveryOp, AgreesWithAllThreeOracles) {
  const Op& op = op_named(GetParam());
  size_t compared = 0;
  for (const auto& [dtype, mode, samples] : trials_of(op)) {
    Policy policy;
    policy.dtypes = {dtype};
    policy.restrict_to({&op});
    policy.restrict_to(bit(mode));
    policy.statements = 1;
    policy.special_values = policy.kink_if_alone = policy.long_axis = policy.unused_input = 0;
    uint64_t with_op = 0;
    for (uint64_t i = 0; i < samples; ++i) {
      const Case c = generate(policy, 5, i);
      with_op += uses_op(c, op.name) ? 1 : 0;
      compared += hold_to_oracles(c, !libtorch_is_wrong(op, mode));
    }
    EXPECT_GE(with_op, 3 * samples / 4);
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
