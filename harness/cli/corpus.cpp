#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/triage/corpus.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/repair.h"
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

/// With a note of whether its number is repeatable.
Defect steadied(const Runner& runner, const Case& c, Defect defect) {
  if (!defect.has_element() || severity_of(defect) == Severity::kPrecision) return defect;
  for (int run = 0; run < kRunsToCallItSteady && !defect.varies; ++run) {
    // Other contents in the memory that the next run is given.
    runner.judge_if_valid(moved_aside(c));
    defect.varies = number_varies(runner, c, defect);
  }
  return defect;
}

/// What is on file stays while it holds, so that a record changes only where the engine has.
Defect to_record(const Runner& runner, const Case& c, const Defect& now,
                 const std::optional<Defect>& before) {
  return before && repeats(now, *before) ? *before : steadied(runner, c, now);
}

/// Records how a case ends on the engine, and gives a failure's reduction.
std::optional<Finding> record(const Runner& runner, CorpusEntry& entry, const Case& c,
                              const Verdict& verdict, const ReductionOptions& reduction = {}) {
  const EngineInfo& engine = runner.engine().info();
  Expectation now{engine.name, engine.version, verdict.outcome, "", engine.device_type()};
  std::optional<Finding> finding;
  if (verdict.defect) {
    const Expectation* before = entry.expectation(engine);
    now.seen =
        to_record(runner, c, *verdict.defect, before != nullptr ? before->seen : std::nullopt);
    finding = minimize(runner, c, *verdict.defect, reduction);
  }
  if (finding) {
    finding->at_this_point_only =
        finding->defect.has_element() && passes_nearby(runner, finding->minimized);
    now.finding = finding->identity.id();
    now.severity = finding->severity();
  }
  entry.expect(now);
  return finding;
}

/// Keeps a minimized case as a form of the entry's bug.
void add_form(const Runner& runner, CorpusEntry& entry, const Finding& finding) {
  const std::string text = case_to_text(finding.minimized);
  const std::string file = short_hash(text) + ".json";
  write_file(entry.file_of({file}), text);
  entry.record_form(file, runner.engine().info(),
                    steadied(runner, finding.minimized, finding.defect));
}

bool is_expected_to_fail(const CorpusEntry& entry, const EngineInfo& engine) {
  if (const Expectation* own = entry.expectation(engine)) return own->outcome == Outcome::kFail;
  return std::ranges::any_of(entry.expected, [&](const Expectation& e) {
    return e.engine == engine.name && e.device == engine.device_type() &&
           e.outcome == Outcome::kFail;
  });
}

std::string_view status_of(const CorpusEntry& entry, const EngineInfo& engine,
                           const Verdict& verdict) {
  const Expectation* expected = entry.expectation(engine);
  if (verdict.defect && expected != nullptr && expected->outcome != Outcome::kFail)
    return name_of(Novelty::kRegressed);
  if (verdict.defect)
    return name_of(entry.has_seen(*verdict.defect, engine) ? Novelty::kKnown : Novelty::kNew);
  if (verdict.outcome == Outcome::kPass && is_expected_to_fail(entry, engine)) return "fixed";
  if (expected == nullptr) return "unrecorded";
  return expected->outcome == verdict.outcome ? "expected" : "changed";
}

/// A bug that comes and goes must not be called fixed, so one pass is not enough.
Verdict replay(const Runner& runner, const CorpusEntry& entry, const Case& c) {
  Verdict verdict = runner.judge(c, Effort::kAll);
  const bool was_failing = is_expected_to_fail(entry, runner.engine().info());
  for (int run = 1; run < kRunsToCallItFixed && was_failing && verdict.outcome == Outcome::kPass;
       ++run)
    verdict = runner.judge(c, Effort::kSuspects);
  if (was_failing && verdict.defect) {
    verdict.defect = prefer_recorded(runner, c, *verdict.defect, [&](const Defect& defect) {
      return entry.has_seen(defect, runner.engine().info());
    });
  }
  return verdict;
}

/// The forms that were seen on this engine and device, and that it now gets wrong in another way.
std::vector<std::string> replay_forms(const Runner& runner, CorpusEntry& entry, bool records) {
  const EngineInfo& engine = runner.engine().info();
  std::map<std::string, std::vector<Defect>> on_file;
  for (const CorpusForm& form : entry.forms) {
    if (form.seen && form.was_seen_on(engine)) on_file[form.file].push_back(*form.seen);
    if (!form.seen && records) on_file.try_emplace(form.file);
  }
  std::vector<std::string> changed;
  for (const auto& [file, ways] : on_file) {
    const Case c = fitted(load_case(entry.file_of({file})), engine);
    const std::optional<Defect> defect = runner.judge(c, Effort::kSuspects).defect;
    if (!defect) continue;
    if (!ways.empty()) {
      const auto is_recorded = [&ways = ways](const Defect& now) {
        return std::ranges::any_of(ways, [&](const Defect& way) { return repeats(now, way); });
      };
      if (is_recorded(prefer_recorded(runner, c, *defect, is_recorded))) continue;
      changed.push_back(file);
    }
    if (records) entry.record_form(file, engine, steadied(runner, c, *defect));
  }
  return changed;
}

