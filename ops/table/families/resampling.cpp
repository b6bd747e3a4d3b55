#include "ops/table/families/resampling.h"

#include <algorithm>

namespace gradfuzz {
namespace {

enum class Edge : uint8_t { kReflect, kReplicate, kWrap };

int64_t widest_pad(Edge edge, int64_t size) {
  if (edge == Edge::kReplicate) return INT64_MAX;
  return edge == Edge::kReflect ? size - 1 : size;
}

int64_t source_of(Edge edge, int64_t at, int64_t size) {
  if (edge == Edge::kReplicate) return std::clamp<int64_t>(at, 0, size - 1);
  return edge == Edge::kReflect ? mirrored(at, size, true) : (at + size) % size;
}

Tensor padded(const Call& c, Edge edge, int64_t axes) {
  channel_area(c[0], axes);
  const Ints pad = per_axis(c, "pad", 2 * axes, 0);
  Tensor x = c[0];
  for (int64_t k = 0; k < axes; ++k) {
    const int64_t axis = x.rank() - 1 - k;
    const int64_t size = x.shape[axis];
    if (std::max(pad[2 * k], pad[2 * k + 1]) > widest_pad(edge, size)) {
      reject("a size of {} may be padded by at most {}", size, widest_pad(edge, size));
    }
    if (Hollow::is_on()) {
      x.shape[axis] += pad[2 * k] + pad[2 * k + 1];
      continue;
    }
    Ints sources;
    for (int64_t at = -pad[2 * k]; at < size + pad[2 * k + 1]; ++at) {
      sources.push_back(source_of(edge, at, size));
    }
    x = picked(x, axis, sources);
  }
  return x;
}

void draw_padding(Draw& d, Edge edge, int64_t axes) {
  const Shape shape = draw_batch(d, axes, 24);
  Shape sizes = spatial(shape);
  Ints pad(2 * axes);
  for (const int64_t side : d.distinct(2 * axes, 2 * axes)) {
    const int64_t k = axes - 1 - side / 2;
    const int64_t room = room_per_channel(shape) / (element_count(sizes) / sizes[k]) - sizes[k];
    pad[side] = d.integer(0, std::min<int64_t>({3, room, widest_pad(edge, shape[2 + k])}));
    sizes[k] += pad[side];
  }
  d.set("pad", pad);
}

Op padding(const char* name, Edge edge, int64_t axes) {
  return {.name = name,
          .attributes = {integers("pad", Ints(2 * axes, 0))},
          .draw = [=](Draw& d) { draw_padding(d, edge, axes); },
          .forward = [=](const Call& c) { return padded(c, edge, axes); }};
}

Tensor circular_pad(const Call& c) {
  expect_rank(c[0], "input", 3, 5);
  return padded(c, Edge::kWrap, c[0].rank() - 2);
}

/// Checks an image, and returns an attribute whose `power` divides its sizes on `axes`.
int64_t factor_of(const Call& c, const char* name, int power, const Axes& axes) {
  channel_area(c[0], 2);
  const int64_t factor = c.at_least(name, 1);
  for (const int64_t axis : axes) {
    if (c[0].shape[axis] % (power == 2 ? factor * factor : factor) != 0) {
      reject("{} {} does not fit shape {}", name, factor, to_text(c[0].shape));
    }
  }
  return factor;
}

Tensor pixel_shuffle(const Call& c) {
  const int64_t r = factor_of(c, "upscale_factor", 2, {1});
  const Shape& s = c[0].shape;
  const Tensor split = reshaped(c[0], {s[0], s[1] / (r * r), r, r, s[2], s[3]});
  return reshaped(permuted(split, {0, 1, 4, 2, 5, 3}), {s[0], s[1] / (r * r), s[2] * r, s[3] * r});
}

Tensor pixel_unshuffle(const Call& c) {
  const int64_t r = factor_of(c, "downscale_factor", 1, {2, 3});
  const Shape& s = c[0].shape;
  const Tensor split = reshaped(c[0], {s[0], s[1], s[2] / r, r, s[3] / r, r});
  return reshaped(permuted(split, {0, 1, 3, 5, 2, 4}), {s[0], s[1] * r * r, s[2] / r, s[3] / r});
}

Tensor channel_shuffle(const Call& c) {
  const int64_t groups = factor_of(c, "groups", 1, {1});
  const Shape& s = c[0].shape;
  const Tensor split = reshaped(c[0], {s[0], groups, s[1] / groups, s[2], s[3]});
  return reshaped(permuted(split, {0, 2, 1, 3, 4}), s);
}

/// An op on an image whose sizes are multiples of a factor, once for each mention in `axes`.
Op shuffle(const char* name, const char* factor, const Axes& axes, Tensor (*forward)(const Call&)) {
  return {.name = name,
          .attributes = {integer(factor, 1)},
          .draw =
              [=](Draw& d) {
                const auto r = d.one_of<int64_t>({1, 2, 2, 2, 3});
                Shape shape = draw_batch_shape(d, 2, 64 / (r * r));
                for (const int64_t axis : axes) shape[axis] *= r;
                d.shaped_operand(shape, Domain::kAny);
                d.set(factor, r);
              },
          .forward = forward};
}

}  // namespace

Tensor picked(const Tensor& x, int64_t axis, const Ints& sources) {
  const int64_t size = std::ssize(sources);
  Tape::current().spend(size);
  Shape shape = x.shape;
  shape[axis] = size;
  Tensor result(shape);
  const int64_t inner = row_major_strides(shape)[axis];
  for (int64_t at = 0; at < result.size(); ++at) {
    const int64_t row = at / inner / size * x.shape[axis] + sources[at / inner % size];
    result.data[at] = x.data[row * inner + at % inner];
  }
  return result;
}

int64_t mirrored(int64_t at, int64_t size, bool on_ends) {
  if (size == 1) return 0;
  const int64_t period = 2 * (on_ends ? size - 1 : size);
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - (on_ends ? 0 : 1);
}

std::vector<Op> resampling_ops() {
  std::vector<Op> ops = {
      shuffle("pixel_shuffle", "upscale_factor", {1, 1}, pixel_shuffle),
      shuffle("pixel_unshuffle", "downscale_factor", {2, 3}, pixel_unshuffle),
      shuffle("channel_shuffle", "groups", {1}, channel_shuffle),
      padding("reflection_pad1d", Edge::kReflect, 1),
      padding("reflection_pad2d", Edge::kReflect, 2),
      padding("reflection_pad3d", Edge::kReflect, 3),
      padding("replication_pad1d", Edge::kReplicate, 1),
      padding("replication_pad2d", Edge::kReplicate, 2),
      padding("replication_pad3d", Edge::kReplicate, 3),
      {.name = "circular_pad",
       .attributes = {integers("pad", {0, 0})},
       .draw = [](Draw& d) { draw_padding(d, Edge::kWrap, d.integer(1, 3)); },
       .forward = circular_pad},
  };
  for (Op& op : ops) op.traits |= kComplex;
  ops.insert(ops.end(), {interpolation(), grid_sampling(), affine_grid()});
  return ops;
}

}  // namespace gradfuzz
