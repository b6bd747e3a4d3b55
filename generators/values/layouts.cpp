#include "generators/values/layouts.h"

#include <numeric>

namespace gradfuzz {
namespace {

void draw_layout(Input& given, Dice& dice) {
  using enum Layout;
  const int64_t rank = std::ssize(given.value.shape);
  given.lay_out(rank < 3 ? dice.one_of({kSliced, kUnaligned})
                         : dice.one_of({kSliced, kUnaligned, kPermuted, kPermuted, kChannelsLast}));
  if (given.layout != kPermuted) return;
  given.order.resize(rank);
  std::iota(given.order.begin(), given.order.end(), 0);
  for (int64_t i = 1; i < rank; ++i) std::swap(given.order[i], given.order[dice.integer(0, i)]);
}

}  // namespace

void vary_layouts(Case& c, Dice& dice) {
  // A model that keeps its images channels-last keeps them all so.
  const double channels_last = dice.one_of({0.0, 0.0, 0.0, 0.5, 1.0});
  for_each_given(c, [&](Input& given) {
    const size_t rank = given.value.shape.size();
    if (given.layout == Layout::kBroadcast || !is_of_version_1(given.layout)) return;
    if (is_complex(given.value.dtype) && dice.chance(0.15))
      return given.lay_out(Layout::kConjugated);
    if (rank == 0) return;
    if ((rank == 4 || rank == 5) && dice.chance(channels_last)) {
      given.lay_out(Layout::kChannelsLast);
    } else if (given.layout != Layout::kContiguous && dice.chance(0.5)) {
      draw_layout(given, dice);
    }
  });
}

}  // namespace gradfuzz
