#include "ops/table/op.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "ops/ir/error.h"
#include "ops/table/families/families.h"
#include "ops/table/type_rules.h"

namespace gradfuzz {
namespace {

/// Room is set aside for them, as statements point into the table.
constexpr size_t kMostOps = 1024;

struct Family {
  const char* name;
  std::vector<Op> (*make)();
  /// That all its ops have.
  unsigned traits = 0;
};

struct Table {
  std::vector<Op> ops;
  std::unordered_map<std::string_view, const Op*> by_name;

  Table() {
    ops.reserve(kMostOps);
    for (const Family& family : {
             Family{"unary", unary_ops},
             Family{"arithmetic", arithmetic_ops},
             Family{"activation", activation_ops},
             Family{"logic", logic_ops},
             Family{"reduction", reduction_ops},
             Family{"linear algebra", linear_algebra_ops, kSums | kComplex},
             Family{"window", window_ops, kSums | kComplex},
             Family{"normalization", normalization_ops},
             Family{"view", view_ops, kRearranges | kComplex},
             Family{"shape", shape_ops, kRearranges | kComplex},
             Family{"indexing", indexing_ops, kComplex},
             Family{"special", special_ops},
             Family{"loss", loss_ops, kSums},
             Family{"distance", distance_ops, kSums},
             Family{"ordering", ordering_ops},
             Family{"matrix", matrix_ops, kColumnMajor | kComplex},
             Family{"resampling", resampling_ops},
             Family{"layer", layer_ops},
             Family{"pooling", pooling_ops},
             Family{"scattering", scattering_ops, kSums},
             Family{"complex", complex_ops},
             Family{"Fourier", fourier_ops, kSums},
             Family{"decomposition", decomposition_ops, kColumnMajor | kComplex},
             Family{"solver", solver_ops, kColumnMajor | kComplex},
             Family{"product", product_ops, kSums | kComplex},
             Family{"random", random_ops, kDraws},
             Family{"sparse", sparse_ops, kSparse},
             Family{"network", network_ops},
             Family{"masked", masked_ops},
             Family{"statistics", statistics_ops},
             Family{"copy", copy_ops, kRearranges | kComplex | kLinear},
             Family{"joining", joining_ops, kRearranges | kComplex | kLinear},
             Family{"numeric", numeric_ops},
             Family{"converting", converting_ops, kConverts},
         }) {
      for (Op& op : family.make()) append(std::move(op), family.name, family.traits);
    }
    add_type_rules(ops);
  }

  const Op& append(Op op, const char* family, unsigned traits) {
    op.family = family;
    op.traits |= traits;
    op.index = ops.size();
    const Op& added = ops.emplace_back(std::move(op));
    by_name.emplace(added.name, &added);
    return added;
  }
};

Table& table() {
  static Table one;
  return one;
}

}  // namespace

int64_t Call::at_least(std::string_view name, int64_t least) const {
  const int64_t value = integer(name);
  if (value < least) reject("{} is {}, but must be at least {}", name, value, least);
  return value;
}

DType CallAttributes::type(std::string_view name) const {
  return dtype_named(choice(name)).value_or(DType::kF64);
}

const Attribute& CallAttributes::attribute(std::string_view name) const {
  const size_t index = op_.attribute_index(name);
  if (index >= attributes_.size()) {
    throw std::logic_error(fmt::format("{} declares no attribute {}", op_.name, name));
  }
  return attributes_[index];
}

size_t Op::attribute_index(std::string_view attribute) const {
  return std::ranges::find(attributes, attribute, &AttributeSpec::name) - attributes.begin();
}

std::vector<Attribute> Op::usual_attributes() const {
  std::vector<Attribute> values;
  values.reserve(attributes.size());
  for (const AttributeSpec& spec : attributes) values.push_back(spec.usual);
  return values;
}

bool is_name(std::string_view text) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto is_allowed = [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
           is_digit(letter);
  };
  return !text.empty() && text.size() <= 64 && !is_digit(text[0]) &&
         std::ranges::all_of(text, is_allowed);
}

const std::vector<Op>& op_table() { return table().ops; }

const Op& add_op(Op op) {
  // An ending of `_` marks the in-place form of an op.
  if (!is_name(op.name) || op.name.ends_with('_'))
    reject("an op's name has letters, digits and _, with no digit first and no _ last");
  if (find_op(op.name) != nullptr)
    reject("there is an op {} already; choose another name", op.name);
  if (!op.draw || !op.forward || op.operands.empty())
    reject("op {} needs an operand, a `draw` and a `forward`", op.name);
  if (op_table().size() == kMostOps) reject("the table is past the limit of {} ops", kMostOps);
  return table().append(std::move(op), "own", kAdded);
}

const Op* find_op(std::string_view name) {
  const auto found = table().by_name.find(name);
  return found == table().by_name.end() ? nullptr : found->second;
}

const Op& op_named(std::string_view name) {
  const Op* op = find_op(name);
  if (op == nullptr) throw std::logic_error(fmt::format("the op table has no {}", name));
  return *op;
}

}  // namespace gradfuzz
