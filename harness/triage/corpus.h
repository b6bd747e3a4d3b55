#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engines/protocol/engine.h"
#include "harness/campaign/runner.h"
#include "harness/triage/identity.h"

namespace gradfuzz {

/// How a case ends on one version of one engine, on one type of device.
struct Expectation {
  std::string engine;
  std::string version;
  Outcome outcome = Outcome::kPass;
  /// For a failure, its identity.
  std::string finding;
  std::string device = "cpu";
};

/// A folder with a `case.json` and an `entry.json`. It may be at any depth of a corpus.
struct CorpusEntry {
  std::filesystem::path folder;
  std::string title;
  /// Why the engine is wrong, with the right value derived; or why the case must pass.
  std::string why;
  std::string upstream;
  std::vector<Expectation> expected;
  /// The titles of other findings that this bug causes.
  std::vector<std::string> same_bug;

  std::string name() const { return folder.filename(); }
  std::filesystem::path case_file() const { return folder / "case.json"; }
  const Expectation* expectation(const EngineInfo& engine) const;
  /// Whether any version of the engine is expected to fail on its type of device, with this
  /// identity if one is given.
  bool fails_on(const EngineInfo& engine, const std::string& finding = "") const;

  /// Whether it has an outcome on file for the engine, or is no engine's bug and so has no
  /// reproducer.
  bool concerns(const std::string& engine) const;

  void expect(const Expectation& expectation);
  void save() const;
};

enum class Novelty : uint8_t { kNew, kKnown, kRegressed };
std::string_view name_of(Novelty novelty);

class Corpus {
 public:
  /// Throws InvalidCase, with the file's name, if the folder or an entry cannot be read.
  explicit Corpus(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }
  std::vector<CorpusEntry>& entries() { return entries_; }
  const std::vector<CorpusEntry>& entries() const { return entries_; }

  /// Of the entry with this name, or of a new one: in `bugs/FRAMEWORK/` if the corpus has `bugs/`.
  std::filesystem::path folder_for(const std::string& name, const std::string& engine) const;

  struct Match {
    Novelty novelty = Novelty::kNew;
    std::string entry;
  };
  /// A finding is known if an entry expects it of the engine on its device, or one that it is a
  /// variant of. It has regressed if every such entry expects this very version to pass. A bug of
  /// the CPU is known on another device only if the case goes wrong in the same way on both.
  Match match(const Identity& identity, const Case& minimized, const Runner& runner) const;

 private:
  Match match(const Identity& identity, const EngineInfo& engine) const;

  std::filesystem::path folder_;
  std::vector<CorpusEntry> entries_;
};

}  // namespace gradfuzz
