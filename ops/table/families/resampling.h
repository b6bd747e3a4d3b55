#pragma once

#include "ops/table/families/sliding.h"

/// What the files of the resampling family share.
namespace gradfuzz {

/// The weight of a pixel at a signed distance, which is zero from 1 on.
Scalar tent(const Scalar& distance);
/// The same for Keys's cubic, which has the slope `a` at 1 and is zero from 2 on.
Scalar cubic(const Scalar& distance, double a);

/// Position `i` of the result along `axis` is position `sources[i]` of `x`.
Tensor picked(const Tensor& x, int64_t axis, const Ints& sources);

/// The pixel that `at` mirrors, with the mirrors on the end pixels or else just outside them.
int64_t mirrored(int64_t at, int64_t size, bool on_ends);

Op interpolation();
Op grid_sampling();
Op affine_grid();

}  // namespace gradfuzz
