#include <fmt/ranges.h>

#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/report/side_by_side.h"
#include "harness/store/history.h"
#include "harness/store/merge.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

namespace gradfuzz::cli {
namespace {

template <class Enum>
Enum option_named(const char* option, const std::string& name, int count) {
  try {
    return as_named<Enum>(Json::parse(compact(name)), count);
  } catch (const InvalidCase& error) {
    throw UsageError(fmt::format("{}: {}", option, error.what()));
  }
}

class Filter {
 public:
  explicit Filter(const Options& options) : options_(options) {
    for (const std::string& name : options.statuses)
      standings_.insert(option_named<FindingStatus>("--status", name, kFindingStatusCount));
    if (!options.kind.empty())
      kind_ = option_named<Defect::Kind>("--kind", options.kind, Defect::kKindCount);
  }

  bool passes(const Tracked& finding, const EngineHistory& engine) const {
    const std::vector<std::string>& culprits = finding.identity.culprits;
    return (options_.all || finding.variant_of.empty()) &&
           (!options_.alarms || engine.alarms(finding)) &&
           (standings_.empty() || standings_.contains(finding.status())) &&
           (!kind_ || kind_ == finding.identity.kind) &&
           (options_.ops.empty() ||
            std::ranges::find_first_of(culprits, options_.ops) != culprits.end());
  }

 private:
  const Options& options_;
  std::set<FindingStatus> standings_;
  std::optional<Defect::Kind> kind_;
};

std::string describe_mark(const std::optional<Mark>& mark) {
  if (!mark) return "";
  return fmt::format("[{}{}{}{}{}]",
                     mark->duplicate_of.empty() ? "accepted" : "duplicate of " + mark->duplicate_of,
                     mark->note.empty() ? "" : ": ", mark->note, mark->link.empty() ? "" : " ",
                     mark->link);
}

void expect_finding(const char* what, const std::string& id, const Options& options) {
  if (!is_finding_id(id))
    throw UsageError(fmt::format("{}: \"{}\" is no id of a finding, such as 6a579bab", what, id));
  // A file of marks in a repository can be edited far from any store.
  if (options.clear || (!options.marks.empty() && options.out.empty())) return;
  for (const EngineHistory& engine :
       read_history(Store(options.store_folder(), Store::Access::kExisting), {})) {
    if (std::ranges::count(engine.findings, id, &Tracked::id) > 0) return;
  }
  throw UsageError(
      fmt::format("{}: the store {} has no finding {}", what, options.store_folder(), id));
}

}  // namespace

ExitStatus list_findings(const Options& options) {
  const Filter filter(options);
  const Store store(options.store_folder(), Store::Access::kExisting);
  const std::vector<EngineHistory> engines =
      read_history(store, read_marks(options.marks_file()), options.engine);
  if (engines.empty() && !options.engine.empty())
    throw UsageError(fmt::format("--engine: the store has nothing of \"{}\"", options.engine));
  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{
      {"id", "engine", "status", "first seen", "last seen", "finding"}};
  for (const EngineHistory& engine : engines) {
    for (const Tracked& finding : engine.findings) {
      if (!filter.passes(finding, engine)) continue;
      listed.push_back(to_json(finding, engine, store));
      rows.push_back(
          {finding.id, engine.key, std::string(name_of(finding.status())), finding.first_version,
           finding.last_version,
           finding.identity.text() + (finding.mark ? " " : "") + describe_mark(finding.mark)});
    }
  }
  print_result(options, {{"findings", listed}},
               listed.empty() ? "no findings\n" : printable(aligned(rows)));
  return options.alarms && !listed.empty() ? kFound : kFine;
}

ExitStatus mark_finding(const Options& options) {
  expect_finding("ID", options.name, options);
  std::optional<Mark> mark;
  if (!options.clear) mark = {options.duplicate_of, options.link, options.note};
  if (!options.accepted && !options.clear)
    expect_finding("--duplicate-of", options.duplicate_of, options);
  if (options.duplicate_of == options.name)
    throw UsageError("--duplicate-of: that is the finding itself");
  if (!options.link.empty() && !is_link(options.link))
    throw UsageError(fmt::format("--link: \"{}\" is no http or https address", options.link));
  write_mark(options.marks_file(), options.name, mark);
  print_result(options, {{"id", options.name}, {"marks", options.marks_file().string()}},
               printable(fmt::format("{} {} in {}\n", options.name,
                                     mark ? describe_mark(mark) : "has no mark",
                                     options.marks_file().string())));
  return kFine;
}

ExitStatus merge(const Options& options) {
  std::vector<Store> sources;
  for (const std::string& path : options.paths)
    sources.emplace_back(path, Store::Access::kExisting);
  const Store target(options.store_folder());
  merge_stores(sources, target);
  Json engines = Json::array();
  std::string text;
  for (const EngineHistory& engine : read_history(target, read_marks(options.marks_file()))) {
    const Night last = engine.nights.empty() ? Night() : engine.nights.back();
    const int64_t alarms = std::ranges::count_if(engine.findings, [&](const Tracked& one) {
      return engine.alarms(one) && one.variant_of.empty();
    });
    engines.push_back({{"engine", engine.key},
                       {"nights", engine.nights.size()},
                       {"findings", engine.findings.size()},
                       {"last_night",
                        {{"label", last.label},
                         {"cases", last.cases()},
                         {"alarms", alarms},
                         {"unfinished", last.unfinished}}}});
    text += fmt::format(
        "{}: {} nights, {} findings; the last night had {} cases, and {} new or regressed\n",
        engine.key, engine.nights.size(), engine.findings.size(), last.cases(), alarms);
    if (!last.unfinished.empty())
      text += fmt::format("    shards that are absent or unfinished: {}\n",
                          fmt::join(last.unfinished, ", "));
  }
  print_result(options, {{"out", target.folder().string()}, {"engines", engines}}, printable(text));
  return kFine;
}

}  // namespace gradfuzz::cli
