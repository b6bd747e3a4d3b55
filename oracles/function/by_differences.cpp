#include "oracles/function/by_differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "oracles/function/conviction.h"
#include "oracles/function/precision.h"

namespace gradfuzz::black_box {
namespace {

using enum Reading::Kind;

/// A line that cannot see an error of this share has compared nothing.
constexpr double kCoarsest = 0.05;
/// For each input, to part its kinks and blurred elements from the rest.
constexpr int kMostLines = 40;
constexpr int kLinesToLocate = 8;
constexpr int kMostDraws = 8;
constexpr int kDirections = 6;
/// Some ten roundings of bfloat16.
constexpr double kMostLost = 0.04;

/// One central difference, and how close to the claim it must come to settle the matter.
struct Glance {
  double step;
  double share;
};
/// The first crosses the stairs of float32. The second seldom crosses a kink, even among millions.
constexpr Glance kInFloat64 = {0x1p-21, 0x1p-24};
constexpr Glance kBetweenKinks = {0x1p-28, 0x1p-20};
constexpr Glance kInFloat32 = {0x1p-8, 0x1p-14};
/// This crosses the stairs of 16 bits.
constexpr Glance kLong = {0x1p-5, 0.25};

class DifferenceCheck {
 public:
  DifferenceCheck(Map& map, const Site& site, Lenience lenience, Random& random)
      : map_(map),
        site_(site),
        lenience_(lenience),
        random_(random),
        precision_(map, site, random),
        steps_(random.steps(site.x, 1)) {}

  Tally judge(Span input) {
    const bool is_finite = all_finite(site_.g[input]);
    if (is_16_bit(map_.dtype())) {
      return is_finite ? by_integration(input, map_.dtype()) : by_infinity(input);
    }
    if (is_finite) draw_steps(input);
    std::optional<Tally> tally = is_finite ? at_a_glance(input) : std::nullopt;
    if (!tally && is_finite && precision_.has_16_bit_gradient(input))
      return with_coarse_gradient(input);
    if (!tally) tally = by_lines(input);
    if (tally->wrong || !is_finite) return *tally;
    if (2 * tally->unresolved > static_cast<int64_t>(input.size()) &&
        precision_.has_16_bit_values()) {
      const Tally coarse = by_integration(input, DType::kBF16);
      return coarse.wrong || coarse.compared > 0 ? coarse : *tally;
    }
    if (!(gap_share(input, kLong.step) <= kLong.share + 4 * lenience_.rtol))
      look_for_stairs(input, *tally);
    return *tally;
  }

 private:
  struct Probe {
    Direction direction;
    Reading reading;
    double resolution;
  };

  Conviction conviction() { return {map_, site_, precision_.dtype(), lenience_, random_}; }

  Tally by_integration(Span input, DType dtype) {
    return judge_by_integration(map_, site_, input, {dtype}, lenience_, random_);
  }

  /// If the values have more digits than the gradient, they show how many of those it has lost.
  Tally with_coarse_gradient(Span input) {
    const Vector x = random_.near(site_.x, map_.inputs(), 0x1p-6);
    const std::optional<Vector> g = map_.gradient(x, site_.u);
    Evidence worst{x, site_.u, input};
    double gap = 0;
    double unsteady = 0;
    double size = 0;
    for (int i = 0; i < kDirections && g; ++i) {
      const Direction direction{input, random_.steps(x, 0)};
      const auto slope_for = [&](double step) {
        const std::optional<Vector> change = central_difference(map_, x, direction, step);
        return change && largest(*change) > 0 ? dot(*change, site_.u) / (2 * step) : NAN;
      };
      const double claim = direction.along(*g);
      const double slope = slope_for(0x1p-12);
      gap = std::hypot(gap, claim - slope);
      // Values that round to 16 bits too have another slope over a step that crosses their stairs.
      unsteady = std::hypot(unsteady, slope - slope_for(0x1p-6));
      size = std::hypot(size, direction.size_along(*g));
      if (std::abs(claim - slope) <= std::abs(worst.actual - worst.expected)) continue;
      const double unit = input.size() == 1 ? direction.steps.at(input.begin) : 1;
      worst = {x, site_.u, input, claim / unit, slope / unit};
    }
    const double hidden = std::sqrt(kDirections) * weighted_size(site_);
    const double limit = (kMostLost + 2 * lenience_.rtol) * std::max(size, hidden / 2);
    if (!(gap > std::max(limit, kWideMargin * unsteady)) || map_.order() == 2)
      return by_integration(input, DType::kBF16);
    worst.grounds = fmt::format(
        "The backward pass rounds to 16 bits, and is off by {:.0f}% at a point within 2% of the "
        "inputs. A long sum should be added up in float32 at least.",
        100 * gap / size);
    return {.wrong = std::move(worst)};
  }

