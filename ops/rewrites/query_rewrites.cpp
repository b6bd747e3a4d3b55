#include <algorithm>

#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {

namespace {

/// A new direction, rounded to their type, if both are directions that are written out.
std::optional<ValueId> sum_of(Case& c, ValueId first, ValueId second) {
  if (c.given(first) == nullptr || c.given(second) == nullptr) return std::nullopt;
  Array sum = c.given(first)->value;
  if (sum.recipe || c.given(second)->value.recipe) return std::nullopt;
  std::ranges::transform(sum.data, c.given(second)->value.data, sum.data.begin(),
                         [&](double a, double b) { return round_to(sum.dtype, a + b); });
  return add_direction(c, std::move(sum));
}

}  // namespace

Case without_accumulation(Case c) {
  ValueIds of;
  ValueIds seeds;
  for (Query& query : c.queries) {
    if (query.kind != Query::Kind::kBackward) continue;
    for (size_t i = 0; i < query.of.size(); ++i) {
      const size_t earlier = position_of(of, query.of[i]);
      if (const auto sum =
              earlier < of.size() ? sum_of(c, seeds[earlier], query.seeds[i]) : std::nullopt) {
        seeds[earlier] = *sum;
      } else {
        of.push_back(query.of[i]);
        seeds.push_back(query.seeds[i]);
      }
    }
    query.kind = Query::Kind::kGrad;
    query.of = of;
    query.seeds = seeds;
  }
  return c;
}

Case without_updates(Case c) {
  std::erase_if(c.queries, [](const Query& query) { return query.kind == Query::Kind::kUpdate; });
  return c;
}

std::optional<Case> first_order_part(const Case& c) {
  const auto is_second = [&](const Query& query) {
    return query.kind != Query::Kind::kUpdate && is_second_order(mode_of(c, query));
  };
  Case part = c;
  const bool cut = std::erase_if(part.queries, is_second) > 0;
  if (!cut && std::ranges::none_of(part.queries, &Query::create_graph)) return std::nullopt;
  for (Query& query : part.queries) query.create_graph = false;
  return part;
}

}  // namespace gradfuzz
