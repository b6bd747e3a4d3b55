#include "ops/rewrites/edit.h"

#include <algorithm>
#include <array>
#include <map>

namespace gradfuzz {
namespace {

template <class AnyCase, class Visit>
void for_each_program_use(AnyCase& c, Visit&& visit) {
  for_each_statement(c.statements, [&](auto& statement) {
    for (auto& id : statement.operands) {
      if (id != kAbsent) visit(id);
    }
    for (auto& block : statement.blocks) std::ranges::for_each(block.yields, visit);
  });
  std::ranges::for_each(c.outputs, visit);
}

}  // namespace

void for_each_use(Case& c, const std::function<void(ValueId&)>& visit) {
  for_each_program_use(c, visit);
  for (Query& query : c.queries) {
    for (ValueIds* ids : {&query.of, &query.wrt, &query.seeds}) std::ranges::for_each(*ids, visit);
  }
}

void replace_uses(Case& c, ValueId from, ValueId to) {
  for_each_use(c, [&](ValueId& id) { id = id == from ? to : id; });
}

std::vector<int> program_uses(const Case& c) {
  std::vector<int> uses(c.id_count());
  for_each_program_use(c, [&](ValueId id) { ++uses[id]; });
  return uses;
}

ValueId add_input(Case& c, Array value, bool differentiated) {
  c.inputs.push_back({c.fresh('x'), std::move(value), Layout::kContiguous, differentiated});
  return c.inputs.back().id;
}

ValueId add_direction(Case& c, Array value, bool differentiated) {
  c.seeds.push_back({c.fresh('u'), std::move(value), Layout::kContiguous, differentiated});
  return c.seeds.back().id;
}

Statement copying(ValueId source, ValueId copy) {
  return Statement::call(op_named("clone"), {source}, {copy});
}

double ordinary_value(size_t position) {
  constexpr std::array kValues = {0.5, 1.5, 0.7, 2.5, 0.3, 1.2, 0.9, 1.8, 0.4, 2.2, 0.6};
  return kValues.at(position % kValues.size());
}

void remove_unused(Case& c) {
  for (size_t removed = 1; removed > 0;) {
    std::vector<bool> used(c.id_count());
    for_each_use(c, [&](ValueId id) { used[id] = true; });
    const auto sweep = [&](std::vector<Statement>& statements) {
      removed += std::erase_if(statements, [&](const Statement& statement) {
        return statement.kind == Statement::Kind::kCall &&
               std::ranges::none_of(statement.results, [&](ValueId id) { return used[id]; });
      });
    };
    removed = 0;
    sweep(c.statements);
    for_each_statement(c.statements, [&](Statement& statement) {
      for (Block& block : statement.blocks) sweep(block.statements);
    });
    for (auto* list : {&c.inputs, &c.seeds}) {
      std::erase_if(*list, [&](const Input& input) { return !used[input.id]; });
    }
  }
}

Case renamed(const Case& c) {
  Case result;
  result.title = c.title;
  result.threads = c.threads;
  result.stage = c.stage;
  result.styles = c.styles;
  result.random_seed = c.random_seed;
  result.inputs = c.inputs;
  result.statements = c.statements;
  result.outputs = c.outputs;
  result.seeds = c.seeds;
  result.queries = c.queries;

  ValueIds new_id(c.id_count(), kAbsent);
  std::map<char, int> counts;
  const auto rename = [&](ValueId& id, char letter) {
    id = new_id[id] = result.declare(letter + std::to_string(counts[letter]++));
  };
  for (Input& input : result.inputs) rename(input.id, 'x');
  for_each_statement(result.statements, [&](Statement& statement) {
    for (ValueId& id : statement.results) rename(id, 'v');
    for (Block& block : statement.blocks) {
      for (ValueId& id : block.parameters) rename(id, &id == block.parameters.data() ? 'i' : 'v');
    }
  });
  for (Input& direction : result.seeds) rename(direction.id, 'u');
  for (Query& query : result.queries) {
    for (ValueId& id : query.results) rename(id, 'g');
  }
  for_each_use(result, [&](ValueId& id) { id = new_id[id]; });
  return result;
}

}  // namespace gradfuzz
