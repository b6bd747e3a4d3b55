#include "ops/ir/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

using Distribution = Recipe::Distribution;

/// `std::mt19937` with words of 32 bits, which takes half the time.
using Twister = std::mersenne_twister_engine<uint32_t, 32, 624, 397, 31, 0x9908b0df, 11, 0xffffffff,
                                             7, 0x9d2c5680, 15, 0xefc60000, 18, 1812433253>;

/// From 0 up to 1, with 53 random bits.
double next_sample(Twister& twister) {
  const auto high = static_cast<int32_t>(twister() >> 5);
  const auto low = static_cast<int32_t>(twister() >> 6);
  return (high * 0x1p26 + low) * 0x1p-53;
}

/// The sets of elements that differ only on a run of axes.
struct Lanes {
  int64_t length = 1;
  int64_t step = 1;

  Lanes(const Shape& shape, int64_t first, int64_t last) {
    for (int64_t axis = first; axis < std::ssize(shape); ++axis)
      (axis <= last ? length : step) *= shape[axis];
  }

  /// With the offset of each lane's first element.
  template <class Visit>
  void for_each(int64_t elements, Visit&& visit) const {
    for (int64_t block = 0; block < elements; block += length * step) {
      for (int64_t start = block; start < block + step; ++start) visit(start);
    }
  }
};

void draw_uniform(std::vector<double>& data, int64_t count, const Recipe& recipe) {
  const bool is_whole = recipe.distribution == Distribution::kWhole;
  if (recipe.low == recipe.high && recipe.gap == 0) {
    data.assign(count, is_whole ? std::floor(recipe.low) : recipe.low);
    return;
  }
  Twister twister(recipe.seed);
  const double width = recipe.high - recipe.low;
  data.resize(count);
  for (double& element : data) {
    const double sample = next_sample(twister);
    element = recipe.low + width * sample + std::copysign(recipe.gap, sample - 0.5);
  }
  if (is_whole) std::ranges::transform(data, data.begin(), [](double x) { return std::floor(x); });
}

/// Each lane gets the order that sorts its samples.
void draw_permutations(Array& array, int64_t count, const Recipe& recipe) {
  draw_uniform(array.data, count, {.seed = recipe.seed, .high = 1});
  const Lanes lanes(array.shape, recipe.first_axis, recipe.last_axis);
  std::vector<std::pair<double, int64_t>> lane(lanes.length);
  lanes.for_each(count, [&](int64_t start) {
    for (int64_t i = 0; i < lanes.length; ++i) lane[i] = {array.data[start + i * lanes.step], i};
    std::ranges::sort(lane);
    for (int64_t i = 0; i < lanes.length; ++i)
      array.data[start + i * lanes.step] = static_cast<double>(lane[i].second);
  });
}

void add_diagonal(Array& array, double value) {
  const int64_t rows = array.shape.end()[-2];
  const int64_t columns = array.shape.back();
  for (int64_t start = 0; start < array_size(array.shape); start += rows * columns) {
    for (int64_t i = 0; i < std::min(rows, columns); ++i)
      array.data[(start + i * (columns + 1)) * parts_of(array.dtype)] += value;
  }
}

bool is_distinct(const Array& array, int64_t first, int64_t last) {
  const Lanes lanes(array.shape, first, last);
  bool distinct = true;
  lanes.for_each(std::ssize(array.data), [&](int64_t start) {
    std::set<double> seen;
    for (int64_t i = 0; distinct && i < lanes.length; ++i)
      distinct = seen.insert(array.data[start + i * lanes.step]).second;
  });
  return distinct;
}

}  // namespace

std::string_view name_of(Distribution distribution) {
  constexpr std::array kNames = {"uniform", "whole", "permutation", "range"};
  return kNames.at(static_cast<size_t>(distribution));
}

Array from_recipe(DType dtype, Shape shape, Recipe recipe) {
  return {dtype, std::move(shape), {}, std::make_shared<const Recipe>(std::move(recipe))};
}

Array reshaped_recipe(const Array& array, Shape shape) {
  Recipe recipe = *array.recipe;
  std::erase_if(recipe.set, [&](const auto& item) { return item.first >= array_size(shape); });
  return from_recipe(array.dtype, std::move(shape), std::move(recipe));
}

Array scaled(Array array, double factor) {
  for (double& element : array.data) element = round_to(array.dtype, element * factor);
  if (!array.recipe || array.recipe->distribution != Distribution::kUniform) return array;
  Recipe recipe = *array.recipe;
  for (double* number : {&recipe.low, &recipe.high, &recipe.gap, &recipe.diagonal})
    *number *= factor;
  for (auto& [offset, value] : recipe.set) value *= factor;
  return from_recipe(array.dtype, std::move(array.shape), std::move(recipe));
}

