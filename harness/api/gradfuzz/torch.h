#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "oracles/black_box.h"
#include "torch_precision.h"

/// Checks the derivatives of a function of LibTorch tensors; see docs/reference/api.md. It is all
/// in this header, so that it is compiled against the user's own LibTorch.
namespace gradfuzz {

using CheckOptions = black_box::Options;
using CheckReport = black_box::Report;
using CheckOutcome = black_box::Outcome;

namespace detail {

using Tensors = std::vector<at::Tensor>;

inline std::optional<DType> floating_type_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return std::nullopt;
  switch (tensor.scalar_type()) {
    case at::kDouble:
      return DType::kF64;
    case at::kFloat:
      return DType::kF32;
    case at::kHalf:
      return DType::kF16;
    case at::kBFloat16:
      return DType::kBF16;
    default:
      return std::nullopt;
  }
}

inline at::ScalarType scalar_type_of(DType dtype) {
  if (dtype == DType::kF64) return at::kDouble;
  if (dtype == DType::kF32) return at::kFloat;
  return dtype == DType::kF16 ? at::kHalf : at::kBFloat16;
}

inline black_box::Arrays arrays_of(const Tensors& tensors) {
  black_box::Arrays arrays;
  for (const at::Tensor& tensor : tensors) {
    const at::Tensor doubles = at::empty(tensor.sizes(), at::kDouble);
    doubles.copy_(tensor.detach().to_dense());
    const double* data = doubles.const_data_ptr<double>();
    arrays.push_back({floating_type_of(tensor).value_or(DType::kF64), tensor.sizes().vec(),
                      std::vector<double>(data, data + doubles.numel())});
  }
  return arrays;
}

/// Leaves that require a gradient, each on the device of its counterpart in `like`.
inline Tensors leaves_of(const black_box::Arrays& arrays, const Tensors& like) {
  TORCH_CHECK(arrays.size() == like.size(), "the number of outputs changed between calls");
  Tensors leaves;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const at::Tensor doubles = at::empty(arrays[i].shape, at::kDouble);
    std::ranges::copy(arrays[i].data, doubles.mutable_data_ptr<double>());
    leaves.push_back(doubles.to(like[i].device(), scalar_type_of(arrays[i].dtype)));
    leaves.back().requires_grad_();
  }
  return leaves;
}

inline bool may_overlap(const at::Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int64_t i = 0; i < tensor.dim(); ++i) axes.emplace_back(tensor.stride(i), tensor.size(i));
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (size > 1 && stride <= reach) return true;
    reach += stride * std::max<int64_t>(size - 1, 0);
  }
  return false;
}

/// A copy of `source` that the function may overwrite, with the strides of `like`, unless that is
/// expanded, as its elements have to move one by one.
inline at::Tensor argument(const at::Tensor& source, const at::Tensor& like,
                           black_box::Widening widening) {
  at::ScalarType type = like.scalar_type();
  if (widening && floating_type_of(like) && type != at::kDouble) type = scalar_type_of(*widening);
  if (like.layout() != at::kStrided || may_overlap(like)) {
    return source.to(type, /*non_blocking=*/false, /*copy=*/true);
  }
  return at::empty_strided(like.sizes(), like.strides(), like.options().dtype(type)).copy_(source);
}

/// Appends the floating tensors of a tensor, or of tuples, containers and optionals of them.
template <class Result>
void collect(const Result& result, Tensors& tensors) {
  if constexpr (std::is_convertible_v<Result, at::Tensor>) {
    const at::Tensor& tensor = result;
    TORCH_CHECK(!tensor.defined() || !tensor.is_complex(),
                "an output is complex; return its real and imaginary parts");
    if (floating_type_of(tensor)) tensors.push_back(tensor);
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& item : result) collect(item, tensors);
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    std::apply([&](const auto&... items) { (collect(items, tensors), ...); }, result);
  } else if constexpr (requires { result.has_value(); }) {
    if (result.has_value()) collect(*result, tensors);
  }
}

/// Calls a function that takes a vector of tensors, or one tensor for each input.
template <class Function, size_t... kIndices>
Tensors call_with(Function& function, const Tensors& inputs, std::index_sequence<kIndices...>) {
  constexpr size_t kCount = sizeof...(kIndices);
  constexpr size_t kMostArguments = 12;
  if constexpr (kCount > 0 && std::is_invocable_v<Function&, decltype(inputs[kIndices])...>) {
    if (inputs.size() == kCount) {
      Tensors outputs;
      collect(function(inputs[kIndices]...), outputs);
      return outputs;
    }
  }
  if constexpr (kCount < kMostArguments) {
    return call_with(function, inputs, std::make_index_sequence<kCount + 1>());
  } else {
    throw std::invalid_argument("the function takes neither a vector of tensors nor " +
                                std::to_string(inputs.size()) + " tensors");
  }
}

template <class Function>
Tensors call(Function& function, const Tensors& inputs) {
  if constexpr (std::is_invocable_v<Function&, const Tensors&>) {
    Tensors outputs;
    collect(function(inputs), outputs);
    return outputs;
  } else {
    return call_with(function, inputs, std::index_sequence<>());
  }
}

