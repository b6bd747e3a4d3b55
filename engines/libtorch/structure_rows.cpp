#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/fill.h>
#include <ATen/ops/index.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_cross.h>
#include <ATen/ops/linalg_det.h>
#include <ATen/ops/linalg_inv.h>
#include <ATen/ops/linalg_matrix_exp.h>
#include <ATen/ops/linalg_matrix_norm.h>
#include <ATen/ops/linalg_matrix_power.h>
#include <ATen/ops/linalg_slogdet.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensordot.h>

#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

bool over_all_axes(const Statement& call) {
  return std::get<Ints>(call.attributes.at(call.op->attribute_index("dim"))).empty();
}

bool is_one_norm(const Statement& call) {
  return std::get<std::string>(call.attributes.at(0)) == "one";
}

bool is_infinity_norm(const Statement& call) {
  return std::get<std::string>(call.attributes.at(0)) == "infinity";
}

/// Reducing over all axes is an op of its own in LibTorch, often with its own derivative.
Rows reduction_rows() {
  return {
      CALL_IF(over_all_axes, "sum", c[0].sum()),
      METHOD(sum, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "mean", c[0].mean()),
      METHOD(mean, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "prod", c[0].prod()),
      METHOD(prod, c.only("dim"), c.flag("keepdim")),
      METHOD(amax, c.integers("dim"), c.flag("keepdim")),
      METHOD(amin, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "logsumexp", c[0].flatten().logsumexp(0)),
      METHOD(logsumexp, c.integers("dim"), c.flag("keepdim")),
      CALL_IF(over_all_axes, "var", c[0].var(std::nullopt, at::Scalar(c.integer("correction")))),
      METHOD(var, c.integers("dim"), at::Scalar(c.integer("correction")), c.flag("keepdim")),
      CALL_IF(over_all_axes, "std", c[0].std(std::nullopt, at::Scalar(c.integer("correction")))),
      METHOD(std, c.integers("dim"), at::Scalar(c.integer("correction")), c.flag("keepdim")),
      CALL_IF(over_all_axes, "vector_norm", at::linalg_vector_norm(c[0], c.real("ord"))),
      CALL("vector_norm",
           at::linalg_vector_norm(c[0], c.real("ord"), c.integers("dim"), c.flag("keepdim"))),
      METHODS(cumsum, c.integer("dim")),
      METHODS(cumprod, c.integer("dim")),
      METHOD(logcumsumexp, c.integer("dim")),
      CALL("cummax", std::get<0>(c[0].cummax(c.integer("dim")))),
      METHOD(softmax, c.integer("dim")),
      METHOD(log_softmax, c.integer("dim")),
  };
}

Rows converting_rows() {
  return {
      CALL_IF(over_all_axes, "typed_sum", c[0].sum(c.dtype("dtype"))),
      CALL("typed_sum", c[0].sum(c.integers("dim"), c.flag("keepdim"), c.dtype("dtype"))),
      CALL_IF(over_all_axes, "typed_mean", c[0].mean(c.dtype("dtype"))),
      CALL("typed_mean", c[0].mean(c.integers("dim"), c.flag("keepdim"), c.dtype("dtype"))),
      CALL_IF(over_all_axes, "typed_prod", c[0].prod(c.dtype("dtype"))),
      CALL("typed_prod", c[0].prod(c.only("dim"), c.flag("keepdim"), c.dtype("dtype"))),
      CALL("typed_cumsum", c[0].cumsum(c.integer("dim"), c.dtype("dtype"))),
      CALL("typed_cumprod", c[0].cumprod(c.integer("dim"), c.dtype("dtype"))),
      CALL("typed_softmax", c[0].softmax(c.integer("dim"), c.dtype("dtype"))),
      CALL("typed_log_softmax", c[0].log_softmax(c.integer("dim"), c.dtype("dtype"))),
  };
}

Rows linear_algebra_rows() {
  return {
      METHOD(matmul, c[1]),
      CALL("linear", at::linear(c[0], c[1], c.optional(2))),
      METHODS(addmm, c[1], c[2], c.real("beta"), c.real("alpha")),
      METHOD(outer, c[1]),
      METHODS(tril, c.integer("diagonal")),
      METHODS(triu, c.integer("diagonal")),
      METHOD(bmm, c[1]),
      METHOD(mv, c[1]),
      METHOD(dot, c[1]),
      METHOD(kron, c[1]),
      METHODS(addmv, c[1], c[2], c.real("beta"), c.real("alpha")),
      METHODS(addr, c[1], c[2], c.real("beta"), c.real("alpha")),
      METHODS(baddbmm, c[1], c[2], c.real("beta"), c.real("alpha")),
      CALL("einsum", at::einsum(c.choice("equation"), c.all())),
      CALL("tensordot", at::tensordot(c[0], c[1], c.integers("dims_a"), c.integers("dims_b"))),
      CALL("cross", at::linalg_cross(c[0], c[1], c.integer("dim"))),
      METHOD(trace),
  };
}

