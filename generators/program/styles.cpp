#include "generators/program/styles.h"

#include <algorithm>
#include <array>

#include "ops/ir/features.h"

namespace gradfuzz {
namespace {

/// In the order of Style, for a case that it suits.
constexpr std::array<double, kStyleCount> kChances = {0.4, 0.12, 0.6, 0.14, 0.1, 0.1, 0.1};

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

bool suits(Style style, const Case& c) {
  switch (style) {
    case Style::kDynamicShapes:
      // The backward pass is then compiled early, for a graph that is not kept.
      return std::ranges::none_of(c.queries, &Query::keep_graph);
    case Style::kCalledTwice:
      return true;
    case Style::kRolledLoops:
      return has_only_plain_loops(c);
    case Style::kGraphBreaks:
      return c.statements.size() > 1;
    default:
      return !Features(c).has(Feature::kControlFlow);
  }
}

}  // namespace

std::set<Style> draw_styles(const Case& c, const std::set<Style>& offered, Dice& dice) {
  std::set<Style> styles;
  for (const Style style : offered) {
    if (!dice.chance(kChances.at(static_cast<size_t>(style))) || !suits(style, c)) continue;
    styles.insert(style);
    if (is_exclusive(style)) break;
  }
  return styles;
}

}  // namespace gradfuzz
