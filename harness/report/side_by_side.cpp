#include "harness/report/side_by_side.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "oracles/rounding/bounds.h"
#include "oracles/rounding/deviation.h"

namespace gradfuzz {
namespace {

constexpr size_t kRowsPerTensor = 6;

ValueIds answers_of(const Case& c) {
  ValueIds ids = c.outputs;
  for (const Query& query : c.queries)
    ids.insert(ids.end(), query.results.begin(), query.results.end());
  return ids;
}

std::string number(double value) {
  return std::isnan(value) ? "nan" : fmt::format("{:.12g}", value + 0.0);
}

Json reals(const std::vector<double>& values) {
  Json json = Json::array();
  for (const double value : values) json.push_back(real_to_json(value));
  return json;
}

/// Ends in `*` if the element is outside the bound of the right one.
std::string cell(const Given& given, const std::string& name, const Shape& shape, size_t element,
                 Ball right) {
  const auto found = given.find(name);
  if (found == given.end()) return "-";
  const std::optional<Array>& array = found->second;
  if (array && array->shape != shape) return "shape " + to_text(array->shape) + " *";
  const double value = array ? array->data[element] : 0;
  return (array ? number(value) : "none") + (agrees(value, right) ? "" : " *");
}

}  // namespace

Given given_by(Engine& engine, const Case& c) {
  const Case run = fitted(c, engine.info());
  Given given;
  if (!lacking(run, engine.info()).empty()) return given;
  const Reply reply = engine.run(run);
  if (reply.status != Status::kOk) return given;
  for (size_t i = 0; i < c.outputs.size(); ++i) given[c.name(c.outputs[i])] = reply.outputs[i];
  for (size_t q = 0; q < reply.queries.size() && reply.queries[q].status == Status::kOk; ++q) {
    for (size_t i = 0; i < run.queries[q].results.size(); ++i)
      given[c.name(run.queries[q].results[i])] = reply.queries[q].results[i];
  }
  return given;
}

std::string side_by_side(const Case& c, const std::vector<Column>& columns) {
  const Trace trace(c);
  const Exact exact(trace);
  Bounds bounds(trace, exact);
  bounds.refine();
  std::vector<std::vector<std::string>> rows{{"", "reference"}};
  for (const Column& column : columns) rows[0].push_back(column.engine);
  for (const ValueId id : answers_of(c)) {
    const Shape& shape = trace.like(id).shape;
    const std::vector<Ball> right = bounds.of(id);
    std::vector<std::vector<std::string>> own;
    for (size_t i = 0; i < right.size(); ++i) {
      own.push_back({trace.name_of_number(id, static_cast<int64_t>(i)),
                     number(right[i].value) +
                         (is_sharp(right[i]) ? "" : fmt::format(" +- {:.3g}", right[i].error))});
      for (const Column& column : columns)
        own.back().push_back(cell(column.given, c.name(id), shape, i, right[i]));
    }
    if (own.size() > kRowsPerTensor) {
      std::ranges::stable_partition(own, [](const std::vector<std::string>& row) {
        return std::ranges::any_of(row,
                                   [](const std::string& text) { return text.ends_with('*'); });
      });
      const size_t hidden = own.size() - kRowsPerTensor;
      own.resize(kRowsPerTensor);
      own.push_back({fmt::format("({} more)", hidden)});
    }
    rows.insert(rows.end(), own.begin(), own.end());
  }
  return aligned(rows);
}

Json side_by_side_json(const Case& c, const std::vector<Column>& columns) {
  const Trace trace(c);
  const Exact exact(trace);
  Json tensors = Json::array();
  for (const ValueId id : answers_of(c)) {
    std::vector<double> right;
    for (const Ball element : exact.elements(id)) right.push_back(element.value);
    Json engines = Json::object();
    for (const Column& column : columns) {
      const auto found = column.given.find(c.name(id));
      if (found == column.given.end()) continue;
      const std::optional<Array>& array = found->second;
      engines[column.engine] = array ? reals(array->data) : Json();
    }
    tensors.push_back({{"name", c.name(id)},
                       {"shape", trace.like(id).shape},
                       {"reference", reals(right)},
                       {"engines", engines}});
  }
  return tensors;
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace gradfuzz
