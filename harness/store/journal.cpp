#include "harness/store/journal.h"

#include <fmt/chrono.h>

#include <random>

#include "harness/store/database.h"
#include "harness/store/files.h"
#include "ops/format/json.h"

namespace gradfuzz {
namespace {

using Row = Database::Row;

constexpr double kForever = 1e18;
/// A run that is taken up later than this goes on with its cases, but in a night of its own.
constexpr int64_t kSameNight = int64_t{12} * 3600 * 1000;

std::string default_night(const std::string& run, uint64_t seed, const Shard& shard) {
  const std::tm now = fmt::gmtime(std::time(nullptr));
  if (shard.count > 1) return fmt::format("{:%F} seed {} in {} shards", now, seed, shard.count);
  return fmt::format("{:%F %H:%M} {}", now, run.substr(0, 6));
}

std::filesystem::path resume_file_of(const Store& store, const std::string& run) {
  return store.folder() / "running" / as_file_name(run);
}

}  // namespace

Journal::Journal(const Store& store, const EngineInfo& engine, const Order& order,
                 uint64_t value_sets)
    : store_(store),
      engine_(key_of(engine)),
      night_(order.night),
      last_case_(order.cases.value_or(INT64_MAX)),
      seconds_(order.seconds.value_or(kForever)) {
  std::random_device entropy;
  id_ = fmt::format("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
  const std::string recipe = fmt::format("{} {} {}", engine.version, value_sets, order.recipe);
  const std::string budget = fmt::format("{} {}", last_case_, seconds_);
  Database& database = store.database();
  std::string earlier;
  database.transact([&] {
    database.each(
        "SELECT coalesce(max(seed), 0) FROM runs WHERE engine = ? AND shard = ? AND shards = ?",
        [&](const Row& row) { seed_ = order.seed.value_or(row.integer(0) % INT64_MAX + 1); },
        engine_, order.shard.index, order.shard.count);
    const Place start = take_up(order, recipe, budget, value_sets, earlier);
    if (night_.empty()) night_ = default_night(id_, seed_, order.shard);
    resume_point_ = std::make_unique<ResumePoint>(resume_file_of(store, id_), start, order.jobs);
    // Its start is after that of any run here, even if the clock was set back.
    database.execute(
        "INSERT INTO runs (id, engine, version, night, recipe, budget, seed, shard, shards, "
        "started, updated, "
        "next_program, last_case, seconds_left) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, "
        "max(?10, (SELECT coalesce(max(started), 0) + 1 FROM runs WHERE engine = ?2)), ?10, ?11, "
        "?12, ?13)",
        id_, engine_, engine.version, night_, recipe, budget, seed_, order.shard.index,
        order.shard.count, now_in_milliseconds(), start.next, last_case_, seconds_);
  });
  std::error_code ignored;
  if (resumes_) std::filesystem::remove(resume_file_of(store, earlier), ignored);
}

Place Journal::take_up(const Order& order, const std::string& recipe, const std::string& budget,
                       uint64_t value_sets, std::string& earlier) {
  Place start;
  const auto consider = [&](const Row& run) {
    const std::filesystem::path resume_point = resume_file_of(store_, run.text(0));
    if (resumes_ || run.integer(1) != 0 || ResumePoint::is_live(resume_point)) return;
    resumes_ = true;
    earlier = run.text(0);
    seed_ = run.integer(2);
    start = ResumePoint::read(resume_point).value_or(Place());
    start.next = std::max<uint64_t>(start.next, run.integer(3));
    const bool same_night = night_.empty() ? now_in_milliseconds() - run.integer(4) < kSameNight
                                           : night_ == run.text(5);
    if (same_night) night_ = run.text(5);
    if (same_night && budget == run.text(6)) {
      last_case_ = run.integer(7);
      seconds_ = run.real(8);
    } else if (order.cases) {
      last_case_ = std::min<uint64_t>(last_case_ + (start.next - start.pending.size()) * value_sets,
                                      INT64_MAX);
    }
  };
  // The last run of each seed. SQLite takes the other columns from the row that has the maximum.
  store_.database().each(
      "SELECT id, finished, seed, next_program, updated, night, budget, last_case, seconds_left, "
      "max(started) "
      "FROM runs WHERE engine = ?1 AND recipe = ?2 AND shard = ?3 AND shards = ?4 AND ?5 IN (seed, "
      "-1) "
      "GROUP BY seed ORDER BY 10 DESC",
      consider, engine_, recipe, order.shard.index, order.shard.count,
      order.seed.value_or(UINT64_MAX));
  return start;
}

void Journal::write_occurrence(const Occurrence& occurrence) {
  store_.database().execute("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)", id_,
                            occurrence.finding.identity.id(), name_of(occurrence.result),
                            occurrence.hits, name_of(occurrence.novelty), occurrence.entry,
                            occurrence.form_of);
}

Store::Saved Journal::note(const Occurrence& occurrence, const Files& files) {
  const Identity& identity = occurrence.finding.identity;
  Store::Saved saved;
  store_.database().transact([&] {
    write_occurrence(occurrence);
    // A merge takes a run's sightings only with a later revision of it.
    store_.database().execute("UPDATE runs SET revision = revision + 1 WHERE id = ?", id_);
    saved = files.empty() ? store_.restore(engine_, identity.id())
                          : store_.save(engine_, identity, files);
  });
  return saved;
}

void Journal::checkpoint(const Summary& summary, double spent, bool finished) {
  Database& database = store_.database();
  const uint64_t next = resume_point_->next();
  const auto& [passed, failed, inconclusive, unsupported] = summary.outcomes;
  database.transact([&] {
    database.execute(
        "UPDATE runs SET revision = revision + 1, updated = ?, finished = ?, next_program = ?, "
        "seconds_left = ?, "
        "seconds = ?, passed = ?, failed = ?, inconclusive = ?, unsupported = ?, compared = ?, "
        "first_order_ops = ?, second_order_ops = ?, combinations = ? WHERE id = ?",
        now_in_milliseconds(), int64_t{finished ? 1 : 0}, next, seconds_ - spent, summary.seconds,
        passed, failed, inconclusive, unsupported, summary.compared(), summary.coverage.ops(0),
        summary.coverage.ops(1), summary.coverage.combinations(), id_);
    database.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?)", id_,
                     compact(counts_to_json(summary)));
    for (const auto& item : summary.findings) {
      if (item.second.is_saved()) write_occurrence(item.second);
    }
  });
  resume_point_->note_recorded(next);
}

}  // namespace gradfuzz
