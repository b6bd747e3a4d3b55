#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engines/native/core/error.h"
#include "engines/native/core/layout.h"
#include "engines/native/kernels/elements.h"

namespace gradfuzz::native {

class Backend;
struct Node;
using NodePtr = std::shared_ptr<Node>;

/// Device memory, shared by a tensor and its views.
struct Storage {
  explicit Storage(size_t size);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::shared_ptr<Backend> backend;
  size_t bytes;
  void* data;
  /// Counts writes, so that a backward pass can tell whether what it saved is still there.
  int64_t version = 0;
  std::string last_writer;
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  DType dtype = DType::kF64;
  Layout layout;
  /// What made the present value; null for a constant. Read it through Tensor::node().
  NodePtr node;
  /// For a view, the tensor that it looks into, which is itself no view.
  std::shared_ptr<TensorState> base;
  /// In a base, how often a write has replaced `node`. In a view, the base's count at the time
  /// when the view's own `node` was made.
  int64_t rewrites = 0;
  /// For a leaf, the sum of what `backward` has sent it.
  std::shared_ptr<TensorState> accumulated;
};

/// A shared handle. A default one stands for an absent operand, or for no gradient.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorState> state) : state_(std::move(state)) {}

  /// Packed, with unspecified values.
  static Tensor empty(DType dtype, const Dims& shape);
  static Tensor full(DType dtype, const Dims& shape, double value);
  /// From row-major values, which are rounded to the type.
  static Tensor from(DType dtype, const Dims& shape, const std::vector<double>& values);

  bool defined() const { return state_ != nullptr; }
  DType dtype() const { return state_->dtype; }
  const Layout& layout() const { return state_->layout; }
  const Dims& shape() const { return state_->layout.shape; }
  int64_t rank() const { return shape().size(); }
  int64_t count() const { return shape().product(); }
  /// In row-major order. This is the only call that waits for the device.
  std::vector<double> values() const;

  const NodePtr& node() const;
  bool requires_grad() const { return defined() && node() != nullptr; }
  /// Makes this constant a leaf, and returns it.
  Tensor require_grad() const;
  Tensor accumulated() const { return Tensor(state_->accumulated); }

  /// A constant on the same storage.
  Tensor alias(const Layout& layout) const;
  Tensor detach() const { return alias(layout()); }
  /// A constant copy in a new storage, which has zeros wherever this layout leaves a gap.
  Tensor relaid(const Layout& layout) const;
  bool shares_storage(const Tensor& other) const { return state_->storage == other->storage; }

  /// For a kernel, starting at the first element. An absent tensor gives null.
  Elements elements() const;
  Strided strided() const { return {elements(), layout().strides}; }

  TensorState* operator->() const { return state_.get(); }
  const std::shared_ptr<TensorState>& state() const { return state_; }

 private:
  std::shared_ptr<TensorState> state_;
};

using Tensors = std::vector<Tensor>;

}  // namespace gradfuzz::native
