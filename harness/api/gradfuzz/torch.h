#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "torch_function.h"
#include "torch_precision.h"

/// Checks the derivatives of a function of LibTorch tensors; see docs/reference/api.md. It is all
/// in headers, so that it is compiled against the user's own LibTorch.
namespace gradfuzz {

using CheckOptions = black_box::Options;
using CheckReport = black_box::Report;
using CheckOutcome = black_box::Outcome;

namespace detail {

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

template <class Function>
TorchFunction subject_of(Function& function, const Tensors& inputs) {
  return {[&function](const Tensors& arguments) { return call(function, arguments); }, inputs};
}

/// The inputs as a vector, a list in braces, or one tensor.
struct Inputs {
  Inputs(Tensors given) : tensors(std::move(given)) {}  // NOLINT(google-explicit-constructor)
  Inputs(std::initializer_list<at::Tensor> given) : tensors(given) {}
  Inputs(const at::Tensor& given) : tensors{given} {}  // NOLINT(google-explicit-constructor)

  Tensors tensors;
};

}  // namespace detail

/// The function takes a vector of tensors, or a tensor for each input, and its parameters may not
/// be `auto`. It returns a tensor, or tuples and containers of them. The inputs that require a
/// gradient are differentiated, or if none does, all the floating ones.
template <class Function>
CheckReport check_gradients(Function&& function, const std::vector<at::Tensor>& inputs,
                            const CheckOptions& options = {}) {
  const detail::FullPrecision no_tf32;
  detail::TorchFunction subject = detail::subject_of(function, inputs);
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

/// Holds each value and gradient to those of `reference`, which takes the same inputs in float64.
template <class Function, class Reference>
  requires(!std::is_convertible_v<Reference, detail::Inputs>)
CheckReport check_gradients(Function&& function, Reference&& reference,
                            const detail::Inputs& inputs, const CheckOptions& options = {}) {
  const detail::FullPrecision no_tf32;
  detail::TorchFunction subject = detail::subject_of(function, inputs.tensors);
  detail::TorchFunction trusted = detail::subject_of(reference, inputs.tensors);
  return black_box::check(subject, subject.inputs(), options, &trusted);
}

}  // namespace gradfuzz
