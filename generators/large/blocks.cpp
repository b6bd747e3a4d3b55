#include "generators/large/blocks.h"

#include <array>
#include <cmath>

#include "generators/large/sizes.h"
#include "generators/program/queries.h"
#include "generators/values/values.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/directions.h"

namespace gradfuzz {
namespace {

constexpr double kEpsilon = 0x1p-17;

class Blocks {
 public:
  Blocks(Builder& b, int64_t budget) : b_(b), dice_(b.dice), budget_(budget) {}

  /// Two norms whose scales and shifts are chunks of one parameter, as in a diffusion transformer.
  void modulated_norms() {
    const int64_t width = draw_layer_size(std::min<int64_t>(budget_ / 64, 1024), dice_);
    const int64_t batch = dice_.one_of({1, 1, 2, 4});
    ValueId x = activations({batch, draw_length(budget_ / width / batch, dice_), width});
    const ValueId table = weight({dice_.chance(0.5) ? batch : 1, 1, 4 * width}, 16);
    const ValueIds chunks = split(table, width);
    for (const size_t first : {0, 2}) {
      const ValueId scale = b_.glue("add_scalar", {chunks[first]}, {{"other", 1.0}});
      ValueId y = b_.glue("add", {b_.glue("mul", {normed(x, false), scale}), chunks[first + 1]});
      if (dice_.chance(0.4)) y = activated(y);
      x = dice_.chance(0.5) ? residual(y, x) : y;
    }
  }

  void attention() {
    const int64_t head = budget_ >= 16'384 ? dice_.one_of({64, 64, 128, 32, 80}) : 16;
    const int64_t batch = dice_.one_of({1, 1, 2});
    const int64_t heads = dice_.one_of({1, 2, 2, 3});
    const int64_t room = budget_ / (batch * heads);
    const bool is_self = dice_.chance(0.6);
    const auto side =
        std::min(static_cast<int64_t>(std::sqrt(static_cast<double>(room) / 2)), room / head);
    const int64_t queries = is_self ? draw_length(side, dice_) : dice_.one_of({1, 7, 33});
    const int64_t keys = is_self ? queries : draw_length(room / head, dice_);
    const auto operand = [&](int64_t length) {
      // A projection gives the heads of one position side by side.
      return dice_.chance(0.5) ? activations({batch, heads, length, head})
                               : b_.glue("transpose", {activations({batch, length, heads, head})},
                                         {{"dim0", int64_t{1}}, {"dim1", int64_t{2}}});
    };
    const ValueId q = operand(queries);
    const ValueId k = is_self && dice_.chance(0.2) ? q : operand(keys);
    const ValueId v = dice_.chance(0.15) ? k : operand(keys);
    const auto kind =
        dice_.one_of<std::string_view>({"plain", "causal", "mask", "padding", "bias"});
    const Shape masked = kind == "padding" ? Shape{batch, 1, 1, keys} : Shape{queries, keys};
    const ValueId mask =
        kind == "mask" || kind == "padding" ? whole(DType::kBool, masked, 4) : kAbsent;
    const ValueId bias = kind == "bias" ? activations({heads, queries, keys}) : kAbsent;
    const ValueId y = dice_.chance(0.65) || kind == "causal"
                          ? b_.glue("scaled_dot_product_attention", {q, k, v, bias, mask},
                                    {{"is_causal", kind == "causal"}})
                          : spelt_out_attention({q, k, v}, bias, mask);
    if (dice_.chance(0.5)) return;
    const ValueId merged = b_.glue("transpose", {y}, {{"dim0", int64_t{1}}, {"dim1", int64_t{2}}});
    b_.glue("reshape", {merged}, {{"shape", Ints{batch, queries, heads * head}}});
  }

  void gated_mlp() {
    const int64_t width = dice_.one_of({8, 16, 24, 32});
    const int64_t hidden = width * dice_.one_of({2, 3, 4});
    const ValueId x = activations({draw_length(budget_ / (2 * hidden), dice_), width});
    repeated(x, [&](ValueId input) {
      const ValueId y = normed(input, true);
      const ValueIds halves = dice_.chance(0.5)
                                  ? split(projected(y, 2 * hidden), hidden)
                                  : ValueIds{projected(y, hidden), projected(y, hidden)};
      return residual(projected(b_.glue("mul", {activated(halves[0]), halves[1]}), width), input);
    });
  }

