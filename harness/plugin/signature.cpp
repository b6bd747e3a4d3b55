#include "harness/plugin/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

namespace gradfuzz::plugin {
namespace {

constexpr int64_t kUsualElements = 12;
constexpr int64_t kMostBatchAxes = 3;

constexpr std::array<Interval, 7> kIntervals = {{
    {"any", Domain::kAny, -INFINITY, INFINITY},
    {"nonzero", Domain::kNonZero, -INFINITY, INFINITY},
    {"positive", Domain::kPositive, 0, INFINITY},
    {"above-minus-one", Domain::kAboveMinusOne, -1, INFINITY},
    {"above-one", Domain::kAboveOne, 1, INFINITY},
    {"unit", Domain::kUnit, -1, 1},
    {"probability", Domain::kProbability, 0, 1},
}};

Interval as_interval(const Json& json) {
  const auto* found = std::ranges::find(kIntervals, as_string(json), &Interval::name);
  if (found == kIntervals.end()) reject("there is no domain {}", json.dump());
  return *found;
}

Pattern as_pattern(const Json& json) {
  return {field(json, "batched", as_bool), list_field(json, "axes", as_string),
          field(json, "domain", as_interval)};
}

std::optional<int64_t> fixed_size(const std::string& axis) {
  int64_t size = 0;
  const auto result = std::from_chars(axis.data(), axis.data() + axis.size(), size);
  return result.ec == std::errc() ? std::optional(size) : std::nullopt;
}

/// What `...` and the names stand for in one call.
class Binding {
 public:
  /// Whether the shape fits the pattern, and what has been matched before.
  bool match(const Pattern& pattern, const Shape& shape) {
    const int64_t leading = std::ssize(shape) - std::ssize(pattern.axes);
    if (leading < 0 || (leading > 0 && !pattern.batched)) return false;
    const Shape batch(shape.begin(), shape.begin() + leading);
    if (pattern.batched && !batch_) batch_ = batch;
    if (pattern.batched && batch_ != batch) return false;
    for (size_t i = 0; i < pattern.axes.size(); ++i) {
      const int64_t size = shape[leading + i];
      if (size_of(pattern.axes[i], size) != size) return false;
    }
    return true;
  }

  /// A shape that fits. Where the pattern is still free, it has `batch` and sizes from `size`.
  Shape fill(const Pattern& pattern, const Shape& batch, const std::function<int64_t()>& size) {
    if (pattern.batched && !batch_) batch_ = batch;
    Shape shape = pattern.batched ? batch_.value_or(batch) : Shape();
    for (const std::string& axis : pattern.axes) shape.push_back(size_of(axis, size()));
    return shape;
  }

 private:
  int64_t size_of(const std::string& axis, int64_t if_free) {
    return sizes_.try_emplace(axis, fixed_size(axis).value_or(if_free)).first->second;
  }

  std::optional<Shape> batch_;
  std::map<std::string, int64_t> sizes_;
};

int64_t elements_of(const std::vector<Array>& arrays) {
  int64_t count = 0;
  for (const Array& array : arrays) count += std::ssize(array.data);
  return count;
}

}  // namespace

double Interval::clearance(double value) const {
  if (!std::isfinite(value)) return 0;
  return domain == Domain::kNonZero ? std::abs(value) : std::min(value - low, high - value);
}

std::string Pattern::text() const {
  return fmt::format("[{}{}{}]", batched ? "..." : "", batched && !axes.empty() ? ", " : "",
                     fmt::join(axes, ", "));
}

Signature Signature::read(const Json& json) {
  return {field(json, "name", as_string), list_field(json, "operands", as_pattern),
          field(json, "elementwise", as_bool)};
}

void Signature::check(const std::vector<Array>& given) const {
  Binding binding;
  for (size_t i = 0; i < given.size(); ++i) {
    const Pattern& pattern = operands[i];
    if (!binding.match(pattern, given[i].shape))
      reject("operand {} is {}, which does not fit {}", i, to_text(given[i].shape), pattern.text());
    if (given[i].data.empty()) reject("operand {} is empty", i);
    for (const double value : given[i].data) {
      if (pattern.interval.clearance(value) > 0) continue;
      reject("operand {} holds {}, which is outside the domain \"{}\"", i, to_text(value),
             pattern.interval.name);
    }
  }
  if (!elementwise && elements_of(given) > kMostElements) {
    reject("its operands have {} elements, and the limit is {} unless it is elementwise",
           elements_of(given), kMostElements);
  }
}

void Signature::draw(Draw& draw) const {
  Binding binding;
  const auto size = [&] { return elementwise ? draw.size() : draw.one_of<int64_t>({1, 2, 2, 3}); };
  const Shape batch = draw.chance(0.5) ? Shape{size()} : Shape();
  int64_t elements = 0;
  for (const Pattern& pattern : operands) {
    const int64_t rank = std::ssize(pattern.axes);
    Shape shape;
    // Any value of the program ties the op into it, but may not fit. A drawn shape always does.
    if (elements == 0 && draw.chance(0.7)) {
      shape = draw.operand(
          {rank, rank + (pattern.batched ? kMostBatchAxes : 0), true, pattern.interval.domain});
      if (!binding.match(pattern, shape)) reject("the operand does not fit");
    } else {
      shape = binding.fill(pattern, batch, size);
      draw.shaped_operand(shape, pattern.interval.domain);
    }
    elements += element_count(shape);
  }
  if (!elementwise && elements > std::max(kUsualElements, elements_of(example(2, {}))))
    reject("too many elements to sample");
}

std::vector<Array> Signature::example(int64_t size, const Shape& batch) const {
  Binding binding;
  std::vector<Array> arrays;
  double share = 0;
  for (const Pattern& pattern : operands) {
    const Shape shape = binding.fill(pattern, batch, [&] { return size; });
    const double low = std::max(pattern.interval.low, -2.0);
    const double width = std::min(pattern.interval.high - low, 4.0);
    for (double& value : arrays.emplace_back(Array::filled(DType::kF64, shape, 0)).data) {
      share = std::fmod(share + std::numbers::phi, 1);
      value = low + width * (0.1 + 0.8 * share);
    }
  }
  return arrays;
}

}  // namespace gradfuzz::plugin
