#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "engines/native/native.h"

namespace gradfuzz::native {

using Values = std::vector<double>;

/// Activates a runtime for a scope.
class Using {
 public:
  explicit Using(std::shared_ptr<Runtime> next) : before_(activate(std::move(next))) {}
  explicit Using(const Options& options) : Using(make_runtime(options)) {}
  ~Using() { activate(before_); }
  Using(const Using&) = delete;
  Using& operator=(const Using&) = delete;

 private:
  std::shared_ptr<Runtime> before_;
};

inline Tensor constant(const Values& values) {
  return Tensor::from(DType::kF64, {std::ssize(values)}, values);
}

inline Tensor variable(const Values& values) { return constant(values).require_grad(); }

/// Different numbers between -2 and 2, the same on every call.
inline Tensor sample(const Dims& shape, DType dtype = DType::kF64) {
  Values values(shape.product());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = 2 * std::sin(1.3 * static_cast<double>(i) + 0.4);
  return Tensor::from(dtype, shape, values);
}

inline Tensor ones_like(const Tensor& x) { return Tensor::full(x.dtype(), x.shape(), 1); }

/// Of the sum of `y`, recorded. Zeros stand for no gradient.
inline Tensor slope(const Tensor& y, const Tensor& x) {
  Tensor found;
  if (y.requires_grad()) found = grad({y}, {ones_like(y)}, {x}, {.create_graph = true})[0];
  return found.defined() ? found : Tensor::full(x.dtype(), x.shape(), 0);
}

/// Within `tolerance` times the largest finite element. NaN is close only to NaN.
inline testing::AssertionResult close(const Values& got, const Values& wanted,
                                      double tolerance = 1e-14) {
  double scale = 0;
  for (const double x : wanted) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
  const auto agree = [&](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance * scale || (std::isnan(a) && std::isnan(b));
  };
  if (std::ranges::equal(got, wanted, agree)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << testing::PrintToString(got) << " is not " << testing::PrintToString(wanted);
}

template <class Thrown = Error, class Work>
std::string message_of(const Work& work) {
  try {
    work();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace gradfuzz::native
