#include "oracles/function/line.h"

#include <algorithm>
#include <array>
#include <deque>

#include "ops/scalar/precision.h"
#include "oracles/differences/richardson.h"

namespace gradfuzz::black_box {
namespace {

constexpr int kLevels = 4;
constexpr int kLongestLevel = 2;
constexpr int kShortestLevel = 42;
/// A claim is backed if it is within this many errors of the slope.
constexpr double kNarrowMargin = 3;
constexpr double kPlainMargin = 1024;

/// Noise of one amplitude makes a slope rough in proportion to one over the step. So each window
/// answers for the largest amplitude that a shorter one saw, which also exposes aliasing.
void spread_scatter(std::vector<Window>& windows) {
  double amplitude = 0;
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    amplitude = std::max(amplitude, std::ldexp(window->roughness, -window->level));
    window->scatter = std::ldexp(amplitude, window->level);
  }
}

/// At a kink, a step or a cusp, roughness follows one power of the step until noise drowns it.
/// Truncation falls much faster, and noise follows no rule.
bool shows_kink(const std::vector<Window>& windows) {
  const auto stands_out = [](const Window& window) { return window.roughness > 32 * window.noise; };
  const auto last = std::ranges::find_if(windows.rbegin(), windows.rend(), stands_out);
  if (windows.rend() - last < 4) return false;
  if (last != windows.rbegin() && last[-1].roughness < last->roughness / 2) return false;
  const double growth = last[0].roughness / last[1].roughness;
  const auto grows_alike = [&](int i) {
    return std::abs(last[i].roughness / last[i + 1].roughness / growth - 1) < 0.15;
  };
  return growth > 0.85 && growth < 4.5 && grows_alike(1) && grows_alike(2);
}

bool backs(const Window& window, double claim) {
  return std::abs(claim - window.slope) <= kNarrowMargin * window.error();
}

/// Steps that overshoot a feature also give a slope near zero with a small error, so a zero counts
/// only if rounding explains all its scatter.
bool is_plateau(const Window& window) {
  return window.error() <= 0.02 * std::abs(window.slope) ||
         window.scatter <= 16 * window.output_noise;
}

/// Where a formula cancels, short steps change nothing, and that says less than a sharp slope does.
const Window& best_of(const std::vector<Window>& windows) {
  const Window* best = &*std::ranges::min_element(windows, {}, &Window::error);
  if (!best->flat) return *best;
  for (const Window& window : windows) {
    const bool is_sharp = window.error() < 1e-3 * std::abs(window.slope);
    if (is_sharp && (best->flat || window.error() < best->error())) best = &window;
  }
  return *best;
}

Reading interpret(const std::vector<Window>& windows, double claim) {
  using enum Reading::Kind;
  if (windows.empty()) return {kUndefined, claim};
  const Window& best = best_of(windows);
  if (shows_kink(windows)) return {kKink, claim, best};
  if (backs(best, claim)) return {kAgrees, claim, best};
  // A staircase is flat for short steps, and has the claimed slope for long ones.
  const Window* backing = nullptr;
  for (const Window& window : windows) {
    if (!backs(window, claim) || 4 * window.error() > std::abs(claim - best.slope)) continue;
    if (backing == nullptr || window.error() < backing->error()) backing = &window;
  }
  if (backing != nullptr) return {kAgrees, claim, *backing};
  const bool excluded = !(std::abs(claim - best.slope) <= kWideMargin * best.error());
  return {excluded && is_plateau(best) ? kDisagrees : kUnsettled, claim, best};
}

/// What each of `kCount` terms, from the `first` on, adds to their limit.
template <size_t kCount>
std::array<double, kLevels> limit_weights(size_t first, int first_power) {
  std::array<double, kLevels> weights{};
  for (size_t i = 0; i < kCount; ++i) {
    std::array<double, kCount> unit{};
    unit.at(i) = 1;
    weights.at(first + i) = extrapolate(unit, first_power).limit;
  }
  return weights;
}

}  // namespace

std::optional<Vector> central_difference(Map& map, const Vector& x, const Direction& direction,
                                         double step) {
  const std::optional<Vector> ahead = map.values(direction.moved(x, step));
  const std::optional<Vector> behind = ahead ? map.values(direction.moved(x, -step)) : std::nullopt;
  return behind ? std::optional(*ahead - *behind) : std::nullopt;
}

/// For each output, times its weight. They are kept apart so that a large one does not round away
/// the change in a small one, and so that two kinks do not cancel.
struct Line::Sample {
  /// The mean of the slopes on the two sides, and their difference.
  Vector mean;
  Vector jump;
  double slope = 0;
  double output_size = 0;
  bool flat = true;
};

Line::Line(Map& map, const Site& site, Direction direction, DType dtype)
    : map_(map),
      site_(site),
      direction_(std::move(direction)),
      dtype_(dtype),
      claim_(direction_.along(site.g)) {}

std::optional<Line::Sample> Line::sample(double step) {
  const auto values_at = [&](double distance) -> std::optional<Vector> {
    const std::optional<Vector> y = map_.values(direction_.moved(site_.x, distance));
    return y ? std::optional((*y)[site_.focus]) : std::nullopt;
  };
  const std::optional<Vector> ahead = values_at(step);
  const std::optional<Vector> behind = ahead ? values_at(-step) : std::nullopt;
  if (!behind) return std::nullopt;

  const Vector u = site_.u[site_.focus];
  const Vector y = site_.y[site_.focus];
  const Vector rise = weigh(*ahead - y, u) / step;
  const Vector fall = weigh(y - *behind, u) / step;
  Sample sample{(rise + fall) * 0.5, rise - fall};
  sample.slope = sum(sample.mean);
  if (!std::isfinite(sample.slope + sum(sample.jump))) return std::nullopt;
  sample.flat = sample.slope == 0 && largest(rise) == 0 && largest(fall) == 0;
  const double underflow = precision_of(dtype_).smallest / epsilon_of(dtype_);
  sample.output_size = norm(weigh(maximum(maximum(abs(*ahead), abs(*behind)), underflow), u));
  return sample;
}

