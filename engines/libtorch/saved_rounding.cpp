#include "engines/libtorch/saved_rounding.h"

#include <torch/csrc/autograd/engine.h>

#include <atomic>
#include <cfloat>

#include "ops/scalar/precision.h"

namespace gradfuzz::libtorch {
namespace {

using torch::autograd::SavedVariableHooks;

/// A GPU's backward pass saves tensors on a thread of its own.
std::atomic<DType> saved_type = DType::kF64;

class Rounded : public SavedVariableHooks {
 public:
  void call_pack_hook(const at::Tensor& tensor) override { saved_ = tensor.tensor_data(); }

  /// By Veltkamp's splitting, which keeps the range. Equal elements stay equal, as `amax` needs.
  at::Tensor call_unpack_hook() override {
    if (saved_.scalar_type() != at::kDouble || saved_._is_zerotensor()) return saved_;
    const double epsilon = epsilon_of(saved_type);
    const at::Tensor scaled = saved_.mul(epsilon / DBL_EPSILON + 1);
    at::Tensor rounded = scaled.sub(scaled.sub(saved_)).where(scaled.isfinite(), saved_);
    // Flash attention computes a saturated probability anew, and need not get exactly 1. Exponents
    // and labels must stay whole.
    if (saved_.equal(saved_.trunc())) return rounded;
    return rounded.masked_fill(rounded.eq(1), 1 - epsilon / 2);
  }

 private:
  at::Tensor saved_;
};

/// Only an engine can give hooks for all saved tensors without Python.
class RoundingEngine : public torch::autograd::Engine {
 public:
  std::unique_ptr<SavedVariableHooks> get_default_saved_variable_hooks() override {
    return saved_type == DType::kF64 ? nullptr : std::make_unique<Rounded>();
  }
};

torch::autograd::Engine& rounding_engine() {
  static RoundingEngine engine;
  return engine;
}

}  // namespace

SavedRounding::SavedRounding(DType dtype) {
  torch::autograd::set_default_engine_stub(rounding_engine);
  saved_type = dtype;
}

SavedRounding::~SavedRounding() { saved_type = DType::kF64; }

}  // namespace gradfuzz::libtorch
