#pragma once

#include <c10/core/ScalarType.h>

#include <string_view>
#include <vector>

#include "ops/ir/case.h"

namespace at {
class Tensor;
}

namespace gradfuzz::libtorch {

class Arguments;

/// One way to run an op on LibTorch, as code and as that code's text.
struct Row {
  std::string_view op;
  bool in_place = false;
  /// Unless it is null, the row is only for the statements that this accepts.
  bool (*applies)(const Statement&) = nullptr;
  std::string_view text;
  bool gives_list = false;
  std::vector<at::Tensor> (*run)(Arguments&) = nullptr;
  /// It goes around a kernel that is known to give wrong values, or that would draw anew.
  bool is_detour = false;
};

const std::vector<Row>& rows();
/// LibTorch is the only second opinion on a value, so as an oracle it takes the detours. As an
/// engine it does not, so that those bugs are found.
void take_detours();
/// The first row that fits. Throws c10::NotImplementedError if there is none.
const Row& row_for(const Statement& call);
std::vector<at::Tensor> run_call(const Statement& call, std::vector<at::Tensor> operands);

c10::ScalarType scalar_type(DType dtype);

}  // namespace gradfuzz::libtorch
