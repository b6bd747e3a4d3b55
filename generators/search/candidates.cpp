#include "generators/search/candidates.h"

#include <algorithm>

#include "generators/search/coverage.h"

namespace gradfuzz {

Case most_novel(const Policy& policy, const std::function<Case()>& draw,
                const std::function<void(Point&)>& blur) {
  Case best = draw();
  if (policy.coverage == nullptr || policy.candidates == 1) return best;
  const auto novelty_of = [&](const Case& c) {
    std::vector<Point> points = points_of(c);
    if (blur) std::ranges::for_each(points, blur);
    return policy.coverage->novelty(points);
  };
  double best_novelty = novelty_of(best);
  for (int tried = 1; tried < policy.candidates; ++tried) {
    Case other = draw();
    const double novelty = novelty_of(other);
    if (novelty <= best_novelty) continue;
    best = std::move(other);
    best_novelty = novelty;
  }
  return best;
}

}  // namespace gradfuzz
