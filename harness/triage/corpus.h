#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engines/protocol/engine.h"
#include "harness/triage/identity.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {

/// How a case ends on one version of one engine, on one type of device.
struct Expectation {
  std::string engine;
  std::string version;
  Outcome outcome = Outcome::kPass;
  /// For a failure, its identity.
  std::string finding;
  std::string device = "cpu";
  /// For a failure, in which way. Entries of version 1 do not say.
  std::optional<Defect> seen;
  std::optional<Severity> severity;
};

/// Another case that an entry's bug gets wrong, in `forms/`. A file has one of these for each way
/// in which it was seen to fail, or one with no `seen` until that is recorded.
struct CorpusForm {
  std::string file;
  std::string engine;
  std::string version;
  std::string device = "cpu";
  std::optional<Defect> seen;

  /// On any version of it.
  bool was_seen_on(const EngineInfo& other) const {
    return engine == other.name && device == other.device_type();
  }
};

/// A folder with a `case.json` and an `entry.json`. It may be at any depth of a corpus.
struct CorpusEntry {
  std::filesystem::path folder;
  std::string title;
  /// Why the engine is wrong, with the right value derived; or why the case must pass.
  std::string why;
  std::string upstream;
  std::vector<Expectation> expected;
  /// Only from version 1: the titles of other findings that this bug causes.
  std::vector<std::string> same_bug;
  std::vector<CorpusForm> forms;

  std::string name() const { return folder.filename(); }
  std::filesystem::path case_file() const { return folder / "case.json"; }
  const Expectation* expectation(const EngineInfo& engine) const;
  std::filesystem::path file_of(const CorpusForm& form) const {
    return folder / "forms" / form.file;
  }
  /// Whether any version of the engine is expected to fail, on any device.
  bool fails_on(const std::string& engine) const;
  /// Whether a run of its case is wrong in a way that is on record: for this version and device if
  /// there is one, else for any engine of the same framework.
  bool has_seen(const Defect& defect, const EngineInfo& engine) const;

  /// Whether it has an outcome on file for the engine, or is no engine's bug and so has no
  /// reproducer.
  bool concerns(const std::string& engine) const;

  void expect(const Expectation& expectation);
  /// In place of what this version and device were seen to do with the form.
  void record_form(const std::string& file, const EngineInfo& engine, const Defect& seen);
  void save() const;
};

/// `torch` for all of PyTorch's engines, and so on.
std::string framework_of(const std::string& engine);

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

 private:
  std::filesystem::path folder_;
  std::vector<CorpusEntry> entries_;
};

}  // namespace gradfuzz
