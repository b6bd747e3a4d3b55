#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/report/dashboard/dashboard.h"
#include "harness/store/database.h"
#include "harness/store/files.h"
#include "ops/format/show.h"

namespace gradfuzz::dashboard {
namespace {

/// What is usual for an engine is the median over this many nights before its last.
constexpr int64_t kUsualNights = 14;
constexpr int64_t kDay = int64_t{24} * 60 * 60 * 1000;

std::string utc(int64_t milliseconds) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(milliseconds / 1000));
}

/// The lower one of two, so that one long night does not make the next look short.
int64_t median(std::vector<int64_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

/// `text` is in our own words. `detail` is not, and must be shown as text.
Json warning(const char* kind, const std::string& text, const std::string& detail = "") {
  return {{"kind", kind}, {"text", text}, {"detail", detail}};
}

Json warnings_of(const std::vector<Night>& nights, std::span<const Json> last_runs, int64_t now) {
  if (nights.empty()) return Json::array({warning("stale", "no campaign has run")});
  const Night& last = nights.back();
  std::vector<int64_t> compared, pauses;
  for (auto i = std::max<int64_t>(std::ssize(nights) - 1 - kUsualNights, 0);
       i + 1 < std::ssize(nights); ++i) {
    compared.push_back(nights[i].compared);
    pauses.push_back(nights[i + 1].started - nights[i].started);
  }
  Json warnings = Json::array();
  if (last.compared == 0) {
    warnings.push_back(warning("few-cases", "its last night compared no case"));
  } else if (2 * last.compared < median(compared)) {
    warnings.push_back(
        warning("few-cases", fmt::format("its last night compared {} cases, where {} is usual",
                                         last.compared, median(compared))));
  }
  if (last.unfinished == std::vector<std::string>{"0/1"}) {
    warnings.push_back(warning("unfinished", "its last night did not come to its end"));
  } else if (!last.unfinished.empty()) {
    warnings.push_back(warning("unfinished", "shards of its last night did not finish",
                               fmt::format("{}", fmt::join(last.unfinished, ", "))));
  }
  if (now - last.started > 2 * std::max(kDay, median(pauses))) {
    warnings.push_back(warning(
        "stale", fmt::format("its last night began {} days ago", (now - last.started) / kDay)));
  }
  const auto failed =
      std::ranges::find_if(last_runs, [](const Json& run) { return run.contains("error"); });
  if (failed != last_runs.end()) {
    warnings.push_back(warning("error", "a run of its last night ended in an error",
                               first_line(as_string(failed->at("error")))));
  }
  return warnings;
}

/// `new`, `regressed` or `fixed` if the engine's last night made it so, and else empty.
std::string_view news_of(const Tracked& finding, const EngineHistory& engine) {
  const bool just_fixed = finding.status() == FindingStatus::kFixed &&
                          finding.changed_on(static_cast<int32_t>(engine.nights.size()) - 1);
  return engine.alarms(finding) || just_fixed ? name_of(finding.status()) : "";
}

/// Lists count a variant under its general finding, unless that would hide its news.
bool is_folded(const Tracked& finding, const EngineHistory& engine) {
  if (finding.variant_of.empty()) return false;
  const auto general = std::ranges::find(engine.findings, finding.variant_of, &Tracked::id);
  if (general == engine.findings.end()) return false;
  const std::string_view news = news_of(finding, engine);
  return news.empty() || news == news_of(*general, engine);
}

/// A finding stays open from a night that hit it until one that finds it fixed.
std::vector<int64_t> open_by_night(const EngineHistory& engine) {
  std::vector<int64_t> open(engine.nights.size());
  for (const Tracked& finding : engine.findings) {
    if (is_folded(finding, engine)) continue;
    bool was_open = false;
    for (const Observation& seen : finding.observations) {
      const bool is_open = seen.status != FindingStatus::kFixed;
      open.at(seen.night) += static_cast<int>(is_open) - static_cast<int>(was_open);
      was_open = is_open;
    }
  }
  for (size_t i = 1; i < open.size(); ++i) open[i] += open[i - 1];
  return open;
}

Json nights_of(const EngineHistory& engine) {
  const std::vector<int64_t> open = open_by_night(engine);
  Json nights = Json::array();
  for (const Night& night : engine.nights) {
    nights.push_back({{"night", night.label},
                      {"version", night.version},
                      {"started", utc(night.started)},
                      {"seconds", night.seconds},
                      {"cases", night.cases()},
                      {"passed", night.outcomes[0]},
                      {"failed", night.outcomes[1]},
                      {"inconclusive", night.outcomes[2]},
                      {"unsupported", night.outcomes[3]},
                      {"compared", night.compared},
                      {"first_order_ops", night.ops[0]},
                      {"second_order_ops", night.ops[1]},
                      {"combinations", night.combinations},
                      {"open_findings", open[nights.size()]},
                      {"unfinished_shards", night.unfinished}});
  }
  return nights;
}

/// Nights in a row with one status on one version make one span.
Json spans_of(const Tracked& finding, const std::vector<Night>& nights) {
  Json spans = Json::array();
  const auto end = finding.observations.end();
  for (auto first = finding.observations.begin(), next = first; first != end; first = next) {
    const Night& from = nights.at(first->night);
    int64_t hits = 0;
    for (; next != end && next->status == first->status &&
           nights.at(next->night).version == from.version;
         ++next)
      hits += next->hits;
    spans.push_back({{"status", name_of(first->status)},
                     {"version", from.version},
                     {"from", from.label},
                     {"to", nights.at(std::prev(next)->night).label},
                     {"nights", next - first},
                     {"hits", hits}});
  }
  return spans;
}

/// One damaged file must not cost the whole report; its page says what is missing.
Json parsed(const Files& files, const char* name) {
  const auto found = files.find(name);
  try {
    Json json = found == files.end() ? Json() : parse_json(found->second, false);
    if (json.is_object()) return json;
  } catch (const InvalidCase&) {
    return Json::object();
  }
  return Json::object();
}

/// The graph needs no elements, and they can be most of the file.
Json outline(Json c) {
  for (const char* tensors : {"inputs", "seeds"}) {
    if (!c.contains(tensors)) continue;
    for (Json& tensor : c[tensors]) {
      if (tensor.is_object()) tensor.erase("data");
    }
  }
  return c;
}

Json details_of(const Tracked& finding, const EngineHistory& engine, const Files& files,
                const Corpus& corpus) {
  Json details = {{"evidence", parsed(files, "finding.json")},
                  {"case", outline(parsed(files, "case.json"))},
                  {"history", spans_of(finding, engine.nights)}};
  int64_t earlier = 0;
  for (const auto& [name, text] : files) {
    if (name == "report.md") details["report"] = text;
    if (name.starts_with("repro.")) details["repro"] = {{"name", name}, {"source", text}};
    if (name.starts_with("earlier/")) ++earlier;
  }
  details["earlier_cases"] = earlier;
  const auto entry = std::ranges::find(corpus.entries(), finding.corpus_entry, &CorpusEntry::name);
  if (entry != corpus.entries().end())
    details["known_bug"] = {
        {"title", entry->title}, {"why", entry->why}, {"upstream", entry->upstream}};
  return details;
}

Json entry_of(const Tracked& finding, const EngineHistory& engine, const Json& evidence) {
  std::string first_night, last_night;
  int64_t hits = 0;
  for (const Observation& seen : finding.observations) {
    hits += seen.hits;
    if (seen.status == FindingStatus::kFixed) continue;
    last_night = engine.nights.at(seen.night).label;
    if (first_night.empty()) first_night = last_night;
  }
  Json mark;
  if (finding.mark) {
    mark = {{"duplicate_of", finding.mark->duplicate_of},
            {"link", finding.mark->link},
            {"note", finding.mark->note}};
  }
  return {{"engine", engine.key},
          {"id", finding.id},
          {"status", name_of(finding.status())},
          {"news", news_of(finding, engine)},
          {"severity", name_of(finding.severity)},
          {"title", finding.identity.text()},
          {"kind", name_of(finding.identity.kind)},
          {"culprits", finding.identity.culprits},
          {"triggers", finding.identity.triggers},
          {"summary", evidence.value(Json::json_pointer("/defect/summary"), "")},
          {"hits", hits},
          {"first_night", first_night},
          {"last_night", last_night},
          {"first_version", finding.first_version},
          {"last_version", finding.last_version},
          {"corpus_entry", finding.corpus_entry},
          {"variant_of", finding.variant_of},
          {"folded", is_folded(finding, engine)},
          {"mark", mark},
          {"page", fmt::format("findings/{}.html", as_file_name(finding.folder))}};
}

Json counts_of(const EngineHistory& engine) {
  std::map<std::string, int64_t> counts{{"new", 0}, {"regressed", 0}, {"fixed", 0}, {"open", 0}};
  for (const Tracked& finding : engine.findings) {
    if (is_folded(finding, engine)) continue;
    const std::string news(news_of(finding, engine));
    if (!news.empty()) ++counts[news];
    if (finding.status() != FindingStatus::kFixed) ++counts["open"];
  }
  return counts;
}

Json engine_to_json(const Store& store, const EngineHistory& engine, int64_t window, int64_t now,
                    std::set<std::string>& ops) {
  std::vector<Json> summaries;
  for (const Night& night :
       std::span(engine.nights).last(std::min(window, std::ssize(engine.nights)))) {
    for (const std::string& run : night.runs) summaries.push_back(store.summary(run));
  }
  const size_t last_runs = engine.nights.empty() ? 0 : engine.nights.back().runs.size();
  return {{"engine", engine.key},
          {"counts", counts_of(engine)},
          {"warnings", warnings_of(engine.nights, std::span(summaries).last(last_runs), now)},
          {"nights", nights_of(engine)},
          {"coverage", coverage_of(engine, summaries, ops)}};
}

}  // namespace

