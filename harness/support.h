#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engines/engine.h"
#include "generators/policy.h"

namespace gradfuzz {

/// What one version of an engine can do on one kind of device. A form is an op, its in-place form
/// such as `sin_`, or a construct such as `while`. A capability is a mode or a narrow type.
struct Support {
  struct Gap {
    std::set<std::string> lacks;
    /// The engine's own words for the plainest mode that it lacks.
    std::string reason;
  };

  std::string engine;
  std::string version;
  std::string device;
  /// The capabilities that the engine declares.
  std::set<std::string> offered;
  /// The forms that were probed.
  std::map<std::string, Gap> forms;

  /// With no form yet.
  static Support of(const EngineInfo& engine);

  bool has(const std::string& form, std::string_view capability) const;
  Modes modes(const std::string& form) const;

  /// Writes the record to `support/` in a store or a corpus.
  std::filesystem::path save(const std::filesystem::path& folder) const;
};

inline std::string form_of(const Op& op, bool in_place) { return op.name + (in_place ? "_" : ""); }

/// The records in a store or a corpus for this engine and kind of device, oldest version first.
/// Throws InvalidCase, with the file's name, if one cannot be read.
std::vector<Support> support_records(const std::filesystem::path& folder, const EngineInfo& engine);

/// By the numbers in them, so that 2.9 is older than 2.10rc1, and that than 2.10.
bool is_older(const std::string& version, const std::string& other);

/// The policy without what the engine lacks. Glue that was never probed is left as it is.
Policy within_support(Policy policy, const Support& support, const EngineInfo& engine);

}  // namespace gradfuzz
