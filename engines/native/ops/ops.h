// The ops, with PyTorch's meaning. Each is either a kernel and a backward rule, or a composition of
// other ops. Unless it is listed under views, an op's result has a storage of its own.
#pragma once

#include "engines/native/core/tape.h"

namespace gradfuzz::native {

// unary.cpp
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor exp2(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor logit(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor sinc(const Tensor& x);

// arithmetic.cpp
Tensor add(const Tensor& a, const Tensor& b, double alpha);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& x, double term);
Tensor operator*(const Tensor& x, double factor);
Tensor operator/(const Tensor& x, double divisor);
inline Tensor operator+(const Tensor& a, const Tensor& b) { return add(a, b, 1); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return add(a, b, -1); }
inline Tensor operator-(const Tensor& x) { return x * -1.0; }
inline Tensor operator-(double from, const Tensor& x) { return -x + from; }
Tensor pow(const Tensor& base, const Tensor& exponent);
Tensor pow(const Tensor& base, double exponent);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor atan2(const Tensor& y, const Tensor& x);
Tensor hypot(const Tensor& a, const Tensor& b);
Tensor logaddexp(const Tensor& a, const Tensor& b);
Tensor xlogy(const Tensor& x, const Tensor& y);
Tensor lerp(const Tensor& start, const Tensor& end, const Tensor& weight);

// logic.cpp
Tensor gt(const Tensor& a, const Tensor& b);
Tensor ge(const Tensor& a, const Tensor& b);
Tensor eq(const Tensor& a, const Tensor& b);
Tensor ne(const Tensor& a, const Tensor& b);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor is_zero(const Tensor& x);
Tensor is_above(const Tensor& x, double bound);
Tensor is_within(const Tensor& x, double low, double high);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);
Tensor masked_fill(const Tensor& x, const Tensor& mask, double value);
/// `x` where the mask holds, and 0 elsewhere.
Tensor keep_where(const Tensor& x, const Tensor& mask);
Tensor clone(const Tensor& x);
/// The operand itself if it has that type already.
Tensor to(const Tensor& x, DType dtype);
Tensor fill(const Tensor& x, double value);

// activation.cpp
Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double slope);
Tensor prelu(const Tensor& x, const Tensor& weight);
/// Below zero this is `alpha * expm1(rate * x)`.
Tensor elu(const Tensor& x, double alpha, double rate = 1);
Tensor selu(const Tensor& x);
Tensor clamp(const Tensor& x, double low, double high);
Tensor hardsigmoid(const Tensor& x);
Tensor hardswish(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor softplus(const Tensor& x, double beta = 1, double threshold = INFINITY);
Tensor logsigmoid(const Tensor& x);
Tensor softsign(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor mish(const Tensor& x);
Tensor gelu(const Tensor& x, bool tanh_form);
Tensor glu(const Tensor& x, int64_t dim);

// view.cpp: results share the operand's storage; those of `reshape` and `contiguous` where they
// can.
Tensor contiguous(const Tensor& x);
Tensor reshape(const Tensor& x, const Dims& shape);
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Tensor& x, int64_t dim, const Ints& sizes);
Tensor expand(const Tensor& x, const Dims& shape);
Tensor unsqueeze(const Tensor& x, int64_t dim);
Tensor squeeze(const Tensor& x, int64_t dim);
Tensor permute(const Tensor& x, const Ints& dims);
Tensor transpose(const Tensor& x, int64_t dim0 = -2, int64_t dim1 = -1);
Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end, int64_t step = 1);
Tensor select(const Tensor& x, int64_t dim, int64_t index);
Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2);
Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step);
Tensors split(const Tensor& x, int64_t size, int64_t dim);
Tensors unbind(const Tensor& x, int64_t dim);
/// The elements of `x` at the row-major positions that `window` gives.
Tensor restride(const Tensor& x, const Layout& window);
/// The transpose of `restride`: zeros of this shape, with `x` added under the window.
Tensor embed(const Tensor& x, const Dims& shape, const Layout& window);

// reduction.cpp: no axes means all axes.
Tensor sum(const Tensor& x, const Ints& dims = {}, bool keepdim = false);
/// Undoes a broadcast from `shape`. The operand itself if it has that shape already.
Tensor sum_to(const Tensor& x, const Dims& shape);
Tensor mean(const Tensor& x, const Ints& dims = {}, bool keepdim = false);
/// Over one axis, or all.
Tensor prod(const Tensor& x, const Ints& dims = {}, bool keepdim = false);
Tensor amax(const Tensor& x, const Ints& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Ints& dims = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& x, const Ints& dims, bool keepdim);
Tensor var(const Tensor& x, const Ints& dims, bool keepdim, int64_t correction);
Tensor standard_deviation(const Tensor& x, const Ints& dims, bool keepdim, int64_t correction);
Tensor vector_norm(const Tensor& x, const Ints& dims, bool keepdim, double order);

// scan.cpp
Tensor cumsum(const Tensor& x, int64_t dim, bool reversed = false);
Tensor cumprod(const Tensor& x, int64_t dim);
Tensor logcumsumexp(const Tensor& x, int64_t dim);
Tensor cummax(const Tensor& x, int64_t dim);
/// For each element, the product of the others in its lane, with no division.
Tensor product_of_others(const Tensor& x, int64_t dim);

// indexing.cpp
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
               bool accumulate);
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
Tensor put(const Tensor& x, const Tensor& index, const Tensor& source, bool accumulate);

// shape.cpp
Tensor cat(const Tensors& parts, int64_t dim);
Tensor stack(const Tensors& parts, int64_t dim);
/// `widths` holds (before, after) for each axis from the last one back. A negative one crops.
Tensor pad(const Tensor& x, const Ints& widths, double value);
Tensor flip(const Tensor& x, const Ints& dims);
Tensor roll(const Tensor& x, int64_t shift, int64_t dim);
Tensor repeat(const Tensor& x, const Ints& counts);
Tensor tril(const Tensor& x, int64_t diagonal);
Tensor triu(const Tensor& x, int64_t diagonal);

// linear_algebra.cpp
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, double beta, double alpha);
Tensor outer(const Tensor& a, const Tensor& b);
/// Of the symmetric part of one matrix. NaN where that is not positive definite.
Tensor cholesky(const Tensor& x);

// window.cpp: on [batch, channel, ...] with one or two more axes, and one number for each of them.
struct Sliding {
  Ints stride;
  Ints padding;
  Ints dilation;
  bool ceil_mode = false;
};
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Sliding& sliding, int64_t groups);
Tensor max_pool(const Tensor& x, const Ints& kernel, const Sliding& sliding);
Tensor avg_pool(const Tensor& x, const Ints& kernel, const Sliding& sliding, bool count_padding);

// normalization.cpp: any of the weights, biases and running statistics may be absent.
Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);
Tensor layer_norm(const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias,
                  double eps);
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, double eps);

}  // namespace gradfuzz::native
