#pragma once

#include <functional>
#include <span>

#include "ops/ir/case.h"

namespace gradfuzz {

using Definition = std::function<Results(const Call&)>;

/// Applies a definition to a statement's operands, and under `vmap` to each row of them.
std::vector<Tensor> apply_to_rows(const Definition& definition, const Statement& statement,
                                  std::span<const Tensor* const> operands);

}  // namespace gradfuzz
