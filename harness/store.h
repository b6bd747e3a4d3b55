#pragma once

#include <filesystem>

#include "harness/finding.h"
#include "ops/case_json.h"

namespace gradfuzz {

/// The engine on which the finding in this folder was made, if it is a finding's folder.
std::optional<std::string> engine_of_finding(const std::filesystem::path& folder);

/// The folder that campaigns write to. docs/findings.md describes it.
class Store {
 public:
  struct Saved {
    std::filesystem::path case_file;
    std::filesystem::path reproducer;
    std::filesystem::path report;
  };

  /// Makes the folder, so that a path that cannot be written fails before the work and not after.
  explicit Store(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }

  Saved save(const Finding& finding, const EngineInfo& engine, const Reproducer& reproducer) const;
  /// Keeps a generated case as it is, in this subfolder.
  std::filesystem::path save_case(const char* subfolder, const Case& c, uint64_t seed,
                                  uint64_t index) const;
  void save_run(const Json& summary, uint64_t seed) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace gradfuzz
