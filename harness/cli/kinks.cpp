#include <fmt/ranges.h>

#include "engines/process/installation.h"
#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/report/side_by_side.h"
#include "harness/store/files.h"

namespace gradfuzz::cli {
namespace {

struct KinksOptions : OutputOptions, EngineOptions {};

/// The elements of all results of the first query, or nothing if the engine gave no answer.
std::optional<std::vector<double>> slopes_of(Engine& engine, const Case& c) {
  const Given given = given_by(engine, c);
  const Trace trace(c);
  std::vector<double> slopes;
  for (const ValueId id : c.queries.at(0).results) {
    const auto found = given.find(c.name(id));
    if (found == given.end()) return std::nullopt;
    const Array array = found->second.value_or(Array::filled(DType::kF64, trace.like(id).shape, 0));
    slopes.insert(slopes.end(), array.data.begin(), array.data.end());
  }
  return slopes;
}

ExitStatus list_kinks(const KinksOptions& options) {
  std::vector<Case> cases;
  for (const auto& file : case_files({share_folder() / "corpus" / "kinks"}))
    cases.push_back(load_case(file));
  std::vector<std::vector<std::string>> rows{{"gradient of"}};
  Json json = {{"engines", Json::array()}, {"kinks", Json::array()}};
  for (const Case& c : cases) {
    rows.push_back({c.title});
    json["kinks"].push_back({{"title", c.title}, {"slopes", Json::object()}});
  }
  for (const EngineChoice& choice : options.engine_choices()) {
    const std::unique_ptr<Engine> engine = make_engine(choice);
    const std::string& name = engine->info().name;
    json["engines"].push_back(to_json(engine->info()));
    rows[0].push_back(name);
    for (size_t i = 0; i < cases.size(); ++i) {
      std::vector<std::string> numbers;
      for (const double slope : slopes_of(*engine, cases[i]).value_or(std::vector<double>())) {
        numbers.push_back(std::isnan(slope) ? "nan" : fmt::format("{:.4g}", slope + 0.0));
        json["kinks"][i]["slopes"][name].push_back(real_to_json(slope + 0.0));
      }
      rows[i + 1].push_back(numbers.empty() ? "-" : fmt::format("{}", fmt::join(numbers, ", ")));
    }
  }
  print_result(options, json, aligned(rows));
  return kFine;
}

}  // namespace

void add_kinks(Flags& app) {
  auto [flags, o] =
      app.command("kinks", "Show the slope that each engine chooses on each kink", list_kinks);
  o.add_engine_flags(flags);
}

}  // namespace gradfuzz::cli
