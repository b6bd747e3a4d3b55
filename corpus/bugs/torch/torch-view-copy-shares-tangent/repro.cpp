// modified-input with unsqueeze_copy, neg: u0 is -1, and should be 1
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

// In row-major order. No gradient counts as zeros.
double element(const Tensor& tensor, size_t position) {
  const Values all = elements(tensor);
  return all.empty() ? 0 : all.at(position);
}

Tensor program(Tensor x0) {
  Tensor v0 = at::unsqueeze_copy(x0, 0);
  v0.neg_();
  return v0;
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0}, {}, at::kDouble));
  Tensor u0 = make_tensor({1.0}, {}, at::kDouble);
  Tensor v0 = program(x0);
  Tensor g0 = jvp({x0}, {u0}, [&](const Tensors& duals) {
    Tensor x0 = duals[0];
    Tensor v0 = program(x0);
    return Tensors{v0};
  })[0];
  return u0;
}

bool is_right() {
  const double got = element(compute(), 0);
  const double right = 1.0;
  std::printf("element 0 of u0\n  engine:      %.17g\n  right:       %.17g\n", got, right);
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
