#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/triage/corpus.h"
#include "harness/triage/recurrence.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz::cli {
namespace {

struct CorpusOptions : OutputOptions, EngineOptions, StoreOptions {
  bool record = false;
  bool all = false;

  // Of `corpus add`.
  std::vector<std::string> paths;
  std::string name;
  std::string why;
  bool same_bug = false;
  std::string upstream;
};

void refuse_fault(const CorpusOptions& options) {
  if (!options.fault.empty())
    throw UsageError(
        "--fault: a planted fault is no version of the engine, and cannot be recorded");
}

/// How a case ends on the engine. A failure is reduced for its identity, which campaigns look up.
Expectation observe(const Runner& runner, const Case& c, const Verdict& verdict) {
  const EngineInfo& engine = runner.engine().info();
  Expectation seen{engine.name, engine.version, verdict.outcome, "", engine.device_type()};
  if (verdict.defect) {
    if (const auto finding = minimize(runner, c, *verdict.defect))
      seen.finding = finding->identity.id();
  }
  return seen;
}

bool is_expected_to_fail(const CorpusEntry& entry, const EngineInfo& engine) {
  const Expectation* expected = entry.expectation(engine);
  return expected != nullptr ? expected->outcome == Outcome::kFail : entry.fails_on(engine);
}

std::string_view status_of(const CorpusEntry& entry, const Runner& runner, const Case& c,
                           Outcome outcome) {
  const EngineInfo& engine = runner.engine().info();
  const Expectation* expected = entry.expectation(engine);
  const bool was_failing =
      is_expected_to_fail(entry, engine) ||
      (outcome == Outcome::kFail && expected == nullptr &&
       is_expected_to_fail(entry, on_cpu(engine)) && runner.fails_alike_on_cpu(c));
  if (outcome == Outcome::kFail && was_failing) return name_of(Novelty::kKnown);
  if (outcome == Outcome::kFail)
    return name_of(expected != nullptr ? Novelty::kRegressed : Novelty::kNew);
  if (outcome == Outcome::kPass && was_failing) return "fixed";
  if (expected == nullptr) return "unrecorded";
  return expected->outcome == outcome ? "expected" : "changed";
}

/// A bug that comes and goes must not be called fixed, so one pass is not enough.
Verdict replay(const Runner& runner, const CorpusEntry& entry, const Case& c) {
  Verdict verdict = runner.judge(c, Effort::kAll);
  const auto looks_fixed = [&] {
    return verdict.outcome == Outcome::kPass && is_expected_to_fail(entry, runner.engine().info());
  };
  for (int run = 1; run < kRunsToCallItFixed && looks_fixed(); ++run)
    verdict = runner.judge(c, Effort::kSuspects);
  return verdict;
}

ExitStatus add_same_bug(const CorpusOptions& options, const Runner& runner, const Case& given) {
  Corpus corpus(options.corpus_folder());
  const EngineInfo& engine = runner.engine().info();
  const auto entry = std::ranges::find(corpus.entries(), options.name, &CorpusEntry::name);
  if (entry == corpus.entries().end() || !entry->fails_on(engine)) {
    throw UsageError(fmt::format("--name: no entry \"{}\" is expected to fail on {}", options.name,
                                 key_of(engine)));
  }
  const Case c = fitted(given, engine);
  const std::optional<Defect> defect = runner.judge(c, Effort::kSuspects).defect;
  const std::optional<Finding> finding = defect ? minimize(runner, c, *defect) : std::nullopt;
  if (!finding)
    throw UsageError(fmt::format("{}: does not fail on {}", options.paths[0], describe(engine)));
  const std::string title = finding->identity.text();
  if (std::ranges::count(entry->same_bug, title) == 0) entry->same_bug.push_back(title);
  entry->save();
  print_result(options, {{"folder", entry->folder.string()}, {"finding", finding->identity.id()}},
               fmt::format("listed under {}: {}\n", entry->folder.string(), title));
  return kFine;
}

ExitStatus replay_corpus(const CorpusOptions& options) {
  const Runner runner(options.engine_choice());
  if (options.record) refuse_fault(options);
  Corpus corpus(options.corpus_folder());
  const EngineInfo& engine = runner.engine().info();
  Json results = Json::array();
  int64_t alarms = 0;
  int64_t judged = 0;
  for (CorpusEntry& entry : corpus.entries()) {
    if (!options.all && !entry.concerns(engine.name)) continue;
    const Case c = fitted(load_case(entry.case_file()), engine);
    const Verdict verdict = replay(runner, entry, c);
    const std::string_view status = status_of(entry, runner, c, verdict.outcome);
    alarms += verdict.outcome == Outcome::kFail && status != name_of(Novelty::kKnown) ? 1 : 0;
    judged += verdict.outcome == Outcome::kPass || verdict.outcome == Outcome::kFail ? 1 : 0;
    results.push_back({{"name", entry.name()},
                       {"title", entry.title},
                       {"outcome", name_of(verdict.outcome)},
                       {"status", status}});
    if (!options.json)
      fmt::print("{:<13}{:<11}{}\n", name_of(verdict.outcome), status, printable(entry.name()));
    if (!options.record) continue;
    entry.expect(observe(runner, c, verdict));
    entry.save();
  }
  print_result(options, {{"engine", to_json(engine)}, {"entries", results}},
               fmt::format("{}: {} entries, {} new or regressed{}\n", describe(engine),
                           results.size(), alarms, options.record ? "; recorded" : ""));
  if (judged == 0) return give_up(kNothingCompared);
  return alarms > 0 && !options.record ? kFound : kFine;
}

ExitStatus add_to_corpus(const CorpusOptions& options) {
  refuse_fault(options);
  if (!std::filesystem::is_directory(options.corpus_folder())) {
    throw UsageError(fmt::format("--corpus: there is no folder {}; make it first",
                                 options.corpus_folder().string()));
  }
  if (options.name.find('/') != std::string::npos || options.name.empty() ||
      options.name[0] == '.') {
    throw UsageError(fmt::format("--name: \"{}\" cannot be a folder's name", options.name));
  }
  const std::filesystem::path file = single_case_file(options.paths[0]);
  const Case given = load_case(file);
  if (given.is_model())
    throw UsageError(options.paths[0] + ": a model is too large for the corpus; `reduce` it first");
  EngineOptions with_engine = options;
  if (options.engine.empty())
    with_engine.engine = engine_of_finding(file.parent_path()).value_or("");
  const EngineChoice choice = with_engine.engine_choice();
  const Runner runner(choice);
  if (options.same_bug) return add_same_bug(options, runner, given);

  if (options.why.empty()) throw UsageError("--why is required, unless --same-bug is given");
  CorpusEntry entry{
      .folder = Corpus(options.corpus_folder()).folder_for(options.name, choice.hello.engine),
      .why = options.why,
      .upstream = options.upstream};
  if (std::filesystem::exists(entry.folder))
    throw UsageError(fmt::format("--name: {} exists already", entry.folder.string()));
  const Case c = renamed(fitted(given, runner.engine().info()));
  const Verdict verdict = runner.judge(c, Effort::kAll);
  entry.title = c.title.empty() && verdict.defect ? headline(c, *verdict.defect) : c.title;
  entry.expect(observe(runner, c, verdict));
  write_folder(entry.folder, [&](const std::filesystem::path& folder) {
    CorpusEntry staged = entry;
    staged.folder = folder;
    if (verdict.defect) {
      const Reproducer reproducer = runner.engine().reproducer(
          c, claim_for(c, *verdict.defect, choice.timeout_seconds(), false));
      write_file(folder / reproducer.file_name, reproducer.source);
    }
    staged.save();
    write_file(staged.case_file(), case_to_text(given));
  });
  print_result(options,
               {{"folder", entry.folder.string()},
                {"outcome", name_of(verdict.outcome)},
                {"finding", entry.expected[0].finding}},
               fmt::format("added {}, with outcome {} on {}\n", entry.folder.string(),
                           name_of(verdict.outcome), describe(runner.engine().info())));
  return kFine;
}

}  // namespace

void add_corpus(Flags& app) {
  auto [flags, o] =
      app.command("corpus", "Replay the corpus against its expected results", replay_corpus);
  o.add_engine_flags(flags);
  o.add_corpus_flag(flags);
  flags.flag("--record", o.record,
             "Make the outcomes the expected ones for this engine and version");
  flags.flag("--all", o.all, "Also the entries that are only about other engines");

  Flags add = flags.command("add", "Add a finding's folder or a case file", o,
                            [&o = o] { return add_to_corpus(o); });
  o.add_engine_flags(add);
  o.add_corpus_flag(add);
  add.arguments("CASE", o.paths, "A case file", 1);
  add.text("--name", o.name, "The entry's folder name", /*required=*/true);
  add.text("--why", o.why, "Why the engine is wrong, with the right value derived");
  add.flag("--same-bug", o.same_bug, "List the finding under the entry that has this name",
           /*excludes=*/"--why");
  add.text("--upstream", o.upstream, "A link to the engine's own report");
}

}  // namespace gradfuzz::cli
