#include "harness/report/drift_table.h"

#include <fmt/format.h>

#include "harness/report/side_by_side.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

namespace gradfuzz {
namespace {

const char* in_words(const Drift& row) {
  const Deviation gradient = row.gradient.value_or(Deviation());
  if (row.value.is_wrong) return "wrong value";
  if (gradient.is_wrong) return "wrong derivative";
  return std::max(row.value.share(), gradient.share()) > 1 ? "just past the bound" : "rounding";
}

std::string op_of(const Case& c, const Drift& row) {
  const Statement& statement = c.statements[row.statement];
  if (!statement.module.empty()) return statement.op->name + " in " + first_line(statement.module);
  if (!statement.is_control()) return statement.op->name;
  return statement.kind == Statement::Kind::kIf ? "branch" : "loop";
}

Json to_json(const Deviation& deviation) {
  return {{"error", real_to_json(deviation.error)}, {"bound", real_to_json(deviation.bound)}};
}

}  // namespace

std::string drift_table(const Case& c, const std::vector<Drift>& rows) {
  const auto number = [](double x) { return fmt::format("{:.2g}", x); };
  std::vector<std::vector<std::string>> cells{
      {"result", "op", "type", "value error", "bound", "gradient error", "bound", "it is"}};
  for (const Drift& row : rows) {
    cells.push_back({c.name(row.result), op_of(c, row), std::string(name_of(row.dtype)),
                     number(row.value.error), number(row.value.bound),
                     row.gradient ? number(row.gradient->error) : "-",
                     row.gradient ? number(row.gradient->bound) : "-", in_words(row)});
  }
  return aligned(cells);
}

Json drift_to_json(const Case& c, const std::vector<Drift>& rows) {
  Json json = Json::array();
  for (const Drift& row : rows) {
    json.push_back({{"statement", row.statement},
                    {"result", c.name(row.result)},
                    {"dtype", name_of(row.dtype)},
                    {"value", to_json(row.value)},
                    {"gradient", row.gradient ? to_json(*row.gradient) : Json()},
                    {"verdict", in_words(row)}});
  }
  return json;
}

}  // namespace gradfuzz
