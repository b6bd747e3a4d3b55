#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ops/scalar/precision.h"
#include "oracles/function/map.h"
#include "oracles/rounding/neighbours.h"

namespace gradfuzz::black_box {
namespace {

/// At each distance.
constexpr int kNearbyPoints = 5;

enum class Distance : uint8_t { kLastPlace, kNear, kFar };

struct Gradients {
  Vector narrow;
  Vector wide;

  double gap(size_t i) const { return narrow[i] - wide[i]; }
};

class Comparison {
 public:
  Comparison(Map& narrow, Map& wide, Random& random)
      : narrow_(narrow), wide_(wide), random_(random), epsilon_(epsilon_of(narrow.dtype())) {}

  Tally judge(const Vector& x) {
    const std::optional<Vector> y = narrow_.values(x);
    const std::optional<Vector> wide_y = wide_.values(x);
    if (!y || !wide_y) return {};
    const Vector u = random_.cotangent(*y);
    const std::optional<Gradients> here = gradients(x, u);
    if (!here) return {};

    // A gradient that is computed from the values is as far off as they are.
    double drift = 0;
    bool overflowed = false;
    // A mask's rounding reaches no other element's gradient.
    const double unmasked = Neighbours(*wide_y).around(0).largest;
    for (size_t j = 0; j < u.size(); ++j) {
      const double off = std::abs((*y)[j] - (*wide_y)[j]) + epsilon_ * std::abs((*y)[j]);
      if (std::isfinite(off) && std::abs((*wide_y)[j]) <= unmasked)
        drift = std::max(drift, std::abs(u[j]) * off);
      overflowed |= !std::isfinite(off);
    }
    drift += std::max(epsilon_, 0x1p-14) * narrow_.hidden_size(x);

    Tally tally;
    for (const Part& part : narrow_.inputs()) {
      const Neighbours sizes(std::span(here->wide).subspan(part.span.begin, part.span.size()));
      for (size_t i = part.span.begin; i < part.span.end; ++i) {
        const double floor = std::max(0x1p-13, 8 * epsilon_) * sizes.around(here->wide[i]).largest +
                             8 * drift + precision_of(narrow_.dtype()).smallest;
        if (!std::isfinite(here->wide[i]) || std::abs(here->gap(i)) <= floor) continue;
        if (!persists(x, u, *here, i)) continue;
        if (is_blamable(here->narrow[i], here->wide[i], overflowed)) {
          return {.wrong = located(x, u, *here, i)};
        }
        if (!tally.doubtful) tally.doubtful = evidence(x, u, *here, i);
      }
    }
    return tally;
  }

 private:
  std::optional<Gradients> gradients(const Vector& x, const Vector& u) {
    std::optional<Vector> narrow = narrow_.gradient(x, u);
    std::optional<Vector> wide = wide_.gradient(x, u);
    if (!narrow || !wide) return std::nullopt;
    return Gradients{std::move(*narrow), std::move(*wide)};
  }

  /// In 16 bits an honest formula may underflow, overflow or cancel altogether, so only a gradient
  /// that is off by a modest factor is blamed. In float32 that takes the ends of the range.
  bool is_blamable(double narrow, double wide, bool overflowed) const {
    if (is_16_bit(narrow_.dtype())) {
      const double factor = std::abs(narrow / wide);
      return narrow_.order() == 1 && factor > 0.25 && factor < 4;
    }
    if (std::isfinite(narrow)) return true;
    const double limit = precision_of(narrow_.dtype()).near_overflow;
    return !overflowed && (wide == 0 || (std::abs(wide) < limit && std::abs(wide) > 1 / limit));
  }

