#include <algorithm>

#include "ops/rewrites.h"

namespace gradfuzz {

Case without_accumulation(Case c) {
  ValueIds of;
  ValueIds seeds;
  for (Query& query : c.queries) {
    if (query.kind != Query::Kind::kBackward) continue;
    of.insert(of.end(), query.of.begin(), query.of.end());
    seeds.insert(seeds.end(), query.seeds.begin(), query.seeds.end());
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
