#pragma once

#include <string>
#include <vector>

#include "harness/reducer/reducer.h"
#include "ops/format/case_json.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz {

/// What makes two failures the same finding. A wrong gradient has no stack trace, so this is read
/// from the minimized case. It does not depend on the engine.
struct Identity {
  Defect::Kind kind = Defect::Kind::kWrongValue;
  /// The ops that no plain one can replace. None if the bug is in the engine's machinery.
  std::vector<std::string> culprits;
  /// What else the failure needs: a mode, a feature, a class of value.
  std::vector<std::string> triggers;

  /// Eight hexadecimal digits. Corpora and stores hold these, so the recipe must not change.
  std::string id() const;
  std::string text() const;
  /// This identity and those that need less to show, the most general first: in the same mode
  /// with only some of its other triggers, or with some of them and no op in particular.
  std::vector<Identity> generalizations() const;
  /// Whether it has culprits, and a case that failed in this way has them and all else it needs.
  bool covers(const Case& failing, Defect::Kind how) const;
};

Json to_json(const Identity& identity);
Identity identity_from_json(const Json& json);

/// Eight hexadecimal digits, which are the same on every machine.
std::string short_hash(std::string_view text);

Identity identify(const Case& minimized, Defect::Kind kind, const StillFails& still_fails);

/// The distinct ops of a case, in order of appearance.
std::vector<std::string> ops_of(const Case& c);

}  // namespace gradfuzz
