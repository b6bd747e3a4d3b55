#pragma once

#include "ops/table/families/products.h"
#include "ops/table/families/shorthand.h"

/// What the families of matrix functions share.
namespace gradfuzz::matrices {

using namespace products;
using Matrix = const Tensor&;

double largest_in(Matrix a);
bool may_be_zero(X x);
/// Gives each element the rounding of terms of these sizes, in its value and in its first and
/// second derivatives in each element of `a`.
Tensor with_dense_noise(const Tensor& result, Matrix a, double value, double first, double second);

Tensor identity(int64_t n);
/// The conjugate transpose, of each matrix of a batch.
Tensor adjoint(const Tensor& a);
/// Gauss-Jordan elimination. Every choice of pivots gives the same function, so none is a kink.
Tensor inverse(Matrix a);

int64_t draw_order(Draw& d);
/// One matrix, or sometimes a batch.
Shape draw_square(Draw& d);
/// The same, of any shape.
Shape draw_rectangle(Draw& d, bool may_be_wide = true);

}  // namespace gradfuzz::matrices
