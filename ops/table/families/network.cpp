// Whole modules that frameworks have as one function.
#include <algorithm>

#include "ops/table/families/composing.h"
#include "ops/table/families/losses.h"
#include "ops/table/families/sliding.h"
#include "ops/table/families/steps.h"

namespace gradfuzz {
namespace {

constexpr Domain kAny = Domain::kAny;
/// An engine goes through the steps one by one, and each costs as much as so many products.
constexpr double kProductsPerStep = 20'000;

struct Recurrence {
  const char* cell;
  int64_t gates;
  /// The hidden state, and for an LSTM its memory.
  size_t states;
};

Tensor row_of(const Tensor& x, int64_t row) {
  return reshaped(sliced(x, 0, row, 1), {x.shape.begin() + 1, x.shape.end()});
}

/// One direction of one layer. It leaves the last states in `states`.
Tensor scan(const Recurrence& kind, const Tensor& input, std::vector<Tensor>& states,
            const std::vector<const Tensor*>& weights, bool backward) {
  const int64_t steps = Hollow::is_on() ? 1 : input.shape[0];
  std::vector<Tensor> outputs(steps);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t time = backward ? steps - 1 - step : step;
    const Tensor x = row_of(input, time);
    std::vector<const Tensor*> operands{&x};
    for (const Tensor& state : states) operands.push_back(&state);
    operands.insert(operands.end(), weights.begin(), weights.end());
    states = results_of(kind.cell, operands).tensors;
    outputs[time] = states[0];
  }
  if (!Hollow::is_on()) return result_of("stack", outputs);
  Hollow::current().products += kProductsPerStep * static_cast<double>(input.shape[0]);
  return hollow_sums({input.shape[0], input.shape[1], states[0].shape[1]},
                     input.shape[2] + states[0].shape[1]);
}

Results recur(C c, const Recurrence& kind) {
  expect_rank(c[0], "input", 3, 3);
  if (c[0].size() == 0) reject("the input must not be empty");
  const int64_t directions = c.flag("bidirectional") ? 2 : 1;
  const int64_t scans = c.at_least("num_layers", 1) * directions;
  const size_t each = c.flag("has_biases") ? 4 : 2;
  if (c.count() != 1 + kind.states + each * scans)
    reject("it needs {} weights and biases", each * scans);
  for (size_t k = 1; k <= kind.states; ++k) {
    expect_rank(c[k], "a state", 3, 3);
    expect_shape(c[k], "a state", {scans, c[1].shape[1], c[1].shape[2]});
  }
  const auto time_first = [&](const Tensor& x) {
    return c.flag("batch_first") ? permuted(x, {1, 0, 2}) : x;
  };
  Tensor input = time_first(c[0]);
  std::vector<std::vector<Tensor>> last(kind.states);
  std::vector<Tensor> sides;
  for (int64_t at = 0; at < scans; ++at) {
    std::vector<Tensor> states;
    std::vector<const Tensor*> weights;
    for (size_t k = 1; k <= kind.states; ++k) states.push_back(row_of(c[k], at));
    for (size_t k = 0; k < each; ++k) weights.push_back(&c[1 + kind.states + at * each + k]);
    sides.push_back(scan(kind, input, states, weights, !sides.empty()));
    for (size_t k = 0; k < kind.states; ++k) last[k].push_back(states[k]);
    if (std::ssize(sides) == directions)
      input = result_of("cat", std::exchange(sides, {}), {{"dim", int64_t{2}}});
  }
  Results results = time_first(input);
  for (const std::vector<Tensor>& states : last)
    results.tensors.push_back(result_of("stack", states));
  return results;
}

void draw_recurrent(Draw& d, const Recurrence& kind) {
  const int64_t layers = d.chance(0.3) ? 2 : 1;
  const int64_t directions = d.chance(0.3) ? 2 : 1;
  const bool has_biases = d.chance(0.6);
  const bool batch_first = d.chance(0.4);
  const Shape input{d.integer(1, 3), d.integer(1, 2), d.integer(1, 2)};
  const int64_t size = d.integer(1, 2);
  d.shaped_operand(input, kAny);
  for (size_t k = 0; k < kind.states; ++k)
    d.shaped_operand({layers * directions, input[batch_first ? 0 : 1], size}, kAny);
  for (int64_t at = 0; at < layers * directions; ++at) {
    d.shaped_operand({kind.gates * size, at < directions ? input[2] : directions * size}, kAny);
    d.shaped_operand({kind.gates * size, size}, kAny);
    for (int bias = 0; has_biases && bias < 2; ++bias) d.shaped_operand({kind.gates * size}, kAny);
  }
  d.set("has_biases", has_biases);
  d.set("num_layers", layers);
  d.set("bidirectional", directions == 2);
  d.set("batch_first", batch_first);
}

Op recurrent(const char* name, Recurrence kind) {
  std::vector<OperandSpec> operands{{"input"}, {"hx"}, {"params"}};
  if (kind.states == 2) operands.insert(operands.begin() + 2, {"cx"});
  return {.name = name,
          .operands = std::move(operands),
          .attributes = {flag("has_biases"), integer("num_layers", 1), flag("bidirectional"),
                         flag("batch_first")},
          .traits = kVariadic | kComposite,
          .draw = [kind](Draw& d) { draw_recurrent(d, kind); },
          .forward = [kind](C c) { return recur(c, kind); }};
}

/// Sequences are [length, batch, width].
Tensor multi_head_attention(C c) {
  for (size_t i = 0; i < 3; ++i) expect_rank(c[i], "a sequence", 3, 3);
  const Shape& query = c[0].shape;
  const int64_t width = query[2];
  const int64_t heads = c.at_least("num_heads", 1);
  if (width % heads != 0) reject("{} heads do not divide a width of {}", heads, width);
  expect_shape(c[3], "in_proj_weight", {3 * width, width});
  expect_shape(c[4], "out_proj_weight", {width, width});
  if (c.has(5)) expect_shape(c[5], "in_proj_bias", {3 * width});
  std::vector<Tensor> split;
  for (int64_t i = 0; i < 3; ++i) {
    std::vector<Tensor> operands{c[i], sliced(c[3], 0, i * width, width)};
    if (c.has(5)) operands.push_back(sliced(c[5], 0, i * width, width));
    const Tensor projected = result_of("linear", operands);
    split.push_back(permuted(
        reshaped(projected, {c[i].shape[0], c[i].shape[1], heads, width / heads}), {1, 2, 0, 3}));
  }
  const Tensor mixed =
      reshaped(permuted(result_of("scaled_dot_product_attention", split), {2, 0, 1, 3}), query);
  return std::move(results_of("linear", {&mixed, &c[4], optional(c, 6)}).tensors[0]);
}

void draw_multi_head_attention(Draw& d) {
  const int64_t heads = d.integer(1, 2);
  const int64_t width = heads * d.integer(1, 2);
  const int64_t batch = d.integer(1, 2);
  const int64_t keys = d.integer(1, 3);
  for (const int64_t length : {d.chance(0.5) ? keys : d.integer(1, 3), keys, keys})
    d.shaped_operand({length, batch, width}, kAny);
  d.shaped_operand({3 * width, width}, kAny);
  d.shaped_operand({width, width}, kAny);
  d.optional_operand({3 * width});
  d.optional_operand({width});
  d.set("num_heads", heads);
  d.set("need_weights", d.chance(0.5));
}

Results linear_cross_entropy(C c) {
  expect_rank(c[0], "input", 2, 2);
  const Results logits = results_of("linear", {&c[0], &c[1], optional(c, 3)});
  return results_of(
      "cross_entropy", {logits.tensors.data(), &c[2]},
      {{"reduction", c.choice("reduction")}, {"label_smoothing", c.real("label_smoothing")}});
}

void draw_linear_cross_entropy(Draw& d) {
  const Shape input = d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  const int64_t classes = d.integer(2, 4);
  d.shaped_operand({classes, input[1]}, kAny);
  d.indices({input[0]}, d.repeating(input[0], classes));
  d.optional_operand({classes});
  d.set("label_smoothing", d.one_of({0.0, 0.0, 0.125}));
}

Tensor triplet_with_distance(C c) {
  return result_of("triplet_margin_loss", operands_of(c),
                   {{"margin", c.real("margin")},
                    {"eps", 1e-6},
                    {"swap", c.flag("swap")},
                    {"reduction", c.choice("reduction")}});
}

void draw_triplet_with_distance(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  for (int other = 0; other < 2; ++other) d.shaped_operand(shape, kAny);
  d.set("margin", d.one_of({1.0, 0.5, 3.0}));
  d.set("swap", d.chance(0.4));
}

/// Where the windows of one channel start along one axis, by its sample.
Ints fractional_starts(X sample, int64_t room, int64_t count) {
  if (!(sample.value() > 0 && sample.value() < 1)) reject("a sample must lie between 0 and 1");
  Ints starts(count, room);
  for (int64_t i = 0; i + 1 < count; ++i) {
    const Scalar stride = Scalar(static_cast<double>(room)) / static_cast<double>(count - 1);
    const double first = rounded_down(sample * stride).value();
    starts[i] = static_cast<int64_t>(
        rounded_down((sample + static_cast<double>(i)) * stride).value() - first);
  }
  return starts;
}

Tensor fractional_max_pool(C c, int64_t axes) {
  const int64_t area = channel_area(c[0], axes);
  const Shape sizes = spatial(c[0].shape);
  const Ints kernel = per_axis(c, "kernel_size", axes, 1);
  const Ints counts = per_axis(c, "output_size", axes, 1);
  expect_shape(c[1], "samples", {c[0].shape[0], c[0].shape[1], axes});
  for (int64_t k = 0; k < axes; ++k) {
    if (counts[k] + kernel[k] > sizes[k]) reject("the windows do not fit axis {}", k + 2);
  }
  Tensor result(batch_of(c[0].shape[0], c[0].shape[1], counts));
  if (Hollow::is_on()) return hollow_sums(result.shape, element_count(kernel));
  const Shape strides = row_major_strides(sizes);
  const int64_t windows = element_count(counts);
  for (int64_t at = 0; at < result.size(); ++at) {
    const int64_t channel = at / windows;
    const Shape window = unravel(at % windows, counts);
    int64_t start = channel * area;
    for (int64_t k = 0; k < axes; ++k) {
      // With two axes, PyTorch takes the samples in the opposite order.
      const Scalar& sample = c[1].data[channel * axes + (axes == 2 ? 1 - k : k)];
      start += strides[k] * fractional_starts(sample, sizes[k] - kernel[k], counts[k])[window[k]];
    }
    result.data[at] = maximum(strided(c[0], kernel, strides, start).data);
  }
  return result;
}

Op fractional_pooling(const char* name, int64_t axes) {
  return {.name = name,
          .operands = {{"input"}, {"samples", Role::kConstant}},
          .attributes = {integers("kernel_size", Ints(axes, 1)),
                         integers("output_size", Ints(axes, 1))},
          .draw =
              [axes](Draw& d) {
                Shape shape{d.integer(1, 4 - axes), d.integer(1, 2)};
                Ints kernel;
                Ints counts;
                for (int64_t k = 0; k < axes; ++k) {
                  kernel.push_back(d.integer(1, 2));
                  counts.push_back(d.integer(1, 5 - axes));
                  shape.push_back(kernel[k] + counts[k] + (axes == 2 ? d.integer(0, 1) : 0));
                }
                d.shaped_operand(shape, kAny);
                d.constant({shape[0], shape[1], axes}, Domain::kProbability);
                d.set("kernel_size", kernel);
                d.set("output_size", counts);
              },
          .forward = [axes](C c) { return fractional_max_pool(c, axes); }};
}

}  // namespace

