// A factor that is fixed only up to a sign or a phase is given as a function that has neither.
#include <algorithm>

#include "ops/table/families/composing.h"
#include "ops/table/families/spectra.h"

namespace gradfuzz {
namespace {

using namespace matrices;

struct Factors {
  std::vector<Tensor> tensors;
  /// How much a relative error of the matrix may grow in them.
  double condition = 1;
};

/// The factors of one matrix, and their shapes for one of m rows and n columns.
struct Factorization {
  Factors (*factors)(Matrix, C);
  std::vector<Shape> (*shapes)(int64_t m, int64_t n);
};

/// LAPACK's results and the usual formulas for their derivatives are accurate in norm only.
void add_usual_error(Factors& factors, Matrix a) {
  const double growth = factors.condition / largest_in(a);
  for (Tensor& factor : factors.tensors) {
    const double error = factors.condition * largest_in(factor);
    // Also a part that is exactly zero, as the imaginary one is on the diagonal of R.
    if (a.data[0].is_complex()) factor = map(as_complex, factor);
    factor = with_dense_noise(factor, a, error, error * growth, error * growth * growth);
  }
}

Results factorize(C c, const Factorization& how, bool is_usual) {
  const Tensor& x = c[0];
  expect_rank(x, "the matrix", 2, 3);
  if (x.size() == 0) reject("the matrix must not be empty");
  const int64_t m = x.shape.end()[-2];
  const int64_t n = x.shape.back();
  Results results;
  for (const Shape& shape : how.shapes(m, n)) {
    results.tensors.emplace_back(followed_by(batch_of(x.shape), shape)).data.clear();
  }
  if (Hollow::is_on()) hollow_sums(x.shape, std::max(m, n));
  if (!std::ranges::all_of(x.data, [](X v) { return std::isfinite(magnitude(v)); }))
    reject("the matrix must be finite");
  for (int64_t start = 0; start < std::ssize(x.data); start += m * n) {
    const Tensor a = strided(x, {m, n}, {n, 1}, start);
    if (largest_in(a) == 0) reject("the matrix must not be zero");
    Factors factors = how.factors(a, c);
    if (!(factors.condition * step_error() < 1e-3)) ++Tape::current().hazards().singularities;
    if (is_usual) add_usual_error(factors, a);
    for (size_t k = 0; k < results.tensors.size(); ++k)
      std::ranges::copy(factors.tensors[k].data, std::back_inserter(results.tensors[k].data));
  }
  return results;
}

Op factorizing(Op op, Factorization how) {
  op.forward = [how](C c) { return factorize(c, how, false); };
  return allowing(std::move(op), [how](C c) { return factorize(c, how, true); });
}

Tensor in_a_row(std::vector<Scalar> elements) {
  Tensor tensor;
  tensor.shape = {std::ssize(elements)};
  tensor.data = std::move(elements);
  return tensor;
}

int64_t side_of_square(int64_t m, int64_t n) {
  if (m != n) reject("the matrix must be square");
  return n;
}

/// Engines read one triangle, and differentiate as if they had read both.
Spectrum hermitian_spectrum(Matrix a) {
  const Tensor mirrored = adjoint(a);
  expect_same_functions(a.data, mirrored.data);
  return {map([](X x, X y) { return 0.5 * (x + y); }, a, mirrored), true};
}

template <bool IsHermitian, bool HasVectors>
Factors eigen(Matrix a, C) {
  const Spectrum spectrum = IsHermitian ? hermitian_spectrum(a) : Spectrum(a, false);
  const std::vector<Scalar> values = spectrum.eigenvalues();
  Factors factors{{in_a_row(values)}, 1 + largest_in(a) / spectrum.gap()};
  if (!HasVectors) return factors;
  factors.tensors.push_back(result_of("stack", spectrum.projectors(values)));
  factors.condition *= std::max(largest_in(factors.tensors[1]), 1.0);
  return factors;
}

template <bool HasVectors>
std::vector<Shape> eigen_shapes(int64_t m, int64_t n) {
  std::vector<Shape> shapes{{side_of_square(m, n)}};
  if (HasVectors) shapes.push_back({n, n, n});
  return shapes;
}

bool is_wide(Matrix a) { return a.shape[0] < a.shape[1]; }
/// The smaller of the two.
Tensor gram(Matrix a) { return is_wide(a) ? matmul(a, adjoint(a)) : matmul(adjoint(a), a); }
size_t count_singular(Matrix a) { return std::min(a.shape[0], a.shape[1]); }

double condition_of(const Spectrum& squares, size_t count) {
  return squares.plain(0) > 0 ? std::sqrt(squares.plain(count - 1) / squares.plain(0)) : INFINITY;
}

/// With the product of each left singular vector and the adjoint of its right one.
template <bool HasVectors>
Factors singular(Matrix a, C) {
  const Spectrum spectrum(gram(a), true);
  const std::vector<Scalar> squares = spectrum.eigenvalues();
  std::vector<Tensor> terms = HasVectors ? spectrum.projectors(squares) : std::vector<Tensor>();
  std::vector<Scalar> values;
  for (X square : squares) values.push_back(sqrt(square));
  for (size_t k = 0; k < terms.size(); ++k) {
    const Scalar scale = reciprocal(values[k]);
    terms[k] =
        map([&](X x) { return x * scale; }, is_wide(a) ? matmul(terms[k], a) : matmul(a, terms[k]));
  }
  std::ranges::reverse(values);
  std::ranges::reverse(terms);
  Factors factors{{in_a_row(values)},
                  condition_of(spectrum, values.size()) + squares.back().value() / spectrum.gap()};
  if (HasVectors) factors.tensors.push_back(result_of("stack", terms));
  return factors;
}

/// Only the singular values that it is made of must be simple.
Factors extreme_singular(Matrix a, bool largest, bool smallest) {
  const Spectrum spectrum(gram(a), true);
  const size_t last = count_singular(a) - 1;
  Scalar square = spectrum.eigenvalue(largest ? last : 0);
  if (largest && smallest) square = square / spectrum.eigenvalue(0);
  const double gap =
      std::min(largest ? spectrum.gap(last) : INFINITY, smallest ? spectrum.gap(0) : INFINITY);
  return {{in_a_row({sqrt(square)})},
          (smallest ? condition_of(spectrum, last + 1) : 1) + spectrum.plain(last) / gap};
}

std::vector<Shape> one_number(int64_t, int64_t) { return {{}}; }

Factors nuclear_norm(Matrix a, C) {
  const Spectrum spectrum(gram(a), true);
  return {{map(real_part, result_of("trace", {spectrum.square_root()}))},
          condition_of(spectrum, count_singular(a))};
}

Factors polar(Matrix a, C) {
  const Spectrum spectrum(gram(a), true);
  const Tensor stretch = spectrum.square_root();
  return {{matmul(a, inverse(stretch)), stretch}, condition_of(spectrum, count_singular(a))};
}

std::vector<Shape> polar_shapes(int64_t m, int64_t n) {
  if (m < n) reject("the matrix must not be wide");
  return {{m, n}, {n, n}};
}

Factors square_root(Matrix a, C) {
  const Spectrum spectrum = hermitian_spectrum(a);
  return {{spectrum.square_root()}, std::pow(condition_of(spectrum, a.shape[0]), 2)};
}

Factors pseudoinverse(Matrix a, C) {
  const Tensor inverted = inverse(gram(a));
  const Tensor result = is_wide(a) ? matmul(adjoint(a), inverted) : matmul(inverted, adjoint(a));
  return {{result}, static_cast<double>(count_singular(a)) * largest_in(a) * largest_in(result)};
}

/// With a positive diagonal in R.
Factors qr(Matrix a, C) {
  const int64_t n = a.shape[1];
  const auto k = static_cast<int64_t>(count_singular(a));
  Tensor rest = a;
  Tensor r({k, n});
  std::vector<Tensor> columns;
  double pivot = INFINITY;
  for (int64_t j = 0; j < k; ++j) {
    const Tensor column = sliced(rest, 1, j, 1);
    const Scalar length = r.data[j * n + j] = sqrt(sum(map(squared_magnitude, column).data));
    const Scalar scale = reciprocal(length);
    pivot = std::min(pivot, length.value());
    const Tensor& q = columns.emplace_back(map([&](X x) { return x * scale; }, column));
    const Tensor shares = matmul(adjoint(q), rest);
    std::copy(shares.data.begin() + j + 1, shares.data.end(), r.data.begin() + j * n + j + 1);
    if (j + 1 < k) rest = map(std::minus(), rest, matmul(q, shares));
  }
  return {{result_of("cat", columns, {{"dim", int64_t{1}}}), r}, 1 + largest_in(a) / pivot};
}

std::vector<Shape> two_factors(int64_t m, int64_t n) {
  return {{m, std::min(m, n)}, {std::min(m, n), n}};
}

/// What LAPACK chooses a pivot by. A zero in it is no kink, as only its order matters.
Scalar pivot_size(X z) {
  const auto size = [](X part) { return part.value() < 0 ? -part : part; };
  const Scalar real = size(real_part(z));
  return z.is_complex() ? real + size(imaginary_part(z)) : real;
}

/// L and U in one matrix. `rows` gets the row of `a` that each of its own came from.
Factors eliminate(Matrix a, Ints& rows) {
  const int64_t m = a.shape[0];
  const int64_t n = a.shape[1];
  Tensor lu = a;
  const auto at = [&](int64_t i, int64_t j) -> Scalar& { return lu.data[i * n + j]; };
  while (std::ssize(rows) < m) rows.push_back(std::ssize(rows));
  double pivot = INFINITY;
  for (int64_t k = 0; k < std::min(m, n); ++k) {
    std::vector<Scalar> sizes;
    for (int64_t i = k; i < m; ++i) sizes.push_back(pivot_size(at(i, k)));
    const auto largest = std::ranges::max_element(sizes, {}, &Scalar::value);
    for (X size : sizes) {
      if (&size != &*largest && compare(*largest, size) == 0) ++Tape::current().hazards().jumps;
    }
    const int64_t best = k + (largest - sizes.begin());
    std::swap(rows[k], rows[best]);
    for (int64_t j = 0; j < n; ++j) std::swap(at(k, j), at(best, j));
    pivot = std::min(pivot, magnitude(at(k, k)));
    for (int64_t i = k + 1; i < m; ++i) {
      at(i, k) = at(i, k) / at(k, k);
      for (int64_t j = k + 1; j < n; ++j) at(i, j) = at(i, j) - at(i, k) * at(k, j);
    }
  }
  return {{lu}, 1 + largest_in(a) / pivot};
}

Factors packed_lu(Matrix a, C) {
  Ints rows;
  return eliminate(a, rows);
}

/// With the permutation applied to L.
Factors lu(Matrix a, C) {
  Ints rows;
  const Factors packed = eliminate(a, rows);
  const auto k = static_cast<int64_t>(count_singular(a));
  Tensor lower({a.shape[0], k});
  for (int64_t i = 0; i < a.shape[0]; ++i) {
    for (int64_t j = 0; j < k && j <= i; ++j)
      lower.data[rows[i] * k + j] = i == j ? 1.0 : packed.tensors[0].data[i * a.shape[1] + j];
  }
  return {{lower, result_of("triu", {sliced(packed.tensors[0], 0, 0, k)})}, packed.condition};
}

void draw_any(Draw& d) { draw_rectangle(d); }
void draw_definite(Draw& d) { d.definite_operand(); }

void draw_hermitian(Draw& d) {
  d.hermitian_operand(d.chance(0.25) ? Shape{2} : Shape(), draw_order(d));
  d.set("upper", d.chance(0.5));
}

}  // namespace

std::vector<Op> decomposition_ops() {
  const auto values_of_svd = [](int64_t m, int64_t n) {
    return std::vector<Shape>{{std::min(m, n)}};
  };
  const auto all_of_svd = [](int64_t m, int64_t n) {
    return std::vector<Shape>{{std::min(m, n)}, {std::min(m, n), m, n}};
  };
  const auto like_matrix = [](int64_t m, int64_t n) { return std::vector<Shape>{{m, n}}; };
  return {
      factorizing({.name = "svd",
                   .attributes = {flag("full_matrices")},
                   .draw =
                       [](Draw& d) {
                         draw_rectangle(d);
                         d.set("full_matrices", d.chance(0.3));
                       },
                   .real_results = 1},
                  {singular<true>, all_of_svd}),
      factorizing({.name = "svdvals", .draw = draw_any, .real_results = 1},
                  {singular<false>, values_of_svd}),
      factorizing({.name = "eigh",
                   .attributes = {flag("upper")},
                   .draw = draw_hermitian,
                   .real_results = 1},
                  {eigen<true, true>, eigen_shapes<true>}),
      factorizing({.name = "eigvalsh",
                   .attributes = {flag("upper")},
                   .draw = draw_hermitian,
                   .real_results = 1},
                  {eigen<true, false>, eigen_shapes<false>}),
      factorizing({.name = "eig", .traits = kGivesComplex, .draw = draw_square},
                  {eigen<false, true>, eigen_shapes<true>}),
      factorizing({.name = "eigvals", .traits = kGivesComplex, .draw = draw_square},
                  {eigen<false, false>, eigen_shapes<false>}),
      factorizing({.name = "qr", .draw = draw_any}, {qr, two_factors}),
      factorizing({.name = "lu", .draw = draw_any}, {lu, two_factors}),
      factorizing({.name = "lu_unpack", .draw = draw_any}, {lu, two_factors}),
      factorizing({.name = "lu_factor", .draw = draw_any}, {packed_lu, like_matrix}),
      factorizing({.name = "pinv", .draw = draw_any},
                  {pseudoinverse, [](int64_t m, int64_t n) { return std::vector<Shape>{{n, m}}; }}),
      factorizing(
          {.name = "polar_decomposition", .draw = [](Draw& d) { draw_rectangle(d, false); }},
          {polar, polar_shapes}),
      factorizing(
          {.name = "matrix_sqrth", .draw = draw_definite},
          {square_root,
           [](int64_t m, int64_t n) { return std::vector<Shape>{{side_of_square(m, n), n}}; }}),
      factorizing({.name = "nuclear_norm", .draw = draw_any, .real_results = 1},
                  {nuclear_norm, one_number}),
      factorizing({.name = "spectral_norm",
                   .attributes = {flag("smallest")},
                   .draw =
                       [](Draw& d) {
                         draw_rectangle(d);
                         d.set("smallest", d.chance(0.4));
                       },
                   .real_results = 1},
                  {[](Matrix a, C c) {
                     return extreme_singular(a, !c.flag("smallest"), c.flag("smallest"));
                   },
                   one_number}),
      factorizing({.name = "cond", .draw = draw_any, .real_results = 1},
                  {[](Matrix a, C) { return extreme_singular(a, true, true); }, one_number}),
  };
}

}  // namespace gradfuzz
