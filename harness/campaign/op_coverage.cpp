#include "harness/campaign/op_coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "generators/search/corners.h"
#include "ops/format/json.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {

void OpCoverage::expect(const Policy& policy) {
  coverage_.emplace();
  has_layouts_ = policy.all_layouts;
  ops_.resize(policy.ops.size());
  for (size_t i = 0; i < ops_.size(); ++i) {
    const OpPolicy& op = policy.ops[i];
    const Modes drawn = op.modes.in_any(policy.dtypes);
    // Where the drawn types lack the op altogether, it is they that are lacking, and no order.
    const Modes modes = drawn != 0 ? drawn : op.modes.in_any();
    for (int order = 1; order <= kMostOrder; ++order) {
      const int of_order = (1 << mode_count(order)) - (1 << mode_count(order - 1));
      if ((modes & of_order) == 0) ops_[i].lacks.push_back(fmt::format("order {}", order));
      ops_[i].expected.at(order - 1) = op.weight > 0 && (drawn & of_order) != 0;
    }
    for (const DType dtype : kFloatingTypes) {
      if (op.modes[dtype] == 0 && modes != 0) ops_[i].lacks.emplace_back(name_of(dtype));
    }
  }
}

void OpCoverage::add(const std::vector<Point>& points) {
  coverage_->add(points);
  for (const Point& point : points) {
    Counts& counts = ops_[point.op->index];
    const uint64_t corners = corners_met(point);
    ++counts.sizes.at(std::ranges::upper_bound(kSizeClasses, point.elements) -
                      kSizeClasses.begin() - 1);
    counts.layouts |= has_layouts_ ? point.layouts : 1;
    counts.threaded += point.is_threaded ? 1 : 0;
    for (int order = 0; order < order_of(point.mode); ++order) {
      ++counts.calls.at(order).at(static_cast<size_t>(point.dtype));
      counts.corners.at(order).at(static_cast<size_t>(point.dtype)) |= corners;
    }
  }
}

void OpCoverage::note_compared(const Case& c) {
  if (has_met_a_drawn_op_) return;
  const auto is_drawn = [&](const Op& op) { return std::ranges::max(ops_[op.index].expected); };
  const auto is_of_plugin = [&](const Op& op) { return is_drawn(op) && plugin_of(op) != nullptr; };
  // A run with a plugin is made for that plugin's ops.
  const bool has_plugin = std::ranges::any_of(op_table(), is_of_plugin);
  for_each_statement(c.statements, [&](const Statement& call) {
    has_met_a_drawn_op_ |=
        !call.is_control() && (has_plugin ? is_of_plugin(*call.op) : is_drawn(*call.op));
  });
}

std::vector<std::string> OpCoverage::never_compared(int order) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < ops_.size(); ++i) {
    if (ops_[i].expected.at(order) && std::ranges::max(ops_[i].calls.at(order)) == 0)
      names.push_back(op_table()[i].name);
  }
  return names;
}

int64_t OpCoverage::ops(int order) const {
  return std::ranges::count_if(
      ops_, [&](const Counts& op) { return std::ranges::max(op.calls.at(order)) > 0; });
}

std::string OpCoverage::text() const {
  const auto share = [&](int order) {
    const int64_t all =
        std::ranges::count_if(ops_, [&](const Counts& op) { return op.expected.at(order); });
    return fmt::format("{} of {}", all - std::ssize(never_compared(order)), all);
  };
  return fmt::format(
      "{} ops at first order, {} at second, {} at third; {} combinations, {} pairs of ops",
      share(0), share(1), share(2), combinations(), coverage_ ? coverage_->pairs() : 0);
}

std::string OpCoverage::text_of_sizes() const {
  const auto ops_from = [&](size_t first) {
    return std::ranges::count_if(ops_, [&](const Counts& op) {
      return std::ranges::max(std::span(op.sizes).subspan(first)) > 0;
    });
  };
  if (ops_from(1) == 0) return "";
  return fmt::format("{} ops at 1,000 elements or more, {} at 32,000, {} at a million", ops_from(1),
                     ops_from(2), ops_from(3));
}

Json OpCoverage::json() const {
  Json sizes = Json::object();
  Json layouts = Json::object();
  Json threaded = Json::object();
  Json calls = Json::object();
  Json corners = Json::object();
  Json third = Json::object();
  Json lacks = Json::object();
  for (size_t i = 0; i < ops_.size(); ++i) {
    const Counts& op = ops_[i];
    const std::string& name = op_table()[i].name;
    if (!op.lacks.empty()) lacks[name] = op.lacks;
    if (std::ranges::max(op.sizes) > 0) sizes[name] = op.sizes;
    if (op.threaded > 0) threaded[name] = op.threaded;
    for (int layout = 0; layout < kLayoutCount; ++layout) {
      if ((op.layouts >> layout & 1) != 0)
        layouts[name].push_back(name_of(static_cast<Layout>(layout)));
    }
    for (size_t type = 0; type < op.calls[0].size(); ++type) {
      if (op.calls[0].at(type) == 0) continue;
      const std::string dtype(name_of(static_cast<DType>(type)));
      calls[name][dtype] = {op.calls[0].at(type), op.calls[1].at(type)};
      if (op.calls[2].at(type) > 0) third[name][dtype] = op.calls[2].at(type);
      corners[name][dtype] = Json::array({fmt::format("{:x}", op.corners[0].at(type)),
                                          fmt::format("{:x}", op.corners[1].at(type))});
    }
  }
  return {
      {"combinations", combinations()},
      {"pairs", coverage_ ? coverage_->pairs() : 0},
      {"never_compared",
       {{"first", never_compared(0)}, {"second", never_compared(1)}, {"third", never_compared(2)}}},
      {"ops", calls},
      {"third_order", third},
      {"corners", corners},
      {"size_classes", kSizeClasses},
      {"sizes", sizes},
      {"layouts", layouts},
      {"threaded", threaded},
      {"lacks", lacks}};
}

}  // namespace gradfuzz
