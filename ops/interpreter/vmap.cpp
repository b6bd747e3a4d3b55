#include "ops/interpreter/vmap.h"

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

int64_t count_rows(const Ints& axes, std::span<const Tensor* const> operands) {
  int64_t rows = -1;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] == kShared) continue;
    const int64_t own = operands[i]->shape[wrap_axis(axes[i], operands[i]->rank())];
    if (rows >= 0 && own != rows)
      reject("vmap has {} rows of one operand and {} of another", rows, own);
    if (Hollow::is_on()) ++Hollow::current().checks;
    rows = own;
  }
  if (rows == 0) reject("vmap needs a row");
  return rows;
}

}  // namespace

std::vector<Tensor> apply_to_rows(const Definition& definition, const Statement& statement,
                                  std::span<const Tensor* const> operands) {
  const Call call(*statement.op, operands, statement.attributes);
  const Ints& axes = statement.vmap;
  if (axes.empty()) return definition(call).tensors;
  if (statement.op->is(kSelects) && axes.back() != kShared)
    reject("all rows of a vmap must share its mask, which decides the shape of its result");
  const int64_t rows = count_rows(axes, operands);
  std::vector<Tensor> own(operands.size());
  std::vector<const Tensor*> of_row(operands.begin(), operands.end());
  std::vector<Tensor> results;
  for (int64_t row = 0; row < (Hollow::is_on() ? 1 : rows); ++row) {
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] == kShared) continue;
      of_row[i] = &(own[i] = sliced(*operands[i], axes[i], row, 1));
      own[i].shape.erase(own[i].shape.begin() + axes[i]);
      own[i].indices = {operands[i]->indices.least, operands[i]->indices.greatest};
    }
    std::vector<Tensor> one = definition(call.with(of_row)).tensors;
    if (row == 0) results.resize(one.size());
    for (size_t k = 0; k < results.size(); ++k) {
      if (row > 0) expect_shape(one[k], "the result of a row", results[k].shape);
      results[k].shape = one[k].shape;
      results[k].data.insert(results[k].data.end(), one[k].data.begin(), one[k].data.end());
    }
  }
  for (Tensor& result : results) {
    result.shape.insert(result.shape.begin(), rows);
    element_count(result.shape);
  }
  if (Hollow::is_on()) {
    Hollow::current().largest *= static_cast<double>(rows);
    Hollow::current().products *= static_cast<double>(rows);
  }
  return results;
}

}  // namespace gradfuzz
