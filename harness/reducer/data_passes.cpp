#include <algorithm>
#include <cmath>

#include "harness/reducer/complexity.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// Past this many elements, a tensor's values are simplified only as a whole.
constexpr size_t kMostSingleElements = 12;

std::vector<double> simpler_numbers(double value, size_t position) {
  std::vector<double> numbers{2, ordinary_value(position),
                              std::copysign(ordinary_value(position), value), 0};
  if (std::isfinite(value) && value != 0) {
    const double unit = std::pow(10.0, std::floor(std::log10(std::abs(value))));
    numbers.insert(numbers.end(), {std::round(value), std::round(value * 10) / 10,
                                   std::round(value / unit) * unit});
  }
  return numbers;
}

using TensorOffer = std::function<bool(const std::function<void(Input&)>&)>;

bool simplify_recipe(const Array& array, const TensorOffer& offer) {
  const auto offer_recipe = [&](const Recipe& recipe) {
    return offer(
        [&](Input& input) { input.value = from_recipe(array.dtype, array.shape, recipe); });
  };
  Recipe plain = *array.recipe;
  plain.set.clear();
  return offer_recipe(plain) ||
         (is_floating(array.dtype) &&
          (offer_recipe(Recipe::constant(1)) || offer_recipe({.seed = plain.seed, .high = 1})));
}

bool simplify_tensor(const Input& current, const TensorOffer& offer) {
  using enum Layout;
  // The gate keeps only a plainer one.
  for (const Layout layout : {kContiguous, kTransposed, kStrided, kChannelsLast}) {
    const bool may_do =
        layout == kContiguous ? current.layout != layout : !is_of_version_1(current.layout);
    if (may_do && offer([&](Input& input) { input.lay_out(layout); })) return true;
  }
  if (current.differentiated && offer([](Input& input) { input.differentiated = false; }))
    return true;
  const Array& array = current.value;
  if (array.recipe) return simplify_recipe(array, offer);
  const auto rewrite = [&](const std::function<double(double, size_t)>& f) {
    return offer([&](Input& input) {
      for (size_t i = 0; i < array.data.size(); ++i)
        input.value.data[i] = round_to(array.dtype, f(array.data[i], i));
    });
  };
  if (!is_floating(array.dtype)) return rewrite([](double, size_t) { return 0; });
  if (rewrite([](double, size_t) { return 1; }) ||
      rewrite([](double, size_t i) { return ordinary_value(i); }) ||
      rewrite([](double x, size_t i) {
        return class_of(x) == ValueClass::kOrdinary ? x : ordinary_value(i);
      }) ||
      rewrite([](double x, size_t) {
        return class_of(x) == ValueClass::kOrdinary ? std::round(x * 10) / 10 : x;
      })) {
    return true;
  }
  for (size_t at = 0; at < array.data.size(); ++at) {
    if (array.data.size() > kMostSingleElements &&
        class_of(array.data[at]) == ValueClass::kOrdinary)
      continue;
    for (const double number : simpler_numbers(array.data[at], at)) {
      if (rewrite([&](double x, size_t i) { return i == at ? number : x; })) return true;
    }
  }
  return false;
}

}  // namespace

bool widen_types(const Trace& trace, const Offer& offer) {
  const std::set<DType> types = types_of(trace.source());
  if (std::ranges::any_of(types, is_complex) && offer([](Case& c) { c = made_real(std::move(c)); }))
    return true;
  for (const ValueId id : promoted_integers(trace.source())) {
    for (const DType to : types) {
      const auto make_floating = [&](Case& c) {
        Array& value = std::ranges::find(c.inputs, id, &Input::id)->value;
        value = converted(std::move(value), to);
      };
      if (offer(make_floating)) return true;
    }
  }
  if (!trace.run().is_narrow()) return false;
  if (offer([](Case& c) { c = widened(std::move(c)); })) return true;
  for (const DType from : types) {
    for (const DType to : {DType::kF64, DType::kF32}) {
      if (to < real_type(from) && offer([&](Case& c) { c = retyped(std::move(c), from, to); }))
        return true;
    }
  }
  return false;
}

bool shrink_shapes(const Trace& trace, const Offer& offer) {
  return shrink_inputs(trace.source(), offer);
}

bool simplify_values(const Trace& trace, const Offer& offer) {
  for (const auto list : {&Case::inputs, &Case::seeds}) {
    for (size_t i = 0; i < (trace.source().*list).size(); ++i) {
      const auto offer_tensor = [&](const std::function<void(Input&)>& edit) {
        return offer([&](Case& c) { edit((c.*list)[i]); });
      };
      if (simplify_tensor((trace.source().*list)[i], offer_tensor)) return true;
    }
  }
  return false;
}

}  // namespace gradfuzz
