#include "harness/cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "harness/cli/commands.h"

namespace gradfuzz::cli {
namespace {

ExitStatus fail(const OutputOptions& output, ExitStatus status, const std::string& message) {
  warn(message);
  print_result(output, {{"error", message}}, "");
  return status;
}

ExitStatus carry_out(const Invocation& command) {
  try {
    for (const auto& step : command.preparations) step();
    const ExitStatus status = command.run();
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
               ? status
               : give_up("cannot write to standard output");
  } catch (const UsageError& error) {
    return fail(command.output, kWrongUsage, error.what());
  } catch (const InvalidCase& error) {
    return fail(command.output, kWrongUsage, error.what());
  } catch (const WrongOption& error) {
    return fail(command.output, kWrongUsage, error.what());
  } catch (const std::exception& error) {
    return fail(command.output, kCannotWork, error.what());
  }
}

/// An unset shell variable leaves one. The option's default must not stand in for it, nor the next
/// word, as CLI11 would have it after `--out=`.
void refuse_empty_values(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const std::string before = argv[i - 1];
    std::string name;
    if (word.empty()) name = before.starts_with("--") ? before : fmt::format("argument {}", i);
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      name = word.substr(0, word.size() - 1);
    if (!name.empty()) throw CLI::ValidationError(name, "its value is empty");
  }
}

int exit_status(const OutputOptions& output, ExitStatus status) {
  if (!output.bisect || status <= kFound) return status;
  return status == kCannotWork ? kSkipCommit : kAbortBisection;
}

}  // namespace

int run(int argc, char** argv) {
  occupy_standard_streams();
  // A file that may not grow is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  CLI::App app{"Finds wrong derivatives in autodiff engines.", "gradfuzz"};
  app.set_version_flag("--version", "gradfuzz " GRADFUZZ_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Exit status: 0 nothing new is wrong; 1 a new finding or a failed case; 2 wrong usage "
      "or\nan invalid file; 3 the work could not be done.");
  const Invocation* chosen = nullptr;
  Flags commands(app, chosen);
  for (const auto add : {add_fuzz, add_check, add_versions, add_case_commands, add_gen, add_ops,
                         add_kinks, add_conform, add_engines, add_corpus, add_findings, add_merge,
                         add_report, add_import, add_compare, add_judge_function})
    add(commands);

  // A command line that does not parse fills no options.
  const auto has = [&](std::string_view flag) { return std::count(argv, argv + argc, flag) > 0; };
  const OutputOptions typed{has("--json"), has("--bisect")};
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == argv[1]; };
  if (argc > 1 && argv[1][0] != '-' && app.get_subcommands(is_named).empty()) {
    return fail(typed, kWrongUsage,
                fmt::format("there is no command \"{}\"; `gradfuzz --help` lists them", argv[1]));
  }
  try {
    refuse_empty_values(argc, argv);
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::Error& error) {
    return exit_status(typed,
                       fail(typed, kWrongUsage, fmt::format("{}; see --help", error.what())));
  }
  return exit_status(chosen->output, carry_out(*chosen));
}

}  // namespace gradfuzz::cli
