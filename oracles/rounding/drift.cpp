#include "oracles/rounding/drift.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "ops/ir/error.h"
#include "oracles/rounding/bounds.h"

namespace gradfuzz {
namespace {

Deviation deviation_at(const std::optional<Array>& array, const Bounds& bounds, ValueId id) {
  const std::vector<Ball> right = bounds.of(id);
  return deviation(array ? array->data : std::vector<double>(right.size()), right,
                   bounds.beyond_doubt(id));
}

/// The case with each row's result as an output, and with one query for the gradients at them.
Case exposed(const Trace& trace, const std::vector<Drift>& rows) {
  Case c = trace.source();
  const auto first = std::ranges::find_if(c.queries, [&](const Query& query) {
    return query.is_reverse() && !is_second_order(mode_of(c, query));
  });
  Query query = first == c.queries.end() ? Query() : Query{.of = first->of, .seeds = first->seeds};
  for (const Drift& row : rows) {
    if (!contains(c.outputs, row.result)) c.outputs.push_back(row.result);
    const Value& value = trace.like(row.result);
    if (!trace.run().is_tracked(row.result) || value.may_be_operand ||
        trace.run().storage(row.result).writes != value.writes_before) {
      continue;
    }
    query.wrt.push_back(row.result);
    query.results.push_back(c.fresh('g'));
  }
  c.queries.clear();
  if (!query.of.empty() && !query.wrt.empty()) c.queries.push_back(std::move(query));
  return c;
}

std::vector<Drift> measured(std::vector<Drift> rows, const Case& asked, Engine& engine,
                            Grant grant) {
  const Case c = fitted(asked, engine.info());
  if (!lacking(c, engine.info()).empty()) return {};
  const Trace trace(c, grant);
  const Reply reply = engine.run(c);
  if (reply.status != Status::kOk || trace.tape().hazards().undefined() > 0) return {};
  const Exact exact(trace);
  Bounds bounds(trace, exact);
  bounds.refine();
  const bool has_gradients = !c.queries.empty() && reply.queries[0].status == Status::kOk &&
                             trace.tape().hazards().kinks == 0;
  for (Drift& row : rows) {
    const size_t output = position_of(asked.outputs, row.result);
    const Shape& shape = trace.like(c.outputs[output]).shape;
    if (reply.outputs[output].shape != shape) return {};
    row.value = deviation_at(reply.outputs[output], bounds, c.outputs[output]);
    if (!has_gradients || !contains(asked.queries[0].wrt, row.result)) continue;
    const size_t result = position_of(asked.queries[0].wrt, row.result);
    const std::optional<Array>& gradient = reply.queries[0].results[result];
    if (!gradient || gradient->shape == shape)
      row.gradient = deviation_at(gradient, bounds, c.queries[0].results[result]);
  }
  return rows;
}

}  // namespace

std::vector<Drift> drift_of(const Case& c, Engine& engine) {
  if (c.is_large()) return {};
  const Trace trace(c);
  std::vector<Drift> rows;
  for (size_t i = 0; i < c.statements.size(); ++i) {
    for (const ValueId id : c.statements[i].results) {
      if (is_floating(trace.like(id).dtype)) rows.push_back({i, id, trace.like(id).dtype});
    }
  }
  try {
    const Case asked = exposed(trace, rows);
    std::vector<Drift> usual = measured(rows, asked, engine, Grant::kUsualFormulas);
    const auto is_past = [](const Drift& row) {
      return row.value.share() > 1 || row.gradient.value_or(Deviation()).share() > 1;
    };
    if (!has_fast_algorithm(c) || std::ranges::none_of(usual, is_past)) return usual;
    return measured(rows, asked, engine, Grant::kFastAlgorithms);
  } catch (const InvalidCase&) {
    return {};  // With all of those returned, the case is past a limit.
  }
}

}  // namespace gradfuzz
