#include "harness/triage/corpus.h"

#include <algorithm>
#include <array>

#include "harness/store/files.h"
#include "ops/format/json.h"

namespace gradfuzz {
namespace {

constexpr int kEntryVersion = 1;

Expectation read_expectation(const Json& json) {
  expect_only(json, {"engine", "version", "device", "outcome", "finding"});
  return {field(json, "engine", as_string), field(json, "version", as_string),
          field(json, "outcome", [](const Json& item) { return as_named<Outcome>(item, 4); }),
          field_or(json, "finding", as_string, std::string()),
          field_or(json, "device", as_string, Expectation().device)};
}

CorpusEntry read_entry(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "entry.json";
  try {
    const Json json = read_json(file);
    if (field(json, "version", as_integer) != kEntryVersion)
      reject("this gradfuzz reads entries of version {}", kEntryVersion);
    expect_only(json, {"version", "title", "why", "upstream", "expected", "same_bug"});
    return {folder,
            field(json, "title", as_string),
            field(json, "why", as_string),
            field_or(json, "upstream", as_string, std::string()),
            list_field(json, "expected", read_expectation),
            list_field(json, "same_bug", as_string)};
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file.string());
  }
}

}  // namespace

std::string_view name_of(Novelty novelty) {
  constexpr std::array kNames = {"new", "known", "regressed"};
  return kNames.at(static_cast<size_t>(novelty));
}

const Expectation* CorpusEntry::expectation(const EngineInfo& engine) const {
  const auto found = std::ranges::find_if(expected, [&](const Expectation& e) {
    return e.engine == engine.name && e.version == engine.version &&
           e.device == engine.device_type();
  });
  return found == expected.end() ? nullptr : &*found;
}

bool CorpusEntry::fails_on(const EngineInfo& engine, const std::string& finding) const {
  return std::ranges::any_of(expected, [&](const Expectation& e) {
    return e.engine == engine.name && e.device == engine.device_type() &&
           e.outcome == Outcome::kFail && (finding.empty() || e.finding == finding);
  });
}

bool CorpusEntry::concerns(const std::string& engine) const {
  return std::ranges::count(expected, engine, &Expectation::engine) > 0 ||
         std::ranges::none_of(std::filesystem::directory_iterator(folder),
                              [](const auto& item) { return item.path().stem() == "repro"; });
}

void CorpusEntry::expect(const Expectation& expectation) {
  const auto key = [](const Expectation& e) { return std::tuple(e.engine, e.version, e.device); };
  std::erase_if(expected, [&](const Expectation& e) { return key(e) == key(expectation); });
  expected.push_back(expectation);
  std::ranges::sort(expected, {}, key);
}

void CorpusEntry::save() const {
  Json json = {{"version", kEntryVersion}, {"title", title}, {"why", why}};
  if (!upstream.empty()) json["upstream"] = upstream;
  json["expected"] = Json::array();
  for (const Expectation& e : expected) {
    Json& item = json["expected"].emplace_back(Json{{"engine", e.engine}, {"version", e.version}});
    if (e.device != Expectation().device) item["device"] = e.device;
    item["outcome"] = name_of(e.outcome);
    if (!e.finding.empty()) item["finding"] = e.finding;
  }
  if (!same_bug.empty()) json["same_bug"] = same_bug;
  write_file(folder / "entry.json", pretty(json));
}

Corpus::Corpus(const std::filesystem::path& folder) : folder_(folder) {
  if (!std::filesystem::is_directory(folder))
    throw InvalidCase("no such corpus folder", folder.string());
  for (std::filesystem::recursive_directory_iterator item(folder), end; item != end; ++item) {
    const bool is_hidden = item->path().filename().string().starts_with('.');
    const bool has_case = !is_hidden && std::filesystem::exists(item->path() / "case.json");
    // Further down there may be cases that are no entries, as in a store.
    if (has_case && (item.depth() == 0 || std::filesystem::exists(item->path() / "entry.json")))
      entries_.push_back(read_entry(item->path()));
    if (has_case || is_hidden) item.disable_recursion_pending();
  }
  std::ranges::sort(entries_, {}, &CorpusEntry::name);
}

std::filesystem::path Corpus::folder_for(const std::string& name, const std::string& engine) const {
  if (const auto found = std::ranges::find(entries_, name, &CorpusEntry::name);
      found != entries_.end())
    return found->folder;
  const CatalogEntry* entry = find_engine(engine);
  const std::string framework =
      entry != nullptr && entry->is_pytorch ? kEagerPyTorch : engine.substr(0, engine.find('-'));
  return std::filesystem::is_directory(folder_ / "bugs")
             ? folder_ / "bugs" / as_file_name(framework) / name
             : folder_ / name;
}

Corpus::Match Corpus::match(const Identity& identity, const Case& minimized,
                            const Runner& runner) const {
  const EngineInfo& engine = runner.engine().info();
  Match own = match(identity, engine);
  if (own.novelty != Novelty::kNew || engine.device_type() == "cpu") return own;
  Match of_cpu = match(identity, on_cpu(engine));
  return of_cpu.novelty == Novelty::kKnown && runner.fails_alike_on_cpu(minimized) ? of_cpu : own;
}

Corpus::Match Corpus::match(const Identity& identity, const EngineInfo& engine) const {
  Match best;
  for (const Identity& general : identity.generalizations()) {
    const std::string id = general.id();
    const std::string title = general.text();
    for (const CorpusEntry& entry : entries_) {
      const bool is_listed = std::ranges::count(entry.same_bug, title) > 0;
      if (!entry.fails_on(engine, is_listed ? "" : id)) continue;
      const Expectation* here = entry.expectation(engine);
      if (here == nullptr || here->outcome != Outcome::kPass) {
        best = {Novelty::kKnown, entry.name()};
      } else if (best.novelty == Novelty::kNew) {
        best = {Novelty::kRegressed, entry.name()};
      }
    }
  }
  return best;
}

}  // namespace gradfuzz
