#include "harness/campaign/summary.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/report/report.h"
#include "harness/store/rows.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

namespace gradfuzz {
namespace {

/// An engine's own words can differ from case to case, and must not fill the memory.
constexpr size_t kMostReasons = 40;

double share(int64_t count, const Summary& summary) {
  return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(summary.cases(), 1));
}

void tally(std::map<std::string, int64_t>& reasons, const std::string& reason) {
  ++reasons[reasons.size() < kMostReasons || reasons.contains(reason) ? reason : "other"];
}

std::string counted(const char* label, int64_t count, const std::map<std::string, int64_t>& reasons,
                    const Summary& summary) {
  std::string text =
      fmt::format("{:<13} {} ({:.2f}%)\n", label, count, 100 * share(count, summary));
  for (const auto& [reason, times] : reasons)
    text += fmt::format("{:>14}{} {}\n", "", times, reason);
  return text;
}

/// Alarms first, and among them and among the rest, the worst first.
std::vector<const Occurrence*> ranked(const Summary& summary) {
  std::vector<const Occurrence*> rows;
  for (const auto& item : summary.findings) rows.push_back(&item.second);
  std::ranges::stable_sort(rows, {}, [](const Occurrence* row) {
    return std::pair(!is_alarm(row->status), row->finding.severity());
  });
  return rows;
}

Json occurrence_to_json(const Occurrence& occurrence) {
  Json json = {{"id", occurrence.finding.identity.id()}, {"status", name_of(occurrence.status)}};
  json.update(occurrence.stored.empty() ? to_json(occurrence.finding)
                                        : parse_json(occurrence.stored));
  json["severity"] = name_of(occurrence.finding.severity());
  json.erase("engine");
  json.erase("program");
  json["case"] = occurrence.files.case_file.string();
  json["repro"] = occurrence.files.reproducer.string();
  json["report"] = occurrence.files.report.string();
  if (!occurrence.entry.empty()) json["corpus_entry"] = occurrence.entry;
  json["variants"] = occurrence.variants;
  json["hits"] = occurrence.hits;
  if (occurrence.hits == 0) return json;
  json["first_case"] = occurrence.first_case;
  json["first_seconds"] = occurrence.first_seconds;
  return json;
}

}  // namespace

void Occurrence::absorb(const Occurrence& other) {
  if (other.hits == 0) return;
  first_case = hits == 0 ? other.first_case : std::min(first_case, other.first_case);
  first_seconds = hits == 0 ? other.first_seconds : std::min(first_seconds, other.first_seconds);
  hits += other.hits;
}

std::string Summary::root_of(std::string id) const {
  for (auto found = findings.find(id); found != findings.end() && !found->second.form_of.empty();
       found = findings.find(id))
    id = found->second.form_of;
  return id;
}

std::map<std::string, std::string> Summary::heads() const {
  std::vector<RowMember> members;
  for (const auto& [id, one] : findings) {
    members.push_back({id, one.form_of, one.entry, one.status == FindingStatus::kFixed,
                       is_alarm(one.status), one.finding.severity(),
                       one.finding.identity.triggers.size()});
  }
  return heads_of_rows(members);
}

void Summary::fold_variants() {
  for (const auto& [id, head] : heads()) {
    if (id == head) continue;
    const Occurrence form = std::move(findings.extract(id).mapped());
    Occurrence& row = findings.at(head);
    row.absorb(form);
    row.variants.push_back(id);
    if (is_alarm(form.status)) row.severities_of_variants.insert(form.finding.severity());
  }
}

void Summary::count(const Case& c, const Verdict& verdict) {
  ++outcomes.at(static_cast<size_t>(verdict.outcome));
  if (verdict.outcome == Outcome::kInconclusive) tally(inconclusive_reasons, verdict.reason);
  if (verdict.outcome == Outcome::kUnsupported) tally(unsupported_reasons, verdict.reason);
  if (!verdict.gap.empty()) tally(gaps, verdict.gap);
  const Features present(c);
  for (int i = 0; i < kFeatureCount; ++i)
    features.at(i) += present.has(static_cast<Feature>(i)) ? 1 : 0;
  for (const Style style : c.styles) ++styles[style];
  screened += c.stage.empty() ? 0 : 1;
  refusals += verdict.refused ? 1 : 0;
  needed_allowance += verdict.needed_allowance ? 1 : 0;
  by_exact += verdict.by_exact ? 1 : 0;
  by_differences += verdict.by_differences ? 1 : 0;
  by_libtorch += verdict.by_libtorch ? 1 : 0;
  libtorch_off += verdict.libtorch_off ? 1 : 0;
  oracle_faults += verdict.oracle_fault.empty() ? 0 : 1;
  note_kink(verdict);
}

