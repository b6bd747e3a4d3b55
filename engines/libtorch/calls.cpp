#include "engines/libtorch/calls.h"

#include <ATen/Context.h>
#include <ATen/ops/stack.h>

#include <array>
#include <utility>

#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

bool takes_detours = false;

/// The rows of each op, by its position in the op table.
std::vector<std::vector<const Row*>> rows_by_op() {
  std::vector<std::vector<const Row*>> found(op_table().size());
  for (const Row& row : rows()) found[op_named(row.op).index].push_back(&row);
  return found;
}

/// As an oracle for `vmap`, it must use no batching rule.
Tensors run_each_row(Statement call, const Tensors& operands) {
  const Ints axes = std::exchange(call.vmap, {});
  std::vector<Tensors> operands_of_rows;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] == kShared) continue;
    const Tensors rows = operands[i].unbind(axes[i]);
    operands_of_rows.resize(rows.size(), operands);
    for (size_t row = 0; row < rows.size(); ++row)
      operands_of_rows[row][i] = rows[row].contiguous();
  }
  std::vector<Tensors> rows_of_results(call.results.size());
  for (Tensors& own : operands_of_rows) {
    const Tensors results = run_call(call, std::move(own));
    for (size_t k = 0; k < results.size(); ++k) rows_of_results.at(k).push_back(results[k]);
  }
  Tensors results(rows_of_results.size());
  for (size_t k = 0; k < results.size(); ++k) results[k] = at::stack(rows_of_results[k]);
  return results;
}

}  // namespace

void take_detours() {
  takes_detours = true;
  // The fused kernels of attention have neither a forward mode nor a second derivative.
  at::globalContext().setSDPUseFlash(false);
  at::globalContext().setSDPUseMemEfficient(false);
  at::globalContext().setSDPUseCuDNN(false);
}

const std::vector<Row>& rows() {
  static const std::vector<Row> kRows = [] {
    std::vector<Row> all;
    for (const auto& families : {pointwise_families(), layer_families(), structure_families(),
                                 spectral_families(), variant_families()}) {
      for (const Rows& family : families) all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return kRows;
}

const Row& row_for(const Statement& call) {
  static const auto kByOp = rows_by_op();
  const bool in_place = call.kind == Statement::Kind::kInPlace;
  for (const Row* row : kByOp[call.op->index]) {
    if (row->is_detour && !takes_detours) continue;
    if (row->in_place == in_place && (row->applies == nullptr || row->applies(call))) return *row;
  }
  C10_THROW_ERROR(NotImplementedError, "the worker has no call for " + call.op->name);
}

Tensors run_call(const Statement& call, Tensors operands) {
  if (!call.vmap.empty()) return run_each_row(call, operands);
  Arguments arguments(call, std::move(operands));
  return row_for(call).run(arguments);
}

c10::ScalarType scalar_type(DType dtype) {
  constexpr std::array kTypes = {at::kDouble, at::kFloat, at::kHalf,          at::kBFloat16,
                                 at::kBool,   at::kLong,  at::kComplexDouble, at::kComplexFloat};
  return kTypes.at(static_cast<size_t>(dtype));
}

}  // namespace gradfuzz::libtorch
