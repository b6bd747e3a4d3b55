#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "oracles/function/by_differences.h"

namespace gradfuzz::black_box {
namespace {

constexpr int kDirections = 6;
constexpr std::array kSteps = {0x1p-2, 0x1p-3, 0x1p-4};
/// No smaller share of a gradient is blamed, and no larger one may stay unseen in a pass.
constexpr double kLeastGross = 0.1;
constexpr double kLeastUphill = 0.3;
constexpr double kCoarsest = 0.5;
constexpr double kMargin = 3;

/// From one side of the point to the other.
struct Path {
  /// The change in sum(u * values), and the integral of the gradient by Simpson's rule.
  double rise = 0;
  double claim = 0;
  /// By the trapezoid rule, which is the exact one for a kink in the middle.
  double claim_by_ends = 0;
  double size = 0;
  /// How far a typical element moves. For a lone one it has a sign.
  double length = 0;
  /// How far the gradient in the middle is from the mean of those at the ends.
  double bend = 0;
  /// A typical error, not a bound.
  double error = 0;

  double gap() const { return claim - rise; }
};

/// Roots of the sums of squares over several directions.
struct Totals {
  double rise = 0;
  double gap = 0;
  double gap_by_ends = 0;
  double size = 0;
  double bend = 0;
  double error = 0;
  /// A wrong rule leaves half the gap on half the path, and a jump or noise does not.
  double unsteady = 0;
  Path worst;

  void add(const Path& whole, const Path& half) {
    rise = std::hypot(rise, whole.rise);
    gap = std::hypot(gap, whole.gap());
    gap_by_ends = std::hypot(gap_by_ends, whole.claim_by_ends - whole.rise);
    size = std::hypot(size, whole.size);
    bend = std::hypot(bend, whole.bend);
    error = std::hypot(error, whole.error);
    unsteady = std::hypot(unsteady, whole.gap() - 2 * half.gap());
    if (std::abs(whole.gap()) > std::abs(worst.gap())) worst = whole;
  }
};

class Integration {
 public:
  Integration(Map& map, const Site& site, Span input, Stairs stairs, Random& random)
      : map_(map),
        site_(site),
        input_(input),
        random_(random),
        longest_step_(stairs.longest_step),
        roundoff_(epsilon_of(stairs.dtype) / 2),
        output_roundoff_(is_16_bit(map.dtype()) ? epsilon_of(narrowest(map.outputs())) / 2
                                                : roundoff_),
        input_size_(norm(site.g * site.x)),
        least_(norm(site.x[input]) / std::sqrt(input.size())) {}

  /// Along random directions, or along ones that go uphill, which stand out from a long sum's
  /// rounding but cannot see every error.
  std::optional<Totals> totals(bool uphill) {
    uphill_ = uphill;
    std::optional<Totals> found = totals_along();
    // Steps in proportion to each element stay inside most domains.
    if (!found && std::exchange(least_, 0) > 0) found = totals_along();
    return found;
  }

 private:
  std::optional<Totals> totals_along() {
    Totals totals;
    double step = 0;
    for (int i = 0; i < kDirections; ++i) {
      Vector steps = only(random_.steps(site_.x, least_), input_);
      if (uphill_) steps = where(greater(site_.g, 0.0), abs(steps), abs(steps) * -1.0);
      if (i == 0) step = best_step(steps);
      const std::optional<Path> whole = path(steps * step);
      const std::optional<Path> half = whole ? path(steps * (step / 2)) : std::nullopt;
      if (!half) return std::nullopt;
      totals.add(*whole, *half);
    }
    return totals;
  }

  double best_step(const Vector& steps) {
    std::array<double, kSteps.size()> blurs{};
    std::ranges::transform(kSteps, blurs.begin(), [&](double step) {
      const std::optional<Path> tried = step <= longest_step_ ? path(steps * step) : std::nullopt;
      return tried ? tried->error / step : INFINITY;
    });
    return kSteps.at(std::ranges::min_element(blurs) - blurs.begin());
  }

  std::optional<Path> path(const Vector& move) {
    const Vector from = rounded(site_.x - move, map_.inputs());
    const Vector to = rounded(site_.x + move, map_.inputs());
    const std::optional<Vector> y_from = map_.values(from);
    const std::optional<Vector> y_to = map_.values(to);
    const std::optional<Vector> g_from = map_.gradient(from, site_.u);
    const std::optional<Vector> g_to = map_.gradient(to, site_.u);
    if (!y_from || !y_to || !g_from || !g_to) return std::nullopt;

    const Vector length = finite_or(to[input_] - from[input_], 0);
    const Vector middle = weigh(site_.g[input_], length);
    const Vector ends = weigh((*g_from)[input_] + (*g_to)[input_], length) * 0.5;
    const Vector change = weigh(*y_to - *y_from, site_.u);
    const double outputs = norm(site_.u * maximum(abs(*y_from), abs(*y_to)));
    Path path{sum(change), (2 * sum(middle) + sum(ends)) / 3, sum(ends), norm(middle)};
    path.length = length.size() == 1 ? length.at(0) : norm(length) / std::sqrt(length.size());
    path.bend = std::max(norm(ends - middle), uphill_ ? std::abs(sum(ends - middle)) : 0);
    path.error = 0.6 * std::hypot(output_roundoff_ * outputs, roundoff_ * input_size_) +
                 2 * roundoff_ * path.size + path.bend / 6;
    return std::isfinite(path.gap()) ? std::optional(path) : std::nullopt;
  }

  Map& map_;
  const Site& site_;
  Span input_;
  Random& random_;
  double longest_step_;
  double roundoff_;
  double output_roundoff_;
  double input_size_;
  double least_;
  bool uphill_ = false;
};

}  // namespace

Tally judge_by_integration(Map& map, const Site& site, Span input, Stairs stairs, Lenience lenience,
                           Random& random) {
  const auto count = static_cast<int64_t>(input.size());
  Tally tally{.unresolved = count};
  Integration integration(map, site, input, stairs, random);
  for (const bool uphill : {false, true}) {
    const std::optional<Totals> totals = integration.totals(uphill);
    if (!totals) break;
    const double size = std::max(totals->size, totals->rise);
    const double limit =
        std::max(kMargin * totals->error,
                 ((uphill ? kLeastUphill : kLeastGross) + 2 * lenience.rtol) * size);
    if (std::min(totals->gap, totals->gap_by_ends) > limit) {
      const Path& worst = totals->worst;
      // Values that never move may be on one long stair, and a gradient that swings is
      // undersampled.
      if (std::max(2 * totals->unsteady, 1.5 * totals->bend) > totals->gap || totals->rise == 0)
        break;
      const double unit = worst.length;
      std::string grounds =
          fmt::format("Long steps give that to within {:.1g}, and {} others show the same.",
                      kMargin * worst.error / std::abs(unit), kDirections - 1);
      // A gradient jumps at each kink, which in 16 bits cannot be told from a wrong slope.
      std::optional<Evidence>& found = map.order() == 1 ? tally.wrong : tally.doubtful;
      found = {site.x, site.u, input, worst.claim / unit, worst.rise / unit, std::move(grounds)};
      break;
    }
    if (uphill) break;
    if (size == 0) return {.compared = count};
    if (2 * limit <= (kCoarsest + 4 * lenience.rtol) * size)
      return {.compared = count, .resolution = 2 * limit / size};
    // Jumps add up along an uphill direction, and a gradient or a quantizer has many.
    if (map.order() == 2 || !is_16_bit(map.dtype())) break;
  }
  return tally;
}

}  // namespace gradfuzz::black_box
