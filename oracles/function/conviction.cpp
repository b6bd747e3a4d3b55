#include "oracles/function/conviction.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/function/precision.h"

namespace gradfuzz::black_box {
namespace {

using enum Reading::Kind;

constexpr int kNeighbours = 8;
constexpr int kNeighboursIfLarge = 3;
/// `spot` tries to keep one in so many elements at each turn.
constexpr size_t kLeap = 128;

}  // namespace

std::optional<Site> Conviction::site_at(Vector x, Vector u) {
  std::optional<Vector> y = x.storage() == site_.x.storage() ? site_.y : map_.values(x);
  std::optional<Vector> g = map_.gradient(x, u);
  if (!y || !g) return std::nullopt;
  return Site{std::move(x), std::move(*y), std::move(u), std::move(*g)};
}

/// By how many errors one window misses the claim: cheap, and enough to steer a bisection.
double Conviction::score(const std::optional<Site>& site, const Direction& direction, int level) {
  if (!site) return 0;
  Line line(map_, *site, direction, dtype_);
  const std::optional<Window> window = line.window_at(level);
  if (!window) return 0;
  // A NaN comes first, and of two, the one with a slope to show beside it.
  if (!std::isfinite(line.claim())) return 1e100 * (1 + std::abs(window->slope));
  return std::abs(line.claim() - window->slope) / window->error();
}

std::optional<Evidence> Conviction::locate(const Direction& direction, const Reading& reading) {
  const int level = reading.window.level;
  const std::optional<Site> whole = site_;
  Direction one = direction;
  while (one.span.size() > 1) {
    const Direction lower{one.span.lower(), one.steps};
    const Direction upper{one.span.upper(), one.steps};
    one = score(whole, lower, level) >= score(whole, upper, level) ? lower : upper;
  }
  // A zero in the cotangent could itself make a NaN, from an infinite local derivative.
  const bool is_finite = std::isfinite(reading.claim);
  if (!is_finite && !confirm(whole, one)) return std::nullopt;

  const Span outputs = site_.u.all();
  const Vector lone = isolate(
      site_.u, outputs, [&](const Vector& u) { return score(site_at(site_.x, u), one, level); });
  for (const Vector& u : {with_ones(lone, outputs), lone, site_.u}) {
    const std::optional<Evidence> found = confirm(site_at(site_.x, u), one);
    if (!found || std::isfinite(found->actual) != is_finite) continue;
    return map_.order() == 2 ? with_plain_cotangent(*found, one, level) : found;
  }
  return direction.span.size() > 1 ? confirm_together(direction) : std::nullopt;
}

std::optional<Evidence> Conviction::spot(Direction direction, double step) {
  std::optional<Vector> change;
  const auto gap_along = [&](const Direction& along) {
    change = central_difference(map_, site_.x, along, step);
    return change ? along.along(site_.g) - dot(*change, site_.u) / (2 * step) : NAN;
  };
  double gap = gap_along(direction);
  while (direction.span.size() > 1 && std::isfinite(gap)) {
    // With steps that grow along the span, a lone wrong element's gap grows by its position.
    const Span span = direction.span;
    const auto size = static_cast<double>(span.size());
    const Vector growing = direction.steps[span] * (site_.x.arithmetic().ramp(span.size()) / size);
    const double position =
        size * gap_along({span, replaced(direction.steps, span, growing)}) / gap;
    if (!std::isfinite(position)) return std::nullopt;
    const size_t middle =
        span.begin + static_cast<size_t>(std::clamp(position + 0.5, 0.0, size - 1));
    const size_t reach = span.size() / (2 * kLeap);
    direction.span = {std::max(middle, span.begin + reach) - reach,
                      std::min(middle + reach + 1, span.end)};
    double kept = gap_along(direction);
    // Errors all over the span leave about one over the root of the leap.
    if (!(std::abs(kept) > std::abs(gap) / kLeap)) {
      direction.span = span.lower();
      kept = gap_along(direction);
      if (std::abs(kept) < std::abs(gap - kept)) {
        direction.span = span.upper();
        kept = gap_along(direction);
      }
    }
    gap = kept;
  }
  if (!std::isfinite(gap)) return std::nullopt;

  const size_t output = argmax(finite_or(abs(weigh(*change, site_.u)), 0));
  const Span lone{output, output + 1};
  std::optional<Site> site = site_at(site_.x, only(filled_like(site_.u, 1), lone));
  if (site) site->focus = lone;
  const std::optional<Evidence> found = confirm(site, direction);
  return found ? found : confirm(site_, direction);
}

std::optional<Evidence> Conviction::confirm_not_finite(const Direction& one) {
  const Reading reading = Line(map_, site_, one, dtype_).read();
  if (reading.kind == kKink || reading.kind == kUndefined) return std::nullopt;
  const double most = std::abs(reading.window.slope) + kWideMargin * reading.window.error();
  const DType own = part_at(map_.inputs(), one.span.begin).dtype;
  const bool is_in_range = std::isfinite(gradfuzz::round_to(own, 16 * most / one.reach()));
  if (!is_in_range || is_singular(site_, one, reading)) return std::nullopt;
  return evidence(site_, one, reading);
}

Evidence Conviction::with_plain_cotangent(const Evidence& found, const Direction& one, int level) {
  const Span span = map_.cotangents();
  if (one.span.begin >= span.begin) return found;
  const Vector lone = isolate(
      found.x, span, [&](const Vector& x) { return score(site_at(x, found.u), one, level); });
  for (const Vector& x : {with_ones(lone, span), with_ones(found.x, span), lone}) {
    const std::optional<Evidence> plain = confirm(site_at(x, found.u), one);
    if (plain && std::isfinite(plain->actual) == std::isfinite(found.actual)) return *plain;
  }
  return found;
}

/// In a long sum, rounding may hide each element's error and not that of all. Kinks may cancel
/// along one direction, so it takes three.
std::optional<Evidence> Conviction::confirm_together(const Direction& direction) {
  for (int i = 0; i < 2; ++i) {
    if (!confirm(site_, {direction.span, random_.steps(site_.x, 1)})) return std::nullopt;
  }
  return confirm(site_, direction);
}

std::optional<Evidence> Conviction::confirm(const std::optional<Site>& site,
                                            const Direction& direction) {
  if (!site) return std::nullopt;
  const Reading reading = Line(map_, *site, direction, dtype_).read();
  if (reading.kind != kDisagrees) return std::nullopt;
  Evidence found = evidence(*site, direction, reading);
  if (!std::isfinite(reading.claim)) {
    return is_singular(*site, direction, reading) ? std::nullopt : std::optional(found);
  }
  if (reading.gap() <= excusable(*site, direction, reading)) return std::nullopt;

  const auto neighbours_claim = [&](double slope, double radius, const Parts& moved) {
    const std::vector<Vector> gradients = gradients_around(*site, radius, moved);
    return !gradients.empty() && std::ranges::all_of(gradients, [&](const Vector& g) {
      return std::abs(direction.along(g) - slope) <= reading.gap() / 8;
    });
  };
  // Rounding in the claim changes with the last digits of the point, and a wrong rule does not.
  // A zero moves farther than its last digits, to where a special case for it no longer applies.
  const double last_digits = std::pow(epsilon_of(dtype_), 0.8);
  if (neighbours_claim(reading.claim, last_digits, without_labels(*site, direction))) return found;
  if (reading.gap() <= faint(*site, direction) || slopes_part(*site, direction, reading) ||
      !neighbours_claim(reading.window.slope, farther(), map_.inputs())) {
    return std::nullopt;
  }
  found.grounds +=
      " It is right at points nearby, so look for a special case at this value, or for kinks"
      " that cancel, as in relu(x) - relu(-x).";
  return found;
}

/// A gap that may be real, and is still no fault.
double Conviction::excusable(const Site& site, const Direction& direction,
                             const Reading& reading) const {
  const double size = std::max(std::abs(reading.claim), std::abs(reading.window.slope));
  // Later steps of the function magnify the rounding of a slope such as 1 - y².
  const double epsilon = epsilon_of(dtype_);
  const double hidden = map_.hidden_size(site.x) * largest(site.u) * direction.reach();
  const double of_value = 8 * std::min(epsilon_of(lenience_.given), epsilon_of(DType::kF32));
  return lenience_.share() * size + std::min(size / 4, of_value * weighted_size(site)) +
         std::min(4096 * epsilon, std::sqrt(epsilon)) * hidden +
         (reading.window.flat ? faint(site, direction) : 0);
}

/// Where nothing gives a scale, a slope below this may be the rounding of numbers near 1.
double Conviction::faint(const Site& site, const Direction& direction) const {
  return std::pow(epsilon_of(dtype_), 2.0 / 3) * largest(site.u) * direction.reach();
}

/// Far enough for a formula that cancels at a special value to have some digits again.
double Conviction::farther() const { return std::pow(epsilon_of(dtype_), 0.25); }

/// The inputs, with those that hold only signs or labels marked so that they stay where they are.
Parts Conviction::without_labels(const Site& site, const Direction& direction) const {
  Parts parts = map_.inputs();
  const Part& judged = part_at(parts, direction.span.begin);
  for (Part& part : parts) {
    const Vector x = site.x[part.span];
    part.is_differentiable &= &part == &judged || !are_whole(x) || largest(x) == 0;
  }
  return parts;
}

/// The cotangent is scaled too, and back, so that the backward pass rounds anew.
std::vector<Vector> Conviction::gradients_around(const Site& site, double radius,
                                                 const Parts& moved) {
  std::vector<Vector> gradients;
  for (int i = site.x.size() < kLarge ? kNeighbours : kNeighboursIfLarge; i > 0; --i) {
    const double factor = 1 + random_.weight() / 64;
    const std::optional<Vector> g =
        map_.gradient(random_.near(site.x, moved, radius), site.u * factor);
    if (g) gradients.push_back(*g / factor);
  }
  return gradients;
}

/// Whether the gradient has different limits around the point. The median of three equal numbers
/// is straight along every line, and this is all that shows its kink.
bool Conviction::slopes_part(const Site& site, const Direction& direction, const Reading& reading) {
  // A jump in any element may explain a gap of its size, but a NaN only in its own.
  const bool has_gap = std::isfinite(reading.claim);
  const Span span = has_gap ? site.x.all() : direction.span;
  Vector least = filled_like(site.x[span], INFINITY);
  Vector most = least * -1.0;
  for (const Vector& around : gradients_around(site, farther(), map_.inputs())) {
    const Vector g = around[span];
    least = where(greater(least, g), g, least);
    most = where(greater(g, most), g, most);
  }
  const double notable =
      has_gap ? reading.gap() / (4 * direction.reach()) : 16 * farther() * largest(site.u);
  const Vector size = maximum(abs(least), abs(most));
  return sum(greater(most - least, maximum(size / 4.0, notable))) > 0;
}

bool Conviction::is_singular(const Site& site, const Direction& direction, const Reading& reading) {
  return (!std::isfinite(reading.claim) && !all_finite(site.y)) ||
         slopes_part(site, direction, reading);
}

Evidence Conviction::evidence(const Site& site, const Direction& direction,
                              const Reading& reading) const {
  const bool is_one = direction.span.size() == 1;
  const double step = is_one ? direction.steps.at(direction.span.begin) : 1;
  return {site.x,
          site.u,
          direction.span,
          is_one ? site.g.at(direction.span.begin) : reading.claim,
          reading.window.slope / step + 0.0,
          fmt::format("Finite differences in {} give that to within {:.1g}.", name_of(map_.dtype()),
                      reading.window.error() / std::abs(step))};
}

}  // namespace gradfuzz::black_box
