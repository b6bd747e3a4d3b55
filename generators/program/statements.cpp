#include "generators/program/statements.h"

#include <algorithm>

#include "generators/program/operands.h"

namespace gradfuzz {
namespace {

constexpr int kTries = 6;
constexpr int kFocusedRounds = 4;
constexpr int kDeepestNesting = 3;

bool add_drawn_call(Builder& b, const Op& op, Statement::Kind kind) {
  for (int tries = 0; tries < kTries; ++tries) {
    const bool added = b.attempt([&] {
      add_call(b, op, kind);
      // A mask is compared with nothing unless it selects something.
      const ValueId last = b.visible().back();
      if (kind != Statement::Kind::kCall || b.is_floating(last)) return;
      const ValueId chosen = shaped_value(b, b.shape(last), Domain::kAny);
      b.glue("where", {last, chosen, shaped_value(b, {}, Domain::kAny)});
    });
    if (added) return true;
  }
  return false;
}

bool add_drawn_control_flow(Builder& b, int64_t count) {
  for (int tries = 0; tries < kTries; ++tries) {
    if (b.attempt([&] { add_control_flow(b, count); })) return true;
  }
  return false;
}

}  // namespace

bool add_focused(Builder& b) {
  using enum Statement::Kind;
  const auto [op, context] = *b.plan.focus;
  for (int round = 0; round < kFocusedRounds; ++round) {
    if (context == Context::kInLoop
            ? add_drawn_control_flow(b, 1)
            : add_drawn_call(b, *op, context == Context::kInPlace ? kInPlace : kCall))
      return true;
  }
  return false;
}

void add_program(Builder& b, const Case& c, const std::function<ValueId(const Input&)>& give,
                 const std::function<void(Statement&)>& change) {
  ValueIds ids(c.id_count(), kAbsent);
  for (const Input& input : c.inputs) ids[input.id] = give(input);
  for (const Statement& old : c.statements) {
    Statement call = old;
    call.results.clear();
    for (ValueId& id : call.operands) id = id == kAbsent ? id : ids[id];
    if (change) change(call);
    const ValueIds results = b.add(std::move(call));
    for (size_t i = 0; i < old.results.size(); ++i)
      ids[old.results[i]] = results[std::min(i, results.size() - 1)];
  }
}

void add_statements(Builder& b, int64_t count) {
  const Plan& plan = b.plan;
  const bool top = b.depth() == 0;
  // What the plan promises comes at some point of the top level; beyond that it is left to chance.
  int64_t control_at = top && plan.control_flow ? b.dice.integer(0, count - 1) : INT64_MAX;
  int64_t write_at = top && plan.mutation ? b.dice.integer(0, count - 1) : INT64_MAX;
  for (int64_t done = 0; done < count || write_at < count; ++done) {
    const bool may_nest = plan.control_flow && b.depth() < kDeepestNesting;
    if (done >= control_at || (may_nest && done < count && b.dice.chance(top ? 0.04 : 0.14))) {
      control_at = INT64_MAX;
      const int64_t inside = b.dice.integer(1, std::clamp<int64_t>(count - done, 1, 3));
      if (add_drawn_control_flow(b, inside)) done += inside - 1;
    } else if (done >= write_at || (plan.mutation && b.dice.chance(top ? 0.18 : 0.3))) {
      write_at = INT64_MAX;
      add_drawn_call(b, *b.dice.element(plan.in_place_ops), Statement::Kind::kInPlace);
    } else if (plan.statements <= 2) {
      add_drawn_call(b, *plan.ops[done % std::ssize(plan.ops)], Statement::Kind::kCall);
    } else {
      add_drawn_call(b, *b.dice.element(plan.ops), Statement::Kind::kCall);
    }
  }
}

}  // namespace gradfuzz
