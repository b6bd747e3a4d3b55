#include <algorithm>

#include "engines/fit.h"
#include "harness/cli/commands.h"
#include "harness/comparison.h"
#include "harness/drift_table.h"
#include "harness/files.h"
#include "harness/report.h"
#include "ops/show.h"
#include "ops/types.h"

namespace gradfuzz::cli {
namespace {

bool is_narrow(const Case& c) {
  return std::ranges::any_of(types_of(c), [](DType dtype) { return dtype != DType::kF64; });
}

std::string verdict_text(const Case& c, const Verdict& verdict) {
  std::string text(name_of(verdict.outcome));
  if (verdict.defect) text += fmt::format(": {}", name_of(verdict.defect->kind));
  if (!verdict.reason.empty()) text += ": " + verdict.reason;
  if (verdict.refused) text += ": the engine refused a backward pass after a write, as it may";
  if (verdict.outcome == Outcome::kPass && !verdict.refused && is_narrow(c))
    text += ": every difference is rounding";
  if (verdict.libtorch_off) text += " (the LibTorch oracle alone is off)";
  text += '\n';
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

/// A case of which only a part passed has not passed.
Verdict judge_whole(const Examiner& examiner, Case& c) {
  c = fitted(std::move(c), examiner.engine().info());
  Verdict verdict = examiner.judge_what_it_has(c, Effort::kAll);
  if (verdict.gap.empty() || verdict.outcome == Outcome::kFail) return verdict;
  return {.outcome = Outcome::kUnsupported,
          .reason =
              fmt::format("{} (at first order alone: {})", verdict.gap, name_of(verdict.outcome))};
}

class Checker {
 public:
  Checker(const Options& options, bool is_alone) : options_(options), is_alone_(is_alone) {
    for (const EngineChoice& choice : options.engine_choices())
      examiners_.push_back(std::make_unique<Examiner>(choice));
    counts_.resize(examiners_.size());
  }

  void check(const std::filesystem::path& file, const Case& c) {
    const bool several = examiners_.size() > 1;
    Json result = {{"case", file.string()}};
    std::string text = printable(file.string()) + (several ? ":\n" : ": ");
    std::vector<Column> columns;
    for (size_t i = 0; i < examiners_.size(); ++i) {
      Engine& engine = examiners_[i]->engine();
      Case judged = c;
      const Verdict verdict = judge_whole(*examiners_[i], judged);
      counts_[i].count(judged, verdict);
      Json own = verdict_to_json(judged, verdict);
      std::string words = verdict_text(judged, verdict);
      const bool has_numbers = !verdict.defect || verdict.defect->has_element();
      if (has_numbers && (options_.drift || (is_alone_ && is_narrow(c)))) {
        const std::vector<Drift> rows = drift_of(c, engine);
        own["drift"] = drift_to_json(c, rows);
        if (!rows.empty()) words += indented(drift_table(c, rows));
      }
      if (!several) {
        result.update(own);
        text += words;
        continue;
      }
      const std::string& name = engine.info().name;
      result["engines"][name] = own;
      text += indented(name + ": " + words, "  ");
      columns.push_back({name, given_by(engine, c)});
    }
    if (several) {
      result["tensors"] = side_by_side_json(c, columns);
      text += "\n" + indented(side_by_side(c, columns), "  ") + "\n";
    }
    results_.push_back(std::move(result));
    if (!options_.json) fmt::print("{}", text);
  }

  ExitStatus finish(const Json& invalid) const {
    using enum Outcome;
    Json engines = Json::array();
    std::string text;
    for (size_t i = 0; i < examiners_.size(); ++i) {
      const EngineInfo& engine = examiners_[i]->engine().info();
      const Summary& counts = counts_[i];
      engines.push_back({{"engine", to_json(engine)},
                         {"cases", counts.cases()},
                         {"passed", counts.with(kPass)},
                         {"failed", counts.with(kFail)},
                         {"inconclusive", counts.with(kInconclusive)},
                         {"unsupported", counts.with(kUnsupported)}});
      text += fmt::format("{}: {} passed, {} failed, {} inconclusive, {} unsupported\n",
                          describe(engine), counts.with(kPass), counts.with(kFail),
                          counts.with(kInconclusive), counts.with(kUnsupported));
    }
    Json json = engines.size() == 1 ? engines[0] : Json{{"engines", engines}};
    json["results"] = results_;
    json["invalid"] = invalid;
    print_result(options_, json, text);
    if (!invalid.empty()) return kWrongUsage;
    if (engines_with(kFail) > 0) return kFound;
    return engines_with(kPass) == std::ssize(counts_) ? kFine : give_up(kNothingCompared);
  }

 private:
  int64_t engines_with(Outcome outcome) const {
    return std::ranges::count_if(counts_,
                                 [&](const Summary& one) { return one.with(outcome) > 0; });
  }

  const Options& options_;
  /// There is only one case.
  bool is_alone_;
  std::vector<std::unique_ptr<Examiner>> examiners_;
  std::vector<Summary> counts_;
  Json results_ = Json::array();
};

}  // namespace

ExitStatus check(const Options& options) {
  const std::vector<std::filesystem::path> files = case_files(options.paths);
  Checker checker(options, files.size() == 1);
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
    checker.check(file, c);
  }
  return checker.finish(invalid);
}

}  // namespace gradfuzz::cli
