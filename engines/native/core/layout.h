#pragma once

#include <string_view>
#include <vector>

#include "engines/native/kernels/dims.h"

namespace gradfuzz::native {

using Ints = std::vector<int64_t>;

/// Where a tensor's elements lie in its storage, counted in elements. No stride is negative.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  /// Row-major, with no gaps.
  static Layout packed(const Dims& shape);
  bool is_packed() const;
  /// False only if no two elements share a place.
  bool may_overlap() const;
  /// One past the last place that is used.
  int64_t extent() const;
};

Dims to_dims(const Ints& values);

/// Counts a negative axis from the end. A 0-d tensor has the axes 0 and -1.
int64_t wrap_axis(std::string_view op, int64_t axis, int64_t rank);

Dims common_shape(std::string_view op, const Dims& a, const Dims& b);
Layout broadcast(std::string_view op, const Layout& layout, const Dims& shape);

}  // namespace gradfuzz::native