  Tally by_infinity(Span input) {
    const size_t element = input.begin + argmax(negated(is_finite(site_.g[input])));
    return {.unresolved = static_cast<int64_t>(input.size()),
            .wrong = conviction().confirm_not_finite({{element, element + 1}, steps_})};
  }

  /// A gradient that is off by a factor would hide along a direction where its terms cancel.
  void draw_steps(Span input) {
    for (int i = 0; i < kMostDraws; ++i) {
      const Direction direction{input, steps_};
      if (2 * std::abs(direction.along(site_.g)) >= direction.size_along(site_.g)) return;
      steps_ = replaced(steps_, input, random_.steps(site_.x[input], 1));
    }
  }

  /// How far one difference is from the claim, as a share of the claim's terms.
  double gap_share(Span input, double step) {
    const Direction direction{input, steps_};
    const std::optional<Vector> change = central_difference(map_, site_.x, direction, step);
    if (!change) return NAN;
    const double gap = std::abs(dot(*change, site_.u) / (2 * step) - direction.along(site_.g));
    return gap == 0 ? 0 : gap / direction.size_along(site_.g);
  }

  /// A difference needs no estimate of its error if it matches the claim to many digits.
  std::optional<Tally> at_a_glance(Span input) {
    // Short steps that change nothing do not back a zero.
    const bool is_zero = largest(site_.g[input]) == 0;
    double gap = NAN;
    const auto agrees = [&](Glance glance) -> std::optional<Tally> {
      gap = gap_share(input, glance.step);
      if (is_zero || !(gap <= glance.share + 2 * lenience_.rtol)) return std::nullopt;
      return Tally{.compared = static_cast<int64_t>(input.size()),
                   .resolution = 8 * glance.share + 4 * lenience_.rtol};
    };
    if (map_.dtype() == DType::kF64) {
      if (std::optional<Tally> tally = agrees(kInFloat64)) return tally;
    }
    const bool is_float64 = precision_.dtype() == DType::kF64;
    const bool is_large = input.size() >= kLarge;
    if (is_float64 && !is_large) return std::nullopt;
    const double first_gap = gap;
    const Glance glance = is_float64 ? kBetweenKinks : kInFloat32;
    if (std::optional<Tally> tally = agrees(glance)) return tally;
    if (!is_large || !(gap > 0)) return std::nullopt;
    // The gap that a wrong rule leaves does not depend on the step.
    const double again = is_float64 ? first_gap : gap_share(input, glance.step / 4);
    if (again != gap && !(std::abs(again - gap) < gap / 4)) return std::nullopt;
    if (precision_.has_16_bit_gradient(input)) return std::nullopt;
    std::optional<Evidence> wrong = conviction().spot({input, steps_}, glance.step);
    return wrong ? std::optional(Tally{.wrong = std::move(wrong)}) : std::nullopt;
  }

  /// A part of the function that rounds to 16 bits is flat for short steps, so these agree with a
  /// gradient that leaves it out. Such a gradient is right for a quantizer.
  void look_for_stairs(Span input, Tally& tally) {
    const std::optional<Evidence> found =
        judge_by_integration(map_, site_, input, {DType::kF16, 2 * kLong.step}, lenience_, random_)
            .wrong;
    if (!found) return;
    const Vector y = finite_or(weigh(site_.y, is_nonzero(site_.u)), 0);
    const auto is_all = [&](DType dtype) { return largest(round_to(dtype, y) - y) == 0; };
    const bool is_rounding = !are_whole(y) && (is_all(DType::kF16) || is_all(DType::kBF16) ||
                                               is_16_bit(lenience_.given));
    (is_rounding ? tally.wrong : tally.doubtful) = found;
  }

