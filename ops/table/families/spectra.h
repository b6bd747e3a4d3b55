#pragma once

#include <complex>
#include <optional>

#include "ops/table/families/matrices.h"

/// Eigenvalues and what follows from them. Each is found in plain numbers, and then takes two steps
/// of Newton's method on the tape, after which its derivatives are exact to third order.
namespace gradfuzz::matrices {

class Spectrum {
 public:
  /// The eigenvalues are in ascending order: real ones if it is Hermitian, and else complex ones by
  /// their real part plus half of their imaginary part.
  Spectrum(Matrix a, bool is_hermitian);

  /// It must be simple, whatever the others are.
  Scalar eigenvalue(size_t position) const;
  /// They must all be simple.
  std::vector<Scalar> eigenvalues() const;
  /// The projection onto each eigenvector along the others, which has no sign or phase.
  std::vector<Tensor> projectors(Scalars eigenvalues) const;
  /// Of a positive definite matrix. It is smooth where eigenvalues repeat.
  Tensor square_root() const;

  /// The distance from this eigenvalue to the nearest other one, or with none given the least of
  /// all.
  double gap(std::optional<size_t> position = {}) const;
  double plain(size_t position) const { return roots_[position].real() + shift_; }

 private:
  Tensor a_;
  bool is_hermitian_;
  /// Is taken from the diagonal first, so that close eigenvalues lose fewer digits.
  double shift_ = 0;
  /// Of the shifted matrix's characteristic polynomial, the highest power first.
  std::vector<Scalar> coefficients_;
  std::vector<std::complex<double>> roots_;
};

}  // namespace gradfuzz::matrices
