#pragma once

#include "oracles/function/by_reference.h"

namespace gradfuzz::black_box {

/// The further runs that all tensors of a comparison share. Each is made when it is first needed.
class Reruns {
 public:
  static constexpr int kNearbyPoints = 5;

  struct Pair {
    Vector given;
    Vector right;
  };

  Reruns(const Comparison& comparison, const Site& site, const Vector& right, Random& random)
      : comparison_(comparison), site_(site), right_(right), random_(random) {}

  /// Moves the point and the cotangent by `noise`, each way, until there are that many runs.
  void add_noise(double noise, int until);
  /// How far those runs came out from the right results. It is infinite where one was not finite.
  const Vector& farthest() const { return farthest_; }
  Vector mean() const { return total_ / static_cast<double>(std::max(runs_, 1)); }
  /// With more noise, which crosses the kinks that are near.
  const Vector& widest(double noise);

  /// Zero where the plain run has no finite result.
  const Vector& plain_error();
  /// At points that are far enough for everything to round anew.
  const std::vector<Pair>& nearby();

 private:
  std::vector<Vector> distances(double noise);

  const Comparison& comparison_;
  const Site& site_;
  const Vector& right_;
  Random& random_;
  Vector farthest_;
  Vector total_;
  int tried_ = 0;
  int runs_ = 0;
  int visited_ = 0;
  std::optional<Vector> widest_;
  std::optional<Vector> plain_error_;
  std::vector<Pair> nearby_;
};

}  // namespace gradfuzz::black_box
