// exception with sparse_embedding_bag, sgn: unsupported tensor layout: Sparse
// Found by gradfuzz on LibTorch 2.14.1, cpu.
// Exits 1 while the bug is there, and 0 once it is fixed.
//
// With T set to an unpacked LibTorch, a conda prefix that has one, or site-packages/torch:
//   g++ -std=c++20 repro.cpp -o repro -I$T/include -L$T/lib -Wl,-rpath,$T/lib -ltorch_cpu -lc10
//   ./repro

#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Values = std::vector<double>;

inline Tensor make_tensor(const Values& values, at::IntArrayRef shape, at::TensorOptions type) {
  // It is only read.
  auto* data = const_cast<double*>(values.data());
  const Tensor x = at::empty(shape, type);
  return x.copy_(at::from_blob(data, shape, x.is_complex() ? at::kComplexDouble : at::kDouble));
}

inline Tensor leaf(const Tensor& x) { return x.requires_grad_(); }

// A complex element gives its real part and then its imaginary one.
inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel() * (x.is_complex() ? 2 : 1));
  at::from_blob(values.data(), x.sizes(), x.is_complex() ? at::kComplexDouble : at::kDouble)
      .copy_(x.detach().to_dense());
  return values;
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

std::array<Tensor, 2> program(Tensor x0, Tensor x1) {
  Tensor v0 = std::get<0>(at::embedding_bag(x0, x1.flatten(), at::arange(0, x1.numel(), x1.size(1),
      x1.options()), false, 0, true, {}));
  Tensor v1 = x0.sgn();
  return {v0, v1};
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0}, {1, 1}, at::kDouble));
  Tensor x1 = make_tensor({0.0}, {1, 1}, at::kLong);
  Tensor u0 = make_tensor({1.0}, {1, 1}, at::kDouble);
  Tensor u1 = make_tensor({1.0}, {1, 1}, at::kDouble);
  auto [v0, v1] = program(x0, x1);
  Tensor g0 = grad({v0, v1}, {u0, u1}, {x0}, /*keep_graph=*/false, /*create_graph=*/false)[0];
  return g0;
}

bool is_right() {
  elements(compute());
  return true;
}

int main() {
  at::set_num_threads(1);
  bool passed = false;
  try {
    passed = is_right();
  } catch (const std::exception& error) {
    std::printf("raised: %s\n", error.what());
    passed = false;
  }
  std::puts(passed ? "The bug is gone." : "The bug is there.");
  return passed ? 0 : 1;
}
