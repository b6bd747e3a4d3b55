#include <algorithm>
#include <cmath>
#include <utility>

#include "generators/program/operands.h"
#include "generators/values/values.h"
#include "ops/ir/error.h"
#include "ops/table/type_rules.h"

namespace gradfuzz {
namespace {

/// The share of the calls of an op that promotes in which one operand holds integers.
constexpr double kWithIntegers = 0.06;
/// The share of those whose integers are so large that a formula overflows if it squares them.
constexpr double kWithHugeIntegers = 0.2;

/// Answers an op's requests for operands from the program that is being built.
class CallDraw : public Draw {
 public:
  CallDraw(Builder& b, Statement& call, ValueId first) : b_(b), call_(call), first_(first) {
    if (b.plan.focus && b.plan.focus->op == call.op) context_ = b.plan.focus->context;
    // A large case takes all integers for indices.
    if (context_ || !call.op->is(kPromotes) || !b.plan.allows_promotion() ||
        !b.plan.trusts_values() || !b.dice.chance(kWithIntegers))
      return;
    const int64_t last = std::max<int64_t>(std::ssize(call.op->operands) - 1, 1);
    const size_t position = b.dice.integer(writes() || first != kAbsent ? 1 : 0, last);
    if (promotes_integers(*call.op, position)) integers_at_ = position;
  }

  /// Whether it is yet to meet its context.
  bool lacks_context() const {
    return context_ && context_ != Context::kInPlace && context_ != Context::kInLoop;
  }

  int64_t integer(int64_t low, int64_t high) override {
    if (high < low) reject("the operand leaves nothing to choose from");
    return b_.dice.integer(low, high);
  }
  bool chance(double probability) override { return b_.dice.chance(probability); }
  int64_t size() override { return b_.dice.element(b_.plan.sizes); }

  Shape operand(const Want& want) override {
    const auto has_rank = [&](const Shape& own) {
      return std::ssize(own) >= want.min_rank && std::ssize(own) <= want.max_rank;
    };
    if (wants_integers()) return give_integers(draw_shape(want, b_.plan, b_.dice), want.domain);
    if (const auto own = own_operand(has_rank, want.domain)) return give(*own);
    if (!call_.operands.empty()) return give(real_value(b_, want));
    if (first_ == kAbsent) return give(writes() ? write_target(b_, want) : real_value(b_, want));
    const Value& value = b_.run().value(first_);
    if (std::ssize(value.shape) < want.min_rank || (want.non_empty && value.cells.empty())) {
      reject("the given operand does not suit the op");
    }
    return give(first_);
  }

  void shaped_operand(const Shape& shape, Domain domain) override {
    if (wants_integers()) {
      give_integers(shape, domain);
      return;
    }
    const auto own = own_operand([&](const Shape& other) { return other == shape; }, domain);
    give(own ? *own : shaped_value(b_, shape, domain));
  }

  Shape broadcast_operand(const Shape& shape, Domain domain, bool may_grow) override {
    may_grow &= !writes();
    if (wants_integers())
      return common_shape(shape, give_integers(partner_shape(shape, may_grow), domain));
    const auto fits = [&](ValueId id) {
      const Shape& own = b_.run().value(id).shape;
      return b_.is_floating(id) &&
             (may_grow ? broadcast_shapes(own, shape).has_value() : broadcasts_to(own, shape)) &&
             b_.is_inside(id, domain);
    };
    const ValueId previous = call_.operands[integer(0, std::ssize(call_.operands) - 1)];
    std::optional<ValueId> id = own_operand([&](const Shape& own) { return own == shape; }, domain);
    if (!id && chance(writes() ? 0.2 : 0.1) && fits(previous)) {
      id = previous;
    } else if (!id && chance(0.65)) {
      id = pick(b_, [&](ValueId other) { return !contains(call_.operands, other) && fits(other); });
    }
    return common_shape(shape,
                        give(id ? *id : new_input(b_, partner_shape(shape, may_grow), domain)));
  }

  void definite_operand() override {
    const ValueId factor = real_value(b_, {.min_rank = 2, .max_rank = 2, .non_empty = true});
    const int64_t n = b_.shape(factor)[0];
    give(plus_identity(b_.glue("matmul", {factor, adjoint(factor)}), n), /*has_structure=*/true);
  }

  void hermitian_operand(const Shape& batch, int64_t size) override {
    Shape shape = batch;
    shape.insert(shape.end(), 2, size);
    const ValueId half = shaped_value(b_, shape, Domain::kAny);
    give(b_.glue("add", {half, adjoint(half)}), /*has_structure=*/true);
  }

  void triangular_operand(int64_t size, bool upper) override {
    ValueId full = shaped_value(b_, {size, size}, Domain::kPositive);
    if (is_complex(b_.run().value(full).dtype)) {
      // A factor has a real diagonal.
      const ValueId beside =
          b_.glue(upper ? "triu" : "tril", {full}, {{"diagonal", int64_t{upper ? 1 : -1}}});
      full = b_.glue("add", {beside, b_.glue("abs", {full})});
    }
    give(plus_identity(b_.glue(upper ? "triu" : "tril", {full}), size), /*has_structure=*/true);
  }

  void mask(const Shape& shape) override {
    supply_mask([&](const Shape& own) { return broadcasts_to(own, shape); },
                partner_shape(shape, false));
  }

  Shape any_mask() override {
    return supply_mask([](const Shape&) { return true; }, draw_shape({}, b_.plan, b_.dice));
  }

  void index(int64_t bound) override {
    for (const Builder::LoopIndex& loop : b_.loops()) {
      if (loop.trips <= bound && chance(0.85)) return call_.operands.push_back(loop.id);
    }
    indices({}, {integer(0, bound - 1)});
  }

