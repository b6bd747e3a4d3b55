#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "oracles/function/line.h"

namespace gradfuzz::black_box {
namespace {

using enum Reading::Kind;

/// A line that cannot see an error of this share has compared nothing.
constexpr double kCoarsest = 0.05;
/// For each input, to part its kinks and blurred elements from the rest.
constexpr int kMostLines = 40;
constexpr int kLinesToLocate = 8;
constexpr int kNeighbours = 8;

/// An error below this share of a derivative is of no account to a user of that type. It leaves
/// room for a constant or a series that is only as long as float32 needs.
double negligible_share(DType given) {
  if (given == DType::kF64) return 1e-6;
  return std::max(3e-5, 2 * epsilon_of(given));
}

Vector scaled(Vector vector, double factor) {
  for (double& element : vector) element *= factor;
  return vector;
}

double weighted_size(const Site& site) {
  Norm size;
  for (size_t j = 0; j < site.u.size(); ++j) size.add(site.u[j] * site.y[j]);
  return size.value();
}

class DifferenceCheck {
 public:
  DifferenceCheck(Map& map, Site site, DType given, Random& random)
      : map_(map), site_(std::move(site)), given_(given), dtype_(map.dtype()), random_(random) {
    if (dtype_ == DType::kF64 && rounds_as_float32()) dtype_ = DType::kF32;
    steps_ = draw_steps(1);
    relative_steps_ = draw_steps(0);
  }

  Tally judge(Span input) {
    Tally tally;
    std::deque<Span> waiting = {input};
    int lines = kMostLines;
    bool may_fail = true;
    for (; !waiting.empty() && !tally.wrong; waiting.pop_front()) {
      const Span span = waiting.front();
      const Probe probe = best_probe(span);
      const Reading& reading = probe.reading;
      // A line that moves few elements may cross no step of a staircase inside the function. One
      // that moves them all crosses many, and in a narrow type that is often what blurs it.
      if (span.size() == input.size()) {
        may_fail = dtype_ == DType::kF64 || (reading.kind != kAgrees && reading.kind != kUnsettled);
      }
      // In 16 bits every step of the function is a staircase, so differences can only raise a
      // doubt.
      if (reading.kind == kDisagrees && may_fail && !is_16_bit(dtype_)) {
        tally.wrong = locate(probe);
        lines -= kLinesToLocate;
      }
      if (probe.resolution <= kCoarsest) {
        tally.compared += span.size();
        tally.resolution = std::max(tally.resolution, probe.resolution);
      } else if (span.size() > 1 && lines > 0) {
        waiting.insert(waiting.end(), {span.lower(), span.upper()});
        // Halving isolates a kink, but seldom sharpens what rounding blurs.
        lines -= reading.kind == kKink || reading.kind == kUndefined ? 2 : 6;
      } else if (reading.kind == kKink || reading.kind == kUndefined ||
                 (reading.kind == kDisagrees && is_singular(site_, probe.direction, reading))) {
        tally.kinks += 1;
        tally.unresolved += span.size() - 1;
      } else {
        tally.unresolved += span.size();
        if (reading.kind == kDisagrees) tally.doubtful = evidence(site_, probe.direction, reading);
      }
    }
    return tally;
  }

 private:
  struct Probe {
    Direction direction;
    Reading reading;
    double resolution;
  };

  /// A gradient is linear in its cotangent, so scaling that shows nothing but its rounding.
  bool rounds_as_float32() {
    constexpr double kFactor = 1.000'123'456'789;
    const std::optional<Vector> g = map_.gradient(site_.x, scaled(site_.u, kFactor));
    if (!g) return false;
    Norm change;
    Norm size;
    for (size_t i = 0; i < g->size(); ++i) {
      change.add((*g)[i] / kFactor - site_.g[i]);
      size.add(site_.g[i]);
    }
    // A gradient that cancels to nothing is all rounding, in any type.
    const double terms = weighted_size(site_) + map_.hidden_size(site_.x);
    return change.value() > 0x1p-36 * size.value() + 0x1p-48 * terms;
  }

  /// In proportion to each element, but to no less than `least`.
  Vector draw_steps(double least) {
    Vector steps = site_.x;
    for (double& step : steps) {
      const double unit = step == 0 ? 1 : std::max(std::abs(step), least);
      step = std::isfinite(step) ? unit * random_.weight() : 0;
    }
    return steps;
  }

  Probe probe_along(Direction direction) {
    Line line(map_, site_, direction, dtype_);
    const Reading reading = line.read();
    if (reading.kind == kKink || reading.kind == kUndefined || !std::isfinite(reading.claim)) {
      return {direction, reading, INFINITY};
    }
    // A slope of next to nothing, as of tanh at 20, is measured against the function's value.
    const double value = weighted_size(site_) + map_.hidden_size(site_.x) * largest(site_.u);
    const double size = std::max(line.claim_size(), 0.01 * value);
    const double blur = std::max(kWideMargin * reading.window.error(), reading.gap());
    const bool is_nothing = reading.window.flat && reading.claim == 0;
    return {direction, reading,
            is_nothing ? (blur <= kCoarsest * size ? blur / size : 0) : blur / size};
  }

