// exception with kron: view size is not compatible with input tensor's size and stride (at least one dimension spans across two contiguous subspaces). Use .reshape(...) instead.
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

// Column-major.
inline Tensor transposed(const Tensor& x) {
  std::vector<int64_t> reversed;
  for (int64_t axis = x.dim() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return x.permute(reversed).contiguous().permute(reversed).detach();
}

inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel());
  at::from_blob(values.data(), x.sizes(), at::kDouble).copy_(x.detach());
  return values;
}

Tensor program(Tensor x0, Tensor x1) {
  Tensor v0 = x1.kron(x0);
  return v0;
}

Tensor compute() {
  Tensor x0 = transposed(make_tensor({1.0, 1.0, 1.0, 1.0}, {2, 2}, at::kDouble));
  Tensor x1 = make_tensor({1.0, 1.0}, {1, 2}, at::kDouble);
  Tensor v0 = program(x0, x1);
  return v0;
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
