#pragma once

#include <cstdint>

namespace gradfuzz {

enum class Outcome : uint8_t { kPass, kFail, kInconclusive, kUnsupported };

}  // namespace gradfuzz
