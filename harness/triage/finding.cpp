#include "harness/triage/finding.h"

#include <algorithm>
#include <chrono>

#include "engines/process/scaled_timeout.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "harness/triage/defect_json.h"
#include "harness/triage/repair.h"
#include "harness/triage/stages.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// A case that fails one time in three is missed by this many runs one time in 100.
constexpr int kFlakyRuns = 12;

std::optional<Defect> recurrence(const Runner& runner, const Trace& trace, const Defect& like,
                                 Effort effort, int runs) {
  for (int run = 0; run < runs; ++run) {
    std::optional<Defect> defect = defect_for(like, runner, trace, effort);
    if (defect && may_reduce_to(like, *defect)) return defect;
  }
  return std::nullopt;
}

StillFails fails_like(const Runner& runner, const Defect& defect, bool flaky) {
  return [&runner, worst = defect, flaky](const Trace& trace) mutable {
    const ScaledTimeout shorter(runner.engine(), worst.kind == Kind::kHang ? kShortWaitShare : 1);
    const std::optional<Defect> now =
        recurrence(runner, trace, worst, Effort::kQuick, flaky ? kFlakyRuns : 1);
    if (now && !worst.varies && severity_of(*now) != severity_of(worst)) worst = *now;
    return now.has_value();
  };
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

Case reduce_within(const ReductionOptions& options, const EngineInfo& engine, const Case& failing,
                   const StillFails& still_fails) {
  if (options.keeps_case) return renamed(failing);
  const auto began = std::chrono::steady_clock::now();
  Case best = renamed(failing);
  return reduce_case(failing, [&](const Trace& trace) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    if (spent.count() > options.seconds_of_compiling && is_compiled(failing, engine) &&
        outline_of(trace.source()) != outline_of(best))
      return false;
    options.on_step(best);
    if (!still_fails(trace)) return false;
    best = trace.source();
    return true;
  });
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

std::optional<Finding> minimize_at_stage(const Runner& runner, const Case& failing, Defect defect,
                                         const ReductionOptions& options) {
  const auto by_crop = [&](const Case& large, const Defect& seen) {
    const auto crop = failing_crop(runner, large, seen);
    return crop ? minimize_at_stage(runner, crop->first, crop->second, options) : std::nullopt;
  };
  if (std::optional<Finding> small = by_crop(failing, defect)) return small;
  const Trace trace(failing);
  // If a wild access also raises, the words say more of it than the crash does.
  if (defect.kind == Kind::kCrash) {
    const std::optional<Defect> again = runner.judge(trace, Effort::kQuick).defect;
    if (again && is_raised(again->kind)) defect = *again;
  }
  defect.varies |= number_varies(runner, failing, defect);
  const StillFails fails_once = fails_like(runner, defect, false);
  Finding finding{.defect = defect};
  for (int run = 0; run < (defect.has_element() ? 4 : 2) && !finding.flaky; ++run)
    finding.flaky = !fails_once(trace);
  if (finding.flaky && defect.kind == Kind::kHang) return std::nullopt;

  const auto reduces = [&](const StillFails& still_fails) {
    finding.minimized = reduce_within(options, runner.engine().info(), failing, still_fails);
    const int runs = defect.kind == Kind::kHang ? 1 : kFlakyRuns;
    auto confirmed = recurrence(runner, Trace(finding.minimized), defect, Effort::kSuspects, runs);
    if (!confirmed && defect.kind != Kind::kHang) {
      runner.engine().restart();
      confirmed = recurrence(runner, Trace(finding.minimized), defect, Effort::kSuspects, 1);
    }
    if (!confirmed) return false;
    finding.defect = std::move(*confirmed);
    finding.defect.varies = defect.varies || finding.flaky;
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
  // A compiled program may be wrong on its first call alone.
  const StillFails fails_at_first = [&](const Trace& candidate) {
    runner.engine().restart();
    return fails_once(candidate);
  };
  const bool is_first_call = finding.flaky && runner.engine().info().compiles &&
                             fails_at_first(trace) && !fails_once(trace) && fails_at_first(trace);
  if (reduces(is_first_call ? fails_at_first : fails_like(runner, defect, finding.flaky)) ||
      (!finding.flaky && defect.kind != Kind::kHang && reduces(fails_afresh))) {
    // With less around it, the element that is wrong may now be cut out.
    if (std::optional<Finding> small = by_crop(finding.minimized, finding.defect)) return small;
    if (defect.kind != Kind::kException || !has_tangents(finding.minimized)) return finding;
    std::optional<Finding> cause = wrong_type_behind(runner, finding.minimized);
    return cause ? cause : finding;
  }
  // The reduction drifted, or the failure does not come back, so the case is kept as it was.
  finding.flaky = !recurrence(runner, trace, defect, Effort::kSuspects, 1);
  if (finding.flaky && defect.kind == Kind::kHang) return std::nullopt;
  finding.defect.varies |= finding.flaky;
  finding.minimized = failing;
  finding.identity = {.kind = defect.kind, .triggers = {"not-reduced"}};
  return finding;
}

}  // namespace

std::optional<Defect> defect_for(const Defect& expected, const Runner& runner, const Trace& trace,
                                 Effort effort) {
  const std::optional<Defect> defect = runner.judge(trace, effort).defect;
  const bool may_be_chance = defect && defect->kind == Kind::kCrash && is_raised(expected.kind);
  return may_be_chance ? runner.judge(trace, effort).defect : defect;
}

std::optional<size_t> first_wrong_statement(const Runner& runner, const Case& c,
                                            const Defect& defect, bool flaky) {
  if (c.statements.empty()) return std::nullopt;
  const StillFails still_fails = fails_like(runner, defect, flaky);
  const auto last_if_wrong = [&](const Case& start, size_t count) {
    return still_fails(Trace(start)) ? std::optional(count - 1) : std::nullopt;
  };
  return search_starts(c, deepest_mode(c), last_if_wrong).value_or(c.statements.size() - 1);
}

bool passes_nearby(const Runner& runner, const Case& c) {
  return !c.is_large() && runner.judge_if_valid(moved_aside(c)).outcome == Outcome::kPass;
}

std::vector<std::string> culprits_of(const Runner& runner, const Case& minimized,
                                     const Defect& defect) {
  return identify(minimized, defect.kind, fails_like(runner, defect, false)).culprits;
}

bool number_varies(const Runner& runner, const Case& c, const Defect& defect) {
  if (!defect.has_element()) return false;
  const std::optional<Defect> again = runner.judge(c, Effort::kQuick).defect;
  return again && !repeats(*again, defect);
}

std::optional<Finding> minimize(const Runner& runner, const Case& failing, const Defect& defect,
                                const ReductionOptions& options) {
  const EngineInfo& engine = runner.engine().info();
  const FailingCase start =
      at_cheaper_stage(runner, failing, defect).value_or(FailingCase(failing, defect));
  std::optional<Finding> finding = minimize_at_stage(runner, start.first, start.second, options);
  if (finding && is_screened(finding->minimized, engine)) {
    finding->minimized.stage.clear();
    if (std::optional<Defect> there =
            recurrence(runner, Trace(finding->minimized), finding->defect, Effort::kSuspects, 1)) {
      there->varies = finding->defect.varies;
      finding->defect = std::move(*there);
    } else {
      finding = minimize_at_stage(runner, on_whole_engine(failing), defect, options);
    }
  } else if (finding && !engine.screens && !finding->flaky) {
    // With less around it, a case may show its bug at an earlier stage.
    if (auto lower = at_cheaper_stage(runner, finding->minimized, finding->defect);
        lower && lower->first.styles == finding->minimized.styles) {
      lower->second.varies = finding->defect.varies;
      std::tie(finding->minimized, finding->defect) = std::move(*lower);
    }
  }
  if (finding) finding->original = on_whole_engine(failing);
  return finding;
}

Severity Finding::severity() const {
  const Severity own = severity_of(defect);
  return own == Severity::kSilent && (at_this_point_only || identity.is_corner())
             ? Severity::kCorner
             : own;
}

Finding finding_from_json(const Json& json) {
  Finding finding{.identity = identity_from_json(json),
                  .defect = field(json, "defect", defect_from_json)};
  const std::vector<std::string> labels = list_field(json, "labels", as_string);
  finding.flaky = std::ranges::count(labels, "flaky") > 0;
  finding.at_this_point_only = std::ranges::count(labels, "at this point only") > 0;
  finding.defect.varies |= finding.flaky;
  // The first release kept the type among the triggers alone.
  for (const std::string& trigger : finding.identity.triggers)
    finding.defect.precision =
        std::max(finding.defect.precision, dtype_named(trigger).value_or(DType::kF64));
  return finding;
}

void confirm_afresh(const Runner& runner, Finding& finding) {
  // Each run of a hang was in a fresh worker.
  if (finding.defect.kind == Kind::kHang) return;
  runner.engine().restart();
  const std::optional<Defect> again = runner.judge(finding.minimized, Effort::kQuick).defect;
  finding.flaky |= !again;
  finding.defect.varies |= !again || !repeats(*again, finding.defect);
}

void investigate(const Runner& runner, Finding& finding) {
  const Case& c = finding.minimized;
  finding.at_this_point_only =
      finding.defect.has_element() && !finding.flaky && passes_nearby(runner, c);
  if (finding.defect.has_element() && finding.defect.precision != DType::kF64)
    finding.drift = drift_of(c, runner.engine());
  if (finding.defect.kind != Kind::kHang) finding.boundaries = boundaries_of(runner, c);
  finding.first_wrong_statement = first_wrong_statement(runner, c, finding.defect, finding.flaky);
}

}  // namespace gradfuzz
