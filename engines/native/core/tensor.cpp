#include "engines/native/core/tensor.h"

#include "engines/native/core/launch.h"
#include "engines/native/core/runtime.h"

namespace gradfuzz::native {
namespace {

/// Host memory that is aligned for any element.
std::vector<double> staging(size_t bytes) {
  return std::vector<double>(bytes / sizeof(double) + 1);
}

}  // namespace

Storage::Storage(size_t size)
    : backend(runtime().backend), bytes(size), data(backend->allocate(size)) {}

Storage::~Storage() { backend->release(data, bytes); }

Tensor Tensor::empty(DType dtype, const Dims& shape) {
  const Layout layout = Layout::packed(shape);
  auto storage = std::make_shared<Storage>(shape.product() * byte_width(dtype));
  return Tensor(std::make_shared<TensorState>(TensorState{std::move(storage), dtype, layout}));
}

Tensor Tensor::full(DType dtype, const Dims& shape, double value) {
  Tensor result = empty(dtype, shape);
  map_into("full", result, {Fn::kConstant, value}, {});
  return result;
}

Tensor Tensor::from(DType dtype, const Dims& shape, const std::vector<double>& values) {
  const int64_t count = std::ssize(values);
  if (count != shape.product()) fail(count, " values do not fill shape ", shape);
  Tensor result = empty(dtype, shape);
  const Storage& storage = *result->storage;
  std::vector<double> buffer = staging(storage.bytes);
  const Elements host{buffer.data(), dtype};
  for (int64_t i = 0; i < count; ++i) host.set(i, values[i]);
  storage.backend->upload(storage.data, buffer.data(), storage.bytes);
  return result;
}

std::vector<double> Tensor::values() const {
  std::vector<double> values(count());
  if (values.empty()) return values;
  const size_t bytes = (layout().extent() - layout().offset) * byte_width(dtype());
  std::vector<double> buffer = staging(bytes);
  state_->storage->backend->download(buffer.data(), elements().data, bytes);
  const Elements host{buffer.data(), dtype()};
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = host.get(offset_of(i, shape(), layout().strides));
  }
  return values;
}

const NodePtr& Tensor::node() const {
  if (state_->base && state_->rewrites != state_->base->rewrites) {
    state_->rewrites = state_->base->rewrites;
    runtime().tape->refresh_view(*this);
  }
  return state_->node;
}

Tensor Tensor::require_grad() const {
  if (!is_real(dtype())) fail("only a real tensor can be differentiated");
  if (node() || state_->base) fail("only a constant that is not a view can become a leaf");
  state_->node = std::make_shared<Node>("leaf");
  state_->node->leaf = state_;
  return *this;
}

Tensor Tensor::alias(const Layout& layout) const {
  return Tensor(std::make_shared<TensorState>(TensorState{state_->storage, dtype(), layout}));
}

Tensor Tensor::relaid(const Layout& layout) const {
  Tensor result = full(dtype(), {layout.extent()}, 0).alias(layout);
  map_into("relaid", result, {Fn::kCopy}, {*this});
  return result;
}

Elements Tensor::elements() const {
  if (!defined()) return {};
  if (state_->storage->backend != runtime().backend) {
    fail("a tensor of shape ", shape(), " was made on another back end than the active one");
  }
  // An empty view's offset may lie past the end of its storage.
  const int64_t offset = count() == 0 ? 0 : layout().offset;
  return {static_cast<char*>(state_->storage->data) + offset * byte_width(dtype()), dtype()};
}

}  // namespace gradfuzz::native
