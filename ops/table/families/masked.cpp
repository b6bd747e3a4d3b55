// Ops that leave some elements out: `torch.masked` those where the mask is false, and the ops that
// skip NaN those where it is true. For these an engine puts NaN there first.
#include <algorithm>

#include "ops/table/families/composing.h"

namespace gradfuzz {
namespace {

constexpr OperandSpec kMask{"mask", Role::kMask};

/// With NaN for what is left out. No arithmetic sees it.
Tensor marked(C c, bool keeps) {
  if (c[0].size() == 0) reject("the input must not be empty");
  return map([&](X x, X mask) { return (mask.value() != 0) == keeps ? x : Scalar(NAN); }, c[0],
             broadcast_to(c[1], c[0].shape));
}

bool is_left_out(X x) { return std::isnan(x.value()); }

Tensor kept_of(Scalars lane) {
  Tensor kept;
  std::ranges::remove_copy_if(lane, std::back_inserter(kept.data), is_left_out);
  kept.shape = {std::ssize(kept.data)};
  return kept;
}

/// Most lanes must keep some elements, so they are long and few.
void draw_masked(Draw& d) {
  Shape shape(d.integer(1, 3));
  for (int64_t& size : shape) size = d.integer(1, 2);
  shape[d.axis("dim", shape)] = d.integer(4, 7);
  d.shaped_operand(shape, Domain::kAny);
  d.mask(shape);
}

/// Applies the op `plain` to what each lane keeps. `own` are attributes of both.
Op reduction(const char* name, bool keeps, const char* plain, unsigned traits = 0,
             const std::vector<AttributeSpec>& own = {}, void (*draw_own)(Draw&) = nullptr) {
  std::vector<AttributeSpec> attributes = own;
  attributes.insert(attributes.end(), {integer("dim"), flag("keepdim")});
  return {.name = name,
          .operands = {{"input"}, kMask},
          .attributes = std::move(attributes),
          .traits = traits,
          .draw =
              [draw_own](Draw& d) {
                draw_masked(d);
                d.set("keepdim", d.chance(0.4));
                if (draw_own != nullptr) draw_own(d);
              },
          .forward =
              [=](C c) {
                Settings settings;
                for (const AttributeSpec& spec : own)
                  settings.emplace_back(spec.name, c.attribute(spec.name));
                return reduce(marked(c, keeps), {c.axis("dim")}, c.flag("keepdim"),
                              [&](Scalars lane) {
                                return result_of(plain, {kept_of(lane)}, settings).data[0];
                              });
              }};
}

/// The same for an op that keeps the shape. What is left out gives zero.
Op lanewise(const char* name, const char* plain, const Settings& settings = {}) {
  return {.name = name,
          .operands = {{"input"}, kMask},
          .attributes = {integer("dim")},
          .draw = draw_masked,
          .forward = [=](C c) {
            return map_lanes(marked(c, true), {c.axis("dim")}, [&](Lane lane) {
              const Tensor kept = kept_of(lane);
              if (kept.data.empty()) reject("a lane keeps nothing");
              const Tensor results = result_of(plain, {kept}, settings);
              const Scalar* next = results.data.data();
              for (Scalar& x : lane) x = is_left_out(x) ? 0.0 : *next++;
            });
          }};
}

Tensor filled(C c, bool keeps, double value) {
  return map([&](X x) { return is_left_out(x) ? value : x; }, marked(c, keeps));
}

Op cumulative(const char* name, const char* plain, double identity, unsigned traits) {
  return {.name = name,
          .operands = {{"input"}, kMask},
          .attributes = {integer("dim")},
          .traits = traits,
          .draw = draw_masked,
          .forward = [=](C c) {
            return result_of(plain, {filled(c, true, identity)}, {{"dim", c.axis("dim")}});
          }};
}

Tensor masked_logaddexp(C c) {
  expect_shape(c[2], "other", c[0].shape);
  const Tensor both = result_of("logaddexp", {c[0], c[2]});
  return map([](X x, X sum, X other) { return is_left_out(x) ? other : sum; }, marked(c, true),
             both, c[2]);
}

Tensor masked_select(C c) {
  if (Hollow::is_on()) reject("the shape of its result cannot depend on a recipe");
  return kept_of(marked(c, true).data);
}

void draw_any(Draw& d) { d.mask(d.operand({.non_empty = true})); }
void draw_correction(Draw& d) { d.set("correction", d.integer(0, 1)); }

}  // namespace

std::vector<Op> masked_ops() {
  const AttributeSpec correction = integer("correction", 1);
  return {
      reduction("masked_sum", true, "sum", kSums | kComplex),
      reduction("masked_prod", true, "prod", kMultiplies | kComplex),
      reduction("masked_mean", true, "mean", kComplex),
      reduction("masked_amax", true, "amax"),
      reduction("masked_amin", true, "amin"),
      reduction("masked_median", true, "median"),
      reduction("masked_logsumexp", true, "logsumexp"),
      reduction("masked_var", true, "var", 0, {correction}, draw_correction),
      reduction("masked_std", true, "std", 0, {correction}, draw_correction),
      reduction("masked_norm", true, "vector_norm", kSums, {real("ord", 2)},
                [](Draw& d) { d.set("ord", d.one_of({2.0, 2.0, 1.0, 3.0})); }),
      lanewise("masked_softmax", "softmax"),
      lanewise("masked_softmin", "softmin"),
      lanewise("masked_log_softmax", "log_softmax"),
      lanewise("masked_normalize", "normalize", {{"dim", int64_t{0}}, {"eps", 1e-12}}),
      cumulative("masked_cumsum", "cumsum", 0, kSums | kComplex),
      cumulative("masked_cumprod", "cumprod", 1, kMultiplies | kComplex),
      {.name = "masked_logaddexp",
       .operands = {{"input"}, kMask, {"other"}},
       .draw =
           [](Draw& d) {
             const Shape shape = d.operand({.non_empty = true});
             d.mask(shape);
             d.shaped_operand(shape, Domain::kAny);
           },
       .forward = masked_logaddexp},
      {.name = "masked_select",
       .operands = {{"input"}, kMask},
       .traits = kSelects | kComplex | kLinear,
       .draw = draw_any,
       .forward = masked_select},
      reduction("nansum", false, "sum", kSums),
      reduction("nanmean", false, "mean"),
      reduction("nanmedian", false, "median"),
      reduction("nanquantile", false, "quantile", 0, {real("q", 0.5)},
                [](Draw& d) { d.set("q", d.one_of({0.5, 0.25, 0.875, 0.0, 1.0})); }),
      {.name = "nan_to_num",
       .operands = {{"input"}, kMask},
       .attributes = {real("nan", 0)},
       .traits = kElementwise,
       .draw =
           [](Draw& d) {
             draw_any(d);
             d.set("nan", d.coefficient());
           },
       .forward = [](C c) { return filled(c, false, c.real("nan")); }},
  };
}

}  // namespace gradfuzz
