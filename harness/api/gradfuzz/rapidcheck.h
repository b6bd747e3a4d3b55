#pragma once

#include <c10/util/accumulate.h>
#include <rapidcheck.h>

#include "torch.h"

namespace gradfuzz {

/// Tensors of this shape with elements from `low` to `high`. They are 1/1024 of the range apart, so
/// that ties and round values turn up, and shrink towards its middle.
inline rc::Gen<at::Tensor> tensors(const std::vector<int64_t>& shape, double low = -2,
                                   double high = 2, at::TensorOptions options = at::kFloat) {
  constexpr int kHalf = 512;
  const auto to_tensor = [=](const std::vector<int>& draws) {
    const at::Tensor doubles = at::empty(shape, at::kDouble);
    // The draws count outwards from the middle: 0, 1, -1, 2, -2 and so on.
    std::ranges::transform(draws, doubles.mutable_data_ptr<double>(), [&](int draw) {
      const int offset = draw % 2 == 1 ? (draw + 1) / 2 : -draw / 2;
      return (low + high) / 2 + (high - low) * offset / (2 * kHalf);
    });
    return doubles.to(options);
  };
  const auto draw = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 2 * kHalf + 1));
  const auto count = static_cast<size_t>(c10::multiply_integers(shape));
  return rc::gen::map(rc::gen::container<std::vector<int>>(count, draw), to_tensor);
}

}  // namespace gradfuzz

/// Takes the arguments of gradfuzz::check_gradients. An inconclusive case is discarded, so a
/// property that compares nothing gives up, and does not pass.
#define RC_ASSERT_GRADIENTS_OK(...)                                                           \
  do {                                                                                        \
    const ::gradfuzz::CheckReport gradfuzz_report = ::gradfuzz::check_gradients(__VA_ARGS__); \
    if (gradfuzz_report.outcome == ::gradfuzz::CheckOutcome::kFail)                           \
      RC_FAIL(gradfuzz_report.message);                                                       \
    if (gradfuzz_report.outcome != ::gradfuzz::CheckOutcome::kPass)                           \
      RC_DISCARD(gradfuzz_report.message);                                                    \
  } while (false)
