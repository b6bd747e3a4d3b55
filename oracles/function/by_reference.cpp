#include "oracles/function/by_reference.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/function/reruns.h"
#include "oracles/rounding/neighbours.h"
#include "oracles/tensor/tolerance.h"

namespace gradfuzz::black_box {
namespace {

constexpr size_t kSample = 2048;
constexpr int kMostNoisyRuns = 16;
/// With fewer elements, their mean error says no more than the largest does.
constexpr size_t kLeastForMean = 32;
/// In roundings: the error granted to an element, that granted to the mean, and the noise.
constexpr double kOfElement = 4;
constexpr double kOfMean = 2.5;
constexpr double kNoise = 2;
/// Masks of -10,000 are in use.
constexpr double kLeastHuge = 5000;

double count_of(Span span) { return static_cast<double>(span.size()); }

/// About the largest of the ordinary elements. Those of a mask, or a few outliers, do not count.
double ordinary_size(const Vector& vector) {
  const std::vector<double> some = sample(vector, kSample);
  return std::min(Neighbours(some).around(0).largest, 4 * quantile_of_sizes(some, 0.9));
}

/// One tensor of a comparison. docs/internals/judging.md gives the bound and its reasons.
class TensorCheck {
 public:
  TensorCheck(const Comparison& comparison, const Site& site, const Part& part, Reruns& runs)
      : comparison_(comparison),
        site_(site),
        part_(part),
        runs_(runs),
        dtype_(comparison.lenience.given),
        count_(count_of(part.span)),
        terms_(longest_sum()),
        roundoff_(roundoff()),
        underflow_(dtype_ == DType::kF16 ? 0x1p-24 * std::sqrt(terms_)
                                         : precision_of(dtype_).smallest) {}

  Tally judge(const Vector& given, const Vector& right) {
    set_aside(given[part_.span], right[part_.span]);
    if (tally_.wrong) return tally_;
    const double rtol = comparison_.lenience.rtol;
    const Vector sizes = abs(right_);
    ordinary_ = ordinary_size(right_);
    const double floor = (2 * roundoff_ + rtol / 2) * ordinary_ + underflow_;
    least_bound_ = sizes * (kOfElement * roundoff_ + rtol) + floor;
    bound_ = least_bound_;
    total_size_ = sum(sizes);
    mean_limit_ = (kOfMean * roundoff_ + rtol) * total_size_ + count_ * underflow_;
    outliers_ = greater(error_, bound_);
    if (is_suspect()) {
      measure();
      if (is_suspect() || slant()) tally_.wrong = convict();
      if (!tally_.wrong) weigh_excuses();
    }
    if (total_size_ > 0) {
      const double seen =
          part_.span.size() < kLeastForMean ? sum(finite_or(bound_, 0)) : mean_limit_;
      tally_.resolution = std::max(
          {tally_.resolution, 2 * seen / std::max(total_size_, count_ * zero_), 16 * roundoff_});
    }
    tally_.compared = static_cast<int64_t>(count_) - tally_.unresolved - tally_.kinks;
    return tally_;
  }

 private:
  struct Shares {
    double of_sum;
    double of_norm;
  };

  bool is_self() const { return comparison_.wide != nullptr; }

  /// No sum is longer than an axis, or than the ratio of two tensors' sizes.
  double longest_sum() const {
    double terms = 1;
    for (const Parts* parts : {&comparison_.map->inputs(), &comparison_.map->outputs()}) {
      for (const Part& other : *parts) {
        for (const int64_t length : other.shape)
          terms = std::max(terms, static_cast<double>(length));
        terms = std::max(terms, count_of(other.span) / count_);
      }
    }
    return terms;
  }

  /// Of one step. The 16-bit types are expected to compute in float32.
  double roundoff() const {
    const double steps = 4 + std::sqrt(terms_) / 2;
    if (dtype_ == DType::kF64) return Lenience().share() / 16;
    return (is_16_bit(dtype_) ? epsilon_of(dtype_) / 2 : 0) + steps * epsilon_of(DType::kF32) / 2;
  }

