#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/report/side_by_side.h"
#include "harness/store/history.h"
#include "harness/store/store.h"
#include "harness/triage/defect_json.h"
#include "harness/triage/finding.h"

namespace gradfuzz::cli {
namespace {

struct FindingsOptions : OutputOptions, StoreOptions {
  std::string engine;
  std::vector<std::string> statuses;
  std::vector<std::string> severities;
  std::string kind;
  std::vector<std::string> ops;
  bool all = false;
  bool alarms = false;

  // Of `findings mark`.
  std::string id;
  bool accepted = false;
  std::string duplicate_of;
  bool clear = false;
  std::string note;
  std::string link;
};

/// A culprit may be outside the table, as a plugin's op or a lost `while` is.
std::string culprit_spelled(const std::string& text) {
  const Op* op = op_spelled(text);
  return op != nullptr ? op->name : text;
}

std::set<std::string> culprits_named(const std::vector<std::string>& names,
                                     const std::vector<EngineHistory>& engines) {
  std::set<std::string> stored;
  for (const EngineHistory& engine : engines) {
    for (const Tracked& finding : engine.findings)
      stored.insert(finding.identity.culprits.begin(), finding.identity.culprits.end());
  }
  std::set<std::string> named;
  for (const std::string& name : names)
    named.insert(stored.contains(name) ? culprit_spelled(name) : parse_op("--ops", name).name);
  return named;
}

class Filter {
 public:
  Filter(const FindingsOptions& options, const std::vector<EngineHistory>& engines)
      : options_(options),
        ops_(culprits_named(options.ops, engines)),
        severities_(severities_named("--severity", options.severities)) {
    for (const std::string& name : options.statuses)
      statuses_.insert(option_named<FindingStatus>("--status", name, kFindingStatusCount));
    if (!options.kind.empty())
      kind_ = option_named<Defect::Kind>("--kind", options.kind, Defect::kKindCount);
  }

  bool passes(const Tracked& finding, const EngineHistory& engine) const {
    const std::vector<std::string>& culprits = finding.identity.culprits;
    return (options_.all || finding.variant_of.empty()) &&
           (!options_.alarms || engine.alarms(finding)) &&
           (statuses_.empty() || statuses_.contains(finding.status())) &&
           (severities_.empty() || severities_.contains(finding.severity)) &&
           (!kind_ || kind_ == finding.identity.kind) &&
           (ops_.empty() ||
            std::ranges::find_first_of(culprits, ops_, {}, culprit_spelled) != culprits.end());
  }

