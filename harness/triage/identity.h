#pragma once

#include <string>
#include <vector>

#include "harness/reducer/reducer.h"
#include "ops/format/case_json.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz {

/// A finding's name, which is read from its minimized case and does not depend on the engine.
/// Whether two findings are one bug is decided by evidence, in known_bug.h, and never by their
/// names.
struct Identity {
  Defect::Kind kind = Defect::Kind::kWrongValue;
  /// The ops that no plain one can replace. None if the bug is in the engine's machinery.
  std::vector<std::string> culprits;
  /// What else the failure needs: a mode, a feature, a class of value.
  std::vector<std::string> triggers;

  /// Eight hexadecimal digits. Corpora and stores hold these, so the recipe must not change.
  std::string id() const;
  std::string text() const;
  /// Whether it needs a special input, forward mode or a second order.
  bool is_corner() const;
  /// Those that need less to show, by which the first release grouped a night's findings.
  std::vector<Identity> generalizations() const;
};

Json to_json(const Identity& identity);
Identity identity_from_json(const Json& json);

/// Eight hexadecimal digits, which are the same on every machine.
std::string short_hash(std::string_view text);

Identity identify(const Case& minimized, Defect::Kind kind, const StillFails& still_fails);

/// The culprits, if they can be told without running the case.
std::optional<std::vector<std::string>> evident_culprits(const Case& minimized);

/// The distinct ops of a case, in order of appearance.
std::vector<std::string> ops_of(const Case& c);

}  // namespace gradfuzz
