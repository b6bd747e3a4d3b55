#include "harness/triage/known_bug.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "harness/triage/repair.h"
#include "ops/format/case_json.h"
#include "ops/ir/error.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// The program up to this call, with the plainest queries of its results.
Case ending_at(Case straight, size_t call, std::optional<Mode> mode) {
  cut_program(straight, call + 1);
  if (mode) {
    ask_standard_queries(straight, *mode);
  } else {
    refit(straight);
  }
  return straight;
}

}  // namespace

KnownBug::KnownBug(Case minimized, Defect defect, std::vector<std::string> culprits)
    : minimized_(std::move(minimized)),
      defect_(std::move(defect)),
      precondition_(minimized_, std::move(culprits), defect_.kind) {}

bool KnownBug::is_like(const Defect& defect, const Case& c) const {
  if (!is_same_manner(defect, defect_)) return false;
  // With no statement to come after it, a plainly wrong value would have shown as one.
  if (defect_.kind == Defect::Kind::kWrongValue && defect.is_derivative() &&
      severity_of(defect_) != Severity::kPrecision &&
      statement_count(c) <= statement_count(minimized_))
    return false;
  if (!defect.has_element() || defect_.varies || precondition_.needs_special_value()) return true;
  const bool may_be_diluted =
      statement_count(c) > statement_count(minimized_) || defect.kind != defect_.kind;
  // A term that is left out and a term that is wrong are about as large.
  if (!may_be_diluted && defect_.engine.value_or(0) == 0 && defect.engine.value_or(0) != 0 &&
      (defect.kind == Defect::Kind::kWrongDerivative || !defect.is_derivative()))
    return false;
  return is_same_size(relative_error(defect), relative_error(defect_), severity_of(defect_),
                      may_be_diluted);
}

bool KnownBug::may_explain(const Case& c, const Defect& defect) const {
  // What a stage does not show is no bug of that stage.
  if (!minimized_.stage.empty() && minimized_.stage != c.stage) return false;
  const bool may_spread = !precondition_.culprits().empty() && statement_count(c) > 1;
  return precondition_.holds_for(c, defect) && (may_spread || is_like(defect, c));
}

bool KnownBug::is_at_one_point(const Runner& runner) const {
  const std::scoped_lock lock(mutex_);
  if (!is_at_one_point_) {
    is_at_one_point_ = defect_.has_element() && !defect_.varies &&
                       !precondition_.needs_special_value() && passes_nearby(runner, minimized_);
  }
  return *is_at_one_point_;
}

std::optional<Case> KnownBug::repaired(const Case& c) const {
  try {
    if (!precondition_.culprits().empty()) {
      const Case straight = without_control_flow(Trace(c));
      const std::vector<size_t> calls = precondition_.calls_in(straight);
      return calls.empty() ? std::nullopt : std::optional(with_calls_replaced(straight, calls));
    }
    if (!minimized_.styles.empty()) {
      Case plain = c;
      for (const Style style : minimized_.styles) plain.styles.erase(style);
      return plain;
    }
    for (const Feature feature : precondition_.features()) {
      if (std::optional<Case> rewritten = without(feature, c)) return rewritten;
    }
    return precondition_.needs_narrow_type() ? std::optional(widened(c)) : std::nullopt;
  } catch (const InvalidCase&) {
    return std::nullopt;  // Rewritten, it is past a limit.
  }
}

bool KnownBug::explains_by_calls(const Runner& runner, const Case& c, const Defect& defect,
                                 bool is_minimized) const try {
  const Case straight = without_control_flow(Trace(c));
  const std::vector<size_t> calls = precondition_.calls_in(straight);
  if (calls.empty()) return false;
  // Later statements can turn a wrong number or shape into any other defect, so the call decides.
  const auto goes_wrong_alike = [&](size_t call) {
    if (call + 1 == straight.statements.size()) return false;
    const Case start = ending_at(straight, call, mode_of(c, defect));
    const std::optional<Defect> there = runner.judge_if_valid(start).defect;
    return there && is_like(*there, start);
  };
  if (!is_like(defect, c) && std::ranges::none_of(calls, goes_wrong_alike)) return false;
  // What needs a singular matrix or a tie has no value to go by.
  if (is_at_one_point(runner) && !passes_nearby(runner, c)) return false;
  // A case with nothing else in it needs no repair, which might meet another bug of the engine.
  const auto computes = [](const Statement& statement) { return statement.op->name != "clone"; };
  const auto others = std::ranges::count_if(straight.statements, computes) -
                      (computes(straight.statements[calls[0]]) ? 1 : 0);
  if (others == 0 && !Features(c).has(Feature::kControlFlow)) return true;
  // Unrolling must not be what mends it, unless this bug needs control flow.
  if (Features(c).has(Feature::kControlFlow) && !Features(minimized_).has(Feature::kControlFlow) &&
      !runner.judge_if_valid(straight).defect)
    return false;
  const Outcome outcome = runner.judge_if_valid(with_calls_replaced(straight, calls)).outcome;
  // A minimized case needs each of its statements, so there it is enough that nothing else fails.
  return is_minimized ? outcome != Outcome::kFail : outcome == Outcome::kPass;
} catch (const InvalidCase&) {
  return false;
}

bool KnownBug::explains(const Runner& runner, const Finding& finding) const {
  const Case& c = finding.minimized;
  if (!may_explain(c, finding.defect)) return false;
  // No repair has to mend the bug's own case.
  if (fingerprint(c) == fingerprint(minimized_) && repeats(finding.defect, defect_)) return true;
  if (!precondition_.culprits().empty()) return explains_by_calls(runner, c, finding.defect, true);
  // A bug that needs no op is not one that needs some op, unless it has its own words, or any op
  // that saves a tensor shows it.
  const bool any_op = !defect_.has_element() || Features(minimized_).has(Feature::kUpdate);
  if (!finding.identity.culprits.empty() && (!any_op || defect_.kind == Defect::Kind::kWrongShape))
    return false;
  const std::optional<Case> rest = repaired(c);
  if (rest) return !runner.judge_if_valid(*rest).defect;
  return finding.identity.culprits.empty() || defect_.kind == Defect::Kind::kException;
}

bool KnownBug::explains(const Runner& runner, const Case& c, const Defect& defect) const {
  if (!may_explain(c, defect)) return false;
  if (!precondition_.culprits().empty()) return explains_by_calls(runner, c, defect, false);
  // Only a reduction shows that a wrong number needs no op. It is spared where it costs minutes.
  if (severity_of(defect_) != Severity::kError && !runner.engine().info().compiles) return false;
  const std::optional<Case> rest = repaired(c);
  if (rest) return runner.judge_if_valid(*rest).outcome == Outcome::kPass;
  // The plainest program shows this bug, so nothing can be judged beside it.
  return severity_of(defect_) == Severity::kError && precondition_.size() <= 1;
}

}  // namespace gradfuzz
