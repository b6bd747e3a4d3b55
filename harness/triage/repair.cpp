#include "harness/triage/repair.h"

#include <algorithm>

#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {
namespace {

ValueId add_call(Case& c, std::string_view op, ValueIds operands) {
  return c.statements
      .emplace_back(Statement::call(op_named(op), std::move(operands), {c.fresh('v')}))
      .results[0];
}

ValueId add_cast(Case& c, ValueId id, DType from, DType to) {
  if (is_complex(from) && !is_complex(to))
    return add_cast(c, add_call(c, "real", {id}), real_type(from), to);
  if (from == to) return id;
  const ValueId cast = add_call(c, "to", {id});
  c.statements.back().attributes = {std::string(name_of(to))};
  return cast;
}

struct Link {
  ValueId id = kAbsent;
  DType dtype = DType::kF64;
};

/// A zero that depends on each of their elements, with unequal weights.
Link add_link(Case& c, const Interpreter& run, const Statement& call) {
  Link link;
  for (const ValueId id : call.operands) {
    if (id == kAbsent || !run.is_tracked(id)) continue;
    Array weights = run.array(id);
    if (!std::ranges::all_of(weights.data, [](double x) { return std::isfinite(x); })) continue;
    for (size_t i = 0; i < weights.data.size(); ++i)
      weights.data[i] = round_to(weights.dtype, ordinary_value(i) / 4);
    const ValueId move = add_call(c, "sub", {id, add_call(c, "detach", {id})});
    const ValueId term =
        add_call(c, "sum", {add_call(c, "mul", {move, add_input(c, std::move(weights))})});
    const DType own = run.value(id).dtype;
    if (link.id == kAbsent)
      link = {term, own};
    else
      link.id = add_call(c, "add", {link.id, add_cast(c, term, own, link.dtype)});
  }
  return link;
}

}  // namespace

Case with_calls_replaced(const Case& straight, const std::vector<size_t>& calls) {
  Case c = straight;
  c.statements.clear();
  Link link;
  const auto is_replaced = [&](size_t at) { return std::ranges::count(calls, at) > 0; };
  step_through(straight, [&](const Interpreter& run, size_t done) {
    const auto stand_in = [&](ValueId id) {
      const ValueId value = add_input(c, run.array(id));
      if (link.id == kAbsent || !run.is_tracked(id)) return add_call(c, "clone", {value});
      return add_call(c, "add", {value, add_cast(c, link.id, link.dtype, run.value(id).dtype)});
    };
    if (done > 0 && is_replaced(done - 1)) {
      const Statement& call = straight.statements[done - 1];
      for (const ValueId id : call.results) {
        stand_in(id);
        c.statements.back().results = {id};
      }
      if (call.kind == Statement::Kind::kInPlace) {
        Statement write =
            Statement::call(op_named("copy"), {call.operands[0], stand_in(call.operands[0])}, {});
        write.kind = call.kind;
        c.statements.push_back(std::move(write));
      }
    }
    if (done == straight.statements.size()) return;
    if (is_replaced(done)) {
      link = add_link(c, run, straight.statements[done]);
    } else {
      c.statements.push_back(straight.statements[done]);
    }
  });
  return c;
}

std::optional<Case> without(Feature feature, const Case& c) {
  switch (feature) {
    case Feature::kUpdate:
      return without_updates(c);
    case Feature::kCheckpoint:
      return without_checkpoints(c);
    case Feature::kControlFlow:
      return without_control_flow(Trace(c));
    case Feature::kMutation:
      return without_mutation(Trace(c));
    case Feature::kAccumulation:
      return without_accumulation(c);
    case Feature::kIntermediate:
      return without_intermediates(Trace(c));
    default:
      return std::nullopt;
  }
}

Case moved_aside(Case c) {
  size_t position = 0;
  for (Input& input : c.inputs) {
    if (!is_floating(input.value.dtype) || input.layout == Layout::kBroadcast) continue;
    for (double& element : input.value.data) {
      element = round_to(input.value.dtype, element + ordinary_value(position++) *
                                                          std::max(1.0, std::abs(element)) / 64);
    }
  }
  return c;
}

}  // namespace gradfuzz
