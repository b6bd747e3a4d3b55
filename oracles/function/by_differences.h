#pragma once

#include "oracles/function/map.h"

namespace gradfuzz::black_box {

/// Holds the map's gradient to differences of its values, with a tally for each input, up to the
/// first that is wrong.
std::vector<Tally> judge_by_differences(Map& map, const Site& site, Lenience lenience,
                                        Random& random);

struct Stairs {
  /// The map rounds as this does.
  DType dtype;
  /// As a share of the inputs.
  double longest_step = 0.25;
};

/// The same for one input of a map that rounds coarsely, where short steps show nothing. It
/// integrates the gradient over long ones, and so finds only a gross error.
Tally judge_by_integration(Map& map, const Site& site, Span input, Stairs stairs, Lenience lenience,
                           Random& random);

}  // namespace gradfuzz::black_box
