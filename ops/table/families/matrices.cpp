#include "ops/table/families/matrices.h"

#include <algorithm>
#include <numeric>

namespace gradfuzz::matrices {

bool may_be_zero(X x) { return overlap(x.number, 0.0) && overlap(imaginary_part(x).number, 0.0); }

Tensor adjoint(const Tensor& a) {
  Axes order(a.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-2], order.back());
  return map(conjugate, permuted(a, order));
}

int64_t draw_order(Draw& d) { return std::min<int64_t>(d.size(), d.chance(0.2) ? 4 : 3); }

double largest_in(Matrix a) {
  double largest = 0;
  for (X x : a.data) largest = std::max(largest, magnitude(x));
  return largest;
}

Tensor with_dense_noise(const Tensor& result, Matrix a, double value, double first, double second) {
  const Scalar noise = noise_of(value) + real_part(noise_in(sum(a.data), first, second));
  return map([&](X x) { return each_part(x, [&](X part) { return part + noise; }); }, result);
}

Tensor identity(int64_t n) {
  Tensor result({n, n});
  for (int64_t i = 0; i < n && !Hollow::is_on(); ++i) result.data[i * n + i] = 1.0;
  return result;
}

Tensor inverse(Matrix a) {
  if (Hollow::is_on()) return a;
  const int64_t n = a.shape[0];
  Tensor left = a;
  Tensor right = identity(n);
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (magnitude(left.data[i * n + k]) > magnitude(left.data[best * n + k])) best = i;
    }
    if (may_be_zero(left.data[best * n + k])) reject("the matrix is singular");
    const Scalar scale = reciprocal(left.data[best * n + k]);
    // The columns of `left` up to k are not read again.
    for (const auto& [side, first] : {std::pair{&left, k + 1}, std::pair{&right, int64_t{0}}}) {
      for (int64_t j = first; j < n; ++j) {
        const Scalar lead = side->data[best * n + j] * scale;
        side->data[best * n + j] = side->data[k * n + j];
        side->data[k * n + j] = lead;
        for (int64_t i = 0; i < n; ++i) {
          Scalar& x = side->data[i * n + j];
          if (i != k) x = x - left.data[(i == best ? k : i) * n + k] * lead;
        }
      }
    }
  }
  if (!(largest_in(a) * largest_in(right) * step_error() < 1)) reject("the matrix is singular");
  return right;
}

Shape draw_square(Draw& d) {
  const int64_t n = draw_order(d);
  Shape shape = d.chance(0.25) ? Shape{d.integer(1, 2), n, n} : Shape{n, n};
  d.shaped_operand(shape, Domain::kAny);
  return shape;
}

Shape draw_rectangle(Draw& d, bool may_be_wide) {
  Shape shape{std::min<int64_t>(d.size(), 3), d.integer(1, 4)};
  if (may_be_wide ? d.chance(0.5) : shape[0] < shape[1]) std::swap(shape[0], shape[1]);
  if (d.chance(0.25)) shape.insert(shape.begin(), d.integer(1, 2));
  d.shaped_operand(shape, Domain::kAny);
  return shape;
}

}  // namespace gradfuzz::matrices
