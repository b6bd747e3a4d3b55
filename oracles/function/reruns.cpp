#include "oracles/function/reruns.h"

namespace gradfuzz::black_box {

void Reruns::add_noise(double noise, int until) {
  if (tried_ == 0) farthest_ = total_ = filled_like(right_, 0);
  for (; tried_ < until; tried_ += 2) {
    for (const Vector& moved : distances(noise)) {
      farthest_ = maximum(farthest_, moved);
      total_ = total_ + moved;
      ++runs_;
    }
  }
}

const Vector& Reruns::widest(double noise) {
  if (widest_) return *widest_;
  Vector widest = tried_ > 0 ? farthest_ : filled_like(right_, 0);
  for (int i = 0; i < 2; ++i) {
    for (const Vector& moved : distances(4 * noise)) widest = maximum(widest, moved);
  }
  return widest_.emplace(std::move(widest));
}

const Vector& Reruns::plain_error() {
  if (plain_error_) return *plain_error_;
  const std::optional<Vector> plain =
      comparison_.plain ? comparison_.plain(site_.x, site_.u) : std::nullopt;
  return plain_error_.emplace(plain ? finite_or(abs(*plain - right_), 0) : filled_like(right_, 0));
}

const std::vector<Reruns::Pair>& Reruns::nearby() {
  const double radius = std::max(0x1p-6, 8 * epsilon_of(comparison_.lenience.given));
  for (; visited_ < kNearbyPoints; ++visited_) {
    const Vector x = random_.near(site_.x, comparison_.map->inputs(), radius);
    const Vector u = round_to(DType::kBF16, site_.u * (1 + random_.weight() / 8));
    const std::optional<Vector> given = comparison_.given(x, u);
    const std::optional<Vector> right = given ? comparison_.right(x, u) : std::nullopt;
    if (given && right) nearby_.push_back({*given, *right});
  }
  return nearby_;
}

std::vector<Vector> Reruns::distances(double noise) {
  const Vector of_x = where_differentiable(random_.steps(site_.x, 0), comparison_.map->inputs());
  const Vector of_u = site_.u * random_.weights(site_.u);
  std::vector<Vector> found;
  for (const double reach : {noise, -noise}) {
    const std::optional<Vector> moved =
        comparison_.right(add(site_.x, of_x, reach), add(site_.u, of_u, reach));
    if (moved) found.push_back(finite_or(abs(*moved - right_), INFINITY));
  }
  return found;
}

}  // namespace gradfuzz::black_box
