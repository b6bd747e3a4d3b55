#include "harness/triage/finding.h"

#include <algorithm>
#include <set>

#include "engines/process/scaled_timeout.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// A case that fails one time in three is missed by this many runs one time in 100.
constexpr int kFlakyRuns = 12;

std::optional<Defect> recurrence(const Runner& runner, const Trace& trace, const Defect& like,
                                 Effort effort, int runs) {
  for (int run = 0; run < runs; ++run) {
    std::optional<Defect> defect = runner.judge(trace, effort).defect;
    if (defect && same_way(*defect, like)) return defect;
  }
  return std::nullopt;
}

StillFails fails_like(const Runner& runner, const Defect& defect, bool flaky) {
  return [&runner, defect, flaky](const Trace& trace) {
    const ScaledTimeout shorter(runner.engine(), defect.kind == Kind::kHang ? kShortWaitShare : 1);
    return recurrence(runner, trace, defect, Effort::kQuick, flaky ? kFlakyRuns : 1).has_value();
  };
}

bool passes_nearby(const Runner& runner, Case c) {
  size_t position = 0;
  for (Input& input : c.inputs) {
    if (!is_real(input.value.dtype) || input.layout == Layout::kBroadcast) continue;
    for (double& element : input.value.data) {
      element = round_to(input.value.dtype, element + ordinary_value(position++) *
                                                          std::max(1.0, std::abs(element)) / 64);
    }
  }
  try {
    return runner.judge(c, Effort::kQuick).outcome == Outcome::kPass;
  } catch (const InvalidCase&) {
    return false;
  }
}

/// The first result that `examine` has for a start of the program, short of the whole of it.
template <class Examine>
auto search_starts(const Case& c, Mode mode, Examine&& examine) -> decltype(examine(c, 0)) {
  for (size_t count = 1; count < c.statements.size(); ++count) {
    Case start = c;
    try {
      cut_program(start, count);
      ask_standard_queries(start, mode);
      if (auto result = examine(start, count)) return result;
    } catch (const InvalidCase&) {
      continue;  // It ends in a mask, which has no derivative.
    }
  }
  return std::nullopt;
}

/// Lets an engine that compiles see only so many new programs. New values cost it little.
StillFails limited_to(size_t compilations, const Runner& runner, const StillFails& still_fails) {
  if (!runner.engine().info().compiles) return still_fails;
  return [compilations, &still_fails, outlines = std::set<size_t>()](const Trace& trace) mutable {
    const size_t outline = outline_of(trace.source());
    if (outlines.size() < compilations) outlines.insert(outline);
    return outlines.contains(outline) && still_fails(trace);
  };
}

bool has_tangents(const Case& c) {
  return std::ranges::count(c.queries, Query::Kind::kJvp, &Query::kind) > 0;
}

/// A tangent of the wrong type upsets whichever op takes it, and that op is not to blame.
std::optional<Finding> wrong_type_behind(const Runner& runner, const Case& c) {
  return search_starts(c, Mode::kForward, [&](const Case& start, size_t) {
    const std::optional<Defect> defect = runner.judge(start, Effort::kQuick).defect;
    return defect && defect->kind == Kind::kWrongShape ? minimize(runner, start, *defect)
                                                       : std::nullopt;
  });
}

}  // namespace

std::optional<size_t> first_wrong_statement(const Runner& runner, const Case& c,
                                            const Defect& defect, bool flaky) {
  if (c.statements.empty()) return std::nullopt;
  const StillFails still_fails = fails_like(runner, defect, flaky);
  const auto last_if_wrong = [&](const Case& start, size_t count) {
    return still_fails(Trace(start)) ? std::optional(count - 1) : std::nullopt;
  };
  return search_starts(c, deepest_mode(c), last_if_wrong).value_or(c.statements.size() - 1);
}

std::optional<Finding> minimize(const Runner& runner, const Case& failing, const Defect& defect,
                                size_t compilations) {
  const Trace trace(failing);
  const StillFails fails_once = fails_like(runner, defect, false);
  Finding finding{.original = failing, .defect = defect};
  for (int run = 0; run < (defect.has_element() ? 4 : 2) && !finding.flaky; ++run)
    finding.flaky = !fails_once(trace);
  if (finding.flaky && defect.kind == Kind::kHang) return std::nullopt;

  const auto reduces = [&](const StillFails& still_fails) {
    finding.minimized = reduce_case(failing, limited_to(compilations, runner, still_fails));
    const int runs = defect.kind == Kind::kHang ? 1 : kFlakyRuns;
    auto confirmed = recurrence(runner, Trace(finding.minimized), defect, Effort::kSuspects, runs);
    if (!confirmed && defect.kind != Kind::kHang) {
      runner.engine().restart();
      confirmed = recurrence(runner, Trace(finding.minimized), defect, Effort::kSuspects, 1);
    }
    if (!confirmed) return false;
    finding.defect = std::move(*confirmed);
    finding.identity = identify(finding.minimized, finding.defect.kind, still_fails);
    return true;
  };
  // A reduction can drift to a case that fails only after the earlier ones in the same worker, or
  // that only the quick check takes for a failure.
  const StillFails fails_afresh = [&](const Trace& candidate) {
    if (!fails_once(candidate)) return false;
    runner.engine().restart();
    return recurrence(runner, candidate, defect, Effort::kSuspects, 1).has_value();
  };
  if (reduces(fails_like(runner, defect, finding.flaky)) ||
      (!finding.flaky && defect.kind != Kind::kHang && reduces(fails_afresh))) {
    if (defect.kind != Kind::kException || !has_tangents(finding.minimized)) return finding;
    std::optional<Finding> cause = wrong_type_behind(runner, finding.minimized);
    if (cause) cause->original = failing;
    return cause ? cause : finding;
  }
  // The reduction drifted, or the failure does not come back, so the case is kept as it was.
  finding.flaky = !recurrence(runner, trace, defect, Effort::kSuspects, 1);
  if (finding.flaky && defect.kind == Kind::kHang) return std::nullopt;
  finding.minimized = failing;
  finding.identity = {.kind = defect.kind, .triggers = {"not-reduced"}};
  return finding;
}

void confirm_afresh(const Runner& runner, Finding& finding) {
  // Each run of a hang was in a fresh worker.
  if (finding.defect.kind == Kind::kHang) return;
  runner.engine().restart();
  finding.flaky |= !recurrence(runner, Trace(finding.minimized), finding.defect, Effort::kQuick, 1);
}

void investigate(const Runner& runner, Finding& finding) {
  const Case& c = finding.minimized;
  finding.at_this_point_only =
      finding.defect.has_element() && !finding.flaky && passes_nearby(runner, c);
  if (finding.defect.has_element() && finding.defect.precision != DType::kF64)
    finding.drift = drift_of(c, runner.engine());
  finding.first_wrong_statement = first_wrong_statement(runner, c, finding.defect, finding.flaky);
}

}  // namespace gradfuzz