  void convolution() {
    const int64_t axes = dice_.chance(0.75) ? 2 : 3;
    const std::string suffix = axes == 2 ? "2d" : "3d";
    const int64_t channels = dice_.one_of({3, 8, 8, 16, 32, 64});
    const int64_t groups = channels == 3 ? 1 : dice_.one_of<int64_t>({1, 1, 2, channels});
    const int64_t filters = groups > 2 ? groups : dice_.one_of({8, 16, 24, 32});
    const int64_t kernel = dice_.one_of({1, 3, 3});
    const int64_t taps = axes == 2 ? kernel * kernel : kernel * kernel * kernel;
    Shape shape{dice_.one_of({1, 2, 4}), channels};
    const int64_t pixels = budget_ / (shape[0] * std::max(channels * taps, filters));
    int64_t side = 4;
    while ((side + 1) * (side + 1) * (axes == 2 ? 1 : side + 1) <= pixels) ++side;
    while (std::ssize(shape) < 2 + axes) shape.push_back(side - dice_.integer(0, side / 8));
    Shape filter{filters, channels / groups};
    filter.resize(2 + axes, kernel);
    const ValueId x = activations(shape);
    const ValueId w = weight(filter, taps * channels / groups);
    ValueId y = b_.glue("conv" + suffix, {x, w, optional({filters})},
                        {{"padding", Ints(axes, kernel / 2)}, {"groups", groups}});
    const ValueId scale = optional({filters});
    const ValueId shift = optional({filters});
    y = dice_.chance(0.6)
            ? b_.glue("batch_norm", {y, kAbsent, kAbsent, scale, shift}, {{"eps", kEpsilon}})
            : b_.glue("group_norm", {y, scale, shift},
                      {{"num_groups", int64_t{4}}, {"eps", kEpsilon}});
    y = activated(filters == channels && dice_.chance(0.5) ? residual(y, x) : y);
    if (dice_.chance(0.25)) {
      b_.glue("adaptive_avg_pool" + suffix, {y});
    } else {
      const std::string pool = dice_.one_of({"max_pool", "avg_pool"});
      b_.glue(pool + suffix, {y},
              {{"kernel_size", Ints(axes, dice_.integer(2, 3))}, {"stride", Ints(axes, 2)}});
    }
  }

  void language_model() {
    const int64_t width = dice_.one_of({8, 16, 32});
    const int64_t words = budget_ >= 50'257 * width ? dice_.one_of({50'257, 50'257, 32'000})
                                                    : draw_length(budget_ / 64, dice_);
    const int64_t tokens = budget_ / words < 32 ? std::max<int64_t>(budget_ / words, 2)
                                                : draw_length(budget_ / words, dice_);
    const ValueId table = weight({words, width}, width);
    const ValueId y =
        normed(b_.glue("embedding", {table, whole(DType::kI64, {tokens}, words)}), true);
    const ValueId logits =
        dice_.chance(0.6) ? b_.glue("linear", {y, table, kAbsent}) : projected(y, words);
    const ValueId targets = whole(DType::kI64, {tokens}, words);
    const std::string reduction = dice_.one_of({"mean", "mean", "sum", "none"});
    const double smoothing = dice_.one_of({0.0, 0.0, 0.125});
    b_.glue("cross_entropy", {logits, targets, kAbsent},
            {{"reduction", reduction},
             {"label_smoothing", smoothing},
             {"ignore_index", dice_.one_of<int64_t>({-100, 0})}});
  }

 private:
  ValueId input(const Shape& shape, const Recipe& recipe, bool differentiated) {
    const Layout layout = draw_layout(shape, b_.plan, dice_);
    return b_.input(from_recipe(DType::kF64, shape, recipe), differentiated, layout);
  }

  ValueId activations(const Shape& shape) { return input(shape, Recipe::ordinary(0), true); }

  /// Some are frozen.
  ValueId weight(const Shape& shape, int64_t fan_in) {
    const double reach = std::ldexp(2.0, -std::ilogb(static_cast<double>(fan_in)) / 2);
    return input(shape, {.low = -reach, .high = reach}, b_.visible().empty() || dice_.chance(0.85));
  }

  ValueId optional(const Shape& shape) {
    return dice_.chance(0.3) ? kAbsent
                             : input(shape, {.low = 0.5, .high = 1.5}, dice_.chance(0.85));
  }

