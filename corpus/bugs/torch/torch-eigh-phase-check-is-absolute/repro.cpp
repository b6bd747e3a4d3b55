// exception with eigh, add, sum, sin: linalg_eigh_backward: The eigenvectors in the complex case are specified up to multiplication by e^{i phi}. The specified loss function depends on this quantity, so it is ill-defined.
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

// The eigenvalues, and the projection onto each eigenvector.
inline Tensors hermitian_projectors(const std::tuple<Tensor, Tensor>& factors) {
  const auto& [values, vectors] = factors;
  return {values, vectors.mT().unsqueeze(-1).mul(vectors.mH().unsqueeze(-2))};
}


template <size_t N>
std::array<Tensor, N> unpack(const Tensors& list) {
  std::array<Tensor, N> each;
  for (size_t i = 0; i < N; ++i) each[i] = list.at(i);
  return each;
}

Tensor program(Tensor x0, Tensor x1) {
  auto [v0, v1] = unpack<2>(hermitian_projectors(at::linalg_eigh(x1, false ? "U" : "L")));
  Tensor v2 = v1.add(x0, 1.0);
  Tensor v3 = v2.sum();
  Tensor v4 = v3.sin();
  return v4;
}

Tensor compute() {
  Tensor x0 = make_tensor({5.0, -5.0}, {}, at::kComplexDouble);
  Tensor x1 = leaf(make_tensor({1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0}, {2, 2},
      at::kComplexDouble));
  Tensor u0 = make_tensor({1.0, 1.0}, {}, at::kComplexDouble);
  Tensor v4 = program(x0, x1);
  Tensor g0 = grad({v4}, {u0}, {x1}, /*keep_graph=*/false, /*create_graph=*/false)[0];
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
