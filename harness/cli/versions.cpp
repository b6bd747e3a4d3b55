#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/report/side_by_side.h"
#include "harness/store/files.h"
#include "harness/triage/recurrence.h"

namespace gradfuzz::cli {
namespace {

struct VersionsOptions : OutputOptions, EngineOptions, StoreOptions {
  std::vector<std::string> paths;
};

namespace fs = std::filesystem;

/// The case file that the argument names, by itself or through the store.
fs::path case_file_of(const VersionsOptions& options) {
  const std::string& given = options.paths[0];
  if (fs::exists(given) || !is_finding_id(given)) return single_case_file(given);
  const Store store(options.store_folder(), Store::Access::kExisting);
  std::string key;
  for (const EngineHistory& engine : read_history(store, {})) {
    const bool has_it = std::ranges::count(engine.findings, given, &Tracked::id) > 0;
    if (has_it && (key.empty() || engine.key == options.engine)) key = engine.key;
  }
  if (key.empty())
    throw UsageError(fmt::format("the store {} has no finding {}", options.store_folder(), given));
  return store.restore(key, given).case_file;
}

ExitStatus versions(const VersionsOptions& options) {
  const fs::path file = case_file_of(options);
  const fs::path folder = file.parent_path();
  CaseSequence sequence{.last = load_case(file)};
  Defect::Kind kind = Defect::Kind::kWrongDerivative;
  EngineOptions own = options;
  if (const std::optional<std::string> engine =
          file.filename() == "case.json" ? engine_of_finding(folder) : std::nullopt) {
    if (own.engine.empty()) own.engine = *engine;
    kind = identity_from_json(read_json(folder / "finding.json")).kind;
    std::error_code none;
    if (!fs::is_empty(folder / "earlier", none) && !none) {
      for (const fs::path& earlier : case_files({folder / "earlier"}))
        sequence.earlier.push_back(load_case(earlier));
    }
  }
  if (options.pythons.empty())
    throw UsageError("--python: give it once for each interpreter to try");

  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{{"version", "the case", "interpreter"}};
  std::optional<Result> worst;
  for (const std::string& python : options.pythons) {
    own.pythons = {python};
    const Runner runner(own.engine_choice());
    Json entry = {{"python", python}, {"version", "-"}, {"result", "cannot start"}};
    try {
      entry["version"] = runner.engine().info().version;
      const std::optional<Replay> replayed = replay(runner, sequence, kind, false);
      entry["result"] = replayed ? name_of(replayed->result) : "cannot be judged";
      if (replayed) worst = std::max(worst.value_or(Result::kPasses), replayed->result);
    } catch (const EngineUnavailable& error) {
      entry["reason"] = error.what();
      warn(error.what());
    }
    rows.push_back({as_string(entry["version"]), as_string(entry["result"]), python});
    listed.push_back(std::move(entry));
  }
  print_result(options, {{"case", file.string()}, {"engine", own.engine}, {"versions", listed}},
               printable(aligned(rows)));
  if (!worst) return give_up(kNothingCompared);
  return worst == Result::kPasses ? kFine : kFound;
}

}  // namespace

void add_versions(Flags& app) {
  auto [flags, o] =
      app.command("versions", "Say with which of several --python a finding occurs", versions);
  o.add_engine_flags(flags);
  o.add_out_flag(flags);
  flags.arguments("FINDING", o.paths, "An id in the store, a finding's folder, or a case file", 1);
}

}  // namespace gradfuzz::cli