  /// Leaves out what has no right value in the type's range, unless it is just the same.
  void set_aside(const Vector& given, const Vector& right) {
    given_ = given;
    right_ = right;
    gap_ = given - right;
    if (!std::isfinite(sum(gap_))) {
      const Vector in_range = is_finite(round_to(part_.dtype, right * 16.0));
      const Vector kept = maximum(in_range, is_finite(gap_));
      const Vector is_same = greater(given * round_to(part_.dtype, right), DBL_MAX) *
                             negated(is_finite(given)) *
                             negated(is_finite(round_to(part_.dtype, right)));
      tally_.unresolved = static_cast<int64_t>(dot(negated(kept), negated(is_same)));
      if (comparison_.of_values) tally_.wrong = lost_infinity(given, right);
      right_ = where(kept, right, 0.0);
      gap_ = where(kept, gap_, 0.0);
    }
    error_ = finite_or(abs(gap_), INFINITY);
  }

  /// Kernels often put a huge number in the place of an infinity, but NaN or a modest one is wrong.
  std::optional<Evidence> lost_infinity(const Vector& given, const Vector& right) const {
    const Vector signs = greater(right, DBL_MAX) - greater(right * -1.0, DBL_MAX);
    const Vector lost = abs(signs) * negated(greater(given * signs, kLeastHuge));
    if (sum(lost) == 0) return std::nullopt;
    const size_t at = argmax(lost);
    const size_t element = part_.span.begin + at;
    return Evidence{site_.x, site_.u, {element, element + 1}, given.at(at), right.at(at)};
  }

  /// No one element can make up this sum.
  double total_of(const Vector& errors) const { return sum(minimum(errors, least_bound_ * 4.0)); }
  bool drifts() const {
    return part_.span.size() >= kLeastForMean && sum(error_) > mean_limit_ &&
           total_of(error_) > mean_limit_;
  }
  bool is_suspect() const { return sum(outliers_) > 0 || drifts(); }

  /// What this share of the errors lies below, with those of outsized elements scaled down.
  double usual(const Vector& errors, double share) const {
    const Vector outsize = maximum(abs(right_) / (ordinary_ + underflow_), 1.0);
    std::vector<double> some = sample(finite_or(errors, 0) / outsize, kSample);
    std::ranges::sort(some);
    return some.at(static_cast<size_t>(share * static_cast<double>(some.size())));
  }

  /// The share by which the whole tensor is too large, if that is most of the error. A saturated
  /// formula gives zero, and is not wrong.
  std::optional<double> slant() {
    const Vector gap = finite_or(gap_, 0);
    const double share = dot(gap, right_) / dot(right_, right_);
    const double plain = dot(runs_.plain_error()[part_.span], abs(right_)) / dot(right_, right_);
    const double least =
        std::fmax(2 * (kOfElement * roundoff_ + plain), is_self() ? 16 * value_drift() : 0) +
        comparison_.lenience.rtol;
    const bool is_slanted = std::abs(share) > least && std::abs(1 + share) > 0.125 &&
                            4 * norm(add(gap, right_, -share)) < norm(gap);
    return is_slanted ? std::optional(share) : std::nullopt;
  }

  /// Widens the bounds by what the plain framework loses, and then by what noise does.
  void measure() {
    const Vector plain = runs_.plain_error()[part_.span];
    const Vector unmeasured = add(least_bound_, plain, 3) + 2 * usual(plain, 0.9);
    mean_limit_ = std::max(mean_limit_, 2.5 * total_of(plain));
    bound_ = unmeasured;
    outliers_ = greater(error_, bound_);
    for (int runs = 2; runs <= kMostNoisyRuns && is_suspect(); runs *= 2) {
      runs_.add_noise(kNoise * roundoff_, runs);
      farthest_ = runs_.farthest()[part_.span];
      // One element's few runs can all come out too close, so it gets what most others needed too.
      bound_ = add(unmeasured, *farthest_, 3) + usual(*farthest_, 0.75);
      mean_limit_ = std::max(mean_limit_, 1.5 * total_of(runs_.mean()[part_.span]));
      outliers_ = greater(error_, bound_);
      const double outliers = sum(outliers_);
      if (runs >= 4 && (outliers == 0 || outliers > std::max(count_ / 4, 64.0))) break;
    }
  }

  /// The size of the terms that may cancel inside the function, as in 1 - y², which no noise shows.
  /// For a gradient it follows from the outputs, as if those were linear in inputs of size 1.
  double hidden_size(const Vector& outputs) const {
    if (comparison_.of_values) return std::min(1.0, ordinary_size(site_.x));
    const double spread = std::min(1.0, std::sqrt(count_of(site_.u.all()) / count_));
    const Vector sizes = minimum(finite_or(abs(outputs), 0), 4 * ordinary_size(site_.y));
    return spread * norm(sizes * site_.u) / std::sqrt(count_) +
           comparison_.map->hidden_size(site_.x);
  }

