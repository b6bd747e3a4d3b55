#include "oracles/function/description.h"

#include <fmt/format.h>

namespace gradfuzz::black_box {
namespace {

/// Names the sum of the span's elements with these weights. If that is one element, it is `place`.
std::string weighted(const Vector& weights, Span span, const Parts& parts,
                     std::optional<Place>& place, std::string_view all = "outputs") {
  const Vector used = is_nonzero(weights[span]);
  if (sum(used) != 1) {
    const bool is_plain = largest(weights[span] - used) == 0;
    return fmt::format("{} of the {}", is_plain ? "the sum" : "a weighted sum", all);
  }
  const size_t lone = span.begin + argmax(used);
  place = place_of(parts, lone);
  const double weight = weights.at(lone);
  return weight == 1 ? text_of(*place) : fmt::format("{} * {}", weight, text_of(*place));
}

std::string moved(const Parts& parts, Span span) {
  std::string first = text_of(place_of(parts, span.begin));
  if (span.size() == 1) return first;
  return fmt::format("{} to {}, along a random direction", first,
                     to_text(place_of(parts, span.end - 1).element));
}

std::string text_of(std::string_view heading, std::string_view subject, const Evidence& evidence,
                    std::string_view where) {
  return fmt::format("{}\n  {}\n  is {}, and should be {}{}.\n  {}", heading, subject,
                     black_box::text_of(evidence.actual), black_box::text_of(evidence.expected),
                     where, evidence.grounds);
}

}  // namespace

std::string text_of(const Place& place) {
  return place.element.empty() ? place.tensor
                               : fmt::format("{} at {}", place.tensor, to_text(place.element));
}

std::string text_of(double number) {
  return fmt::format("{:.9g}", std::isnan(number) ? NAN : number);
}

Description describe_derivative(const Map& map, const Evidence& evidence,
                                std::string_view heading) {
  Mismatch mismatch{.order = map.order(), .actual = evidence.actual, .expected = evidence.expected};
  const Span span = evidence.elements;
  const Place place = place_of(map.inputs(), span.begin);
  const std::string by = moved(map.inputs(), span);
  const bool is_by_input = map.order() == 1 || span.begin < map.cotangents().begin;
  std::string subject;
  if (map.order() == 1) {
    subject =
        fmt::format("d({}) / d({})",
                    weighted(evidence.u, evidence.u.all(), map.outputs(), mismatch.output), by);
  } else {
    std::optional<Place> first;
    const std::string inner =
        weighted(evidence.u, evidence.u.all(), map.outputs(), first, "inputs");
    if (first) mismatch.inputs.push_back(*first);
    subject =
        is_by_input
            ? fmt::format("d2({}) / d({}) d({})",
                          weighted(evidence.x, map.cotangents(), map.inputs(), mismatch.output),
                          inner, by)
            : fmt::format("d(gradient for {}) / d(cotangent of {})", inner, by);
  }
  std::string where;
  if (is_by_input) {
    mismatch.inputs.push_back(place);
    if (span.size() == 1)
      where = fmt::format(", where {} is {}", text_of(place), text_of(evidence.x.at(span.begin)));
  } else {
    mismatch.output = place;
  }
  return {text_of(fmt::format("{} (order {})", heading, map.order()), subject, evidence, where),
          mismatch};
}

Description describe_value(const Map& map, const Evidence& evidence, std::string_view heading) {
  const Place place = place_of(map.outputs(), evidence.elements.begin);
  return {text_of(heading, text_of(place), evidence, ""),
          {0, place, {}, evidence.actual, evidence.expected}};
}

}  // namespace gradfuzz::black_box