ExitStatus add_same_bug(const CorpusOptions& options, const Runner& runner, const Case& given,
                        const ReductionOptions& reduction) {
  Corpus corpus(options.corpus_folder());
  const EngineInfo& engine = runner.engine().info();
  const auto entry = std::ranges::find(corpus.entries(), options.name, &CorpusEntry::name);
  const auto is_of_framework = [&](const Expectation& e) {
    return e.outcome == Outcome::kFail && framework_of(e.engine) == framework_of(engine.name);
  };
  if (entry == corpus.entries().end() || std::ranges::none_of(entry->expected, is_of_framework)) {
    throw UsageError(fmt::format("--name: no entry \"{}\" is expected to fail on {}", options.name,
                                 engine.name));
  }
  const Case c = fitted(given, engine);
  const std::optional<Defect> defect = runner.judge(c, Effort::kSuspects).defect;
  const std::optional<Finding> finding =
      defect ? minimize(runner, c, *defect, reduction) : std::nullopt;
  if (!finding)
    throw UsageError(fmt::format("{}: does not fail on {}", options.paths[0], describe(engine)));
  add_form(runner, *entry, *finding);
  entry->save();
  print_result(
      options, {{"folder", entry->folder.string()}, {"finding", finding->identity.id()}},
      fmt::format("kept as a form of {}: {}\n", entry->folder.string(), finding->identity.text()));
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
    std::string_view status = status_of(entry, engine, verdict);
    std::string note;
    if (status == name_of(Novelty::kNew) && is_expected_to_fail(entry, engine))
      note = "it is wrong in another way than recorded: " + headline(c, *verdict.defect);
    if (const std::vector<std::string> changed = replay_forms(runner, entry, options.record);
        !changed.empty()) {
      status = name_of(Novelty::kNew);
      note = fmt::format("forms/{} is wrong in another way than recorded", changed[0]);
    }
    alarms += status == name_of(Novelty::kNew) || status == name_of(Novelty::kRegressed) ? 1 : 0;
    judged += verdict.outcome == Outcome::kPass || verdict.outcome == Outcome::kFail ? 1 : 0;
    Json& result = results.emplace_back(Json{{"name", entry.name()},
                                             {"title", entry.title},
                                             {"outcome", name_of(verdict.outcome)},
                                             {"status", status}});
    if (!note.empty()) result["note"] = note;
    if (!options.json)
      fmt::print("{:<13}{:<11}{}\n{}", name_of(verdict.outcome), status, printable(entry.name()),
                 indented(printable(note)));
    if (!options.record) continue;
    record(runner, entry, c, verdict);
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
  const std::string found_on = engine_of_finding(file.parent_path()).value_or("");
  if (options.engine.empty()) with_engine.engine = found_on;
  const EngineChoice choice = with_engine.engine_choice();
  const Runner runner(choice);
  // To learn that a finding is still minimal would take minutes of compiling.
  const ReductionOptions reduction{.keeps_case = runner.engine().info().compiles &&
                                                 found_on == choice.hello.engine &&
                                                 file.filename() == "case.json"};
  if (options.same_bug) return add_same_bug(options, runner, given, reduction);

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
  const std::optional<Finding> finding = record(runner, entry, c, verdict, reduction);
  write_folder(entry.folder, [&](const std::filesystem::path& folder) {
    CorpusEntry staged = entry;
    staged.folder = folder;
    // A bug's precondition is read from a minimized case.
    if (finding && fingerprint(finding->minimized) != fingerprint(c))
      add_form(runner, staged, *finding);
    if (verdict.defect) {
      const Reproducer reproducer = runner.engine().reproducer(
          c,
          claim_for(c, entry.expected[0].seen.value_or(*verdict.defect), choice.timeout_seconds()));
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
  add.flag("--same-bug", o.same_bug,
           "Keep the finding as another form of the entry that has this name",
           /*excludes=*/"--why");
  add.text("--upstream", o.upstream, "A link to the engine's own report");
}

}  // namespace gradfuzz::cli
