#include "generators/program/operands.h"

#include <algorithm>
#include <cmath>

#include "generators/values/values.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

bool has_shape_for(const Builder& b, ValueId id, const Want& want) {
  const Value& value = b.run().value(id);
  const int64_t rank = std::ssize(value.shape);
  return b.is_floating(id) && rank >= want.min_rank && rank <= want.max_rank &&
         !(want.non_empty && value.cells.empty());
}

bool suits(const Builder& b, ValueId id, const Want& want) {
  return has_shape_for(b, id, want) && b.is_inside(id, want.domain);
}

/// Brings a value into a domain, so that a deep program need not start again from an input.
ValueId repaired(Builder& b, ValueId id, Domain domain) {
  if (b.is_inside(id, domain)) return id;
  if (domain == Domain::kUnit)
    return b.vouch(b.glue("mul_scalar", {b.glue("sin", {id})}, {{"other", 0.5}}), domain);
  ValueId inside = b.glue("sigmoid", {id});
  if (domain == Domain::kAboveOne) inside = b.glue("add_scalar", {inside}, {{"other", 1.5}});
  return b.vouch(inside, domain);
}

/// Gives a value more axes or fewer, by reshaping it.
ValueId with_rank(Builder& b, ValueId id, const Want& want) {
  Shape shape = b.shape(id);
  while (std::ssize(shape) < want.min_rank)
    shape.insert(shape.begin() + b.dice.integer(0, std::ssize(shape)), 1);
  for (; std::ssize(shape) > want.max_rank; shape.pop_back()) shape.front() *= shape.back();
  return shape == b.shape(id) ? id : b.glue("reshape", {id}, {{"shape", shape}});
}

const Op& random_view(Dice& dice) {
  static const std::vector<const Op*> views = [] {
    std::vector<const Op*> found;
    for (const Op& op : op_table()) {
      if (op.is(kView)) found.push_back(&op);
    }
    return found;
  }();
  return dice.chance(0.4) ? op_named(dice.one_of({"slice", "select"})) : *dice.element(views);
}

}  // namespace

std::optional<ValueId> pick(Builder& b, const std::function<bool(ValueId)>& fits) {
  const ValueIds& visible = b.visible();
  const int64_t count = std::ssize(visible);
  if (count == 0) return std::nullopt;
  // Starting at the newest makes chains; starting anywhere makes fan-out and diamonds.
  const int64_t start =
      b.dice.chance(b.plan.chain ? 0.8 : 0.55) ? count - 1 : b.dice.integer(0, count - 1);
  const bool any = b.dice.chance(0.15);
  std::optional<ValueId> constant;
  for (int64_t back = 0; back < std::min<int64_t>(count, 40); ++back) {
    const ValueId id = visible[(start - back + count) % count];
    if (!fits(id)) continue;
    if (any || !b.is_floating(id) || b.run().is_tracked(id)) return id;
    constant = id;
  }
  return constant;
}

ValueId new_input(Builder& b, const Shape& shape, Domain domain) {
  Array values = draw_values(shape, domain, b.plan, b.dice);
  if (b.plan.has_complex() && !b.wants_real && b.dice.chance(0.88))
    values = with_imaginary_parts(std::move(values), domain, b.plan, b.dice);
  if (b.plan.special_values && b.dice.chance(0.25)) {
    // Two leaves that happen to hold equal values.
    const auto twin = pick(b, [&](ValueId id) {
      return b.shape(id) == shape && b.is_floating(id) && b.is_inside(id, domain);
    });
    if (twin && b.run().storage(*twin).frozen) values = b.run().array(*twin);
  }
  const bool differentiated = !b.dice.chance(b.plan.constants * (b.visible().empty() ? 0.4 : 1));
  return b.input(std::move(values), differentiated, draw_layout(shape, b.plan, b.dice));
}