  Probe best_probe(Span span) {
    const Probe usual = probe_along({span, &steps_});
    if (usual.resolution <= kCoarsest || usual.reading.kind == kDisagrees) return usual;
    const auto is_small = [](double x) { return x != 0 && std::abs(x) < 0.125; };
    if (std::none_of(&site_.x[span.begin], &site_.x[span.begin] + span.size(), is_small)) {
      return usual;
    }
    const Probe relative = probe_along({span, &relative_steps_});
    if (relative.resolution <= kCoarsest) return relative;
    // Short steps may miss a staircase that the usual ones climbed.
    const bool is_backed = usual.reading.kind == kAgrees && usual.resolution < 2;
    return relative.reading.kind == kDisagrees && !is_backed ? relative : usual;
  }

  std::optional<Site> site_at(Vector x, Vector u) {
    std::optional<Vector> y = x == site_.x ? site_.y : map_.values(x);
    std::optional<Vector> g = map_.gradient(x, u);
    if (!y || !g) return std::nullopt;
    return Site{std::move(x), std::move(*y), std::move(u), std::move(*g)};
  }

  /// By how many errors one window misses the claim: cheap, and enough to steer a bisection.
  double score(const std::optional<Site>& site, Direction direction, int level) {
    if (!site) return 0;
    Line line(map_, *site, direction, dtype_);
    const std::optional<Window> window = line.window_at(level);
    if (!window) return 0;
    // A NaN comes first, and of two, the one with a slope to show beside it.
    if (!std::isfinite(line.claim())) return 1e100 * (1 + std::abs(window->slope));
    return std::abs(line.claim() - window->slope) / window->error();
  }

  /// The simplest form of a suspect that still convicts: one element of the Jacobian, if it can.
  std::optional<Evidence> locate(const Probe& probe) {
    const int level = probe.reading.window.level;
    const std::optional<Site> whole = site_;
    Direction one = probe.direction;
    while (one.span.size() > 1) {
      const Direction lower{one.span.lower(), one.steps};
      const Direction upper{one.span.upper(), one.steps};
      one = score(whole, lower, level) >= score(whole, upper, level) ? lower : upper;
    }
    // A zero in the cotangent could itself make a NaN, from an infinite local derivative.
    const bool is_finite = std::isfinite(probe.reading.claim);
    if (!is_finite && !confirm(whole, one)) return std::nullopt;

    const Span outputs{0, site_.u.size()};
    const Vector lone = isolate(
        site_.u, outputs, [&](const Vector& u) { return score(site_at(site_.x, u), one, level); });
    for (const Vector& u : {with_ones(lone, outputs), lone, site_.u}) {
      const std::optional<Evidence> found = confirm(site_at(site_.x, u), one);
      if (!found || std::isfinite(found->actual) != is_finite) continue;
      return map_.order() == 2 ? with_plain_cotangent(*found, one, level) : found;
    }
    return probe.direction.span.size() > 1 ? confirm_together(probe.direction) : std::nullopt;
  }

