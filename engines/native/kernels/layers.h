// The kernels that a vendor library can stand in for. Tensors without strides are packed.
#pragma once

#include "engines/native/kernels/map.h"

namespace gradfuzz::native {

/// [batch, rows, depth] times [batch, depth, columns].
struct MatmulKernel {
  int64_t batch = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Strided left;
  Strided right;
  Elements out;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return batch * rows * columns; }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t thread) const {
    const int64_t matrix = thread / (rows * columns);
    const int64_t row = matrix * left.strides[0] + thread / columns % rows * left.strides[1];
    const int64_t column = matrix * right.strides[0] + thread % columns * right.strides[2];
    double total = 0;
    for (int64_t k = 0; k < depth; ++k) {
      total += left.get(row + k * left.strides[2]) * right.get(column + k * right.strides[1]);
    }
    out.set(thread, total);
  }
};

/// How a window moves along one axis of an image.
struct Slide {
  int64_t size = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t positions = 1;

  GRADFUZZ_HOST_DEVICE int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - padding;
  }
  /// The position whose tap reads this pixel, or -1.
  GRADFUZZ_HOST_DEVICE int64_t reader(int64_t pixel, int64_t tap) const {
    const int64_t start = pixel + padding - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < positions ? start / stride : -1;
  }
};

/// Two slides. Pixels, taps and positions are each numbered row by row.
struct Window {
  Slide down;
  Slide across;

  GRADFUZZ_HOST_DEVICE int64_t pixels() const { return down.size * across.size; }
  GRADFUZZ_HOST_DEVICE int64_t taps() const { return down.taps * across.taps; }
  GRADFUZZ_HOST_DEVICE int64_t positions() const { return down.positions * across.positions; }

  /// The pixel under a tap, or -1 for padding. With `padded`, -1 only past the padding.
  GRADFUZZ_HOST_DEVICE int64_t source(int64_t position, int64_t tap, bool padded = false) const {
    const int64_t row = down.source(position / across.positions, tap / across.taps);
    const int64_t column = across.source(position % across.positions, tap % across.taps);
    if (padded) {
      return row < down.size + down.padding && column < across.size + across.padding ? 0 : -1;
    }
    const bool inside = row >= 0 && row < down.size && column >= 0 && column < across.size;
    return inside ? row * across.size + column : -1;
  }

  GRADFUZZ_HOST_DEVICE int64_t reader(int64_t pixel, int64_t tap) const {
    const int64_t row = down.reader(pixel / across.size, tap / across.taps);
    const int64_t column = across.reader(pixel % across.size, tap % across.taps);
    return row < 0 || column < 0 ? -1 : row * across.positions + column;
  }
};

struct Convolution {
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t filters = 0;
  int64_t groups = 1;
  Window window;
};

enum class ConvPart : uint8_t { kImage, kFilter, kResponse };

/// Computes one part from the other two: the response, or the gradient of the image or the filter
/// with `response` as the cotangent.
struct ConvKernel {
  Convolution conv;
  ConvPart wanted = ConvPart::kResponse;
  Elements image;
  Elements filter;
  Elements response;

  GRADFUZZ_HOST_DEVICE int64_t depth() const { return conv.channels / conv.groups; }
  GRADFUZZ_HOST_DEVICE int64_t group_filters() const { return conv.filters / conv.groups; }

  GRADFUZZ_HOST_DEVICE int64_t threads() const {
    if (wanted == ConvPart::kImage) return conv.batch * conv.channels * conv.window.pixels();
    if (wanted == ConvPart::kFilter) return conv.filters * depth() * conv.window.taps();
    return conv.batch * conv.filters * conv.window.positions();
  }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t thread) const {
    if (wanted == ConvPart::kImage) return image.set(thread, image_gradient(thread));
    if (wanted == ConvPart::kFilter) return filter.set(thread, filter_gradient(thread));
    response.set(thread, respond(thread));
  }

  GRADFUZZ_HOST_DEVICE double respond(int64_t at) const {
    const Window& w = conv.window;
    const int64_t f = at / w.positions() % conv.filters;
    const int64_t plane =
        at / w.positions() / conv.filters * conv.channels + f / group_filters() * depth();
    double total = 0;
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      const int64_t pixel = w.source(at % w.positions(), tap);
      for (int64_t d = 0; pixel >= 0 && d < depth(); ++d) {
        total += image.get((plane + d) * w.pixels() + pixel) *
                 filter.get((f * depth() + d) * w.taps() + tap);
      }
    }
    return total;
  }

  GRADFUZZ_HOST_DEVICE double image_gradient(int64_t at) const {
    const Window& w = conv.window;
    const int64_t channel = at / w.pixels() % conv.channels;
    const int64_t sample = at / w.pixels() / conv.channels;
    const int64_t first = channel / depth() * group_filters();
    double total = 0;
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      const int64_t position = w.reader(at % w.pixels(), tap);
      for (int64_t f = first; position >= 0 && f < first + group_filters(); ++f) {
        total += response.get((sample * conv.filters + f) * w.positions() + position) *
                 filter.get((f * depth() + channel % depth()) * w.taps() + tap);
      }
    }
    return total;
  }

  GRADFUZZ_HOST_DEVICE double filter_gradient(int64_t at) const {
    const Window& w = conv.window;
    const int64_t f = at / w.taps() / depth();
    const int64_t channel = f / group_filters() * depth() + at / w.taps() % depth();
    double total = 0;
    for (int64_t position = 0; position < w.positions(); ++position) {
      const int64_t pixel = w.source(position, at % w.taps());
      for (int64_t sample = 0; pixel >= 0 && sample < conv.batch; ++sample) {
        total += response.get((sample * conv.filters + f) * w.positions() + position) *
                 image.get((sample * conv.channels + channel) * w.pixels() + pixel);
      }
    }
    return total;
  }
};

