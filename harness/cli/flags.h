#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "harness/cli/output.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace gradfuzz::cli {

/// A command, with its options as the command line has filled them.
struct Invocation {
  const OutputOptions& output;
  std::function<ExitStatus()> run;
  std::deque<std::function<void()>> preparations;
};

/// Declares one command's flags, in the order of its help. It keeps CLI11, which takes seconds to
/// compile, out of the commands' files.
class Flags {
 public:
  /// Parsing points `chosen` at the command that was typed.
  Flags(CLI::App& app, const Invocation*& chosen, Invocation* own = nullptr)
      : app_(app), chosen_(chosen), own_(own) {}

  /// Adds a command with options of its own, and with `--json`.
  template <class Options>
  std::pair<Flags, Options&> command(const char* name, const char* help,
                                     ExitStatus (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    return {command(name, help, *options, [=] { return run(*options); }), *options};
  }
  /// Adds one that shares options with this command, so that a flag may stand before its name.
  Flags command(const char* name, const char* help, OutputOptions& options,
                std::function<ExitStatus()> run);
  void hide();
  /// The last step goes first, so that all else is checked before an engine is started.
  void before_run(std::function<void()> step) { own_->preparations.push_front(std::move(step)); }

  using Texts = std::vector<std::string>;
  using Number = std::variant<uint64_t*, int64_t*, std::optional<uint64_t>*,
                              std::optional<int64_t>*, std::optional<int>*>;

  void flag(const char* name, bool& value, const char* help, const char* excludes = nullptr);
  void text(const char* name, std::string& value, const char* help, bool required = false);
  void number(const char* name, Number value, const char* help, uint64_t least,
              uint64_t most = INT64_MAX);
  /// Several words may follow it, with commas or spaces.
  void list(const char* name, Texts& values, const char* help);
  /// One word follows it each time.
  void repeated(const char* name, Texts& values, const char* help, char delimiter = '\0');
  /// Required. With no count, one or more.
  void arguments(const char* name, Texts& values, const char* help, std::optional<int> count = {});
  /// A group of flags, of which exactly one must be given.
  Flags one_of(const char* title);

 private:
  CLI::App& app_;
  const Invocation*& chosen_;
  Invocation* own_;
};

/// In base 10, with nothing else in the text.
std::optional<uint64_t> whole_number(std::string_view text);

}  // namespace gradfuzz::cli
