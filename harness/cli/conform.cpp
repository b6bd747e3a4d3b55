#include <array>

#include "engines/process/installation.h"
#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/support/conformance.h"

namespace gradfuzz::cli {
namespace {

struct ConformOptions : OutputOptions, EngineOptions, GeneratorOptions, StoreOptions {};

ExitStatus conform(const ConformOptions& options) {
  std::array<int, 4> counts{};
  Json rules = Json::array();
  const bool has_judged_an_op = check_conformance(
      options.engine_choice(), options.policy(), share_folder() / "corpus" / "conformance",
      Corpus(options.corpus_folder()), [&](const Conformance& outcome) {
        ++counts.at(static_cast<size_t>(outcome.result));
        rules.push_back({{"rule", outcome.rule},
                         {"result", name_of(outcome.result)},
                         {"detail", outcome.detail}});
        if (options.json || outcome.result == Conformance::Result::kKept) return;
        fmt::print("{}: {}\n{}", name_of(outcome.result), outcome.rule, indented(outcome.detail));
        std::fflush(stdout);
      });
  const auto [kept, broken, skipped, known] = counts;
  print_result(options,
               {{"ok", kept},
                {"wrong", broken},
                {"skipped", skipped},
                {"known_bugs", known},
                {"rules", rules}},
               fmt::format("{} ok, {} wrong, {} skipped, {} known bugs of the framework\n", kept,
                           broken, skipped, known));
  if (broken > 0) return kFound;
  if (has_judged_an_op) return kFine;
  return give_up(options.ops.empty() ? "no op's mapping could be checked" : kNoNamedOpCompared);
}

}  // namespace

void add_conform(Flags& app) {
  auto [flags, o] =
      app.command("conform", "Say what is wrong with an adapter or a worker", conform);
  o.add_engine_flags(flags);
  o.add_ops_flag(flags);
  o.add_corpus_flag(flags);
}

}  // namespace gradfuzz::cli
