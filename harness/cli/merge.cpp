#include "harness/store/merge.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/store/history.h"

namespace gradfuzz::cli {
namespace {

struct MergeOptions : OutputOptions, StoreOptions {
  std::vector<std::string> paths;
};

ExitStatus merge(const MergeOptions& options) {
  std::vector<Store> sources;
  Json invalid = Json::array();
  for (const std::string& path : options.paths) {
    if (!std::filesystem::exists(path))
      throw UsageError(path + ": is no store: there is no such folder");
    try {
      sources.push_back(sound_store(path));
    } catch (const std::exception& error) {
      // One damaged shard does not keep the others out.
      warn(fmt::format("{} is not merged: {}", path, error.what()));
      invalid.push_back({{"store", path}, {"error", error.what()}});
    }
  }
  if (sources.empty())
    throw UsageError(fmt::format("nothing could be merged of {}", fmt::join(options.paths, ", ")));
  const Store target(options.store_folder());
  merge_stores(sources, target);
  Json engines = Json::array();
  std::string text;
  for (const EngineHistory& engine : read_history(target, read_marks(options.marks_file()))) {
    const Night last = engine.nights.empty() ? Night() : engine.nights.back();
    const int64_t alarms = std::ranges::count_if(engine.findings, [&](const Tracked& one) {
      return engine.alarms(one) && one.variant_of.empty();
    });
    engines.push_back({{"engine", engine.key},
                       {"nights", engine.nights.size()},
                       {"findings", engine.findings.size()},
                       {"last_night",
                        {{"label", last.label},
                         {"cases", last.cases()},
                         {"alarms", alarms},
                         {"unfinished", last.unfinished}}}});
    text += fmt::format(
        "{}: {} nights, {} findings; the last night had {} cases, and {} new or regressed\n",
        engine.key, engine.nights.size(), engine.findings.size(), last.cases(), alarms);
    if (!last.unfinished.empty())
      text += fmt::format("    shards that are absent or unfinished: {}\n",
                          fmt::join(last.unfinished, ", "));
  }
  print_result(options,
               {{"out", target.folder().string()}, {"engines", engines}, {"invalid", invalid}},
               printable(text));
  return invalid.empty() ? kFine : kWrongUsage;
}

}  // namespace

void add_merge(Flags& app) {
  auto [flags, o] = app.command("merge", "Merge stores into --out", merge);
  o.add_out_flag(flags);
  flags.arguments("DIR", o.paths, "The stores to add");
}

}  // namespace gradfuzz::cli
