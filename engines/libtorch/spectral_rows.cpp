// Complex numbers, Fourier transforms, decompositions and further products.
#include <ATen/Functions.h>

#include "engines/libtorch/helpers.h"
#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

CallAttributes attributes_of(const Statement& call) { return {*call.op, call.attributes}; }
bool has_length(const Statement& call) { return attributes_of(call).integer("length") > 0; }
bool has_size(const Statement& call) { return !attributes_of(call).integers("size").empty(); }

/// LAPACK scales a row that is nearly zero, and the eigenvectors then lose digits. A large diagonal
/// leaves no such row, and changes no eigenvector.
Tensors eig_without_balancing(const Tensor& a) {
  const Tensor shift =
      a.detach().abs().sum({-2, -1}).unsqueeze(-1).expand(a.diagonal(0, -2, -1).sizes());
  return {in_order(at::linalg_eigvals(a)),
          projectors(at::linalg_eig(a.add(shift.mul(2).diag_embed()))).at(1)};
}

Rows complex_rows() {
  return {
      CALL("real", at::real(c[0])),
      CALL("imag", at::imag(c[0])),
      METHOD(conj),
      METHOD(conj_physical),
      METHOD(resolve_conj),
      METHOD(resolve_neg),
      METHOD(angle),
      METHODS(sgn),
      CALL("complex", at::complex(c[0], c[1])),
      CALL("polar", at::polar(c[0], c[1])),
      CALL("view_as_real", at::view_as_real(c[0].resolve_conj())),
      CALL("view_as_complex", at::view_as_complex(c[0].clone(at::MemoryFormat::Contiguous))),
  };
}

#define OVER_AXES(op)                                                          \
  CALL_IF(has_size, #op,                                                       \
          at::fft_##op(c[0], at::IntArrayRef(c.integers("size")),              \
                       at::IntArrayRef(c.integers("dim")), c.choice("norm"))), \
      CALL(#op,                                                                \
           at::fft_##op(c[0], std::nullopt, at::IntArrayRef(c.integers("dim")), c.choice("norm")))
#define TRANSFORMS(op)                                                                  \
  CALL_IF(has_length, #op,                                                              \
          at::fft_##op(c[0], c.integer("length"), c.integer("dim"), c.choice("norm"))), \
      CALL(#op, at::fft_##op(c[0], std::nullopt, c.integer("dim"), c.choice("norm"))),  \
      OVER_AXES(op##2), OVER_AXES(op##n)

Rows fourier_rows() {
  return {
      TRANSFORMS(fft),
      TRANSFORMS(ifft),
      TRANSFORMS(rfft),
      TRANSFORMS(irfft),
      TRANSFORMS(hfft),
      TRANSFORMS(ihfft),
      CALL("fftshift", at::fft_fftshift(c[0], at::IntArrayRef(c.integers("dim")))),
      CALL("ifftshift", at::fft_ifftshift(c[0], at::IntArrayRef(c.integers("dim")))),
      CALL("stft",
           at::stft(c[0], c[1].size(0), c.integer("hop_length"), c[1].size(0), c[1],
                    c.flag("center"), "reflect", c.flag("normalized"), c.flag("onesided"), true)),
      CALL("istft", at::istft(c[0], c[1].size(0), c.integer("hop_length"), c[1].size(0),
                              at::real(c[1]), true, c.flag("normalized"), true)),
  };
}

Rows decomposition_rows() {
  return {
      CALL("svd", singular_terms(at::linalg_svd(c[0], c.flag("full_matrices")))),
      CALL("svdvals", at::linalg_svdvals(c[0])),
      CALL("eigh", hermitian_projectors(at::linalg_eigh(c[0], c.flag("upper") ? "U" : "L"))),
      CALL("eigvalsh", at::linalg_eigvalsh(c[0], c.flag("upper") ? "U" : "L")),
      detour(CALL("eig", eig_without_balancing(c[0]))),
      CALL("eig", projectors(at::linalg_eig(c[0]))),
      CALL("eigvals", in_order(at::linalg_eigvals(c[0]))),
      CALL("qr", with_positive_diagonal(at::linalg_qr(c[0]))),
      CALL("lu", with_rows_in_place(at::linalg_lu(c[0]))),
      CALL("lu_unpack", with_rows_in_place(at::lu_unpack(std::get<0>(at::linalg_lu_factor(c[0])),
                                                         std::get<1>(at::linalg_lu_factor(c[0]))))),
      CALL("lu_factor", std::get<0>(at::linalg_lu_factor(c[0]))),
      CALL("pinv", at::linalg_pinv(c[0])),
#if __has_include(<ATen/ops/linalg_polar.h>)
      CALL("polar_decomposition", all_of(at::linalg_polar(c[0]))),
#endif
#if __has_include(<ATen/ops/linalg_matrix_sqrth.h>)
      CALL("matrix_sqrth", at::linalg_matrix_sqrth(c[0])),
#endif
      CALL("nuclear_norm", at::linalg_matrix_norm(c[0], "nuc")),
      CALL("spectral_norm", at::linalg_matrix_norm(c[0], c.flag("smallest") ? -2.0 : 2.0)),
      CALL("cond", at::linalg_cond(c[0])),
  };
}

Rows solver_rows() {
  return {
      CALL("lstsq", std::get<0>(at::linalg_lstsq(c[0], c[1]))),
      CALL("lu_solve", at::linalg_lu_solve(std::get<0>(at::linalg_lu_factor(c[0])),
                                           std::get<1>(at::linalg_lu_factor(c[0])), c[1],
                                           c.flag("left"), c.flag("adjoint"))),
      CALL("triangular_solve",
           std::get<0>(c[0].triangular_solve(c[1], c.flag("upper"), c.flag("transpose"),
                                             c.flag("unitriangular")))),
      CALL("tensorinv", at::linalg_tensorinv(c[0], 1)),
      CALL("tensorsolve", at::linalg_tensorsolve(c[0], c[1])),
      METHOD(logdet),
      CALL("householder_product", at::linalg_householder_product(c[0], c[1])),
      METHOD(ormqr, c[1], c[2], c.flag("left"), c.flag("transpose")),
  };
}

Rows product_rows() {
  return {
      METHODS(addbmm, c[1], c[2], c.real("beta"), c.real("alpha")),
      METHOD(vdot, c[1]),
      CALL("vecdot", at::linalg_vecdot(c[0], c[1], c.integer("dim"))),
      METHOD(inner, c[1]),
      CALL("multi_dot", at::linalg_multi_dot(c.all())),
      CALL("vander", at::linalg_vander(c[0], c.integer("N"))),
      // Its backward pass is always refused.
      detour(CALL("legacy_vander", c.flag("increasing")
                                       ? at::linalg_vander(c[0], c.integer("N"))
                                       : at::linalg_vander(c[0], c.integer("N")).flip({1}))),
      CALL("legacy_vander", at::vander(c[0], c.integer("N"), c.flag("increasing"))),
  };
}

}  // namespace

std::vector<Rows> spectral_families() {
  return {complex_rows(), fourier_rows(), decomposition_rows(), solver_rows(), product_rows()};
}

}  // namespace gradfuzz::libtorch
