#include "harness/store/store.h"

#include <algorithm>

#include "harness/store/database.h"
#include "harness/store/files.h"
#include "ops/format/json.h"
#include "ops/format/read_file.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;
using Row = Database::Row;

/// The bytes of the smallest page that SQLite has.
constexpr uintmax_t kSmallestDatabase = 512;

/// A store may come from elsewhere, and must not name a file outside itself.
std::string inside_store(std::string name) {
  if (name.empty() || name[0] == '/' || name.find("..") != std::string::npos)
    reject("the store names a file outside its folder: {}", compact(name));
  return name;
}

bool holds(const fs::path& file, const std::string& text) {
  try {
    return read_file(file, limits::kFileBytes) == text;
  } catch (const InvalidCase&) {
    return false;
  }
}

bool has_findings(const fs::path& folder) {
  std::error_code none;
  return std::ranges::any_of(
      fs::directory_iterator(folder / "findings", none),
      [&](const fs::path& own) { return fs::exists(own / "finding.json", none); });
}

/// SQLite would take a file that is missing or empty for a new database, with nothing wrong in it.
void refuse_lost_database(const fs::path& file, Store::Access access) {
  const fs::path folder = file.parent_path();
  std::error_code missing;
  // These come first. Another campaign may be making the store, and writes them after the database.
  const bool had_findings = has_findings(folder);
  const bool had_runs = fs::exists(folder / "support", missing);
  const uintmax_t size = fs::file_size(file, missing);
  if (!missing && size >= kSmallestDatabase) return;
  if (had_findings || (had_runs && !missing)) {
    const std::string state = missing ? "cannot be read: " + missing.message()
                                      : fmt::format("has been cut to {} bytes", size);
    throw InvalidCase(state +
                          ", but the store has been used. Restore the file, or move the folder "
                          "aside to begin a new store",
                      file.string());
  }
  if (access == Store::Access::kCreate) return;
  throw InvalidCase(fmt::format("is no store: {}. `fuzz --out` makes one",
                                missing ? "it has no store.sqlite" : "its store.sqlite is empty"),
                    folder.string());
}

}  // namespace

std::string key_of(const EngineInfo& engine) {
  const std::string device = engine.device_type();
  return engine.name + (device == "cpu" ? "" : "@" + device);
}

std::optional<std::string> engine_of_finding(const fs::path& folder) {
  try {
    const auto read_name = [](const Json& engine) { return field(engine, "name", as_string); };
    return field(read_json(folder / "finding.json"), "engine", read_name);
  } catch (const InvalidCase&) {
    return std::nullopt;
  }
}

Store::Store(fs::path folder, Access access) : folder_(std::move(folder)) {
  const fs::path file = folder_ / "store.sqlite";
  refuse_lost_database(file, access);
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw std::system_error(error, "cannot make the store " + folder_.string());
  database_ = std::make_shared<Database>(file, access == Access::kExisting);
}

Store::Saved Store::save(const std::string& engine, const Identity& identity,
                         const Files& files) const {
  const std::string id = identity.id();
  std::string all;
  for (const auto& [name, content] : files) all += name + content;
  Saved saved;
  database_->transact([&] {
    // An id does not depend on the engine, so only the first to have it gets the plain name.
    database_->execute(
        "INSERT INTO findings VALUES (?1, ?2, ?3, iif(?2 IN (SELECT id FROM findings), ?4, ?2), "
        "?5, ?5, ?6) "
        "ON CONFLICT DO UPDATE SET saved = max(saved + 1, ?5), digest = ?6",
        engine, id, compact(to_json(identity)), id + "-" + as_file_name(engine),
        now_in_milliseconds(), short_hash(all));
    database_->execute("DELETE FROM files WHERE engine = ? AND id = ?", engine, id);
    for (const auto& [name, content] : files)
      database_->execute("INSERT INTO files VALUES (?, ?, ?, ?)", engine, id, name, content);
    saved = restore(engine, id);
  });
  return saved;
}

Files Store::files(const std::string& engine, const std::string& id) const {
  Files found;
  database_->each(
      "SELECT name, content FROM files WHERE engine = ? AND id = ?",
      [&](const Row& row) { found[inside_store(row.text(0))] = row.text(1); }, engine, id);
  return found;
}

Store::Saved Store::paths(const std::string& engine, const std::string& id) const {
  Saved saved;
  const auto take = [&](const Row& row) {
    const fs::path own = folder_ / "findings" / inside_store(row.text(0));
    saved = {own / "case.json", own / inside_store(row.text(1)), own / "report.md"};
  };
  database_->each(
      "SELECT folder, name FROM findings JOIN files USING (engine, id) "
      "WHERE engine = ? AND id = ? AND name GLOB 'repro.*'",
      take, engine, id);
  if (saved.case_file.empty()) reject("the store has no files for finding {}", compact(id));
  return saved;
}

Store::Saved Store::restore(const std::string& engine, const std::string& id) const {
  Saved saved;
  database_->transact([&] {
    saved = paths(engine, id);
    const fs::path own = saved.case_file.parent_path();
    const Files wanted = files(engine, id);
    std::error_code none;
    for (const fs::path& file : fs::directory_iterator(own / "earlier", none)) {
      if (!wanted.contains("earlier/" + file.filename().string())) fs::remove(file, none);
    }
    for (const char* name : {"repro.py", "repro.cpp", "repro.txt"}) {
      if (!wanted.contains(name)) fs::remove(own / name, none);
    }
    for (const auto& [name, content] : wanted) {
      if (!holds(own / name, content)) write_file(own / name, content);
    }
  });
  return saved;
}

Json Store::summary(const std::string& run) const {
  Json json = Json::object();
  database_->each(
      "SELECT json FROM summaries WHERE run = ?",
      [&](const Row& row) { json = parse_json(row.text(0), /*check_keys=*/false); }, run);
  return json;
}

fs::path Store::save_case(const char* subfolder, const Case& c, uint64_t seed,
                          uint64_t index) const {
  fs::path file = folder_ / subfolder / fmt::format("{}-{}.json", seed, index);
  write_file(file, case_to_text(c));
  return file;
}

}  // namespace gradfuzz