std::vector<Op> network_ops() {
  return {
      recurrent("rnn_tanh", {"rnn_tanh_cell", 1, 1}),
      recurrent("rnn_relu", {"rnn_relu_cell", 1, 1}),
      recurrent("gru", {"gru_cell", 3, 1}),
      recurrent("lstm", {"lstm_cell", 4, 2}),
      {.name = "multi_head_attention_forward",
       .operands = {{"query"},
                    {"key"},
                    {"value"},
                    {"in_proj_weight"},
                    {"out_proj_weight"},
                    {"in_proj_bias", Role::kReal, true},
                    {"out_proj_bias", Role::kReal, true}},
       .attributes = {integer("num_heads", 1), flag("need_weights")},
       .traits = kComposite | kSums,
       .draw = draw_multi_head_attention,
       .forward = multi_head_attention},
      with_reduction({.name = "linear_cross_entropy",
                      .operands = {{"input"},
                                   {"linear_weight"},
                                   {"target", Role::kIndex},
                                   {"linear_bias", Role::kReal, true}},
                      .attributes = {real("label_smoothing", 0)},
                      .traits = kComposite | kSums,
                      .draw = draw_linear_cross_entropy,
                      .forward = linear_cross_entropy}),
      with_reduction({.name = "triplet_margin_with_distance_loss",
                      .operands = {{"anchor"}, {"positive"}, {"negative"}},
                      .attributes = {real("margin", 1), flag("swap")},
                      .traits = kComposite | kSums,
                      .draw = draw_triplet_with_distance,
                      .forward = triplet_with_distance}),
      fractional_pooling("fractional_max_pool2d", 2),
      fractional_pooling("fractional_max_pool3d", 3),
  };
}

}  // namespace gradfuzz