void Summary::note_kink(const Verdict& verdict) {
  if (verdict.kink)
    kinks.emplace(verdict.kink->statement, verdict.kink->at,
                  fmt::format("{:.6g}", verdict.kink->slope));
}

int64_t Summary::alarms(const std::set<Severity>& severities) const {
  const auto counts = [&](Severity severity) {
    return severities.empty() || severities.contains(severity);
  };
  std::set<std::string> rows;
  for (const auto& [id, head] : heads()) {
    const Occurrence& one = findings.at(id);
    if (is_alarm(one.status) &&
        (counts(one.finding.severity()) || std::ranges::any_of(one.severities_of_variants, counts)))
      rows.insert(head);
  }
  return std::ssize(rows);
}

std::string progress_line(const Summary& summary) {
  return fmt::format(
      "{:.0f} s: {} cases ({:.0f}/s), {} failed, {} inconclusive; {} findings, {} new",
      summary.seconds, summary.cases(),
      static_cast<double>(summary.cases()) / std::max(summary.seconds, 1e-3),
      summary.with(Outcome::kFail), summary.with(Outcome::kInconclusive),
      std::ranges::count_if(summary.heads(),
                            [](const auto& row) { return row.first == row.second; }),
      summary.alarms());
}

std::string announcement(const Occurrence& occurrence) {
  const Finding& finding = occurrence.finding;
  std::string text = fmt::format("{} {}: {}\n", name_of(occurrence.status), finding.identity.id(),
                                 finding.identity.text());
  if (occurrence.stored.empty()) {
    text += fmt::format("{}    => {}\n", indented(show(finding.minimized)),
                        headline(finding.minimized, finding.defect));
    for (const Boundary& boundary : finding.boundaries) text += indented(boundary.text());
  }
  return text + fmt::format("    severity {}; {}\n", name_of(finding.severity()),
                            occurrence.files.reproducer.string());
}

std::string to_text(const Summary& summary) {
  std::string text = fmt::format(
      "{}, seed {}: {} cases{} in {:.1f} s{}\n", describe(summary.engine), summary.seed,
      summary.cases(),
      summary.programs == summary.cases() ? "" : fmt::format(" of {} programs", summary.programs),
      summary.seconds, summary.interrupted ? ", interrupted" : "");
  text += fmt::format("{:<14}{}\n", "passed", summary.with(Outcome::kPass));
  text += fmt::format(
      "{:>14}{} in which the engine rightly refused a backward pass, as a saved tensor was "
      "overwritten\n",
      "", summary.refusals);
  text += fmt::format(
      "{:>14}{} that needed the extra rounding allowed for an op's usual formula or a fast "
      "convolution\n",
      "", summary.needed_allowance);
  text += fmt::format("{:<14}{}\n", "failed", summary.with(Outcome::kFail));
  text += counted("inconclusive", summary.with(Outcome::kInconclusive),
                  summary.inconclusive_reasons, summary);
  text += counted("unsupported", summary.with(Outcome::kUnsupported), summary.unsupported_reasons,
                  summary);
  if (!summary.gaps.empty()) {
    int64_t count = 0;
    for (const auto& item : summary.gaps) count += item.second;
    text += counted("order 1 only", count, summary.gaps, summary);
  }
  text += fmt::format("{:<14}exact jets {}, finite differences {}, LibTorch {} (alone off in {})\n",
                      "judged by", summary.by_exact, summary.by_differences, summary.by_libtorch,
                      summary.libtorch_off);
  text += fmt::format("{:<14}{}\n", "compared", summary.coverage.text());
  if (const std::string sizes = summary.coverage.text_of_sizes(); !sizes.empty())
    text += fmt::format("{:>14}{}\n", "", sizes);
  for (int i = 0; i < kFeatureCount; ++i) {
    text +=
        fmt::format("{:<{}}{} {:.0f}%{}", i == 0 ? "cases with" : "", i % 4 == 0 ? 14 : 1,
                    name_of(static_cast<Feature>(i)), 100 * share(summary.features.at(i), summary),
                    i % 4 == 3 || i + 1 == kFeatureCount ? "\n" : ",");
  }
  std::vector<std::string> styles;
  for (const auto& [style, count] : summary.styles)
    styles.push_back(fmt::format("{} {:.0f}%", name_of(style), 100 * share(count, summary)));
  if (!styles.empty()) text += fmt::format("{:<14}{}\n", "styles", fmt::join(styles, ", "));
  if (summary.screened > 0) {
    text += fmt::format("{:<14}{:.0f}% at the stage {}\n", "screened",
                        100 * share(summary.screened, summary), summary.engine.stages.at(0).name);
  }
  text += fmt::format("{:<14}{}, of which {} new or regressed\n", "findings",
                      summary.findings.size(), summary.alarms());
  for (const Occurrence* row : ranked(summary)) {
    const Finding& finding = row->finding;
    const size_t forms = row->variants.size();
    text += fmt::format(
        "  {:<10}{:<11}{} {:>5}x  {}{}\n", name_of(row->status), name_of(finding.severity()),
        finding.identity.id(), row->hits, finding.identity.text(),
        forms == 0 ? "" : fmt::format(", and {} other form{}", forms, forms == 1 ? "" : "s"));
  }
  if (summary.set_aside > 0) {
    text += fmt::format("{:<14}{} failing, which the next run on this store reduces\n", "set aside",
                        summary.set_aside);
  }
  if (summary.unexplained > 0)
    text +=
        "A failure that no known bug explains was not reduced yet. The same command takes it up "
        "again.\n";
  if (summary.oracle_faults > 0) {
    text += fmt::format(
        "BUG IN GRADFUZZ: its exact oracle was off in {} cases; the first are in the store's "
        "oracle-faults/\n",
        summary.oracle_faults);
  }
  return text;
}