  Tally by_lines(Span input) {
    Tally tally;
    Conviction convict = conviction();
    std::deque<Span> waiting = {input};
    int lines = kMostLines;
    bool may_fail = true;
    for (; !waiting.empty() && !tally.wrong; waiting.pop_front()) {
      const Span span = waiting.front();
      const auto count = static_cast<int64_t>(span.size());
      const Probe probe = best_probe(span);
      const Reading& reading = probe.reading;
      // A line that moves few elements may cross no step of a staircase inside the function. One
      // that moves them all crosses many, and in a narrow type that is often what blurs it.
      if (span.size() == input.size()) {
        may_fail = precision_.dtype() == DType::kF64 ||
                   (reading.kind != kAgrees && reading.kind != kUnsettled);
      }
      if (reading.kind == kDisagrees && may_fail) {
        tally.wrong = convict.locate(probe.direction, reading);
        lines -= kLinesToLocate;
      }
      if (is_sharp(probe)) {
        tally.compared += count;
        tally.resolution = std::max(tally.resolution, probe.resolution);
      } else if (count > 1 && lines > 0) {
        waiting.insert(waiting.end(), {span.lower(), span.upper()});
        // Halving isolates a kink, but seldom sharpens what rounding blurs.
        lines -= reading.kind == kKink || reading.kind == kUndefined ? 2 : 6;
      } else if (reading.kind == kKink || reading.kind == kUndefined ||
                 (reading.kind == kDisagrees &&
                  convict.is_singular(site_, probe.direction, reading))) {
        tally.kinks += 1;
        tally.unresolved += count - 1;
      } else {
        tally.unresolved += count;
        if (reading.kind == kDisagrees)
          tally.doubtful = convict.evidence(site_, probe.direction, reading);
      }
    }
    return tally;
  }

  bool is_sharp(const Probe& probe) const {
    return probe.resolution <= kCoarsest + 4 * lenience_.rtol;
  }

  Probe probe_along(const Direction& direction) {
    Reading reading = Line(map_, site_, direction, precision_.dtype()).read();
    if (reading.kind == kKink || reading.kind == kUndefined || !std::isfinite(reading.claim)) {
      return {direction, reading, INFINITY};
    }
    const double terms = direction.size_along(site_.g);
    if (reading.gap() < 2 * lenience_.rtol * terms) reading.kind = kAgrees;
    // A slope of next to nothing, as of tanh at 20, is measured against the function's value.
    const double value = weighted_size(site_) + map_.hidden_size(site_.x) * largest(site_.u);
    const double size = std::max(terms, 0.01 * value);
    const double blur = std::max(kWideMargin * reading.window.error(), 2 * reading.gap());
    const bool is_nothing = reading.window.flat && reading.claim == 0;
    return {direction, reading,
            is_nothing ? (blur < kCoarsest * size ? blur / size : 0) : blur / size};
  }

  Probe best_probe(Span span) {
    Probe usual = probe_along({span, steps_});
    if (is_sharp(usual) || usual.reading.kind == kDisagrees) return usual;
    const Vector x = site_.x[span];
    if (dot(is_nonzero(x), negated(greater(abs(x), 0.125))) == 0) return usual;
    if (!relative_steps_) relative_steps_ = random_.steps(site_.x, 0);
    Probe relative = probe_along({span, *relative_steps_});
    if (is_sharp(relative)) return relative;
    // Short steps may miss a staircase that the usual ones climbed.
    const bool is_backed = usual.reading.kind == kAgrees && usual.resolution < 2;
    return relative.reading.kind == kDisagrees && !is_backed ? relative : usual;
  }

  Map& map_;
  const Site& site_;
  Lenience lenience_;
  Random& random_;
  MeasuredPrecision precision_;
  Vector steps_;
  std::optional<Vector> relative_steps_;
};

}  // namespace

std::vector<Tally> judge_by_differences(Map& map, const Site& site, Lenience lenience,
                                        Random& random) {
  DifferenceCheck check(map, site, lenience, random);
  const bool has_output = largest(site.u) > 0;
  std::vector<Tally> tallies;
  for (const Part& input : map.inputs()) {
    Tally& tally = tallies.emplace_back();
    if (input.span.size() == 0 || !input.is_differentiable) continue;
    tally = has_output ? check.judge(input.span)
                       : Tally{.unresolved = static_cast<int64_t>(input.span.size())};
    tally.resolution = std::max(tally.resolution, 2 * lenience.share());
    if (tally.wrong) break;
  }
  return tallies;
}

}  // namespace gradfuzz::black_box
