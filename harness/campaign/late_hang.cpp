#include "harness/campaign/late_hang.h"

#include "engines/process/scaled_timeout.h"
#include "harness/triage/repair.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"

namespace gradfuzz {
namespace {

/// By a short wait.
bool is_late(const Runner& runner, const Case& c) {
  const ScaledTimeout shorter(runner.engine(), kShortWaitShare);
  const std::optional<Defect> defect = runner.judge(c, Effort::kQuick).defect;
  return defect && defect->kind == Defect::Kind::kHang;
}

std::vector<std::string> blamed_ops(const Runner& runner, Case c, const Defect& defect) {
  if (Features(c).has(Feature::kControlFlow)) {
    try {
      c = without_control_flow(Trace(c));
      if (!is_late(runner, c)) return {};
    } catch (const InvalidCase&) {
      return {};  // Unrolled, it is past a limit.
    }
  }
  const std::optional<size_t> first = first_wrong_statement(runner, c, defect);
  if (!first) return {};
  const Op* suspect = c.statements[*first].op;
  std::vector<size_t> calls;
  for (size_t i = 0; i < c.statements.size(); ++i) {
    if (c.statements[i].op == suspect) calls.push_back(i);
  }
  const ScaledTimeout shorter(runner.engine(), kShortWaitShare);
  try {
    if (runner.judge_if_valid(with_calls_replaced(c, calls)).outcome != Outcome::kPass) return {};
  } catch (const InvalidCase&) {
    return {};
  }
  return {suspect->name};
}

}  // namespace

std::optional<Finding> unreduced_hang(const Runner& runner, const Case& c, const Defect& defect) {
  if (!is_late(runner, c)) return std::nullopt;
  Identity identity{defect.kind, blamed_ops(runner, c, defect)};
  if (identity.culprits.empty()) identity.triggers = {"not-reduced"};
  return Finding{.identity = std::move(identity), .original = c, .minimized = c, .defect = defect};
}

}  // namespace gradfuzz
