#pragma once

#include "engines/native/adapter/adapter.h"
#include "generators/generate.h"

namespace gradfuzz::native {

inline Case generated_case(uint64_t index) {
  static const Policy kPolicy = [] {
    Policy policy;
    policy.restrict_to(static_cast<Modes>(bit(Mode::kReverse) | bit(Mode::kReverseOverReverse)));
    return policy;
  }();
  return generate(kPolicy, 1, index);
}

}  // namespace gradfuzz::native
