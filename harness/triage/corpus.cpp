#include "harness/triage/corpus.h"

#include <algorithm>
#include <array>
#include <regex>

#include "engines/process/catalog.h"
#include "harness/store/files.h"
#include "harness/triage/defect_json.h"
#include "ops/format/read_file.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

constexpr int kEntryVersion = 2;

Expectation read_expectation(const Json& json) {
  expect_only(json, {"engine", "version", "device", "outcome", "finding", "severity", "seen"});
  return {field(json, "engine", as_string),
          field(json, "version", as_string),
          field(json, "outcome", [](const Json& item) { return as_named<Outcome>(item, 4); }),
          field_or(json, "finding", as_string, std::string()),
          field_or(json, "device", as_string, Expectation().device),
          field_or(json, "seen", defect_from_json, std::optional<Defect>()),
          field_or(
              json, "severity",
              [](const Json& name) { return as_named<Severity>(name, kSeverityCount); },
              std::optional<Severity>())};
}

/// The files decide which there are, so that one can be added or removed by hand.
std::vector<CorpusForm> read_forms(const std::filesystem::path& folder, const Json& json) {
  const std::vector<CorpusForm> recorded = list_field(json, "forms", [](const Json& form) {
    expect_only(form, {"case", "engine", "version", "device", "seen"});
    return CorpusForm{field(form, "case", as_string), field(form, "engine", as_string),
                      field(form, "version", as_string),
                      field_or(form, "device", as_string, CorpusForm().device),
                      field(form, "seen", defect_from_json)};
  });
  std::vector<CorpusForm> forms;
  std::error_code none;
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(folder / "forms", none)) {
    if (file.extension() != ".json") continue;
    const size_t before = forms.size();
    std::ranges::copy_if(recorded, std::back_inserter(forms),
                         [&](const CorpusForm& form) { return form.file == file.filename(); });
    if (forms.size() == before) forms.push_back({file.filename()});
  }
  std::ranges::stable_sort(forms, {}, &CorpusForm::file);
  return forms;
}

/// Version 1 kept the wrong number only in the first sentence of the reproducer, and with no bound.
bool is_as_in_reproducer(const std::filesystem::path& folder, const Defect& defect) {
  static const std::regex kSentence(
      R"( is[\s/]+(no[\s/]+gradient|\S+),[\s/]+and[\s/]+should[\s/]+be[\s/]+(\S+))");
  if (defect.kind == Defect::Kind::kWrongShape) return true;
  for (const char* name : {"repro.py", "repro.cpp"}) {
    if (!std::filesystem::exists(folder / name)) continue;
    const std::string opening = read_file(folder / name, limits::kFileBytes).substr(0, 400);
    std::smatch numbers;
    if (!std::regex_search(opening, numbers, kSentence)) return !defect.has_element();
    Defect recorded = defect;
    recorded.engine = std::strtod(numbers.str(1).c_str(), nullptr);
    recorded.exact.value = std::strtod(numbers.str(2).c_str(), nullptr);
    return defect.has_element() && is_same_manner(defect, recorded) &&
           is_same_size(relative_error(defect), relative_error(recorded), severity_of(recorded),
                        false);
  }
  return true;
}

CorpusEntry read_entry(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "entry.json";
  try {
    const Json json = read_json(file);
    const int64_t version = field(json, "version", as_integer);
    if (version < 1 || version > kEntryVersion)
      reject("this gradfuzz reads entries up to version {}", kEntryVersion);
    expect_only(json, {"version", "title", "why", "upstream", "expected", "same_bug", "forms"});
    return {folder,
            field(json, "title", as_string),
            field(json, "why", as_string),
            field_or(json, "upstream", as_string, std::string()),
            list_field(json, "expected", read_expectation),
            list_field(json, "same_bug", as_string),
            read_forms(folder, json)};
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

std::string framework_of(const std::string& engine) {
  const CatalogEntry* entry = find_engine(engine);
  if (entry != nullptr && entry->is_pytorch) return kEagerPyTorch;
  return entry != nullptr && entry->in_python() ? entry->framework : engine;
}

bool CorpusEntry::fails_on(const std::string& engine) const {
  return std::ranges::any_of(expected, [&](const Expectation& e) {
    return e.engine == engine && e.outcome == Outcome::kFail;
  });
}

bool CorpusEntry::has_seen(const Defect& defect, const EngineInfo& engine) const {
  if (const Expectation* own = expectation(engine); own != nullptr && own->seen)
    return repeats(defect, *own->seen);
  std::set<std::string> findings;
  for (const Expectation& e : expected) {
    if (e.outcome == Outcome::kFail) findings.insert(framework_of(e.engine) + e.finding);
  }
  return std::ranges::any_of(expected, [&](const Expectation& e) {
    if (e.outcome != Outcome::kFail || framework_of(e.engine) != framework_of(engine.name))
      return false;
    if (e.seen) return repeats(defect, *e.seen);
    // Where the engines fail in several ways, the reproducer may be of another.
    return e.engine == engine.name && e.device == engine.device_type() &&
           (findings.size() > 1 || is_as_in_reproducer(folder, defect));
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

void CorpusEntry::record_form(const std::string& file, const EngineInfo& engine,
                              const Defect& seen) {
  std::erase_if(forms, [&](const CorpusForm& form) {
    return form.file == file &&
           (!form.seen || (form.was_seen_on(engine) && form.version == engine.version));
  });
  forms.push_back({file, engine.name, engine.version, engine.device_type(), seen});
  std::ranges::stable_sort(forms, {}, &CorpusForm::file);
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
    if (e.severity) item["severity"] = name_of(*e.severity);
    if (e.seen) item["seen"] = manner_to_json(*e.seen);
  }
  if (!same_bug.empty()) json["same_bug"] = same_bug;
  for (const CorpusForm& form : forms) {
    if (!form.seen) continue;
    Json item = {{"case", form.file}, {"engine", form.engine}, {"version", form.version}};
    if (form.device != CorpusForm().device) item["device"] = form.device;
    item["seen"] = manner_to_json(*form.seen);
    json["forms"].push_back(std::move(item));
  }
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
  return std::filesystem::is_directory(folder_ / "bugs")
             ? folder_ / "bugs" / as_file_name(framework_of(engine)) / name
             : folder_ / name;
}

}  // namespace gradfuzz
