#include <fmt/ranges.h>

#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/report/side_by_side.h"
#include "oracles/model/dumps.h"

namespace gradfuzz::cli {
namespace {

struct CompareOptions : OutputOptions {
  std::vector<std::string> paths;
  std::vector<std::string> transposed;
};

using Tensors = std::vector<TensorComparison>;

constexpr size_t kMostNames = 8;

std::string some_of(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kMostNames);
  return fmt::format("{}{}", fmt::join(std::span(names).first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::string types_of(const TensorComparison& row) {
  if (row.first_type == row.second_type) return std::string(name_of(row.first_type));
  return fmt::format("{} and {}", name_of(row.first_type), name_of(row.second_type));
}

std::string table_of(const Tensors& tensors) {
  std::vector<std::vector<std::string>> cells{{"tensor", "type", "error", "bound", "it is"}};
  for (const TensorComparison& row : tensors) {
    cells.push_back({first_line(row.name), types_of(row), fmt::format("{:.2g}", row.error),
                     fmt::format("{:.2g}", row.bound), std::string(name_of(row.result))});
  }
  return aligned(cells);
}

/// The notes of what only follows from the first failure are left out.
std::string findings_in(const Tensors& tensors) {
  std::string text;
  const auto mismatch = std::ranges::find_if(
      tensors, [](const TensorComparison& row) { return row.first_type != row.second_type; });
  if (mismatch != tensors.end())
    text += fmt::format("type mismatch, first in {}: {}\n", mismatch->name, types_of(*mismatch));
  const auto first = std::ranges::find_if(tensors, &TensorComparison::fails);
  for (auto row = tensors.begin(); row != tensors.end(); ++row) {
    if (row > first && row->result != TensorComparison::Result::kTransposed) continue;
    for (const std::string& note : row->notes) text += fmt::format("{}: {}\n", row->name, note);
  }
  if (first != tensors.end())
    return text +
           fmt::format("The first tensor that differs by more than its type explains is {} ({}).\n",
                       first->name, name_of(first->result));
  const bool is_exact = std::ranges::count(tensors, TensorComparison::Result::kEqual,
                                           &TensorComparison::result) == std::ssize(tensors);
  return text + fmt::format("All {} tensors {}.\n", tensors.size(),
                            is_exact ? "are equal" : "agree: every difference is rounding");
}

Json to_json(const DumpComparison& comparison) {
  const std::optional<Defect>& defect = comparison.verdict.defect;
  Json json = {{"first_difference", defect ? Json(defect->message) : Json()},
               {"tensors", Json::array()},
               {"only_in_first", comparison.only_in_first},
               {"only_in_second", comparison.only_in_second}};
  for (const TensorComparison& row : comparison.tensors) {
    json["tensors"].push_back(
        {{"name", row.name},
         {"result", name_of(row.result)},
         {"types", Json::array({name_of(row.first_type), name_of(row.second_type)})},
         {"error", real_to_json(row.error)},
         {"bound", row.bound},
         {"notes", row.notes}});
  }
  return json;
}

ExitStatus compare_dumps(const CompareOptions& options) {
  if (options.paths.size() != 2) throw UsageError("compare takes two files");
  const NamedArrays first = load_arrays(options.paths[0]);
  const DumpComparison comparison =
      compare_arrays(first, load_arrays(options.paths[1]), options.transposed);
  std::string unpaired;
  if (!comparison.only_in_first.empty())
    unpaired +=
        fmt::format("only in {}: {}\n", options.paths[0], some_of(comparison.only_in_first));
  if (!comparison.only_in_second.empty())
    unpaired +=
        fmt::format("only in {}: {}\n", options.paths[1], some_of(comparison.only_in_second));
  if (comparison.verdict.outcome == Outcome::kInconclusive)
    throw UsageError(printable(fmt::format("{} and {} {}\n{}", options.paths[0], options.paths[1],
                                           comparison.verdict.reason, unpaired)));
  print_result(
      options, to_json(comparison),
      printable(table_of(comparison.tensors) + "\n" + unpaired + findings_in(comparison.tensors)));
  return comparison.verdict.defect ? kFound : kFine;
}

}  // namespace

void add_compare(Flags& app) {
  auto [flags, o] =
      app.command("compare", "Find the first tensor that differs between two dumps", compare_dumps);
  flags.arguments("DUMP", o.paths, "The original's dump and the port's, as .npz or safetensors", 2);
  flags.repeated("--transposed", o.transposed,
                 "Names, with * and ?, that the port keeps transposed on purpose", ',');
}

}  // namespace gradfuzz::cli
