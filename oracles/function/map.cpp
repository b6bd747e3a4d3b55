#include "oracles/function/map.h"

#include <fmt/format.h>

#include <algorithm>

namespace gradfuzz::black_box {
namespace {

using Kind = Request::Kind;

Vector without(const Vector& weights, Span span) {
  return replaced(weights, span, weights.arithmetic().full(span.size(), 0));
}

Vector in_proportion(const Vector& weights, const Vector& x, double least) {
  const Vector size = least == 0 ? abs(x) : maximum(abs(x), least);
  return finite_or((least == 1 ? size : where(x, size, 1.0)) * weights, 0);
}

}  // namespace

void append(Parts& parts, Part part) {
  size_t size = 1;
  for (const int64_t length : part.shape) size *= static_cast<size_t>(length);
  part.span = {size_of(parts), size_of(parts) + size};
  parts.push_back(std::move(part));
}

size_t size_of(const Parts& parts) { return parts.empty() ? 0 : parts.back().span.end; }

const Part& part_at(const Parts& parts, size_t element) {
  return *std::ranges::find_if(parts, [&](const Part& part) { return element < part.span.end; });
}

Place place_of(const Parts& parts, size_t element) {
  const Part& part = part_at(parts, element);
  Place place{part.name, unravel(static_cast<int64_t>(element - part.span.begin), part.shape)};
  if (part.is_complex) {
    place.tensor += place.element.back() == 0 ? ".real" : ".imag";
    place.element.pop_back();
  }
  return place;
}

DType narrowest(const Parts& parts, DType start) {
  for (const Part& part : parts) {
    if (epsilon_of(part.dtype) > epsilon_of(start)) start = part.dtype;
  }
  return start;
}

Vector rounded(const Vector& vector, const Parts& parts) {
  const DType dtype = narrowest(parts);
  if (std::ranges::all_of(parts, [&](const Part& part) { return part.dtype == dtype; }))
    return round_to(dtype, vector);
  std::vector<Vector> pieces;
  for (const Part& part : parts) pieces.push_back(round_to(part.dtype, vector[part.span]));
  return join(pieces);
}

Vector where_differentiable(Vector vector, const Parts& parts) {
  for (const Part& part : parts) {
    if (!part.is_differentiable) vector = without(vector, part.span);
  }
  return vector;
}

Map::Map(Subject& subject, Request base, Parts inputs, Parts outputs)
    : subject_(&subject),
      base_(std::move(base)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {}

Map Map::differentiated(const Vector& y) const {
  Map map(*subject_, base_, inputs_, inputs_);
  for (const Part& part : outputs_) append(map.inputs_, part);
  map.order_ = 2;
  // A large output is most often a long sum, whose size says nothing about one of its terms.
  map.first_sizes_ = minimum(abs(y), 1.0);
  return map;
}

std::optional<Vector> Map::values(const Vector& x) {
  const size_t size = size_of(outputs_);
  if (order_ == 1) return elements(Kind::kValues, {x}, size);
  return elements(Kind::kGradient, {x[{0, size}], x[cotangents()]}, size);
}

std::optional<Vector> Map::gradient(const Vector& x, const Vector& u) {
  if (order_ == 1) return elements(Kind::kGradient, {x, u}, x.size());
  return elements(Kind::kSecond, {x[u.all()], x[cotangents()], u}, x.size());
}

std::optional<Vector> Map::tangent(const Vector& x, const Vector& v) {
  return elements(Kind::kTangent, {x, v}, size_of(outputs_));
}

std::optional<Answer> Map::observe(Situation situation, std::vector<Vector> vectors) {
  const bool has_values = situation.kind == Situation::Kind::kPoisoned;
  Request request = base_;
  request.kind = Kind::kGradient;
  request.situation = std::move(situation);
  request.vectors = std::move(vectors);
  return attempt(request, size_of(inputs_) + (has_values ? size_of(outputs_) : 0));
}

std::optional<Vector> Map::elements(Kind kind, std::vector<Vector> vectors, size_t expected) {
  Request request = base_;
  request.kind = kind;
  request.vectors = std::move(vectors);
  const std::optional<Answer> answer = attempt(request, expected);
  return answer ? std::optional(answer->elements) : std::nullopt;
}

std::optional<Answer> Map::attempt(const Request& request, size_t expected) try {
  trouble_.clear();
  has_refused_ = false;
  std::optional<Answer> answer = subject_->answer(request);
  if (!answer || answer->elements.size() == expected) return answer;
  trouble_ = fmt::format("its results have {} elements, and should have {}",
                         answer->elements.size(), expected);
  return std::nullopt;
} catch (const Raised& raised) {
  trouble_ = raised.what();
  has_refused_ = dynamic_cast<const Refused*>(&raised) != nullptr;
  return std::nullopt;
}

double Map::hidden_size(const Vector& x) const {
  return order_ == 1 ? 0 : largest(x[cotangents()] * first_sizes_);
}

Vector Random::cotangent(const Vector& y, const Parts& parts) {
  Vector u = round_to(DType::kBF16, weights(y) * 1.75);
  // A backward pass that drops the sign of its cotangent must show, also for a lone output.
  if (u.size() > 0 && u.size() < kLarge) u = replaced(u, {0, 1}, u.arithmetic().full(1, -1.25));
  return where_differentiable(all_finite(y) ? u : u * is_finite(y), parts);
}

Vector Random::steps(const Vector& x, double least) { return in_proportion(weights(x), x, least); }

Vector Random::near(const Vector& x, const Parts& parts, double radius) {
  const Vector drawn = weights(x);
  // Magnitudes from a quarter up, so that the moves differ even in a type of few digits.
  const Vector move = in_proportion(drawn * abs(drawn), x, 0);
  return rounded(add(x, where_differentiable(move, parts), radius), parts);
}

Vector isolate(Vector weights, Span span, const std::function<double(const Vector&)>& score) {
  while (span.size() > 1) {
    Vector lower = without(weights, span.upper());
    Vector upper = without(weights, span.lower());
    const bool is_lower =
        largest(upper[span]) == 0 || (largest(lower[span]) != 0 && score(lower) >= score(upper));
    weights = std::move(is_lower ? lower : upper);
    span = is_lower ? span.lower() : span.upper();
  }
  return weights;
}

Vector with_ones(const Vector& weights, Span span) {
  return replaced(weights, span, is_nonzero(weights[span]));
}

}  // namespace gradfuzz::black_box
