#pragma once

#include <cmath>
#include <cstdint>

#include "engines/native/kernels/dims.h"

namespace gradfuzz::native {

enum class DType : uint8_t { kF64, kF32, kF16, kBF16, kBool, kI64 };

inline bool is_real(DType dtype) { return dtype != DType::kBool && dtype != DType::kI64; }

inline int64_t byte_width(DType dtype) {
  constexpr int64_t kWidths[] = {8, 4, 2, 2, 1, 8};
  return kWidths[static_cast<int>(dtype)];
}

/// A 16-bit IEEE format with this many fraction bits: 10 for float16, 7 for bfloat16.
template <int kFraction>
struct Narrow {
  static constexpr int kUnit = 1 << kFraction;
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = 0x8000 - kUnit;

  GRADFUZZ_HOST_DEVICE static double decode(uint16_t bits) {
    const int magnitude = bits & 0x7fff;
    const int exponent = magnitude / kUnit;
    const double digits = exponent == 0 ? 2 * magnitude : kUnit + magnitude % kUnit;
    double value = std::ldexp(digits, exponent - kBias - kFraction);
    if (magnitude >= kInfinity) value = magnitude == kInfinity ? INFINITY : NAN;
    return bits == magnitude ? value : -value;
  }

  /// Rounds once, to nearest even. Going through float would round twice.
  GRADFUZZ_HOST_DEVICE static uint16_t encode(double value) {
    if (std::isnan(value)) return 0x7fff;
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (value == 0) return sign;
    if (std::isinf(value)) return sign | kInfinity;
    const int own = std::ilogb(value);
    const int exponent = own < 1 - kBias ? 1 - kBias : own;
    // The leading digit, and a carry out of the fraction, add themselves to the exponent field.
    const int digits =
        static_cast<int>(std::rint(std::ldexp(std::abs(value), kFraction - exponent)));
    const int magnitude = (exponent + kBias - 1) * kUnit + digits;
    return sign | (magnitude < kInfinity ? magnitude : kInfinity);
  }
};

/// Typed memory. Kernels compute in double and round when they store, so one compiled body serves
/// every type.
struct Elements {
  void* data = nullptr;
  DType dtype = DType::kF64;

  GRADFUZZ_HOST_DEVICE double get(int64_t at) const {
    switch (dtype) {
      case DType::kF64:
        return static_cast<const double*>(data)[at];
      case DType::kF32:
        return static_cast<const float*>(data)[at];
      case DType::kF16:
        return Narrow<10>::decode(static_cast<const uint16_t*>(data)[at]);
      case DType::kBF16:
        return Narrow<7>::decode(static_cast<const uint16_t*>(data)[at]);
      case DType::kBool:
        return static_cast<const uint8_t*>(data)[at];
      default:
        return static_cast<double>(static_cast<const int64_t*>(data)[at]);
    }
  }

  GRADFUZZ_HOST_DEVICE void set(int64_t at, double value) const {
    switch (dtype) {
      case DType::kF64:
        static_cast<double*>(data)[at] = value;
        break;
      case DType::kF32:
        static_cast<float*>(data)[at] = static_cast<float>(value);
        break;
      case DType::kF16:
        static_cast<uint16_t*>(data)[at] = Narrow<10>::encode(value);
        break;
      case DType::kBF16:
        static_cast<uint16_t*>(data)[at] = Narrow<7>::encode(value);
        break;
      case DType::kBool:
        static_cast<uint8_t*>(data)[at] = value != 0 ? 1 : 0;
        break;
      default:
        static_cast<int64_t*>(data)[at] =
            std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0;
    }
  }
};

struct Strided : Elements {
  Dims strides;
};

}  // namespace gradfuzz::native
