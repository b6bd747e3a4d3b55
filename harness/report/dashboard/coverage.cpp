#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "generators/search/corners.h"
#include "harness/campaign/op_coverage.h"
#include "harness/report/dashboard/dashboard.h"

namespace gradfuzz::dashboard {
namespace {

constexpr std::array<const char*, 6> kTypes = {"f64", "f32", "f16", "bf16", "c128", "c64"};
constexpr std::array<const char*, kMostOrder> kOrders = {"order 1", "order 2", "order 3"};
/// The corners that many ops share, for which a count of ops says something.
constexpr std::array<const char*, 5> kContexts = {"in a branch", "in a loop", "in place",
                                                  "through a view", "a strided operand"};

struct Cell {
  int64_t calls = 0;
  uint64_t corners = 0;
  std::vector<std::string> findings;
};

struct Row {
  std::array<std::array<Cell, kOrders.size()>, kTypes.size()> cells;
  std::set<std::string> lacks;
  std::array<int64_t, kSizeClasses.size()> sizes{};
  std::set<std::string> layouts;
  int64_t threaded = 0;

  const char* state(size_t type, size_t order) const {
    const Cell& cell = cells.at(type).at(order);
    if (!cell.findings.empty()) return "failing";
    if (cell.calls > 0) return "passing";
    return lacks.contains(kTypes.at(type)) || lacks.contains(kOrders.at(order)) ? "unsupported"
                                                                                : "untested";
  }
  bool has(std::string_view wanted, size_t order) const {
    for (size_t type = 0; type < kTypes.size(); ++type) {
      if (state(type, order) == wanted) return true;
    }
    return false;
  }
  /// Over all types.
  const char* state(size_t order) const {
    for (const char* wanted : {"failing", "passing", "untested"}) {
      if (has(wanted, order)) return wanted;
    }
    return "unsupported";
  }
  uint64_t corners() const {
    uint64_t met = 0;
    for (const auto& orders : cells) met |= orders[0].corners | orders[1].corners;
    return met;
  }
};

using Rows = std::map<std::string, Row>;

/// A run that was killed early has left only part of a summary.
const Json& part(const Json& object, const char* name) {
  static const Json kNothing = Json::object();
  return object.contains(name) ? object[name] : kNothing;
}

template <class Visit>
void for_each_cell(const Json& table, Rows& rows, Visit&& visit) {
  for (const auto& [op, types] : table.items()) {
    Row& row = rows[op];
    for (size_t type = 0; type < kTypes.size(); ++type) {
      const Json& orders = part(types, kTypes.at(type));
      for (size_t order = 0; order < std::min(orders.size(), kOrders.size()); ++order)
        visit(row.cells.at(type).at(order), orders.at(order));
    }
  }
}

void add_run(const Json& coverage, Rows& rows) {
  for_each_cell(part(coverage, "ops"), rows,
                [](Cell& cell, const Json& calls) { cell.calls += as_integer(calls); });
  for (const auto& [op, types] : part(coverage, "third_order").items()) {
    for (size_t type = 0; type < kTypes.size(); ++type)
      rows[op].cells.at(type)[2].calls += types.value(kTypes.at(type), int64_t{0});
  }
  for_each_cell(part(coverage, "corners"), rows, [](Cell& cell, const Json& mask) {
    const std::string& digits = as_string(mask);
    uint64_t met = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), met, 16);
    cell.corners |= met;
  });
  for (const auto& [op, sizes] : part(coverage, "sizes").items()) {
    for (size_t i = 0; i < std::min(sizes.size(), kSizeClasses.size()); ++i)
      rows[op].sizes.at(i) += as_integer(sizes.at(i));
  }
  for (const auto& [op, layouts] : part(coverage, "layouts").items())
    rows[op].layouts.merge(layouts.get<std::set<std::string>>());
  for (const auto& [op, calls] : part(coverage, "threaded").items())
    rows[op].threaded += as_integer(calls);
  for (const auto& [op, lacks] : part(coverage, "lacks").items())
    rows[op].lacks = lacks.get<std::set<std::string>>();
}

void add_finding(const Tracked& finding, Rows& rows) {
  const std::vector<std::string>& triggers = finding.identity.triggers;
  const std::optional<Mode> mode =
      triggers.empty() ? std::nullopt : enum_named<Mode>(triggers[0], kModeCount);
  const bool is_second = finding.identity.kind == Defect::Kind::kWrongSecondDerivative;
  const int order = order_of(mode.value_or(is_second ? Mode::kReverseOverReverse : Mode::kReverse));
  std::vector<size_t> types;
  for (size_t type = 0; type < kTypes.size(); ++type) {
    if (std::ranges::count(triggers, kTypes.at(type)) > 0) types.push_back(type);
  }
  // The reducer widens what it can, so a finding that names no type shows in float64.
  if (types.empty()) types.push_back(0);
  for (const std::string& op : finding.identity.culprits) {
    for (const size_t type : types)
      rows[op].cells.at(type).at(order - 1).findings.push_back(finding.id);
  }
}

