#include "engines/fit.h"
#include "harness/cli/commands.h"
#include "harness/report.h"
#include "ops/edit.h"
#include "ops/json.h"
#include "ops/show.h"

namespace gradfuzz::cli {
namespace {

Case load_for(const Examiner& examiner, const std::string& file) {
  const Case c = load_case(file);
  return renamed(fitted(c, examiner.engine().info()));
}

}  // namespace

ExitStatus reduce(const Options& options) {
  const EngineChoice choice = options.engine_choice();
  const Examiner examiner(choice);
  Case c = load_for(examiner, options.paths[0]);
  const EngineInfo& engine = examiner.engine().info();
  const Verdict verdict = examiner.judge_what_it_has(c, Effort::kSuspects);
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
  const Examiner examiner(choice);
  Case c = load_for(examiner, options.paths[0]);
  const Verdict verdict = examiner.judge_what_it_has(c, Effort::kSuspects);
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
