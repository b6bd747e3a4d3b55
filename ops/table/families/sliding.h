#pragma once

#include "ops/table/families/shorthand.h"

/// What the ops on [batch, channel, spatial...] tensors share.
namespace gradfuzz {

/// A draw keeps its result to about this many elements, as a generator would undo a larger one.
inline constexpr int64_t kDrawnElements = 96;

/// How a window slides. Each list has a number for each spatial axis.
struct Sliding {
  Ints kernel, stride, padding, dilation;
  bool ceil_mode = false;

  int64_t positions(size_t axis, int64_t size) const;
  Shape positions(const Shape& sizes) const;
};

struct Window {
  Ints elements;  // offsets within a channel, without the padding
  Ints taps;      // for each of them, its offset within the kernel
  int64_t padded_area = 0;
};

/// The window at each of `positions`, in row-major order, over a channel of shape `sizes`.
std::vector<Window> slide(const Sliding& s, const Shape& sizes, const Shape& positions);

Ints per_axis(const Call& c, const char* name, int64_t axes, int64_t least);
/// With the call's stride, padding and dilation.
Sliding dilated_sliding(const Call& c, const Ints& kernel);

inline Shape spatial(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }
Shape batch_of(int64_t batch, int64_t channels, Shape sizes);
/// Checks an input, and returns the number of elements in one channel.
int64_t channel_area(const Tensor& input, int64_t axes);

/// Folds each of the boxes, as even as can be, that cover a channel with `sizes` of them.
Tensor adaptive_pool(const Tensor& input, const Shape& sizes, const Fold& fold);

/// A shape for an input, of at most `most` elements.
Shape draw_batch_shape(Draw& d, int64_t axes, int64_t most);
/// An input from the program, or one of such a shape.
Shape draw_batch(Draw& d, int64_t axes, int64_t most, Domain domain = Domain::kAny);
/// How many elements each channel of a result may have.
int64_t room_per_channel(const Shape& shape);
/// Spatial sizes for a result that are free of the input's.
Shape draw_sizes(Draw& d, const Shape& shape);
/// One that fits `sizes` at no more than `room` positions. A pooling pads by half a kernel at most.
Sliding draw_sliding(Draw& d, const Shape& sizes, int64_t room, bool pooling);
/// Sets the stride, padding and dilation.
void set_sliding(Draw& d, const Sliding& s);

}  // namespace gradfuzz
