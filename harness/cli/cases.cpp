#include "harness/cli/commands.h"
#include "harness/files.h"
#include "harness/report.h"
#include "ops/edit.h"
#include "ops/json.h"
#include "ops/show.h"

namespace gradfuzz::cli {
namespace {

std::string verdict_text(const Case& c, const Verdict& verdict) {
  std::string text(name_of(verdict.outcome));
  if (verdict.defect) text += fmt::format(": {}", name_of(verdict.defect->kind));
  if (!verdict.reason.empty()) text += ": " + verdict.reason;
  if (verdict.refused) text += ": the engine refused a backward pass after a write, as it may";
  if (verdict.libtorch_off) text += " (the LibTorch oracle alone is off)";
  text += "\n";
  if (verdict.defect) text += indented(evidence(c, *verdict.defect));
  if (!verdict.oracle_fault.empty()) text += indented("BUG IN GRADFUZZ: " + verdict.oracle_fault);
  return text;
}

Json verdict_to_json(const Case& c, const Verdict& verdict) {
  Json json = {{"outcome", name_of(verdict.outcome)},
               {"refused", verdict.refused},
               {"libtorch_off", verdict.libtorch_off}};
  json["judged_by"] = {{"exact", verdict.by_exact},
                       {"finite_differences", verdict.by_differences},
                       {"libtorch", verdict.by_libtorch}};
  if (!verdict.reason.empty()) json["reason"] = verdict.reason;
  if (verdict.defect) json["defect"] = to_json(c, *verdict.defect);
  if (!verdict.oracle_fault.empty()) json["oracle_fault"] = verdict.oracle_fault;
  return json;
}

}  // namespace

ExitStatus check(const Options& options) {
  const Examiner examiner(options.engine_choice());
  const std::vector<std::filesystem::path> files = case_files(options.paths);
  Summary counts;
  Json results = Json::array();
  Json invalid = Json::array();
  for (const std::filesystem::path& file : files) {
    Case c;
    try {
      c = load_case(file);
    } catch (const InvalidCase& error) {
      // One bad file does not keep the others from being judged.
      if (files.size() == 1) throw;
      fmt::print(stderr, "gradfuzz: {}\n", printable(error.what()));
      invalid.push_back({{"case", file.string()}, {"error", error.cause()}});
      continue;
    }
    const Verdict verdict = examiner.judge(c, Effort::kAll);
    counts.count(c, verdict);
    results.push_back({{"case", file.string()}});
    results.back().update(verdict_to_json(c, verdict));
    if (!options.json) fmt::print("{}: {}", printable(file.string()), verdict_text(c, verdict));
  }
  const EngineInfo& engine = examiner.engine().info();
  using enum Outcome;
  print_result(options,
               {{"engine", to_json(engine)},
                {"cases", counts.cases()},
                {"passed", counts.with(kPass)},
                {"failed", counts.with(kFail)},
                {"inconclusive", counts.with(kInconclusive)},
                {"unsupported", counts.with(kUnsupported)},
                {"results", results},
                {"invalid", invalid}},
               fmt::format("{}: {} passed, {} failed, {} inconclusive, {} unsupported\n",
                           describe(engine), counts.with(kPass), counts.with(kFail),
                           counts.with(kInconclusive), counts.with(kUnsupported)));
  if (!invalid.empty()) return kWrongUsage;
  if (counts.with(kFail) > 0) return kFound;
  return counts.with(kPass) > 0 ? kFine : give_up(kNothingCompared);
}

ExitStatus reduce(const Options& options) {
  const EngineChoice choice = options.engine_choice();
  const Case c = renamed(load_case(options.paths[0]));
  const Examiner examiner(choice);
  const EngineInfo& engine = examiner.engine().info();
  const Verdict verdict = examiner.judge(c, Effort::kSuspects);
  std::optional<Finding> finding =
      verdict.defect ? minimize(examiner, c, *verdict.defect) : std::nullopt;
  if (!finding) {
    throw UsageError(
        fmt::format("{}: does not fail on {}, so there is nothing to reduce; its outcome is {}",
                    options.paths[0], describe(engine),
                    name_of(verdict.defect ? Outcome::kInconclusive : verdict.outcome)));
  }
  confirm_afresh(examiner, *finding);
  investigate(examiner, *finding);
  const Claim claim =
      claim_for(finding->minimized, finding->defect, choice.timeout_seconds(), finding->flaky);
  const Store::Saved files =
      Store(options.store_folder())
          .save(*finding, engine, examiner.engine().reproducer(finding->minimized, claim));
  Json json = to_json(*finding);
  json["engine"] = to_json(engine);
  json["case"] = files.case_file.string();
  json["repro"] = files.reproducer.string();
  json["report"] = files.report.string();
  print_result(options, json,
               fmt::format("{}\nSaved in {}\n", report(*finding, engine),
                           files.case_file.parent_path().string()));
  return kFine;
}

ExitStatus show(const Options& options) {
  const std::string text = gradfuzz::show(load_case(options.paths[0]));
  print_result(options, {{"case", options.paths[0]}, {"program", text}}, text);
  return kFine;
}

ExitStatus repro(const Options& options) {
  const EngineChoice choice = options.engine_choice();
  const Case c = renamed(load_case(options.paths[0]));
  const Examiner examiner(choice);
  const Verdict verdict = examiner.judge(c, Effort::kSuspects);
  if (verdict.outcome == Outcome::kUnsupported)
    throw EngineUnavailable("the engine lacks " + verdict.reason);
  Claim claim{.summary = "no defect is known; this only runs the case",
              .may_refuse = verdict.refused};
  if (verdict.defect) {
    claim = claim_for(c, *verdict.defect, choice.timeout_seconds(), false);
  } else {
    fmt::print(stderr, "gradfuzz: the case does not fail on {}, so the reproducer only runs it\n",
               describe(examiner.engine().info()));
  }
  const Reproducer reproducer = examiner.engine().reproducer(c, claim);
  print_result(options,
               {{"outcome", name_of(verdict.outcome)},
                {"file_name", reproducer.file_name},
                {"source", reproducer.source}},
               reproducer.source);
  return kFine;
}

}  // namespace gradfuzz::cli
