#include "ops/ir/array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include <bit>
#include "ops/ir/error.h"
#include "ops/ir/hollow.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

constexpr std::array<std::string_view, kTypeCount> kTypeNames = {"f64",  "f32", "f16",  "bf16",
                                                                 "bool", "i64", "c128", "c64"};

double round_to_format(double value, int digits, int min_exponent, double largest) {
  if (value == 0 || !std::isfinite(value)) return value;
  const double size = std::min(std::abs(value), 2 * largest);
  // Adding a power of two whose last place is the format's leaves the rounding to the processor.
  const auto exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, min_exponent);
  const auto shift = std::bit_cast<double>(static_cast<uint64_t>(exponent - digits + 1076) << 52);
  const double rounded = (size + shift) - shift;
  return std::copysign(rounded > largest ? INFINITY : rounded, value);
}

int64_t count_up_to(const Shape& shape, int64_t limit) {
  if (shape.size() > limits::kRank) {
    reject("a tensor has {} axes; the limit is {}", shape.size(), limits::kRank);
  }
  // An empty tensor's other sizes count too, as strides and loops are made from them.
  int64_t extent = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) reject("shape {} has a negative size", to_text(shape));
    if (size > limit || extent > limit / std::max<int64_t>(size, 1)) {
      reject("shape {} is past the limit of {} elements", to_text(shape), limit);
    }
    empty |= size == 0;
    extent *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : extent;
}

}  // namespace

std::string_view name_of(DType dtype) { return kTypeNames.at(static_cast<size_t>(dtype)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<DType>(found - kTypeNames.begin());
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::kF32:
    case DType::kC64:
      return std::abs(value) <= FLT_MAX ? static_cast<float>(value)
                                        : round_to_format(value, 24, -126, FLT_MAX);
    case DType::kF16:
      return round_to_format(value, 11, -14, 65504);
    case DType::kBF16:
      return round_to_format(value, 8, -126, 0x1.fep127);
    case DType::kBool:
      return value != 0 ? 1 : 0;
    case DType::kI64:
      return std::isfinite(value) ? std::clamp(std::trunc(value), -0x1p53, 0x1p53) : 0;
    case DType::kF64:
    case DType::kC128:
      break;
  }
  return value;
}

int64_t element_count(const Shape& shape) {
  return count_up_to(shape, Hollow::is_on() ? limits::kHollowElements : limits::kElements);
}

int64_t array_size(const Shape& shape) { return count_up_to(shape, limits::kArrayElements); }

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[result.size() - shorter.size() + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      return std::nullopt;
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t have, int64_t want) { return have == 1 || have == want; });
}

Shape unravel(int64_t element, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return index;
}

Array Array::filled(DType dtype, Shape shape, double value) {
  std::vector<double> data(array_size(shape) * parts_of(dtype), value);
  for (size_t at = 1; is_complex(dtype) && at < data.size(); at += 2) data[at] = 0;
  return {dtype, std::move(shape), std::move(data)};
}

std::string to_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_text(double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); }

std::vector<double> flattened(const std::vector<Array>& arrays) {
  std::vector<double> all;
  for (const Array& array : arrays) all.insert(all.end(), array.data.begin(), array.data.end());
  return all;
}

double largest_magnitude(std::span<const double> numbers) {
  double largest = 0;
  for (const double number : numbers) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

}  // namespace gradfuzz