ValueId real_value(Builder& b, const Want& want) {
  if (b.dice.chance(0.92)) {
    if (const auto id = pick(b, [&](ValueId other) { return suits(b, other, want); });
        id && b.dice.chance(0.9)) {
      return b.plan.casts() && b.dice.chance(0.4) ? b.cast(*id, b.plan.draw_type(b.dice)) : *id;
    }
    const auto near = pick(b, [&](ValueId other) { return suits(b, other, {.non_empty = true}); });
    if (near && b.dice.chance(0.7)) return repaired(b, with_rank(b, *near, want), want.domain);
  }
  return new_input(b, draw_shape(want, b.plan, b.dice), want.domain);
}

ValueId shaped_value(Builder& b, const Shape& shape, Domain domain) {
  const auto fits = [&](ValueId id) {
    return b.is_floating(id) && b.run().value(id).shape == shape && b.is_inside(id, domain);
  };
  const auto id = b.dice.chance(b.plan.statements == 1 ? 0.2 : 0.65) ? pick(b, fits) : std::nullopt;
  return id ? *id : new_input(b, shape, domain);
}

ValueId comparison_of(Builder& b, ValueId value) {
  value = b.cast(value, real_type(b.run().value(value).dtype));
  const std::vector<double> elements = b.run().array(value).data;
  const double center = elements.empty() ? 0 : b.dice.element(elements);
  const double offset = b.dice.one_of({-1.5, -0.5, 0.5, 1.5, 8.5, -8.5});
  const ValueId threshold =
      b.input(Array::filled(DType::kF64, {}, (std::round(center * 8) + offset * 3) / 8), false);
  return b.glue(b.dice.one_of({"gt", "lt", "ge", "le"}), {value, threshold});
}

ValueId in_context(Builder& b, ValueId id, Context context, bool has_structure) {
  const int64_t rank = std::ssize(b.shape(id));
  const Builder::Attributes axis = {{"dim", b.dice.integer(0, rank)}};
  if (context == Context::kThroughView) {
    ValueIds pair(2, b.glue("neg", {id}));
    const int64_t index = b.dice.chance(0.5) ? 0 : 1;
    pair[index] = id;
    return b.glue("select", {b.glue("stack", pair, axis)}, {axis[0], {"index", index}});
  }
  const ValueId base = b.glue("clone", {id});
  const int64_t dim = rank == 0 ? 0 : b.dice.integer(0, rank - 1);
  const auto part_of = [&](ValueId whole) {
    return b.glue(rank == 0 ? "unsqueeze" : "select", {whole}, {{"dim", dim}});
  };
  const ValueId part = part_of(base);
  const ValueId source = has_structure ? part_of(id) : b.input(b.run().array(part), true);
  Statement write = Statement::call(op_named("copy"), {part, source}, {});
  write.kind = Statement::Kind::kInPlace;
  b.add(std::move(write));
  return base;
}

ValueId write_target(Builder& b, const Want& want) {
  const bool risky = b.dice.chance(b.plan.risky_write);
  const auto fits = [&](ValueId id) {
    return b.run().is_writable(id) && b.run().storage(id).saved == risky && suits(b, id, want);
  };
  std::optional<ValueId> target = b.dice.chance(0.85) ? pick(b, fits) : std::nullopt;
  if (!target && b.dice.chance(0.6 * b.plan.constants)) {
    // A buffer that needs no gradient until something is written to it.
    const Shape shape = draw_shape(want, b.plan, b.dice);
    target = b.glue("clone", {b.input(draw_values(shape, want.domain, b.plan, b.dice), false)});
  }
  if (!target) target = b.glue("clone", {real_value(b, want)});
  for (int views = 0; views < 2 && b.dice.chance(0.4); ++views) {
    const bool viewed = b.attempt([&] {
      add_call(b, random_view(b.dice), Statement::Kind::kCall, *target);
      const ValueId view = b.visible().back();
      if (!b.run().is_writable(view) || !suits(b, view, want))
        reject("the view cannot be the target");
    });
    if (viewed) target = b.visible().back();
  }
  return *target;
}

}  // namespace gradfuzz