  void indices(const Shape& shape, const Ints& elements) override {
    const Layout layout = draw_layout(shape, b_.plan, b_.dice);
    give(b_.input({DType::kI64, shape, {elements.begin(), elements.end()}}, false, layout));
  }

  void constant(const Shape& shape, Domain domain) override {
    give(b_.input(draw_values(shape, domain, b_.plan, b_.dice), false));
  }

  void absent() override { call_.operands.push_back(kAbsent); }

  void set(std::string_view attribute, Attribute value) override {
    if (!b_.plan.allows_scalar_axes() && attribute == "dim" && !call_.op->is(kRearranges) &&
        !call_.operands.empty() && b_.shape(call_.operands[0]).empty()) {
      reject("the engine lacks it");
    }
    call_.attributes.at(call_.op->attribute_index(attribute)) = std::move(value);
  }

 private:
  bool writes() const { return call_.kind == Statement::Kind::kInPlace; }

  bool wants_integers() const { return integers_at_ == call_.operands.size(); }

  /// Single digits, at times multiplied by 2^31, with the signs of values from the domain.
  Shape give_integers(const Shape& shape, Domain domain) {
    const int64_t unit = chance(kWithHugeIntegers) ? int64_t{1} << 31 : 1;
    Ints elements;
    for (const double x : draw_values(shape, domain, b_.plan, b_.dice).data) {
      const double digit = std::copysign(std::min(std::ceil(std::abs(x)), 9.0), x);
      elements.push_back(unit * std::lround(digit));
    }
    indices(shape, elements);
    return shape;
  }

  ValueId adjoint(ValueId matrices) {
    const int64_t rank = std::ssize(b_.shape(matrices));
    const ValueId flipped =
        b_.glue("transpose", {matrices}, {{"dim0", rank - 2}, {"dim1", rank - 1}});
    return is_complex(b_.run().value(flipped).dtype) ? b_.glue("conj", {flipped}) : flipped;
  }

  ValueId plus_identity(ValueId matrix, int64_t n) {
    Array identity = Array::filled(DType::kF64, {n, n}, 0);
    for (int64_t i = 0; i < n; ++i) identity.data[i * n + i] = 1;
    return b_.glue("add", {matrix, b_.input(std::move(identity), false)});
  }

  /// An earlier operand that will do again, if the call is to have one twice.
  std::optional<ValueId> own_operand(const std::function<bool(const Shape&)>& fits, Domain domain) {
    if (context_ != Context::kOwnOperand) return std::nullopt;
    for (const ValueId id : call_.operands) {
      if (id == kAbsent || !b_.is_floating(id) || !b_.run().is_tracked(id) || !fits(b_.shape(id)) ||
          !b_.is_inside(id, domain))
        continue;
      context_.reset();
      return id;
    }
    return std::nullopt;
  }

  Shape give(ValueId id, bool has_structure = false) {
    if (lacks_context() && context_ != Context::kOwnOperand && b_.is_floating(id) &&
        b_.run().is_tracked(id))
      id = in_context(b_, id, *std::exchange(context_, std::nullopt), has_structure);
    call_.operands.push_back(id);
    return b_.shape(id);
  }

  /// `shape` itself, or with axes dropped or set to 1, or if it may grow, with some made longer.
  Shape partner_shape(Shape shape, bool may_grow) {
    if (chance(0.5)) return shape;
    shape.erase(shape.begin(), shape.begin() + (chance(0.5) ? integer(0, std::ssize(shape)) : 0));
    for (int64_t& length : shape) {
      if (chance(0.35)) length = length == 1 && may_grow ? integer(2, 3) : 1;
    }
    if (may_grow && shape.size() < 3 && chance(0.1)) shape.insert(shape.begin(), 1);
    return shape;
  }

  Shape supply_mask(const std::function<bool(const Shape&)>& fits, const Shape& shape) {
    const auto is_mask = [&](ValueId id) {
      return b_.run().value(id).dtype == DType::kBool && fits(b_.shape(id));
    };
    if (const auto id = pick(b_, is_mask); id && chance(0.7)) return give(*id);
    const auto is_source = [&](ValueId id) {
      return b_.is_floating(id) && fits(b_.shape(id)) && b_.is_inside(id, Domain::kAny);
    };
    if (const auto id = pick(b_, is_source); id && b_.plan.statements > 1 && chance(0.7)) {
      return give(comparison_of(b_, *id));
    }
    Array bits = Array::filled(DType::kBool, shape, 0);
    for (double& element : bits.data) element = chance(0.5) ? 1 : 0;
    return give(b_.input(std::move(bits), false, draw_layout(shape, b_.plan, b_.dice)));
  }

  Builder& b_;
  Statement& call_;
  ValueId first_;
  std::optional<Context> context_;
  std::optional<size_t> integers_at_;
};

}  // namespace

void draw_target_type(Builder& b, Statement& call) {
  const size_t index = call.op->attribute_index("dtype");
  if (index == call.attributes.size()) return;
  const DType drawn = b.plan.draw_type(b.dice);
  call.attributes[index] = std::string(name_of(call.op->is(kComplex) ? drawn : real_type(drawn)));
}

void add_call(Builder& b, const Op& op, Statement::Kind kind, ValueId first) {
  Statement call = Statement::call(op, {}, {});
  call.kind = kind;
  CallDraw draw(b, call, first);
  const bool wanted_real = std::exchange(b.wants_real, !op.is(kComplex));
  op.draw(draw);
  b.wants_real = wanted_real;
  if (draw.lacks_context()) reject("no operand could be put in the context");
  draw_target_type(b, call);
  b.add(std::move(call));
}

}  // namespace gradfuzz
