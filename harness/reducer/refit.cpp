#include "harness/reducer/refit.h"

#include <algorithm>

#include "ops/ir/recipe.h"
#include "ops/ir/structure.h"
#include "ops/rewrites/directions.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// Keeps the ids that pass, and the same positions of their partners.
void keep_if(ValueIds& ids, ValueIds& partners, Repeats repeats,
             const std::function<bool(ValueId)>& keep) {
  for (size_t i = ids.size(); i-- > 0;) {
    if (keep(ids[i]) && (repeats == Repeats::kKept || position_of(ids, ids[i]) == i)) continue;
    ids.erase(ids.begin() + static_cast<int64_t>(i));
    if (i < partners.size()) partners.erase(partners.begin() + static_cast<int64_t>(i));
  }
}

void drop_dangling(Case& c, Repeats repeats) {
  std::vector<bool> defined(c.id_count());
  for (const Statement& statement : c.statements) {
    for (const ValueId id : statement.results) defined[id] = true;
  }
  ValueIds none;
  keep_if(c.outputs, none, repeats,
          [&](ValueId id) { return defined[id] || c.given(id) != nullptr; });

  ValueIds differentiable = c.outputs;
  std::vector<Query> kept;
  for (Query query : c.queries) {
    const bool reverse = query.is_reverse();
    const bool update = query.kind == Query::Kind::kUpdate;
    keep_if(query.of, reverse ? query.seeds : query.results, repeats,
            [&](ValueId id) { return contains(differentiable, id); });
    keep_if(query.wrt, reverse ? query.results : query.seeds, Repeats::kMerged, [&](ValueId id) {
      const Input* given = c.given(id);
      return given == nullptr ? defined[id] : update || given->differentiated;
    });
    if (query.wrt.empty() || (query.of.empty() && !update)) continue;
    differentiable.insert(differentiable.end(), query.results.begin(), query.results.end());
    kept.push_back(std::move(query));
  }
  c.queries = std::move(kept);
}

/// Fills a direction that has a shape but no values yet.
void fill(Input& direction, DirectionStyle style, size_t number) {
  if (direction.value.recipe) {
    const Recipe recipe = style == DirectionStyle::kBroadcast ? Recipe::constant(ordinary_value(1))
                                                              : Recipe::ordinary(1000 + number);
    direction.value.recipe = std::make_shared<const Recipe>(recipe);
  }
  std::vector<double>& data = direction.value.data;
  for (size_t i = 0; i < data.size(); ++i) {
    const bool zero =
        style == (i % 2 == 0 ? DirectionStyle::kEvenZeros : DirectionStyle::kOddZeros);
    data[i] =
        zero ? 0
             : round_to(direction.value.dtype,
                        ordinary_value(style == DirectionStyle::kBroadcast ? 1 : i + number + 1));
  }
  if (style == DirectionStyle::kStrided)
    direction.layout = direction.value.shape.size() > 1 ? Layout::kTransposed : Layout::kStrided;
  if (style == DirectionStyle::kBroadcast && !direction.differentiated)
    direction.layout = Layout::kBroadcast;
}

}  // namespace

void prune(Case& c, Repeats repeats) {
  drop_dangling(c, repeats);
  remove_unused(c);
  drop_dangling(c, repeats);
  check_structure(c);
}

void refit(Case& c) {
  prune(c);
  fit_directions(c);
}

void ask_standard_queries(Case& c, Mode mode, DirectionStyle style) {
  c.queries.clear();
  c.seeds.clear();
  refit(c);
  ValueIds leaves;
  for (const Input& input : c.inputs) {
    if (input.differentiated) leaves.push_back(input.id);
  }
  const auto ask = [&](bool reverse, ValueIds of, ValueIds wrt, bool inner) {
    Query query{reverse ? Query::Kind::kGrad : Query::Kind::kJvp, std::move(of), std::move(wrt)};
    while (query.seeds.size() < query.like_directions().size()) {
      query.seeds.push_back(add_direction(c, Array::filled(DType::kF64, {0}, 0), inner));
    }
    while (query.results.size() < query.like_results().size())
      query.results.push_back(c.fresh('g'));
    query.keep_graph = query.create_graph = reverse && inner;
    return c.queries.emplace_back(std::move(query));
  };
  const std::vector<Mode> passes = passes_of(mode);
  ValueIds of = c.outputs;
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    const Query query = ask(passes[pass] == Mode::kReverse, of, leaves, pass + 1 < passes.size());
    leaves.insert(leaves.end(), query.seeds.begin(), query.seeds.end());
    of = query.results;
  }
  const Query inner = c.queries.front();
  refit(c);
  for (size_t i = 0; i < c.seeds.size(); ++i)
    fill(c.seeds[i], contains(inner.seeds, c.seeds[i].id) ? style : DirectionStyle::kOrdinary, i);
}

Mode deepest_mode(const Case& c) {
  Mode mode = Mode::kReverse;
  for (const Query& query : c.queries) {
    if (query.kind != Query::Kind::kUpdate) mode = std::max(mode, mode_of(c, query));
  }
  return mode;
}

}  // namespace gradfuzz
