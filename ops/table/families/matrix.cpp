#include <algorithm>
#include <bit>

#include "ops/table/families/matrices.h"

namespace gradfuzz {
namespace {

using namespace matrices;
using OfMatrix = Tensor (*)(Matrix);
constexpr Domain kAny = Domain::kAny;

Tensor cholesky(const Call& c) {
  const Tensor& a = c[0];
  expect_rank(a, "input", 2, 2);
  const int64_t n = a.shape[0];
  expect_shape(a, "input", {n, n});
  if (Hollow::is_on()) return hollow_sums(a.shape, n);
  // Engines read one triangle or both, which is the same only while the operand stays symmetric.
  const Tensor mirrored = adjoint(a);
  expect_same_functions(a.data, mirrored.data);
  Tensor lower(a.shape);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      if (!overlap(a.data[i * n + j].number, a.data[j * n + i].number))
        reject("input is not symmetric");
      Scalar rest = 0.5 * (a.data[i * n + j] + mirrored.data[i * n + j]);
      for (int64_t k = 0; k < j; ++k)
        rest = rest - lower.data[i * n + k] * conjugate(lower.data[j * n + k]);
      if (i == j) rest = real_part(rest);
      if (i == j && !(rest.value() > rest.number.error)) reject("input is not positive definite");
      lower.data[i * n + j] = i == j ? sqrt(rest) : rest / lower.data[j * n + j];
    }
  }
  return lower;
}

/// A factorization's usual derivative is dense products and solves, whose rounding reaches every
/// element from every other, also where the exact derivative is zero.
Tensor usual_cholesky(const Call& c) {
  const Tensor& a = c[0];
  Tensor lower = cholesky(c);
  const int64_t n = a.shape[0];
  const double largest = largest_in(lower);
  double pivot = INFINITY;
  for (int64_t i = 0; i < n; ++i) pivot = std::min(pivot, lower.data[i * n + i].value());
  const double slope = largest / (pivot * pivot);
  const Scalar total = sum(a.data);
  Scalar noise = noise_in(total, slope, slope / (pivot * pivot));
  // The imaginary parts add up to their rounding, which a derivative's formula does not drop.
  if (total.is_complex()) noise = noise + make_complex(0.0, slope * imaginary_part(total));
  for (int64_t at = 0; at < lower.size(); ++at) {
    if (at % n <= at / n) lower.data[at] = lower.data[at] + noise;
  }
  return lower;
}

/// Applies `f` to a square matrix, or to each of a batch.
Tensor for_each_matrix(const Tensor& x, const std::function<Tensor(Matrix)>& f) {
  expect_rank(x, "the matrix", 2, 3);
  const int64_t n = x.shape.back();
  expect_shape(x, "the matrix", followed_by(batch_of(x.shape), {n, n}));
  if (x.size() == 0) reject("the matrix must not be empty");
  // What a factorization makes of an infinity depends on its order of steps.
  if (!std::ranges::all_of(x.data, [](X v) { return std::isfinite(v.value()); })) {
    reject("the matrix must be finite");
  }
  if (Hollow::is_on()) {
    hollow_sums(x.shape, n);
    return Tensor(followed_by(batch_of(x.shape), f(Tensor({n, n})).shape));
  }
  Tensor result;
  for (int64_t start = 0; start < x.size(); start += n * n) {
    const Tensor one = f(strided(x, {n, n}, {n, 1}, start));
    result.shape = followed_by(batch_of(x.shape), one.shape);
    result.data.insert(result.data.end(), one.data.begin(), one.data.end());
  }
  return result;
}

/// For each set of columns, as bits, their minor with the first rows. Nothing is divided, so the
/// derivatives are right at a singular matrix.
std::vector<Scalar> minors(Matrix a) {
  const int64_t n = a.shape[0];
  if (n > 8) reject("the matrix may have at most 8 rows");
  std::vector<Scalar> found(size_t{1} << n, 1.0);
  for (size_t columns = 1; columns < found.size(); ++columns) {
    const int64_t row = std::popcount(columns) - 1;
    std::vector<Scalar> terms;
    for (int64_t j = n - 1; j >= 0; --j) {
      const size_t bit = size_t{1} << j;
      if ((columns & bit) == 0) continue;
      const Scalar term = a.data[row * n + j] * found[columns ^ bit];
      terms.push_back(terms.size() % 2 == 0 ? term : -term);
    }
    found[columns] = sum(terms);
  }
  return found;
}

double largest_cofactor(Matrix a) {
  const int64_t n = a.shape[0];
  Tensor values =
      map([](X x) { return each_part(x, [](X part) { return Scalar(part.value()); }); }, a);
  double largest = 0;
  for (int64_t turn = 0; turn < n; ++turn) {
    const std::vector<Scalar> found = minors(values);
    for (int64_t j = 0; j < n; ++j) {
      largest = std::max(largest, magnitude(found[(found.size() - 1) ^ (size_t{1} << j)]));
    }
    std::ranges::rotate(values.data, values.data.begin() + n);
  }
  return largest;
}

Tensor determinant(Matrix a) {
  Tensor result{Shape()};
  if (!Hollow::is_on()) result.data[0] = minors(a).back();
  return result;
}