Digest digest(const Store& store, const Marks& marks, const Corpus& corpus, int64_t window) {
  const int64_t now = now_in_milliseconds();
  Json engines = Json::array();
  std::set<std::string> ops;
  const std::vector<EngineHistory> history = read_history(store, marks);
  std::vector<std::pair<const Tracked*, const EngineHistory*>> worst_first;
  for (const EngineHistory& engine : history) {
    engines.push_back(engine_to_json(store, engine, window, now, ops));
    for (const Tracked& finding : engine.findings) worst_first.emplace_back(&finding, &engine);
  }
  std::ranges::stable_sort(worst_first, {}, [](const auto& one) { return one.first->severity; });
  Json findings = Json::array();
  std::vector<Json> details;
  for (const auto& [finding, engine] : worst_first) {
    details.push_back(details_of(*finding, *engine, store.files(engine->key, finding->id), corpus));
    findings.push_back(entry_of(*finding, *engine, details.back().at("evidence")));
  }
  return {{{"format", "gradfuzz-report"},
           {"version", 1},
           {"written", utc(now)},
           {"window", window},
           {"engines", std::move(engines)},
           {"findings", std::move(findings)},
           {"ops", op_rows(ops)}},
          std::move(details)};
}

}  // namespace gradfuzz::dashboard
