// exception with conv1d: Trying to set a forward gradient that has a different size than that of the original Tensor, this is not supported. Tensor is of size [2, 1, 1, 1] while the given forward gradient is of size [2, 1, 1]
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
#include <torch/csrc/autograd/autograd.h>

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Values = std::vector<double>;

inline Tensor make_tensor(Values values, at::IntArrayRef shape, at::TensorOptions type) {
  return at::empty(shape, type).copy_(at::from_blob(values.data(), shape, at::kDouble));
}

inline Tensor leaf(const Tensor& x) { return x.requires_grad_(); }

inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel());
  at::from_blob(values.data(), x.sizes(), at::kDouble).copy_(x.detach());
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


template <size_t N>
std::array<Tensor, N> unpack(const Tensors& list) {
  std::array<Tensor, N> each;
  for (size_t i = 0; i < N; ++i) each[i] = list.at(i);
  return each;
}

Tensor program(Tensor x0, Tensor x1, Tensor x2) {
  Tensor v0 = at::conv1d(x0, x1, x2, {2}, at::IntArrayRef({0}), {1}, 2);
  return v0;
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0, 1.0}, {1, 2, 1}, at::kFloat));
  Tensor x1 = make_tensor({1.0, 1.0}, {2, 1, 1}, at::kFloat);
  Tensor x2 = leaf(make_tensor({1.0, 1.0}, {2}, at::kFloat));
  Tensor u0 = make_tensor({1.0, 1.0}, {1, 2, 1}, at::kFloat);
  Tensor u1 = make_tensor({1.0, 1.0}, {1, 2, 1}, at::kFloat);
  Tensor v0 = program(x0, x1, x2);
  auto [g0, g1] = unpack<2>(grad({v0}, {u0}, {x0, x2}, /*keep_graph=*/false,
      /*create_graph=*/false));
  Tensor g2 = jvp({x0}, {u1}, [&](const Tensors& duals) {
    Tensor x0 = duals[0];
    Tensor v0 = program(x0, x1, x2);
    auto [g0, g1] = unpack<2>(grad({v0}, {u0}, {x0, x2}, /*keep_graph=*/true,
        /*create_graph=*/false));
    return Tensors{g0};
  })[0];
  return g2;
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
