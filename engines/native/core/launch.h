// From tensors to kernels. Nothing here is recorded.
#pragma once

#include "engines/native/core/tensor.h"
#include "engines/native/kernels/kernel.h"

namespace gradfuzz::native {

void launch(const Kernel& kernel);

struct Formula {
  Fn fn;
  double p = 0;
  double q = 0;
};

/// The operands broadcast to the shape of `out`.
void map_into(std::string_view op, const Tensor& out, const Formula& formula,
              std::initializer_list<Tensor> operands);
/// The operands broadcast with each other.
Tensor map(std::string_view op, DType dtype, const Formula& formula,
           std::initializer_list<Tensor> operands);

/// The tensor itself if it is packed, and otherwise a constant copy that is.
Tensor packed(const Tensor& x);

/// For a packed tensor of this shape, and an axis that is not negative.
Lanes lanes_along(const Dims& shape, int64_t axis);

}  // namespace gradfuzz::native