  /// What the rounding of those terms may leave in an element.
  double hidden_rounding() const {
    const double hidden = hidden_size(site_.y);
    if (!is_self()) {
      // Terms that cancel leave their rounding all over the tensor, and not in a few elements.
      const double shown = count_ < 8 ? INFINITY : 32 * usual(error_, 0.75);
      // A loss that is nearly zero is what is left of logits that are not, and they are float32.
      const double unit = comparison_.of_values ? hidden : std::max(hidden, largest(site_.u));
      const double in_float32 = ordinary_ < unit ? 32 * epsilon_of(DType::kF32) * unit : 0;
      return std::max(in_float32, ordinary_ < hidden ? std::min(8 * roundoff_ * hidden, shown) : 0);
    }
    // A gradient that is computed from the values is as far off as they are.
    const double drift =
        hidden_size(site_.y - comparison_.wide_values) - comparison_.map->hidden_size(site_.x);
    return 8 * (roundoff_ * hidden + drift) + std::max(0x1p-13, 8 * roundoff_) * ordinary_;
  }

  /// A backward pass cannot do better than a forward pass that rounding has moved by this share.
  double value_drift() const {
    const Vector& wide = comparison_.wide_values;
    return norm((site_.y - wide) * site_.u) / norm(wide * site_.u);
  }

  std::optional<Evidence> convict() {
    const Vector infinite = outliers_ * negated(is_finite(error_));
    if (sum(infinite) > 0) {
      if (std::optional<Evidence> found = convict_infinity(infinite)) return found;
    }
    if (is_self() && value_drift() > 64 * roundoff_) return std::nullopt;
    const double hidden = hidden_rounding();
    const Vector loud = greater(finite_or(error_, 0), bound_ + hidden);
    if (!is_self() && sum(loud) > 0 &&
        !may_be_kinks(loud * greater(error_, (bound_ + hidden) * 4.0)))
      return evidence(loud);
    if (std::optional<Evidence> found = convict_steady(loud)) return found;
    if (!is_self() && sum(loud) > 0 && !may_be_kinks(loud) &&
        recurs([&](const Vector& error) { return sum(greater(error, bound_ + hidden)) > 0; })) {
      return evidence(loud);
    }
    return convict_drift(hidden);
  }

  std::optional<Evidence> convict_infinity(Vector infinite) {
    // A second derivative multiplies many factors, and a part of that product may be out of range.
    if (is_16_bit(dtype_) && comparison_.map->order() == 2) return std::nullopt;
    if (is_self()) {
      // An honest formula may overflow where its values do, or where the answer is extreme.
      const double limit = precision_of(DType::kF32).near_overflow;
      const Vector is_tiny = is_nonzero(right_) * negated(greater(abs(right_), 1 / limit));
      infinite = infinite * negated(maximum(is_tiny, greater(abs(right_), limit)));
      for (const Reruns::Pair& pair : runs_.nearby())
        infinite = infinite * negated(is_finite(pair.given[part_.span]));
      const bool has_overflowed = sum(is_finite(site_.y)) < sum(is_finite(comparison_.wide_values));
      if (has_overflowed) return std::nullopt;
    }
    return sum(infinite) > 0 ? std::optional(evidence(infinite)) : std::nullopt;
  }

  /// Rounding moves some elements across a kink. More noise does that too, by about as much.
  bool may_be_kinks(const Vector& suspects) {
    const double worst = largest(weigh(error_ / least_bound_, suspects));
    return worst <= 2 * largest(runs_.widest(kNoise * roundoff_)[part_.span] / least_bound_) &&
           8 * sum(suspects) <= std::max(count_, 64.0);
  }

