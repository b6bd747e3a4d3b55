#include <algorithm>

#include "ops/families/families.h"

namespace gradfuzz {
namespace {

/// How a window slides along one axis.
struct Slide {
  int64_t size, kernel, stride, padding, dilation;
  bool ceil_mode;

  int64_t positions() const {
    const int64_t room = size + 2 * padding - dilation * (kernel - 1) - 1;
    if (room < 0)
      reject("a window of {} does not fit a padded size of {}", kernel, size + 2 * padding);
    const int64_t count = (room + (ceil_mode ? stride - 1 : 0)) / stride + 1;
    // A last window may hang over the end, but may not start in the padding there.
    return ceil_mode && (count - 1) * stride >= size + padding ? count - 1 : count;
  }
};

/// One position of a window over the trailing axes of a [batch, channel, ...] tensor.
struct Window {
  Ints elements;  // offsets within a channel, without the padding
  Ints taps;      // for each of them, its offset within the kernel
  int64_t padded_area = 0;
};

struct Windows {
  Shape shape;
  std::vector<Window> all;
};

Ints per_axis(const Call& c, const char* name, int64_t axes, int64_t least) {
  const Ints& values = c.integers(name);
  if (std::ssize(values) != axes) reject("{} needs {} numbers", name, axes);
  if (std::ranges::min(values) < least) reject("{} must be at least {}", name, least);
  return values;
}

Windows slide(const Call& c, const Ints& kernel, const Ints& dilation, bool ceil_mode) {
  const int64_t axes = std::ssize(kernel);
  const Ints stride = per_axis(c, "stride", axes, 1);
  const Ints padding = per_axis(c, "padding", axes, 0);
  std::vector<Slide> slides;
  Windows windows;
  for (int64_t k = 0; k < axes; ++k) {
    slides.push_back({c[0].shape[2 + k], kernel[k], stride[k], padding[k], dilation[k], ceil_mode});
    windows.shape.push_back(slides.back().positions());
  }
  const int64_t taps = element_count(kernel);
  windows.all.resize(element_count({element_count(windows.shape), taps}) / taps);
  for (int64_t position = 0; position < std::ssize(windows.all); ++position) {
    Window& window = windows.all[position];
    const Shape corner = unravel(position, windows.shape);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Shape step = unravel(tap, kernel);
      int64_t element = 0;
      bool inside = true;
      bool padded = true;
      for (int64_t k = 0; k < axes; ++k) {
        const Slide& s = slides[k];
        const int64_t at = corner[k] * s.stride - s.padding + step[k] * s.dilation;
        inside &= at >= 0 && at < s.size;
        padded &= at < s.size + s.padding;
        element = element * s.size + at;
      }
      window.padded_area += padded ? 1 : 0;
      if (!inside) continue;
      window.elements.push_back(element);
      window.taps.push_back(tap);
    }
  }
  return windows;
}

/// Checks a [batch, channel, ...] input, and returns the number of elements in one channel.
int64_t channel_area(const Tensor& input, int64_t axes) {
  expect_rank(input, "input", axes + 2, axes + 2);
  if (element_count({input.shape.begin() + 1, input.shape.end()}) == 0) {
    reject("only the batch axis may be empty");
  }
  return element_count({input.shape.begin() + 2, input.shape.end()});
}

Tensor result_for(const Tensor& input, int64_t channels, const Windows& windows) {
  Shape shape{input.shape[0], channels};
  shape.insert(shape.end(), windows.shape.begin(), windows.shape.end());
  return Tensor(shape);
}

Tensor convolve(const Call& c, int64_t axes) {
  const Tensor& input = c[0];
  const Tensor& weight = c[1];
  const int64_t area = channel_area(input, axes);
  expect_rank(weight, "weight", axes + 2, axes + 2);
  const int64_t groups = c.at_least("groups", 1);
  const int64_t filters = weight.shape[0];
  const int64_t depth = weight.shape[1];
  if (weight.size() == 0 || depth * groups != input.shape[1] || filters % groups != 0) {
    reject("weight {} does not fit input {} in {} groups", to_text(weight.shape),
           to_text(input.shape), groups);
  }
  if (c.has(2)) expect_shape(c[2], "bias", {filters});
  const Ints kernel(weight.shape.begin() + 2, weight.shape.end());
  const int64_t taps = element_count(kernel);
  const Windows windows = slide(c, kernel, per_axis(c, "dilation", axes, 1), false);

  Tensor result = result_for(input, filters, windows);
  const int64_t positions = std::ssize(windows.all);
  for (int64_t at = 0; at < result.size(); ++at) {
    const Window& window = windows.all[at % positions];
    const int64_t filter = at / positions % filters;
    const int64_t first =
        at / positions / filters * input.shape[1] + filter / (filters / groups) * depth;
    Scalar total = c.has(2) ? c[2].data[filter] : 0.0;
    for (int64_t channel = 0; channel < depth; ++channel) {
      for (size_t k = 0; k < window.elements.size(); ++k) {
        total = total + input.data[(first + channel) * area + window.elements[k]] *
                            weight.data[(filter * depth + channel) * taps + window.taps[k]];
      }
    }
    result.data[at] = total;
  }
  return result;
}

template <class Pool>
Tensor pool(const Call& c, const Ints& dilation, Pool&& fold) {
  const int64_t axes = std::ssize(dilation);
  const int64_t area = channel_area(c[0], axes);
  const Ints kernel = per_axis(c, "kernel_size", axes, 1);
  const Windows windows = slide(c, kernel, dilation, c.flag("ceil_mode"));
  for (int64_t k = 0; k < axes; ++k) {
    if (2 * c.integers("padding")[k] > kernel[k]) reject("padding is more than half the kernel");
  }
  for (const Window& window : windows.all) {
    if (window.elements.empty()) reject("a window covers only padding");
  }
  Tensor result = result_for(c[0], c[0].shape[1], windows);
  const int64_t positions = std::ssize(windows.all);
  std::vector<Scalar> covered;
  for (int64_t at = 0; at < result.size(); ++at) {
    const Window& window = windows.all[at % positions];
    covered.clear();
    for (const int64_t element : window.elements) {
      covered.push_back(c[0].data[at / positions * area + element]);
    }
    result.data[at] = fold(covered, window);
  }
  return result;
}

/// Draws the input, and a stride, padding and dilation that fit it. Returns its shape and a kernel.
std::pair<Shape, Ints> draw_slide(Draw& d, int64_t axes, bool pooling, bool dilated) {
  Shape shape;
  if (d.chance(0.5)) {
    shape = d.operand({.min_rank = axes + 2, .max_rank = axes + 2, .non_empty = true});
  } else {
    shape = {d.chance(0.03) ? 0 : d.integer(1, 2), d.one_of<int64_t>({1, 1, 2, 2, 3, 4})};
    for (int64_t k = 0; k < axes; ++k) shape.push_back(d.integer(1, axes == 1 ? 7 : 4));
    d.shaped_operand(shape, Domain::kAny);
  }
  Ints kernel, stride, padding, dilation;
  for (int64_t k = 0; k < axes; ++k) {
    const int64_t size = shape[2 + k];
    kernel.push_back(d.integer(1, std::min<int64_t>(3, size + 1)));
    const int64_t least = kernel[k] > size ? 1 : 0;
    padding.push_back(d.chance(0.5) ? least : d.integer(least, pooling ? kernel[k] / 2 : 2));
    const bool fits = 2 * (kernel[k] - 1) < size + (pooling ? 0 : 2 * padding[k]);
    dilation.push_back(fits && d.chance(0.35) ? 2 : 1);
    stride.push_back(d.one_of<int64_t>({1, 1, 2, 2, 3}));
  }
  d.set("stride", stride);
  d.set("padding", padding);
  if (dilated) d.set("dilation", dilation);
  if (pooling) {
    d.set("kernel_size", kernel);
    d.set("ceil_mode", d.chance(0.4));
  }
  return {shape, kernel};
}

Op convolution(const char* name, int64_t axes) {
  return {.name = name,
          .operands = {{"input"}, {"weight"}, {"bias", Role::kReal, true}},
          .attributes = {integers("stride", Ints(axes, 1)), integers("padding", Ints(axes, 0)),
                         integers("dilation", Ints(axes, 1)), integer("groups", 1)},
          .draw =
              [axes](Draw& d) {
                auto [shape, weight] = draw_slide(d, axes, false, true);
                int64_t groups = d.integer(1, shape[1]);
                if (shape[1] % groups != 0) groups = 1;
                const int64_t filters = groups * d.integer(1, 2);
                weight.insert(weight.begin(), {filters, shape[1] / groups});
                d.shaped_operand(weight, Domain::kAny);
                d.optional_operand({filters});
                d.set("groups", groups);
              },
          .forward = [axes](const Call& c) { return convolve(c, axes); }};
}

std::vector<AttributeSpec> pooling_attributes(int64_t axes, AttributeSpec own) {
  return {integers("kernel_size", Ints(axes, 1)), integers("stride", Ints(axes, 1)),
          integers("padding", Ints(axes, 0)), flag("ceil_mode"), std::move(own)};
}

Op max_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .attributes = pooling_attributes(axes, integers("dilation", Ints(axes, 1))),
          .draw = [axes](Draw& d) { draw_slide(d, axes, true, true); },
          .forward =
              [axes](const Call& c) {
                return pool(c, per_axis(c, "dilation", axes, 1),
                            [](Scalars covered, const Window&) { return maximum(covered); });
              }};
}

Op average_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .attributes = pooling_attributes(axes, flag("count_include_pad", true)),
          .draw =
              [axes](Draw& d) {
                draw_slide(d, axes, true, false);
                d.set("count_include_pad", d.chance(0.5));
              },
          .forward =
              [axes](const Call& c) {
                return pool(c, Ints(axes, 1), [&](Scalars covered, const Window& window) {
                  if (!c.flag("count_include_pad")) return mean(covered);
                  return sum(covered) / static_cast<double>(window.padded_area);
                });
              }};
}

}  // namespace

std::vector<Op> window_ops() {
  return {
      convolution("conv1d", 1),         convolution("conv2d", 2),
      max_pooling("max_pool1d", 1),     max_pooling("max_pool2d", 2),
      average_pooling("avg_pool1d", 1), average_pooling("avg_pool2d", 2),
  };
}

}  // namespace gradfuzz
