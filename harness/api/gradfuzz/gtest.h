#pragma once

#include <gtest/gtest.h>

#include "torch.h"

namespace gradfuzz::detail {

/// A predicate-formatter, in GoogleTest's terms.
struct GradientsOk {
  const char* arguments;

  ::testing::AssertionResult operator()(const char* /*call*/, const CheckReport& report) const {
    if (report.outcome == CheckOutcome::kPass) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "Gradients of: " << arguments << "\n" << report.message;
  }
};

}  // namespace gradfuzz::detail

/// Both take the arguments of gradfuzz::check_gradients: a function, its inputs, and any options.
/// An inconclusive check fails too, as GoogleTest has no warnings and it must not pass unseen.
#define EXPECT_GRADIENTS_OK(...)                                     \
  EXPECT_PRED_FORMAT1(::gradfuzz::detail::GradientsOk{#__VA_ARGS__}, \
                      ::gradfuzz::check_gradients(__VA_ARGS__))
#define ASSERT_GRADIENTS_OK(...)                                     \
  ASSERT_PRED_FORMAT1(::gradfuzz::detail::GradientsOk{#__VA_ARGS__}, \
                      ::gradfuzz::check_gradients(__VA_ARGS__))
