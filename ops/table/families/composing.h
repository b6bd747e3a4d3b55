#pragma once

#include <string_view>
#include <utility>

#include "ops/table/families/shorthand.h"

/// For ops that are defined by other ops.
namespace gradfuzz {

using Settings = std::vector<std::pair<std::string_view, Attribute>>;

/// Runs an op's definition, with its allowance if that is granted. Operands that are left out at
/// the end are absent, and so is a null one.
Results results_of(std::string_view op, std::vector<const Tensor*> operands,
                   const Settings& settings = {});
Tensor result_of(std::string_view op, const std::vector<Tensor>& operands,
                 const Settings& settings = {});

std::vector<Tensor> operands_of(C c);
inline const Tensor* optional(C c, size_t operand) {
  return c.has(operand) ? &c[operand] : nullptr;
}
Results listed(std::vector<Tensor> tensors);

/// The op of that name in a family, under another name. Engines have other code for it.
Op variant(const char* name, const std::vector<Op>& family, std::string_view of);

}  // namespace gradfuzz
