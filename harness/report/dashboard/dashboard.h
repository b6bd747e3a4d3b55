#pragma once

#include <filesystem>
#include <set>

#include "harness/store/history.h"
#include "harness/store/store.h"
#include "harness/triage/corpus.h"
#include "ops/format/json.h"

/// A store is boiled down to one JSON object, and every file of a report is made from that.
/// docs/reference/store.md lists its fields.
namespace gradfuzz::dashboard {

struct Digest {
  Json data;
  /// For each of the data's `findings`, what only its own page shows.
  std::vector<Json> details;
};

/// Coverage is that of each engine's last `window` nights.
Digest digest(const Store& store, const Marks& marks, const Corpus& corpus, int64_t window);

/// What these runs, oldest first, compared on the engine. Adds the ops that it names to `ops`.
Json coverage_of(const EngineHistory& engine, const std::vector<Json>& summaries,
                 std::set<std::string>& ops);
/// The rows of the heat map: the op table, and then the others among `ops`, which are a plugin's.
Json op_rows(const std::set<std::string>& ops);

std::string findings_csv(const Json& data);
std::string nights_csv(const Json& data);
std::string coverage_csv(const Json& data);
std::string junit_xml(const Json& data);
std::string markdown_summary(const Json& data);
/// The numbers of new, regressed, fixed and open findings, in one line.
std::string headline(const Json& data);

/// Writes all files, and removes the pages of findings that the store no longer has.
void write_files(const Digest& digest, const std::filesystem::path& folder);

}  // namespace gradfuzz::dashboard
