#include "engines/libtorch/calls.h"

#include <ATen/Context.h>

#include <array>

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
    for (const auto& families : {pointwise_families(), layer_families(), structure_families()}) {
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
  Arguments arguments(call, std::move(operands));
  return row_for(call).run(arguments);
}

c10::ScalarType scalar_type(DType dtype) {
  constexpr std::array kTypes = {at::kDouble,   at::kFloat, at::kHalf,
                                 at::kBFloat16, at::kBool,  at::kLong};
  return kTypes.at(static_cast<size_t>(dtype));
}

}  // namespace gradfuzz::libtorch
