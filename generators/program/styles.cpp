#include "generators/program/styles.h"

#include <algorithm>
#include <array>

#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// In the order of Style, for a case that it suits.
constexpr std::array<double, kStyleCount> kChances = {0.4,  0.12, 0.6, 0.07, 0.4,
                                                      0.14, 0.1,  0.1, 0.1};

/// Compilers roll a loop only if it is plain.
bool has_only_plain_loops(const Case& c) {
  int loops = 0;
  bool is_plain = true;
  for_each_statement(c.statements, [&](const Statement& statement) {
    if (!statement.is_control() || statement.kind == Statement::Kind::kIf) return;
    ++loops;
    is_plain &= !statement.checkpointed &&
                std::ranges::none_of(statement.blocks[0].statements, &Statement::is_control);
  });
  return loops > 0 && is_plain;
}

/// Whether the last query can be asked again with other directions.
bool can_be_batched(const Case& c) {
  if (c.queries.empty() || c.is_large()) return false;
  const Query& last = c.queries.back();
  return (last.kind == Query::Kind::kGrad || last.kind == Query::Kind::kJvp) &&
         !last.create_graph &&
         std::ranges::all_of(last.seeds, [&](ValueId id) { return c.given(id) != nullptr; });
}

/// Asks the last query again, with other directions.
void add_row(Case& c, Dice& dice) {
  c.queries.back().keep_graph = c.queries.back().is_reverse();
  Query row = c.queries.back();
  for (ValueId& id : row.results) id = c.fresh('g');
  for (ValueId& id : row.seeds) {
    Array direction = c.given(id)->value;
    for (double& x : direction.data) x = static_cast<double>(dice.integer(-16, 16)) / 8;
    id = add_direction(c, std::move(direction));
  }
  c.queries.push_back(std::move(row));
}

bool suits(Style style, const Case& c) {
  const Features features(c);
  // Most styles run the program more than once, and each run would draw anew.
  if (features.has(Feature::kRandom) && style != Style::kGraphBreaks) return false;
  switch (style) {
    case Style::kDynamicShapes:
      // The backward pass is then compiled early, for a graph that is not kept.
      return std::ranges::none_of(c.queries, &Query::keep_graph);
    case Style::kCalledTwice:
      return true;
    case Style::kRolledLoops:
      return has_only_plain_loops(c);
    case Style::kBatchedDirections:
      return can_be_batched(c);
    case Style::kPerSample:
      return features.has(Feature::kVmap) && !features.has(Feature::kForwardMode);
    case Style::kGraphBreaks:
      return c.statements.size() > 1;
    default:
      return !features.has(Feature::kControlFlow);
  }
}

}  // namespace

void add_styles(Case& c, const std::set<Style>& offered, Dice& dice) {
  for (const Style style : offered) {
    if (!dice.chance(kChances.at(static_cast<size_t>(style))) || !suits(style, c)) continue;
    c.styles.insert(style);
    if (is_exclusive(style)) break;
  }
  if (!c.styles.contains(Style::kBatchedDirections)) return;
  for (int64_t rows = dice.integer(1, 2); rows > 0; --rows) add_row(c, dice);
  c = renamed(c);
}

}  // namespace gradfuzz
