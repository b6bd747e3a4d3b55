#include "ops/table/families/sliding.h"

#include <algorithm>

namespace gradfuzz {

int64_t Sliding::positions(size_t axis, int64_t size) const {
  const int64_t padded = size + 2 * padding[axis];
  const int64_t room = padded - dilation[axis] * (kernel[axis] - 1) - 1;
  if (room < 0) reject("a window of {} does not fit a padded size of {}", kernel[axis], padded);
  const int64_t count = (room + (ceil_mode ? stride[axis] - 1 : 0)) / stride[axis] + 1;
  // A last window may hang over the end, but may not start in the padding there.
  return ceil_mode && (count - 1) * stride[axis] >= size + padding[axis] ? count - 1 : count;
}

Shape Sliding::positions(const Shape& sizes) const {
  Shape counts;
  for (size_t k = 0; k < sizes.size(); ++k) counts.push_back(positions(k, sizes[k]));
  return counts;
}

std::vector<Window> slide(const Sliding& s, const Shape& sizes, const Shape& positions) {
  const int64_t taps = element_count(s.kernel);
  if (Hollow::is_on()) return {};
  Tape::current().spend(element_count({element_count(positions), taps}));
  std::vector<Window> windows(element_count(positions));
  for (int64_t position = 0; position < std::ssize(windows); ++position) {
    Window& window = windows[position];
    const Shape corner = unravel(position, positions);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Shape step = unravel(tap, s.kernel);
      int64_t element = 0;
      bool inside = true;
      bool padded = true;
      for (size_t k = 0; k < sizes.size(); ++k) {
        const int64_t at = corner[k] * s.stride[k] - s.padding[k] + step[k] * s.dilation[k];
        inside &= at >= 0 && at < sizes[k];
        padded &= at < sizes[k] + s.padding[k];
        if (inside) element = element * sizes[k] + at;
      }
      window.padded_area += padded ? 1 : 0;
      if (!inside) continue;
      window.elements.push_back(element);
      window.taps.push_back(tap);
    }
  }
  return windows;
}

Ints per_axis(const Call& c, const char* name, int64_t axes, int64_t least) {
  const Ints& values = c.integers(name);
  if (std::ssize(values) != axes) reject("{} needs {} numbers", name, axes);
  if (std::ranges::min(values) < least) reject("{} must be at least {}", name, least);
  return values;
}

Sliding dilated_sliding(const Call& c, const Ints& kernel) {
  const int64_t axes = std::ssize(kernel);
  return {kernel, per_axis(c, "stride", axes, 1), per_axis(c, "padding", axes, 0),
          per_axis(c, "dilation", axes, 1)};
}

Shape batch_of(int64_t batch, int64_t channels, Shape sizes) {
  sizes.insert(sizes.begin(), {batch, channels});
  return sizes;
}

int64_t channel_area(const Tensor& input, int64_t axes) {
  expect_rank(input, "input", axes + 2, axes + 2);
  if (element_count({input.shape.begin() + 1, input.shape.end()}) == 0) {
    reject("only the batch axis may be empty");
  }
  return element_count(spatial(input.shape));
}

Tensor adaptive_pool(const Tensor& input, const Shape& sizes, const Fold& fold) {
  const int64_t area = channel_area(input, std::ssize(sizes));
  const Shape from = spatial(input.shape);
  const Shape strides = row_major_strides(from);
  Tensor result(batch_of(input.shape[0], input.shape[1], sizes));
  const int64_t boxes = element_count(sizes);
  if (Hollow::is_on()) {
    int64_t window = 1;
    for (size_t k = 0; k < sizes.size(); ++k) window *= (from[k] + sizes[k] - 1) / sizes[k];
    return hollow_sums(result.shape, window + 1);
  }
  for (int64_t at = 0; at < result.size(); ++at) {
    const Shape index = unravel(at % boxes, sizes);
    Shape box;
    int64_t offset = at / boxes * area;
    for (size_t k = 0; k < sizes.size(); ++k) {
      const int64_t start = index[k] * from[k] / sizes[k];
      box.push_back(((index[k] + 1) * from[k] + sizes[k] - 1) / sizes[k] - start);
      offset += start * strides[k];
    }
    result.data[at] = fold(strided(input, box, strides, offset).data);
  }
  return result;
}

Shape draw_batch_shape(Draw& d, int64_t axes, int64_t most) {
  Shape shape{d.integer(1, 2), d.one_of<int64_t>({1, 1, 2, 2, 3, 4})};
  for (int64_t k = 0; k < axes; ++k) shape.push_back(d.integer(1, axes == 1 ? 7 : 4));
  while (element_count(shape) > most) {
    int64_t& size = shape[d.integer(0, axes + 1)];
    size = std::max<int64_t>(size - 1, 1);
  }
  if (d.chance(0.03)) shape[0] = 0;
  return shape;
}

Shape draw_batch(Draw& d, int64_t axes, int64_t most, Domain domain) {
  if (d.chance(0.4)) {
    return d.operand(
        {.min_rank = axes + 2, .max_rank = axes + 2, .non_empty = true, .domain = domain});
  }
  Shape shape = draw_batch_shape(d, axes, most);
  d.shaped_operand(shape, domain);
  return shape;
}

int64_t room_per_channel(const Shape& shape) {
  const int64_t channels = std::max<int64_t>(shape[0], 1) * shape[1];
  return std::max(kDrawnElements / channels, element_count(spatial(shape)));
}

Shape draw_sizes(Draw& d, const Shape& shape) {
  Shape sizes = spatial(shape);
  for (int64_t& size : sizes) size = d.integer(1, 2 * size + 2);
  while (element_count(sizes) > room_per_channel(shape)) --*std::ranges::max_element(sizes);
  return sizes;
}

Sliding draw_sliding(Draw& d, const Shape& sizes, int64_t room, bool pooling) {
  Sliding s{.ceil_mode = pooling && d.chance(0.5)};
  for (const int64_t size : sizes) {
    const int64_t kernel = d.integer(1, std::min<int64_t>(3, size + 1));
    const int64_t least = kernel > size ? 1 : 0;
    const int64_t padding = d.chance(0.5) ? least : d.integer(least, pooling ? kernel / 2 : 2);
    const bool fits = 2 * (kernel - 1) < size + (pooling ? 0 : 2 * padding);
    s.kernel.push_back(kernel);
    s.padding.push_back(padding);
    s.dilation.push_back(fits && d.chance(0.35) ? 2 : 1);
    s.stride.push_back(d.one_of<int64_t>({1, 1, 2, 2, 3}));
  }
  for (Shape counts = s.positions(sizes); element_count(counts) > std::max<int64_t>(room, 1);
       counts = s.positions(sizes)) {
    ++s.stride[std::ranges::max_element(counts) - counts.begin()];
  }
  return s;
}

void set_sliding(Draw& d, const Sliding& s) {
  d.set("stride", s.stride);
  d.set("padding", s.padding);
  d.set("dilation", s.dilation);
}

}  // namespace gradfuzz
