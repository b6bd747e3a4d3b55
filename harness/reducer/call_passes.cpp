#include <algorithm>

#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// Gives an in-place call a result, which takes its target's place from there on.
void write_out_of_place(Case& c, size_t position) {
  const ValueId target = nth_statement(c, position).operands[0];
  const ValueId result = c.fresh('v');
  size_t next = 0;
  for_each_statement(c.statements, [&](Statement& statement) {
    if (next++ > position) std::ranges::replace(statement.operands, target, result);
  });
  std::ranges::replace(c.outputs, target, result);
  for (Query& query : c.queries) std::ranges::replace(query.of, target, result);
  nth_statement(c, position).kind = Statement::Kind::kCall;
  nth_statement(c, position).results = {result};
}

bool simplify_operand(const Trace& trace, const Offer& offer, size_t position,
                      const Statement& call, size_t k) {
  const ValueId id = call.operands[k];
  if (id == kAbsent) return false;
  const auto operands = [&](Case& c) -> ValueIds& { return nth_statement(c, position).operands; };
  const auto leave_out = [&](Case& c) {
    Ints& axes = nth_statement(c, position).vmap;
    if (call.op->is(kVariadic)) {
      operands(c).erase(operands(c).begin() + static_cast<int64_t>(k));
      if (!axes.empty()) axes.erase(axes.begin() + static_cast<int64_t>(k));
    } else {
      operands(c)[k] = kAbsent;
      if (!axes.empty()) axes[k] = kShared;
    }
  };
  if ((call.op->operand(k).optional || call.op->is(kVariadic)) && offer(leave_out)) return true;
  const ValueId target = call.operands[0];
  const bool aliased = call.kind == Statement::Kind::kInPlace &&
                       trace.like(id).storage == trace.like(target).storage;
  if (aliased && id != target && offer([&](Case& c) { replace_uses(c, target, id); })) return true;
  // One use of a shared value gets a copy of its own.
  const auto separate = [&](Case& c) {
    const Value& value = trace.like(id);
    const Input* given = c.given(id);
    Array array =
        given != nullptr ? given->value : filled_like(value, is_floating(value.dtype) ? 1.5 : 0);
    operands(c)[k] = add_input(c, std::move(array), is_floating(value.dtype));
  };
  return program_uses(trace.source())[id] > 1 &&
         (offer(separate) || offer([&](Case& c) {
            separate(c);
            ask_standard_queries(c, deepest_mode(trace.source()));
          }));
}

std::vector<Attribute> simpler_values(const Attribute& value, const Attribute& usual) {
  std::vector<Attribute> simpler{usual};
  const auto smaller = [](int64_t number) { return Ints{0, 1, 2, number - 1}; };
  if (const auto* number = std::get_if<int64_t>(&value)) {
    for (const int64_t less : smaller(*number)) simpler.emplace_back(less);
  }
  if (const auto* list = std::get_if<Ints>(&value)) {
    for (int64_t i = 0; i < std::ssize(*list); ++i) {
      Ints changed = *list;
      for (const int64_t less : smaller((*list)[i])) {
        changed[i] = less;
        simpler.emplace_back(changed);
      }
      changed.erase(changed.begin() + i);
      simpler.emplace_back(changed);
    }
  }
  return simpler;
}

/// Calls `visit(position, call)` on each call until it returns true.
template <class Visit>
bool any_call(const Case& c, Visit&& visit) {
  size_t position = 0;
  bool found = false;
  for_each_statement(c.statements, [&](const Statement& statement) {
    found = found || (!statement.is_control() && visit(position, statement));
    ++position;
  });
  return found;
}

}  // namespace

std::vector<Statement> stand_ins_for(const Statement& call) {
  const bool writes = call.kind == Statement::Kind::kInPlace;
  std::vector<Statement> found;
  ValueIds operands = call.operands;
  std::erase(operands, kAbsent);
  for (const Op& op : op_table()) {
    if (!op.is(kStandIn) || &op == call.op || (writes && !op.is(kInPlace))) continue;
    const auto propose = [&](ValueIds chosen) {
      found.push_back(Statement::call(op, std::move(chosen), call.results));
      found.back().kind = call.kind;
      found.back().autocast = call.autocast;
      for (const ValueId id : call.vmap.empty() ? ValueIds() : found.back().operands)
        found.back().vmap.push_back(call.vmap[position_of(call.operands, id)]);
      found.back().results.resize(std::min<size_t>(call.results.size(), 1));
    };
    for (size_t first = 0; first < (writes ? 1 : operands.size()); ++first) {
      if (op.operands.size() == 1) propose({operands[first]});
      for (size_t second = first + 1; op.operands.size() == 2 && second < operands.size();
           ++second) {
        propose({operands[first], operands[second]});
      }
    }
  }
  return found;
}

bool simplify_calls(const Trace& trace, const Offer& offer) {
  return any_call(trace.source(), [&](size_t position, const Statement& call) {
    if (call.kind == Statement::Kind::kInPlace &&
        offer([&](Case& c) { write_out_of_place(c, position); }))
      return true;
    for (const Statement& plain : stand_ins_for(call)) {
      if (offer([&](Case& c) { nth_statement(c, position) = plain; })) return true;
    }
    for (size_t k = call.operands.size(); k-- > 0;) {
      if (simplify_operand(trace, offer, position, call, k)) return true;
    }
    return false;
  });
}

bool shrink_attributes(const Trace& trace, const Offer& offer) {
  return any_call(trace.source(), [&](size_t position, const Statement& call) {
    if (offer(
            [&](Case& c) { nth_statement(c, position).attributes = call.op->usual_attributes(); }))
      return true;
    for (size_t i = 0; i < call.attributes.size(); ++i) {
      const Attribute& usual = call.op->attributes[i].usual;
      if (call.attributes[i] == usual) continue;
      for (const Attribute& value : simpler_values(call.attributes[i], usual)) {
        if (offer([&](Case& c) { nth_statement(c, position).attributes[i] = value; })) return true;
      }
    }
    return false;
  });
}

}  // namespace gradfuzz
