#include <algorithm>
#include <array>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

void expect_filled(const Tensor& tensor, const char* role, int64_t rank) {
  expect_rank(tensor, role, rank, rank);
  if (tensor.size() == 0) reject("{} must not be empty", role);
}

/// One of the rows along the last axis.
Scalars row(const Tensor& x, int64_t index) {
  return Scalars(x.data).subspan(index * x.shape.back(), x.shape.back());
}

Scalar dot(Scalars a, Scalars b) {
  Scalar total = a[0] * b[0];
  for (size_t i = 1; i < a.size(); ++i) total = total + a[i] * b[i];
  return total;
}

int64_t small_size(Draw& d) { return d.integer(1, 3); }

/// A matrix from the program, or a small one.
Shape draw_matrix(Draw& d) {
  if (d.chance(0.4)) return d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  Shape shape{small_size(d), small_size(d)};
  d.shaped_operand(shape, Domain::kAny);
  return shape;
}

/// What is added to the logits. A query that may attend to nothing has no defined result.
Tensor attention_bias(const Call& c, const Shape& shape) {
  if (std::ranges::count(std::array{c.has(3), c.has(4), c.flag("is_causal")}, true) > 1) {
    reject("only one of bias, mask and is_causal may be given");
  }
  if (c.has(3)) return broadcast_to(c[3], shape);
  if (c.has(4)) {
    return map([](X attends) { return Scalar(attends.value() != 0 ? 0.0 : -INFINITY); },
               broadcast_to(c[4], shape));
  }
  Tensor bias(shape);
  for (int64_t at = 0; c.flag("is_causal") && at < std::ssize(bias.data); ++at) {
    if (at % shape[3] > at / shape[3] % shape[2]) bias.data[at] = -INFINITY;
  }
  return bias;
}

Tensor attention(const Call& c) {
  expect_filled(c[0], "query", 4);
  expect_filled(c[1], "key", 4);
  expect_filled(c[2], "value", 4);
  const Shape& q = c[0].shape;
  const int64_t keys = c[1].shape[2];
  const int64_t width = c[2].shape[3];
  expect_shape(c[1], "key", {q[0], q[1], keys, q[3]});
  expect_shape(c[2], "value", {q[0], q[1], keys, width});
  const Scalar scale =
      c.real("scale") != 0 ? c.real("scale") : reciprocal(sqrt(Scalar(static_cast<double>(q[3]))));
  const Tensor bias = attention_bias(c, {q[0], q[1], q[2], keys});
  const Tensor columns = permuted(c[2], {0, 1, 3, 2});
  Tensor result({q[0], q[1], q[2], width});
  if (Hollow::is_on()) {
    hollow_sums(bias.shape, q[3]);
    return hollow_sums(result.shape, keys);
  }
  std::vector<Scalar> shares(keys);
  for (int64_t query = 0; query < q[0] * q[1] * q[2]; ++query) {
    const int64_t head = query / q[2];
    for (int64_t k = 0; k < keys; ++k) {
      shares[k] = dot(row(c[0], query), row(c[1], head * keys + k)) * scale + row(bias, query)[k];
    }
    const double shift = exp_shift(shares);
    for (Scalar& share : shares) share = exp(share - shift);
    const Scalar inverse = reciprocal(sum(shares));
    for (int64_t k = 0; k < width; ++k) {
      result.data[query * width + k] = dot(shares, row(columns, head * width + k)) * inverse;
    }
  }
  return result;
}

void draw_attention(Draw& d) {
  const Shape q{d.integer(1, 2), d.integer(1, 2), small_size(d), small_size(d)};
  const auto kind =
      d.one_of<std::string_view>({"plain", "plain", "bias", "bias", "mask", "causal"});
  const int64_t keys = kind == "mask" ? d.integer(3, 5) : d.chance(0.4) ? q[2] : d.integer(1, 4);
  d.shaped_operand(q, Domain::kAny);
  d.shaped_operand({q[0], q[1], keys, q[3]}, Domain::kAny);
  // Fused kernels want values as wide as the keys.
  d.shaped_operand({q[0], q[1], keys, d.chance(0.5) ? q[3] : small_size(d)}, Domain::kAny);
  const Shape logits{q[0], q[1], q[2], keys};
  if (kind == "bias") {
    d.broadcast_operand(logits, Domain::kLogits, false);
  } else {
    d.absent();
  }
  if (kind == "mask") {
    d.mask(logits);
  } else {
    d.absent();
  }
  d.set("is_causal", kind == "causal");
  d.set("scale", d.one_of({0.0, 0.0, 0.0, 1.0, 0.5, 2.0, -0.5}));
}