Json cells_to_json(const Row& row) {
  Json types = Json::object();
  for (size_t type = 0; type < kTypes.size(); ++type) {
    for (size_t order = 0; order < kOrders.size(); ++order) {
      const Cell& cell = row.cells.at(type).at(order);
      Json json = {{"state", row.state(type, order)}};
      if (cell.calls > 0) json["calls"] = cell.calls;
      if (cell.corners != 0) json["corners"] = fmt::format("{:x}", cell.corners);
      if (!cell.findings.empty()) json["findings"] = cell.findings;
      types[kTypes.at(type)].push_back(std::move(json));
    }
  }
  return types;
}

Json ops_by_state(const Rows& rows, size_t order) {
  std::map<std::string, int64_t> counts{
      {"failing", 0}, {"passing", 0}, {"unsupported", 0}, {"untested", 0}};
  for (const auto& item : rows) ++counts[item.second.state(order)];
  return counts;
}

/// For each context, the compared ops that have met it, and those that have it as a corner.
Json contexts_of(const Rows& rows) {
  std::array<std::array<int64_t, 2>, kContexts.size()> counts{};
  for (const auto& [name, row] : rows) {
    const Op* op = find_op(name);
    if (op == nullptr || row.corners() == 0) continue;
    const std::vector<std::string> names = corner_names(*op);
    for (size_t i = 0; i < kContexts.size(); ++i) {
      const auto found = std::ranges::find(names, kContexts.at(i));
      if (found == names.end()) continue;
      counts.at(i)[0] += static_cast<int64_t>(row.corners() >> (found - names.begin()) & 1);
      ++counts.at(i)[1];
    }
  }
  Json json = Json::object();
  for (size_t i = 0; i < kContexts.size(); ++i) json[kContexts.at(i)] = counts.at(i);
  return json;
}

Json types_compared(const Rows& rows) {
  Json names = Json::array();
  for (size_t type = 0; type < kTypes.size(); ++type) {
    const auto has_calls = [&](const auto& item) {
      return item.second.cells.at(type)[0].calls > 0;
    };
    if (std::ranges::any_of(rows, has_calls)) names.push_back(kTypes.at(type));
  }
  return names;
}

Json summed(const std::vector<Json>& summaries, const char* table) {
  std::map<std::string, int64_t> counts;
  for (const Json& summary : summaries) {
    for (const auto& [name, count] : part(summary, table).items())
      counts[name] += as_integer(count);
  }
  return counts;
}

Json shares_of(const std::vector<Json>& summaries, int64_t cases) {
  Json shares = Json::object();
  for (const Json& summary : summaries) {
    const double weight =
        summary.value("cases", 0.0) / static_cast<double>(std::max<int64_t>(cases, 1));
    for (const auto& [name, share] : part(summary, "shares").items())
      shares[name] = shares.value(name, 0.0) + weight * as_real(share);
  }
  return shares;
}

Json kinks_of(const std::vector<Json>& summaries) {
  // As text, since NaN is a slope too and has no order.
  std::map<std::string, const Json*> distinct;
  for (const Json& summary : summaries) {
    for (const Json& kink : part(summary, "kinks")) distinct.emplace(compact(kink), &kink);
  }
  Json kinks = Json::array();
  for (const auto& item : distinct) kinks.push_back(*item.second);
  return kinks;
}

}  // namespace

Json coverage_of(const EngineHistory& engine, const std::vector<Json>& summaries,
                 std::set<std::string>& ops) {
  Rows rows;
  for (const Op& op : op_table()) rows[op.name];
  int64_t cases = 0;
  for (const Json& summary : summaries) {
    add_run(part(summary, "coverage"), rows);
    cases += summary.value("cases", int64_t{0});
  }
  for (const Tracked& finding : engine.findings) {
    if (finding.status() != FindingStatus::kFixed) add_finding(finding, rows);
  }
  Json cells = Json::object();
  Json reach = Json::object();
  for (const auto& [op, row] : rows) {
    ops.insert(op);
    cells[op] = cells_to_json(row);
    if (std::ranges::max(row.sizes) > 0)
      reach[op] = {{"sizes", row.sizes}, {"layouts", row.layouts}, {"threaded", row.threaded}};
  }
  return {{"cases", cases},
          {"types", types_compared(rows)},
          {"orders",
           Json::array({ops_by_state(rows, 0), ops_by_state(rows, 1), ops_by_state(rows, 2)})},
          {"shares", shares_of(summaries, cases)},
          {"contexts", contexts_of(rows)},
          {"inconclusive_reasons", summed(summaries, "inconclusive_reasons")},
          {"unsupported_reasons", summed(summaries, "unsupported_reasons")},
          {"kinks", kinks_of(summaries)},
          {"size_classes", kSizeClasses},
          {"reach", std::move(reach)},
          {"cells", std::move(cells)}};
}

Json op_rows(const std::set<std::string>& ops) {
  Json rows = Json::array();
  for (const Op& op : op_table())
    rows.push_back({{"name", op.name}, {"family", op.family}, {"corners", corner_names(op)}});
  for (const std::string& name : ops) {
    if (find_op(name) == nullptr)
      rows.push_back({{"name", name}, {"family", "plugin"}, {"corners", Json::array()}});
  }
  return rows;
}

}  // namespace gradfuzz::dashboard
