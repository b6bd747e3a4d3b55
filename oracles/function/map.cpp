#include "oracles/function/map.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace gradfuzz::black_box {
namespace {

Arrays arrays_of(const Parts& parts, const Vector& elements) {
  Arrays arrays;
  for (const Part& part : parts) {
    Vector data(elements.begin() + part.span.begin, elements.begin() + part.span.end);
    for (double& element : data) element = round_to(part.dtype, element);
    arrays.push_back({part.dtype, part.shape, std::move(data)});
  }
  return arrays;
}

/// Takes the arrays from `first` on out of `arrays`.
Arrays split_off(Arrays& arrays, size_t first) {
  Arrays rest(std::make_move_iterator(arrays.begin() + first),
              std::make_move_iterator(arrays.end()));
  arrays.resize(first);
  return rest;
}

Vector without(Vector weights, Span span) {
  std::fill(weights.begin() + span.begin, weights.begin() + span.end, 0);
  return weights;
}

}  // namespace

Parts parts_of(const Arrays& arrays, const std::function<std::string(size_t)>& name) {
  Parts parts;
  for (const Array& array : arrays) {
    const size_t begin = size_of(parts);
    parts.push_back(
        {name(parts.size()), array.dtype, array.shape, {begin, begin + array.data.size()}});
  }
  return parts;
}

size_t size_of(const Parts& parts) { return parts.empty() ? 0 : parts.back().span.end; }

const Part& part_at(const Parts& parts, size_t element) {
  return *std::ranges::find_if(parts, [&](const Part& part) { return element < part.span.end; });
}

Place place_of(const Parts& parts, size_t element) {
  const Part& part = part_at(parts, element);
  return {part.name, unravel(element - part.span.begin, part.shape)};
}

DType narrowest(const Parts& parts, DType start) {
  for (const Part& part : parts) {
    if (epsilon_of(part.dtype) > epsilon_of(start)) start = part.dtype;
  }
  return start;
}

Map::Map(Function& function, Widening widening, Parts inputs, Parts outputs)
    : function_(&function),
      widening_(widening),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {}

Map Map::differentiated(Vector y) const {
  Map map(*function_, widening_, inputs_, inputs_);
  for (Part part : outputs_) {
    part.span = {size_of(map.inputs_), size_of(map.inputs_) + part.span.size()};
    map.inputs_.push_back(std::move(part));
  }
  map.order_ = 2;
  map.first_values_ = std::move(y);
  return map;
}

std::optional<Vector> Map::values(const Vector& x) {
  Arrays point = arrays_of(inputs_, x);
  if (order_ == 1) return attempt(outputs_, [&] { return function_->values(point, widening_); });
  const Arrays u = split_off(point, outputs_.size());
  return attempt(outputs_, [&] { return function_->gradient(point, u, widening_); });
}

std::optional<Vector> Map::gradient(const Vector& x, const Vector& u) {
  Arrays point = arrays_of(inputs_, x);
  const Arrays seeds = arrays_of(outputs_, u);
  if (order_ == 1) {
    return attempt(inputs_, [&] { return function_->gradient(point, seeds, widening_); });
  }
  const Arrays inner = split_off(point, outputs_.size());
  return attempt(inputs_, [&] { return function_->second(point, inner, seeds, widening_); });
}

std::optional<Vector> Map::attempt(const Parts& expected, const std::function<Arrays()>& call) {
  Arrays results;
  try {
    results = call();
  } catch (const Raised& raised) {
    trouble_ = raised.what();
    return std::nullopt;
  }
  if (results.size() != expected.size()) {
    trouble_ = fmt::format("there are {} results, not {}", results.size(), expected.size());
    return std::nullopt;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Part& part = expected[i];
    if (results[i].shape == part.shape && results[i].data.size() == part.span.size()) continue;
    trouble_ = fmt::format("the result for {} has shape {}, not {}", part.name,
                           to_text(results[i].shape), to_text(part.shape));
    return std::nullopt;
  }
  return flattened(results);
}

double Map::hidden_size(const Vector& x) const {
  double most = 0;
  for (size_t i = 0; i < first_values_.size(); ++i) {
    // A large output is most often a long sum, whose size says nothing about one of its terms.
    const double size = std::min(1.0, std::abs(first_values_[i]));
    most = std::max(most, std::abs(x[cotangents().begin + i]) * size);
  }
  return most;
}

double Random::weight() {
  const uint64_t bits = bits_();
  return (0.5 + static_cast<double>(bits >> 12) * 0x1p-53) * ((bits & 1) != 0 ? 1 : -1);
}

Vector Random::cotangent(const Vector& y) {
  Vector u(y.size());
  for (size_t i = 0; i < y.size(); ++i) {
    const double drawn = round_to(DType::kBF16, 1.75 * weight());
    // A backward pass that drops the sign of its cotangent must show, also for a lone output.
    if (std::isfinite(y[i])) u[i] = i == 0 ? -1.25 : drawn;
  }
  return u;
}

Vector Random::near(const Vector& x, const Parts& parts, double radius, double least) {
  Vector moved = x;
  for (const Part& part : parts) {
    for (size_t i = part.span.begin; i < part.span.end; ++i) {
      if (!std::isfinite(x[i])) continue;
      const double drawn = weight();
      // Magnitudes from a quarter up, so that the moves differ even in a type of few digits.
      const double move = radius * std::copysign(drawn * drawn, drawn);
      moved[i] =
          round_to(part.dtype, x[i] + move * (x[i] == 0 ? 1 : std::max(std::abs(x[i]), least)));
    }
  }
  return moved;
}

Vector isolate(Vector weights, Span span, const std::function<double(const Vector&)>& score) {
  while (span.size() > 1) {
    Vector lower = without(weights, span.upper());
    Vector upper = without(weights, span.lower());
    const bool is_lower =
        largest(upper, span) == 0 || (largest(lower, span) != 0 && score(lower) >= score(upper));
    weights = std::move(is_lower ? lower : upper);
    span = is_lower ? span.lower() : span.upper();
  }
  return weights;
}

Vector with_ones(Vector weights, Span span) {
  for (size_t i = span.begin; i < span.end; ++i) weights[i] = weights[i] != 0 ? 1 : 0;
  return weights;
}

}  // namespace gradfuzz::black_box
