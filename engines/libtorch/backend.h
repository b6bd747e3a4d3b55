#pragma once

#include <stdexcept>

#include "engines/libtorch/calls.h"
#include "engines/libtorch/failure.h"
#include "engines/libtorch/helpers.h"
#include "engines/protocol/eager.h"

namespace gradfuzz::libtorch {

/// LibTorch as an EagerBackend, for one case.
class Backend {
 public:
  using Tensor = at::Tensor;

  explicit Backend(at::Device device) : device_(device) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// `backward` with `create_graph` ties a leaf and its gradient in a cycle, which would leak.
  ~Backend() {
    for (Tensor& x : leaves_) x.mutable_grad().reset();
  }

  Tensor make(const Input& input) {
    const Array& value = input.value;
    const at::TensorOptions type = at::device(device_).dtype(scalar_type(value.dtype));
    return laid_out(make_tensor(value.data, value.shape, type), input);
  }

  static Array read(const Tensor& x) {
    for (int number = 0; number < kTypeCount; ++number) {
      const auto dtype = static_cast<DType>(number);
      if (scalar_type(dtype) == x.scalar_type()) return {dtype, x.sizes().vec(), elements(x)};
    }
    throw std::runtime_error(std::string("a result has the type ") + toString(x.scalar_type()));
  }

  static void seed(int64_t number) { libtorch::seed(number); }
  static bool is_defined(const Tensor& x) { return x.defined(); }
  static bool requires_grad(const Tensor& x) { return x.requires_grad(); }

  static Tensors call(const Statement& statement, const Tensors& operands) {
    return run_call(statement, operands);
  }

  static Tensors grad(const Query& query, const Tensors& of, const Tensors& cotangents,
                      const Tensors& wrt) {
    return libtorch::grad(of, cotangents, wrt, query.keep_graph, query.create_graph);
  }

  static void backward(const Query& query, const Tensors& of, const Tensors& cotangents) {
    libtorch::backward(of, cotangents, {}, query.keep_graph, query.create_graph);
  }

  static Tensor accumulated(const Tensor& x) { return x.grad(); }
  static void update(const Tensor& weight, const Tensor& delta) { libtorch::update(weight, delta); }

  template <class Function>
  static Tensors jvp(const Function& function, const Tensors& primals, const Tensors& tangents) {
    return libtorch::jvp(primals, tangents, function);
  }

  static Failure classify(const std::exception& error) { return libtorch::classify(error); }

 protected:
  Tensor laid_out(Tensor x, const Input& input) {
    if (input.layout == Layout::kTransposed) x = transposed(x);
    if (input.layout == Layout::kStrided) x = strided(x);
    if (input.layout == Layout::kBroadcast) x = broadcast(x);
    if (input.layout == Layout::kChannelsLast) x = channels_last(x);
    if (input.layout == Layout::kPermuted) x = permuted(x, input.order);
    if (input.layout == Layout::kSliced) x = sliced(x);
    if (input.layout == Layout::kUnaligned) x = unaligned(x);
    if (input.layout == Layout::kConjugated) x = conjugated(x);
    if (input.differentiated) leaves_.push_back(leaf(x));
    return x;
  }

 private:
  at::Device device_;
  Tensors leaves_;
};

static_assert(EagerBackend<Backend> && HasForwardMode<Backend>);

}  // namespace gradfuzz::libtorch