std::vector<Window> Line::scan(int first, int last) {
  static const std::array to_slope = limit_weights<kLevels>(0, 2);
  static const std::array to_jump = limit_weights<kLevels>(0, 1);
  // The distance between the last two estimates.
  static const std::array to_spread = [] {
    std::array weights = limit_weights<kLevels - 1>(1, 2);
    std::ranges::transform(weights, limit_weights<kLevels - 1>(0, 2), weights.begin(),
                           std::minus());
    return weights;
  }();
  const double input_size = norm(site_.g * site_.x);

  std::vector<Window> windows;
  std::deque<Sample> run;
  for (int level = first; level <= last; ++level) {
    std::optional<Sample> next = sample(std::ldexp(1, -level));
    if (!next) {
      run.clear();
      continue;
    }
    run.push_back(std::move(*next));
    if (run.size() < kLevels) continue;

    // From the differences between the samples, which are exact where they are all the same.
    const auto combined = [&](Vector Sample::* of, const auto& weights, double total) {
      Vector result = run[0].*of * total;
      for (size_t i = 1; i < kLevels; ++i)
        result = add(result, run[i].*of - run[0].*of, weights.at(i));
      return result;
    };
    double slope = run[0].slope;
    for (size_t i = 1; i < kLevels; ++i) slope += to_slope.at(i) * (run[i].slope - run[0].slope);
    const double roughness =
        norm(abs(combined(&Sample::mean, to_spread, 0)) + abs(combined(&Sample::jump, to_jump, 1)));
    const double per_step = std::ldexp(epsilon_of(dtype_), level);
    const double output_noise = per_step * run.back().output_size;
    windows.push_back({.level = level - kLevels + 1,
                       .slope = slope,
                       .roughness = roughness,
                       .noise = output_noise + per_step * input_size,
                       .output_noise = output_noise,
                       .scatter = roughness,
                       .flat = std::ranges::all_of(run, &Sample::flat)});
    run.pop_front();
    // Shorter steps would add only noise. They are for telling whether a disagreement is real.
    const Window& latest = windows.back();
    if (!latest.flat && latest.roughness <= 4 * latest.noise && backs(best_of(windows), claim()))
      break;
  }
  spread_scatter(windows);
  return windows;
}

std::optional<Window> Line::window_at(int level) {
  const std::vector<Window> windows = scan(level, level + kLevels - 1);
  return windows.empty() ? std::nullopt : std::optional(windows[0]);
}

/// Whether a flat stretch ends in a step as high as the claimed slope would have climbed, as that
/// of (x + 1000) - 1000 does. That of relu ends in a bend.
bool Line::is_on_stair(const Window& flat) {
  double inside = std::ldexp(1, -flat.level);
  double outside = std::max(1.0, 1 / direction_.reach());
  double height = 0;
  while (outside > 1.001 * inside) {
    const double step = std::sqrt(inside * outside);
    const std::optional<Sample> there = sample(step);
    (there && there->flat ? inside : outside) = step;
    if (there && !there->flat) height = step * (largest(there->mean) + largest(there->jump));
  }
  return height > 0.1 * inside * std::abs(claim());
}

/// Whether a sharp slope is far from the claim, and neither a much longer nor a much shorter step
/// speaks for the claim. That spares a scan of all steps.
bool Line::is_plainly_off(const Window& usual) {
  const double gap = std::abs(claim() - usual.slope);
  if (!(std::min(gap, std::abs(usual.slope)) > kPlainMargin * usual.error())) return false;
  const std::optional<Sample> longer = sample(std::ldexp(1, -kLongestLevel));
  const std::optional<Sample> shorter = sample(std::pow(epsilon_of(dtype_), 0.5));
  return longer && std::abs(longer->slope - usual.slope) < std::abs(longer->slope - claim()) &&
         shorter && std::abs(shorter->slope - usual.slope) < gap / kWideMargin;
}

Reading Line::read() {
  // Most lines are smooth and right, which one window near the best step for the type shows.
  const double epsilon = epsilon_of(dtype_);
  const std::optional<Window> usual = window_at(dtype_ == DType::kF64 ? 8 : 3);
  if (usual && backs(*usual, claim())) {
    const bool is_sharp = usual->error() <= std::pow(epsilon, 0.6) * direction_.size_along(site_.g);
    if (is_sharp || (usual->flat && claim() == 0)) return {Reading::Kind::kAgrees, claim(), *usual};
  }
  if (usual && is_plainly_off(*usual)) return {Reading::Kind::kDisagrees, claim(), *usual};
  const int shortest = std::min(kShortestLevel, -std::ilogb(epsilon) - 2);
  Reading reading = interpret(scan(kLongestLevel, shortest), claim());
  if (reading.kind != Reading::Kind::kDisagrees) return reading;
  if (reading.window.flat && is_on_stair(reading.window)) reading.kind = Reading::Kind::kUnsettled;
  return reading;
}

}  // namespace gradfuzz::black_box
