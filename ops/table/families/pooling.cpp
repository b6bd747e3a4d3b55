#include <algorithm>
#include <utility>

#include "ops/table/families/sliding.h"

namespace gradfuzz {
namespace {

template <class Pool>
Tensor pool(const Call& c, const Tensor& x, const Ints& padding, const Ints& dilation,
            Pool&& fold) {
  const int64_t axes = std::ssize(dilation);
  const int64_t area = channel_area(x, axes);
  const Sliding s{per_axis(c, "kernel_size", axes, 1), per_axis(c, "stride", axes, 1), padding,
                  dilation, c.flag("ceil_mode")};
  const Shape sizes = s.positions(spatial(x.shape));
  const std::vector<Window> windows = slide(s, spatial(x.shape), sizes);
  for (int64_t k = 0; k < axes; ++k) {
    if (2 * padding[k] > s.kernel[k]) reject("padding is more than half the kernel");
    // Without the windows, only this is sure: taps that are no farther apart cannot all miss.
    if (Hollow::is_on() && dilation[k] > x.shape[2 + k]) reject("a window may cover only padding");
  }
  for (const Window& window : windows) {
    if (window.elements.empty()) reject("a window covers only padding");
  }
  Tensor result(batch_of(x.shape[0], x.shape[1], sizes));
  if (Hollow::is_on()) return hollow_sums(result.shape, element_count(s.kernel));
  const int64_t positions = std::ssize(windows);
  std::vector<Scalar> covered;
  for (int64_t at = 0; at < result.size(); ++at) {
    const Window& window = windows[at % positions];
    covered.clear();
    for (const int64_t element : window.elements) {
      covered.push_back(x.data[at / positions * area + element]);
    }
    result.data[at] = fold(covered, window);
  }
  return result;
}

/// Whether `ceil_mode` adds a window.
bool overhangs(const Sliding& s, const Shape& sizes) {
  Sliding floored = s;
  floored.ceil_mode = false;
  return floored.positions(sizes) != s.positions(sizes);
}

/// Sets the kernel, the stride and `ceil_mode`. If `snug`, the kernel fits without any padding.
Sliding draw_pooling(Draw& d, int64_t axes, bool snug, Domain domain = Domain::kAny) {
  const Shape shape = draw_batch(d, axes, 64, domain);
  Sliding s = draw_sliding(d, spatial(shape), room_per_channel(shape), true);
  // Left to chance, ceil_mode would seldom change anything.
  for (int tries = s.ceil_mode && d.chance(0.85) ? 32 : 0;
       tries > 0 && !overhangs(s, spatial(shape)); --tries) {
    s = draw_sliding(d, spatial(shape), room_per_channel(shape), true);
    s.ceil_mode = true;
  }
  for (int64_t k = 0; snug && k < axes; ++k) {
    s.kernel[k] = std::min(s.kernel[k], shape[2 + k]);
    s.padding[k] = std::min(s.padding[k], s.kernel[k] / 2);
  }
  d.set("kernel_size", s.kernel);
  d.set("stride", s.stride);
  d.set("ceil_mode", s.ceil_mode);
  return s;
}

std::vector<AttributeSpec> pooling_attributes(int64_t axes, AttributeSpec own) {
  return {integers("kernel_size", Ints(axes, 1)), integers("stride", Ints(axes, 1)),
          integers("padding", Ints(axes, 0)), flag("ceil_mode"), std::move(own)};
}

Op max_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .attributes = pooling_attributes(axes, integers("dilation", Ints(axes, 1))),
          .draw = [axes](Draw& d) { set_sliding(d, draw_pooling(d, axes, false)); },
          .forward =
              [axes](const Call& c) {
                return pool(c, c[0], per_axis(c, "padding", axes, 0),
                            per_axis(c, "dilation", axes, 1),
                            [](Scalars covered, const Window&) { return maximum(covered); });
              }};
}

Tensor average_pool(const Call& c, int64_t axes) {
  Tensor result = pool(c, c[0], per_axis(c, "padding", axes, 0), Ints(axes, 1),
                       [&](Scalars covered, const Window& window) {
                         if (!c.flag("count_include_pad")) return mean(covered);
                         return sum(covered) / static_cast<double>(window.padded_area);
                       });
  // PyTorch asks this of three axes only.
  if (axes == 3 &&
      !std::ranges::equal(c.integers("kernel_size"), spatial(c[0].shape), std::less_equal())) {
    reject("the kernel must fit the input without its padding");
  }
  return result;
}

Op average_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .attributes = pooling_attributes(axes, flag("count_include_pad", true)),
          .draw =
              [axes](Draw& d) {
                d.set("padding", draw_pooling(d, axes, axes == 3).padding);
                d.set("count_include_pad", d.chance(0.65));
              },
          .forward = [axes](const Call& c) { return average_pool(c, axes); }};
}

/// As in PyTorch, signs are kept, and a window that hangs over the end is scaled up to a whole one.
Tensor power_pool(const Call& c, int64_t axes) {
  const double p = c.real("norm_type");
  if (!(p > 0) || std::isinf(p)) reject("norm_type must be positive and finite");
  // The usual formula takes the power of every element, so one that no window covers can overflow.
  const Tensor raised = map([&](const Scalar& x) { return pow(x, p); }, c[0]);
  return pool(c, raised, Ints(axes, 0), Ints(axes, 1), [&](Scalars powers, const Window&) {
    const auto taps = static_cast<double>(element_count(c.integers("kernel_size")));
    const Scalar total = mean(powers) * taps;
    // PyTorch documents a gradient of zero for a total of zero, also where there is no root.
    if (p == 1) compare(total, 0.0);
    return p == 2 ? sqrt(total) : pow(total, 1 / p);
  });
}

