#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

DType boolean(const Call&) { return DType::kBool; }
Scalar truth(bool holds) { return holds ? 1.0 : 0.0; }

DType target_type(const Call& c) { return c.type("dtype"); }

/// It rounds to the operand's type too, as a gradient does on its way back.
Tensor cast(const Call& c) {
  const DType from = Rounding::current().dtype;
  return map([&](X x) { return stored_as(target_type(c), stored_as(from, x)); }, c[0]);
}

Op comparison(const char* name, Scalar (*f)(X, X)) {
  Op op = binary(name, f, kElementwise | kLinear);
  op.result_type = boolean;
  return op;
}

Op connective(const char* name, Scalar (*f)(X, X)) {
  Op op = comparison(name, f);
  op.operands = {{"input", Role::kMask}, {"other", Role::kMask}};
  op.draw = [](Draw& d) { d.mask(d.any_mask()); };
  return op;
}

}  // namespace

std::vector<Op> logic_ops() {
  return {
      comparison("gt", [](X a, X b) { return truth(compare(a, b) > 0); }),
      comparison("ge", [](X a, X b) { return truth(compare(a, b) >= 0); }),
      comparison("lt", [](X a, X b) { return truth(compare(a, b) < 0); }),
      comparison("le", [](X a, X b) { return truth(compare(a, b) <= 0); }),
      comparison("eq", [](X a, X b) { return truth(compare(a, b) == 0); }),
      comparison("ne", [](X a, X b) { return truth(compare(a, b) != 0); }),
      connective("logical_and", [](X a, X b) { return truth(a.value() != 0 && b.value() != 0); }),
      connective("logical_or", [](X a, X b) { return truth(a.value() != 0 || b.value() != 0); }),
      {.name = "logical_not",
       .operands = {{"input", Role::kMask}},
       .traits = kElementwise | kLinear,
       .draw = [](Draw& d) { d.any_mask(); },
       .forward =
           [](const Call& c) { return map([](X x) { return truth(x.value() == 0); }, c[0]); },
       .result_type = boolean},
      {.name = "where",
       .operands = {{"condition", Role::kMask}, {"input"}, {"other"}},
       .traits = kElementwise | kLinear | kComplex,
       .draw =
           [](Draw& d) {
             const Shape shape = d.broadcast_operand(d.any_mask(), Domain::kAny, true);
             d.broadcast_operand(shape, Domain::kAny, true);
           },
       .forward =
           [](const Call& c) {
             return map([](X mask, X a, X b) { return mask.value() != 0 ? a : b; }, c[0], c[1],
                        c[2]);
           }},
      {.name = "masked_fill",
       .operands = {{"input"}, {"mask", Role::kMask}},
       .attributes = {real("value", 0)},
       .traits = kPointwise | kLinear | kComplex,
       .draw =
           [](Draw& d) {
             d.mask(d.operand({}));
             d.set("value", d.coefficient());
           },
       .forward =
           [](const Call& c) {
             const Scalar value = c.real("value");
             return map([&](X x, X mask) { return mask.value() != 0 ? value : x; }, c[0],
                        broadcast_to(c[1], c[0].shape));
           }},
      {.name = "to",
       .operands = {{"input", Role::kAny}},
       .attributes = {type_attribute()},
       .traits = kMayAlias | kLinear | kComplex,
       .draw =
           [](Draw& d) {
             if (d.chance(0.5)) {
               d.any_mask();
             } else {
               d.index(4);
             }
           },
       .forward = cast,
       .result_type = target_type},
  };
}

}  // namespace gradfuzz
