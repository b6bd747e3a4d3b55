#include "oracles/libtorch/libtorch_oracle.h"

#include <algorithm>
#include <set>

#include "engines/protocol/fit.h"
#include "ops/rewrites/rewrites.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {

namespace {

/// Some kernels are wrong on an operand whose elements overlap, so no op is given a view of real
/// numbers. `whole` holds the values that are not real, and gains their views.
void copy_views(Case& c, std::vector<Statement>& statements, std::set<ValueId>& whole) {
  std::vector<Statement> copying;
  for (Statement& statement : statements) {
    for (Block& block : statement.blocks) copy_views(c, block.statements, whole);
    const ValueIds results = statement.results;
    const bool is_view = !statement.is_control() && statement.op->is(kView | kMayAlias);
    if (is_view && statement.op->is(kView) && whole.contains(statement.operands[0]))
      whole.insert(results.begin(), results.end());
    const bool aliases = is_view && !whole.contains(results[0]);
    for (ValueId& id : statement.results) id = aliases ? c.fresh('v') : id;
    const ValueIds views = copying.emplace_back(std::move(statement)).results;
    for (size_t i = 0; aliases && i < views.size(); ++i)
      copying.push_back(Statement::call(op_named("clone"), {views[i]}, {results[i]}));
  }
  statements = std::move(copying);
}

/// A copy keeps the order of axes in memory, which an op of the user's own may take for row-major.
void pack_operands(Case& c, std::vector<Statement>& statements) {
  std::vector<Statement> packing;
  for (Statement& statement : statements) {
    for (Block& block : statement.blocks) pack_operands(c, block.statements);
    for (ValueId& id : statement.operands) {
      if (statement.is_control() || !statement.op->is(kAdded) || id == kAbsent) continue;
      packing.push_back(Statement::call(op_named("contiguous"), {id}, {c.fresh('v')}));
      id = packing.back().results[0];
    }
    packing.push_back(std::move(statement));
  }
  statements = std::move(packing);
}

Answers ask(const Trace& trace, const Case& plain, Engine& engine) {
  const Reply reply = engine.run(plain);
  Answers answers;
  if (reply.status != Status::kOk) return answers;
  const auto keep = [&](ValueId id, const Array& array) {
    if (array.shape == trace.like(id).shape &&
        parts_of(array.dtype) == parts_of(trace.like(id).dtype))
      answers[id] = array.data;
  };
  for (size_t i = 0; i < reply.outputs.size(); ++i)
    keep(trace.source().outputs[i], reply.outputs[i]);
  for (size_t q = 0; q < reply.queries.size() && reply.queries[q].status == Status::kOk; ++q) {
    for (size_t i = 0; i < reply.queries[q].results.size(); ++i) {
      const ValueId id = plain.queries[q].results[i];
      const Value& like = trace.like(id);
      keep(id, reply.queries[q].results[i].value_or(Array::filled(like.dtype, like.shape, 0)));
    }
  }
  return answers;
}

}  // namespace

Case plain_form(const Trace& trace) {
  Case plain = without_checkpoints(without_updates(without_mutation(trace)));
  std::set<ValueId> whole;
  for (const Input& input : plain.inputs) {
    if (!is_floating(input.value.dtype)) whole.insert(input.id);
  }
  for (ValueId id = 0; id < std::ssize(trace.run().values()); ++id) {
    if (!is_floating(trace.run().value(id).dtype)) whole.insert(id);
  }
  copy_views(plain, plain.statements, whole);
  for_each_given(plain, [](Input& given) { given.lay_out(Layout::kContiguous); });
  plain.threads = 1;
  plain.stage.clear();
  plain.styles.clear();
  return plain;
}

bool lacks_an_op(const Case& c, Engine& libtorch) {
  bool lacks = false;
  // Where it takes no worker to know, none is started.
  for_each_statement(c.statements, [&](const Statement& statement) {
    if (statement.is_control() || !statement.op->is(kAdded)) return;
    // A plugin's op that stands for itself is no second opinion.
    const PluginOp* plugin = plugin_of(*statement.op);
    lacks = lacks || plugin == nullptr || !plugin->has_reference;
  });
  for_each_statement(c.statements, [&](const Statement& statement) {
    lacks = lacks || (!statement.is_control() && !libtorch.info().ops.contains(statement.op->name));
  });
  return lacks;
}

Answers ask_libtorch(const Trace& trace, Engine& libtorch) {
  if (lacks_an_op(trace.source(), libtorch)) return {};
  Case plain = plain_form(trace);
  const auto lacks = [&](const Query& query) {
    return !libtorch.info().modes.contains(mode_of(plain, query));
  };
  plain.queries.erase(std::ranges::find_if(plain.queries, lacks), plain.queries.end());
  return ask(trace, plain, libtorch);
}

Answers ask_plainly(const Trace& trace, Engine& engine) {
  Case plain = plain_form(trace);
  plain.queries.clear();
  if (engine.info().ops.contains("contiguous")) pack_operands(plain, plain.statements);
  return lacking(plain, engine.info()).empty() ? ask(trace, plain, engine) : Answers();
}

}  // namespace gradfuzz