void check_recipe(const Array& array) {
  const Recipe& recipe = *array.recipe;
  const int64_t count = array_size(array.shape);
  const int64_t rank = std::ssize(array.shape);
  if (!std::isfinite(recipe.high - recipe.low + recipe.gap + recipe.diagonal))
    reject("low, high, gap and diagonal must be finite");
  if (recipe.high < recipe.low || recipe.gap < 0)
    reject("high must not be below low, nor gap below 0");
  if (recipe.diagonal != 0 && rank < 2) reject("a diagonal needs two axes");
  if (recipe.distribution == Distribution::kPermutation &&
      (recipe.first_axis < 0 || recipe.last_axis < recipe.first_axis || recipe.last_axis >= rank))
    reject("axes must be a first and a last of the tensor's {}", rank);
  const bool is_fractional = recipe.distribution == Distribution::kUniform ||
                             recipe.diagonal != std::trunc(recipe.diagonal);
  if (!is_floating(array.dtype) && is_fractional)
    reject("a tensor of {} needs a recipe of whole numbers", name_of(array.dtype));
  if (is_complex(array.dtype) && (!recipe.has_bounds() || !recipe.set.empty()))
    reject("a complex tensor needs a recipe with bounds, and with no `set`");
  for (const auto& [offset, value] : recipe.set) {
    if (offset < 0 || offset >= count) reject("set names element {} of {}", offset, count);
  }
}

Array written_out(Array array) {
  if (!array.recipe) return array;
  const std::shared_ptr<const Recipe> recipe = std::exchange(array.recipe, nullptr);
  const int64_t count = array_size(array.shape);
  if (recipe->has_bounds()) {
    draw_uniform(array.data, array.number_count(), *recipe);
  } else if (recipe->distribution == Distribution::kPermutation) {
    draw_permutations(array, count, *recipe);
  } else {
    array.data.resize(count);
    std::iota(array.data.begin(), array.data.end(), 0);
  }
  if (recipe->diagonal != 0) add_diagonal(array, recipe->diagonal);
  for (const auto& [offset, value] : recipe->set) array.data.at(offset) = value;
  if (real_type(array.dtype) == DType::kF64) return array;
  // Frameworks take a double to a 16-bit type by way of float32, or not, so the recipe says which.
  const DType first = is_floating(array.dtype) ? DType::kF32 : array.dtype;
  for (double& element : array.data) element = round_to(array.dtype, round_to(first, element));
  return array;
}

IndexFacts index_facts(const Array& array) {
  const int64_t rank = std::ssize(array.shape);
  const int64_t count = array_size(array.shape);
  IndexFacts facts;
  // A lane of one element repeats nothing.
  const auto note_distinct = [&](auto&& differs_over) {
    const auto differs = [&](int64_t first, int64_t last) {
      return count == 0 || Lanes(array.shape, first, last).length == 1 || differs_over(first, last);
    };
    for (int64_t axis = 0; axis < rank; ++axis)
      facts.distinct_along |= differs(axis, axis) ? 1U << axis : 0;
    facts.distinct_from = rank;
    while (facts.distinct_from > 0 && differs(facts.distinct_from - 1, rank - 1))
      --facts.distinct_from;
  };
  if (!array.recipe) {
    if (count > 0) facts = {std::ranges::min(array.data), std::ranges::max(array.data)};
    note_distinct([&](int64_t first, int64_t last) { return is_distinct(array, first, last); });
    return facts;
  }
  const Recipe& recipe = *array.recipe;
  const bool is_range = recipe.distribution == Distribution::kRange;
  const int64_t first_axis = is_range ? 0 : recipe.first_axis;
  const int64_t last_axis = is_range ? rank - 1 : recipe.last_axis;
  if (recipe.has_bounds()) {
    facts = {
        std::floor(recipe.low - recipe.gap),
        std::max(std::floor(recipe.low + recipe.gap), std::ceil(recipe.high + recipe.gap) - 1)};
  } else {
    facts.greatest = static_cast<double>(Lanes(array.shape, first_axis, last_axis).length - 1);
  }
  (recipe.diagonal < 0 ? facts.least : facts.greatest) += recipe.diagonal;
  for (const auto& item : recipe.set)
    facts = {std::min(facts.least, item.second), std::max(facts.greatest, item.second)};
  note_distinct([&](int64_t first, int64_t last) {
    return !recipe.has_bounds() && recipe.set.empty() && recipe.diagonal == 0 &&
           first >= first_axis && last <= last_axis;
  });
  return facts;
}

}  // namespace gradfuzz