enum class PoolMode : uint8_t { kMax, kMeanOfPixels, kMeanWithPadding };

struct Pooling {
  PoolMode mode = PoolMode::kMax;
  int64_t planes = 0;
  Window window;
};

/// Pools `image` into `pooled`, or with `backward` spreads `pooled` over `image`. Both are linear:
/// a maximum takes the pixel at which `keys` is largest.
struct PoolKernel {
  Pooling pooling;
  bool backward = false;
  Elements image;
  Elements pooled;
  Elements keys;
  /// What pooling `keys` gave. Only a library reads it, going backward.
  Elements pooled_keys;

  GRADFUZZ_HOST_DEVICE int64_t threads() const {
    return pooling.planes * (backward ? pooling.window.pixels() : pooling.window.positions());
  }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t thread) const {
    backward ? image.set(thread, spread(thread)) : pooled.set(thread, pool(thread));
  }

  GRADFUZZ_HOST_DEVICE int64_t winner(int64_t plane, int64_t position) const {
    const int64_t first = plane * pooling.window.pixels();
    int64_t best = -1;
    for (int64_t tap = 0; tap < pooling.window.taps(); ++tap) {
      const int64_t pixel = pooling.window.source(position, tap);
      if (pixel < 0) continue;
      const double key = keys.get(first + pixel);
      if (best < 0 || key > keys.get(best) || std::isnan(key)) best = first + pixel;
    }
    return best;
  }

  GRADFUZZ_HOST_DEVICE double divisor(int64_t position) const {
    const bool padded = pooling.mode == PoolMode::kMeanWithPadding;
    double count = 0;
    for (int64_t tap = 0; tap < pooling.window.taps(); ++tap) {
      if (pooling.window.source(position, tap, padded) >= 0) ++count;
    }
    return count;
  }

  GRADFUZZ_HOST_DEVICE double pool(int64_t at) const {
    const Window& w = pooling.window;
    const int64_t plane = at / w.positions();
    const int64_t position = at % w.positions();
    if (pooling.mode == PoolMode::kMax) {
      const int64_t best = winner(plane, position);
      return best < 0 ? -INFINITY : image.get(best);
    }
    double total = 0;
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      const int64_t pixel = w.source(position, tap);
      if (pixel >= 0) total += image.get(plane * w.pixels() + pixel);
    }
    return total / divisor(position);
  }

  GRADFUZZ_HOST_DEVICE double spread(int64_t at) const {
    const Window& w = pooling.window;
    const int64_t plane = at / w.pixels();
    double total = 0;
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      const int64_t position = w.reader(at % w.pixels(), tap);
      if (position < 0) continue;
      const double share = pooled.get(plane * w.positions() + position);
      if (pooling.mode != PoolMode::kMax) {
        total += share / divisor(position);
      } else if (winner(plane, position) == at) {
        total += share;
      }
    }
    return total;
  }
};

/// Normalizes each channel of [batch, channels, area], with one thread for each channel. All but
/// `x`, `y` and `dx` hold one number for each channel, in float64 if `x` is, and else in float32.
struct NormKernel {
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t area = 0;
  double eps = 0;
  Elements x;
  /// The result, or the cotangent going backward.
  Elements y;
  Elements weight;
  Elements bias;
  /// If these are not given, the channel's own are used. Going backward they never are.
  Elements mean;
  Elements variance;
  bool backward = false;
  Elements dx;
  Elements dweight;
  Elements dbias;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return channels; }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t channel) const {
    const int64_t count = batch * area;
    const auto at = [&](int64_t k) { return (k / area * channels + channel) * area + k % area; };
    const auto total = [&](auto term) {
      double sum = 0;
      for (int64_t k = 0; k < count; ++k) sum += term(at(k));
      return sum;
    };
    const auto n = static_cast<double>(count);
    const bool given = mean.data != nullptr;
    const double center =
        given ? mean.get(channel) : total([&](int64_t i) { return x.get(i); }) / n;
    const auto squared = [&](int64_t i) { return (x.get(i) - center) * (x.get(i) - center); };
    const double scale = 1 / std::sqrt((given ? variance.get(channel) : total(squared) / n) + eps);
    const auto standard = [&](int64_t i) { return (x.get(i) - center) * scale; };
    const double gain = weight.get(channel);
    if (!backward) {
      for (int64_t k = 0; k < count; ++k) y.set(at(k), standard(at(k)) * gain + bias.get(channel));
      return;
    }
    const double along = total([&](int64_t i) { return y.get(i) * standard(i); });
    const double level = total([&](int64_t i) { return y.get(i); });
    dweight.set(channel, along);
    dbias.set(channel, level);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t i = at(k);
      dx.set(i, (y.get(i) - level / n - standard(i) * (along / n)) * scale * gain);
    }
  }
};

}  // namespace gradfuzz::native
