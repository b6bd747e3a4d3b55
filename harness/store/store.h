#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "engines/protocol/engine.h"
#include "harness/triage/identity.h"
#include "ops/format/case_json.h"

namespace gradfuzz {

class Database;

/// The engine's name, with `@cuda` after it on a GPU, which has bugs of its own.
std::string key_of(const EngineInfo& engine);

/// The engine on which the finding in this folder was made, if it is a finding's folder.
std::optional<std::string> engine_of_finding(const std::filesystem::path& folder);

/// The texts of a finding's folder, by their paths in it.
using Files = std::map<std::string, std::string>;

/// The folder that campaigns write to. Its database holds everything, and the findings' folders are
/// copies for people. docs/reference/store.md describes it. Methods throw std::runtime_error if it
/// cannot be read or written, and may be called from any thread.
class Store {
 public:
  enum class Access : uint8_t {
    /// Makes it if need be, so that a path that cannot be written fails before the work.
    kCreate,
    /// Only to read. Throws InvalidCase if there is none.
    kExisting,
  };
  struct Saved {
    std::filesystem::path case_file;
    std::filesystem::path reproducer;
    std::filesystem::path report;
  };

  explicit Store(std::filesystem::path folder, Access access = Access::kCreate);

  const std::filesystem::path& folder() const { return folder_; }
  /// For the other files of this folder.
  Database& database() const { return *database_; }

  /// Puts these in the place of the files that the finding had, if it had any.
  Saved save(const std::string& engine, const Identity& identity, const Files& files) const;
  Files files(const std::string& engine, const std::string& id) const;
  Saved paths(const std::string& engine, const std::string& id) const;
  /// Writes the finding's folder again, where it differs from the database.
  Saved restore(const std::string& engine, const std::string& id) const;

  /// What `fuzz --json` gave for a run, without `findings` and `policies`.
  Json summary(const std::string& run) const;

  /// Keeps a generated case as it is, in this subfolder.
  std::filesystem::path save_case(const char* subfolder, const Case& c, uint64_t seed,
                                  uint64_t index) const;

 private:
  std::filesystem::path folder_;
  std::shared_ptr<Database> database_;
};

}  // namespace gradfuzz
