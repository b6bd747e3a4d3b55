#include "ops/format/arrays/encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// In the order of DType.
constexpr std::array<size_t, 6> kWidths = {8, 4, 2, 2, 1, 8};

double from_half(uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

uint64_t to_half(double value) {
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7E00 : 0x7C00);
  const int exponent = std::max(std::ilogb(value), -14);
  return sign | (((exponent + 14) << 10) +
                 static_cast<uint64_t>(std::ldexp(std::abs(value), 10 - exponent)));
}

double from_integer(uint64_t bits, const Encoding& encoding) {
  const size_t unused = 64 - 8 * encoding.bytes;
  const double value = encoding.is_signed
                           ? static_cast<double>(static_cast<int64_t>(bits << unused) >> unused)
                           : static_cast<double>(bits);
  if (std::abs(value) >= 0x1p53) reject("the integer {} is past the limit of 2^53", value);
  return value;
}

double from_bits(uint64_t bits, const Encoding& encoding) {
  switch (encoding.dtype) {
    case DType::kF64:
      return std::bit_cast<double>(bits);
    case DType::kF32:
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::kF16:
      return from_half(bits);
    case DType::kBF16:
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::kBool:
      return bits == 0 ? 0 : 1;
    default:
      return from_integer(bits, encoding);
  }
}

uint64_t to_bits(double value, DType dtype) {
  if (!is_real(dtype)) return static_cast<int64_t>(value);
  if (dtype == DType::kF64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::kF16) return to_half(value);
  return std::bit_cast<uint32_t>(static_cast<float>(value)) >> (dtype == DType::kBF16 ? 16 : 0);
}

}  // namespace

Array decoded(std::string_view bytes, Encoding encoding, Shape shape) {
  const size_t count = array_size(shape);
  if (bytes.size() != count * encoding.bytes) {
    reject("shape {} needs {} bytes, found {}", to_text(shape), count * encoding.bytes,
           bytes.size());
  }
  Array array = Array::filled(encoding.dtype, std::move(shape), 0);
  for (size_t i = 0; i < count; ++i) {
    std::array<char, 8> own{};
    std::memcpy(own.data(), &bytes[i * encoding.bytes], encoding.bytes);
    if (encoding.big_endian) std::reverse(own.begin(), own.begin() + encoding.bytes);
    array.data[i] = from_bits(std::bit_cast<uint64_t>(own), encoding);
  }
  return array;
}

void append_encoded(std::string& bytes, const Array& array) {
  for (const double element : array.data) {
    const auto own = std::bit_cast<std::array<char, 8>>(to_bits(element, array.dtype));
    bytes.append(own.data(), kWidths.at(static_cast<size_t>(array.dtype)));
  }
}

}  // namespace gradfuzz
