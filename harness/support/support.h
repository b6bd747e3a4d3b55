#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engines/protocol/engine.h"
#include "generators/program/policy.h"
#include "ops/format/case_json.h"

namespace gradfuzz {

/// What one version of an engine can do on one type of device, for each form, mode and type
/// together. A form is an op, its in-place form such as `sin_`, or a construct such as `while`.
struct Support {
  /// What is in neither set has not been probed.
  struct Form {
    ModesByType has;
    ModesByType lacks;
    /// The engine's own words for the plainest mode that it lacks in its most precise type.
    std::string reason;

    bool is_probed(Mode mode, DType dtype) const {
      return has.has(mode, dtype) || lacks.has(mode, dtype);
    }
  };

  std::string engine;
  std::string version;
  std::string device;
  /// As the engine declares them.
  std::set<Mode> modes;
  std::set<DType> dtypes;
  std::map<std::string, Form> forms;

  /// With no form yet.
  static Support of(const EngineInfo& engine);

  /// Forgets what it has of modes and types that are not declared.
  void keep_declared();
  /// Empty if none of it was probed.
  Form form(const std::string& name) const;
  /// Takes from the other record what this one has not probed.
  void complete_from(const Support& other);

  /// Writes the record to `support/` in a store or a corpus.
  std::filesystem::path save(const std::filesystem::path& folder) const;
};

/// For each type that has any, a list of modes.
Json to_json(const ModesByType& modes);

/// Null for a construct.
inline const Op* op_of(std::string_view form) {
  return find_op(form.substr(0, form.size() - (form.ends_with('_') ? 1 : 0)));
}
inline std::string form_of(const Op& op, bool in_place) { return op.name + (in_place ? "_" : ""); }

bool declares(const EngineInfo& engine, const std::string& form);

/// The records in a store or a corpus for this engine and kind of device, oldest version first.
/// Throws InvalidCase, with the file's name, if one cannot be read.
std::vector<Support> support_records(const std::filesystem::path& folder, const EngineInfo& engine);

/// By the numbers in them, so that 2.9 is older than 2.10rc1, and that than 2.10.
bool is_older(const std::string& version, const std::string& other);

/// The policy without the types that the engine lacks. Throws EngineUnavailable if none is left.
Policy within_types(Policy policy, const EngineInfo& engine);

/// The policy without what the engine lacks. Glue that was never probed is left as it is.
Policy within_support(Policy policy, const Support& support, const EngineInfo& engine);

/// What an engine lacks of the ops that were asked for.
struct Shortfall {
  /// Empty if there is nothing to say, as when it lacks only ops that the user did not name.
  std::string text;
  bool is_total = false;
};
/// Of a policy that is within the engine's support.
Shortfall shortfall_of(const Policy& supported, const EngineInfo& engine);

}  // namespace gradfuzz