  Evidence with_plain_cotangent(const Evidence& found, Direction one, int level) {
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
  std::optional<Evidence> confirm_together(Direction direction) {
    for (int i = 0; i < 2; ++i) {
      const Vector steps = draw_steps(1);
      if (!confirm(site_, {direction.span, &steps})) return std::nullopt;
    }
    return confirm(site_, direction);
  }

  std::optional<Evidence> confirm(const std::optional<Site>& site, Direction direction) {
    if (!site) return std::nullopt;
    const Reading reading = Line(map_, *site, direction, dtype_).read();
    if (reading.kind != kDisagrees) return std::nullopt;
    Evidence found = evidence(*site, direction, reading);
    if (!std::isfinite(reading.claim)) {
      return is_singular(*site, direction, reading) ? std::nullopt : std::optional(found);
    }
    if (reading.gap() <= excusable(*site, direction, reading)) return std::nullopt;

    const auto neighbours_claim = [&](double slope, double radius) {
      const std::vector<Vector> gradients = gradients_around(*site, radius);
      return !gradients.empty() && std::ranges::all_of(gradients, [&](const Vector& g) {
        return std::abs(direction.along(g) - slope) <= reading.gap() / 8;
      });
    };
    // Rounding in the claim changes with the last digits of the point, and a wrong rule does not.
    if (neighbours_claim(reading.claim, std::pow(epsilon_of(dtype_), 0.8))) return found;
    // At second order, what is wrong at one point alone is mostly a squared kink, as in abs(x)².
    if (map_.order() == 2 || reading.gap() <= faint(*site, direction) ||
        slopes_part(*site, direction, reading) ||
        !neighbours_claim(reading.window.slope, farther())) {
      return std::nullopt;
    }
    found.grounds +=
        " It is right at points nearby, so look for a special case at this value, or for kinks"
        " that cancel, as in relu(x) - relu(-x).";
    return found;
  }

  /// A gap that may be real, and is still no fault.
  double excusable(const Site& site, Direction direction, const Reading& reading) const {
    const double size = std::max(std::abs(reading.claim), std::abs(reading.window.slope));
    const double reach = largest(*direction.steps, direction.span);
    // Later steps of the function magnify the rounding of a slope such as 1 - y².
    const double epsilon = epsilon_of(dtype_);
    const double hidden = map_.hidden_size(site.x) * largest(site.u) * reach;
    return negligible_share(given_) * size +
           std::min(size / 4, 8 * std::min(epsilon_of(given_), epsilon_of(DType::kF32)) *
                                  weighted_size(site)) +
           std::min(4096 * epsilon, std::sqrt(epsilon)) * hidden +
           (reading.window.flat ? faint(site, direction) : 0);
  }

  /// Where nothing gives a scale, a slope below this may be the rounding of numbers near 1.
  double faint(const Site& site, Direction direction) const {
    return std::pow(epsilon_of(dtype_), 2.0 / 3) * largest(site.u) *
           largest(*direction.steps, direction.span);
  }

  /// Far enough for a formula that cancels at a special value to have some digits again.
  double farther() const { return std::pow(epsilon_of(dtype_), 0.25); }

  /// The cotangent is scaled too, and back, so that the backward pass rounds anew.
  std::vector<Vector> gradients_around(const Site& site, double radius) {
    std::vector<Vector> gradients;
    for (int i = 0; i < kNeighbours; ++i) {
      const double factor = 1 + random_.weight() / 64;
      std::optional<Vector> g =
          map_.gradient(random_.near(site.x, map_.inputs(), radius), scaled(site.u, factor));
      if (g) gradients.push_back(scaled(std::move(*g), 1 / factor));
    }
    return gradients;
  }

  /// Whether the gradient has different limits around the point. The median of three equal numbers
  /// is straight along every line, and this is all that shows its kink.
  bool slopes_part(const Site& site, Direction direction, const Reading& reading) {
    Vector least(site.x.size(), INFINITY);
    Vector most(site.x.size(), -INFINITY);
    for (const Vector& g : gradients_around(site, farther())) {
      std::ranges::transform(least, g, least.begin(),
                             [](double a, double b) { return std::fmin(a, b); });
      std::ranges::transform(most, g, most.begin(),
                             [](double a, double b) { return std::fmax(a, b); });
    }
    // A jump in any element may explain a gap of its size, but a NaN only in its own.
    const bool has_gap = std::isfinite(reading.claim);
    const Span span = has_gap ? Span{0, site.x.size()} : direction.span;
    const double notable = has_gap ? reading.gap() / (4 * largest(*direction.steps, direction.span))
                                   : 16 * farther() * largest(site.u);
    for (size_t i = span.begin; i < span.end; ++i) {
      const double size = std::max(std::abs(least[i]), std::abs(most[i]));
      if (most[i] - least[i] > std::max(size / 4, notable)) return true;
    }
    return false;
  }

  /// Also beside an infinite slope, as of sqrt at 0, which spreads NaN through the second order.
  bool is_singular(const Site& site, Direction direction, const Reading& reading) {
    const auto is_finite = [](double value) { return std::isfinite(value); };
    return (!is_finite(reading.claim) && !std::ranges::all_of(site.y, is_finite)) ||
           slopes_part(site, direction, reading);
  }

  Evidence evidence(const Site& site, Direction direction, const Reading& reading) const {
    const bool is_one = direction.span.size() == 1;
    const double step = is_one ? (*direction.steps)[direction.span.begin] : 1;
    return {site.x,
            site.u,
            direction.span,
            is_one ? site.g[direction.span.begin] : reading.claim,
            reading.window.slope / step + 0.0,
            fmt::format("Finite differences in {} give that to within {:.1g}.",
                        name_of(map_.dtype()), reading.window.error() / std::abs(step))};
  }

  Map& map_;
  Site site_;
  DType given_;
  DType dtype_;
  Random& random_;
  Vector steps_;
  Vector relative_steps_;
};

}  // namespace

std::vector<Tally> judge_by_differences(Map& map, const Vector& x, DType given, Random& random) {
  const std::optional<Vector> y = map.values(x);
  if (!y) return {};
  const Vector u = random.cotangent(*y);
  const std::optional<Vector> g = map.gradient(x, u);
  if (!g) return {};

  DifferenceCheck check(map, {x, *y, u, *g}, given, random);
  std::vector<Tally> tallies;
  for (const Part& input : map.inputs()) {
    Tally& tally = tallies.emplace_back();
    if (largest(u) == 0) {
      tally.unresolved = input.span.size();
    } else if (input.span.size() > 0) {
      tally = check.judge(input.span);
    }
    if (tally.wrong) break;
  }
  return tallies;
}

}  // namespace gradfuzz::black_box
