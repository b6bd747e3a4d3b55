// Writes. A storage has one history, kept by its base: a write replaces it, and each view derives
// its own from the new one when it is next used. Base and view meet in the storage, seen as one
// flat tensor, so neither needs to know by which ops the view was made.
#include "engines/native/core/launch.h"
#include "engines/native/core/runtime.h"
#include "engines/native/ops/ops.h"

namespace gradfuzz::native {
namespace {

Dims flat_shape(const Tensor& x) {
  return {static_cast<int64_t>(x->storage->bytes) / byte_width(x.dtype())};
}

void expect_writable(std::string_view op, const Tensor& target, const Tensor& value) {
  if (target.shape() != value.shape()) {
    fail(op, ": a result of shape ", value.shape(), " does not fit in ", target.shape());
  }
  for (int64_t axis = 0; axis < target.rank() && target.count() > 0; ++axis) {
    if (target.shape()[axis] > 1 && target.layout().strides[axis] == 0) {
      fail(op, ": cannot write to an expanded tensor of shape ", target.shape());
    }
  }
}

/// The history of a base of which the part under `view` now holds `value`.
NodePtr patched(const Tensor& base, const Layout& view, const Tensor& value) {
  const Rule rule = [flat = flat_shape(base), whole = base.layout(), view](const Step& s) {
    const Tensor in_storage = embed(s.grad, flat, whole);
    if (s.operand == 1) return restride(in_storage, view);
    return restride(runtime().tape->outside_of(view, in_storage), whole);
  };
  return record("write through a view", base.detach(), {base, value}, rule)->node;
}

}  // namespace

void Tape::count_write(std::string_view op, const Tensor& target) {
  ++target->storage->version;
  target->storage->last_writer = op;
}

Tensor Tape::outside_of(const Layout& view, const Tensor& storage_gradient) {
  const Tensor written = Tensor::full(DType::kBool, storage_gradient.shape(), 0);
  map_into("write through a view", written.alias(view), {Fn::kConstant, 1}, {});
  return masked_fill(storage_gradient, written, 0);
}

void Tape::refresh_view(const Tensor& view) {
  const Recording recording(true);
  const Tensor base(view->base);
  const Rule rule = [flat = flat_shape(base), whole = base.layout(), own = view.layout()](
                        const Step& s) { return restride(embed(s.grad, flat, own), whole); };
  view->node = record("view after a write", view.detach(), {base}, rule)->node;
}

void assign(std::string_view op, const Tensor& target, const Tensor& value) {
  expect_writable(op, target, value);
  const Tensor source = value.shares_storage(target) ? clone(value) : value;
  const Tensor base = target->base ? Tensor(target->base) : target;
  if (is_recording() && (base.requires_grad() || source.requires_grad())) {
    if (base.requires_grad() && base.node()->leaf.lock() == base.state()) {
      fail(op, ": cannot record a write to a leaf of shape ", base.shape(), ", or to its view");
    }
    base->node = target->base ? patched(base, target.layout(), source) : source.node();
    ++base->rewrites;
  }
  map_into(op, target, {Fn::kCopy}, {source});
  runtime().tape->count_write(op, target);
}

void update(const Tensor& target, const Tensor& delta) {
  const Recording recording(false);
  assign("update", target, target + delta);
}

}  // namespace gradfuzz::native
