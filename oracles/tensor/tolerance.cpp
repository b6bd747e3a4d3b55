#include "oracles/tensor/tolerance.h"

#include <algorithm>
#include <cmath>

#include "oracles/rounding/neighbours.h"
#include "oracles/rounding/split_mix.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz {
namespace {

using Result = Comparison::Result;

constexpr size_t kSample = 512;
/// The noise is this many steps' rounding, so that it flips each kink that an engine's rounding
/// can.
constexpr double kStepsOfNoise = 4;
/// An element that a kink has moved is off by just as much as in a run with noise.
constexpr double kFarthestMargin = 1.5;
/// An error within this many bounds raises no alarm.
constexpr double kAlarmMargin = 3;
/// An element below this share of its noise is a zero. What rounding leaves there can be a product
/// of two residues, which varies far more than one does.
constexpr double kResidue = 0x1p-20;
constexpr double kResidueMargin = 24;
/// Of a tensor's elements, the shares that may be just past their bound, out of the type's range,
/// or excused by a bound that says nothing, while the others still count as a check.
constexpr double kMostFaint = 0.002;
constexpr double kMostSkipped = 0.02;
constexpr double kMostLoose = 0.05;
/// For each element that has a gradient, so many that have none make it a choice among them.
constexpr size_t kLeastChoice = 16;
/// Continuous noise moves an element by half its farthest on average, which takes some runs to
/// tell.
constexpr double kUsualJump = 0.8;
constexpr int kRunsForUsual = 8;
/// An element that loses this share of itself in float64 is what is left of terms that cancel.
constexpr double kCancelled = 0x1p-40;
/// The squared errors of an accumulator of 16 bits are at least this many times those of the noise.
constexpr double kDrift = 4;

/// Calls `visit` with the offsets of a sample, or of all elements if they are few.
template <class Visit>
void for_each_sampled(size_t count, Visit&& visit) {
  for (size_t i = 0; i < std::min(count, kSample); ++i)
    visit(count <= kSample ? i : split_mix(i + 1) % count);
}

double quantile(std::vector<double> numbers, double share) {
  if (numbers.empty()) return 0;
  const auto at =
      numbers.begin() + static_cast<int64_t>(share * static_cast<double>(numbers.size()));
  std::ranges::nth_element(numbers, at);
  return *at;
}

double largest_of(DType dtype) {
  if (dtype == DType::kF16) return 65504;
  return dtype == DType::kF32 || dtype == DType::kBF16 ? 0x1.fep127 : DBL_MAX;
}

/// Anything below it may be zero. Float16 keeps its subnormal numbers, as so much lies among them.
double flushed(const Precision& precision) { return std::min<double>(precision.smallest, FLT_MIN); }

/// The sizes that the errors of a tensor's elements are shares of.
class Sizes {
 public:
  Sizes(std::span<const double> right, double smallest)
      : neighbours_(right), usual_(4 * quantile_of_sizes(right, 0.75)), smallest_(smallest) {}

  /// With the size of the terms that it is likely to be left of.
  double of(double right) const {
    return std::abs(right) + std::min(neighbours_.around(right).typical, usual_) + smallest_;
  }
  double largest_near(double right) const { return neighbours_.around(right).largest + smallest_; }

 private:
  Neighbours neighbours_;
  /// A few huge elements must not set the typical size.
  double usual_;
  double smallest_;
};

/// The elements of one tensor that are past some limit, and the one that is farthest past it.
struct Tally {
  size_t count = 0;
  size_t worst = 0;
  double worst_ratio = 0;
  double worst_bound = 0;
  double energy = 0;

  void add(size_t element, double error, double bound) {
    ++count;
    energy += error * error;
    const double ratio = std::isfinite(error) ? error / bound : INFINITY;
    if (ratio <= worst_ratio) return;
    worst = element;
    worst_ratio = ratio;
    worst_bound = bound;
  }
};

/// A maximum of many elements passes its gradient to one of those that rounding has tied. The runs
/// with noise show that there is such a choice, but cannot try every element. So an element that
/// took a gradient is excused by one that lost it, as it did in those runs.
class Choices {
 public:
  Choices(std::span<const double> right, const Spread& spread)
      : spread_(spread),
        is_sparse_(kLeastChoice * (right.size() - std::ranges::count(right, 0)) <= right.size()) {}