Json counts_to_json(const Summary& summary) {
  Json json = {{"engine", to_json(summary.engine)},
               {"seed", summary.seed},
               {"seconds", summary.seconds},
               {"cases", summary.cases()},
               {"passed", summary.with(Outcome::kPass)},
               {"failed", summary.with(Outcome::kFail)},
               {"inconclusive", summary.with(Outcome::kInconclusive)},
               {"unsupported", summary.with(Outcome::kUnsupported)},
               {"night", summary.night},
               {"interrupted", summary.interrupted},
               {"programs", summary.programs},
               {"set_aside", summary.set_aside},
               {"screened", summary.screened},
               {"refusals", summary.refusals},
               {"needed_allowance", summary.needed_allowance},
               {"gaps", summary.gaps},
               {"inconclusive_reasons", summary.inconclusive_reasons},
               {"unsupported_reasons", summary.unsupported_reasons},
               {"judged_by",
                {{"exact", summary.by_exact},
                 {"finite_differences", summary.by_differences},
                 {"libtorch", summary.by_libtorch}}},
               {"libtorch_off", summary.libtorch_off},
               {"oracle_faults", summary.oracle_faults},
               {"shares", Json::object()},
               {"kinks", Json::array()},
               {"coverage", summary.coverage.json()},
               {"search", {{"candidates", summary.candidates}, {"ancestors", summary.ancestors}}}};
  if (!summary.error.empty()) json["error"] = summary.error;
  if (summary.resumed_at) json["resumed_at"] = *summary.resumed_at;
  for (int i = 0; i < kFeatureCount; ++i) {
    json["shares"][std::string(name_of(static_cast<Feature>(i)))] =
        share(summary.features.at(i), summary);
  }
  for (const auto& [style, count] : summary.styles)
    json["shares"][std::string(name_of(style))] = share(count, summary);
  for (const auto& [op, at, slope] : summary.kinks) {
    json["kinks"].push_back({{"op", op}, {"at", at}, {"slope", real_to_json(std::stod(slope))}});
  }
  return json;
}

Json to_json(const Summary& summary) {
  Json json = counts_to_json(summary);
  json["findings"] = Json::array();
  json["policies"] = Json::array();
  for (const Occurrence* row : ranked(summary))
    json["findings"].push_back(occurrence_to_json(*row));
  for (const PolicyChange& change : summary.policies) {
    json["policies"].push_back({{"from_case", change.from_case}, {"damping", change.damping}});
  }
  return json;
}

}  // namespace gradfuzz
