#include <algorithm>
#include <numbers>
#include <numeric>

#include "ops/table/families/composing.h"

namespace gradfuzz {
namespace {

/// The definition takes the square of a length in steps.
constexpr int64_t kLongestDefined = 512;

enum class Form : uint8_t { kComplexToComplex, kRealToHalf, kHalfToReal };

struct Transform {
  Form form;
  /// Its exponent is positive, and by default it divides by the length.
  bool is_inverse;
};

/// Cut short, or filled up with zeros.
Tensor with_length(const Tensor& x, int64_t axis, int64_t length) {
  if (length <= x.shape[axis]) return sliced(x, axis, 0, length);
  Shape zeros = x.shape;
  zeros[axis] = length - x.shape[axis];
  return result_of("cat", {x, Tensor(zeros)}, {{"dim", axis}});
}

/// A fast algorithm errs in both parts, also where this root of unity is exactly real.
Scalar root_of_unity(int64_t power, int64_t length, bool is_inverse) {
  const double turn =
      2 * std::numbers::pi * static_cast<double>(power % length) / static_cast<double>(length);
  return make_complex(Scalar(Ball(std::cos(turn), step_error())),
                      Scalar(Ball(is_inverse ? std::sin(turn) : -std::sin(turn), step_error())));
}

Tensor along_axis(const Tensor& x, int64_t axis, int64_t length, Transform transform) {
  if (length < 1) reject("a transform needs a length of 1 or more");
  const int64_t half = length / 2 + 1;
  const int64_t read = transform.form == Form::kHalfToReal ? half : length;
  const int64_t written = transform.form == Form::kRealToHalf ? half : length;
  if (Hollow::is_on()) {
    Hollow::current().products +=
        static_cast<double>(x.size()) * std::log2(2.0 * static_cast<double>(length));
  } else if (length > kLongestDefined) {
    reject("a small case cannot have a transform longer than {}", kLongestDefined);
  }
  const Tensor padded = with_length(with_length(x, axis, read), axis, length);
  const Tensor full = map_lanes(padded, {axis}, [&](Lane lane) {
    const std::vector<Scalar> given(lane.begin(), lane.begin() + read);
    std::vector<Scalar> terms(read);
    for (int64_t k = 0; k < written; ++k) {
      for (int64_t j = 0; j < read; ++j) {
        terms[j] = given[j] * root_of_unity(j * k, length, transform.is_inverse);
        // The half that is left out is the conjugate of the other.
        if (transform.form == Form::kHalfToReal)
          terms[j] = real_part(terms[j]) * (j == 0 || 2 * j == length ? 1.0 : 2.0);
      }
      lane[k] = sum(terms);
    }
  });
  return sliced(full, axis, 0, written);
}

Tensor transformed(Tensor x, Ints axes, Ints lengths, Transform transform,
                   const std::string& norm) {
  if (axes.empty()) reject("dim must name an axis");
  if (!lengths.empty() && lengths.size() != axes.size()) reject("size and dim differ in length");
  if (x.size() == 0) reject("the input must not be empty");
  for (int64_t& axis : axes) axis = wrap_axis(axis, x.rank());
  if (std::ranges::any_of(axes, [&](int64_t axis) { return std::ranges::count(axes, axis) > 1; }))
    reject("an axis is given twice");
  if (lengths.empty()) {
    for (const int64_t axis : axes) lengths.push_back(x.shape[axis]);
    if (transform.form == Form::kHalfToReal) lengths.back() = 2 * (lengths.back() - 1);
  }
  // Only the last axis is halved, so a real result is made last and a real operand is read first.
  const size_t last = axes.size() - 1;
  if (transform.form == Form::kRealToHalf) x = along_axis(x, axes[last], lengths[last], transform);
  for (size_t i = 0; i < last; ++i)
    x = along_axis(x, axes[i], lengths[i], {Form::kComplexToComplex, transform.is_inverse});
  if (transform.form != Form::kRealToHalf) x = along_axis(x, axes[last], lengths[last], transform);
  if (norm == (transform.is_inverse ? "forward" : "backward")) return x;
  const Scalar count = static_cast<double>(element_count(lengths));
  const Scalar scale = reciprocal(norm == "ortho" ? sqrt(count) : count);
  return map([&](X y) { return y * scale; }, x);
}

void draw_transform(Draw& d, int64_t count, Form form) {
  const int64_t rank = std::max<int64_t>(count, d.integer(1, 3));
  Shape shape(rank);
  for (int64_t& size : shape) size = d.integer(1, rank == 1 ? 9 : 6 - rank);
  if (d.chance(0.4)) {
    shape = d.operand({.min_rank = std::max<int64_t>(count, 1), .non_empty = true});
  } else {
    d.shaped_operand(shape, Domain::kAny);
  }
  const Ints axes = d.axes(count > 0 ? count : d.integer(1, std::ssize(shape)), std::ssize(shape));
  const bool is_too_short =
      form == Form::kHalfToReal && shape[wrap_axis(axes.back(), std::ssize(shape))] == 1;
  Ints lengths(is_too_short || d.chance(0.5) ? axes.size() : 0);
  for (int64_t& length : lengths) length = d.integer(1, axes.size() == 1 ? 8 : 4);
  if (count == 1) {
    d.set("dim", axes[0]);
    d.set("length", lengths.empty() ? 0 : lengths[0]);
  } else {
    d.set("dim", axes);
    d.set("size", lengths);
  }
  d.set("norm", std::string(d.one_of({"backward", "forward", "ortho"})));
}

/// Over one axis, two, or with a `count` of 0 any number.
Op transform_op(const std::string& name, int64_t count, Transform transform) {
  const AttributeSpec norm = choice("norm", {"backward", "forward", "ortho"});
  const bool gives_real = transform.form == Form::kHalfToReal;
  return {.name = name,
          .attributes =
              count == 1 ? std::vector{integer("length"), integer("dim", -1), norm}
                         : std::vector{integers("size"),
                                       integers("dim", count == 2 ? Ints{-2, -1} : Ints{-1}), norm},
          .traits = kLinear | kGivesComplex | (transform.form == Form::kRealToHalf ? 0U : kComplex),
          .draw = [=](Draw& d) { draw_transform(d, count, transform.form); },
          .forward =
              [=](C c) {
                if (count == 2 && c.integers("dim").size() != 2) reject("dim must name two axes");
                if (count != 1)
                  return transformed(c[0], c.integers("dim"), c.integers("size"), transform,
                                     c.choice("norm"));
                const int64_t length = c.at_least("length", 0);
                return transformed(c[0], {c.integer("dim")}, length > 0 ? Ints{length} : Ints(),
                                   transform, c.choice("norm"));
              },
          .real_results = gives_real ? 1U : 0U};
}

Op shift(const char* name, int64_t sign) {
  return {.name = name,
          .attributes = {integers("dim", {0})},
          .traits = kLinear | kRearranges | kComplex,
          .draw =
              [](Draw& d) {
                const int64_t rank = std::ssize(d.operand(kHasElements));
                d.set("dim", d.axes(d.integer(1, rank), rank));
              },
          .forward =
              [sign](C c) {
                if (c.integers("dim").empty()) reject("dim must name an axis");
                Tensor x = c[0];
                for (const int64_t axis : c.integers("dim"))
                  x = result_of(
                      "roll", {x},
                      {{"shift", sign * (x.shape[wrap_axis(axis, x.rank())] / 2)}, {"dim", axis}});
                return x;
              }};
}

/// The window is as long as a frame.
Tensor stft(C c) {
  expect_rank(c[0], "input", 2, 2);
  expect_rank(c[1], "window", 1, 1);
  const int64_t length = c[1].shape[0];
  if (length == 0) reject("the window must not be empty");
  Tensor signal = c[0];
  if (c.flag("center")) {
    signal =
        result_of("reflection_pad1d", {reshaped(signal, {1, signal.shape[0], signal.shape[1]})},
                  {{"pad", Ints(2, length / 2)}});
    signal.shape.erase(signal.shape.begin());
  }
  const Tensor frames = result_of(
      "unfold", {signal},
      {{"dimension", int64_t{1}}, {"size", length}, {"step", c.at_least("hop_length", 1)}});
  const Transform transform{c.flag("onesided") ? Form::kRealToHalf : Form::kComplexToComplex,
                            false};
  return permuted(transformed(map(std::multiplies(), frames, c[1]), {2}, {}, transform,
                              c.flag("normalized") ? "ortho" : "backward"),
                  {0, 2, 1});
}

void draw_stft(Draw& d) {
  const int64_t length = d.integer(2, 5);
  d.shaped_operand({d.integer(1, 2), length + d.integer(0, 4)}, Domain::kAny);
  d.shaped_operand({length}, Domain::kAny);
  d.set("hop_length", d.integer(1, 3));
  for (const char* name : {"center", "normalized", "onesided"}) d.set(name, d.chance(0.5));
}

/// Adds up frames that lie along the last axis, each `hop` after the one before.
Tensor overlapped(const Tensor& frames, int64_t hop) {
  const Shape& shape = frames.shape;
  const int64_t length = (shape[1] - 1) * hop + shape[2];
  Tensor result({shape[0], length});
  const Scalar* next = frames.data.data();
  for_each_offset(shape, {length, hop, 1}, 0,
                  [&](int64_t at) { result.data[at] = result.data[at] + *next++; });
  return result;
}

/// Of a one-sided, centered transform.
Tensor istft(C c) {
  expect_rank(c[0], "input", 3, 3);
  expect_rank(c[1], "window", 1, 1);
  const int64_t length = c[1].shape[0];
  const int64_t hop = c.at_least("hop_length", 1);
  const int64_t count = c[0].shape[2];
  expect_shape(c[0], "input", {c[0].shape[0], length / 2 + 1, count});
  if (hop > length || count < 2) reject("it needs two frames or more, with no gap between them");
  const Tensor window = map(real_part, c[1]);
  const Tensor frames =
      transformed(permuted(c[0], {0, 2, 1}), {2}, {length}, {Form::kHalfToReal, true},
                  c.flag("normalized") ? "ortho" : "backward");
  const Tensor signal = overlapped(map(std::multiplies(), frames, window), hop);
  const Tensor envelope =
      overlapped(broadcast_to(map(squared_magnitude, window), {1, count, length}), hop);
  const auto middle = [&](const Tensor& x) {
    return sliced(x, 1, length / 2, x.shape[1] - 2 * (length / 2));
  };
  const auto divide = [](X x, X weight) {
    if (!(weight.value() > 1e-6)) reject("the windows must add up to more than zero everywhere");
    return x / weight;
  };
  return map(divide, middle(signal), middle(envelope));
}

void draw_istft(Draw& d) {
  const int64_t length = d.integer(2, 6);
  d.shaped_operand({d.integer(1, 2), length / 2 + 1, d.integer(2, 3)}, Domain::kAny);
  d.shaped_operand({length}, Domain::kPositive);
  d.set("hop_length", d.integer(1, length));
  d.set("normalized", d.chance(0.5));
}

}  // namespace

std::vector<Op> fourier_ops() {
  using enum Form;
  std::vector<Op> ops;
  for (const auto& [suffix, count] : {std::pair("", 1), {"2", 2}, {"n", 0}}) {
    for (const auto& [name, transform] : {std::pair("fft", Transform{kComplexToComplex, false}),
                                          {"ifft", {kComplexToComplex, true}},
                                          {"rfft", {kRealToHalf, false}},
                                          {"irfft", {kHalfToReal, true}},
                                          {"hfft", {kHalfToReal, false}},
                                          {"ihfft", {kRealToHalf, true}}})
      ops.push_back(transform_op(std::string(name) + suffix, count, transform));
  }
  const AttributeSpec hop = integer("hop_length", 1);
  ops.insert(ops.end(),
             {shift("fftshift", 1),
              shift("ifftshift", -1),
              {.name = "stft",
               .operands = {{"input"}, {"window"}},
               .attributes = {hop, flag("center"), flag("normalized"), flag("onesided", true)},
               .traits = kGivesComplex,
               .draw = draw_stft,
               .forward = stft},
              real_valued({.name = "istft",
                           .operands = {{"input"}, {"window"}},
                           .attributes = {hop, flag("normalized")},
                           .traits = kNeedsComplex,
                           .draw = draw_istft,
                           .forward = istft})});
  return ops;
}

}  // namespace gradfuzz
