#include <utility>

#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"

namespace gradfuzz {
namespace {

class MutationRemover {
 public:
  explicit MutationRemover(const Trace& trace)
      : trace_(trace), result_(trace.source()), views_(trace.source().id_count()) {
    for_each_statement(trace.source().statements, [&](const Statement& statement) {
      if (!statement.is_control() && statement.op->is(kView))
        views_[statement.results[0]] = &statement;
    });
  }

  Case run() {
    result_.statements = rewrite(trace_.source().statements, result_.outputs);
    for (Query& query : result_.queries) {
      for (ValueId& id : query.of) {
        const size_t output = position_of(trace_.source().outputs, id);
        if (output < result_.outputs.size()) id = result_.outputs[output];
      }
    }
    return std::move(result_);
  }

 private:
  /// The id that holds a value now, and for a view, the id that its base had when it was taken.
  struct Current {
    ValueId id;
    ValueId base;
  };
  using Statements = std::vector<Statement>;

  ValueId base_of(ValueId id) const {
    return views_[id] == nullptr ? id : base_of(views_[id]->operands[0]);
  }

  ValueId emit(Statement call, Statements& out) {
    call.kind = Statement::Kind::kCall;
    call.results = {result_.fresh('v')};
    out.push_back(std::move(call));
    return out.back().results[0];
  }

  Statement resolved(Statement statement, Statements& out) {
    for (ValueId& id : statement.operands) id = resolve(id, out);
    return statement;
  }

  ValueId resolve(ValueId id, Statements& out) {
    const auto found = current_.find(id);
    if (found == current_.end()) return id;
    if (views_[id] != nullptr) {
      const ValueId base = resolve(base_of(id), out);
      if (found->second.base != base) found->second = {emit(resolved(*views_[id], out), out), base};
    }
    return found->second.id;
  }

  /// Applies the views that lead to `id` to a tensor that numbers the elements of its base.
  ValueId addresses(ValueId id, Statements& out) {
    if (views_[id] == nullptr) {
      const Value& base = trace_.run().value(id);
      const Array numbers = from_recipe(DType::kI64, base.shape, {Recipe::Distribution::kRange});
      return add_input(result_,
                       base.cells.empty() && base.size() > 0 ? numbers : written_out(numbers));
    }
    Statement view = *views_[id];
    const ValueId parent = std::exchange(view.operands[0], kAbsent);
    view = resolved(view, out);
    view.operands[0] = addresses(parent, out);
    return emit(view, out);
  }

  void write(const Statement& statement, Statements& out) {
    const ValueId target = statement.operands[0];
    const ValueId base = base_of(target);
    ValueId whole = emit(resolved(statement, out), out);
    if (target != base) {
      const ValueId index = addresses(target, out);
      whole = emit(Statement::call(op_named("put"), {resolve(base, out), index, whole}, {}), out);
    }
    current_[base] = {whole, kAbsent};
  }

  /// The bases from outside the statement that its blocks write to.
  ValueIds written_outside(const Statement& control) const {
    ValueIds local;
    ValueIds written;
    for (const Block& block : control.blocks) {
      local.insert(local.end(), block.parameters.begin(), block.parameters.end());
      for_each_statement(block.statements, [&](const Statement& statement) {
        local.insert(local.end(), statement.results.begin(), statement.results.end());
        for (const Block& inner : statement.blocks) {
          local.insert(local.end(), inner.parameters.begin(), inner.parameters.end());
        }
        if (statement.kind != Statement::Kind::kInPlace) return;
        const ValueId base = base_of(statement.operands[0]);
        if (!contains(local, base) && !contains(written, base)) written.push_back(base);
      });
    }
    return written;
  }

  /// What the blocks write outside themselves becomes further yields, and further carried values.
  void thread_writes(const Statement& statement, Statements& out) {
    const bool is_loop = statement.kind != Statement::Kind::kIf;
    const ValueIds written = written_outside(statement);
    Statement control = resolved(statement, out);
    for (const ValueId base : is_loop ? written : ValueIds())
      control.operands.push_back(resolve(base, out));
    const std::map<ValueId, Current> outside = current_;
    for (Block& block : control.blocks) {
      for (const ValueId base : written) {
        block.yields.push_back(base);
        if (is_loop) current_[base] = {block.parameters.emplace_back(result_.fresh('v')), kAbsent};
      }
      block.statements = rewrite(block.statements, block.yields);
      current_ = outside;
    }
    for (const ValueId base : written) {
      current_[base] = {control.results.emplace_back(result_.fresh('v')), kAbsent};
    }
    out.push_back(std::move(control));
  }

  Statements rewrite(const Statements& statements, ValueIds& yields) {
    Statements out;
    for (const Statement& statement : statements) {
      if (statement.is_control()) {
        thread_writes(statement, out);
      } else if (statement.kind == Statement::Kind::kInPlace) {
        write(statement, out);
      } else {
        out.push_back(resolved(statement, out));
        const ValueId id = statement.results[0];
        if (views_[id] != nullptr) current_[id] = {id, resolve(base_of(id), out)};
      }
    }
    for (ValueId& id : yields) id = resolve(id, out);
    return out;
  }

  const Trace& trace_;
  Case result_;
  std::vector<const Statement*> views_;
  std::map<ValueId, Current> current_;
};

}  // namespace

Case without_mutation(const Trace& trace) { return MutationRemover(trace).run(); }

}  // namespace gradfuzz
