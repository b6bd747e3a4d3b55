#pragma once

// Reproducers quote these functions, so each is one paragraph (see CppDialect::helpers).

#include <algorithm>
#include <cstdio>

#include "engines/native/native.h"

namespace gradfuzz::native::helpers {

using Values = std::vector<double>;

inline Tensor make_tensor(const Values& values, const Dims& shape, DType dtype) {
  return Tensor::from(dtype, shape, values);
}

// Column-major.
inline Tensor transposed(const Tensor& x) {
  Layout layout = x.layout();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    layout.strides[axis] = std::max<int64_t>(x.shape().product(0, axis), 1);
  }
  return x.relaid(layout);
}

// Every second element of a buffer, starting at its second.
inline Tensor strided(const Tensor& x) {
  Layout layout = Layout::packed(x.shape());
  for (int64_t axis = 0; axis < x.rank(); ++axis) layout.strides[axis] *= 2;
  layout.offset = 1;
  return x.relaid(layout);
}

// One element, with every stride 0.
inline Tensor broadcast(const Tensor& x) {
  Layout layout = x.layout();
  for (int64_t axis = 0; axis < x.rank(); ++axis) layout.strides[axis] = 0;
  return x.alias(layout);
}

// The axes lie in memory in this order, the outermost first.
inline Tensor permuted(const Tensor& x, const Ints& order) {
  Layout layout = Layout::packed(x.shape());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= std::max<int64_t>(x.shape()[*axis], 1);
  }
  return x.relaid(layout);
}

inline Tensor channels_last(const Tensor& x) {
  Ints order{0};
  for (int64_t axis = 2; axis < x.rank(); ++axis) order.push_back(axis);
  order.push_back(1);
  return permuted(x, order);
}

// The start of each row of a buffer whose rows are 3 elements longer.
inline Tensor sliced(const Tensor& x) {
  Dims wider = x.shape();
  wider[x.rank() - 1] += 3;
  return x.relaid({x.shape(), Layout::packed(wider).strides});
}

// Row-major, from the second element of a buffer on.
inline Tensor unaligned(const Tensor& x) {
  return x.relaid({x.shape(), Layout::packed(x.shape()).strides, 1});
}

inline void use_threads(int count) { gradfuzz::native::runtime().threads = count; }

inline Tensor leaf(const Tensor& x) { return x.require_grad(); }

inline Values elements(const Tensor& x) { return x.defined() ? x.values() : Values(); }

inline bool has_form(const Tensor& x, const Dims& shape, DType dtype) {
  if (!x.defined()) return true;
  const char* types[] = {"f64", "f32", "f16", "bf16", "bool", "i64"};
  std::printf("engine: %s%s\n", types[static_cast<int>(x.dtype())], Words(x.shape()).text.c_str());
  std::printf("right:  %s%s\n", types[static_cast<int>(dtype)], Words(shape).text.c_str());
  return x.dtype() == dtype && x.shape() == shape;
}

// Leaves out each entry whose partner is a constant, which the engine would reject.
inline Tensors beside_live(const Tensors& entries, const Tensors& partners) {
  Tensors kept;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (partners[i].requires_grad()) kept.push_back(entries[i]);
  }
  return kept;
}

inline Tensors grad(const Tensors& of, const Tensors& cotangents, Tensors wrt, bool keep_graph,
                    bool create_graph) {
  const Tensors outputs = beside_live(of, of);
  const Tensors targets = beside_live(wrt, wrt);
  if (outputs.empty() || targets.empty()) return Tensors(wrt.size());
  const Tensors found = gradfuzz::native::grad(outputs, beside_live(cotangents, of), targets,
                                               {keep_graph, create_graph});
  auto next = found.begin();
  for (Tensor& x : wrt) x = x.requires_grad() ? *next++ : Tensor();
  return wrt;
}

inline Tensors backward(const Tensors& of, const Tensors& cotangents, Tensors wrt, bool keep_graph,
                        bool create_graph) {
  gradfuzz::native::backward(beside_live(of, of), beside_live(cotangents, of),
                             {keep_graph, create_graph});
  for (Tensor& x : wrt) x = x.accumulated();
  return wrt;
}

}  // namespace gradfuzz::native::helpers
