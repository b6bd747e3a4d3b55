#include "harness/compared.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/json.h"

namespace gradfuzz {

void Compared::expect(const Policy& policy) {
  coverage_.emplace();
  ops_.resize(policy.ops.size());
  for (size_t i = 0; i < ops_.size(); ++i) {
    const OpPolicy& op = policy.ops[i];
    const bool has_type = std::ranges::any_of(
        policy.dtypes, [&](DType dtype) { return (op.types & bit(dtype)) != 0; });
    for (int number = 0; number < kModeCount && op.weight > 0 && has_type; ++number) {
      const auto mode = static_cast<Mode>(number);
      if ((op.modes & bit(mode)) != 0) ops_[i].expected.at(is_second_order(mode) ? 1 : 0) = true;
    }
  }
}

void Compared::add(const std::vector<Point>& points) {
  coverage_->add(points);
  for (const Point& point : points) {
    for (int order = 0; order <= (is_second_order(point.mode) ? 1 : 0); ++order)
      ++ops_[point.op->index].calls.at(order).at(static_cast<size_t>(point.dtype));
  }
}

std::vector<std::string> Compared::never_compared(int order) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < ops_.size(); ++i) {
    if (ops_[i].expected.at(order) && std::ranges::max(ops_[i].calls.at(order)) == 0)
      names.push_back(op_table()[i].name);
  }
  return names;
}

std::string Compared::text() const {
  const auto share = [&](int order) {
    const int64_t all =
        std::ranges::count_if(ops_, [&](const Counts& op) { return op.expected.at(order); });
    return fmt::format("{} of {}", all - std::ssize(never_compared(order)), all);
  };
  return fmt::format("{} ops at first order, {} at second; {} combinations, {} pairs of ops",
                     share(0), share(1), coverage_ ? coverage_->combinations() : 0,
                     coverage_ ? coverage_->pairs() : 0);
}

Json Compared::json() const {
  Json ops = Json::object();
  for (size_t i = 0; i < ops_.size(); ++i) {
    const auto& [first, second] = ops_[i].calls;
    for (size_t type = 0; type < first.size(); ++type) {
      if (first.at(type) == 0) continue;
      ops[op_table()[i].name][std::string(name_of(static_cast<DType>(type)))] = {first.at(type),
                                                                                 second.at(type)};
    }
  }
  return {{"combinations", coverage_ ? coverage_->combinations() : 0},
          {"pairs", coverage_ ? coverage_->pairs() : 0},
          {"never_compared", {{"first", never_compared(0)}, {"second", never_compared(1)}}},
          {"ops", ops}};
}

}  // namespace gradfuzz
