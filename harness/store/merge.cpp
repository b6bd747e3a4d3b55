#include "harness/store/merge.h"

#include <set>

#include "harness/store/backlog.h"
#include "harness/store/database.h"
#include "harness/store/files.h"
#include "harness/store/history.h"
#include "harness/store/marks.h"
#include "ops/format/json.h"
#include "ops/format/read_file.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;
using Row = Database::Row;

/// Of a run the later revision wins, with all that it saw. Of a finding the files saved last do.
constexpr std::array kSteps = {
    "CREATE TEMP TABLE newer_runs AS SELECT theirs.id FROM source.runs AS theirs "
    "LEFT JOIN main.runs AS ours USING (id) WHERE ours.id IS NULL OR theirs.revision > "
    "ours.revision",
    "INSERT OR REPLACE INTO main.runs SELECT * FROM source.runs WHERE id IN newer_runs",
    "INSERT OR REPLACE INTO main.summaries SELECT * FROM source.summaries WHERE run IN newer_runs",
    "INSERT OR REPLACE INTO main.sightings SELECT * FROM source.sightings WHERE run IN newer_runs",
    "CREATE TEMP TABLE newer_findings AS SELECT engine, id FROM source.findings AS theirs "
    "LEFT JOIN main.findings AS ours USING (engine, id) "
    "WHERE ours.saved IS NULL OR (theirs.saved, theirs.digest) > (ours.saved, ours.digest)",
    "DELETE FROM main.files WHERE (engine, id) IN newer_findings",
    "INSERT INTO main.files SELECT * FROM source.files WHERE (engine, id) IN newer_findings",
    "INSERT INTO main.findings SELECT * FROM source.findings WHERE true ON CONFLICT DO UPDATE SET "
    "first_saved = min(first_saved, excluded.first_saved), saved = max(saved, excluded.saved), "
    "digest = iif((engine, id) IN newer_findings, excluded.digest, digest)",
    "DROP TABLE newer_runs",
    "DROP TABLE newer_findings",
};

constexpr std::array kCopiedFolders = {"support", "unfinished", "oracle-faults"};

using Key = std::pair<std::string, std::string>;

/// Gives each id's plain folder to the engine that had it first.
std::vector<Key> assign_folders(Database& database) {
  std::vector<Key> keys;
  database.each("SELECT engine, id FROM main.findings ORDER BY first_saved, engine",
                [&](const Row& row) { keys.emplace_back(row.text(0), row.text(1)); });
  std::set<std::string> taken;
  for (const auto& [engine, id] : keys) {
    database.execute("UPDATE main.findings SET folder = ? WHERE engine = ? AND id = ?",
                     taken.insert(id).second ? id : id + "-" + as_file_name(engine), engine, id);
  }
  return keys;
}

std::vector<fs::path> json_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code none;
  for (const fs::path& file : fs::directory_iterator(folder, none)) {
    if (file.extension() == ".json") files.push_back(file);
  }
  return files;
}

/// Of two files with one name the longer is kept, which for a support record is the fuller.
void merge_files(const fs::path& from, const fs::path& to) {
  for (const fs::path& file : json_files(from)) {
    const fs::path target = to / file.filename();
    const std::string theirs = read_file(file, limits::kFileBytes);
    const std::string ours = fs::exists(target) ? read_file(target, limits::kFileBytes) : "";
    if (std::pair(theirs.size(), theirs) > std::pair(ours.size(), ours)) write_file(target, theirs);
  }
}

void merge_marks(const fs::path& from, const fs::path& to) {
  const Marks ours = read_marks(to);
  for (const auto& [id, mark] : read_marks(from)) {
    if (!ours.contains(id) || ours.at(id) < mark) write_mark(to, id, mark);
  }
}

}  // namespace

Store sound_store(const fs::path& folder) {
  Store store(folder, Store::Access::kExisting);
  store.database().each("PRAGMA integrity_check(1)", [](const Row& row) {
    if (row.text(0) != "ok") reject("store.sqlite is damaged: {}", compact(row.text(0)));
  });
  store.database().each("SELECT run FROM summaries WHERE NOT json_valid(json)", [](const Row& row) {
    reject("store.sqlite is damaged: the summary of run {} is not JSON", row.text(0));
  });
  for (const EngineHistory& engine : read_history(store, read_marks(folder / "marks.txt"))) {
    for (const Tracked& finding : engine.findings) {
      store.paths(engine.key, finding.id);
      store.files(engine.key, finding.id);
    }
  }
  for (const char* copied : kCopiedFolders) {
    for (const fs::path& file : json_files(folder / copied))
      within(file.c_str(), [&] { read_json(file); });
  }
  return store;
}

void merge_stores(const std::vector<Store>& sources, const Store& target) {
  Database& database = target.database();
  std::vector<Key> keys;
  for (const Store& source : sources) {
    if (fs::equivalent(source.folder(), target.folder())) continue;
    database.attach_as_source(source.database());
    database.transact([&] {
      for (const char* step : kSteps) database.execute(step);
      keys = assign_folders(database);
    });
    database.execute("DETACH source");
    for (const char* folder : kCopiedFolders)
      merge_files(source.folder() / folder, target.folder() / folder);
    Backlog::merge_marks(source.folder(), target.folder());
    merge_marks(source.folder() / "marks.txt", target.folder() / "marks.txt");
  }
  for (const auto& [engine, id] : keys) target.restore(engine, id);
}

}  // namespace gradfuzz
