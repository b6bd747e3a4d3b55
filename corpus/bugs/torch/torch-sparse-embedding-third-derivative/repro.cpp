// wrong-third-derivative with sparse_embedding: g2[0, 0] is no gradient, and should be 1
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
  Tensor v0 = at::embedding(x0, x1, -1, false, true);
  return v0;
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0}, {1, 1}, at::kDouble));
  Tensor x1 = make_tensor({0.0}, {}, at::kLong);
  Tensor u0 = leaf(make_tensor({1.0}, {1}, at::kDouble));
  Tensor u1 = leaf(make_tensor({1.0}, {1, 1}, at::kDouble));
  Tensor u2 = make_tensor({1.0}, {1}, at::kDouble);
  Tensor v0 = program(x0, x1);
  Tensor g0 = grad({v0}, {u0}, {x0}, /*keep_graph=*/true, /*create_graph=*/true)[0];
  Tensor g1 = grad({g0}, {u1}, {u0}, /*keep_graph=*/true, /*create_graph=*/true)[0];
  Tensor g2 = grad({g1}, {u2}, {u1}, /*keep_graph=*/false, /*create_graph=*/false)[0];
  return g2;
}

// The right value from forward passes alone, in float64.
double term0(double s) {
  Tensor x0 = make_tensor(moved({1.0}, s, {1.0}), {1, 1}, at::kDouble);
  Tensor x1 = make_tensor({0.0}, {}, at::kLong);
  Tensor v0 = program(x0, x1);
  return weighted(v0, {1.0});
}

double by_differences() {
  return first_derivative(term0, 0.25);
}

bool is_right() {
  const double got = element(compute(), 0);
  const double right = 1.0;
  std::printf("element 0 of g2\n  engine:      %.17g\n  right:       %.17g\n", got, right);
  std::printf("  differences: %.17g\n", by_differences());
  return got == right || std::abs(got - right) <= 5.471179065352807e-13;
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
