#pragma once

#include <filesystem>

#include "engines/process/catalog.h"
#include "generators/program/policy.h"
#include "harness/campaign/search.h"
#include "harness/cli/flags.h"
#include "harness/cli/spellings.h"
#include "oracles/verdict/manner.h"

/// The groups of options that commands share, as they were typed. Their methods check them, and
/// throw UsageError.
namespace gradfuzz::cli {

struct EngineOptions {
  std::string engine;
  std::vector<std::string> pythons;
  std::string worker;
  std::string device = "auto";
  std::string fault;
  std::string timeout;
  std::string memory;
  std::string plugin;
  std::vector<std::string> preloads;

  /// Also has the plugin loaded before the command runs.
  void add_engine_flags(Flags& flags);
  bool names_an_engine() const {
    return !(engine + worker + fault + timeout).empty() || !pythons.empty() || !preloads.empty() ||
           device != "auto";
  }
  EngineChoice engine_choice() const;
  std::vector<EngineChoice> engine_choices() const;
};

struct GeneratorOptions {
  std::vector<std::string> dtypes;
  std::vector<std::string> ops;
  std::vector<std::string> sizes;
  std::optional<int64_t> statements;
  std::optional<uint64_t> cases;
  std::optional<uint64_t> value_sets;
  std::optional<uint64_t> seed;
  std::string shard = "0/1";

  void add_generator_flags(Flags& flags);
  void add_dtype_flag(Flags& flags);
  void add_ops_flag(Flags& flags);
  /// These two are in gradfuzz's own spelling, and in the order that was typed.
  std::vector<std::string> dtype_names() const;
  std::vector<std::string> op_names() const;
  /// Unless sizes were named, it has small ones, and large ones too if that is the default.
  Policy policy(bool large_by_default = false) const;
  Shard chosen_shard() const;
};

struct StoreOptions {
  std::string out;
  std::string marks;
  std::string corpus;

  void add_out_flag(Flags& flags);
  void add_marks_flag(Flags& flags, bool must_exist = true);
  void add_corpus_flag(Flags& flags);
  std::string store_folder() const { return out.empty() ? "gradfuzz-out" : out; }
  std::filesystem::path marks_file() const;
  std::filesystem::path corpus_folder() const;
};

/// The case file that a path names, by itself or as a folder with only one.
std::filesystem::path single_case_file(const std::string& path);

template <class Enum>
Enum option_named(const char* option, const std::string& name, int count) {
  try {
    return as_named<Enum>(Json::parse(compact(name)), count);
  } catch (const InvalidCase& error) {
    throw UsageError(fmt::format("{}: {}", option, error.what()));
  }
}

inline std::set<Severity> severities_named(const char* option,
                                           const std::vector<std::string>& names) {
  std::set<Severity> severities;
  for (const std::string& name : names)
    severities.insert(option_named<Severity>(option, name, kSeverityCount));
  return severities;
}

}  // namespace gradfuzz::cli