  ValueId whole(DType dtype, const Shape& shape, int64_t bound) {
    const Recipe recipe{Recipe::Distribution::kWhole, 0, 0, static_cast<double>(bound)};
    return b_.input(from_recipe(dtype, shape, recipe), false);
  }

  ValueIds split(ValueId x, int64_t size) {
    Statement call = Statement::call(op_named("split"), {x}, {});
    call.attributes = {size, int64_t{-1}};
    return b_.add(std::move(call));
  }

  ValueId projected(ValueId x, int64_t features) {
    const int64_t width = b_.shape(x).back();
    const ValueId w = weight({features, width}, width);
    return b_.glue("linear", {x, w, dice_.chance(0.5) ? kAbsent : weight({features}, 16)});
  }

  ValueId normed(ValueId x, bool is_affine) {
    const Shape last{b_.shape(x).back()};
    const Builder::Attributes attributes{{"normalized_shape", last}, {"eps", kEpsilon}};
    const ValueId scale = is_affine ? optional(last) : kAbsent;
    if (dice_.chance(0.35)) return b_.glue("rms_norm", {x, scale}, attributes);
    return b_.glue("layer_norm", {x, scale, is_affine ? optional(last) : kAbsent}, attributes);
  }

  ValueId activated(ValueId x) {
    return b_.glue(dice_.one_of({"silu", "gelu", "relu", "sigmoid", "tanh", "hardswish", "mish"}),
                   {x});
  }

  ValueId residual(ValueId y, ValueId x) {
    const bool writes = b_.plan.mutation && b_.run().is_writable(y) && !b_.run().storage(y).saved;
    if (!writes) return b_.glue("add", {y, x});
    Statement write = Statement::call(op_named("add"), {y, x}, {});
    write.kind = Statement::Kind::kInPlace;
    b_.add(std::move(write));
    return y;
  }

  ValueId spelt_out_attention(const std::array<ValueId, 3>& operands, ValueId bias, ValueId mask) {
    const auto [q, k, v] = operands;
    const ValueId turned =
        b_.glue("transpose", {k}, {{"dim0", int64_t{-2}}, {"dim1", int64_t{-1}}});
    ValueId scores = b_.glue("mul_scalar", {b_.glue("matmul", {q, turned})}, {{"other", 0.125}});
    if (bias != kAbsent) scores = b_.glue("add", {scores, bias});
    if (mask != kAbsent)
      scores =
          b_.glue("masked_fill", {scores, b_.glue("logical_not", {mask})}, {{"value", -8192.0}});
    return b_.glue("matmul", {b_.glue("softmax", {scores}, {{"dim", int64_t{-1}}}), v});
  }

  /// Once, or in a loop that shares its weights.
  void repeated(ValueId x, const std::function<ValueId(ValueId)>& layer) {
    if (!b_.plan.allows(Construct::kFor) || dice_.chance(0.7)) {
      layer(x);
      return;
    }
    Statement loop{
        .kind = Statement::Kind::kFor, .operands = {x}, .results = {b_.fresh('v')}, .trips = 2};
    loop.checkpointed =
        !b_.plan.mutation && b_.plan.allows(Construct::kCheckpoint) && dice_.chance(0.5);
    loop.blocks.push_back(
        b_.block(loop, [&](const Block& body) { return ValueIds{layer(body.parameters[1])}; }));
    b_.add(std::move(loop));
  }

  Builder& b_;
  Dice& dice_;
  int64_t budget_;
};

}  // namespace

std::optional<Case> draw_block(const Policy& policy, int64_t budget, Dice& dice) try {
  Policy straight = policy;
  straight.statements = 3;
  const Plan plan(straight, dice, dice);
  Builder b(plan, dice);
  Blocks blocks(b, budget);
  (blocks.*dice.one_of({&Blocks::modulated_norms, &Blocks::attention, &Blocks::gated_mlp,
                        &Blocks::convolution, &Blocks::language_model}))();
  Case& c = b.finish();
  add_queries(b, c);
  std::erase_if(c.queries, [](const Query& query) { return query.kind == Query::Kind::kUpdate; });
  fit_directions(c);
  return is_within(Trace(c).run().extent(), budget) ? std::optional(c) : std::nullopt;
} catch (const InvalidCase&) {
  return std::nullopt;
}

}  // namespace gradfuzz
