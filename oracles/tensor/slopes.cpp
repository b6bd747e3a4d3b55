#include "oracles/tensor/slopes.h"

#include <algorithm>
#include <cmath>

#include "oracles/tensor/tolerance.h"

namespace gradfuzz {
namespace {

/// Of a million elements, one crosses a kink in about one case of 200.
constexpr double kShortStep = 0x1p-26;
constexpr double kLongStep = 0x1p-17;
constexpr double kOtherStep = 0.6171875;
/// Of a value, and of a difference that curvature bends.
constexpr double kRounding = 0x1p-50;
constexpr double kCurvature = 0x1p-18;
constexpr double kOvershoot = 0x1p-10;
/// A slope rules out what lies this many of its errors away.
constexpr double kErrors = 8;

double scale_of(double element) { return std::max(std::abs(element), 0.125); }

/// How a weighted sum of what a query differentiates has changed, and the rounding in that.
struct Change {
  double sum = 0;
  double squared_rounding = 0;
  /// Of the second differences, if there were two sides.
  double bend = 0;
  double squared_bend = 0;
};

/// Element by element before any weighting, so that what did not move cancels exactly. With an
/// `other` side, it is half the change from that one.
Change change_of(const Reference& reference, const Query& query, const Answers& moved,
                 const Answers* other = nullptr) {
  Change change;
  for (size_t k = 0; k < query.of.size(); ++k) {
    const std::vector<double>& weights = reference[query.seeds[k]];
    const std::vector<double>& base = reference[query.of[k]];
    const std::vector<double>& up = moved.at(query.of[k]);
    const std::vector<double>& down = other != nullptr ? other->at(query.of[k]) : base;
    const double typical = quantile_of_sizes(base, 0.5);
    for (size_t i = 0; i < base.size(); ++i) {
      // A sum may not have moved only because it is so large.
      if (weights[i] == 0 || (up[i] == down[i] && (base.size() > 64 || std::isinf(up[i]))))
        continue;
      const double rounding = kRounding * weights[i] * (std::abs(base[i]) + typical);
      const double bend =
          other != nullptr ? weights[i] * ((up[i] - base[i]) + (down[i] - base[i])) : 0;
      change.sum += weights[i] * (up[i] - down[i]) / (other != nullptr ? 2 : 1);
      change.squared_rounding += rounding * rounding;
      change.bend += bend;
      change.squared_bend += bend * bend;
    }
  }
  return change;
}

/// The derivative of a constant, such as `x / x`, is what rounding leaves of terms that cancel. No
/// difference shows their size, so it is taken from the directions.
double left_of_terms(const Reference& reference, const Query& query) {
  double size = 0;
  for (const ValueId seed : query.seeds) size += quantile_of_sizes(reference[seed], 0.5);
  return 0x1p-38 * size;
}

/// A step that bends the values by a good share of themselves has overshot, as in `sin(exp(20 x))`.
Ball slope_of(double change, double bend, double rounding, double step, double of_terms) {
  if (bend > std::max(kOvershoot * rounding / kRounding, step)) return NAN;
  return {change / step, (bend / 2 + rounding) / step + of_terms};
}

Answers along_tangents(Reference& reference, const Query& query, double step) {
  Answers inputs;
  for (size_t k = 0; k < query.wrt.size(); ++k) {
    std::vector<double>& data = inputs[query.wrt[k]] = reference[query.wrt[k]];
    const std::vector<double>& tangent = reference[query.seeds[k]];
    for (size_t i = 0; i < data.size(); ++i) data[i] += step * tangent[i];
  }
  return reference.moved(query, std::move(inputs));
}

Ball forward_slope(Reference& reference, const Query& query, ResultElement at, double step) {
  const ValueId of = query.of[position_of(query.results, at.result)];
  const auto side = [&](double by) {
    const Answers moved = along_tangents(reference, query, by);
    return moved.empty() ? NAN : moved.at(of)[at.element];
  };
  const double up = side(step);
  const double down = side(-step);
  const double base = reference[of][at.element];
  const double rounding = kRounding * (std::abs(base) + quantile_of_sizes(reference[of], 0.5));
  return slope_of((up - down) / 2, std::abs((up - base) + (down - base)), rounding, step,
                  left_of_terms(reference, query));
}

Ball reverse_slope(Reference& reference, const Query& query, ResultElement at, double share) {
  const ValueId wrt = query.wrt[position_of(query.results, at.result)];
  const double step = std::ldexp(share, std::ilogb(scale_of(reference[wrt][at.element])));
  const auto side = [&](double by) {
    Answers inputs;
    (inputs[wrt] = reference[wrt])[at.element] += by;
    return reference.moved(query, std::move(inputs));
  };
  const Answers up = side(step);
  const Answers down = side(-step);
  if (up.empty() || down.empty()) return NAN;
  const Change change = change_of(reference, query, up, &down);
  const double bend = std::max(std::abs(change.bend), std::sqrt(change.squared_bend));
  return slope_of(change.sum, bend, std::sqrt(change.squared_rounding), step,
                  left_of_terms(reference, query));
}

/// How far rounding between the statements moves what is differenced. Where one of them saturates,
/// the function is a staircase with steps this high, which a short difference misses.
double height_of_stairs(Reference& reference, const Query& query, ResultElement at) {
  double height = 0;
  // A first derivative such as `1 - y²` has the rounding of its direction, however small it is.
  if (const Query* inner = reference.program().producer(query.of[0])) {
    for (const ValueId seed : inner->seeds)
      height += kRounding * largest_magnitude(reference[seed]);
  }
  for (const uint64_t run : {0, 2}) {
    const Answers noisy = reference.with_noise(4 * kRounding, run, /*rounds=*/false);
    if (!std::ranges::all_of(query.of, [&](ValueId id) { return noisy.contains(id); })) return NAN;
    if (query.is_reverse()) {
      height += std::abs(change_of(reference, query, noisy).sum);
    } else {
      const ValueId of = query.of[position_of(query.results, at.result)];
      height += std::abs(noisy.at(of)[at.element] - reference[of][at.element]);
    }
  }
  return height;
}

bool is_wrong(Reference& reference, ResultElement at) {
  const double claimed = reference[at.result][at.element];
  const Ball slope = slope_at(reference, at);
  const double size = std::abs(slope.value) + quantile_of_sizes(reference[at.result], 0.5);
  return rules_out({slope.value, slope.error + kCurvature * size}, claimed);
}

std::optional<ResultElement> find_wrong_tangent(Reference& reference, const Query& query) {
  const Answers moved = along_tangents(reference, query, kShortStep);
  for (size_t k = 0; k < query.of.size() && !moved.empty(); ++k) {
    const std::vector<double>& base = reference[query.of[k]];
    const std::vector<double>& up = moved.at(query.of[k]);
    const std::vector<double>& claimed = reference[query.results[k]];
    const double typical_value = quantile_of_sizes(base, 0.5);
    const double typical_slope = quantile_of_sizes(claimed, 0.5);
    // Elements near a pole or a kink are off too, so the few worst are not enough to look at.
    std::vector<std::pair<double, size_t>> suspects;
    for (size_t i = 0; i < base.size(); ++i) {
      const double gap = std::abs((up[i] - base[i]) / kShortStep - claimed[i]);
      const double bound = kErrors * (kRounding / kShortStep * (std::abs(base[i]) + typical_value) +
                                      kCurvature * (std::abs(claimed[i]) + typical_slope));
      if (gap > bound) suspects.emplace_back(gap / bound, i);
    }
    if (suspects.empty()) continue;
    std::ranges::sort(suspects, std::greater());
    for (const size_t rank : {size_t{0}, suspects.size() / 2}) {
      const ResultElement at{query.results[k], suspects[rank].second};
      if (is_wrong(reference, at)) return at;
      if (suspects.size() == 1) break;
    }
  }
  return std::nullopt;
}

/// A reverse query along a direction that is zero outside a range of its `wrt`'s elements, which
/// are counted end to end.
class Projection {
 public:
  Projection(Reference& reference, const Query& query) : reference_(reference), query_(query) {
    for (const ValueId id : query.wrt) count_ += reference[id].size();
  }

