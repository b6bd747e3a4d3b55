#pragma once

// The engine runs these functions, and its reproducers hold copies of their text. So each is one
// paragraph, follows those that it calls, and knows nothing of gradfuzz (see CppDialect::helpers).

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_make_dual.h>
#include <ATen/ops/_unpack_dual.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <iostream>
#include <vector>

namespace gradfuzz::libtorch {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Values = std::vector<double>;

inline void make_cuda_repeatable() {
  at::globalContext().setAllowTF32CuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setBenchmarkCuDNN(false);
  at::globalContext().setDeterministicCuDNN(true);
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
}

inline Tensor make_tensor(const Values& values, at::IntArrayRef shape, at::TensorOptions type) {
  // It is only read.
  auto* data = const_cast<double*>(values.data());
  return at::empty(shape, type).copy_(at::from_blob(data, shape, at::kDouble));
}

// Column-major.
inline Tensor transposed(const Tensor& x) {
  std::vector<int64_t> reversed;
  for (int64_t axis = x.dim() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return x.permute(reversed).contiguous().permute(reversed).detach();
}

// Every second element of a buffer, starting at its second.
inline Tensor strided(const Tensor& x) {
  const Tensor buffer = at::zeros({x.numel(), 2}, x.options());
  return buffer.select(1, 1).view(x.sizes()).copy_(x).detach();
}

// One element, with every stride 0.
inline Tensor broadcast(const Tensor& x) {
  return x.as_strided(x.sizes(), std::vector<int64_t>(x.dim(), 0)).detach();
}

// The axes lie in memory in this order, the outermost first.
inline Tensor permuted(const Tensor& x, const std::vector<int64_t>& order) {
  std::vector<int64_t> back(order.size());
  for (size_t place = 0; place < order.size(); ++place)
    back[order[place]] = static_cast<int64_t>(place);
  return at::empty(x.permute(order).sizes(), x.options()).permute(back).copy_(x).detach();
}

inline Tensor channels_last(const Tensor& x) {
  return at::empty(x.movedim(1, -1).sizes(), x.options()).movedim(-1, 1).copy_(x).detach();
}

// The start of each row of a buffer whose rows are 3 elements longer.
inline Tensor sliced(const Tensor& x) {
  std::vector<int64_t> wider = x.sizes().vec();
  wider.back() += 3;
  return at::zeros(wider, x.options()).narrow(-1, 0, x.size(-1)).copy_(x).detach();
}

// Row-major, from the second element of a buffer on.
inline Tensor unaligned(const Tensor& x) {
  return at::zeros({x.numel() + 1}, x.options())
      .narrow(0, 1, x.numel())
      .view(x.sizes())
      .copy_(x)
      .detach();
}

inline void use_threads(int count) { at::set_num_threads(count); }

inline Tensor leaf(const Tensor& x) { return x.requires_grad_(); }

inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel());
  at::from_blob(values.data(), x.sizes(), at::kDouble).copy_(x.detach());
  return values;
}

inline bool has_form(const Tensor& x, at::IntArrayRef shape, at::TensorOptions type) {
  if (!x.defined()) return true;
  std::cout << "engine: " << x.dtype() << x.sizes() << "\nright:  " << type.dtype() << shape
            << '\n';
  return x.dtype() == type.dtype() && x.sizes() == shape;
}

inline bool is_differentiable(const Tensor& x) { return x.defined() && x.requires_grad(); }

// The entries of `list` for which that of `keys` is not a constant, as autograd rejects those.
inline Tensors live(const Tensors& list, const Tensors& keys) {
  Tensors kept;
  for (size_t i = 0; i < list.size(); ++i) {
    if (is_differentiable(keys[i])) kept.push_back(list[i]);
  }
  return kept;
}

inline Tensors grad(const Tensors& of, const Tensors& cotangents, const Tensors& wrt,
                    bool keep_graph, bool create_graph) {
  Tensors results(wrt.size());
  if (live(of, of).empty() || live(wrt, wrt).empty()) return results;
  const Tensors found = torch::autograd::grad(live(of, of), live(wrt, wrt), live(cotangents, of),
                                              keep_graph, create_graph, /*allow_unused=*/true);
  for (size_t i = 0, next = 0; i < wrt.size(); ++i) {
    if (is_differentiable(wrt[i])) results[i] = found[next++];
  }
  return results;
}

inline Tensors backward(const Tensors& of, const Tensors& cotangents, Tensors wrt, bool keep_graph,
                        bool create_graph) {
  if (!live(of, of).empty()) {
    torch::autograd::backward(live(of, of), live(cotangents, of), keep_graph, create_graph);
  }
  for (Tensor& x : wrt) x = Tensor(x.grad());
  return wrt;
}

inline void update(const Tensor& weight, const Tensor& delta) {
  const c10::NoGradGuard unrecorded;
  weight.add_(delta);
}

template <class Function>
Tensors jvp(Tensors primals, const Tensors& tangents, const Function& function) {
  const struct Level {
    uint64_t index = torch::autograd::forward_ad::enter_dual_level();
    ~Level() { torch::autograd::forward_ad::exit_dual_level(index); }
  } level;
  const auto index = static_cast<int64_t>(level.index);
  for (size_t i = 0; i < primals.size(); ++i) {
    // A tangent is stored with its primal's strides, so a stride of 0 could not hold it.
    const bool overlaps = primals[i].dim() > 0 && primals[i].stride(0) == 0;
    primals[i] = at::_make_dual(overlaps ? primals[i].clone() : primals[i], tangents[i], index);
  }
  Tensors results = function(primals);
  for (Tensor& y : results) y = y.defined() ? std::get<1>(at::_unpack_dual(y, index)) : Tensor();
  return results;
}

}  // namespace gradfuzz::libtorch
