#include <numeric>

#include <utility>

#include "ops/rewrites/detached.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {
namespace {

class Unroller {
 public:
  Unroller(const Case& c, const std::vector<int64_t>& path)
      : source_(c), next_choice_(path.begin()), result_(c), ids_(c.id_count()) {
    std::iota(ids_.begin(), ids_.end(), 0);
  }

  Case run() {
    result_.statements.clear();
    emit(source_.statements, false);
    result_.outputs = mapped(source_.outputs);
    for (Query& query : result_.queries) {
      query.of = mapped(query.of);
      query.wrt = mapped(query.wrt);
    }
    return std::move(result_);
  }

 private:
  ValueIds mapped(ValueIds ids) const {
    for (ValueId& id : ids) id = id == kAbsent ? id : ids_[id];
    return ids;
  }

  /// Gives the last of `names` the last of `values`, and so on back.
  void alias(std::span<const ValueId> names, const ValueIds& values) {
    for (size_t i = 0; i < names.size(); ++i)
      ids_[names[i]] = values[values.size() - names.size() + i];
  }

  ValueIds emit(const Block& block) {
    emit(block.statements, true);
    return mapped(block.yields);
  }

  void emit_loop(const Statement& loop) {
    const Block& body = loop.blocks[0];
    const int64_t trips = loop.kind == Statement::Kind::kWhile ? *next_choice_++ : loop.trips;
    ValueIds carried = mapped(loop.operands);
    for (int64_t trip = 0; trip < trips; ++trip) {
      ids_[body.parameters[0]] =
          add_input(result_, Array::filled(DType::kI64, {}, static_cast<double>(trip)));
      alias(std::span(body.parameters).subspan(1), carried);
      carried = emit(body);
    }
    alias(loop.results, carried);
  }

  void emit(const std::vector<Statement>& statements, bool nested) {
    for (const Statement& statement : statements) {
      if (statement.kind == Statement::Kind::kIf) {
        const bool taken = *next_choice_++ != 0;
        alias(statement.results, emit(statement.blocks[taken ? 0 : 1]));
      } else if (statement.is_control()) {
        emit_loop(statement);
      } else {
        Statement call = statement;
        call.operands = mapped(call.operands);
        for (ValueId& id : call.results) id = ids_[id] = nested ? result_.fresh('v') : id;
        result_.statements.push_back(std::move(call));
      }
    }
  }

  const Case& source_;
  std::vector<int64_t>::const_iterator next_choice_;
  Case result_;
  ValueIds ids_;
};

/// Adds an input of zeros to each queried intermediate of `c`.
std::map<ValueId, ValueId> add_offsets(Case& c, const std::function<Array(ValueId)>& zeros) {
  const ValueIds intermediates = c.intermediates();
  std::map<ValueId, ValueId> offsets;
  for (const Statement& statement : std::exchange(c.statements, {})) {
    const size_t defining = c.statements.size();
    c.statements.push_back(statement);
    for (size_t i = 0; i < statement.results.size(); ++i) {
      const ValueId id = statement.results[i];
      if (!contains(intermediates, id)) continue;
      offsets[id] = add_input(c, zeros(id), true);
      const ValueId unperturbed = c.statements[defining].results[i] = c.fresh('v');
      c.statements.push_back(Statement::call(op_named("add"), {unperturbed, offsets[id]}, {id}));
    }
  }
  return offsets;
}

auto zeros_in(const Trace& trace) {
  return [&](ValueId id) { return filled_like(trace.like(id), 0); };
}

}  // namespace

Case without_intermediates(const Trace& trace) {
  return without_intermediates(trace.source(), zeros_in(trace));
}

Case without_intermediates(Case c, const std::function<Array(ValueId)>& zeros) {
  const std::map<ValueId, ValueId> offsets = add_offsets(c, zeros);
  for (Query& query : c.queries) {
    for (ValueId& id : query.wrt) id = offsets.contains(id) ? offsets.at(id) : id;
  }
  return c;
}

Case without_checkpoints(Case c) {
  for_each_statement(c.statements, [](Statement& statement) { statement.checkpointed = false; });
  return c;
}

Case without_control_flow(const Trace& trace) {
  return Unroller(trace.source(), trace.run().path()).run();
}

Perturbable perturbable(const Trace& trace) {
  Perturbable result{trace.source()};
  Case& c = result.program;
  result.offsets = add_offsets(c, zeros_in(trace));
  c.queries.clear();
  c.seeds.clear();
  for (Input& input : c.inputs) input.differentiated = false;

  if (trace.run().detached().empty()) return result;
  // A detach in a loop gives another value on each trip, so each needs a statement of its own.
  c = Unroller(c, trace.run().path()).run();
  auto held = trace.run().detached().begin();
  for (const ValueId id : cut_detached(c)) c.inputs.push_back({id, *held++});
  return result;
}

}  // namespace gradfuzz
