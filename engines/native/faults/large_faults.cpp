// Faults that only a real size, a layout or several threads show.
#include <cmath>
#include <random>

#include "engines/native/faults/tools.h"

namespace gradfuzz::native::faults {
namespace {

/// The result, but no gradient passes through its elements from `first` up to `end`.
Tensor losing(T result, int64_t first, int64_t end) {
  if (first >= std::min(end, result.count())) return result;
  std::vector<double> kept(result.count(), 1);
  std::fill(kept.begin() + first, kept.begin() + std::min(end, result.count()), 0.0);
  const Tensor mask = Tensor::from(DType::kBool, result.shape(), kept);
  return filtered(result, [mask](T g) { return keep_where(g, mask); });
}

/// Its memory read as row-major, where that at least stays inside the storage.
Tensor read_as_packed(T x) {
  Layout assumed = Layout::packed(x.shape());
  assumed.offset = x.layout().offset;
  return assumed.extent() <= x.layout().extent() ? differentiated_as(x.alias(assumed), x) : x;
}

Tensor stop_at_grid_limit(C c, Right right) { return losing(right(c), 65'535, INT64_MAX); }

Tensor lose_one_element(C c, Right right) { return losing(right(c), 1 << 18, (1 << 18) + 1); }

Tensor drop_last_tile(C c, Right right) {
  constexpr int64_t kTile = 256;
  const int64_t inner = c[0].shape()[c[0].rank() - 1];
  if (inner <= 1024 || inner % kTile == 0) return right(c);
  const int64_t covered = inner / kTile * kTile;
  return matmul(slice(c[0], -1, 0, covered), slice(c[1], c[1].rank() == 1 ? 0 : -2, 0, covered));
}

Tensor split_long_rows(C c, Right right) {
  const int64_t dim = c.integer("dim");
  if (c[0].rank() == 0 || c[0].shape()[wrap_axis("softmax", dim, c[0].rank())] <= 4096)
    return right(c);
  Tensors blocks = split(c[0], 4096, dim);
  for (Tensor& block : blocks) block = softmax(block, dim);
  return differentiated_as(right(c), cat(blocks, dim));
}

Tensor skip_later_rows(C c, Right right) {
  const Tensor weight = c.optional(1);
  if (!weight.defined() || c[0].count() / weight.count() <= 16'384) return right(c);
  const Tensor plain = right(with_operand(with_operand(c, 1, {}), 2, {}));
  const Tensor whole = right(with_operand(c, 1, weight.detach()));
  const Tensor through_weight = losing(plain.detach() * weight, 16'384 * weight.count(), INT64_MAX);
  return differentiated_as(right(c), whole + through_weight);
}

Tensor skip_later_indices(C c, Right right) {
  if (c[1].count() <= 2048) return right(c);
  const int64_t dim = c.integer("dim");
  const Tensor all = right(c);
  return cat({slice(all, dim, 0, 2048), slice(all, dim, 2048, c[1].count()).detach()}, dim);
}

Tensor wrap_pooling_indices(C c, Right right) {
  return c[0].shape()[2] * c[0].shape()[3] <= 32'767
             ? right(c)
             : right(with_operand(c, 0, losing(c[0], 32'767, INT64_MAX)));
}

Tensor ignore_channels_last(C c, Right right) {
  const Layout& layout = c[0].layout();
  const bool is_channels_last = layout.shape[1] % 8 == 0 && layout.strides[1] == 1 &&
                                layout.strides[3] == layout.shape[1] && layout.shape[3] > 1;
  if (!is_channels_last) return right(c);
  return differentiated_as(right(c), right(with_operand(c, 0, read_as_packed(c[0]))));
}

Tensor round_address_down(C c, Right right) {
  const Layout& layout = c[0].layout();
  if (c[0].count() < 512 || !layout.is_packed() || layout.offset % 4 == 0) return right(c);
  Layout aligned = layout;
  aligned.offset -= layout.offset % 4;
  return differentiated_as(right(c),
                           right(with_operand(c, 0, differentiated_as(c[0].alias(aligned), c[0]))));
}

Tensor ignore_row_pitch(C c, Right right) {
  const Layout& layout = c[0].layout();
  const int64_t last = c[0].rank() - 1;
  const bool has_pitch = last > 0 && layout.shape[last] >= 384 && layout.strides[last] == 1 &&
                         layout.shape[last - 1] > 1 &&
                         layout.strides[last - 1] > layout.shape[last];
  return has_pitch ? right(with_operand(c, 0, read_as_packed(c[0]))) : right(c);
}

Tensor drop_remainder_of_threads(C c, Right right) {
  const int64_t count = c[0].count();
  const int threads = runtime().threads;
  return threads < 3 || count < 8192 ? right(c)
                                     : losing(right(c), count / threads * threads, count);
}

Tensor race_between_threads(C c, Right right) {
  static std::random_device scheduler;
  const int64_t count = c[0].count();
  if (runtime().threads < 2 || count < 32'768) return right(c);
  const int64_t seam = count / 2 + scheduler() % 16;
  return losing(right(c), seam, seam + 1);
}

Tensor add_long_rows_in_float16(C c, Right right) {
  Tensor result = right(c);
  if (c[0].dtype() != DType::kF16 || result.count() != 1 || c[0].count() < 4096) return result;
  uint16_t bits = 0;
  const Elements total{&bits, DType::kF16};
  for (const double term : c[0].values()) total.set(0, total.get(0) + term);
  const double mean = total.get(0) / static_cast<double>(c[0].count());
  return differentiated_as(Tensor::full(DType::kF16, result.shape(), mean), result);
}

Fault in_op(const char* name, const char* op, const char* description, Tensor (*wrong)(C, Right),
            const char* dtype = "f64") {
  return {name, description, replace(op, wrong), dtype, op};
}

}  // namespace

std::vector<Fault> large_faults() {
  return {
      in_op("grid-limit", "exp", "exp's backward kernel covers only the first 65,535 elements",
            stop_at_grid_limit),
      in_op("one-element", "tanh", "tanh's backward kernel skips element 262,144",
            lose_one_element),
      in_op("split-k-tail", "matmul",
            "past an inner length of 1,024, matmul drops a last partial tile", drop_last_tile),
      in_op("long-row-blocks", "softmax",
            "softmax's backward kernel takes each 4,096 elements for a row", split_long_rows),
      in_op("later-rows", "layer_norm",
            "layer_norm's weight gets no gradient from rows past 16,384", skip_later_rows),
      in_op("long-index-list", "index_select",
            "index_select's backward kernel reads only 2,048 indices", skip_later_indices),
      in_op("short-pooling-index", "max_pool2d",
            "max_pool2d's backward kernel keeps an index in 16 bits", wrap_pooling_indices),
      in_op("channels-last-filter", "conv2d",
            "conv2d's backward kernel reads channels-last input as packed, for channels in "
            "multiples of 8",
            ignore_channels_last),
      in_op("unaligned-vector", "sigmoid",
            "from 512 elements on, sigmoid's backward kernel rounds an unaligned address down",
            round_address_down),
      in_op("row-pitch", "sum", "sum takes rows of 384 elements or more to lie end to end",
            ignore_row_pitch),
      in_op("thread-remainder", "silu",
            "with 3 threads or more, no thread of silu's backward kernel takes the remainder",
            drop_remainder_of_threads),
      in_op("thread-seam", "gelu",
            "two threads of gelu's backward kernel race for an element where their shares meet",
            race_between_threads),
      in_op("long-half-accumulator", "mean", "mean adds 4,096 float16 elements or more in float16",
            add_long_rows_in_float16, "f16"),
  };
}

}  // namespace gradfuzz::native::faults
