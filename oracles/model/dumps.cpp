#include "oracles/model/dumps.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "ops/scalar/precision.h"
#include "ops/scalar/tensor.h"
#include "oracles/rounding/neighbours.h"

namespace gradfuzz {
namespace {

using Result = TensorComparison::Result;

/// Fewer values that fit a narrower type may do so by chance.
constexpr size_t kLeastTelling = 4;
/// Past this many axes only the last two are tried in the other order.
constexpr size_t kMostPermutedAxes = 5;
/// One element may be this many times further off, as a share of its largest neighbour, than the
/// mean is.
constexpr double kPeakFactor = 2;
constexpr double kMostForFlips = 0.5;
constexpr double kMostNoiseCorrelation = 0.9;

double step_of(DType dtype) { return precision_of(dtype).step; }

/// What a few layers in this type may do to a tensor, as a share of its size. A dump skips many
/// roundings, which in the wide types include those inside each sum.
double share_for(DType dtype) {
  return (step_of(dtype) > step_of(DType::kF32) ? 8 : 32) * step_of(dtype);
}

bool is_gradient(const std::string& name) { return name.find("grad") != std::string::npos; }

double root_mean_square(const std::vector<double>& numbers) {
  const double scale = largest_magnitude(numbers);
  if (scale == 0) return 0;
  double sum = 0;
  for (const double number : numbers)
    sum += std::isfinite(number) ? number / scale * (number / scale) : 0;
  return scale * std::sqrt(sum / static_cast<double>(numbers.size()));
}

bool fits(const Array& array, DType dtype) {
  return std::ranges::all_of(array.data,
                             [&](double x) { return std::isnan(x) || round_to(dtype, x) == x; });
}

/// The narrowest type that holds all of its values, if the other side's values need a wider one.
DType effective_type(const Array& array, const Array& other) {
  const auto is_telling = [](double x) { return x != std::round(x); };
  if (static_cast<size_t>(std::ranges::count_if(array.data, is_telling)) < kLeastTelling)
    return array.dtype;
  for (const DType dtype : {DType::kBF16, DType::kF16, DType::kF32}) {
    if (array.dtype < std::min(dtype, DType::kF16) && fits(array, dtype) && !fits(other, dtype))
      return dtype;
  }
  return array.dtype;
}

struct Distance {
  // Each element's error is a share of its neighbours: of a typical one, and of the largest.
  double mean = 0;
  double peak = 0;
  size_t worst = 0;
};

/// Over the elements that are finite on both sides.
Distance distance_between(const Array& a, const Array& b) {
  std::vector<double> sizes(a.data.size());
  std::ranges::transform(a.data, b.data, sizes.begin(),
                         [](double x, double y) { return x != 0 ? x : y; });
  const Neighbours neighbours(sizes);
  // Below the smallest normal number a type has fewer digits.
  const double floor = std::max(precision_of(a.dtype).smallest, precision_of(b.dtype).smallest);
  Distance distance;
  std::vector<double> shares;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const double gap = std::abs(a.data[i] - b.data[i]);
    if (!std::isfinite(gap)) continue;
    const Neighbours::Size size = neighbours.around(sizes[i]);
    shares.push_back(gap / std::max(size.typical, floor));
    const double peak = gap / std::max(size.largest, floor);
    if (peak > distance.peak) distance = {0, peak, i};
  }
  distance.mean = root_mean_square(shares);
  return distance;
}

Array permuted(const Array& array, const Shape& order) {
  const Shape own = row_major_strides(array.shape);
  Array result{array.dtype};
  Shape strides;
  for (const int64_t axis : order) {
    result.shape.push_back(array.shape[axis]);
    strides.push_back(own[axis]);
  }
  for_each_offset(result.shape, strides, 0,
                  [&](int64_t at) { result.data.push_back(array.data[at]); });
  return result;
}

/// Paddle's `numpy()` gives the bits of a bfloat16 tensor as unsigned integers of 16 bits.
std::optional<Array> from_bfloat16_bits(const Array& array, const Array& other) {
  const auto is_16_bits = [](double x) { return x >= 0 && x <= UINT16_MAX; };
  const auto is_whole = [](double x) { return x == std::trunc(x); };
  if (array.dtype != DType::kI64 || !std::ranges::all_of(array.data, is_16_bits) ||
      !is_real(other.dtype))
    return std::nullopt;
  // Labels and counts may be saved as integers on one side alone.
  if (std::ranges::all_of(other.data, is_whole) &&
      largest_magnitude(array.data) <= 2 * largest_magnitude(other.data) + 1)
    return std::nullopt;
  Array real{DType::kBF16, array.shape, array.data};
  for (double& x : real.data) x = std::bit_cast<float>(static_cast<uint32_t>(x) << 16);
  return real;
}

struct Transposition {
  Shape order;
  Array array;
  double error = 0;
};

/// The other order of the axes of `b` that comes closest to `a`, if any gives its shape.
std::optional<Transposition> best_transposition(const Array& a, const Array& b) {
  if (a.shape.size() != b.shape.size()) return std::nullopt;
  Shape order(b.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto from = order.size() > kMostPermutedAxes ? order.end() - 2 : order.begin();
  std::optional<Transposition> best;
  while (std::next_permutation(from, order.end())) {
    if (!std::ranges::equal(order, a.shape, {}, [&](int64_t axis) { return b.shape[axis]; }))
      continue;
    Array array = permuted(b, order);
    const double error = distance_between(a, array).mean;
    if (!best || error < best->error) best = {order, std::move(array), error};
  }
  return best;
}

std::string element_text(const Array& a, const Array& b, size_t at) {
  return fmt::format("element {} is {:.7g} in the first and {:.7g} in the second",
                     to_text(unravel(static_cast<int64_t>(at), a.shape)), a.data[at], b.data[at]);
}

double correlation(const Array& a, const Array& b) {
  const double sizes =
      root_mean_square(a.data) * root_mean_square(b.data) * static_cast<double>(a.data.size());
  return sizes == 0 ? 0
                    : std::inner_product(a.data.begin(), a.data.end(), b.data.begin(), 0.0) / sizes;
}

/// Goes through the tensors in order, as each inherits the rounding of those before it.
class Comparer {
 public:
  explicit Comparer(const NamedArrays& first) {
    for (const auto& [name, array] : first) {
      if (is_gradient(name) && is_real(array.dtype))
        largest_gradient_ = std::max(largest_gradient_, root_mean_square(array.data));
    }
  }

  TensorComparison compare(const std::string& name, const Array& a, const Array& b,
                           bool is_meant_transposed) {
    row_ = {.name = name, .first_type = effective_type(a, b), .second_type = effective_type(b, a)};
    note_types(a, b);
    flip_share_ = is_gradient(name) ? std::min(kMostForFlips, 3 * std::sqrt(flips_)) : 0;
    if (is_real(a.dtype) || is_real(b.dtype))
      row_.bound = share_for(coarsest_) * std::sqrt(depth_) + flip_share_;

    std::optional<Transposition> other =
        is_meant_transposed ? best_transposition(a, b) : std::nullopt;
    judge(a, other ? other->array : b);
    if (row_.fails() && row_.result != Result::kNotFinite) explain(a, b, other.has_value());
    if (row_.result != Result::kEqual) ++depth_;
    return std::move(row_);
  }

 private:
  void note_types(const Array& a, const Array& b) {
    if (row_.first_type != a.dtype)
      row_.notes.push_back(fmt::format("the first is saved as {}, but all its values are {}",
                                       name_of(a.dtype), name_of(row_.first_type)));
    if (row_.second_type != b.dtype)
      row_.notes.push_back(fmt::format("the second is saved as {}, but all its values are {}",
                                       name_of(b.dtype), name_of(row_.second_type)));
    for (const DType dtype : {row_.first_type, row_.second_type}) {
      if (step_of(dtype) > step_of(coarsest_)) coarsest_ = dtype;
    }
  }

  void judge(const Array& a, const Array& b) {
    if (a.shape != b.shape) {
      row_.result = Result::kShape;
      row_.error = INFINITY;
      row_.notes.push_back(fmt::format("the first has shape {} and the second {}", to_text(a.shape),
                                       to_text(b.shape)));
      return;
    }
    const Distance distance = distance_between(a, b);
    row_.error = distance.mean;
    if (!check_finite(a, b) || distance.peak == 0) return;
    // A flipped sign switches a whole term of a gradient on or off.
    if (distance.mean <= row_.bound &&
        (flip_share_ > 0 || distance.peak <= kPeakFactor * row_.bound)) {
      row_.result = Result::kRounding;
      if (distance.mean > row_.bound - flip_share_)
        row_.notes.emplace_back(
            "only signs that rounding flipped in earlier tensors explain this much");
      if (!is_gradient(row_.name)) count_flips(a, b);
    } else if (is_noise(a, b)) {
      row_.result = Result::kNoise;
      row_.notes.emplace_back(
          "both are unrelated and tiny beside the other gradients, as when the true one is zero");
    } else {
      row_.result = Result::kDiffers;
      row_.notes.push_back(element_text(a, b, distance.worst));
    }
  }

  /// Equal infinities agree, as in a mask. NaN agrees with nothing.
  bool check_finite(const Array& a, const Array& b) {
    for (size_t i = 0; i < a.data.size(); ++i) {
      if (a.data[i] == b.data[i] || (std::isfinite(a.data[i]) && std::isfinite(b.data[i])))
        continue;
      row_.result = Result::kNotFinite;
      row_.notes.push_back(element_text(a, b, i));
      for (const DType dtype : {row_.first_type, row_.second_type}) {
        if (round_to(dtype, a.data[i]) == round_to(dtype, b.data[i]))
          row_.notes.push_back(fmt::format("that overflows {}", name_of(dtype)));
      }
      return false;
    }
    return true;
  }

  bool is_noise(const Array& a, const Array& b) const {
    const auto is_tiny = [&](const Array& array, DType dtype) {
      return root_mean_square(array.data) <= share_for(dtype) * largest_gradient_;
    };
    return is_gradient(row_.name) && is_tiny(a, row_.first_type) && is_tiny(b, row_.second_type) &&
           (a.data.size() < kLeastTelling || std::abs(correlation(a, b)) < kMostNoiseCorrelation);
  }

  void count_flips(const Array& a, const Array& b) {
    double flipped = 0;
    double positive = 1;
    for (size_t i = 0; i < a.data.size(); ++i) {
      // What a narrow type flushes to zero has not changed sides.
      const bool is_rounded =
          round_to(row_.second_type, a.data[i]) == round_to(row_.first_type, b.data[i]);
      flipped += (a.data[i] > 0) != (b.data[i] > 0) && !is_rounded ? 1 : 0;
      positive += a.data[i] > 0 ? 1 : 0;
    }
    flips_ += flipped / positive;
  }

  /// Looks for the same values in another order.
  void explain(const Array& a, const Array& b, bool was_transposed) {
    if (a.data.size() != b.data.size()) return;
    const bool agrees_as_it_lies = distance_between(a, b).mean <= row_.bound;
    const std::optional<Transposition> other =
        was_transposed ? std::nullopt : best_transposition(a, b);
    if (other && other->error <= row_.bound) {
      row_.result = Result::kTransposed;
      row_.notes = {fmt::format("it agrees once the second's axes are put in the order {}",
                                to_text(other->order))};
    } else if (agrees_as_it_lies && was_transposed) {
      row_.result = Result::kTransposed;
      row_.notes = {"it should be transposed, and has the same elements in the same order"};
    } else if (agrees_as_it_lies && a.shape != b.shape) {
      row_.notes.emplace_back("it has the same elements in the same order, as after a reshape");
    }
  }

  double largest_gradient_ = 0;
  DType coarsest_ = DType::kF64;
  /// One more than the number of tensors so far that were not equal.
  double depth_ = 1;
  /// The sum over the activations so far of the share of their elements that changed sign.
  double flips_ = 0;
  // Of the tensor at hand.
  TensorComparison row_;
  double flip_share_ = 0;
};

}  // namespace

std::string_view name_of(Result result) {
  constexpr std::array kNames = {"equal",      "rounding",    "noise",     "differs",
                                 "transposed", "wrong-shape", "not-finite"};
  return kNames.at(static_cast<size_t>(result));
}

DumpComparison compare_arrays(const NamedArrays& first, const NamedArrays& second,
                              const std::vector<std::string>& transposed) {
  std::map<std::string, const Array*> unpaired;
  for (const NamedArray& one : second) unpaired[one.name] = &one.array;
  DumpComparison comparison;
  Comparer comparer(first);
  for (const NamedArray& one : first) {
    const auto partner = unpaired.extract(one.name);
    const auto matches = [&](const std::string& glob) {
      return fnmatch(glob.c_str(), one.name.c_str(), 0) == 0;
    };
    if (partner) {
      const std::optional<Array> a = from_bfloat16_bits(one.array, *partner.mapped());
      const std::optional<Array> b = from_bfloat16_bits(*partner.mapped(), one.array);
      comparison.tensors.push_back(comparer.compare(one.name, a ? *a : one.array,
                                                    b ? *b : *partner.mapped(),
                                                    std::ranges::any_of(transposed, matches)));
    } else {
      comparison.only_in_first.push_back(one.name);
    }
  }
  for (const auto& rest : unpaired) comparison.only_in_second.push_back(rest.first);
  if (comparison.tensors.empty()) comparison.verdict.doubt("have no name in common");
  const auto wrong = std::ranges::find_if(comparison.tensors, &TensorComparison::fails);
  if (wrong != comparison.tensors.end())
    comparison.verdict.fail({Defect::Kind::kWrongValue, wrong->name});
  return comparison;
}

}  // namespace gradfuzz
