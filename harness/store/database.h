#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace gradfuzz {

/// A store's SQLite file, brought to the current schema as it is opened. Values reach SQL only as
/// parameters. An error is a std::runtime_error with the file's name, or an InvalidCase if the file
/// is no store that this gradfuzz can read.
class Database {
 public:
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    double real(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  /// A reader migrates a private copy of an older file, which may be one that it cannot write.
  Database(std::filesystem::path file, bool only_reads);

  template <class... Values>
  void each(const char* sql, const std::function<void(const Row&)>& visit,
            const Values&... values) {
    const std::scoped_lock lock(mutex_);
    const Prepared statement = prepare(sql);
    [[maybe_unused]] int position = 0;
    (bind(statement.get(), ++position, values), ...);
    while (step(statement.get())) visit(Row(statement.get()));
  }

  template <class... Values>
  void execute(const char* sql, const Values&... values) {
    each(sql, [](const Row&) {}, values...);
  }

  /// Does all of it or none, while no other thread or process writes. It may be nested.
  void transact(const std::function<void()>& work) { within("BEGIN IMMEDIATE", work); }
  /// Lets all of it see one state.
  void snapshot(const std::function<void()>& work) { within("BEGIN", work); }

  /// Attaches a copy of the other, in the current schema, under the name `source`.
  void attach_as_source(const Database& other);

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void check(int code) const;
  void migrate(bool in_a_copy);
  void go_on_in_a_copy();
  void fill(const char* schema, sqlite3* from);
  void within(const char* begin, const std::function<void()>& work);
  Prepared prepare(const char* sql);
  bool step(sqlite3_stmt* statement);
  void bind(sqlite3_stmt* statement, int position, std::string_view text);
  void bind(sqlite3_stmt* statement, int position, double real);
  void bind(sqlite3_stmt* statement, int position, int64_t integer);
  void bind(sqlite3_stmt* statement, int position, uint64_t integer) {
    bind(statement, position, static_cast<int64_t>(integer));
  }

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::recursive_mutex mutex_;
};

/// Milliseconds since 1970, as the tables hold times.
int64_t now_in_milliseconds();

}  // namespace gradfuzz
