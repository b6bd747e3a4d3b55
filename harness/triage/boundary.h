#pragma once

#include <string>
#include <vector>

#include "harness/campaign/runner.h"

namespace gradfuzz {

/// A length, or a count of threads, at which a minimized case fails and one step below which it
/// passes.
struct Boundary {
  /// Such as `axis 1 of x0`, or `threads`.
  std::string what;
  int64_t fails_at = 0;
  int64_t passes_at = 0;

  std::string text() const;
};

/// Of the axes that are long enough for a kernel's blocks to matter.
std::vector<Boundary> boundaries_of(const Runner& runner, const Case& minimized);

/// A large case's crop, with its defect, if that fails as the large case did. The size then has no
/// part in the failure.
std::optional<std::pair<Case, Defect>> failing_crop(const Runner& runner, const Case& c,
                                                    const Defect& defect);

}  // namespace gradfuzz
