#include "engines/native/faults/tools.h"

namespace gradfuzz::native {

const std::vector<Fault>& all_faults() {
  static const std::vector<Fault> kAll = [] {
    std::vector<Fault> all;
    for (const auto& part :
         {faults::tape_faults(), faults::rule_faults(), faults::kernel_faults()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kAll;
}

const std::vector<Fault>& all_large_faults() {
  static const std::vector<Fault> kAll = faults::large_faults();
  return kAll;
}

const Fault& fault_named(std::string_view name) {
  std::string names;
  for (const auto* list : {&all_faults(), &all_large_faults()}) {
    for (const Fault& fault : *list) {
      if (fault.name == name) return fault;
      names.append(names.empty() ? "" : ", ").append(fault.name);
    }
  }
  fail("unknown fault '", name, "'; the faults are ", names);
}

namespace faults {

Planter replace(const char* op, Tensor (*wrong)(C, Right)) {
  return [op, wrong](Runtime& runtime) {
    Operator& entry = runtime.operators.at(op);
    const std::function<Tensor(C)> right = [before = entry](C c) { return before(c).at(0); };
    entry = [right, wrong](C c) { return Tensors{wrong(c, right)}; };
  };
}

Tensor differentiated_as(T value, T surrogate) {
  return record("surrogate", value.detach(), {surrogate}, same_gradient);
}

Tensor with_rule(T result, Rule rule) {
  if (result.requires_grad()) result.node()->rule = std::move(rule);
  return result;
}

Tensor filtered(T x, std::function<Tensor(T)> change) {
  return record("filter", x.detach(), {x},
                [change = std::move(change)](S s) { return change(s.grad); });
}

Call with_operand(Call call, size_t position, Tensor operand) {
  call.operands.at(position) = std::move(operand);
  return call;
}

Call with_attribute(Call call, std::string_view name, const Attribute& value) {
  for (auto& [own, held] : call.attributes) {
    if (own == name) held = value;
  }
  return call;
}

Tensor as_if(C call, Right right, std::string_view name, const Attribute& value) {
  return differentiated_as(right(call), right(with_attribute(call, name, value)));
}

}  // namespace faults
}  // namespace gradfuzz::native