  std::optional<ResultElement> find_wrong() {
    const Side up = side(0, count_, kShortStep);
    if (up.moved.empty() || !(std::abs(gap_of(up)) > rounding_of(up))) return std::nullopt;
    // The other side shows how much of the gap is noise, curvature or a kink.
    const Side down = side(0, count_, -kShortStep);
    if (down.moved.empty()) return std::nullopt;
    const Change both = change_of(reference_, query_, up.moved, &down.moved);
    const double gap = both.sum - (up.claimed - down.claimed) / 2;
    if (!(std::abs(gap) > rounding_of(up) + kErrors / 2 * std::sqrt(both.squared_bend)))
      return std::nullopt;
    // Most wrong formulas are wrong nearly everywhere.
    for (const ValueId result : query_.results) {
      const ResultElement middle{result, reference_[result].size() / 2};
      if (!reference_[result].empty() && is_wrong(reference_, middle)) return middle;
    }
    const ResultElement at = element_at(bisect(gap_of(up)));
    return is_wrong(reference_, at) ? std::optional(at) : std::nullopt;
  }

 private:
  struct Side {
    Answers moved;
    /// The change that the query's results predict, and the squares of its terms.
    double claimed = 0;
    double squares = 0;
    Change change;
  };

  static double gap_of(const Side& one) { return one.change.sum - one.claimed; }
  static double rounding_of(const Side& one) {
    return std::sqrt(one.change.squared_rounding) + kCurvature * std::sqrt(one.squares);
  }

