#include <CLI/CLI.hpp>
#include <algorithm>

#include "harness/cli/commands.h"
#include "ops/json.h"
#include "ops/show.h"

namespace gradfuzz::cli {
namespace {

using Command = ExitStatus (*)(const Options&);

/// CLI11 by itself would wrap a negative number around, and read a leading zero as octal.
CLI::Validator whole_number_in(uint64_t least, uint64_t most = INT64_MAX) {
  const auto normalize = [=](std::string& text) {
    const std::optional<uint64_t> number = whole_number(text);
    if (!number || *number < least || *number > most) {
      return fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most);
    }
    text = std::to_string(*number);
    return std::string();
  };
  return {normalize, ""};
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "gradfuzz " GRADFUZZ_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Exit status: 0 nothing new is wrong; 1 a new finding or a failed case; 2 wrong usage "
        "or\nan invalid file; 3 the work could not be done.");

    CLI::App& fuzzing = with_generator(
        with_engine(add(app_, "fuzz", "Generate, check, reduce and record cases", fuzz)));
    fuzzing.add_option("--time", o_.time,
                       "How long to generate: 90s, 20m, 8h (default 60s, unless --cases is given)");
    fuzzing.add_option("--max-failures", o_.max_failures, "Stop once this many cases have failed")
        ->transform(whole_number_in(1));
    fuzzing.add_option("--jobs", o_.jobs, "Workers at once (default: the cores, up to 8)")
        ->transform(whole_number_in(1, 1024));
    fuzzing
        .add_option(
            "--audit", o_.audit,
            "Hold one passing case in this many to all three oracles; 0 for none (default 16)")
        ->transform(whole_number_in(0));
    fuzzing
        .add_option(
            "--candidates", o_.search.candidates,
            "Run the most novel of this many draws for each case; 0 turns steering by coverage off")
        ->transform(whole_number_in(0, 10'000));
    fuzzing.add_flag("!--no-mutants", o_.search.mutate,
                     "Generate only, and make no mutants of the corpus's cases");
    with_corpus(with_store(fuzzing));

    CLI::App& checking =
        with_engine(add(app_, "check", "Judge case files, or folders of them", check));
    checking.add_option("CASE", o_.paths, "Case files or folders")->required();
    checking.add_flag(
        "--drift", o_.drift,
        "Show each statement's error against its bound (default for one case with a narrow type)");
    with_store(with_case(with_engine(
        add(app_, "reduce", "Minimize a failing case, and save it as a finding", reduce))));
    with_case(add(app_, "show", "Print a case as a short program", show));
    with_case(
        with_engine(add(app_, "repro", "Print a standalone reproducer for the engine", repro)));
    with_corpus(with_store(with_generator(
        with_engine(add(app_, "gen", "Write generated cases to --out, one file each", gen)))));
    with_corpus(
        with_ops(with_engine(add(
            app_, "ops", "List the op table; with --engine, what that engine supports", list_ops))))
        .add_flag("--record", o_.record, "Probe anew, and put the result in the corpus");
    with_engine(
        add(app_, "kinks", "Show the slope that each engine chooses on each kink", list_kinks));
    with_corpus(with_ops(with_engine(
        add(app_, "conform", "Say what is wrong with an adapter or a worker", conform))));
    with_engine(
        add(app_, "engines", "List the engines, and whether each can start here", list_engines));

    CLI::App& replaying = with_corpus(with_engine(
        add(app_, "corpus", "Replay the corpus against its expected results", replay_corpus)));
    replaying.add_flag("--record", o_.record,
                       "Make the outcomes the expected ones for this engine and version");
    replaying.add_flag("--all", o_.all, "Also the entries that are only about other engines");
    CLI::App& adding = with_case(with_corpus(with_engine(
        add(replaying, "add", "Add a finding's folder or a case file", add_to_corpus))));
    adding.add_option("--name", o_.name, "The entry's folder name")->required();
    CLI::Option* why =
        adding.add_option("--why", o_.why, "Why the engine is wrong, with the right value derived");
    adding
        .add_flag("--same-bug", o_.same_bug, "List the finding under the entry that has this name")
        ->excludes(why);
    adding.add_option("--upstream", o_.upstream, "A link to the engine's own report");
  }

  int run(int argc, char** argv) {
    const bool wants_json = std::count(argv, argv + argc, std::string_view("--json")) > 0;
    try {
      if (argc > 1 && argv[1][0] != '-' && !is_command(argv[1])) {
        o_.json = wants_json;
        throw UsageError(
            fmt::format("there is no command \"{}\"; `gradfuzz --help` lists them", argv[1]));
      }
      app_.parse(argc, argv);
      const ExitStatus status = command_(o_);
      return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
                 ? status
                 : give_up("cannot write to standard output");
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::Error& error) {
      o_.json = wants_json;
      return fail(kWrongUsage, fmt::format("{}; see --help", error.what()));
    } catch (const UsageError& error) {
      return fail(kWrongUsage, error.what());
    } catch (const InvalidCase& error) {
      return fail(kWrongUsage, error.what());
    } catch (const WrongOption& error) {
      return fail(kWrongUsage, error.what());
    } catch (const std::exception& error) {
      return fail(kCannotWork, error.what());
    }
  }

 private:
  bool is_command(const std::string& name) const {
    return !app_.get_subcommands(
                    [&](const CLI::App* command) { return command->get_name() == name; })
                .empty();
  }

  int fail(ExitStatus status, const std::string& message) const {
    fmt::print(stderr, "gradfuzz: {}\n", printable(message));
    print_result(o_, {{"error", message}}, "");
    return status;
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& added = *parent.add_subcommand(name, description);
    added.preparse_callback([this, command](size_t) { command_ = command; });
    added.footer("");
    added.add_flag("--json", o_.json,
                   "Print one JSON object, and nothing else, on standard output");
    return added;
  }

  CLI::App& with_engine(CLI::App& command) {
    command.add_option("--engine", o_.engine,
                       "The engine, or for check and kinks several, with commas; `gradfuzz "
                       "engines` lists them (default native)");
    command
        .add_option("--python", o_.pythons,
                    "The interpreter for a Python engine; once for all, or once for each")
        ->allow_extra_args(false);
    command.add_option("--worker", o_.worker,
                       "A worker program of your own, which speaks the worker protocol");
    command.add_option("--device", o_.device,
                       "cpu, cuda or cuda:N (default: CUDA where the engine has a GPU)");
    command.add_option("--fault", o_.fault, "A planted fault to turn on in the native engine");
    command.add_option("--timeout", o_.timeout, "How long one case may take before it is a hang");
    return command;
  }

  CLI::App& with_ops(CLI::App& command) {
    command.add_option("--ops", o_.ops, "Only these ops, besides the glue that a program needs")
        ->delimiter(',');
    return command;
  }

  CLI::App& with_generator(CLI::App& command) {
    command
        .add_option("--dtype", o_.dtypes,
                    "The types to generate, of f64, f32, f16 and bf16; with several, some programs "
                    "cast (default f64)")
        ->delimiter(',');
    command
        .add_option("--statements", o_.statements, "Straight-line programs of this many drawn ops")
        ->transform(whole_number_in(1, 2000));
    command.add_option("--cases", o_.cases, "How many cases to generate")
        ->transform(whole_number_in(1));
    command
        .add_option("--value-sets", o_.value_sets,
                    "Cases for each program (default 1, and 16 for an engine that compiles)")
        ->transform(whole_number_in(1, 10'000));
    command.add_option("--seed", o_.seed, "The seed (default 1)")->transform(whole_number_in(0));
    command.add_option("--shard", o_.shard, "I/N: only every Nth program, from program I on");
    return with_ops(command);
  }

  CLI::App& with_store(CLI::App& command) {
    command.add_option("--out", o_.out, "Where to write (default gradfuzz-out)");
    return command;
  }

  CLI::App& with_corpus(CLI::App& command) {
    command.add_option("--corpus", o_.corpus,
                       "The folder of known findings (default: the one that comes with gradfuzz)");
    return command;
  }

  CLI::App& with_case(CLI::App& command) {
    command.add_option("CASE", o_.paths, "A case file")->required()->expected(1);
    return command;
  }

  CLI::App app_{"Finds wrong derivatives in autodiff engines.", "gradfuzz"};
  Options o_;
  Command command_ = nullptr;
};

}  // namespace

ExitStatus give_up(const std::string& why) {
  fmt::print(stderr, "gradfuzz: {}\n", printable(why));
  return kCannotWork;
}

void print_result(const Options& options, const Json& json, const std::string& text) {
  fmt::print("{}", options.json ? pretty(json) : text);
}

}  // namespace gradfuzz::cli

int main(int argc, char** argv) { return gradfuzz::cli::Parser().run(argc, argv); }