/// Zeros stand for a gradient that autograd leaves undefined. The graph is kept, as part of it may
/// belong to a tensor that the function captured.
inline Tensors pull_back(const Tensors& of, const Tensors& wrt, const Tensors& seeds,
                         bool create_graph) {
  Tensors live;
  Tensors live_directions;
  for (size_t i = 0; i < of.size(); ++i) {
    if (!of[i].requires_grad()) continue;
    live.push_back(of[i]);
    live_directions.push_back(seeds[i]);
  }
  Tensors gradients = live.empty()
                          ? Tensors(wrt.size())
                          : torch::autograd::grad(live, wrt, live_directions, /*retain_graph=*/true,
                                                  create_graph, /*allow_unused=*/true);
  for (size_t i = 0; i < wrt.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = at::zeros_like(wrt[i]);
  }
  return gradients;
}

class TorchFunction final : public black_box::Function {
 public:
  using Arrays = black_box::Arrays;
  using Widening = black_box::Widening;

  TorchFunction(std::function<Tensors(const Tensors&)> function, Tensors inputs)
      : function_(std::move(function)), inputs_(std::move(inputs)) {
    const auto is_marked = [](const at::Tensor& t) { return t.defined() && t.requires_grad(); };
    const bool any_marked = std::ranges::any_of(inputs_, is_marked);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (any_marked ? !is_marked(inputs_[i]) : !floating_type_of(inputs_[i])) continue;
      if (!floating_type_of(inputs_[i]) || inputs_[i].layout() != at::kStrided) {
        throw std::invalid_argument("input " + std::to_string(i) +
                                    " requires a gradient, but is not a real, dense tensor");
      }
      positions_.push_back(i);
      varied_.push_back(inputs_[i]);
    }
  }

  Arrays inputs() const { return arrays_of(varied_); }

  Arrays values(const Arrays& x, Widening widening) override {
    return guarded([&] { return run(leaves_of(x, varied_), widening); });
  }

  Arrays gradient(const Arrays& x, const Arrays& u, Widening widening) override {
    return guarded([&] {
      const Tensors leaves = leaves_of(x, varied_);
      const Tensors y = run(leaves, widening);
      return pull_back(y, leaves, leaves_of(u, y), /*create_graph=*/false);
    });
  }

  Arrays second(const Arrays& x, const Arrays& u, const Arrays& w, Widening widening) override {
    return guarded([&] {
      Tensors leaves = leaves_of(x, varied_);
      const Tensors y = run(leaves, widening);
      const Tensors seeds = leaves_of(u, y);
      const Tensors gradients = pull_back(y, leaves, seeds, /*create_graph=*/true);
      leaves.insert(leaves.end(), seeds.begin(), seeds.end());
      return pull_back(gradients, leaves, leaves_of(w, varied_), /*create_graph=*/false);
    });
  }

  std::string input_name(size_t index) const override {
    return "input " + std::to_string(positions_.at(index));
  }

 private:
  template <class Compute>
  static Arrays guarded(const Compute& compute) {
    const c10::AutoGradMode recording(true);
    try {
      return arrays_of(compute());
    } catch (const c10::Error& error) {
      throw black_box::Raised(error.what_without_backtrace());
    } catch (const std::exception& error) {
      throw black_box::Raised(error.what());
    }
  }

  Tensors run(const Tensors& leaves, Widening widening) {
    Tensors arguments;
    for (const at::Tensor& input : inputs_) {
      arguments.push_back(input.defined() ? input.detach() : input);
    }
    for (size_t i = 0; i < leaves.size(); ++i) arguments[positions_[i]] = leaves[i];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].defined()) arguments[i] = argument(arguments[i], inputs_[i], widening);
    }
    return function_(arguments);
  }

  std::function<Tensors(const Tensors&)> function_;
  Tensors inputs_;
  /// The differentiated inputs, and where they are among all.
  Tensors varied_;
  std::vector<size_t> positions_;
};

}  // namespace detail

/// The function takes a vector of tensors, or a tensor for each input, and its parameters may not
/// be `auto`. It returns a tensor, or tuples and containers of them. The inputs that require a
/// gradient are differentiated, or if none does, all the floating ones.
template <class Function>
CheckReport check_gradients(Function&& function, const std::vector<at::Tensor>& inputs,
                            const CheckOptions& options = {}) {
  const detail::FullPrecision no_tf32;
  detail::TorchFunction subject(
      [&](const detail::Tensors& arguments) { return detail::call(function, arguments); }, inputs);
  return black_box::check(subject, subject.inputs(), options);
}

template <class Function>
CheckReport check_gradients(Function&& function, std::initializer_list<at::Tensor> inputs,
                            const CheckOptions& options = {}) {
  return check_gradients(function, std::vector<at::Tensor>(inputs), options);
}

/// For a function of one tensor.
template <class Function>
CheckReport check_gradients(Function&& function, const at::Tensor& input,
                            const CheckOptions& options = {}) {
  return check_gradients(function, {input}, options);
}

}  // namespace gradfuzz
