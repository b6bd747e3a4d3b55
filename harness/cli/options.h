#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "engines/process/catalog.h"
#include "generators/program/policy.h"
#include "harness/campaign/search.h"

namespace gradfuzz::cli {

enum ExitStatus : uint8_t {
  kFine = 0,
  kFound = 1,
  kWrongUsage = 2,
  kCannotWork = 3,
  // What `git bisect run` takes for these.
  kSkipCommit = 125,
  kAbortBisection = 128
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The command line as it was typed. The methods check it, and throw UsageError.
struct Options {
  std::vector<std::string> paths;
  bool json = false;

  std::string engine;
  std::vector<std::string> pythons;
  std::string worker;
  std::string device = "auto";
  std::string fault;
  std::string timeout;
  std::string memory;
  std::optional<uint64_t> recycle;
  std::string plugin;
  std::vector<std::string> preloads;

  std::vector<std::string> dtypes;
  std::vector<std::string> ops;
  std::optional<int64_t> statements;
  std::optional<uint64_t> seed;
  std::string shard = "0/1";
  std::string time;
  std::optional<uint64_t> cases;
  std::optional<uint64_t> value_sets;
  std::optional<int64_t> max_failures;
  std::optional<int> jobs;
  Search search;
  bool drift = false;
  bool bisect = false;
  uint64_t audit = kDefaultAudit;

  std::string out;
  std::string corpus;
  bool record = false;
  bool all = false;
  bool same_bug = false;
  std::string name;
  std::string why;
  std::string upstream;

  std::string night;
  std::string marks;
  std::vector<std::string> statuses;
  std::string kind;
  bool alarms = false;
  bool accepted = false;
  bool clear = false;
  std::string duplicate_of;
  std::string note;
  std::string link;
  int64_t nights = 7;

  std::string inputs;
  std::string weights;
  bool penalty = false;
  std::vector<std::string> transposed;

  bool names_an_engine() const {
    return !(engine + worker + fault + timeout).empty() || !pythons.empty() || !preloads.empty() ||
           device != "auto";
  }
  EngineChoice engine_choice() const;
  std::vector<EngineChoice> engine_choices() const;
  Policy policy() const;
  Shard chosen_shard() const;
  std::filesystem::path corpus_folder() const;
  std::filesystem::path marks_file() const {
    return marks.empty() ? std::filesystem::path(store_folder()) / "marks.txt"
                         : std::filesystem::path(marks);
  }
  std::string store_folder() const { return out.empty() ? "gradfuzz-out" : out; }
};

/// In base 10, with nothing else in the text.
std::optional<uint64_t> whole_number(std::string_view text);

/// Reads `90`, `90s`, `20m` or `8h` as seconds.
double parse_duration(const char* option, const std::string& text);

}  // namespace gradfuzz::cli
