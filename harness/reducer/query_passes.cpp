#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

using Kind = Query::Kind;

/// Keeps only one position of a list and its partner, or all but that one.
void narrow(ValueIds& ids, ValueIds& partners, int64_t position, bool only) {
  for (ValueIds* list : {&ids, &partners}) {
    if (only) {
      *list = {(*list)[position]};
    } else {
      list->erase(list->begin() + position);
    }
  }
}

bool narrow_lists(const Query& query, size_t q, const Offer& offer) {
  const auto of_partners = query.is_reverse() ? &Query::seeds : &Query::results;
  const auto wrt_partners = query.is_reverse() ? &Query::results : &Query::seeds;
  for (const bool only : {true, false}) {
    for (const auto& lists :
         {std::pair(&Query::of, of_partners), std::pair(&Query::wrt, wrt_partners)}) {
      const int64_t count = std::ssize(query.*lists.first);
      for (int64_t i = 0; count > 1 && i < count; ++i) {
        const auto edit = [&](Case& c) {
          // The rows of a batch stay one batch only if they stay alike.
          const bool is_batched = c.styles.contains(Style::kBatchedDirections);
          for (Query& row : c.queries) {
            if (&row == &c.queries[q] || (is_batched && row.kind == query.kind &&
                                          row.of == query.of && row.wrt == query.wrt))
              narrow(row.*lists.first, row.*lists.second, i, only);
          }
        };
        if (offer(edit)) return true;
      }
    }
  }
  return false;
}

bool simplify_query(const Case& current, size_t q, const Offer& offer) {
  const Query& query = current.queries[q];
  if (offer([&](Case& c) { c.queries.erase(c.queries.begin() + static_cast<int64_t>(q)); }))
    return true;
  if (query.kind == Kind::kUpdate) return false;
  if (narrow_lists(query, q, offer)) return true;
  if (query.kind == Kind::kBackward && offer([&](Case& c) { c.queries[q].kind = Kind::kGrad; }))
    return true;
  for (size_t i = 0; i < query.of.size(); ++i) {
    if (current.producer(query.of[i]) != nullptr &&
        offer([&](Case& c) { c.queries[q].of[i] = c.outputs[0]; }))
      return true;
  }
  for (size_t i = 0; i < query.seeds.size(); ++i) {
    const auto plain_direction = [&](Case& c) {
      c.queries[q].seeds[i] = add_direction(c, Array::filled(DType::kF64, {0}, 0));
    };
    if (current.given(query.seeds[i]) == nullptr && offer(plain_direction)) return true;
  }
  if (query.create_graph) return offer([&](Case& c) { c.queries[q].create_graph = false; });
  return query.keep_graph && offer([&](Case& c) { c.queries[q].keep_graph = false; });
}

}  // namespace

bool halve_outputs(const Trace& trace, const Offer& offer) {
  const int64_t half = std::ssize(trace.source().outputs) / 2;
  return half > 1 && (offer([&](Case& c) { c.outputs.resize(half); }) || offer([&](Case& c) {
                        c.outputs.erase(c.outputs.begin(), c.outputs.begin() + half);
                      }));
}

bool drop_unused_inputs(const Trace& trace, const Offer& offer) {
  const std::vector<int> uses = program_uses(trace.source());
  return offer([&](Case& c) {
    for (Input& input : c.inputs) input.differentiated &= uses[input.id] > 0;
  });
}

bool simplify_queries(const Trace& trace, const Offer& offer) {
  const Case& current = trace.source();
  if (offer([](Case& c) { c.queries.clear(); })) return true;
  // A bug is reported in the plainest mode that shows it, so that its other modes are no new bugs.
  const Mode deepest = deepest_mode(current);
  for (int mode = 0; mode <= static_cast<int>(deepest); ++mode) {
    // Of the many modes of a high order, only the plainest is worth a try.
    if (mode > mode_count(2) && mode != static_cast<int>(deepest)) continue;
    const auto ask = [&](Case& c) { ask_standard_queries(c, static_cast<Mode>(mode)); };
    // Special values can hide at first order what they show at second.
    const auto ask_elsewhere = [&](Case& c) {
      for (Input& input : c.inputs) {
        for (size_t i = 0; input.differentiated && i < input.value.data.size(); ++i) {
          input.value.data[i] = round_to(input.value.dtype, ordinary_value(i));
        }
      }
      ask(c);
    };
    if (offer(ask) || (mode == 0 && deepest != Mode::kReverse && offer(ask_elsewhere))) return true;
  }
  for (size_t q = current.queries.size(); q-- > 0;) {
    if (simplify_query(current, q, offer)) return true;
  }
  const std::vector<int> uses = program_uses(current);
  for (const Input& unused : current.inputs) {
    for (const Input& used : uses[unused.id] == 0 ? current.inputs : std::vector<Input>()) {
      if (offer([&](Case& c) { replace_uses(c, unused.id, used.id); }) ||
          offer([&](Case& c) { replace_uses(c, used.id, unused.id); }))
        return true;
    }
  }
  for (int64_t i = 0; current.outputs.size() > 1 && i < std::ssize(current.outputs); ++i) {
    if (offer([&](Case& c) { c.outputs.erase(c.outputs.begin() + i); })) return true;
  }
  return false;
}

}  // namespace gradfuzz