  /// For an element that is off by more than plain rounding, and no more than the noise moved it.
  void add_jump(size_t i, double given, double error) {
    // A kink flips in one run of each pair at most, and the choice among many ties in nearly all.
    const bool is_usual = spread_.runs >= kRunsForUsual &&
                          error >= kUsualJump * spread_.farthest[i] &&
                          spread_.total[i] >= kUsualJump * spread_.runs * spread_.farthest[i];
    lost_ += is_usual || (is_sparse_ && given == 0) ? 1 : 0;
  }
  bool excuse(size_t taken) const { return taken > 0 && taken <= lost_; }

 private:
  const Spread& spread_;
  bool is_sparse_;
  size_t lost_ = 0;
};

}  // namespace

double quantile_of_sizes(std::span<const double> elements, double share) {
  std::vector<double> sizes;
  for_each_sampled(elements.size(), [&](size_t at) {
    if (elements[at] != 0 && std::isfinite(elements[at])) sizes.push_back(std::abs(elements[at]));
  });
  return quantile(std::move(sizes), share);
}

void Spread::add(std::span<const double> right, std::span<const double> noisy) {
  farthest.resize(right.size());
  total.resize(right.size());
  ++runs;
  for (size_t i = 0; i < right.size(); ++i) {
    const double distance = noisy[i] == right[i] ? 0 : std::abs(noisy[i] - right[i]);
    if (std::isfinite(distance)) energy += distance * distance;
    total[i] += static_cast<float>(std::min<double>(distance, 0x1p100));
    farthest[i] = std::isfinite(distance) ? std::max(farthest[i], distance) : INFINITY;
  }
}

void Spread::widen(std::span<const double> distances) {
  double squares = 0;
  for (size_t i = 0; i < distances.size(); ++i) {
    farthest[i] = std::max(farthest[i], distances[i]);
    squares += distances[i] * distances[i];
  }
  widening = std::max(widening, squares);
}

Tolerance::Tolerance(const Trace& trace)
    : precision_(trace.run().precision()), terms_(trace.run().extent().terms) {
  // The 16-bit types are expected to add in float32.
  const double roundoff = std::min(epsilon_of(precision_.dtype), epsilon_of(DType::kF32)) / 2;
  const double of_sums = 2 * std::sqrt(terms_) * roundoff;
  const auto statements = static_cast<double>(std::max<size_t>(statement_count(trace.source()), 1));
  share_ = 2 * precision_.step * std::sqrt(statements) + of_sums;
  noise_ = kStepsOfNoise * precision_.step + of_sums;
  worst_share_ = std::min(terms_, 0x1p20) * roundoff / 4;
}

std::vector<double> Tolerance::coarsened(std::vector<double> lost, std::span<const double> right,
                                         bool is_composite) const {
  const double of_type = epsilon_of(precision_.dtype) / DBL_EPSILON;
  // What a long sum loses in float64 must not excuse an accumulator of 16 bits.
  const double of_sums = std::max(of_type / std::max(std::sqrt(terms_) / 8, 1.0),
                                  epsilon_of(DType::kF32) / DBL_EPSILON);
  const auto has_cancelled = [&](size_t i) { return lost[i] > kCancelled * std::abs(right[i]); };
  size_t cancelled = 0;
  double most = 0;
  for (size_t i = 0; i < lost.size(); ++i) {
    cancelled += has_cancelled(i) ? 1 : 0;
    if (has_cancelled(i)) most = std::max(most, lost[i]);
  }
  // Where terms cancel all over a tensor, some of them do so exactly in each run.
  const bool is_all_cancellation = 4 * cancelled > lost.size();
  for (size_t i = 0; i < lost.size(); ++i) {
    if (is_all_cancellation && std::abs(right[i]) <= most) lost[i] = most;
    // A fused kernel computes the terms that cancel by separate sums, as flash attention does.
    lost[i] *= has_cancelled(i) ? 4 * of_type : (is_composite ? of_type : of_sums);
  }
  return lost;
}

bool Tolerance::has_long_narrow_sum() const {
  return terms_ >= kLongSum && is_16_bit(precision_.dtype);
}

bool Tolerance::is_close(std::span<const double> given, std::span<const double> right) const {
  const double floor =
      share_ * (quantile_of_sizes(right, 0.25) + precision_.smallest) + flushed(precision_);
  bool is_close = true;
  for (size_t i = 0; i < right.size(); ++i) {
    const double size = std::min(std::abs(right[i]), DBL_MAX);
    is_close &= given[i] == right[i] || std::abs(given[i] - right[i]) <= share_ * size + floor;
  }
  return is_close;
}

