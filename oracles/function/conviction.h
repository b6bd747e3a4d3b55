#pragma once

#include "oracles/function/line.h"

namespace gradfuzz::black_box {

/// Turns a line that disagrees with a gradient into evidence, or finds that it is innocent.
class Conviction {
 public:
  /// The map rounds as `dtype` does.
  Conviction(Map& map, const Site& site, DType dtype, Lenience lenience, Random& random)
      : map_(map), site_(site), dtype_(dtype), lenience_(lenience), random_(random) {}

  /// The simplest form of a suspect that still convicts: one element of the Jacobian, if it can.
  std::optional<Evidence> locate(const Direction& direction, const Reading& reading);
  /// The same in far fewer calls, for a plain error among many elements. It needs no reading.
  std::optional<Evidence> spot(Direction direction, double step);
  /// For an element of the gradient that is NaN or infinite.
  std::optional<Evidence> confirm_not_finite(const Direction& one);

  /// Also beside an infinite slope, as of sqrt at 0, which spreads NaN through the second order.
  bool is_singular(const Site& site, const Direction& direction, const Reading& reading);
  Evidence evidence(const Site& site, const Direction& direction, const Reading& reading) const;

 private:
  std::optional<Site> site_at(Vector x, Vector u);
  double score(const std::optional<Site>& site, const Direction& direction, int level);
  Evidence with_plain_cotangent(const Evidence& found, const Direction& one, int level);
  std::optional<Evidence> confirm_together(const Direction& direction);
  std::optional<Evidence> confirm(const std::optional<Site>& site, const Direction& direction);
  double excusable(const Site& site, const Direction& direction, const Reading& reading) const;
  double faint(const Site& site, const Direction& direction) const;
  double farther() const;
  std::vector<Vector> gradients_around(const Site& site, double radius, const Parts& moved);
  Parts without_labels(const Site& site, const Direction& direction) const;
  bool slopes_part(const Site& site, const Direction& direction, const Reading& reading);

  Map& map_;
  const Site& site_;
  DType dtype_;
  Lenience lenience_;
  Random& random_;
};

}  // namespace gradfuzz::black_box
