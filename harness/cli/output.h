#pragma once

#include <stdexcept>

#include "harness/cli/streams.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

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

/// How a command reports its result. Every command's options begin with these.
struct OutputOptions {
  bool json = false;
  /// The exit status is for `git bisect run`.
  bool bisect = false;
};

/// Prints the JSON if `--json` was given, and else the text.
inline void print_result(const OutputOptions& options, const Json& json, const std::string& text) {
  fmt::print("{}", options.json ? pretty(json) : text);
}

inline void warn(const std::string& text) { tell("gradfuzz: " + printable(text) + "\n"); }

inline constexpr const char* kNothingCompared = "no case was compared, so this run shows nothing";
inline constexpr const char* kNoNamedOpCompared =
    "none of the ops in --ops was compared, so this run shows nothing";
inline ExitStatus give_up(const std::string& why) {
  warn(why);
  return kCannotWork;
}

}  // namespace gradfuzz::cli
