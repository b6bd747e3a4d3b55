#include "harness/store/database.h"

#include <sqlite3.h>

#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

constexpr int64_t kApplication = 0x47465A53;  // GFZS
constexpr int kBusyMilliseconds = 600'000;

/// Each takes the schema from one version to the next. One that was released must never change.
constexpr std::array kMigrations = {
    R"sql(
CREATE TABLE runs (
  id TEXT PRIMARY KEY, engine TEXT NOT NULL, version TEXT NOT NULL, night TEXT NOT NULL,
  recipe TEXT NOT NULL, budget TEXT NOT NULL,
  seed INTEGER NOT NULL, shard INTEGER NOT NULL, shards INTEGER NOT NULL,
  started INTEGER NOT NULL, updated INTEGER NOT NULL,
  revision INTEGER NOT NULL DEFAULT 0, finished INTEGER NOT NULL DEFAULT 0,
  next_program INTEGER NOT NULL, last_case INTEGER NOT NULL, seconds_left REAL NOT NULL,
  seconds REAL NOT NULL DEFAULT 0, passed INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0, inconclusive INTEGER NOT NULL DEFAULT 0,
  unsupported INTEGER NOT NULL DEFAULT 0, compared INTEGER NOT NULL DEFAULT 0,
  first_order_ops INTEGER NOT NULL DEFAULT 0, second_order_ops INTEGER NOT NULL DEFAULT 0,
  combinations INTEGER NOT NULL DEFAULT 0);
CREATE INDEX runs_by_engine ON runs (engine, started);
CREATE TABLE summaries (run TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE findings (
  engine TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL, folder TEXT NOT NULL,
  first_saved INTEGER NOT NULL, saved INTEGER NOT NULL, digest TEXT NOT NULL,
  PRIMARY KEY (engine, id));
CREATE TABLE files (
  engine TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, content TEXT NOT NULL,
  PRIMARY KEY (engine, id, name));
CREATE TABLE sightings (
  run TEXT NOT NULL, id TEXT NOT NULL, result TEXT NOT NULL, hits INTEGER NOT NULL,
  novelty TEXT NOT NULL, entry TEXT NOT NULL,
  PRIMARY KEY (run, id)) WITHOUT ROWID;
)sql",
    // It is null in the rows of version 1, whose findings were grouped by their names.
    "ALTER TABLE sightings ADD COLUMN form_of TEXT"};

}  // namespace

int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}
double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* start = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return start == nullptr ? "" : std::string(start, sqlite3_column_bytes(statement_, column));
}

Database::Database(std::filesystem::path file, bool only_reads)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(std::filesystem::absolute(file_).c_str(), &opened);
  connection_.reset(opened);
  check(code);
  // The journal stays the default one, as a write-ahead log does not work on a network's disk.
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
  migrate(only_reads);
}

void Database::go_on_in_a_copy() {
  // SQLite takes an empty name for a temporary database.
  sqlite3* opened = nullptr;
  const int code = sqlite3_open("", &opened);
  const auto original = std::exchange(connection_, {opened, sqlite3_close});
  check(code);
  fill("main", original.get());
}

void Database::attach_as_source(const Database& other) {
  execute("ATTACH '' AS source");
  fill("source", other.connection_.get());
}

void Database::fill(const char* schema, sqlite3* from) {
  sqlite3_backup* backup = sqlite3_backup_init(connection_.get(), schema, from, "main");
  if (backup == nullptr) check(sqlite3_errcode(connection_.get()));
  const int code = sqlite3_backup_step(backup, -1);
  check(sqlite3_backup_finish(backup));
  if (code != SQLITE_DONE) check(code);
}

void Database::migrate(bool in_a_copy) {
  const auto read = [&](const char* sql) {
    int64_t value = 0;
    each(sql, [&](const Row& row) { value = row.integer(0); });
    return value;
  };
  const auto version = [&] {
    const int64_t found = read("PRAGMA user_version");
    if (read("PRAGMA application_id") != kApplication &&
        (found != 0 || read("SELECT count(*) FROM sqlite_master") != 0))
      throw InvalidCase("is the database of another program", file_.string());
    if (found < 0 || found > std::ssize(kMigrations)) {
      throw InvalidCase(
          fmt::format("has schema version {}, and this gradfuzz reads up to {}; use a newer one",
                      found, kMigrations.size()),
          file_.string());
    }
    return found;
  };
  bool is_current = false;
  snapshot([&] { is_current = version() == std::ssize(kMigrations); });
  if (is_current) return;
  if (in_a_copy) go_on_in_a_copy();
  transact([&] {
    for (const char* step : std::span(kMigrations).subspan(version()))
      check(sqlite3_exec(connection_.get(), step, nullptr, nullptr, nullptr));
    execute(fmt::format("PRAGMA user_version = {}", kMigrations.size()).c_str());
    execute(fmt::format("PRAGMA application_id = {}", kApplication).c_str());
  });
}

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  const std::string cause = sqlite3_errmsg(connection_.get());
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT) throw InvalidCase(cause, file_.string());
  throw std::runtime_error(fmt::format("{}: {}", file_.string(), cause));
}

void Database::within(const char* begin, const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  if (sqlite3_get_autocommit(connection_.get()) == 0) return work();
  execute(begin);
  try {
    work();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

Database::Prepared Database::prepare(const char* sql) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  return {statement, sqlite3_finalize};
}

bool Database::step(sqlite3_stmt* statement) {
  const int code = sqlite3_step(statement);
  if (code != SQLITE_ROW && code != SQLITE_DONE) check(code);
  return code == SQLITE_ROW;
}

void Database::bind(sqlite3_stmt* statement, int position, std::string_view text) {
  // A null pointer would be NULL. The caller's text outlives the statement.
  check(sqlite3_bind_text64(statement, position, text.empty() ? "" : text.data(), text.size(),
                            SQLITE_STATIC, SQLITE_UTF8));
}

void Database::bind(sqlite3_stmt* statement, int position, double real) {
  check(sqlite3_bind_double(statement, position, real));
}

void Database::bind(sqlite3_stmt* statement, int position, int64_t integer) {
  check(sqlite3_bind_int64(statement, position, integer));
}

int64_t now_in_milliseconds() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace gradfuzz
