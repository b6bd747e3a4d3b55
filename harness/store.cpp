#include "harness/store.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/report.h"
#include "ops/json.h"

namespace gradfuzz {

std::optional<std::string> engine_of_finding(const std::filesystem::path& folder) {
  try {
    const auto read_name = [](const Json& engine) { return field(engine, "name", as_string); };
    return field(read_json(folder / "finding.json"), "engine", read_name);
  } catch (const InvalidCase&) {
    return std::nullopt;
  }
}

Store::Store(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_ / "runs", error);
  if (error) throw std::system_error(error, "cannot make the store " + folder_.string());
}

Store::Saved Store::save(const Finding& finding, const EngineInfo& engine,
                         const Reproducer& reproducer) const {
  std::filesystem::path folder = folder_ / "findings" / finding.identity.id();
  // An id does not depend on the engine, and another engine's files must stay as they are.
  if (engine_of_finding(folder).value_or(engine.name) != engine.name)
    folder += "-" + as_file_name(engine.name);
  Saved saved{folder / "case.json", folder / reproducer.file_name, folder / "report.md"};
  Json json = to_json(finding);
  json["engine"] = to_json(engine);
  write_file(saved.case_file, case_to_text(finding.minimized));
  write_file(folder / "original.json", case_to_text(finding.original));
  write_file(folder / "finding.json", pretty(json));
  write_file(saved.report, report(finding, engine));
  write_file(saved.reproducer, reproducer.source);
  return saved;
}

std::filesystem::path Store::save_case(const char* subfolder, const Case& c, uint64_t seed,
                                       uint64_t index) const {
  std::filesystem::path file = folder_ / subfolder / fmt::format("{}-{}.json", seed, index);
  write_file(file, case_to_text(c));
  return file;
}

void Store::save_run(const Json& summary, uint64_t seed) const {
  const std::string name =
      fmt::format("{:%Y%m%dT%H%M%SZ}-{}-{}.json", fmt::gmtime(std::time(nullptr)), seed, getpid());
  write_file(folder_ / "runs" / name, pretty(summary));
}

}  // namespace gradfuzz
