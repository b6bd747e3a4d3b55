#include "ops/interpreter/overwrites.h"

#include <algorithm>
#include <set>

#include "ops/format/show.h"
#include "ops/interpreter/trace.h"

namespace gradfuzz {
namespace {

/// One run of a call. A write is a read too, by which it can spoil itself only later.
struct Event {
  const Statement* call;
  bool is_differentiated;
  std::vector<std::pair<ValueId, int32_t>> operands;
  std::vector<std::pair<ValueId, int32_t>> results;
};

std::vector<std::pair<ValueId, int32_t>> with_storages(const Interpreter& run,
                                                       const ValueIds& ids) {
  std::vector<std::pair<ValueId, int32_t>> pairs;
  for (const ValueId id : ids) {
    if (id != kAbsent) pairs.emplace_back(id, run.value(id).storage);
  }
  return pairs;
}

/// Clears `is_differentiated` where nothing that is needed comes of the call.
void keep_needed(std::vector<Event>& events, std::set<int32_t> needed) {
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    const bool is_needed = std::ranges::any_of(
        event->results, [&](const auto& one) { return needed.contains(one.second); });
    event->is_differentiated &= is_needed;
    if (!is_needed) continue;
    for (const auto& operand : event->operands) needed.insert(operand.second);
  }
}

}  // namespace

std::vector<Overwrite> overwrites_before(const Case& c, size_t query) {
  std::vector<Event> events;
  const Trace trace(c, [&](const Interpreter& run, const Statement& call) {
    const bool writes = call.kind == Statement::Kind::kInPlace;
    events.push_back(
        {&call,
         std::ranges::any_of(call.operands,
                             [&](ValueId id) { return id != kAbsent && run.is_tracked(id); }),
         with_storages(run, call.operands),
         with_storages(run, writes ? ValueIds{call.operands[0]} : call.results)});
  });
  std::set<int32_t> needed;
  const bool is_first_order =
      query < c.queries.size() && !is_second_order(mode_of(c, c.queries[query]));
  for (const ValueId id : is_first_order ? c.queries[query].of : c.outputs)
    needed.insert(trace.run().value(id).storage);
  keep_needed(events, std::move(needed));

  std::vector<Overwrite> likely;
  std::vector<Overwrite> others;
  std::set<std::pair<std::string, const Statement*>> seen;
  const auto note = [&](const std::string& write, int32_t storage, size_t before) {
    for (const Event& event : std::span(events).first(before)) {
      for (const auto* list : {&event.operands, &event.results}) {
        const auto found = std::ranges::find(*list, storage, &std::pair<ValueId, int32_t>::second);
        if (!event.is_differentiated || found == list->end() ||
            !seen.emplace(write, event.call).second)
          continue;
        (event.call->op->is(kLinear | kView) ? others : likely)
            .push_back({write, show(c, *event.call), c.name(found->first)});
      }
    }
  };
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i].call->kind == Statement::Kind::kInPlace)
      note(show(c, *events[i].call), events[i].results[0].second, i);
  }
  for (const Query& earlier : std::span(c.queries).first(std::min(query, c.queries.size()))) {
    if (earlier.kind == Query::Kind::kUpdate)
      note(show(c, earlier), trace.run().value(earlier.wrt[0]).storage, events.size());
  }
  return likely.empty() ? others : likely;
}

}  // namespace gradfuzz
