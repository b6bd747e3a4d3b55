// wrong-shape with add: g0 is f64[], and should be f32[]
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

inline bool has_form(const Tensor& x, at::IntArrayRef shape, at::TensorOptions type) {
  if (!x.defined()) return true;
  std::cout << "engine: " << x.dtype() << x.sizes() << "\nright:  " << type.dtype() << shape
            << '\n';
  return x.dtype() == type.dtype() && x.sizes() == shape;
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

Tensor program(Tensor x0, Tensor x1) {
  Tensor v0 = x0.add(x1, 3.0);
  return v0;
}

Tensor compute() {
  Tensor x0 = leaf(make_tensor({1.0}, {}, at::kFloat));
  Tensor x1 = make_tensor({1.0}, {}, at::kFloat);
  Tensor u0 = make_tensor({1.0}, {}, at::kFloat);
  Tensor v0 = program(x0, x1);
  Tensor g0 = jvp({x0}, {u0}, [&](const Tensors& duals) {
    Tensor x0 = duals[0];
    Tensor v0 = program(x0, x1);
    return Tensors{v0};
  })[0];
  return g0;
}

bool is_right() {
  return has_form(compute(), {}, at::kFloat);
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
