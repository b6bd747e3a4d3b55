#include "ops/table/families/composing.h"

#include <algorithm>

namespace gradfuzz {

Results results_of(std::string_view op, std::vector<const Tensor*> operands,
                   const Settings& settings) {
  const Op& entry = op_named(op);
  std::vector<Attribute> attributes = entry.usual_attributes();
  for (const auto& [name, value] : settings) attributes.at(entry.attribute_index(name)) = value;
  operands.resize(std::max(operands.size(), entry.operands.size()));
  Tape& tape = Tape::current();
  const bool is_granted =
      !Hollow::is_on() && entry.allowance.formula && entry.allowance.grant <= tape.grant();
  tape.hazards().allowances += is_granted ? 1 : 0;
  return (is_granted ? entry.allowance.formula : entry.forward)({entry, operands, attributes});
}

Tensor result_of(std::string_view op, const std::vector<Tensor>& operands,
                 const Settings& settings) {
  std::vector<const Tensor*> pointers(operands.size());
  std::ranges::transform(operands, pointers.begin(), [](const Tensor& one) { return &one; });
  return std::move(results_of(op, pointers, settings).tensors[0]);
}

std::vector<Tensor> operands_of(C c) {
  std::vector<Tensor> all(c.count());
  for (size_t i = 0; i < all.size(); ++i) all[i] = c[i];
  return all;
}

Results listed(std::vector<Tensor> tensors) {
  Results results;
  results.tensors = std::move(tensors);
  return results;
}

Op variant(const char* name, const std::vector<Op>& family, std::string_view of) {
  Op op = family.at(std::ranges::find(family, of, &Op::name) - family.begin());
  op.name = name;
  op.traits &= ~(kStandIn | kInPlace);
  return op;
}

}  // namespace gradfuzz