 private:
  const FindingsOptions& options_;
  std::set<std::string> ops_;
  std::set<Severity> severities_;
  std::set<FindingStatus> statuses_;
  std::optional<Defect::Kind> kind_;
};

std::string describe_mark(const std::optional<Mark>& mark) {
  if (!mark) return "";
  return fmt::format("[{}{}{}{}{}]",
                     mark->duplicate_of.empty() ? "accepted" : "duplicate of " + mark->duplicate_of,
                     mark->note.empty() ? "" : ": ", mark->note, mark->link.empty() ? "" : " ",
                     mark->link);
}

/// Gives its `manner_tag`, if there is a store to take that from.
std::string expect_finding(const char* what, const std::string& id,
                           const FindingsOptions& options) {
  if (!is_finding_id(id))
    throw UsageError(fmt::format("{}: \"{}\" is no id of a finding, such as 6a579bab", what, id));
  // A file of marks in a repository can be edited far from any store.
  const bool needs_store = options.marks.empty() || !options.out.empty();
  if (options.clear || (!needs_store && !std::filesystem::exists(options.store_folder())))
    return "";
  const Store store(options.store_folder(), Store::Access::kExisting);
  for (const EngineHistory& engine : read_history(store, {})) {
    if (std::ranges::count(engine.findings, id, &Tracked::id) > 0)
      return manner_tag(
          finding_from_json(parse_json(store.files(engine.key, id).at("finding.json"))).defect);
  }
  if (!needs_store) return "";
  throw UsageError(
      fmt::format("{}: the store {} has no finding {}", what, options.store_folder(), id));
}

ExitStatus list_findings(const FindingsOptions& options) {
  const Store store(options.store_folder(), Store::Access::kExisting);
  const std::vector<EngineHistory> engines =
      read_history(store, read_marks(options.marks_file()), options.engine);
  if (engines.empty() && !options.engine.empty())
    throw UsageError(fmt::format("--engine: the store has nothing of \"{}\"", options.engine));
  const Filter filter(options, engines);
  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{
      {"id", "engine", "status", "severity", "first seen", "last seen", "finding"}};
  for (const EngineHistory& engine : engines) {
    for (const Tracked& finding : engine.findings) {
      if (!filter.passes(finding, engine)) continue;
      listed.push_back(to_json(finding, engine, store));
      rows.push_back(
          {finding.id, engine.key, std::string(name_of(finding.status())),
           std::string(name_of(finding.severity)), finding.first_version, finding.last_version,
           finding.identity.text() + (finding.mark ? " " : "") + describe_mark(finding.mark)});
    }
  }
  print_result(options, {{"findings", listed}},
               listed.empty() ? (options.alarms ? "no alarms\n" : "no findings\n")
                              : printable(aligned(rows)));
  return options.alarms && !listed.empty() ? kFound : kFine;
}

ExitStatus mark_finding(const FindingsOptions& options) {
  const std::string seen = expect_finding("ID", options.id, options);
  std::optional<Mark> mark;
  if (!options.clear) mark = {options.duplicate_of, options.link, options.note, seen};
  if (!options.accepted && !options.clear)
    expect_finding("--duplicate-of", options.duplicate_of, options);
  if (options.duplicate_of == options.id)
    throw UsageError("--duplicate-of: that is the finding itself");
  if (!options.link.empty() && !is_link(options.link))
    throw UsageError(fmt::format("--link: \"{}\" is no http or https address", options.link));
  write_mark(options.marks_file(), options.id, mark);
  print_result(
      options, {{"id", options.id}, {"marks", options.marks_file().string()}},
      printable(fmt::format("{} {} in {}\n", options.id, mark ? describe_mark(mark) : "has no mark",
                            options.marks_file().string())));
  return kFine;
}

}  // namespace

void add_findings(Flags& app) {
  auto [flags, o] =
      app.command("findings", "List and triage the findings in a store", list_findings);
  o.add_out_flag(flags);
  o.add_marks_flag(flags);
  flags.text("--engine", o.engine, "Only this engine's");
  flags.list("--status", o.statuses, "Only these, of new, known, regressed, flaky and fixed");
  flags.list("--severity,--fail-on", o.severities,
             "Only these, of silent, corner, not-finite, error and precision");
  flags.text("--kind", o.kind, "Only this kind, such as wrong-derivative");
  flags.list("--ops", o.ops, "Only those with one of these ops as a culprit");
  flags.flag("--all", o.all, "Also the other forms of each bug");
  flags.flag("--alarms", o.alarms,
             "Only what each engine's last night found new or regressed; exit 1 if there is any");

  Flags mark = flags.command("mark", "Mark a finding as accepted or as a duplicate", o,
                             [&o = o] { return mark_finding(o); });
  o.add_out_flag(mark);
  o.add_marks_flag(mark, /*must_exist=*/false);
  mark.text("ID", o.id, "The finding's id", /*required=*/true);
  Flags as = mark.one_of("As");
  as.flag("--accepted", o.accepted, "It is known, and will not be fixed soon");
  as.text("--duplicate-of", o.duplicate_of, "It is the same bug as the finding with this id");
  as.flag("--clear", o.clear, "Remove its mark");
  mark.text("--note", o.note, "One line for people");
  mark.text("--link", o.link, "An http or https address, such as that of a bug report");
}

}  // namespace gradfuzz::cli