  /// Rounding differs from one point to the next, and a wrong rule does not.
  std::optional<Evidence> convict_steady(Vector loud) {
    if (runs_.nearby().empty()) return std::nullopt;
    const auto is_near = [](const Vector& ratio, double share) {
      return greater(abs(ratio - 1.0) * -1.0, -share);
    };
    const Vector gap = finite_or(gap_, 0);
    // A saturated formula gives zero at every point nearby, and is not wrong.
    Vector faint = outliers_ * greater(abs(given_), abs(right_) * 0.125);
    std::optional<double> share = slant();
    for (const Reruns::Pair& pair : runs_.nearby()) {
      const Vector right = pair.right[part_.span];
      const Vector there = pair.given[part_.span] - right;
      const Vector of_share = there / gap * right_ / right;
      loud = loud * maximum(is_near(there / gap, 0.5), is_near(of_share, 0.25));
      faint = faint * is_near(of_share, 0.125);
      if (share && !(std::abs(dot(there, right) / dot(right, right) / *share - 1) < 0.125))
        share.reset();
    }
    if (is_self()) {
      // The many terms of a second derivative may lose anything.
      const bool is_first = comparison_.map->order() == 1;
      faint = filled_like(gap, 0);
      if (!is_first || sum(loud) == 0 ||
          !(std::max(in_values(loud, 0x1p-3).of_norm, in_values(loud, 0x1p-5).of_norm) < 0.5))
        loud = faint;
      if (share && std::abs(in_values(is_nonzero(gap), 0x1p-3).of_sum - 1) < 0.5) share.reset();
    }
    const Vector steady = maximum(loud, faint);
    if (sum(steady) > 0) return evidence(steady);
    return share ? std::optional(evidence(is_nonzero(gap))) : std::nullopt;
  }

  /// How much of the error in these elements the function's own values show too, when those
  /// elements move. The backward pass is not to blame for digits that the forward pass has lost.
  Shares in_values(const Vector& suspects, double step) {
    const Vector x = site_.x[part_.span];
    const Vector sizes = finite_or(where(is_nonzero(x), abs(x), 1.0), 0) * suspects;
    // Each goes the way that makes the error grow.
    const Vector steps = where(greater(gap_, 0.0), sizes, sizes * -1.0);
    const Vector moved =
        rounded(replaced(site_.x, part_.span, add(x, steps, step)), comparison_.map->inputs());
    const std::optional<Vector> narrow = comparison_.map->values(moved);
    const std::optional<Vector> wide = comparison_.wide->values(moved);
    if (!narrow || !wide) return {INFINITY, INFINITY};
    const Vector miss = weigh(*narrow - site_.y - (*wide - comparison_.wide_values), site_.u);
    const Vector error = finite_or(gap_ * (moved[part_.span] - x), 0);
    const double unseen =
        roundoff_ * norm(weigh(site_.y, site_.u * is_nonzero(*wide - comparison_.wide_values)));
    return {sum(miss) / sum(error), std::max(norm(miss), unseen) / norm(error)};
  }

  /// Each of an accumulator's errors is small, but together they are far more than rounding makes.
  std::optional<Evidence> convict_drift(double hidden) {
    double excuse = count_ * hidden / (is_self() ? 32 : 4);
    if (is_self()) {
      const bool is_long_sum =
          kLongSum * count_ <= std::max(count_of(site_.x.all()), count_of(site_.u.all()));
      if (!is_long_sum || !is_16_bit(dtype_) || comparison_.map->order() == 2) return std::nullopt;
      excuse += mean_limit_;
    }
    // The mean of a few elements counts only if it is far off, time after time.
    if (part_.span.size() < kLeastForMean) excuse += 3 * mean_limit_;
    const auto is_past = [&](const Vector& error) {
      return total_of(error) > mean_limit_ + excuse;
    };
    if (!is_past(error_) || !recurs(is_past)) return std::nullopt;
    Evidence found = evidence(is_finite(error_));
    found.grounds = fmt::format(
        " The tensor's elements are off by {:.2g}% on average, and rounding explains {:.2g}%. A "
        "long sum should be added up in float32 at least.",
        100 * sum(finite_or(error_, 0)) / total_size_, 100 * mean_limit_ / total_size_);
    return found;
  }

  bool recurs(const std::function<bool(const Vector&)>& shows) {
    const auto shows_at = [&](const Reruns::Pair& pair) {
      return shows(finite_or(abs(pair.given[part_.span] - pair.right[part_.span]), 0));
    };
    return 2 * std::ranges::count_if(runs_.nearby(), shows_at) > Reruns::kNearbyPoints;
  }

