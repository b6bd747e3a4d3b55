// The part of the interpreter that runs a call on shapes alone.
#include <algorithm>

#include "ops/interpreter/interpreter.h"
#include "ops/interpreter/vmap.h"
#include "ops/ir/error.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {

void Interpreter::run_hollow(const Statement& statement, Evaluated& results) {
  const Op& op = *statement.op;
  const bool is_of_plugin = plugin_of(op) != nullptr;
  if (op.is(kAdded) && !is_of_plugin)
    reject("an op of your own cannot take what depends on a recipe");
  std::vector<Tensor> tensors(statement.operands.size());
  std::vector<const Tensor*> operands(tensors.size());
  int64_t fewest = INT64_MAX;
  int64_t most = 1;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const ValueId id = statement.operands[i];
    if (id == kAbsent) continue;
    operands[i] = &tensors[i];
    tensors[i].shape = value(id).shape;
    if (value(id).dtype == DType::kI64)
      tensors[i].indices = is_hollow(id) ? value(id).indices : index_facts(array(id));
    most = std::max(most, value(id).size());
    if (is_tracked(id)) fewest = std::min(fewest, value(id).size());
  }
  const Call call(op, operands, statement.attributes);
  Hollow hollow;
  try {
    results.tensors = apply_to_rows(op.forward, statement, operands);
  } catch (const InvalidCase&) {
    checks_ = hollow.checks;
    throw;
  }
  checks_ = hollow.checks + 1;
  if (op.result_type != nullptr) results.dtype = op.result_type(call);
  results.overlaps = hollow.overlaps;

  for (const Tensor& tensor : results.tensors) hollow.note_tensor(tensor.size());
  extent_.largest = std::max(extent_.largest, hollow.largest);
  extent_.elements += op.is(kView) ? 0 : hollow.largest;
  extent_.products += hollow.products;
  // Each step goes into some element of the result, and into some element of each gradient.
  const double steps = std::max({hollow.largest, hollow.products, static_cast<double>(most)});
  const auto share_of = [&](int64_t elements) {
    return steps / static_cast<double>(std::max<int64_t>(elements, 1));
  };
  last_terms_ = op.is(kRearranges) ? 1 : std::max(hollow.lane, share_of(results.tensors[0].size()));
  // A plugin's op may be several sums in a row, whose terms do not all meet in one of them.
  if (is_of_plugin)
    last_terms_ = std::max(hollow.lane, last_terms_ * std::min(1.0, hollow.largest / steps));
  extent_.terms = std::max({extent_.terms, last_terms_, share_of(fewest)});
}

}  // namespace gradfuzz
