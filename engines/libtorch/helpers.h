#pragma once

// The engine runs these functions, and its reproducers hold copies of their text. So each is one
// paragraph, follows those that it calls, and knows nothing of gradfuzz (see CppDialect::helpers).

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_make_dual.h>
#include <ATen/ops/_unpack_dual.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/real.h>
#include <ATen/ops/sparse_coo_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/view_as_real.h>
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
  const Tensor x = at::empty(shape, type);
  return x.copy_(at::from_blob(data, shape, x.is_complex() ? at::kComplexDouble : at::kDouble));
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

// A lazily conjugated view of its conjugate.
inline Tensor conjugated(const Tensor& x) { return x.conj_physical().conj().detach(); }

inline void seed(int64_t number) { at::manual_seed(number); }

inline void use_threads(int count) { at::set_num_threads(count); }

inline Tensor leaf(const Tensor& x) { return x.requires_grad_(); }

// A complex element gives its real part and then its imaginary one.
inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel() * (x.is_complex() ? 2 : 1));
  at::from_blob(values.data(), x.sizes(), x.is_complex() ? at::kComplexDouble : at::kDouble)
      .copy_(x.detach().to_dense());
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

// The singular values, and the product of each left singular vector with its right one.
inline Tensors singular_terms(const std::tuple<Tensor, Tensor, Tensor>& factors) {
  const auto& [u, s, vh] = factors;
  const int64_t count = s.size(-1);
  return {s, u.narrow(-1, 0, count).mT().unsqueeze(-1).mul(vh.narrow(-2, 0, count).unsqueeze(-2))};
}

// The eigenvalues, and the projection onto each eigenvector.
inline Tensors hermitian_projectors(const std::tuple<Tensor, Tensor>& factors) {
  const auto& [values, vectors] = factors;
  return {values, vectors.mT().unsqueeze(-1).mul(vectors.mH().unsqueeze(-2))};
}

inline Tensor order_of_eigenvalues(const Tensor& values) {
  const Tensor parts = at::view_as_real(values.detach());
  return parts.select(-1, 0).add(parts.select(-1, 1), 0.5).argsort(-1, false);
}

inline Tensor in_order(const Tensor& values) {
  return values.gather(-1, order_of_eigenvalues(values));
}

// The eigenvalues in a fixed order, and the projection onto each eigenvector along the others.
inline Tensors projectors(const std::tuple<Tensor, Tensor>& factors) {
  const auto& [values, unordered] = factors;
  const Tensor vectors =
      unordered.gather(-1, order_of_eigenvalues(values).unsqueeze(-2).expand_as(unordered));
  return {in_order(values), vectors.mT().unsqueeze(-1).mul(vectors.inverse().unsqueeze(-2))};
}

inline Tensors with_positive_diagonal(const std::tuple<Tensor, Tensor>& factors) {
  const auto& [q, r] = factors;
  const Tensor signs = at::real(r.detach().diagonal(0, -2, -1)).sign();
  return {q.mul(signs.unsqueeze(-2)), r.mul(signs.unsqueeze(-1))};
}

inline Tensors with_rows_in_place(const std::tuple<Tensor, Tensor, Tensor>& factors) {
  const auto& [p, l, u] = factors;
  return {p.matmul(l), u};
}

template <class Tuple>
Tensors all_of(const Tuple& results) {
  return std::apply([](const auto&... each) { return Tensors{each...}; }, results);
}

inline Tensors after(const Tensors& all, int64_t count) { return {all.begin() + count, all.end()}; }

// With an identity matrix beside it, so that attention gives its weights too.
inline Tensor beside_identity(const Tensor& values) {
  const int64_t keys = values.size(2);
  const Tensor unit =
      at::eye(keys, values.options()).expand({values.size(0), values.size(1), keys, keys});
  return at::cat({values, unit}, -1);
}

inline Tensor sparse_matrix(const Tensor& values, const Tensor& rows, const Tensor& columns,
                            at::IntArrayRef size) {
  return at::sparse_coo_tensor(at::stack({rows, columns}), values, size,
                               values.options().layout(at::kSparse));
}

}  // namespace gradfuzz::libtorch
