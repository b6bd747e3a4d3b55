#pragma once

#include <cstdint>

namespace gradfuzz {

/// SplitMix64's output function.
inline uint64_t split_mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace gradfuzz
