// exception with sgn, add, real: !this_view_meta->has_fw_view() INTERNAL ASSERT FAILED at "/home/conda/feedstock_root/build_artifacts/libtorch_1791585345187/work/torch/csrc/autograd/autograd_meta.cpp":257, please report a bug to PyTo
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

Tensor program(Tensor x0, Tensor x1) {
  Tensor v0 = x1.sgn();
  Tensor v1 = v0.add(x0, 1.0);
  Tensor v2 = at::real(v1);
  return v2;
}

Tensor compute() {
  Tensor x0 = make_tensor({1.0, 1.0}, {}, at::kComplexDouble);
  Tensor x1 = leaf(make_tensor({1.0}, {}, at::kDouble));
  Tensor u0 = make_tensor({1.0}, {}, at::kDouble);
  Tensor v2 = program(x0, x1);
  Tensor g0 = jvp({x1}, {u0}, [&](const Tensors& duals) {
    Tensor x1 = duals[0];
    Tensor v2 = program(x0, x1);
    return Tensors{v2};
  })[0];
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