Comparison Tolerance::compare(std::span<const double> given, std::span<const double> right,
                              const Spread& spread, const Subject& subject) const {
  const Sizes sizes(right, precision_.smallest);
  // One element's few runs can all come out too close, so it gets what most others needed too.
  std::vector<double> shares;
  for_each_sampled(right.size(), [&](size_t at) {
    const double share = spread.farthest[at] / sizes.of(right[at]);
    if (std::isfinite(share)) shares.push_back(share);
  });
  const double usual_share = quantile(std::move(shares), 0.75);
  double largest_jump = 0;
  for (size_t i = 0; i < right.size(); ++i) {
    const double jump = spread.farthest[i] / sizes.largest_near(right[i]);
    if (std::isfinite(jump)) largest_jump = std::max(largest_jump, jump);
  }

  const double overflow =
      subject.is_derivative ? precision_.near_overflow : largest_of(subject.dtype) / 4;
  size_t skipped = 0;
  size_t loose = 0;
  size_t faint = 0;
  Tally flipped;
  Tally wrong;
  Tally all;
  Choices choices(right, spread);
  for (size_t i = 0; i < right.size(); ++i) {
    if (given[i] == right[i]) continue;
    const double error = std::abs(given[i] - right[i]);
    const bool overflows =
        !std::isfinite(given[i]) && (subject.may_overflow || std::abs(right[i]) > overflow);
    if (!(std::abs(right[i]) <= largest_of(subject.dtype)) || std::isinf(spread.farthest[i]) ||
        overflows) {
      ++skipped;
      continue;
    }
    const double size = sizes.of(right[i]);
    const double bound =
        (share_ + usual_share) * size + kFarthestMargin * spread.farthest[i] + flushed(precision_);
    // What is all cancellation has no size of its own, and is held to that of the inputs.
    loose += error > precision_.vacuous * (usual_share > 0.5 ? std::max(size, 1.0) : size) ? 1 : 0;
    all.add(i, error, share_ * size + flushed(precision_));
    if (error <= bound) {
      if (error > kAlarmMargin * (share_ + usual_share) * size)
        choices.add_jump(i, given[i], error);
      continue;
    }
    // A kernel may hold terms that no noise shows, as `1 - y²` does.
    const double largest = sizes.largest_near(right[i]);
    const bool is_residue = std::abs(right[i]) < kResidue * spread.farthest[i];
    if (error <= (is_residue ? kResidueMargin : kAlarmMargin) * bound + share_ * largest +
                     worst_share_ * size) {
      ++faint;
    } else {
      (error <= kFarthestMargin * largest_jump * largest ? flipped : wrong).add(i, error, bound);
    }
  }

  // Less rounding than the noise flips fewer kinks than the noise does.
  const double flips = flipped.energy / (spread.energy / spread.runs);
  Comparison found{.suspects = faint + flipped.count + wrong.count};
  // Each of an accumulator's errors is small, but together they are far more than rounding makes.
  const double floor = std::pow(share_ * precision_.smallest, 2) * static_cast<double>(all.count);
  found.drifts = has_long_narrow_sum() && !subject.is_composite && all.worst_ratio > 1.5 &&
                 all.energy > kDrift * (spread.energy / spread.runs + spread.widening + floor);
  found.suspects += found.drifts ? 1 : 0;
  const size_t taken = std::max<size_t>(wrong.count + flipped.count, found.drifts ? 1 : 0);
  if (std::isfinite(wrong.worst_ratio) && choices.excuse(taken)) {
    found.result = Result::kDoubtful;
    found.doubt = "on a kink";
    return found;
  }
  if (wrong.count > 0 || flips > 8 || found.drifts) {
    const Tally& worst = wrong.count > 0 ? wrong : (found.drifts ? all : flipped);
    found.result = Result::kWrong;
    found.element = worst.worst;
    found.right = {right[worst.worst], worst.worst_bound};
    return found;
  }
  const auto is_past = [&](size_t count, double share) {
    return static_cast<double>(count) > share * static_cast<double>(right.size());
  };
  if (flips > 2 || is_past(faint, kMostFaint)) found.doubt = "just past the rounding bound";
  if (is_past(loose, kMostLoose)) found.doubt = "ill-conditioned";
  if (is_past(skipped, kMostSkipped)) found.doubt = kAtTheEdge;
  if (*found.doubt != '\0') found.result = Result::kDoubtful;
  return found;
}

}  // namespace gradfuzz
