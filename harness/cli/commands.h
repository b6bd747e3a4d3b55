#pragma once

#include "harness/cli/options.h"

/// Each of these adds a command and its flags.
namespace gradfuzz::cli {

void add_fuzz(Flags& app);
void add_check(Flags& app);
void add_versions(Flags& app);
/// `reduce`, `show` and `repro`.
void add_case_commands(Flags& app);
void add_gen(Flags& app);
void add_ops(Flags& app);
void add_kinks(Flags& app);
void add_conform(Flags& app);
void add_engines(Flags& app);
void add_corpus(Flags& app);
void add_findings(Flags& app);
void add_merge(Flags& app);
void add_report(Flags& app);
void add_import(Flags& app);
void add_compare(Flags& app);
/// It serves `gradfuzz.check` in Python, on standard input, which is a socket.
void add_judge_function(Flags& app);

}  // namespace gradfuzz::cli
