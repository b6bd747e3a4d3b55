#include "engines/protocol/fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

template <class Predicate>
bool any_statement(const std::vector<Statement>& statements, Predicate&& holds) {
  bool found = false;
  for_each_statement(statements, [&](const Statement& statement) { found |= holds(statement); });
  return found;
}

bool is_write(const Statement& statement) { return statement.kind == Statement::Kind::kInPlace; }

bool needs(const Case& c, Ability ability) {
  const auto asks = [&](Query::Kind kind) {
    return std::ranges::count(c.queries, kind, &Query::kind) > 0;
  };
  const auto holds_write = [](const Statement& statement) {
    return std::ranges::any_of(statement.blocks, [](const Block& block) {
      return any_statement(block.statements, is_write);
    });
  };
  switch (ability) {
    case Ability::kBackward:
      return asks(Query::Kind::kBackward);
    case Ability::kUpdate:
      return asks(Query::Kind::kUpdate);
    case Ability::kIntermediates:
      return !c.intermediates().empty();
    case Ability::kBlockWrites:
      return std::ranges::any_of(c.statements, holds_write);
    case Ability::kCheckpoints:
      return any_statement(c.statements, std::mem_fn(&Statement::checkpointed));
    case Ability::kLarge:
      return c.is_large();
    case Ability::kLayouts:
      return !std::ranges::all_of(c.inputs, is_of_version_1, &Input::layout) ||
             !std::ranges::all_of(c.seeds, is_of_version_1, &Input::layout);
    case Ability::kThreads:
      return c.threads > 1;
    case Ability::kPromotion:
      return false;  // Only a trace knows the types of the operands.
    case Ability::kAutocast:
      return any_statement(c.statements,
                           [](const Statement& call) { return !call.autocast.empty(); });
    case Ability::kVmap:
      return any_statement(c.statements, [](const Statement& call) { return !call.vmap.empty(); });
  }
  return false;
}

bool lacks(const Case& c, const EngineInfo& engine, Ability ability) {
  return !engine.abilities.contains(ability) && needs(c, ability);
}

/// What keeps the engine from making the case's writes as they are, or nothing.
std::string lacking_for_writes(const Case& c, const EngineInfo& engine) {
  std::string missing;
  if (!any_statement(c.statements, is_write)) return missing;
  for_each_statement(c.statements, [&](const Statement& call) {
    if (call.is_control()) return;
    const std::string& name = call.op->name;
    if (is_write(call) && !engine.in_place_ops.contains(name)) missing = "op " + name + "_";
    if (call.op->is(kView) && !engine.views.contains(name)) missing = name + " as a view";
  });
  return missing;
}

}  // namespace

Case fitted(Case c, const EngineInfo& engine) {
  using enum Ability;
  if (lacks(c, engine, kBlockWrites) || !lacking_for_writes(c, engine).empty())
    c = without_mutation(Trace(c));
  if (lacks(c, engine, kIntermediates)) c = without_intermediates(Trace(c));
  if (lacks(c, engine, kBackward)) c = without_accumulation(std::move(c));
  if (lacks(c, engine, kUpdate)) c = without_updates(std::move(c));
  if (lacks(c, engine, kCheckpoints)) c = without_checkpoints(std::move(c));
  if (lacks(c, engine, kThreads)) c.threads = 1;
  if (engine.stage_named(c.stage) == nullptr) c.stage.clear();
  std::erase_if(c.styles, [&](Style style) { return !engine.styles.contains(style); });
  if (lacks(c, engine, kLayouts)) {
    for_each_given(c, [](Input& given) {
      if (!is_of_version_1(given.layout)) given.lay_out(Layout::kStrided);
    });
  }
  return c;
}

std::string lacking(const Case& c, const EngineInfo& engine) {
  std::string missing = lacking_for_writes(c, engine);
  for (int i = 0; i < kAbilityCount; ++i) {
    if (lacks(c, engine, static_cast<Ability>(i))) missing = name_of(static_cast<Ability>(i));
  }
  for_each_statement(c.statements, [&](const Statement& call) {
    if (call.kind == Statement::Kind::kCall && !engine.ops.contains(call.op->name))
      missing = "op " + call.op->name;
  });
  for (const Query& query : c.queries) {
    if (query.kind != Query::Kind::kUpdate && !engine.modes.contains(mode_of(c, query)))
      missing = fmt::format("{} mode", name_of(mode_of(c, query)));
  }
  if (!c.stage.empty() && engine.stage_named(c.stage) == nullptr) missing = "stage " + c.stage;
  for (const Style style : c.styles) {
    if (!engine.styles.contains(style)) missing = fmt::format("style {}", name_of(style));
  }
  for (const DType dtype : types_of(c)) {
    if (!engine.dtypes.contains(dtype)) missing = fmt::format("type {}", name_of(dtype));
  }
  return missing;
}

}  // namespace gradfuzz
