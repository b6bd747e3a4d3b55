#pragma once

#include "oracles/function/map.h"

namespace gradfuzz::black_box {

/// Moves the elements of a span, and no others.
struct Direction {
  Span span;
  /// For every element of the point.
  Vector steps;

  double along(const Vector& gradient) const { return dot(gradient[span], steps[span]); }
  /// The size of the terms of `along`, which does not cancel as their sum may.
  double size_along(const Vector& gradient) const { return norm(gradient[span] * steps[span]); }
  double reach() const { return largest(steps[span]); }
  Vector moved(const Vector& x, double distance) const {
    return replaced(x, span, add(x[span], steps[span], distance));
  }
};

/// The outputs at `step` along the direction, less those as far the other way.
std::optional<Vector> central_difference(Map& map, const Vector& x, const Direction& direction,
                                         double step);

/// What four steps, each half the one before, say about the slope.
struct Window {
  /// The longest step is 2 to the minus this.
  int level = 0;
  double slope = 0;
  /// How far the steps disagree, plus the jump between the slopes on the two sides.
  double roughness = 0;
  /// What rounding the inputs and outputs would explain, and rounding the outputs alone.
  double noise = 0;
  double output_noise = 0;
  /// The roughness, or more if that of a shorter window shows that this one was lucky.
  double scatter = 0;
  /// No output changed at all.
  bool flat = false;

  double error() const { return std::max(scatter, noise); }
};

/// What a line says about a claimed slope.
struct Reading {
  enum class Kind : uint8_t {
    kAgrees,
    /// A plateau of the differences excludes the claim, and no other backs it.
    kDisagrees,
    kKink,
    /// The function is not finite on both sides, for any step.
    kUndefined,
    /// The differences neither back the claim nor settle on another value.
    kUnsettled,
  };

  Kind kind = Kind::kUndefined;
  double claim = 0;
  Window window;

  double gap() const { return std::abs(claim - window.slope); }
};

/// A claim is excluded if it is this many errors from the slope.
inline constexpr double kWideMargin = 8;

/// Central differences of sum(u * values) along one direction.
class Line {
 public:
  /// The map rounds as `dtype` does, which may be narrower than its inputs and outputs.
  Line(Map& map, const Site& site, Direction direction, DType dtype);

  Reading read();
  std::optional<Window> window_at(int level);

  double claim() const { return claim_; }

 private:
  struct Sample;

  std::optional<Sample> sample(double step);
  bool is_plainly_off(const Window& usual);
  bool is_on_stair(const Window& flat);
  std::vector<Window> scan(int first, int last);

  Map& map_;
  const Site& site_;
  Direction direction_;
  DType dtype_;
  double claim_;
};

}  // namespace gradfuzz::black_box