  /// An error that is not blamed must not be most of the tensor either.
  void weigh_excuses() {
    Vector error = error_;
    if (farthest_) {
      const Vector crossed =
          greater(error_, least_bound_ * 4.0) * negated(greater(error_, *farthest_ * 1.5));
      const double kinks = sum(crossed);
      if (2 * kinks <= count_) {
        tally_.kinks = static_cast<int64_t>(kinks);
        error = where(negated(crossed), error, 0.0);
      }
    }
    // What is no more than float32 leaves of the hidden terms is a zero.
    const double hidden = hidden_size(site_.y);
    const double size = norm(right_);
    if (size <= (comparison_.of_values ? 0x1p-45 : 0x1p-19) * hidden * std::sqrt(count_))
      zero_ = hidden;
    const double share = norm(error) / std::max(size, zero_ * std::sqrt(count_));
    if (share > 0) tally_.resolution = 2 * share;
    if (share > 0.25 + comparison_.lenience.rtol || !all_finite(error))
      tally_.doubtful = evidence(is_nonzero(error));
  }

  /// Of the suspect that is farthest past its bound.
  Evidence evidence(const Vector& suspects) const {
    const Vector ratios = finite_or(error_ / least_bound_, DBL_MAX);
    const size_t worst = argmax(weigh(ratios, suspects));
    const size_t element = part_.span.begin + worst;
    return {site_.x, site_.u, {element, element + 1}, given_.at(worst), right_.at(worst)};
  }

  const Comparison& comparison_;
  const Site& site_;
  const Part& part_;
  Reruns& runs_;
  DType dtype_;
  double count_;
  double terms_;
  double roundoff_;
  double underflow_;

  Vector given_;
  Vector right_;
  Vector gap_;
  Vector error_;
  double ordinary_ = 0;
  double total_size_ = 0;
  /// If the tensor is a zero, the size that its errors are shares of.
  double zero_ = 0;
  /// For each element, before and after measuring.
  Vector least_bound_;
  Vector bound_;
  std::optional<Vector> farthest_;
  Vector outliers_;
  /// For the sum of the errors.
  double mean_limit_ = 0;
  Tally tally_;
};

}  // namespace

std::vector<Tally> judge_by_reference(const Comparison& comparison, const Site& site,
                                      const Vector& given, const Vector& right, Random& random) {
  Reruns runs(comparison, site, right, random);
  std::vector<Tally> tallies;
  const Map& map = *comparison.map;
  for (const Part& part : comparison.of_values ? map.outputs() : map.inputs()) {
    Tally& tally = tallies.emplace_back();
    if (part.span.size() == 0 || !(part.is_differentiable || comparison.of_values)) continue;
    tally = TensorCheck(comparison, site, part, runs).judge(given, right);
    if (tally.wrong) break;
  }
  return tallies;
}

Evidence in_one_output(const Comparison& comparison, Evidence evidence) {
  if (evidence.x.size() >= kLarge || !evidence.grounds.empty()) return evidence;
  const size_t i = evidence.elements.begin;
  const bool is_finite = std::isfinite(evidence.actual);
  const auto at = [&](const Vector& x, const Vector& u) -> std::optional<Evidence> {
    const std::optional<Vector> given = comparison.given(x, u);
    const std::optional<Vector> right = comparison.right(x, u);
    if (!given || !right || std::isfinite(given->at(i)) != is_finite) return std::nullopt;
    return Evidence{x, u, evidence.elements, given->at(i), right->at(i)};
  };
  const auto gap_at = [&](const Vector& x, const Vector& u) {
    const std::optional<Evidence> there = at(x, u);
    if (!there) return 0.0;
    return is_finite ? std::abs(there->actual - there->expected) : 1 + std::abs(there->expected);
  };
  const Span outputs = evidence.u.all();
  const Vector u = with_ones(
      isolate(evidence.u, outputs, [&](const Vector& w) { return gap_at(evidence.x, w); }),
      outputs);
  Vector x = evidence.x;
  if (const Span span = comparison.map->cotangents();
      comparison.map->order() == 2 && i < span.begin)
    x = with_ones(isolate(x, span, [&](const Vector& point) { return gap_at(point, u); }), span);
  const auto share = [](const Evidence& one) {
    return std::abs(one.actual - one.expected) /
           std::max(std::abs(one.actual), std::abs(one.expected));
  };
  const std::optional<Evidence> plain = at(x, u);
  const bool still_shows =
      plain && plain->actual != plain->expected && !(share(*plain) < share(evidence) / 4);
  return still_shows ? *plain : evidence;
}

}  // namespace gradfuzz::black_box
