#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/cli/commands.h"
#include "harness/cli/progress.h"
#include "harness/report/report.h"
#include "harness/report/snippet.h"
#include "harness/store/store.h"
#include "ops/rewrites/edit.h"
#include "oracles/model/locate.h"

namespace gradfuzz::cli {
namespace {

struct CaseOptions : OutputOptions, EngineOptions, StoreOptions {
  std::vector<std::string> paths;
  std::string time;
};

/// Of a model, the part that fails.
Case load_for(const Runner& runner, const std::string& file) {
  Case c = load_case(file);
  if (!c.is_model()) return renamed(fitted(std::move(c), runner.engine().info()));
  const ModelVerdict found = runner.judge_model(c, file);
  if (found.failing.outputs.empty()) {
    throw UsageError(
        fmt::format("{}: no part of the model fails on {} that is small enough to go on with; its "
                    "outcome is {}",
                    file, describe(runner.engine().info()), name_of(found.verdict.outcome)));
  }
  if (found.statement) warn("going on with " + place_of(c, *found.statement));
  return renamed(found.failing);
}

/// Null for a model that the reference cannot run.
Json shapes_of(const Case& c) {
  try {
    const Trace trace(c);
    Json shapes = Json::object();
    const auto add = [&](ValueId id) {
      shapes[c.name(id)] = {{"dtype", name_of(trace.like(id).dtype)},
                            {"shape", trace.like(id).shape}};
    };
    std::ranges::for_each(c.inputs, add, &Input::id);
    std::ranges::for_each(c.outputs, add);
    for (const Query& query : c.queries) std::ranges::for_each(query.results, add);
    return shapes;
  } catch (const InvalidCase&) {
    return nullptr;
  }
}

/// Once its time is up, this is the simplest case that it has come to.
std::optional<Finding> minimize_within(double seconds, const Runner& runner, const Case& c,
                                       const Defect& defect) {
  ReductionProgress progress;
  const auto on_step = [&](const Case& best) {
    if (progress.update(best) >= seconds) throw OutOfTime(best);
  };
  try {
    return minimize(runner, c, defect, {.on_step = on_step});
  } catch (const OutOfTime& late) {
    progress.clear();
    warn("--time is up, so the case may not be minimal. To go on, reduce the case that is saved");
    const Defect there = runner.judge(late.best, Effort::kSuspects).defect.value_or(defect);
    std::optional<Finding> finding = minimize(runner, late.best, there, {.keeps_case = true});
    if (finding) finding->original = c;
    return finding;
  }
}

ExitStatus reduce_case(const CaseOptions& options) {
  const double seconds = options.time.empty() ? INFINITY : parse_duration("--time", options.time);
  const EngineChoice choice = options.engine_choice();
  const Runner runner(choice);
  Case c = load_for(runner, options.paths[0]);
  const EngineInfo& engine = runner.engine().info();
  const Verdict verdict = runner.judge_what_it_has(c, Effort::kSuspects);
  std::optional<Finding> finding =
      verdict.defect ? minimize_within(seconds, runner, c, *verdict.defect) : std::nullopt;
  if (!finding) {
    throw UsageError(
        fmt::format("{}: does not fail on {}, so there is nothing to reduce; its outcome is {}",
                    options.paths[0], describe(engine),
                    name_of(verdict.defect ? Outcome::kInconclusive : verdict.outcome)));
  }
  confirm_afresh(runner, *finding);
  investigate(runner, *finding);
  const Files texts = files_of(*finding, runner.engine(), choice.timeout_seconds());
  const Store::Saved files =
      Store(options.store_folder()).save(key_of(engine), finding->identity, texts);
  Json json = to_json(*finding);
  json["engine"] = to_json(engine);
  json["case"] = files.case_file.string();
  json["repro"] = files.reproducer.string();
  json["report"] = files.report.string();
  add_saved_snippet(json);
  print_result(options, json,
               fmt::format("{}\nSaved in {}\n", texts.at("report.md"),
                           files.case_file.parent_path().string()));
  return kFine;
}

ExitStatus show_case(const CaseOptions& options) {
  const Case c = load_case(options.paths[0]);
  const std::string text = show(c);
  Json json = {{"case", options.paths[0]}, {"program", text}};
  if (options.json) json["shapes"] = shapes_of(c);
  print_result(options, json, text);
  return kFine;
}

ExitStatus repro(const CaseOptions& options) {
  const EngineChoice choice = options.engine_choice();
  const Runner runner(choice);
  Case c = load_for(runner, options.paths[0]);
  const Verdict verdict = runner.judge_what_it_has(c, Effort::kSuspects);
  if (verdict.outcome == Outcome::kUnsupported)
    throw EngineUnavailable("the engine lacks " + verdict.reason);
  Claim claim{.summary = "no defect is known; this only runs the case",
              .may_refuse = verdict.refused};
  if (verdict.defect) {
    claim = claim_for(c, *verdict.defect, choice.timeout_seconds());
  } else {
    warn(fmt::format("the case does not fail on {}, so the reproducer only runs it",
                     describe(runner.engine().info())));
  }
  const Reproducer reproducer = runner.engine().reproducer(c, claim);
  Json json = {{"outcome", name_of(verdict.outcome)},
               {"file_name", reproducer.file_name},
               {"source", reproducer.source}};
  if (options.json) {
    json.update(to_json(verdict.defect ? snippet_for(c, *verdict.defect, claim, runner.engine())
                                       : Snippet{.why_none = "the case does not fail"}));
  }
  print_result(options, json, reproducer.source);
  return kFine;
}

}  // namespace

void add_case_commands(Flags& app) {
  const auto add = [&](const char* name, const char* help, ExitStatus (*run)(const CaseOptions&)) {
    auto [flags, o] = app.command(name, help, run);
    o.add_engine_flags(flags);
    flags.arguments("CASE", o.paths, "A case file", 1);
    if (run != reduce_case) return;
    o.add_out_flag(flags);
    flags.text("--time", o.time, "How long to reduce: 90s, 20m (default: until it is minimal)");
  };
  add("reduce", "Minimize a failing case, and save it as a finding", reduce_case);
  add("show", "Print a case as a short program", show_case);
  add("repro", "Print a standalone reproducer for the engine", repro);
}

}  // namespace gradfuzz::cli