Tensor embedding(const Call& c) {
  expect_filled(c[0], "weight", 2);
  Shape shape = c[1].shape;
  shape.push_back(c[0].shape[1]);
  Tensor result(shape);
  expect_indices(c[1], c[0].shape[0]);
  auto next = result.data.begin();
  for (const Scalar& index : c[1].data) {
    next = std::ranges::copy(row(c[0], index_below(index, c[0].shape[0])), next).out;
  }
  return result;
}

void draw_embedding(Draw& d) {
  const int64_t words = draw_matrix(d)[0];
  Shape shape(d.integer(0, 2));
  for (int64_t& size : shape) size = d.chance(0.03) ? 0 : small_size(d);
  d.indices(shape, d.repeating(element_count(shape), words));
}

Tensor embedding_bag(const Call& c) {
  expect_filled(c[1], "indices", 2);
  const std::string& mode = c.choice("mode");
  Tensor rows = embedding(c);
  if (c.has(2)) {
    if (mode != "sum") reject("per_sample_weights are only for a sum");
    expect_shape(c[2], "per_sample_weights", c[1].shape);
    rows = map(std::multiplies(), rows, reshaped(c[2], {c[1].shape[0], c[1].shape[1], 1}));
  }
  return reduce(rows, {1}, false, [&](Scalars bag) {
    if (mode == "max") return maximum(bag);
    return mode == "sum" ? sum(bag) : mean(bag);
  });
}

void draw_embedding_bag(Draw& d) {
  const int64_t words = draw_matrix(d)[0];
  const Shape shape{small_size(d), d.integer(1, 4)};
  d.indices(shape, d.repeating(element_count(shape), words));
  const std::string mode = d.one_of({"sum", "sum", "mean", "max"});
  d.set("mode", mode);
  if (mode == "sum") {
    d.optional_operand(shape);
  } else {
    d.absent();
  }
}

Tensor bilinear(const Call& c) {
  expect_filled(c[0], "input1", 2);
  expect_filled(c[2], "weight", 3);
  const Shape& w = c[2].shape;
  const int64_t batch = c[0].shape[0];
  expect_shape(c[0], "input1", {batch, w[1]});
  expect_shape(c[1], "input2", {batch, w[2]});
  if (c.has(3)) expect_shape(c[3], "bias", {w[0]});
  if (Hollow::is_on()) return hollow_sums({batch, w[0]}, w[1] * w[2]);
  Tensor result({batch, w[0]});
  for (int64_t at = 0; at < result.size(); ++at) {
    const int64_t sample = at / w[0];
    Scalar total = c.has(3) ? c[3].data[at % w[0]] : 0.0;
    for (int64_t k = 0; k < w[1]; ++k) {
      total =
          total + row(c[0], sample)[k] * dot(row(c[2], at % w[0] * w[1] + k), row(c[1], sample));
    }
    result.data[at] = total;
  }
  return result;
}

void draw_bilinear(Draw& d) {
  const Shape first = draw_matrix(d);
  const Shape weight{small_size(d), first[1], small_size(d)};
  d.shaped_operand({first[0], weight[2]}, Domain::kAny);
  d.shaped_operand(weight, Domain::kAny);
  d.optional_operand({weight[0]});
}

/// What the input and the hidden state each give to a cell's gates.
struct Gates {
  std::vector<Tensor> input, hidden;

  /// The last four operands are the two weights and the two biases.
  Gates(const Call& c, int64_t count) {
    expect_filled(c[0], "input", 2);
    expect_filled(c[1], "hx", 2);
    expect_shape(c[1], "hx", {c[0].shape[0], c[1].shape[1]});
    if (c.has(c.count() - 2) != c.has(c.count() - 1)) reject("b_ih and b_hh come together");
    input = projected(c, 0, count);
    hidden = projected(c, 1, count);
  }

  Tensor both(size_t gate, Scalar (*activation)(X)) const {
    return map([&](X a, X b) { return activation(a + b); }, input[gate], hidden[gate]);
  }