  /// From a few units in the last place, which measures conditioning, to far enough that a sum
  /// with a much larger number rounds anew.
  void visit_nearby(const Vector& x, const Vector& u) {
    const auto visit = [&](Distance distance, double radius) {
      // Scaled, as the rounding of a backward pass may depend on the cotangent alone.
      const double factor = distance == Distance::kLastPlace ? 1 : 1 + random_.weight() / 8;
      Vector weights = u;
      for (double& weight : weights) weight = round_to(DType::kBF16, factor * weight);
      const double least = distance == Distance::kFar ? 1 : 0;
      std::optional<Gradients> there =
          gradients(random_.near(x, narrow_.inputs(), radius, least), weights);
      if (there) nearby_.emplace_back(distance, std::move(*there));
    };
    const double nearest = 2 * epsilon_;
    const double farthest = std::max(0x1p-6, 8 * epsilon_);
    for (int k = 1; k <= kNearbyPoints; ++k) {
      visit(Distance::kLastPlace, nearest);
      visit(Distance::kNear, nearest * std::pow(farthest / nearest, 1.0 * k / kNearbyPoints));
      visit(Distance::kFar, farthest);
    }
  }

  /// Rounding differs from one point to the next, and a wrong rule does not.
  bool persists(const Vector& x, const Vector& u, const Gradients& here, size_t i) {
    if (nearby_.empty()) visit_nearby(x, u);
    const auto is_alike = [&](const auto& neighbour) {
      const auto& [distance, there] = neighbour;
      if (!std::isfinite(there.wide[i])) return true;
      if (!std::isfinite(here.narrow[i])) return !std::isfinite(there.narrow[i]);
      const double growth = there.gap(i) / here.gap(i);
      const double wide_change = std::abs(there.wide[i] - here.wide[i]);
      if (distance == Distance::kLastPlace && 8 * wide_change > std::abs(here.gap(i))) return false;
      const bool keeps_share = std::abs(growth * here.wide[i] / there.wide[i] - 1) < 0.25;
      return std::abs(growth - 1) < 0.5 || (distance == Distance::kFar && keeps_share);
    };
    return !nearby_.empty() && std::ranges::all_of(nearby_, is_alike);
  }

  Evidence located(const Vector& x, const Vector& u, const Gradients& here, size_t i) {
    const bool is_finite = std::isfinite(here.narrow[i]);
    const auto gap_at = [&](const Vector& point, const Vector& weights) {
      const std::optional<Gradients> there = gradients(point, weights);
      if (!there || std::isfinite(there->gap(i)) != is_finite) return 0.0;
      return is_finite ? std::abs(there->gap(i)) : 1 + std::abs(there->wide[i]);
    };
    const Span outputs{0, u.size()};
    const Vector plain_u =
        with_ones(isolate(u, outputs, [&](const Vector& w) { return gap_at(x, w); }), outputs);
    Vector plain_x = x;
    if (const Span span = narrow_.cotangents(); narrow_.order() == 2 && i < span.begin) {
      plain_x =
          with_ones(isolate(x, span, [&](const Vector& p) { return gap_at(p, plain_u); }), span);
    }
    const std::optional<Gradients> plain = gradients(plain_x, plain_u);
    const auto share = [&](const Gradients& g) {
      return std::abs(g.gap(i)) / std::max(std::abs(g.narrow[i]), std::abs(g.wide[i]));
    };
    const bool still_shows =
        plain && gap_at(plain_x, plain_u) > 0 && !(share(*plain) < share(here) / 4);
    return still_shows ? evidence(plain_x, plain_u, *plain, i) : evidence(x, u, here, i);
  }

  Evidence evidence(const Vector& x, const Vector& u, const Gradients& g, size_t i) const {
    return {x,
            u,
            {i, i + 1},
            g.narrow[i],
            g.wide[i],
            fmt::format("The function itself gives that in {}, and is off only in {}.",
                        name_of(wide_.dtype()), name_of(narrow_.dtype()))};
  }

  Map& narrow_;
  Map& wide_;
  Random& random_;
  double epsilon_;
  std::vector<std::pair<Distance, Gradients>> nearby_;
};

}  // namespace

Tally judge_by_wider(Map& narrow, Map& wide, const Vector& x, Random& random) {
  return Comparison(narrow, wide, random).judge(x);
}

}  // namespace gradfuzz::black_box
