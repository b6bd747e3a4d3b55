#include <algorithm>
#include <utility>

#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {
namespace {

using Kind = Statement::Kind;

/// The operands or results of each top-level statement, as inputs that hold their values then.
std::vector<std::vector<Input>> snapshots(const Case& c, ValueIds Statement::* ids) {
  std::vector<std::vector<Input>> all;
  const size_t lag = ids == &Statement::results ? 1 : 0;
  step_through(c, [&](const Interpreter& run, size_t done) {
    if (done < lag || done - lag >= c.statements.size()) return;
    std::vector<Input>& inputs = all.emplace_back();
    for (const ValueId id : c.statements[done - lag].*ids) {
      if (id == kAbsent || std::ranges::count(inputs, id, &Input::id) > 0) continue;
      const Input* given = c.given(id);
      inputs.push_back(given != nullptr
                           ? *given
                           : Input{id, run.array(id), Layout::kContiguous, run.is_tracked(id)});
    }
  });
  return all;
}

/// Inputs cannot be written, so an input that stands for a written value gets a copy.
Statement copy_from_input(Case& c, Input input) {
  const ValueId written = std::exchange(input.id, c.fresh('x'));
  c.inputs.push_back(std::move(input));
  return copying(c.inputs.back().id, written);
}

void isolate(Case& c, const Statement& call, const std::vector<Input>& operands) {
  const bool writes = call.kind == Kind::kInPlace;
  c.inputs.assign(operands.begin() + (writes ? 1 : 0), operands.end());
  c.statements.clear();
  if (writes) c.statements.push_back(copy_from_input(c, operands[0]));
  c.statements.push_back(call);
  c.outputs = writes ? ValueIds{call.operands[0]} : call.results;
}

/// Puts one run of a block in the place of its statement.
void inline_block(Case& c, size_t position, size_t side) {
  const Statement control = nth_statement(c, position);
  const Block& block = control.blocks[side];
  splice(c, position, block.statements);
  for (int64_t i = 0; i < std::ssize(control.results); ++i) {
    replace_uses(c, control.results.rbegin()[i], block.yields.rbegin()[i]);
  }
  if (control.kind == Kind::kIf) return;
  replace_uses(c, block.parameters[0], add_input(c, Array::filled(DType::kI64, {}, 0)));
  for (int64_t i = 0; i < std::ssize(control.results); ++i) {
    replace_uses(c, block.parameters.rbegin()[i], control.operands.rbegin()[i]);
  }
}

std::vector<const Statement*> all_statements(const Case& c) {
  std::vector<const Statement*> all;
  for_each_statement(c.statements, [&](const Statement& statement) { all.push_back(&statement); });
  return all;
}

bool offer_styles(const Offer& offer, Mode mode, const std::function<void(Case&)>& edit,
                  bool every_style) {
  for (const DirectionStyle style :
       {DirectionStyle::kOrdinary, DirectionStyle::kEvenZeros, DirectionStyle::kOddZeros,
        DirectionStyle::kBroadcast, DirectionStyle::kStrided}) {
    const bool kept = offer([&](Case& c) {
      edit(c);
      ask_standard_queries(c, mode, style);
    });
    if (kept || !every_style) return kept;
  }
  return false;
}

}  // namespace

Statement& nth_statement(Case& c, size_t position) {
  Statement* found = nullptr;
  size_t next = 0;
  for_each_statement(
      c.statements, [&](Statement& statement) { found = next++ == position ? &statement : found; });
  return *found;
}

void splice(Case& c, size_t position, std::vector<Statement> statements) {
  const Statement* target = &nth_statement(c, position);
  std::vector<std::vector<Statement>*> lists{&c.statements};
  for_each_statement(c.statements, [&](Statement& statement) {
    for (Block& block : statement.blocks) lists.push_back(&block.statements);
  });
  for (std::vector<Statement>* list : lists) {
    const auto at = std::ranges::find_if(
        *list, [&](const Statement& statement) { return &statement == target; });
    if (at == list->end()) continue;
    list->insert(list->erase(at), statements.begin(), statements.end());
    return;
  }
}

void cut_program(Case& c, size_t count) {
  c.statements.resize(count);
  c.outputs = c.statements.back().results;
  if (c.statements.back().kind != Kind::kInPlace) return;
  // A write is seen through the target, and through everything that the target is a view of.
  c.outputs = {c.statements.back().operands[0]};
  for (auto earlier = c.statements.rbegin(); earlier != c.statements.rend(); ++earlier) {
    if (!earlier->is_control() && earlier->op->is(kView) &&
        earlier->results[0] == c.outputs.back()) {
      c.outputs.push_back(earlier->operands[0]);
    }
  }
}

