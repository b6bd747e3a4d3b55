#include "engines/native/native.h"

namespace gradfuzz::native {

void warm_up() {
  const Sliding sliding{{1, 1}, {0, 0}, {1, 1}};
  for (const DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16}) {
    const Tensor image = Tensor::full(dtype, {2, 2, 4, 4}, 1).require_grad();
    const Tensor filters = Tensor::full(dtype, {2, 2, 2, 2}, 1).require_grad();
    Tensor y = convolution(image, filters, {}, sliding, 1);
    y = batch_norm(y, {}, {}, {}, {}, 1);
    y = max_pool(y, {2, 2}, sliding) + avg_pool(y, {2, 2}, sliding, true);
    y = cumsum(softmax(matmul(y, y), 1), 0);
    y = sum(index_select(y, 0, Tensor::full(DType::kI64, {1}, 0)));
    // Reading a gradient waits for all that was queued.
    for (const Tensor& gradient : grad({y}, {Tensor::full(dtype, {}, 1)}, {image, filters}))
      static_cast<void>(gradient.values());
  }
}

}  // namespace gradfuzz::native