Tensor usual_determinant(Matrix a) {
  const Tensor result = determinant(a);
  const Scalar& det = result.data[0];
  // Elimination gives the determinant of a matrix that is off by the rounding of its largest
  // element. The factors of the slope, `det * inverse`, may each come from an elimination of its
  // own, and so disagree by the condition number. Differentiating that product leaves terms of size
  // cofactor² / det that should cancel. At a singular matrix the formula is no excuse.
  const auto n = static_cast<double>(a.shape[0]);
  const double size = largest_in(a);
  const double cofactor = largest_cofactor(a);
  const double inverse_size = may_be_zero(det) ? 0 : cofactor / magnitude(det);
  const double slope_error = cofactor * std::max(1.0, size * inverse_size);
  return with_dense_noise(result, a, size * cofactor + step_error() * std::pow(size, n),
                          std::max(std::pow(size, n - 1), slope_error),
                          (n < 2 ? 0 : std::pow(size, n - 2)) + slope_error * inverse_size);
}

Tensor log_determinant(const Call& c, OfMatrix det) {
  return for_each_matrix(c[0], [det](Matrix a) {
    return map([](X x) { return log(x.is_complex() ? abs(x) : (x.value() < 0 ? -x : x)); }, det(a));
  });
}

/// Another order of elimination spreads its rounding over all elements, times the condition.
Tensor usual_inverse(Matrix a) {
  const Tensor result = inverse(a);
  const double size = largest_in(result);
  const double error = largest_in(a) * size * size;
  return with_dense_noise(result, a, error, error * size, error * size * size);
}

/// A Taylor series of `a / 2^k`, squared k times. With a norm of at most 1/2, the terms left out
/// are below float64's rounding, in the second derivative too.
Tensor exponential(Matrix a) {
  const int64_t n = a.shape[0];
  const double norm = largest_in(a) * static_cast<double>(n);
  if (norm > 0x1p20) reject("the matrix is too large");
  const int squarings = norm < 0.5 ? 0 : std::ilogb(norm) + 2;
  const Tensor one = identity(n);
  Tensor result = one;
  for (int k = 17; k > 0; --k) {
    const Scalar scale(rounded(std::ldexp(1.0 / k, -squarings)));
    result = map([&](X unit, X x) { return unit + scale * x; }, one, matmul(a, result));
  }
  for (int k = 0; k < squarings; ++k) result = matmul(result, result);
  return result;
}

/// The usual approximants, and the block matrices of their derivatives, are accurate in norm.
Tensor usual_exponential(Matrix a) {
  const Tensor result = exponential(a);
  const double size = largest_in(result) * (1 + largest_in(a) * static_cast<double>(a.shape[0]));
  return with_dense_noise(result, a, size, size, size);
}

Tensor matrix_power(const Call& c, OfMatrix invert) {
  const int64_t n = c.at_least("n", -2);
  if (n > 4) reject("n is {}, but may be at most 4", n);
  return for_each_matrix(c[0], [n, invert](Matrix a) {
    if (n == 0) return identity(a.shape[0]);
    const Tensor base = n < 0 ? invert(a) : a;
    Tensor result = base;
    for (int64_t k = 1; k < std::abs(n); ++k) result = matmul(result, base);
    return result;
  });
}

void draw_power(Draw& d) {
  draw_square(d);
  d.set("n", d.integer(-2, 4));
}

/// An op that is written in one function of a matrix, and has that function's allowance.
Op through(OfMatrix exact, OfMatrix usual, Tensor (*forward)(const Call&, OfMatrix), Op op) {
  op.forward = [=](const Call& c) { return forward(c, exact); };
  return allowing(std::move(op), [=](const Call& c) { return forward(c, usual); });
}

Op by_inverse(Tensor (*forward)(const Call&, OfMatrix), Op op) {
  return through(inverse, usual_inverse, forward, std::move(op));
}

Tensor of_each(const Call& c, OfMatrix f) { return for_each_matrix(c[0], f); }

Tensor solved(const Tensor& inverses, const Tensor& b, bool left) {
  expect_rank(b, "B", inverses.rank(), inverses.rank());
  if (batch_of(b.shape) != batch_of(inverses.shape)) reject("the batches differ");
  return left ? matmul(inverses, b) : matmul(b, inverses);
}

void draw_right_side(Draw& d, Shape shape) {
  const bool left = d.chance(0.6);
  shape.end()[left ? -1 : -2] = d.integer(1, 3);
  d.shaped_operand(shape, kAny);
  d.set("left", left);
}

/// The inverse of one triangle of `a`.
Tensor triangle_inverse(Tensor a, bool upper, bool unit_diagonal, OfMatrix invert) {
  expect_rank(a, "the triangular matrix", 2, 2);
  for (int64_t at = 0; at < std::ssize(a.data); ++at) {
    const int64_t above = at % a.shape[1] - at / a.shape[1];
    if (upper ? above < 0 : above > 0) a.data[at] = 0.0;
    if (above == 0 && unit_diagonal) a.data[at] = 1.0;
  }
  return for_each_matrix(a, invert);
}

