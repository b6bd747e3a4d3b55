// wrong-value with unfold, slice_scatter: v1[1, 0] is 2, and should be 1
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

inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel());
  at::from_blob(values.data(), x.sizes(), at::kDouble).copy_(x.detach());
  return values;
}

// In row-major order. No gradient counts as zeros.
double element(const Tensor& tensor, size_t position) {
  const Values all = elements(tensor);
  return all.empty() ? 0 : all.at(position);
}

Tensor program(Tensor x0, Tensor x1) {
  Tensor v0 = x0.unfold(0, 3, 1);
  Tensor v1 = v0.slice_scatter(x1, 0, 0, 1, 1);
  return v1;
}

Tensor compute() {
  Tensor x0 = make_tensor({1.0, 1.0, 1.0, 1.0}, {4}, at::kDouble);
  Tensor x1 = make_tensor({2.0, 2.0, 2.0}, {1, 3}, at::kDouble);
  Tensor v1 = program(x0, x1);
  return v1;
}

bool is_right() {
  const double got = element(compute(), 3);
  const double right = 1.0;
  std::printf("element 3 of v1\n  engine:      %.17g\n  right:       %.17g\n", got, right);
  return got == right || std::abs(got - right) <= 2.2250738585072014e-308;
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
