#include "ops/op.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "ops/error.h"
#include "ops/families/families.h"

namespace gradfuzz {
namespace {

std::vector<Op> build_table() {
  using Family = std::pair<const char*, std::vector<Op> (*)()>;
  std::vector<Op> table;
  for (const auto& [family, make] : {
           Family{"unary", unary_ops},
           Family{"arithmetic", arithmetic_ops},
           Family{"activation", activation_ops},
           Family{"logic", logic_ops},
           Family{"reduction", reduction_ops},
           Family{"linear algebra", linear_algebra_ops},
           Family{"window", window_ops},
           Family{"normalization", normalization_ops},
           Family{"view", view_ops},
           Family{"shape", shape_ops},
           Family{"indexing", indexing_ops},
           Family{"special", special_ops},
           Family{"loss", loss_ops},
           Family{"distance", distance_ops},
           Family{"ordering", ordering_ops},
           Family{"matrix", matrix_ops},
           Family{"resampling", resampling_ops},
           Family{"layer", layer_ops},
           Family{"pooling", pooling_ops},
           Family{"scattering", scattering_ops},
       }) {
    for (Op& op : make()) {
      op.family = family;
      op.index = table.size();
      table.push_back(std::move(op));
    }
  }
  return table;
}

}  // namespace

int64_t Call::at_least(std::string_view name, int64_t least) const {
  const int64_t value = integer(name);
  if (value < least) reject("{} is {}, but must be at least {}", name, value, least);
  return value;
}

const Attribute& Call::attribute(std::string_view name) const {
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

const std::vector<Op>& op_table() {
  static const std::vector<Op> table = build_table();
  return table;
}

const Op* find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Op*> index;
    for (const Op& op : op_table()) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Op& op_named(std::string_view name) {
  const Op* op = find_op(name);
  if (op == nullptr) throw std::logic_error(fmt::format("the op table has no {}", name));
  return *op;
}

}  // namespace gradfuzz
