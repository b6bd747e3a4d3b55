#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/cli/commands.h"
#include "harness/report/drift_table.h"
#include "harness/report/report.h"
#include "harness/report/side_by_side.h"
#include "harness/store/files.h"
#include "ops/interpreter/overwrites.h"
#include "ops/rewrites/types.h"
#include "oracles/model/locate.h"

namespace gradfuzz::cli {
namespace {

struct CheckOptions : OutputOptions, EngineOptions {
  std::vector<std::string> paths;
  bool drift = false;
};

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
               {"needed_allowance", verdict.needed_allowance},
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
Verdict judge_whole(const Runner& runner, Case& c) {
  c = fitted(std::move(c), runner.engine().info());
  Verdict verdict = runner.judge_what_it_has(c, Effort::kAll);
  if (verdict.gap.empty() || verdict.outcome == Outcome::kFail) return verdict;
  return {.outcome = Outcome::kUnsupported,
          .reason =
              fmt::format("{} (at first order alone: {})", verdict.gap, name_of(verdict.outcome))};
}

/// What one engine made of one case.
struct Checked {
  Outcome outcome;
  Json json;
  std::string text;

  void add_place(const Case& c, size_t statement) {
    json["statement"] = {{"index", statement},
                         {"text", gradfuzz::show(c, c.statements[statement])},
                         {"module", c.statements[statement].module}};
    text += indented(fmt::format("{:<20}{}", outcome == Outcome::kFail ? "first wrong" : "at",
                                 place_of(c, statement)));
  }

  void add_drift(const Case& c, const std::vector<Drift>& rows) {
    json["drift"] = drift_to_json(c, rows);
    if (!rows.empty()) text += indented(drift_table(c, rows));
  }

  void add_overwrites(const Case& c, Engine& engine) {
    const Reply reply = engine.run(written_out(c));
    const size_t query = std::ranges::find(reply.queries, Status::kRefused, &QueryReply::status) -
                         reply.queries.begin();
    json["overwrites"] = Json::array();
    for (const Overwrite& one :
         overwrites_before(c, reply.status == Status::kOk ? query : c.queries.size())) {
      json["overwrites"].push_back(
          {{"write", one.write}, {"read", one.read}, {"tensor", one.tensor}});
      text += indented(fmt::format("`{}` overwrites {}, which the backward pass of `{}` may need",
                                   one.write, one.tensor, one.read));
    }
  }
};

Checked check_case(const Runner& runner, const Case& c, bool with_drift) {
  Case judged = c;
  const Verdict verdict = judge_whole(runner, judged);
  Checked checked{verdict.outcome, verdict_to_json(judged, verdict), verdict_text(judged, verdict)};
  if (verdict.refused) checked.add_overwrites(judged, runner.engine());
  // Each step of the search for a hang would wait for the whole limit.
  if (verdict.defect && judged.statements.size() > 1 &&
      verdict.defect->kind != Defect::Kind::kHang) {
    if (const auto at = first_wrong_statement(runner, judged, *verdict.defect))
      checked.add_place(judged, *at);
  }
  if (with_drift && (!verdict.defect || verdict.defect->has_element()))
    checked.add_drift(c, drift_of(c, runner.engine()));
  return checked;
}

Checked check_model(const Runner& runner, const std::string& file, const Case& model,
                    bool with_drift) {
  const ModelVerdict found = runner.judge_model(model, file);
  const Verdict& verdict = found.verdict;
  const Case& judged = verdict.defect ? found.failing : model;
  const std::string words = verdict_text(judged, verdict);
  const size_t headline = words.find('\n') + 1;
  Checked checked{verdict.outcome, verdict_to_json(judged, verdict), words.substr(0, headline)};
  if (found.statement) checked.add_place(model, *found.statement);
  checked.json["notes"] = found.notes;
  for (const std::string& note : found.notes) checked.text += indented(note);

  checked.text += words.substr(headline);
  if (with_drift) checked.add_drift(model, found.rows);
  return checked;
}

class Checker {
 public:
  Checker(const CheckOptions& options, bool is_alone) : options_(options), is_alone_(is_alone) {
    for (const EngineChoice& choice : options.engine_choices())
      runners_.push_back(std::make_unique<Runner>(choice));
    counts_.resize(runners_.size());
  }

  void check(const std::filesystem::path& file, const Case& c) {
    const bool several = runners_.size() > 1;
    Json result = {{"case", file.string()}};
    std::string text = printable(file.string()) + (several ? ":\n" : ": ");
    std::vector<Column> columns;
    for (size_t i = 0; i < runners_.size(); ++i) {
      Engine& engine = runners_[i]->engine();
      const auto [outcome, own, words] =
          c.is_model() ? check_model(*runners_[i], file, c, options_.drift)
                       : check_case(*runners_[i], c, options_.drift || (is_alone_ && is_narrow(c)));
      ++counts_[i][outcome];
      if (!several) {
        result.update(own);
        text += words;
        continue;
      }
      const std::string& name = engine.info().name;
      result["engines"][name] = own;
      text += indented(name + ": " + words, "  ");
      if (!c.is_model() && !c.is_large()) columns.push_back({name, given_by(engine, c)});
    }
    if (!columns.empty()) {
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
    for (size_t i = 0; i < runners_.size(); ++i) {
      const EngineInfo& engine = runners_[i]->engine().info();
      Counts counts = counts_[i];
      engines.push_back(
          {{"engine", to_json(engine)},
           {"cases", counts[kPass] + counts[kFail] + counts[kInconclusive] + counts[kUnsupported]},
           {"passed", counts[kPass]},
           {"failed", counts[kFail]},
           {"inconclusive", counts[kInconclusive]},
           {"unsupported", counts[kUnsupported]}});
      text += fmt::format("{}: {} passed, {} failed, {} inconclusive, {} unsupported\n",
                          describe(engine), counts[kPass], counts[kFail], counts[kInconclusive],
                          counts[kUnsupported]);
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
  using Counts = std::map<Outcome, int64_t>;

  int64_t engines_with(Outcome outcome) const {
    return std::ranges::count_if(counts_, [&](const Counts& one) { return one.contains(outcome); });
  }

  const CheckOptions& options_;
  /// There is only one case.
  bool is_alone_;
  std::vector<std::unique_ptr<Runner>> runners_;
  std::vector<Counts> counts_;
  Json results_ = Json::array();
};

ExitStatus check(const CheckOptions& options) {
  const std::vector<std::filesystem::path> files = case_files(options.paths);
  Checker checker(options, files.size() == 1);
  Json invalid = Json::array();
  for (const std::filesystem::path& file : files) {
    try {
      checker.check(file, load_case(file));
    } catch (const InvalidCase& error) {
      // One bad file does not keep the others from being judged.
      if (files.size() == 1) throw;
      warn(error.what());
      invalid.push_back({{"case", file.string()}, {"error", error.cause()}});
    }
  }
  return checker.finish(invalid);
}

}  // namespace

void add_check(Flags& app) {
  auto [flags, o] = app.command("check", "Judge case files, or folders of them", check);
  o.add_engine_flags(flags);
  flags.arguments("CASE", o.paths, "Case files or folders");
  flags.flag(
      "--drift", o.drift,
      "Show each statement's error against its bound (default for one case with a narrow type)");
  flags.flag("--bisect", o.bisect,
             "For `git bisect run`: exit 125 where the case cannot be judged");
}

}  // namespace gradfuzz::cli
