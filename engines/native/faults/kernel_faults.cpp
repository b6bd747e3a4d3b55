// Faults of the kind that kernels have: block edges, strides, buffers, races and narrow types.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "engines/native/faults/tools.h"

namespace gradfuzz::native::faults {
namespace {

constexpr int64_t kWarp = 32;

Tensor drop_tail(C c, Right right) {
  const int64_t count = c[0].count();
  if (count <= kWarp || count % kWarp == 0) return right(c);
  std::vector<double> covered(count);
  std::fill_n(covered.begin(), count / kWarp * kWarp, 1.0);
  const Tensor mask = Tensor::from(DType::kBool, c[0].shape(), covered);
  return filtered(right(c), [mask](T g) { return keep_where(g, mask); });
}

Tensor drop_carry(C c, Right right) {
  const int64_t dim = c.integer("dim");
  if (c[0].rank() == 0 || c[0].count() == 0) return right(c);
  Tensors blocks = split(c[0], kWarp, dim);
  if (blocks.size() == 1) return right(c);
  for (Tensor& block : blocks) block = cumsum(block, dim);
  return differentiated_as(right(c), cat(blocks, dim));
}

Tensor ignore_strides(C c, Right right) {
  return filtered(right(c), [](T g) {
    // It reads the cotangent's memory as row-major, where that at least stays inside the storage.
    Layout assumed = Layout::packed(g.shape());
    assumed.offset = g.layout().offset;
    const bool inside = assumed.extent() <= g.layout().extent();
    return inside && !g.layout().is_packed() ? differentiated_as(g.alias(assumed), g) : g;
  });
}

Tensor read_one_of_broadcast(C c, Right right) {
  return filtered(right(c), [](T g) {
    if (g.count() < 2 || g.layout().extent() != g.layout().offset + 1) return g;
    return embed(slice(flatten(g), 0, 0, 1), g.shape(), Layout::packed({1}));
  });
}

Tensor mask_cotangent_in_place(C c, Right right) {
  return with_rule(right(c), [](S s) {
    Tensor result = keep_where(s.grad, is_above(s.output(), 0));
    if (!is_recording() && s.grad.layout().is_packed())
      map_into("relu", s.grad, {Fn::kCopy}, {result});
    return result;
  });
}

Tensor consume_saved_slope(C c, Right right) {
  const Tensor result = right(c);
  const Tensor y = result.detach();
  return with_rule(result, [slope = y * sigmoid(-c[0].detach())](S s) {
    if (is_recording()) return s.grad * (s.output() * sigmoid(-s.input()));
    map_into("sigmoid", slope, {Fn::kMul}, {slope, s.grad});
    return clone(slope);
  });
}

Tensor race(C c, Right right) {
  Tensor result = right(c);
  if (result.count() <= c[0].count()) return result;
  return filtered(result, [](T g) {
    static std::random_device scheduler;
    std::vector<double> landed(g.count(), 1);
    if (scheduler() % 2 == 0) landed.back() = 0;
    return keep_where(g, Tensor::from(DType::kBool, g.shape(), landed));
  });
}

Tensor crash_on_no_indices(C c, Right right) {
  if (c[1].count() > 0) return right(c);
  return filtered(right(c), [](T g) {
    // A campaign meets this thousands of times, and should not leave a core file for each.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    std::raise(SIGSEGV);
    return g;
  });
}

Tensor hang_on_cropping(C c, Right right) {
  const Ints& widths = c.integers("pad");
  if (widths.at(0) >= 0 || widths.at(1) >= 0) return right(c);
  return filtered(right(c), [](T) -> Tensor {
    while (true) pause();
  });
}

Tensor add_in_own_type(C c, Right right) {
  const Tensor& x = c[0];
  if (x.dtype() != DType::kF16 || x.count() == 0 || !c.integers("dim").empty()) return right(c);
  Tensor total = Tensor::full(x.dtype(), {}, 0);
  for (const Tensor& term : unbind(flatten(x.detach()), 0)) total = total + term;
  return differentiated_as(total, right(c));
}

Tensor multiply_as_tf32(C c, Right right) {
  if (c[0].dtype() != DType::kF32) return right(c);
  // float16 has the 10 fraction bits of TF32.
  return filtered(right(c), [](T g) { return to(to(g, DType::kF16), DType::kF32); });
}

/// Each type has kernels of its own, so one of them can be off alone.
template <DType Type, int64_t PartsPerMillion>
Tensor scale_gradient(C c, Right right) {
  if (c[0].dtype() != Type) return right(c);
  return filtered(right(c), [](T g) { return g * (1 + PartsPerMillion * 1e-6); });
}

Tensor pass_through_float32(C c, Right right) {
  const Tensor result = right(c);
  return differentiated_as(to(to(result, DType::kF32), result.dtype()), result);
}

}  // namespace

std::vector<Fault> kernel_faults() {
  return {
      {"tail-past-block", "past 32 elements, sin's backward kernel skips a last partial block",
       replace("sin", drop_tail)},
      {"scan-carry-lost", "cumsum's backward kernel carries nothing between blocks of 32",
       replace("cumsum", drop_carry)},
      {"cotangent-strides-ignored", "exp's backward kernel reads a strided cotangent as packed",
       replace("exp", ignore_strides)},
      {"broadcast-cotangent", "flip's backward kernel takes a stride-0 cotangent for one element",
       replace("flip", read_one_of_broadcast)},
      {"cotangent-overwritten", "relu's backward kernel masks the cotangent in place",
       replace("relu", mask_cotangent_in_place)},
      {"saved-buffer-consumed",
       "sigmoid's backward kernel writes over its saved slope, so a second pass is wrong",
       replace("sigmoid", consume_saved_slope)},
      {"racy-accumulation", "repeat's backward kernel loses one addition in half of its runs",
       replace("repeat", race)},
      {"crash-on-empty-index",
       "index_select's backward kernel dies of SIGSEGV if there are no indices",
       replace("index_select", crash_on_no_indices)},
      {"hang-on-crop", "pad's backward kernel never ends if the last axis is cropped at both ends",
       replace("pad", hang_on_cropping)},
      {"float32-forward", "hypot's value passes through float32",
       replace("hypot", pass_through_float32)},
      {"half-accumulator", "sum over all axes adds float16 elements in float16",
       replace("sum", add_in_own_type), "f16"},
      {"tf32-backward", "linear's backward product keeps 10 fraction bits of a float32 cotangent",
       replace("linear", multiply_as_tf32), "f32"},
      {"float32-gradient-off", "in float32, tanh's gradient is 0.01% too large",
       replace("tanh", scale_gradient<DType::kF32, 100>), "f32"},
      {"float16-gradient-off", "in float16, tanh's gradient is 5% too large",
       replace("tanh", scale_gradient<DType::kF16, 50'000>), "f16"},
      {"bfloat16-gradient-off", "in bfloat16, tanh's gradient is 20% too large",
       replace("tanh", scale_gradient<DType::kBF16, 200'000>), "bf16"},
  };
}

}  // namespace gradfuzz::native::faults
