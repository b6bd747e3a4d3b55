#include "ops/table/families/spectra.h"

#include <algorithm>

namespace gradfuzz::matrices {
namespace {

using Plain = std::complex<long double>;

constexpr int64_t kMostRows = 8;
constexpr int kStepsOnTape = 2;
constexpr int kPlainSteps = 4;
constexpr int kRootRounds = 200;

Tensor plus_diagonal(Tensor a, X added) {
  const int64_t n = a.shape[0];
  for (int64_t i = 0; i < n; ++i) a.data[i * n + i] = a.data[i * n + i] + added;
  return a;
}

/// By the recurrence of Faddeev and LeVerrier.
std::vector<Scalar> characteristic(Matrix a, bool is_real) {
  const int64_t n = a.shape[0];
  std::vector<Scalar> coefficients{1.0};
  Tensor power = a;
  for (int64_t k = 1; k <= n; ++k) {
    const Scalar trace = sum(strided(power, {n}, {n + 1}).data);
    coefficients.push_back((is_real ? real_part(trace) : trace) / static_cast<double>(-k));
    if (k < n) power = matmul(a, plus_diagonal(power, coefficients.back()));
  }
  return coefficients;
}

/// By the method of Durand and Kerner.
std::vector<Plain> roots_of(Scalars coefficients, double radius) {
  std::vector<Plain> roots{Plain(0.4, 0.9) * static_cast<long double>(radius)};
  while (roots.size() + 1 < coefficients.size()) roots.push_back(roots.back() * Plain(0.4, 0.9));
  long double moved = radius;
  for (int round = 0; round < kRootRounds && moved > 1e-18 * radius; ++round) {
    moved = 0;
    for (Plain& root : roots) {
      Plain step;
      for (X c : coefficients) step = step * root + Plain(c.value(), imaginary_part(c).value());
      for (const Plain& other : roots) step /= other == root ? Plain(1) : root - other;
      root -= step;
      moved = std::max(moved, std::abs(step));
    }
  }
  return roots;
}

Scalar order_key(X z) { return z.is_complex() ? real_part(z) + 0.5 * imaginary_part(z) : z; }

/// One step toward the coefficients `e` of the product of all 1 + x √λ, whose product with its own
/// mirror image has the coefficients `c`.
void approach_roots(std::vector<Scalar>& e, Scalars c) {
  const int64_t n = std::ssize(c) - 1;
  Tensor slopes({n, n});
  Tensor misses({n});
  for (int64_t m = 1; m <= n; ++m) {
    Scalar miss = -c[m];
    for (int64_t j = std::max<int64_t>(2 * m - n, 0); j <= std::min(2 * m, n); ++j) {
      const Scalar partner = j % 2 == 0 ? e[2 * m - j] : -e[2 * m - j];
      miss = miss + partner * e[j];
      if (j > 0) slopes.data[(m - 1) * n + j - 1] = 2.0 * partner;
    }
    misses.data[m - 1] = miss;
  }
  const Tensor steps = matmul(inverse(slopes), misses);
  for (int64_t j = 1; j <= n; ++j) e[j] = e[j] - steps.data[j - 1];
}

std::vector<Scalar> held(Scalars numbers) {
  std::vector<Scalar> constants(numbers.size());
  std::ranges::transform(numbers, constants.begin(), &Scalar::value);
  return constants;
}

}  // namespace

Spectrum::Spectrum(Matrix a, bool is_hermitian) : a_(a), is_hermitian_(is_hermitian) {
  const int64_t n = a.shape[0];
  if (n > kMostRows) reject("the matrix may have at most {} rows", kMostRows);
  for (int64_t i = 0; i < n; ++i) shift_ += a.data[i * n + i].value() / static_cast<double>(n);
  const Tensor shifted = plus_diagonal(a, -shift_);
  coefficients_ = characteristic(shifted, is_hermitian);
  for (const Plain& root : roots_of(coefficients_, largest_in(shifted) * static_cast<double>(n)))
    roots_.emplace_back(root.real(), is_hermitian ? 0 : root.imag());
  if (!std::ranges::all_of(roots_, [](auto root) { return std::isfinite(std::abs(root)); }))
    reject("the matrix is too large");
  std::ranges::sort(roots_, {}, [](std::complex<double> z) { return z.real() + z.imag() / 2; });
}

double Spectrum::gap(std::optional<size_t> position) const {
  double least = INFINITY;
  for (size_t i = 0; i < roots_.size(); ++i) {
    for (size_t k = 0; k < roots_.size(); ++k) {
      if (k != i && i == position.value_or(i))
        least = std::min(least, std::abs(roots_[i] - roots_[k]));
    }
  }
  return least;
}

Scalar Spectrum::eigenvalue(size_t position) const {
  // A root that repeats is found only to a share of its digits.
  if (!(gap(position) > 1e-4 * largest_in(a_))) ++Tape::current().hazards().singularities;
  Scalar root = roots_[position].real();
  if (!is_hermitian_) root = make_complex(root, roots_[position].imag());
  for (int step = 0; step < kStepsOnTape; ++step) {
    Scalar value = 1.0;
    Scalar slope = 0.0;
    for (X c : Scalars(coefficients_).subspan(1)) {
      slope = slope * root + value;
      value = value * root + c;
    }
    root = root - value / slope;
  }
  return root + shift_;
}

std::vector<Scalar> Spectrum::eigenvalues() const {
  std::vector<Scalar> all;
  for (size_t k = 0; k < roots_.size(); ++k) {
    all.push_back(eigenvalue(k));
    if (k == 0) continue;
    const Scalar below = order_key(all[k - 1]);
    compare(below, order_key(all[k]));
  }
  return all;
}

std::vector<Tensor> Spectrum::projectors(Scalars eigenvalues) const {
  std::vector<Tensor> all;
  for (X own : eigenvalues) {
    std::optional<Tensor> product;
    for (X other : eigenvalues) {
      if (&other == &own) continue;
      const Scalar scale = reciprocal(own - other);
      const Tensor factor = map([&](X x) { return x * scale; }, plus_diagonal(a_, -other));
      product = product ? matmul(*product, factor) : factor;
    }
    all.push_back(product.value_or(identity(1)));
  }
  return all;
}

Tensor Spectrum::square_root() const {
  const int64_t n = a_.shape[0];
  if (!(plain(0) > 1e-8 * plain(n - 1))) reject("the matrix is not positive definite");
  const std::vector<Scalar> c = characteristic(a_, true);
  std::vector<Scalar> e(n + 1);
  e[0] = 1.0;
  for (int64_t k = 0; k < n; ++k) {
    for (int64_t j = n; j > 0; --j) e[j] = e[j].value() + e[j - 1].value() * std::sqrt(plain(k));
  }
  for (int step = 0; step < kPlainSteps; ++step) {
    const Rounding wide(DType::kF64);
    approach_roots(e, held(c));
    e = held(e);
  }
  for (int step = 0; step < kStepsOnTape; ++step) approach_roots(e, c);
  // By Cayley and Hamilton, the root times the odd powers of its polynomial equals the even ones.
  std::array<Tensor, 2> sides;
  for (int64_t j = 0; j <= n; ++j) {
    Tensor& side = sides.at((n - j) % 2);
    side = plus_diagonal(side.data.empty() ? Tensor({n, n}) : matmul(side, a_), e[j]);
  }
  return matmul(sides[0], inverse(sides[1]));
}

}  // namespace gradfuzz::matrices