Tensor solve_triangular(const Call& c, OfMatrix invert) {
  return solved(triangle_inverse(c[0], c.flag("upper"), c.flag("unitriangular"), invert), c[1],
                c.flag("left"));
}

void draw_factor(Draw& d, int64_t n) {
  const bool upper = d.chance(0.5);
  d.triangular_operand(n, upper);
  d.set("upper", upper);
}

void draw_solve_triangular(Draw& d) {
  const int64_t n = draw_order(d);
  if (d.chance(0.3)) {
    draw_factor(d, n);
  } else {
    d.shaped_operand({n, n}, Domain::kNonZero);
    d.set("upper", d.chance(0.5));
  }
  draw_right_side(d, {n, n});
  d.set("unitriangular", d.chance(0.3));
}

Tensor cholesky_inverse(Matrix factor, bool upper, OfMatrix invert) {
  const Tensor half = triangle_inverse(factor, upper, false, invert);
  // Engines differentiate in the other triangle too, though they do not read it.
  for (int64_t at = 0; at < std::ssize(factor.data); ++at) {
    const int64_t above = at % factor.shape[1] - at / factor.shape[1];
    const Scalar& x = factor.data[at];
    const bool is_zero =
        x.is_exact_constant() && imaginary_part(x).is_exact_constant() && magnitude(x) == 0;
    // They also take the diagonal for real.
    const bool is_askew = above == 0 && imaginary_part(x).value() != 0;
    if (is_askew || ((upper ? above < 0 : above > 0) && !is_zero))
      ++Tape::current().hazards().unstructured;
  }
  const Tensor flipped = adjoint(half);
  return upper ? matmul(half, flipped) : matmul(flipped, half);
}

void draw_cholesky_solve(Draw& d) {
  const int64_t n = draw_order(d);
  d.shaped_operand({n, d.integer(1, 3)}, kAny);
  draw_factor(d, n);
}

Tensor matrix_norm(const Call& c) {
  expect_rank(c[0], "input", 2, 8);
  if (c[0].size() == 0) reject("the input must not be empty");
  const std::string& order = c.choice("ord");
  if (order == "fro") {
    const Tensor squares = map(squared_magnitude, c[0]);
    return reduce(squares, {-2, -1}, c.flag("keepdim"), [](Scalars all) { return sqrt(sum(all)); });
  }
  const Tensor sums =
      reduce(map([](X x) { return abs(x); }, c[0]), {order == "one" ? -2 : -1}, true, sum);
  return reduce(sums, {-2, -1}, c.flag("keepdim"), maximum);
}

void draw_matrix_norm(Draw& d) {
  d.operand({.min_rank = 2, .max_rank = 4, .non_empty = true});
  d.set("ord", std::string(d.one_of({"fro", "one", "infinity"})));
  d.set("keepdim", d.chance(0.4));
}

}  // namespace

std::vector<Op> matrix_ops() {
  return {
      allowing(
          {.name = "cholesky", .draw = [](Draw& d) { d.definite_operand(); }, .forward = cholesky},
          usual_cholesky),
      through(determinant, usual_determinant, of_each, {.name = "det", .draw = draw_square}),
      through(determinant, usual_determinant, log_determinant,
              {.name = "slogdet", .draw = draw_square, .real_results = 1}),
      by_inverse(of_each, {.name = "inv", .draw = draw_square}),
      through(exponential, usual_exponential, of_each, {.name = "matrix_exp", .draw = draw_square}),
      by_inverse(matrix_power,
                 {.name = "matrix_power", .attributes = {integer("n", 2)}, .draw = draw_power}),
      by_inverse(
          [](C c, OfMatrix invert) { return solved(of_each(c, invert), c[1], c.flag("left")); },
          {.name = "solve",
           .operands = {{"A"}, {"B"}},
           .attributes = {flag("left", true)},
           .draw = [](Draw& d) { draw_right_side(d, draw_square(d)); }}),
      by_inverse(solve_triangular,
                 {.name = "solve_triangular",
                  .operands = {{"A"}, {"B"}},
                  .attributes = {flag("upper"), flag("left", true), flag("unitriangular")},
                  .draw = draw_solve_triangular}),
      by_inverse(
          [](C c, OfMatrix invert) {
            return solved(cholesky_inverse(c[1], c.flag("upper"), invert), c[0], true);
          },
          {.name = "cholesky_solve",
           .operands = {{"B"}, {"factor"}},
           .attributes = {flag("upper")},
           .draw = draw_cholesky_solve}),
      by_inverse(
          [](C c, OfMatrix invert) { return cholesky_inverse(c[0], c.flag("upper"), invert); },
          {.name = "cholesky_inverse",
           .operands = {{"factor"}},
           .attributes = {flag("upper")},
           .draw = [](Draw& d) { draw_factor(d, draw_order(d)); }}),
      {.name = "matrix_norm",
       .attributes = {choice("ord", {"fro", "one", "infinity"}), flag("keepdim")},
       .traits = kSums,
       .draw = draw_matrix_norm,
       .forward = matrix_norm,
       .real_results = 1},
  };
}

}  // namespace gradfuzz
