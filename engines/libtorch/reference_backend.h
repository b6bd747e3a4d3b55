#pragma once

#include <ATen/ops/ones_like.h>

#include "engines/libtorch/backend.h"

namespace gradfuzz::libtorch {

/// LibTorch as the reference for a large case, which has no write and no layout.
class ReferenceBackend : public Backend {
 public:
  static constexpr bool kLeavesGivenAlone = true;

  explicit ReferenceBackend(at::Device device) : Backend(device), is_on_cpu_(device.is_cpu()) {}

  /// Nothing writes to it, so it need not be a copy. `run_eagerly` calls it by the type.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  Tensor make(const Input& input) {
    const Array& value = input.value;
    if (!is_on_cpu_ || value.dtype != DType::kF64) return Backend::make(input);
    auto* data = const_cast<double*>(value.data.data());
    return laid_out(at::from_blob(data, value.shape, at::kDouble), input);
  }

 private:
  bool is_on_cpu_;
};

/// The same with no use of forward mode, which LibTorch lacks for many derivatives and cannot nest.
class ReverseOnlyBackend : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  static Tensors grad(const Query& /*query*/, const Tensors& of, const Tensors& cotangents,
                      const Tensors& wrt) {
    return differentiable_grad(of, cotangents, wrt);
  }

  /// A gradient is linear in its cotangent, so its own gradient in that is the tangent.
  template <class Function>
  static Tensors jvp(const Function& function, Tensors primals, const Tensors& tangents) {
    for (Tensor& x : primals) x = x.requires_grad() ? x.clone() : leaf(x.detach());
    const Tensors results = function(primals);
    Tensors cotangents;
    for (const Tensor& y : results)
      cotangents.push_back(is_differentiable(y) ? leaf(at::ones_like(y)) : Tensor());
    return differentiable_grad(differentiable_grad(results, cotangents, primals), tangents,
                               cotangents);
  }

 private:
  static Tensors differentiable_grad(const Tensors& of, const Tensors& cotangents,
                                     const Tensors& wrt) {
    return libtorch::grad(of, cotangents, wrt, /*keep_graph=*/true, /*create_graph=*/true);
  }
};

static_assert(EagerBackend<ReverseOnlyBackend> && HasForwardMode<ReverseOnlyBackend>);

}  // namespace gradfuzz::libtorch