Op power_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .attributes = {real("norm_type", 2), integers("kernel_size", Ints(axes, 1)),
                         integers("stride", Ints(axes, 1)), flag("ceil_mode")},
          .draw =
              [axes](Draw& d) {
                const double p = d.one_of({2.0, 2.0, 2.0, 1.0, 4.0, 3.0, 1.5, 0.5});
                d.set("norm_type", p);
                const bool any_sign = p == 1 || p == 2 || p == 4;
                draw_pooling(d, axes, true, any_sign ? Domain::kAny : Domain::kPositive);
              },
          .forward = [axes](const Call& c) { return power_pool(c, axes); }};
}

/// Networks pool down, most often by a whole factor, for which a compiler has code of its own.
void draw_adaptive(Draw& d, int64_t axes) {
  const Shape shape = draw_batch(d, axes, 48);
  if (d.chance(0.15)) return d.set("output_size", draw_sizes(d, shape));
  const bool divides = d.chance(0.75);
  Shape sizes = spatial(shape);
  for (int64_t& size : sizes) {
    const int64_t whole = std::exchange(size, d.integer(1, size));
    while (divides && whole % size != 0) --size;
  }
  d.set("output_size", sizes);
}

Op adaptive_pooling(const char* name, int64_t axes, Scalar (*fold)(Scalars)) {
  return {.name = name,
          .attributes = {integers("output_size", Ints(axes, 1))},
          .draw = [axes](Draw& d) { draw_adaptive(d, axes); },
          .forward =
              [=](const Call& c) {
                return adaptive_pool(c[0], per_axis(c, "output_size", axes, 1), fold);
              }};
}

Tensor unpool(const Call& c, int64_t axes) {
  const int64_t area = channel_area(c[0], axes);
  expect_shape(c[1], "indices", c[0].shape);
  const Shape sizes = per_axis(c, "output_size", axes, 1);
  for (int64_t k = 0; k < axes; ++k) {
    if (std::abs(sizes[k] - 2 * c[0].shape[2 + k]) > 1) {
      reject("output_size must be within 1 of twice the input's size");
    }
  }
  Tensor result(batch_of(c[0].shape[0], c[0].shape[1], sizes));
  const int64_t places = element_count(sizes);
  expect_indices(c[1], places);
  expect_distinct(c[1], 2, axes + 1);
  if (Hollow::is_on()) return result;
  std::vector<bool> taken(result.size());
  for (int64_t at = 0; at < c[0].size(); ++at) {
    const int64_t to = at / area * places + index_below(c[1].data[at], places);
    if (taken[to]) reject("index {} is given twice in a channel", to % places);
    taken[to] = true;
    result.data[to] = c[0].data[at];
  }
  return result;
}

void draw_unpooling(Draw& d, int64_t axes) {
  const Shape shape = draw_batch_shape(d, axes, kDrawnElements / (2 << axes));
  d.shaped_operand(shape, Domain::kAny);
  Shape sizes = spatial(shape);
  for (int64_t& size : sizes) size = 2 * size + d.one_of<int64_t>({0, 0, 1, -1});
  Ints indices;
  for (int64_t channel = 0; channel < shape[0] * shape[1]; ++channel) {
    const Ints own = d.distinct(element_count(spatial(shape)), element_count(sizes));
    indices.insert(indices.end(), own.begin(), own.end());
  }
  d.indices(shape, indices);
  d.set("output_size", sizes);
}

Op unpooling(const char* name, int64_t axes) {
  return {.name = name,
          .operands = {{"input"}, {"indices", Role::kIndex}},
          .attributes = {integers("output_size", Ints(axes, 2))},
          .draw = [axes](Draw& d) { draw_unpooling(d, axes); },
          .forward = [axes](const Call& c) { return unpool(c, axes); }};
}

}  // namespace

std::vector<Op> pooling_ops() {
  return {
      max_pooling("max_pool1d", 1),
      max_pooling("max_pool2d", 2),
      max_pooling("max_pool3d", 3),
      average_pooling("avg_pool1d", 1),
      average_pooling("avg_pool2d", 2),
      average_pooling("avg_pool3d", 3),
      adaptive_pooling("adaptive_avg_pool1d", 1, mean),
      adaptive_pooling("adaptive_avg_pool2d", 2, mean),
      adaptive_pooling("adaptive_avg_pool3d", 3, mean),
      adaptive_pooling("adaptive_max_pool1d", 1, maximum),
      adaptive_pooling("adaptive_max_pool2d", 2, maximum),
      adaptive_pooling("adaptive_max_pool3d", 3, maximum),
      power_pooling("lp_pool1d", 1),
      power_pooling("lp_pool2d", 2),
      unpooling("max_unpool1d", 1),
      unpooling("max_unpool2d", 2),
      unpooling("max_unpool3d", 3),
  };
}

}  // namespace gradfuzz
