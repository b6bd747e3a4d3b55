#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "oracles/black_box.h"

/// LibTorch's tensors, to and from the arrays that the oracle works on.
namespace gradfuzz::detail {

using Tensors = std::vector<at::Tensor>;

inline std::optional<DType> floating_type_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return std::nullopt;
  switch (tensor.scalar_type()) {
    case at::kDouble:
      return DType::kF64;
    case at::kFloat:
      return DType::kF32;
    case at::kHalf:
      return DType::kF16;
    case at::kBFloat16:
      return DType::kBF16;
    default:
      return std::nullopt;
  }
}

inline at::ScalarType scalar_type_of(DType dtype) {
  if (dtype == DType::kF64) return at::kDouble;
  if (dtype == DType::kF32) return at::kFloat;
  return dtype == DType::kF16 ? at::kHalf : at::kBFloat16;
}

inline black_box::Arrays arrays_of(const Tensors& tensors) {
  black_box::Arrays arrays;
  for (const at::Tensor& tensor : tensors) {
    const at::Tensor doubles = at::empty(tensor.sizes(), at::kDouble);
    doubles.copy_(tensor.detach().to_dense());
    const double* data = doubles.const_data_ptr<double>();
    arrays.push_back({floating_type_of(tensor).value_or(DType::kF64), tensor.sizes().vec(),
                      std::vector<double>(data, data + doubles.numel())});
  }
  return arrays;
}

/// Contiguous, each on the device of its counterpart in `like`.
inline Tensors tensors_of(const black_box::Arrays& arrays, const Tensors& like) {
  TORCH_CHECK(arrays.size() == like.size(), "the number of outputs changed between calls");
  Tensors tensors;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const at::Tensor doubles = at::empty(arrays[i].shape, at::kDouble);
    std::ranges::copy(arrays[i].data, doubles.mutable_data_ptr<double>());
    tensors.push_back(doubles.to(like[i].device(), scalar_type_of(arrays[i].dtype)));
  }
  return tensors;
}

inline bool may_overlap(const at::Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int64_t i = 0; i < tensor.dim(); ++i) axes.emplace_back(tensor.stride(i), tensor.size(i));
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (size > 1 && stride <= reach) return true;
    reach += stride * std::max<int64_t>(size - 1, 0);
  }
  return false;
}

/// A copy of `source` that the function may overwrite, with the strides of `like`, unless that is
/// expanded, as its elements have to move one by one.
inline at::Tensor argument(const at::Tensor& source, const at::Tensor& like,
                           black_box::Widening widening) {
  at::ScalarType type = like.scalar_type();
  if (widening && floating_type_of(like) && type != at::kDouble) type = scalar_type_of(*widening);
  if (like.layout() != at::kStrided || may_overlap(like)) {
    return source.to(type, /*non_blocking=*/false, /*copy=*/true);
  }
  return at::empty_strided(like.sizes(), like.strides(), like.options().dtype(type)).copy_(source);
}

/// The cotangent as the situation has it. Its storage is never smaller than a contiguous one, so
/// that a wrong kernel does not crash.
inline at::Tensor laid_out(const at::Tensor& cotangent, black_box::Situation::Kind kind) {
  using enum black_box::Situation::Kind;
  constexpr double kFilling = 3;
  if (cotangent.dim() == 0 || cotangent.numel() == 0) return cotangent;
  std::vector<int64_t> shape = cotangent.sizes().vec();
  if (kind == kTransposed) {
    std::iota(shape.rbegin(), shape.rend(), 0);
    return cotangent.permute(shape).contiguous().permute(shape);
  }
  if (kind == kSliced || kind == kPadded) {
    shape.back() += kind == kSliced ? shape.back() : 3;
    const at::Tensor wider = cotangent.new_full(shape, kFilling);
    return (kind == kSliced ? wider.slice(-1, 0, shape.back(), 2) : wider.slice(-1, 1, -2))
        .copy_(cotangent);
  }
  at::Tensor kept = cotangent;
  for (int64_t axis = 0; axis < cotangent.dim(); ++axis) {
    if (kind == kBroadcast || (kind == kBroadcastFirstAxis && axis == 0) ||
        (kind == kBroadcastLastAxis && axis + 1 == cotangent.dim()))
      kept = kept.narrow(axis, 0, 1);
  }
  if (kept.numel() == cotangent.numel()) return cotangent;
  const at::Tensor storage = cotangent.new_full({cotangent.numel()}, kFilling);
  return storage.narrow(0, 0, kept.numel()).view(kept.sizes()).copy_(kept).expand(shape);
}

/// Tells later whether a tensor has changed.
class Watch {
 public:
  Watch(at::Tensor tensor, std::string name)
      : tensor_(std::move(tensor)),
        name_(std::move(name)),
        before_(tensor_.detach().clone()),
        version_(tensor_._version()) {}

  void report(black_box::Write::Kind kind, std::vector<black_box::Write>& writes) const {
    using enum black_box::Write::Kind;
    const bool was_told = tensor_._version() != version_ && (kind == kInput || kind == kSaved);
    const at::Tensor now = tensor_.detach().to_dense();
    const at::Tensor before = before_.to_dense();
    if (!was_told &&
        !now.eq(before).logical_or(now.isnan().logical_and(before.isnan())).all().item<bool>())
      writes.push_back({kind, name_});
  }

 private:
  at::Tensor tensor_;
  std::string name_;
  at::Tensor before_;
  int64_t version_;
};

}  // namespace gradfuzz::detail