Rows matrix_rows() {
  return {
      CALL("cholesky", at::linalg_cholesky(c[0])),
      CALL("det", at::linalg_det(c[0])),
      CALL("slogdet", std::get<1>(at::linalg_slogdet(c[0]))),
      CALL("inv", at::linalg_inv(c[0])),
      // The series for a lone matrix of small norm has a wrong coefficient. That for a batch does
      // not.
      detour(CALL("matrix_exp", at::linalg_matrix_exp(at::stack({c[0], c[0]})).mean(0))),
      CALL("matrix_exp", at::linalg_matrix_exp(c[0])),
      CALL("matrix_power", at::linalg_matrix_power(c[0], c.integer("n"))),
      CALL("solve", at::linalg_solve(c[0], c[1], c.flag("left"))),
      CALL("solve_triangular",
           at::linalg_solve_triangular(c[0], c[1], c.flag("upper"), c.flag("left"),
                                       c.flag("unitriangular"))),
      METHOD(cholesky_solve, c[1], c.flag("upper")),
      METHOD(cholesky_inverse, c.flag("upper")),
      CALL_IF(is_one_norm, "matrix_norm",
              at::linalg_matrix_norm(c[0], 1.0, {-2, -1}, c.flag("keepdim"))),
      CALL_IF(is_infinity_norm, "matrix_norm",
              at::linalg_matrix_norm(c[0], INFINITY, {-2, -1}, c.flag("keepdim"))),
      CALL("matrix_norm", at::linalg_matrix_norm(c[0], "fro", {-2, -1}, c.flag("keepdim"))),
  };
}

Rows ordering_rows() {
  return {
      CALL("sort", std::get<0>(c[0].sort(c.integer("dim"), c.flag("descending")))),
      CALL("topk", std::get<0>(c[0].topk(c.integer("k"), c.integer("dim"), c.flag("largest")))),
      CALL("kthvalue",
           std::get<0>(c[0].kthvalue(c.integer("k"), c.integer("dim"), c.flag("keepdim")))),
      CALL("median", std::get<0>(c[0].median(c.integer("dim"), c.flag("keepdim")))),
      CALL("max", std::get<0>(c[0].max(c.integer("dim"), c.flag("keepdim")))),
      CALL("min", std::get<0>(c[0].min(c.integer("dim"), c.flag("keepdim")))),
      CALL("cummin", std::get<0>(c[0].cummin(c.integer("dim")))),
      METHOD(quantile, c.real("q"), c.integer("dim"), c.flag("keepdim")),
  };
}

Rows view_rows() {
  return {
      METHOD(unsqueeze, c.integer("dim")),
      METHOD(select, c.integer("dim"), c.integer("index")),
      CALL("select_at", c[0].select(c.integer("dim"), c[1].item<int64_t>())),
      METHOD(transpose, c.integer("dim0"), c.integer("dim1")),
      METHOD(permute, c.integers("dims")),
      METHOD(slice, c.integer("dim"), c.integer("start"), c.integer("end"), c.integer("step")),
      METHOD(squeeze, c.integer("dim")),
      METHOD(expand, c.integers("size")),
      METHOD(diagonal, c.integer("offset"), c.integer("dim1"), c.integer("dim2")),
      METHOD(unflatten, c.integer("dim"), c.integers("sizes")),
      METHOD(unfold, c.integer("dimension"), c.integer("size"), c.integer("step")),
      METHOD(split, c.integer("split_size"), c.integer("dim")),
      METHOD(unbind, c.integer("dim")),
      METHOD(narrow, c.integer("dim"), c.integer("start"), c.integer("length")),
      METHOD(movedim, c.integer("source"), c.integer("destination")),
  };
}

