#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "generators/program/policy.h"
#include "generators/search/coverage.h"
#include "ops/format/case_json.h"

namespace gradfuzz {

/// The fewest elements of each class of sizes.
inline constexpr std::array<int64_t, 4> kSizeClasses = {0, 1000, 32'000, 1'000'000};

/// The coverage of the cases whose derivatives a campaign really compared.
class OpCoverage {
 public:
  /// Says which ops are generated, and at which orders.
  void expect(const Policy& policy);
  /// Of one case.
  void add(const std::vector<Point>& points);
  /// Of a case that passed or failed. Unlike points, this counts an op that has no derivative too.
  void note_compared(const Case& c);
  /// Whether such a case had one of the generated ops, and not glue alone.
  bool has_met_a_drawn_op() const { return has_met_a_drawn_op_; }

  /// How many ops were compared at an order, where the first is 0.
  int64_t ops(int order) const;
  int64_t combinations() const { return coverage_ ? coverage_->combinations() : 0; }

  std::string text() const;
  /// Empty if no call was large.
  std::string text_of_sizes() const;
  Json json() const;

 private:
  struct Counts {
    /// Calls, by order and then by type. One at a higher order counts at the lower ones too.
    std::array<std::array<int64_t, kTypeCount>, kMostOrder> calls{};
    /// The same, with a bit for each of `corner_names` that one of them met.
    std::array<std::array<uint64_t, kTypeCount>, kMostOrder> corners{};
    /// Calls, by the class of their largest tensor.
    std::array<int64_t, kSizeClasses.size()> sizes{};
    /// A bit for each Layout.
    uint16_t layouts = 0;
    int64_t threaded = 0;
    std::array<bool, kMostOrder> expected{};
    /// The orders and types that the engine does not have.
    std::vector<std::string> lacks;
  };

  std::vector<std::string> never_compared(int order) const;

  std::vector<Counts> ops_;
  std::optional<Coverage> coverage_;
  /// An engine without them takes every layout as contiguous.
  bool has_layouts_ = false;
  bool has_met_a_drawn_op_ = false;
};

}  // namespace gradfuzz
