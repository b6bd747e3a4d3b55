#include "harness/cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "harness/cli/commands.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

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
    add_fuzz();
    add_case_commands();
    add_listings();
    add_corpus();
    add_store_commands();
    add_own_code_commands();
  }

  int run(int argc, char** argv) {
    const int status = dispatch(argc, argv);
    if (!o_.bisect || status <= kFound) return status;
    return status == kCannotWork ? kSkipCommit : kAbortBisection;
  }

 private:
  int dispatch(int argc, char** argv) {
    const bool wants_json = std::count(argv, argv + argc, std::string_view("--json")) > 0;
    try {
      if (argc > 1 && argv[1][0] != '-' && !is_command(argv[1])) {
        o_.json = wants_json;
        throw UsageError(
            fmt::format("there is no command \"{}\"; `gradfuzz --help` lists them", argv[1]));
      }
      app_.parse(argc, argv);
      if (!o_.marks.empty() && command_ != mark_finding && !std::filesystem::exists(o_.marks))
        throw UsageError(fmt::format("--marks: there is no file {}", o_.marks));
      if (!o_.plugin.empty()) load_plugin(o_);
      const ExitStatus status = command_(o_);
      return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
                 ? status
                 : give_up("cannot write to standard output");
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::Error& error) {
      o_.json = wants_json;
      o_.bisect = std::count(argv, argv + argc, std::string_view("--bisect")) > 0;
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

  void add_fuzz() {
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
    fuzzing.add_option("--night", o_.night, "A label: runs that share it count as one night");
    fuzzing
        .add_option("--recycle", o_.recycle,
                    "Replace a worker after this many runs (default 100000)")
        ->transform(whole_number_in(1));
    with_marks(with_corpus(with_store(fuzzing)));
  }

  void add_case_commands() {
    CLI::App& checking =
        with_engine(add(app_, "check", "Judge case files, or folders of them", check));
    checking.add_option("CASE", o_.paths, "Case files or folders")->required();
    checking.add_flag(
        "--drift", o_.drift,
        "Show each statement's error against its bound (default for one case with a narrow type)");
    checking.add_flag("--bisect", o_.bisect,
                      "For `git bisect run`: exit 125 where the case cannot be judged");
    with_store(with_engine(add(app_, "versions",
                               "Say with which of several --python a finding occurs", versions)))
        .add_option("FINDING", o_.paths, "An id in the store, a finding's folder, or a case file")
        ->required()
        ->expected(1);
    with_store(with_case(with_engine(
        add(app_, "reduce", "Minimize a failing case, and save it as a finding", reduce))));
    with_case(with_engine(add(app_, "show", "Print a case as a short program", show)));
    with_case(
        with_engine(add(app_, "repro", "Print a standalone reproducer for the engine", repro)));
    with_corpus(with_store(with_generator(
        with_engine(add(app_, "gen", "Write generated cases to --out, one file each", gen)))));
  }

  void add_listings() {
    with_corpus(with_types(with_ops(with_engine(
                    add(app_, "ops", "List the op table; with --engine, what that engine supports",
                        list_ops)))))
        .add_flag("--record", o_.record, "Probe anew, and put the result in the corpus");
    with_engine(
        add(app_, "kinks", "Show the slope that each engine chooses on each kink", list_kinks));
    with_corpus(with_ops(with_engine(
        add(app_, "conform", "Say what is wrong with an adapter or a worker", conform))));
    with_engine(
        add(app_, "engines", "List the engines, and whether each can start here", list_engines));
  }

  void add_corpus() {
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

  void add_store_commands() {
    CLI::App& listing = with_marks(with_store(
        add(app_, "findings", "List and triage the findings in a store", list_findings)));
    listing.add_option("--engine", o_.engine, "Only this engine's");
    listing
        .add_option("--status", o_.statuses,
                    "Only these, of new, known, regressed, flaky and fixed")
        ->delimiter(',');
    listing.add_option("--kind", o_.kind, "Only this kind, such as wrong-derivative");
    listing.add_option("--ops", o_.ops, "Only those with one of these ops as a culprit")
        ->delimiter(',');
    listing.add_flag("--all", o_.all, "Also each variant of a more general finding");
    listing.add_flag(
        "--alarms", o_.alarms,
        "Only what each engine's last night found new or regressed; exit 1 if there is any");

    CLI::App& marking = with_marks(with_store(
        add(listing, "mark", "Mark a finding as accepted or as a duplicate", mark_finding)));
    marking.add_option("ID", o_.name, "The finding's id")->required();
    CLI::Option_group& as = *marking.add_option_group("As");
    as.add_flag("--accepted", o_.accepted, "It is known, and will not be fixed soon");
    as.add_option("--duplicate-of", o_.duplicate_of,
                  "It is the same bug as the finding with this id");
    as.add_flag("--clear", o_.clear, "Remove its mark");
    as.require_option(1);
    marking.add_option("--note", o_.note, "One line for people");
    marking.add_option("--link", o_.link, "An http or https address, such as that of a bug report");

    with_store(add(app_, "merge", "Merge stores into --out", merge))
        .add_option("DIR", o_.paths, "The stores to add")
        ->required();
    with_marks(
        with_store(add(app_, "report", "Write the store's dashboard to report/index.html inside it",
                       write_report)))
        .add_option("--nights", o_.nights,
                    "Coverage is that of each engine's last nights, this many (default 7)")
        ->transform(whole_number_in(1, 10'000));
  }

  void add_own_code_commands() {
    CLI::App& importing =
        add(app_, "import", "Turn a torch.export program into a case", import_model);
    importing.add_option("MODEL", o_.paths, "A .pt2 file that you trust")->required()->expected(1);
    importing.add_option("--inputs", o_.inputs,
                         "Its inputs, as .npz or safetensors (default: its example inputs)");
    importing.add_option("--weights", o_.weights,
                         "Weights to use in place of its own, as .npz or safetensors");
    importing.add_flag("--penalty", o_.penalty, "Also ask for the gradient of a gradient penalty");
    importing.add_option("--out", o_.out, "The case file to write");
    importing.add_option("--python", o_.pythons, "An interpreter that has PyTorch")
        ->allow_extra_args(false);

    CLI::App& comparing =
        add(app_, "compare", "Find the first tensor that differs between two dumps", compare_dumps);
    comparing
        .add_option("DUMP", o_.paths, "The original's dump and the port's, as .npz or safetensors")
        ->required()
        ->expected(2);
    comparing
        .add_option("--transposed", o_.transposed,
                    "Names, with * and ?, that the port keeps transposed on purpose")
        ->allow_extra_args(false)
        ->delimiter(',');

    add(app_, "judge-function", "Serves gradfuzz.check", judge_function).group("");
  }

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
                       "cpu, cuda, cuda:N, or any device of PyTorch's such as mps (default: CUDA "
                       "where the engine has a GPU)");
    command
        .add_option("--preload", o_.preloads,
                    "A Python file or module to run before the engine starts, such as a device's "
                    "plug-in; may be repeated")
        ->allow_extra_args(false);
    command.add_option("--fault", o_.fault, "A planted fault to turn on in the native engine");
    command.add_option("--timeout", o_.timeout, "How long one case may take before it is a hang");
    command.add_option("--memory", o_.memory,
                       "How much memory a worker may take: 500m, 8g (default 8g)");
    command.add_option("--plugin", o_.plugin, "A Python file that declares ops of your own");
    return command;
  }

  CLI::App& with_ops(CLI::App& command) {
    command.add_option("--ops", o_.ops, "Only these ops, besides the glue that a program needs")
        ->delimiter(',');
    return command;
  }

  CLI::App& with_types(CLI::App& command) {
    command
        .add_option("--dtype", o_.dtypes,
                    "The types, of f64, f32, f16 and bf16; with several, some programs cast "
                    "(default f64, or on a device without it the types that it has)")
        ->delimiter(',');
    return command;
  }

  CLI::App& with_generator(CLI::App& command) {
    with_types(command);
    command
        .add_option("--statements", o_.statements, "Straight-line programs of this many drawn ops")
        ->transform(whole_number_in(1, 2000));
    command.add_option("--cases", o_.cases, "How many cases to generate")
        ->transform(whole_number_in(1));
    command
        .add_option("--value-sets", o_.value_sets,
                    "Cases for each program (default 1, and 16 for an engine that compiles)")
        ->transform(whole_number_in(1, 10'000));
    command
        .add_option("--seed", o_.seed, "The seed (default: one more than the store's last, or 1)")
        ->transform(whole_number_in(0));
    command.add_option("--shard", o_.shard, "I/N: only every Nth program, from program I on");
    return with_ops(command);
  }

  CLI::App& with_store(CLI::App& command) {
    command.add_option("--out", o_.out, "Where to write (default gradfuzz-out)");
    return command;
  }

  CLI::App& with_marks(CLI::App& command) {
    command.add_option("--marks", o_.marks,
                       "The file of marks on findings (default: marks.txt in the store)");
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

int run(int argc, char** argv) { return Parser().run(argc, argv); }

}  // namespace gradfuzz::cli