 private:
  static std::vector<Tensor> projected(const Call& c, size_t side, int64_t count) {
    const int64_t size = c[1].shape[1];
    const Tensor& weight = c[c.count() - 4 + side];
    const size_t bias = c.count() - 2 + side;
    expect_shape(weight, side == 0 ? "w_ih" : "w_hh", {count * size, c[side].shape[1]});
    if (c.has(bias)) expect_shape(c[bias], side == 0 ? "b_ih" : "b_hh", {count * size});
    std::vector<Tensor> gates(count, Tensor(c[1].shape));
    if (Hollow::is_on()) hollow_sums({c[1].shape[0], count * size}, c[side].shape[1]);
    for (int64_t unit = 0; unit < count * size && !Hollow::is_on(); ++unit) {
      for (int64_t sample = 0; sample < c[1].shape[0]; ++sample) {
        const Scalar product = dot(row(c[side], sample), row(weight, unit));
        gates[unit / size].data[sample * size + unit % size] =
            c.has(bias) ? product + c[bias].data[unit] : product;
      }
    }
    return gates;
  }
};

Results tanh_cell(const Call& c) { return Gates(c, 1).both(0, tanh); }

Results relu_cell(const Call& c) {
  return Gates(c, 1).both(0, [](X x) { return join(x, 0, zero, std::identity()); });
}

Results gru_cell(const Call& c) {
  const Gates gates(c, 3);
  const auto step = [](X state, X reset, X update, X from_input, X from_state) {
    const Scalar fresh = tanh(from_input + reset * from_state);
    return (state - fresh) * update + fresh;
  };
  const Tensor reset = gates.both(0, sigmoid);
  return map(step, c[1], reset, gates.both(1, sigmoid), gates.input[2], gates.hidden[2]);
}

Results lstm_cell(const Call& c) {
  const Gates gates(c, 4);
  expect_shape(c[2], "cx", c[1].shape);
  const Tensor admitted = gates.both(0, sigmoid);
  const Tensor kept = gates.both(1, sigmoid);
  Tensor memory = map([](X keep, X old, X admit, X fresh) { return keep * old + admit * fresh; },
                      kept, c[2], admitted, gates.both(2, tanh));
  Results results =
      map([](X shown, X x) { return shown * tanh(x); }, gates.both(3, sigmoid), memory);
  results.tensors.push_back(std::move(memory));
  return results;
}

Op cell(const char* name, int64_t gates, bool has_memory, Results (*forward)(const Call&)) {
  std::vector<OperandSpec> operands{{"input"},
                                    {"hx"},
                                    {"w_ih"},
                                    {"w_hh"},
                                    {"b_ih", Role::kReal, true},
                                    {"b_hh", Role::kReal, true}};
  if (has_memory) operands.insert(operands.begin() + 2, {"cx"});
  const auto draw = [=](Draw& d) {
    const Shape input = draw_matrix(d);
    const int64_t size = d.integer(1, gates == 1 ? 3 : 2);
    d.shaped_operand({input[0], size}, Domain::kAny);
    if (has_memory) d.shaped_operand({input[0], size}, Domain::kAny);
    d.shaped_operand({gates * size, input[1]}, Domain::kAny);
    d.shaped_operand({gates * size, size}, Domain::kAny);
    if (d.chance(0.6)) {
      d.shaped_operand({gates * size}, Domain::kAny);
      d.shaped_operand({gates * size}, Domain::kAny);
    } else {
      d.absent();
      d.absent();
    }
  };
  return {.name = name,
          .operands = std::move(operands),
          .traits = kComposite,
          .draw = draw,
          .forward = forward};
}

}  // namespace

std::vector<Op> layer_ops() {
  const OperandSpec bias{"bias", Role::kReal, true};
  const OperandSpec indices{"indices", Role::kIndex};
  return {
      {.name = "scaled_dot_product_attention",
       .operands = {{"query"}, {"key"}, {"value"}, bias, {"mask", Role::kMask, true}},
       .attributes = {flag("is_causal"), real("scale", 0)},
       .draw = draw_attention,
       .forward = attention},
      {.name = "embedding",
       .operands = {{"weight"}, indices},
       .draw = draw_embedding,
       .forward = embedding},
      {.name = "embedding_bag",
       .operands = {{"weight"}, indices, {"per_sample_weights", Role::kReal, true}},
       .attributes = {choice("mode", {"sum", "mean", "max"})},
       .traits = kSums,
       .draw = draw_embedding_bag,
       .forward = embedding_bag},
      {.name = "bilinear",
       .operands = {{"input1"}, {"input2"}, {"weight"}, bias},
       .traits = kSums,
       .draw = draw_bilinear,
       .forward = bilinear},
      cell("rnn_tanh_cell", 1, false, tanh_cell),
      cell("rnn_relu_cell", 1, false, relu_cell),
      cell("gru_cell", 3, false, gru_cell),
      cell("lstm_cell", 4, true, lstm_cell),
  };
}

}  // namespace gradfuzz
