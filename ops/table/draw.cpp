#include "ops/table/draw.h"

#include <algorithm>
#include <numeric>

namespace gradfuzz {

void Draw::optional_operand(const Shape& shape) {
  if (chance(0.4)) {
    absent();
  } else {
    shaped_operand(shape, Domain::kAny);
  }
}

int64_t Draw::axis(std::string_view attribute, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(std::ssize(shape), 1);
  const int64_t chosen = integer(0, rank - 1);
  set(attribute, maybe_from_end(chosen, rank));
  return chosen;
}

int64_t Draw::maybe_from_end(int64_t axis, int64_t rank) {
  return chance(0.35) ? axis - rank : axis;
}

Ints Draw::axes(int64_t count, int64_t rank) {
  Ints chosen = distinct(count, rank);
  for (int64_t& one : chosen) one = maybe_from_end(one, rank);
  return chosen;
}

Ints Draw::distinct(int64_t count, int64_t bound) {
  Ints numbers(bound);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int64_t i = 0; i < count; ++i) std::swap(numbers[i], numbers[integer(i, bound - 1)]);
  numbers.resize(count);
  return numbers;
}

Ints Draw::repeating(int64_t count, int64_t bound) {
  Ints numbers(count);
  for (int64_t& number : numbers) number = integer(0, bound - 1);
  return numbers;
}

double Draw::coefficient() { return one_of({1.0, 1.0, 2.0, 0.5, -1.0, -1.5, 0.0, 3.0, 0.25}); }

}  // namespace gradfuzz
