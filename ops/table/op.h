#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ir/attribute.h"
#include "ops/scalar/tensor.h"
#include "ops/table/draw.h"

namespace gradfuzz {

enum class Role : uint8_t {
  kReal,      // or complex, if the op has the trait
  kConstant,  // the same, and never differentiated
  kIndex,
  kMask,
  kAny,
};

struct OperandSpec {
  const char* name;
  Role role = Role::kReal;
  bool optional = false;
};

enum Trait : uint32_t {
  kInPlace = 1 << 0,        // has a form that writes the result to its first operand
  kElementwise = 1 << 1,    // so that form may take its target as another operand too
  kLinear = 1 << 2,         // its backward pass needs no real operand or result
  kView = 1 << 3,           // the result shares its first operand's storage
  kMayAlias = 1 << 4,       // engines differ on sharing, so neither side may be written later
  kDetaches = 1 << 5,       // the result is a constant
  kVariadic = 1 << 6,       // its last operand may repeat
  kStandIn = 1 << 7,        // plain enough for the reducer to put in another op's place
  kAdded = 1 << 8,          // by `add_op`, so no record of an engine's support can speak for it
  kColumnMajor = 1 << 9,    // an engine may lay its result out transposed, as LAPACK does
  kRearranges = 1 << 10,    // only moves elements, so its `dim` is no axis to reduce over
  kSums = 1 << 11,          // its result may grow with the length of an axis, as a sum's does
  kMultiplies = 1 << 12,    // it may take the product of a whole axis
  kComposite = 1 << 13,     // frameworks round its long sums to its type, and go on with them
  kComplex = 1 << 14,       // it takes complex operands too
  kNeedsComplex = 1 << 15,  // and no real ones
  kGivesComplex = 1 << 16,  // its results are complex even if its operands are real
  kPromotes = 1 << 17,      // its operands may differ in type
  kDraws = 1 << 18,         // it is random, and its last operand stands for what the engine drew
  kSparse = 1 << 19,        // an engine computes it with sparse tensors
  kSelects = 1 << 20,       // the shape of its result depends on the elements of an operand
  kConverts = 1 << 21,      // it first converts its operand to the type in its attribute `dtype`
};

/// What an op does in a region where autocast is on.
enum class Autocast : uint8_t {
  kUndefined,  // it differs between devices, so the op cannot stand there
  kKeeps,
  kLowers,  // it computes in the region's type
  kWidens,  // it computes in float32
};

struct Op;

/// The attributes of one application of an op, by name.
class CallAttributes {
 public:
  CallAttributes(const Op& op, std::span<const Attribute> attributes)
      : op_(op), attributes_(attributes) {}

  bool flag(std::string_view name) const { return std::get<bool>(attribute(name)); }
  int64_t integer(std::string_view name) const { return std::get<int64_t>(attribute(name)); }
  double real(std::string_view name) const { return std::get<double>(attribute(name)); }
  const Ints& integers(std::string_view name) const { return std::get<Ints>(attribute(name)); }
  const std::string& choice(std::string_view name) const {
    return std::get<std::string>(attribute(name));
  }
  /// A choice that names a type.
  DType type(std::string_view name) const;
  const Attribute& attribute(std::string_view name) const;

 protected:
  const Op& op_;
  std::span<const Attribute> attributes_;
};

/// The same, with its operands.
class Call : public CallAttributes {
 public:
  Call(const Op& op, std::span<const Tensor* const> operands, std::span<const Attribute> attributes)
      : CallAttributes(op, attributes), operands_(operands) {}

  size_t count() const { return operands_.size(); }
  bool has(size_t operand) const { return operands_[operand] != nullptr; }
  const Tensor& operator[](size_t operand) const { return *operands_[operand]; }

  /// An integer attribute as an axis of the first operand.
  int64_t axis(std::string_view name) const { return wrap_axis(integer(name), (*this)[0].rank()); }
  /// An integer attribute that must be at least `least`.
  int64_t at_least(std::string_view name, int64_t least) const;
  /// The same call on other operands.
  Call with(std::span<const Tensor* const> operands) const { return {op_, operands, attributes_}; }

 private:
  std::span<const Tensor* const> operands_;
};

struct Results {
  std::vector<Tensor> tensors;

  Results() = default;
  Results(Tensor only) { tensors.push_back(std::move(only)); }
};

/// Rounding error that honest kernels of an op have, and that its definition does not.
struct Allowance {
  Grant grant = Grant::kUsualFormulas;
  /// Runs in place of the definition. It is the same function, with terms that are zero and that
  /// carry the error.
  std::function<Results(const Call&)> formula;
};

/// What an engine has shown of one call of a random op.
struct Shown {
  /// Null unless it is an input or an output.
  const Array* first_operand = nullptr;
  const Array& last_result;
  /// Of the operand that stands for the draw.
  const Shape& shape;
};

/// One entry of the op table.
struct Op {
  std::string name;
  std::vector<OperandSpec> operands = {{"input"}};
  std::vector<AttributeSpec> attributes;
  unsigned traits = 0;
  /// Draws valid operands and attributes, which also states the op's domain.
  std::function<void(Draw&)> draw;
  /// The definition. It is the shape rule too, and rejects operands that do not fit.
  std::function<Results(const Call&)> forward;
  /// Unless this is set, results have the type of the first operand that is not an index or mask.
  DType (*result_type)(const Call&) = nullptr;
  std::string family;
  size_t index = 0;
  Allowance allowance;
  /// A bit for each result that is real even if the operands are complex.
  unsigned real_results = 0;
  Autocast autocast = Autocast::kUndefined;
  /// With kDraws: the last operand's elements that stand for what the engine drew. Gives none if
  /// it has shown too little.
  std::function<std::vector<double>(const CallAttributes&, const Shown&)> reveal;

  /// Whether it is defined for operands of this floating type.
  bool takes(DType dtype) const {
    if (is_complex(dtype)) return is(kComplex);
    return !is(kNeedsComplex) && !(is_16_bit(dtype) && is(kGivesComplex));
  }
  bool is(unsigned any_of) const { return (traits & any_of) != 0; }
  const OperandSpec& operand(size_t position) const {
    return operands[std::min(position, operands.size() - 1)];
  }
  /// The attribute's position, or the number of attributes if there is no such one.
  size_t attribute_index(std::string_view attribute) const;
  std::vector<Attribute> usual_attributes() const;
};

/// Up to 64 ASCII letters, digits and `_`, with no digit first: safe in any generated code.
bool is_name(std::string_view text);

/// Every op, in a fixed order; `Op::index` is the position in it.
const std::vector<Op>& op_table();
/// Appends an op of the user's own. Call it before any thread is started or any Policy is made.
/// Throws InvalidCase if the name is taken, or is no identifier.
const Op& add_op(Op op);
const Op* find_op(std::string_view name);
/// For names that are known to be in the table.
const Op& op_named(std::string_view name);

}  // namespace gradfuzz
