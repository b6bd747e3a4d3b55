#include "harness/reducer/complexity.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "ops/ir/recipe.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// Plain ops before others, and of those, the ones that need nothing saved.
int64_t rank_of(const Op& op) {
  if (!op.is(kStandIn)) return 100'000;
  const size_t parts =
      4 * op.operands.size() + 2 * op.attributes.size() + (op.is(kElementwise) ? 1 : 0);
  return (op.is(kLinear) ? 0 : 50'000) + static_cast<int64_t>(1000 * parts + op.index);
}

int64_t distance(const Attribute& value, const Attribute& usual) {
  if (value == usual) return 0;
  const auto weight = [](int64_t number) { return 2 * std::abs(number) + (number < 0 ? 9 : 0); };
  int64_t total = 1;
  if (const auto* number = std::get_if<int64_t>(&value)) total += weight(*number);
  if (const auto* list = std::get_if<Ints>(&value)) {
    for (const int64_t number : *list) total += 1 + weight(number);
  }
  return total;
}

int64_t cost_of(Layout layout) {
  if (is_of_version_1(layout)) return layout == Layout::kContiguous ? 0 : 1;
  return layout == Layout::kPermuted ? 3 : 2;
}

int64_t cost_of(const Recipe& recipe) {
  if (recipe.is_constant()) return recipe.low == 1 ? 0 : 1;
  return 2 + (recipe.gap != 0 ? 1 : 0) + (recipe.diagonal != 0 ? 1 : 0) + std::ssize(recipe.set);
}

}  // namespace

ValueClass class_of(double value) {
  if (!std::isfinite(value)) return ValueClass::kNonFinite;
  if (value == 0) return ValueClass::kZero;
  if (std::abs(value) < 1e-3) return ValueClass::kTiny;
  return std::abs(value) > 10 ? ValueClass::kHuge : ValueClass::kOrdinary;
}

Complexity::Complexity(const Case& c)
    : is_large(c.is_large()),
      queries(std::ssize(c.queries)),
      query_parts(std::ssize(c.outputs)),
      options(c.threads + std::ssize(c.styles)) {
  for_each_statement(c.statements, [&](const Statement& statement) {
    ++statements;
    operands += std::ssize(statement.operands) - std::ranges::count(statement.operands, kAbsent);
    if (statement.is_control()) {
      control += 100 + statement.trips + (statement.checkpointed ? 1 : 0);
      return;
    }
    writes += statement.kind == Statement::Kind::kInPlace ? 1 : 0;
    control += statement.vmap.empty() ? 0 : 1;
    options += std::ssize(statement.autocast) +
               std::ranges::count_if(statement.vmap, [](int64_t axis) { return axis != kShared; });
    ops += rank_of(*statement.op);
    for (size_t i = 0; i < statement.attributes.size(); ++i) {
      attributes += distance(statement.attributes[i], statement.op->attributes[i].usual);
    }
  });
  std::set<DType> precisions;
  for (const DType dtype : types_of(c)) {
    precisions.insert(real_type(dtype));
    has_complex_type |= is_complex(dtype);
  }
  for (const DType dtype : precisions) narrowness += static_cast<int64_t>(dtype);
  narrowness += std::ssize(promoted_integers(c));
  for (const int uses : program_uses(c)) reuses += std::max(uses - 1, 0);

  for (const Query& query : c.queries) {
    if (query.kind == Query::Kind::kUpdate) continue;
    mode = std::max<int64_t>(mode, static_cast<int64_t>(mode_of(c, query)));
    query_parts += std::ssize(query.of) + std::ssize(query.wrt) +
                   (query.kind == Query::Kind::kBackward ? 1 : 0);
    query_parts +=
        std::ranges::count_if(query.seeds, [&](ValueId id) { return c.given(id) == nullptr; });
    options += (query.keep_graph ? 1 : 0) + (query.create_graph ? 1 : 0);
  }
  query_parts += 2 * std::ssize(c.intermediates());

  for (const auto* list : {&c.inputs, &c.seeds}) {
    for (const Input& input : *list) {
      const Array& array = input.value;
      empty_tensors += array_size(array.shape) == 0 ? 1 : 0;
      elements += array_size(array.shape);
      if (array.recipe) digits += cost_of(*array.recipe);
      for (const int64_t size : array.shape) axes += 1 + size;
      options += (input.differentiated ? 1 : 0) + cost_of(input.layout);
      for (const double element : array.data) {
        special_values += is_floating(array.dtype) ? static_cast<int64_t>(class_of(element)) : 0;
        digits += element == 1 && is_floating(array.dtype) ? 0 : std::ssize(to_text(element));
      }
    }
  }
}

bool Complexity::is_surely_above(const Complexity& other) const {
  const auto outline = [](const Complexity& c) {
    return std::tie(c.control, c.statements, c.has_complex_type, c.writes, c.mode, c.queries, c.ops,
                    c.query_parts, c.operands, c.reuses);
  };
  return other.narrowness == 0 && !other.is_large && outline(*this) > outline(other);
}

}  // namespace gradfuzz
