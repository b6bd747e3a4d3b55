// wrong-derivative with triangular_solve: g0[0, 0] is -3, and should be -2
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

Values moved(Values point, double step, const Values& direction) {
  for (size_t i = 0; i < point.size(); ++i) {
    if (direction[i] != 0) point[i] += step * direction[i];
  }
  return point;
}

double weighted(const Tensor& tensor, const Values& weights) {
  const Values all = elements(tensor);
  double sum = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0) sum += weights[i] * all.at(i);
  }
  return sum;
}

// Richardson extrapolation of a central difference, from its steps times 1, 1/2, 1/4 and 1/8.
template <class Difference>
double extrapolated(Difference at) {
  double table[] = {at(1), at(0.5), at(0.25), at(0.125)};
  for (int left = 3, gain = 4; left > 0; --left, gain *= 4) {
    for (int k = 0; k < left; ++k) table[k] = (gain * table[k + 1] - table[k]) / (gain - 1);
  }
  return table[0];
}

double first_derivative(double (*f)(double), double step) {
  return extrapolated([&](double h) { return (f(h * step) - f(-h * step)) / (2 * h * step); });
}

Tensor program(Tensor x0, Tensor x1) {
  Tensor v0 = std::get<0>(x1.triangular_solve(x0, false, false, false));
  return v0;
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0, 1.0, 1.0, 1.0}, {2, 2}, at::kDouble));
  Tensor x1 = make_tensor({2.0, 3.0}, {2, 1}, at::kDouble);
  Tensor u0 = make_tensor({1.0, 1.0, 1.0, 1.0}, {2, 2}, at::kDouble);
  Tensor v0 = program(x0, x1);
  Tensor g0 = jvp({x0}, {u0}, [&](const Tensors& duals) {
    Tensor x0 = duals[0];
    Tensor v0 = program(x0, x1);
    return Tensors{v0};
  })[0];
  return g0;
}

// The right value from forward passes alone, in float64.
double term0(double s) {
  Tensor x0 = make_tensor(moved({1.0, 1.0, 1.0, 1.0}, s, {1.0, 1.0, 1.0, 1.0}), {2, 2},
      at::kDouble);
  Tensor x1 = make_tensor({2.0, 3.0}, {2, 1}, at::kDouble);
  Tensor v0 = program(x0, x1);
  return weighted(v0, {1.0, 0.0});
}

double by_differences() {
  return first_derivative(term0, 0.03125);
}

bool is_right() {
  const double got = element(compute(), 0);
  const double right = -2.0;
  std::printf("element 0 of g0\n  engine:      %.17g\n  right:       %.17g\n", got, right);
  std::printf("  differences: %.17g\n", by_differences());
  return got == right || std::abs(got - right) <= 5.242077084725393e-11;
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
