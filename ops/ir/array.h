#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gradfuzz {

enum class DType : uint8_t { kF64, kF32, kF16, kBF16, kBool, kI64, kC128, kC64 };
inline constexpr int kTypeCount = 8;

/// From the most precise to the least.
inline constexpr std::array kRealTypes = {DType::kF64, DType::kF32, DType::kF16, DType::kBF16};
inline constexpr std::array kFloatingTypes = {DType::kF64,  DType::kF32,  DType::kF16,
                                              DType::kBF16, DType::kC128, DType::kC64};

std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
inline bool is_real(DType dtype) { return dtype <= DType::kBF16; }
inline bool is_complex(DType dtype) { return dtype >= DType::kC128; }
inline bool is_floating(DType dtype) { return is_real(dtype) || is_complex(dtype); }
inline bool is_16_bit(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

/// The type of a complex type's parts, and any other type itself.
inline DType real_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::kC128 ? DType::kF64 : DType::kF32;
}
/// The narrowest complex type that holds the values of a floating one.
inline DType complex_type(DType dtype) {
  return real_type(dtype) == DType::kF64 ? DType::kC128 : DType::kC64;
}
/// The most precise type of its kind.
inline DType wide_type(DType dtype) {
  if (is_complex(dtype)) return DType::kC128;
  return is_real(dtype) ? DType::kF64 : dtype;
}
/// How many numbers make one element.
inline int64_t parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

/// The value of `dtype` that is nearest to `value`.
double round_to(DType dtype, double value);

using Shape = std::vector<int64_t>;

/// Rejects a negative size, and a shape past the limits.
int64_t element_count(const Shape& shape);
/// The same, for an array that the reference need not be able to run.
int64_t array_size(const Shape& shape);
Shape row_major_strides(const Shape& shape);
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);
Shape unravel(int64_t element, const Shape& shape);

struct Recipe;

/// Plain row-major data. A double holds every element of every type exactly, except that a
/// complex one is its real part and then its imaginary part.
struct Array {
  DType dtype = DType::kF64;
  Shape shape;
  std::vector<double> data;
  /// In a large case, this stands in the place of the data. An engine is given the data.
  std::shared_ptr<const Recipe> recipe;

  static Array filled(DType dtype, Shape shape, double value);

  /// The size that `data` has once it is written out.
  int64_t number_count() const { return array_size(shape) * parts_of(dtype); }
};

std::string to_text(const Shape& shape);
/// The shortest text that reads back as the same double, with `inf` and `nan` as such.
std::string to_text(double value);

/// The elements of all, end to end.
std::vector<double> flattened(const std::vector<Array>& arrays);
/// Of the finite ones.
double largest_magnitude(std::span<const double> numbers);

}  // namespace gradfuzz
