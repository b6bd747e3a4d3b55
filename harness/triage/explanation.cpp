#include "harness/triage/explanation.h"

#include <algorithm>

#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

bool needs(const EarlierFinding& earlier, Feature feature) {
  return std::ranges::count(earlier.identity.triggers, name_of(feature)) > 0;
}

Case without(Feature feature, const Case& c) {
  if (feature == Feature::kUpdate) return without_updates(c);
  if (feature == Feature::kCheckpoint) return without_checkpoints(c);
  return feature == Feature::kMutation ? without_mutation(Trace(c))
                                       : without_control_flow(Trace(c));
}

/// A bug in a compiler's machinery shows with op after op, and each would cost minutes to reduce.
const EarlierFinding* by_feature(const Runner& runner, const Case& c, const Defect& defect,
                                 const std::vector<EarlierFinding>& earlier_findings) {
  using enum Feature;
  const Features features(c);
  for (const Feature feature : {kUpdate, kCheckpoint, kControlFlow, kMutation}) {
    // Any op that saves a tensor shows a stale one, and an exception has its words to go by.
    const bool any_op = feature == kUpdate || defect.kind == Kind::kException;
    const auto found = std::ranges::find_if(earlier_findings, [&](const EarlierFinding& one) {
      return needs(one, feature) && same_way(one.defect, defect) &&
             (any_op || one.identity.culprits.empty());
    });
    if (!features.has(feature) || found == earlier_findings.end()) continue;
    try {
      if (runner.judge(without(feature, c), Effort::kQuick).outcome == Outcome::kPass)
        return &*found;
    } catch (const InvalidCase&) {
      continue;  // Unrolled, it is past a limit.
    }
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> explain(const Runner& runner, const Case& c, const Defect& defect,
                                   const std::vector<EarlierFinding>& earlier_findings) {
  const bool compiles = runner.engine().info().compiles;
  if (const EarlierFinding* found =
          compiles ? by_feature(runner, c, defect, earlier_findings) : nullptr)
    return found->identity.id();
  // Where each step of a reduction costs a compilation or a new worker, one hit is enough.
  const bool is_costly = compiles || defect.kind == Kind::kCrash || defect.kind == Kind::kHang;
  for (const EarlierFinding& one : earlier_findings) {
    if ((is_costly || one.is_familiar) && one.identity.covers(c, defect.kind) &&
        passes_without(runner, c, one.identity.culprits))
      return one.identity.id();
  }
  return std::nullopt;
}

bool passes_without(const Runner& runner, const Case& c, const std::vector<std::string>& ops) {
  const auto is_one = [&](const Statement& statement) {
    return !statement.is_control() && std::ranges::count(ops, statement.op->name) > 0;
  };
  Case rest = c;
  rest.statements.clear();
  step_through(c, [&](const Interpreter& run, size_t done) {
    if (done == 0) return;
    const Statement& statement = c.statements[done - 1];
    if (!is_one(statement)) return rest.statements.push_back(statement);
    for (const ValueId id : statement.results) {
      const ValueId input = add_input(rest, run.array(id), run.is_tracked(id));
      rest.statements.push_back(Statement::call(op_named("clone"), {input}, {id}));
    }
  });
  bool is_left = false;
  for_each_statement(rest.statements,
                     [&](const Statement& statement) { is_left |= is_one(statement); });
  try {
    return !is_left && runner.judge(rest, Effort::kQuick).outcome == Outcome::kPass;
  } catch (const InvalidCase&) {
    return false;
  }
}

}  // namespace gradfuzz
