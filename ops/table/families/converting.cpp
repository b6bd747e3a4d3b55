// Reductions with PyTorch's `dtype` argument, whose gradient must return to the operand's type.
#include "ops/table/families/composing.h"

namespace gradfuzz {

std::vector<Op> converting_ops() {
  const std::vector<Op> reductions = reduction_ops();
  std::vector<Op> ops;
  for (const std::string plain :
       {"sum", "mean", "prod", "cumsum", "cumprod", "softmax", "log_softmax"}) {
    ops.push_back(variant(("typed_" + plain).c_str(), reductions, plain));
    ops.back().attributes.push_back(type_attribute());
  }
  return ops;
}

}  // namespace gradfuzz
