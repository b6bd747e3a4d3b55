#include "ops/rewrites/directions.h"

#include <algorithm>
#include <map>

#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// So few elements read better than a recipe.
constexpr int64_t kFewElements = 4;

Recipe recipe_for(const Input& direction) {
  const Array& old = direction.value;
  if (old.recipe) return *old.recipe;
  return direction.layout == Layout::kBroadcast && !old.data.empty()
             ? Recipe::constant(old.data[0])
             : Recipe::ordinary(static_cast<uint32_t>(direction.id));
}

void resize(Input& direction, const Value& like) {
  Array& old = direction.value;
  if (old.shape == like.shape && old.dtype == like.dtype) return;
  if (old.shape.size() != like.shape.size() && !is_of_version_1(direction.layout))
    direction.lay_out(Layout::kStrided);
  if (direction.layout == Layout::kConjugated && !is_complex(like.dtype))
    direction.lay_out(Layout::kContiguous);
  if (direction.layout == Layout::kBroadcast) old = converted(std::move(old), like.dtype);
  const bool is_hollow = like.cells.empty() && like.size() > kFewElements;
  if (is_hollow || old.recipe) {
    old = reshaped_recipe(from_recipe(like.dtype, {}, recipe_for(direction)), like.shape);
    if (!is_hollow) old = written_out(old);
    return;
  }
  Array array = Array::filled(like.dtype, like.shape, 0);
  for (size_t i = 0; i < array.data.size(); ++i) {
    array.data[i] =
        round_to(like.dtype, old.data.empty() ? ordinary_value(i) : old.data[i % old.data.size()]);
  }
  old = std::move(array);
}

}  // namespace

void fit_directions(Case& c) {
  step_through(c, [&](const Interpreter& run, size_t done) {
    if (done < c.statements.size()) return;
    std::map<ValueId, const Value*> likes;
    const auto like = [&](ValueId id) { return likes.contains(id) ? likes[id] : &run.value(id); };
    const auto is_unplaced_direction = [&](ValueId id) {
      return !likes.contains(id) && std::ranges::count(c.seeds, id, &Input::id) > 0;
    };
    for (const Query& query : c.queries) {
      const ValueIds& directed = query.like_directions();
      const ValueIds& targets = query.like_results();
      if (std::ranges::any_of(query.wrt, is_unplaced_direction))
        reject("a direction that no query uses is differentiated");
      for (size_t i = 0; i < directed.size(); ++i) likes[query.seeds[i]] = like(directed[i]);
      for (size_t i = 0; i < query.results.size(); ++i) likes[query.results[i]] = like(targets[i]);
    }
    for (Input& direction : c.seeds) {
      if (!is_unplaced_direction(direction.id)) resize(direction, *like(direction.id));
    }
  });
}

}  // namespace gradfuzz
