#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/campaign/runner.h"
#include "harness/triage/boundary.h"
#include "harness/triage/identity.h"
#include "oracles/rounding/drift.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {

struct Finding {
  Identity identity;
  Case original;
  Case minimized;
  /// On the minimized case.
  Defect defect;
  /// The same case does not fail every time.
  bool flaky = false;
  /// If there are any, it fails only in a worker that has run these before it.
  std::vector<Case> earlier;

  // What `investigate` adds.
  /// Inputs a little to the side pass.
  bool at_this_point_only = false;
  /// The top-level statement that ends the shortest failing start of the program.
  std::optional<size_t> first_wrong_statement;
  /// Only for a case with a narrow type.
  std::vector<Drift> drift;
  std::vector<Boundary> boundaries;

  Severity severity() const;
};

/// From a finding.json, which has no case.
Finding finding_from_json(const Json& json);

struct ReductionOptions {
  /// After so many seconds it tries only new values, and no program that has to be compiled.
  double seconds_of_compiling = INFINITY;
  /// Called before each candidate, with the simplest case that is known to fail. It may throw.
  std::function<void(const Case&)> on_step = [](const Case&) {};
  /// The case is only identified, as it stands.
  bool keeps_case = false;
};

/// What `on_step` throws to end a reduction whose time is up.
struct OutOfTime : std::exception {
  explicit OutOfTime(Case so_far) : best(std::move(so_far)) {}
  Case best;
};

/// Reduces and identifies a case that failed with `defect`, at the cheapest stage that shows it.
/// Gives nothing for a hang that does not happen again, as a busy machine can cause one.
std::optional<Finding> minimize(const Runner& runner, const Case& failing, const Defect& defect,
                                const ReductionOptions& options = {});

bool passes_nearby(const Runner& runner, const Case& c);
/// The defect of a case that should fail as `expected`. A wild access may raise on one run and
/// crash on the next, so a crash in place of an exception gets a second run.
std::optional<Defect> defect_for(const Defect& expected, const Runner& runner, const Trace& trace,
                                 Effort effort);
/// Whether a second run is wrong in another way.
bool number_varies(const Runner& runner, const Case& c, const Defect& defect);
std::vector<std::string> culprits_of(const Runner& runner, const Case& minimized,
                                     const Defect& defect);

/// The top-level statement that ends the shortest start of the program that fails in the same way.
std::optional<size_t> first_wrong_statement(const Runner& runner, const Case& c,
                                            const Defect& defect, bool flaky = false);

// A campaign does these two once for each identity.

/// Runs the minimized case in a fresh worker, and marks the finding flaky if it passes there.
void confirm_afresh(const Runner& runner, Finding& finding);
void investigate(const Runner& runner, Finding& finding);

}  // namespace gradfuzz