  Side side(size_t begin, size_t end, double step) {
    Side found;
    Answers inputs;
    size_t start = 0;
    for (size_t k = 0; k < query_.wrt.size(); start += reference_[query_.wrt[k++]].size()) {
      const ValueId id = query_.wrt[k];
      const std::vector<double>& gradient = reference_[query_.results[k]];
      if (end <= start || begin >= start + gradient.size()) continue;
      std::vector<double>& data = inputs[id] = reference_[id];
      for (size_t i = std::max(begin, start) - start; i < std::min(end - start, data.size()); ++i) {
        if (!std::isfinite(data[i])) continue;
        const double noise = noise_at(id, i) / 2;
        const double before = data[i];
        data[i] += step * scale_of(before) * (noise + std::copysign(0.5, noise));
        const double term = gradient[i] * (data[i] - before);
        found.claimed += term;
        found.squares += term * term;
      }
    }
    found.moved = reference_.moved(query_, std::move(inputs));
    if (!found.moved.empty()) found.change = change_of(reference_, query_, found.moved);
    return found;
  }

  size_t bisect(double gap) {
    size_t begin = 0;
    for (size_t end = count_; end - begin > 1;) {
      const size_t middle = (begin + end) / 2;
      const double first = gap_of(side(begin, middle, kShortStep));
      const bool is_in_first = std::abs(first) > std::abs(gap - first);
      gap = is_in_first ? first : gap - first;
      (is_in_first ? end : begin) = middle;
    }
    return begin;
  }

  ResultElement element_at(size_t offset) const {
    size_t k = 0;
    while (offset >= reference_[query_.wrt[k]].size()) offset -= reference_[query_.wrt[k++]].size();
    return {query_.results[k], offset};
  }

  Reference& reference_;
  const Query& query_;
  size_t count_ = 0;
};

}  // namespace

bool rules_out(Ball slope, double number) {
  return slope.is_finite() && !(std::abs(number - slope.value) <= kErrors * slope.error);
}

Ball slope_at(Reference& reference, ResultElement at) {
  const Query& query = *reference.program().producer(at.result);
  const auto difference = query.is_reverse() ? reverse_slope : forward_slope;
  const auto with_step = [&](double step) {
    const Ball one = difference(reference, query, at, step);
    // Rounding inside an op and a third derivative show only in how two steps disagree.
    const Ball other = difference(reference, query, at, kOtherStep * step);
    Ball slope{one.value, one.error + std::abs(one.value - other.value)};
    if (rules_out(slope, reference[at.result][at.element]))
      slope.error += height_of_stairs(reference, query, at) / step;
    return slope;
  };
  const Ball first = with_step(kLongStep);
  if (first.error <= 1e-3 * std::abs(first.value)) return first;
  // It may have crossed a kink.
  const Ball second = with_step(kShortStep);
  return second.error < first.error || !first.is_finite() ? second : first;
}

std::optional<ResultElement> find_wrong_slope(Reference& reference, const Query& query) {
  const auto is_answered = [&](ValueId id) { return reference.has(id); };
  if (!std::ranges::all_of(query.results, is_answered) ||
      !std::ranges::all_of(query.of, is_answered))
    return std::nullopt;
  return query.is_reverse() ? Projection(reference, query).find_wrong()
                            : find_wrong_tangent(reference, query);
}

}  // namespace gradfuzz
