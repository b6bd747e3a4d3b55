#include "engines/native/core/launch.h"

#include "engines/native/core/runtime.h"

namespace gradfuzz::native {

void launch(const Kernel& kernel) { runtime().backend->launch(kernel); }

void map_into(std::string_view op, const Tensor& out, const Formula& formula,
              std::initializer_list<Tensor> operands) {
  Kernel holder;
  auto& kernel = std::get<MapKernel>(holder);
  kernel.fn = formula.fn;
  kernel.p = formula.p;
  kernel.q = formula.q;
  kernel.shape = out.shape();
  kernel.out = out.strided();
  bool flat = out.layout().is_packed();
  for (const Tensor& x : operands) {
    const Layout layout = broadcast(op, x.layout(), out.shape());
    flat = flat && layout.is_packed();
    kernel.in[kernel.arity++] = {x.elements(), layout.strides};
  }
  if (flat && out.rank() > 1) {
    // As one axis, no thread has to divide its number into coordinates.
    kernel.shape = {out.count()};
    kernel.out.strides = {1};
    for (int k = 0; k < kernel.arity; ++k) kernel.in[k].strides = kernel.out.strides;
  }
  launch(holder);
}

Tensor map(std::string_view op, DType dtype, const Formula& formula,
           std::initializer_list<Tensor> operands) {
  Dims shape;
  for (const Tensor& x : operands) shape = common_shape(op, shape, x.shape());
  Tensor result = Tensor::empty(dtype, shape);
  map_into(op, result, formula, operands);
  return result;
}

Tensor packed(const Tensor& x) {
  return !x.defined() || x.layout().is_packed() ? x : map("pack", x.dtype(), {Fn::kCopy}, {x});
}

Lanes lanes_along(const Dims& shape, int64_t axis) {
  return {shape.product(0, axis), shape.product(axis, axis + 1), shape.product(axis + 1)};
}

}  // namespace gradfuzz::native
