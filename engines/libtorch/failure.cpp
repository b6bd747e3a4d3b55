#include "engines/libtorch/failure.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace gradfuzz::libtorch {
namespace {

bool mentions(std::string_view message, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return message.find(phrase) != std::string_view::npos;
  });
}

std::string message_of(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  const std::string_view text = own != nullptr ? own->what_without_backtrace() : error.what();
  // An error that LibTorch wrapped in another has its backtrace in the text.
  return std::string(text.substr(0, text.find("\nException raised from ")));
}

}  // namespace

// LibTorch throws most of these as a plain c10::Error, so only their words tell them apart.
Failure classify(const std::exception& error) {
  Failure failure{.message = message_of(error)};
  const std::string& message = failure.message;
  if (mentions(message, {"CUDA error", "CUDA driver error", "CUBLAS_STATUS_EXECUTION_FAILED",
                         "CUDNN_STATUS_EXECUTION_FAILED"})) {
    failure.spoiled = true;
  } else if (mentions(message, {"has been modified by an inplace operation",
                                "of its base has been modified inplace"})) {
    failure.status = Status::kRefused;
  } else if (dynamic_cast<const c10::NotImplementedError*>(&error) != nullptr ||
             mentions(message,
                      {"is not implemented", "not implemented for '", "that does not support it",
                       "Low precision dtypes not supported", "Double backward is unsupported",
                       "must be either float or double", "types other than float and double",
                       "cfloat or cdouble types", "and integer tensors, but got",
                       "floating-point or complex tensor, but got",
                       "does not support 3rd+ order derivatives",
                       "does not support automatic differentiation for outputs with complex"})) {
    failure.status = Status::kUnsupported;
  }
  return failure;
}

}  // namespace gradfuzz::libtorch
