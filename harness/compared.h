#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "generators/coverage.h"
#include "generators/policy.h"
#include "ops/case_json.h"

namespace gradfuzz {

/// The coverage of the cases whose derivatives a campaign really compared.
class Compared {
 public:
  /// Says which ops are generated, and at which orders.
  void expect(const Policy& policy);
  /// Of one case.
  void add(const std::vector<Point>& points);

  std::string text() const;
  Json json() const;

 private:
  struct Counts {
    /// Calls, by order and then by real type. One at second order counts at first order too.
    std::array<std::array<int64_t, 4>, 2> calls{};
    std::array<bool, 2> expected{};
  };

  std::vector<std::string> never_compared(int order) const;

  std::vector<Counts> ops_;
  std::optional<Coverage> coverage_;
};

}  // namespace gradfuzz
