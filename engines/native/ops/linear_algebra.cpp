#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Dims batch_of(const Tensor& matrices) {
  Dims batch;
  for (int64_t axis = 0; axis < matrices.rank() - 2; ++axis)
    batch.push_back(matrices.shape()[axis]);
  return batch;
}

Dims of_matrices(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// As a constant of rank 3. With at most one batch axis it keeps its strides, and is not copied.
Tensor batched(const Tensor& x, const Dims& batch, int64_t rows, int64_t columns) {
  const Dims shape{batch.product(), rows, columns};
  if (batch.size() <= 1) return x.alias(broadcast("matmul", x.layout(), shape));
  return reshape(expand(x.detach(), of_matrices(batch, rows, columns)), shape);
}

/// Both operands have at least two axes.
Tensor product(const Tensor& a, const Tensor& b) {
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape()[a.rank() - 1];
  const int64_t columns = b.shape()[b.rank() - 1];
  if (b.shape()[b.rank() - 2] != depth) {
    fail("matmul: cannot multiply ", a.shape(), " by ", b.shape());
  }
  const Dims batch = common_shape("matmul", batch_of(a), batch_of(b));
  const Tensor left = batched(a, batch, rows, depth);
  const Tensor right = batched(b, batch, depth, columns);
  const Tensor result = Tensor::empty(a.dtype(), of_matrices(batch, rows, columns));
  launch(MatmulKernel{batch.product(), rows, depth, columns, left.strided(), right.strided(),
                      result.elements()});
  return record("matmul", result, {a, b}, [](S s) {
    return s.operand == 0 ? product(s.grad, transpose(s.input(1)))
                          : product(transpose(s.input(0)), s.grad);
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0)
    fail("matmul: cannot multiply ", a.shape(), " by ", b.shape());
  Tensor result = product(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor result = matmul(x, transpose(weight));
  return bias.defined() ? result + bias : result;
}

Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, double beta, double alpha) {
  // With beta 0 the input is ignored, NaN included.
  return add(beta == 0 ? fill(x, 0) : x * beta, matmul(a, b), alpha);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  if (a.rank() != 1 || b.rank() != 1) {
    fail("outer: ", a.shape(), " and ", b.shape(), " must both be vectors");
  }
  return unsqueeze(a, 1) * b;
}

Tensor cholesky(const Tensor& x) {
  if (x.rank() != 2 || x.shape()[0] != x.shape()[1])
    fail("cholesky: ", x.shape(), " is not square");
  const int64_t size = x.shape()[0];
  if (size == 0) return clone(x);
  // Each step takes one column off, and goes on with the Schur complement.
  Tensor rest = (x + transpose(x)) * 0.5;
  Tensors columns;
  for (int64_t done = 0; done < size; ++done) {
    const Tensor first = select(rest, 1, 0);
    const Tensor pivot = sqrt(slice(first, 0, 0, 1));
    const Tensor below = slice(first, 0, 1, size) / pivot;
    columns.push_back(cat({Tensor::full(x.dtype(), {done}, 0), pivot, below}, 0));
    rest = slice(slice(rest, 0, 1, size), 1, 1, size) - outer(below, below);
  }
  return stack(columns, 1);
}

}  // namespace gradfuzz::native
