#include "ops/table/type_rules.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

constexpr std::string_view kPromoting =
    "add sub mul div pow maximum minimum atan2 hypot logaddexp xlogy addcmul addcdiv copysign fmod "
    "remainder fmax fmin xlog1py gt ge lt le eq ne where cat stack outer clamp_min clamp_max "
    "logaddexp2 dist pairwise_distance mse_loss l1_loss smooth_l1_loss huber_loss";
/// These give a 0-d operand axes before they promote, so its type counts like any other.
constexpr std::array<std::string_view, 7> kExpandingFirst = {
    "addr", "kron", "hstack", "vstack", "dstack", "column_stack", "block_diag"};

// PyTorch has other lists for the CPU than for CUDA. These have the ops on which the two agree.
constexpr std::string_view kLowering =
    "matmul bmm linear addmm addbmm baddbmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
    "conv_transpose3d prelu scaled_dot_product_attention";
constexpr std::string_view kWidening =
    "mse_loss l1_loss smooth_l1_loss huber_loss soft_margin_loss kl_div nll_loss poisson_nll_loss "
    "binary_cross_entropy_with_logits hinge_embedding_loss margin_ranking_loss multi_margin_loss "
    "multilabel_margin_loss cosine_embedding_loss triplet_margin_loss cdist prod";
/// Views keep their type too.
constexpr std::string_view kKeeping =
    "add sub mul div add_scalar mul_scalar neg abs sin cos tanh sigmoid relu leaky_relu gelu silu "
    "maximum minimum gt ge lt le where masked_fill mean amax amin clone contiguous detach reshape "
    "flatten split unbind to gather index_select embedding max_pool2d avg_pool2d";

DType common_type(DType a, DType b) {
  const DType wider = std::min({real_type(a), real_type(b), DType::kF32});
  const DType real = real_type(a) == real_type(b) ? real_type(a) : wider;
  return is_complex(a) || is_complex(b) ? complex_type(real) : real;
}

DType promoted(const Op& op, std::span<const OperandType> operands) {
  const bool expands = std::ranges::count(kExpandingFirst, op.name) > 0;
  std::optional<DType> with_axes;
  std::optional<DType> without;
  for (const OperandType& operand : operands) {
    std::optional<DType>& so_far = operand.has_axes || expands ? with_axes : without;
    so_far = common_type(so_far.value_or(operand.dtype), operand.dtype);
  }
  if (!with_axes || !without) return with_axes.value_or(without.value_or(DType::kF64));
  if (!is_complex(*without)) return *with_axes;
  if (is_16_bit(*with_axes)) reject("no complex type has parts of {}", name_of(*with_axes));
  return complex_type(*with_axes);
}

}  // namespace

void add_type_rules(std::vector<Op>& ops) {
  const auto for_each = [&](std::string_view names, const auto& change) {
    for (const auto word : std::views::split(names, ' '))
      change(ops.at(std::ranges::find(ops, std::string_view(word.begin(), word.end()), &Op::name) -
                    ops.begin()));
  };
  for_each(kPromoting, [](Op& op) { op.traits |= kPromotes; });
  for (const std::string_view name : kExpandingFirst)
    for_each(name, [](Op& op) { op.traits |= kPromotes; });
  for_each(kLowering, [](Op& op) { op.autocast = Autocast::kLowers; });
  for_each(kWidening, [](Op& op) { op.autocast = Autocast::kWidens; });
  for_each(kKeeping, [](Op& op) { op.autocast = Autocast::kKeeps; });
  for (Op& op : ops) op.autocast = op.is(kView) ? Autocast::kKeeps : op.autocast;
}

bool promotes_integers(const Op& op, size_t operand) {
  if (!op.is(kPromotes) || op.operand(operand).role != Role::kReal) return false;
  const bool is_prediction = operand == 0 && op.family == "loss";
  return !is_prediction;
}

DType computing_type(const Op& op, std::span<const OperandType> operands,
                     std::span<const DType> autocast) {
  const auto is_cast = [](const OperandType& one) {
    return is_real(one.dtype) && one.dtype != DType::kF64;
  };
  if (!autocast.empty() && is_16_bit(autocast.back()) && op.autocast != Autocast::kKeeps &&
      std::ranges::any_of(operands, is_cast)) {
    if (op.autocast == Autocast::kUndefined) reject("devices differ on what autocast does to it");
    if (!std::ranges::all_of(operands, is_cast)) reject("autocast casts only some of its operands");
    return op.autocast == Autocast::kLowers ? autocast.back() : DType::kF32;
  }
  DType dtype = operands[0].dtype;
  for (const OperandType& other : operands) {
    if (other.dtype == operands[0].dtype) continue;
    if (!op.is(kPromotes)) reject("operands mix {} and {}", name_of(dtype), name_of(other.dtype));
    dtype = promoted(op, operands);
  }
  if (is_floating(dtype) && !op.takes(dtype)) reject("it is not defined for {}", name_of(dtype));
  return dtype;
}

}  // namespace gradfuzz
