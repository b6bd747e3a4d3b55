#pragma once

#include "harness/cli/options.h"
#include "ops/format/case_json.h"

namespace gradfuzz::cli {

ExitStatus fuzz(const Options& options);
ExitStatus gen(const Options& options);

ExitStatus check(const Options& options);
ExitStatus reduce(const Options& options);
ExitStatus show(const Options& options);
ExitStatus repro(const Options& options);

ExitStatus list_ops(const Options& options);
ExitStatus list_engines(const Options& options);
ExitStatus list_kinks(const Options& options);
ExitStatus conform(const Options& options);

ExitStatus replay_corpus(const Options& options);
ExitStatus add_to_corpus(const Options& options);

ExitStatus list_findings(const Options& options);
ExitStatus mark_finding(const Options& options);
ExitStatus versions(const Options& options);
ExitStatus merge(const Options& options);
ExitStatus write_report(const Options& options);

ExitStatus import_model(const Options& options);
ExitStatus compare_dumps(const Options& options);
/// Serves `gradfuzz.check` in Python, on standard input, which is a socket.
ExitStatus judge_function(const Options& options);

/// Adds the ops of `--plugin` to the table.
void load_plugin(const Options& options);

inline constexpr const char* kNothingCompared = "no case was compared, so this run shows nothing";
/// Says why on standard error.
ExitStatus give_up(const std::string& why);

/// Prints the JSON if `--json` was given, and else the text.
void print_result(const Options& options, const Json& json, const std::string& text);

}  // namespace gradfuzz::cli