bool remove_control_flow(const Trace& trace, const Offer& offer) {
  if (!Features(trace.source()).has(Feature::kControlFlow)) return false;
  if (offer([&](Case& c) { c = without_control_flow(trace); })) return true;
  const std::vector<const Statement*> all = all_statements(trace.source());
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t side = 0; side < all[i]->blocks.size(); ++side) {
      if (offer([&](Case& c) { inline_block(c, i, side); })) return true;
    }
    if (all[i]->checkpointed && offer([&](Case& c) { nth_statement(c, i).checkpointed = false; }))
      return true;
    for (const int64_t trips : {all[i]->trips / 2, all[i]->trips - 1}) {
      if (trips > 0 && offer([&](Case& c) { nth_statement(c, i).trips = trips; })) return true;
    }
  }
  return false;
}

bool isolate_statements(const Trace& trace, const Offer& offer) {
  const Case& current = trace.source();
  if (current.statements.size() < 2) return false;
  const auto operands = snapshots(current, &Statement::operands);
  // Other directions stand for what later statements would have sent back: zeros, or odd strides.
  for (const bool every_style : {false, true}) {
    for (size_t i = 0; i < operands.size() && (!every_style || operands.size() <= 8); ++i) {
      const Statement& call = current.statements[i];
      const auto edit = [&](Case& c) { isolate(c, call, operands[i]); };
      if (!call.is_control() && offer_styles(offer, deepest_mode(current), edit, every_style))
        return true;
    }
  }
  return false;
}

bool cut_after_statements(const Trace& trace, const Offer& offer) {
  const Case& current = trace.source();
  for (size_t count = 1; count <= current.statements.size(); ++count) {
    if (offer_styles(offer, deepest_mode(current), [&](Case& c) { cut_program(c, count); }, false))
      return true;
  }
  return false;
}

bool replace_by_inputs(const Trace& trace, const Offer& offer) {
  const Case& current = trace.source();
  const auto results = snapshots(current, &Statement::results);
  for (size_t i = results.size(); i-- > 0;) {
    // An op may be needed only for its result's layout, as a factorization's is column-major.
    const Statement& maker = current.statements[i];
    const bool lays_out = !maker.is_control() && maker.op->is(kView | kMayAlias | kColumnMajor);
    for (const Layout layout : {Layout::kContiguous, Layout::kTransposed, Layout::kStrided}) {
      const auto edit = [&](Case& c) {
        std::vector<Statement> copies;
        for (Input input : results[i]) {
          input.lay_out(layout);
          const ValueId id = input.id;
          if (trace.run().storage(id).writes > 0) {
            copies.push_back(copy_from_input(c, std::move(input)));
          } else {
            c.inputs.push_back(std::move(input));
          }
          // Queries in the inputs must reach the new one too.
          for (Query& query : c.queries) {
            if (query.kind == Query::Kind::kUpdate || contains(query.wrt, c.inputs.back().id))
              continue;
            query.wrt.push_back(c.inputs.back().id);
            if (query.is_reverse()) query.results.push_back(c.fresh('g'));
            if (!query.is_reverse())
              query.seeds.push_back(add_direction(c, Array::filled(DType::kF64, {0}, 0)));
          }
        }
        c.statements.insert(c.statements.erase(c.statements.begin() + static_cast<int64_t>(i)),
                            copies.begin(), copies.end());
      };
      if (results[i].empty() || (layout != Layout::kContiguous && !lays_out)) break;
      if (offer(edit) || (is_second_order(deepest_mode(current)) &&
                          offer_styles(offer, deepest_mode(current), edit, false)))
        return true;
    }
  }
  return false;
}

bool remove_statements(const Trace& trace, const Offer& offer) {
  const std::vector<const Statement*> all = all_statements(trace.source());
  for (size_t i = all.size(); i-- > 0;) {
    if (offer([&](Case& c) { splice(c, i, {}); })) return true;
    // Inside a block a result has no one value, so any will have to do.
    const auto by_ones = [&](Case& c) {
      splice(c, i, {});
      for (const ValueId id : all[i]->results) {
        c.inputs.push_back({id, filled_like(trace.like(id), 1)});
      }
    };
    if (!all[i]->results.empty() && offer(by_ones)) return true;
    for (const ValueId operand : all[i]->operands) {
      const auto bypass = [&](Case& c) {
        splice(c, i, {});
        for (const ValueId id : all[i]->results) replace_uses(c, id, operand);
      };
      if (operand != kAbsent && !all[i]->results.empty() && offer(bypass)) return true;
    }
  }
  return false;
}

}  // namespace gradfuzz
