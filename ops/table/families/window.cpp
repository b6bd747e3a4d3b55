#include <algorithm>

#include "ops/scalar/complex.h"
#include "ops/table/families/sliding.h"

namespace gradfuzz {
namespace {

/// Checks the weight's rank and groups, given how many of the input's channels it takes.
void expect_weight(const Call& c, int64_t channels) {
  const int64_t groups = c.at_least("groups", 1);
  if (c[1].size() == 0 || channels != c[0].shape[1] || c[1].shape[0] % groups != 0) {
    reject("weight {} does not fit input {} in {} groups", to_text(c[1].shape), to_text(c[0].shape),
           groups);
  }
}

/// A result that holds only the bias.
Tensor biased(const Call& c, int64_t channels, const Shape& sizes) {
  const Shape shape = batch_of(c[0].shape[0], channels, sizes);
  if (!c.has(2)) return Tensor(shape);
  expect_shape(c[2], "bias", {channels});
  return broadcast_to(reshaped(c[2], batch_of(1, channels, Shape(sizes.size(), 1))), shape);
}

/// Visits each product of a convolution from `wide` to `narrow`, with the offsets in these two and
/// the element of the weight. A transposed convolution has the same products.
template <class Visit>
void for_each_product(const Call& c, const Sliding& s, const Tensor& wide, const Tensor& narrow,
                      Visit&& visit) {
  const Tensor& weight = c[1];
  const int64_t filters = weight.shape[0];
  const int64_t depth = weight.shape[1];
  const int64_t per_group = filters / c.integer("groups");
  const int64_t taps = element_count(s.kernel);
  const int64_t area = element_count(spatial(wide.shape));
  if (Hollow::is_on()) {
    hollow_sums(narrow.shape, depth * taps);
    // The columns that many kernels unfold their input to.
    return Hollow::current().note_tensor(narrow.size() / per_group * depth * taps);
  }
  const std::vector<Window> windows = slide(s, spatial(wide.shape), spatial(narrow.shape));
  const int64_t positions = std::ssize(windows);
  for (int64_t at = 0; at < narrow.size(); ++at) {
    const Window& window = windows[at % positions];
    const int64_t filter = at / positions % filters;
    const int64_t first = at / positions / filters * wide.shape[1] + filter / per_group * depth;
    for (int64_t channel = 0; channel < depth && !window.elements.empty(); ++channel) {
      for (size_t k = 0; k < window.elements.size(); ++k) {
        visit((first + channel) * area + window.elements[k], at,
              weight.data[(filter * depth + channel) * taps + window.taps[k]]);
      }
    }
  }
}

Tensor convolve(const Call& c, int64_t axes) {
  const Tensor& input = c[0];
  channel_area(input, axes);
  expect_rank(c[1], "weight", axes + 2, axes + 2);
  expect_weight(c, c[1].shape[1] * c.integer("groups"));
  const Sliding s = dilated_sliding(c, spatial(c[1].shape));
  Tensor result = biased(c, c[1].shape[0], s.positions(spatial(input.shape)));
  for_each_product(c, s, input, result, [&](int64_t from, int64_t to, const Scalar& weight) {
    result.data[to] = result.data[to] + input.data[from] * weight;
  });
  return result;
}

int64_t transposed_size(const Sliding& s, size_t axis, int64_t size, int64_t extra) {
  return (size - 1) * s.stride[axis] + s.dilation[axis] * (s.kernel[axis] - 1) + 1 + extra -
         2 * s.padding[axis];
}

Tensor convolve_transposed(const Call& c, int64_t axes) {
  const Tensor& input = c[0];
  channel_area(input, axes);
  expect_rank(c[1], "weight", axes + 2, axes + 2);
  expect_weight(c, c[1].shape[0]);
  const Sliding s = dilated_sliding(c, spatial(c[1].shape));
  const Ints extra = per_axis(c, "output_padding", axes, 0);
  Shape sizes = spatial(input.shape);
  for (int64_t k = 0; k < axes; ++k) {
    if (extra[k] >= std::max(s.stride[k], s.dilation[k])) {
      reject("output_padding must be below the stride or the dilation");
    }
    sizes[k] = transposed_size(s, k, sizes[k], extra[k]);
    if (sizes[k] < 1) reject("the padding leaves no result");
  }
  Tensor result = biased(c, c[1].shape[1] * c.integer("groups"), sizes);
  for_each_product(c, s, result, input, [&](int64_t to, int64_t from, const Scalar& weight) {
    result.data[to] = result.data[to] + input.data[from] * weight;
  });
  return result;
}

/// For each run of `area` elements, a zero whose error is as large as they are. A tangent of any
/// of them reaches it in the same way.
std::vector<Scalar> blurred(const Tensor& x, int64_t area) {
  std::vector<Scalar> planes(x.size() / area);
  for (int64_t i = 0; i < x.size(); ++i) {
    Scalar& plane = planes[i / area];
    each_part(x.data[i], [&](const Scalar& part) {
      if (std::isfinite(part.value())) plane = plane + part * Scalar(Ball(0, 1));
      return part;
    });
  }
  return planes;
}

/// Winograd's and the FFT's transforms mix the elements of a channel, so each element of the result
/// errs by a share of whole channels and filters, even one that is exactly zero. So does each
/// element of a gradient. Kernels for the 16-bit types are expected to transform in float32.
/// Gauss's three real convolutions for a complex one mix the two parts, also those of the bias.
Tensor with_transforms(const Call& c, bool transposed, Tensor result) {
  // In steps' errors. F(4x4, 3x3), the largest tile that cuDNN has, sets it.
  constexpr double kSteps = 64;
  if (c[0].size() == 0 || result.size() == 0) return result;
  const Rounding rounding(Rounding::current().dtype == DType::kF64 ? DType::kF64 : DType::kF32);
  const std::vector<Scalar> inputs = blurred(c[0], element_count(spatial(c[0].shape)));
  const std::vector<Scalar> filters = blurred(c[1], element_count(spatial(c[1].shape)));
  const std::vector<Scalar> biases =
      c.has(2) && c[2].data[0].is_complex() ? blurred(c[2], 1) : std::vector<Scalar>();
  const int64_t area = element_count(spatial(result.shape));
  const int64_t groups = c.integer("groups");
  const int64_t depth_in = c[0].shape[1] / groups;
  const int64_t depth_out = result.shape[1] / groups;
  for (int64_t plane = 0; plane < result.size() / area; ++plane) {
    const int64_t out = plane % depth_out;
    const int64_t group = plane / depth_out % groups;
    Scalar size;
    for (int64_t in = 0; in < depth_in; ++in) {
      const int64_t filter = transposed ? in * depth_out + out : out * depth_in + in;
      size = size + inputs[plane / depth_out * depth_in + in] *
                        filters[group * depth_in * depth_out + filter];
    }
    if (!biases.empty()) size = size + biases[plane % result.shape[1]];
    for (Scalar& y : std::span(result.data).subspan(plane * area, area))
      y = each_part(y, [&](const Scalar& part) { return part + size * noise_of(kSteps); });
  }
  return result;
}

int64_t draw_groups(Draw& d, int64_t channels) {
  int64_t groups = d.integer(1, channels);
  if (channels % groups != 0) groups = 1;
  d.set("groups", groups);
  return groups;
}

void draw_convolution(Draw& d, int64_t axes) {
  const Shape shape = draw_batch(d, axes, axes == 3 ? 36 : 64);
  const int64_t groups = draw_groups(d, shape[1]);
  const int64_t filters = groups * d.integer(1, 2);
  const int64_t room = kDrawnElements / (std::max<int64_t>(shape[0], 1) * filters);
  const Sliding s = draw_sliding(d, spatial(shape), room, false);
  set_sliding(d, s);
  d.shaped_operand(batch_of(filters, shape[1] / groups, s.kernel), Domain::kAny);
  d.optional_operand({filters});
}

void draw_transposed(Draw& d, int64_t axes) {
  const Shape shape = draw_batch(d, axes, axes == 3 ? 12 : 18);
  const int64_t groups = draw_groups(d, shape[1]);
  const int64_t depth = d.integer(1, 2);
  const int64_t room = kDrawnElements / (std::max<int64_t>(shape[0], 1) * groups * depth);
  Sliding s{Ints(axes, 1), Ints(axes, 1), Ints(axes, 0), Ints(axes, 1)};
  Ints extra(axes);
  Shape sizes = spatial(shape);
  // Each try changes one axis, and is kept if the result still has room.
  for (const int64_t k : d.repeating(3 * axes, axes)) {
    Sliding tried = s;
    tried.kernel[k] = d.integer(1, 3);
    tried.stride[k] = d.one_of<int64_t>({1, 1, 2, 2, 3});
    tried.dilation[k] = d.one_of<int64_t>({1, 1, 2});
    tried.padding[k] = d.one_of<int64_t>({0, 0, 1, 1, 2});
    const int64_t more = d.integer(0, std::max(tried.stride[k], tried.dilation[k]) - 1);
    const int64_t size = transposed_size(tried, k, shape[2 + k], more);
    if (size < 1 || element_count(sizes) / sizes[k] * size > room) continue;
    s = tried;
    extra[k] = more;
    sizes[k] = size;
  }
  set_sliding(d, s);
  d.set("output_padding", extra);
  d.shaped_operand(batch_of(shape[1], depth, s.kernel), Domain::kAny);
  d.optional_operand({groups * depth});
}

Op convolution(const char* name, int64_t axes) {
  return {.name = name,
          .operands = {{"input"}, {"weight"}, {"bias", Role::kReal, true}},
          .attributes = {integers("stride", Ints(axes, 1)), integers("padding", Ints(axes, 0)),
                         integers("dilation", Ints(axes, 1)), integer("groups", 1)},
          .draw = [axes](Draw& d) { draw_convolution(d, axes); },
          .forward = [axes](const Call& c) { return convolve(c, axes); },
          .allowance = {Grant::kFastAlgorithms, [axes](const Call& c) {
                          return with_transforms(c, false, convolve(c, axes));
                        }}};
}

Op transposed_convolution(const char* name, int64_t axes) {
  Op op = convolution(name, axes);
  op.attributes.insert(op.attributes.begin() + 2, integers("output_padding", Ints(axes, 0)));
  op.draw = [axes](Draw& d) { draw_transposed(d, axes); };
  op.forward = [axes](const Call& c) { return convolve_transposed(c, axes); };
  op.allowance.formula = [axes](const Call& c) {
    return with_transforms(c, true, convolve_transposed(c, axes));
  };
  return op;
}

Shape columns_shape(const Sliding& s, const Shape& image) {
  return {image[0], image[1] * element_count(s.kernel), element_count(s.positions(spatial(image)))};
}

/// Visits the offsets of each element of an image and of each copy of it among the columns.
template <class Visit>
void for_each_copy(const Sliding& s, const Shape& image, Visit&& visit) {
  const Shape sizes = spatial(image);
  const std::vector<Window> windows = slide(s, sizes, s.positions(sizes));
  const int64_t positions = std::ssize(windows);
  const int64_t area = element_count(sizes);
  const int64_t taps = element_count(s.kernel);
  for (int64_t channel = 0; channel < image[0] * image[1] && positions > 0; ++channel) {
    for (int64_t position = 0; position < positions; ++position) {
      const Window& window = windows[position];
      for (size_t k = 0; k < window.elements.size(); ++k) {
        visit(channel * area + window.elements[k],
              (channel * taps + window.taps[k]) * positions + position);
      }
    }
  }
}

Tensor im2col(const Call& c) {
  channel_area(c[0], 2);
  const Sliding s = dilated_sliding(c, per_axis(c, "kernel_size", 2, 1));
  Tensor result(columns_shape(s, c[0].shape));
  for_each_copy(s, c[0].shape,
                [&](int64_t pixel, int64_t copy) { result.data[copy] = c[0].data[pixel]; });
  return result;
}

Tensor col2im(const Call& c) {
  channel_area(c[0], 1);
  const Sliding s = dilated_sliding(c, per_axis(c, "kernel_size", 2, 1));
  Tensor result(batch_of(c[0].shape[0], c[0].shape[1] / element_count(s.kernel),
                         per_axis(c, "output_size", 2, 1)));
  expect_shape(c[0], "input", columns_shape(s, result.shape));
  for_each_copy(s, result.shape, [&](int64_t pixel, int64_t copy) {
    result.data[pixel] = result.data[pixel] + c[0].data[copy];
  });
  return result;
}

Sliding draw_columns(Draw& d, const Shape& image) {
  Sliding s = draw_sliding(d, spatial(image), room_per_channel(image) / 6, false);
  set_sliding(d, s);
  d.set("kernel_size", s.kernel);
  return s;
}

void draw_col2im(Draw& d) {
  const Shape image = draw_batch_shape(d, 2, 32);
  d.set("output_size", spatial(image));
  d.shaped_operand(columns_shape(draw_columns(d, image), image), Domain::kAny);
}

}  // namespace

std::vector<Op> window_ops() {
  const AttributeSpec kernel = integers("kernel_size", {1, 1});
  const AttributeSpec dilation = integers("dilation", {1, 1});
  const AttributeSpec padding = integers("padding", {0, 0});
  const AttributeSpec stride = integers("stride", {1, 1});
  return {
      convolution("conv1d", 1),
      convolution("conv2d", 2),
      convolution("conv3d", 3),
      transposed_convolution("conv_transpose1d", 1),
      transposed_convolution("conv_transpose2d", 2),
      transposed_convolution("conv_transpose3d", 3),
      {.name = "im2col",
       .attributes = {kernel, dilation, padding, stride},
       .draw = [](Draw& d) { draw_columns(d, draw_batch(d, 2, 32)); },
       .forward = im2col},
      {.name = "col2im",
       .attributes = {integers("output_size", {1, 1}), kernel, dilation, padding, stride},
       .draw = draw_col2im,
       .forward = col2im},
  };
}

}  // namespace gradfuzz