Rows shape_rows() {
  return {
      METHOD(clone),
      METHOD(contiguous),
      METHOD(detach),
      METHOD(reshape, c.integers("shape")),
      METHOD(flatten, c.integer("start_dim"), c.integer("end_dim")),
      CALL("cat", at::cat(c.all(), c.integer("dim"))),
      CALL("stack", at::stack(c.all(), c.integer("dim"))),
      METHOD(flip, c.integers("dims")),
      METHOD(roll, c.integer("shift"), c.integer("dim")),
      METHOD(repeat, c.integers("repeats")),
      CALL("pad", at::constant_pad_nd(c[0], c.integers("pad"), c.real("value"))),
      CALL("fill", at::fill(c[0], c.real("value"))),
      IN_PLACE("fill", c[0].fill_(c.real("value"))),
      CALL("copy", c[0].clone().copy_(c[1])),
      IN_PLACE("copy", c[0].copy_(c[1])),
      METHOD(rot90, c.integer("k"), c.integers("dims")),
      METHOD(diff, c.integer("n"), c.integer("dim")),
  };
}

Rows indexing_rows() {
  return {
      METHOD(gather, c.integer("dim"), c[1]),
      METHOD(index_select, c.integer("dim"), c[1]),
      METHOD(take, c[1]),
      CALL("index", at::index(c[0], {c[1], c[2]})),
      CALL("as_strided",
           c[0].clone(at::MemoryFormat::Contiguous)
               .as_strided(c.integers("size"), c.integers("stride"), c.integer("storage_offset"))),
      METHOD(repeat_interleave, c.integer("repeats"), c.integer("dim")),
  };
}

/// What a scatter reads of its source. Its own derivatives take that to be all of it.
Tensor corner_of(Tensor source, const Tensor& index) {
  for (int64_t axis = 0; axis < index.dim(); ++axis)
    source = source.narrow(axis, 0, index.size(axis));
  return source;
}

Rows scattering_rows() {
  return {
      METHODS(scatter, c.integer("dim"), c[1], c[2]),
      METHODS(scatter_add, c.integer("dim"), c[1], c[2]),
      METHODS(index_add, c.integer("dim"), c[1], c[2], c.real("alpha")),
      METHODS(put, c[1], c[2], c.flag("accumulate")),
      METHODS(index_copy, c.integer("dim"), c[1], c[2]),
      METHODS(index_fill, c.integer("dim"), c[1], c.real("value")),
      METHODS(index_put, {c[1], c[2]}, c[3], c.flag("accumulate")),
      METHODS(index_reduce, c.integer("dim"), c[1], c[2], c.choice("reduce"),
              c.flag("include_self")),
      METHODS(scatter_reduce, c.integer("dim"), c[1], c[2], c.choice("reduce"),
              c.flag("include_self")),
      detour(CALL("partial_scatter", c[0].scatter(c.integer("dim"), c[1], corner_of(c[2], c[1])))),
      detour(CALL("partial_scatter_add",
                  c[0].scatter_add(c.integer("dim"), c[1], corner_of(c[2], c[1])))),
      detour(CALL("partial_scatter_reduce",
                  c[0].scatter_reduce(c.integer("dim"), c[1], corner_of(c[2], c[1]),
                                      c.choice("reduce"), c.flag("include_self")))),
      CALL("partial_scatter", c[0].scatter(c.integer("dim"), c[1], c[2])),
      CALL("partial_scatter_add", c[0].scatter_add(c.integer("dim"), c[1], c[2])),
      CALL("partial_scatter_reduce",
           c[0].scatter_reduce(c.integer("dim"), c[1], c[2], c.choice("reduce"),
                               c.flag("include_self"))),
      METHODS(masked_scatter, c[1], c[2]),
      METHOD(select_scatter, c[1], c.integer("dim"), c.integer("index")),
      METHOD(slice_scatter, c[1], c.integer("dim"), c.integer("start"), c.integer("end"),
             c.integer("step")),
      METHOD(diagonal_scatter, c[1], c.integer("offset"), c.integer("dim1"), c.integer("dim2")),
      CALL("as_strided_scatter",
           c[0].clone(at::MemoryFormat::Contiguous)
               .as_strided_scatter(c[1], c.integers("size"), c.integers("stride"),
                                   c.integer("storage_offset"))),
      METHOD(diag_embed, c.integer("offset"), c.integer("dim1"), c.integer("dim2")),
  };
}

}  // namespace

std::vector<Rows> structure_families() {
  return {reduction_rows(), linear_algebra_rows(), view_rows(),
          shape_rows(),     indexing_rows(),       ordering_rows(),
          matrix_rows(),    scattering_rows(),     converting_rows()};
}

}  // namespace gradfuzz::libtorch
