#include "ops/rewrites/types.h"

#include <algorithm>
#include <utility>

#include "ops/table/type_rules.h"

namespace gradfuzz {
namespace {

std::optional<DType> named_type(const Attribute& attribute) {
  const auto* choice = std::get_if<std::string>(&attribute);
  return choice == nullptr ? std::nullopt : dtype_named(*choice);
}

template <class Change>
Case with_types(Case c, Change&& change) {
  for_each_given(c, [&](Input& given) {
    const DType to = change(given.value.dtype);
    if (to != given.value.dtype) given.value = converted(std::move(given.value), to);
    if (given.layout == Layout::kConjugated && !is_complex(to)) given.lay_out(Layout::kContiguous);
  });
  for_each_statement(c.statements, [&](Statement& statement) {
    for (Attribute& attribute : statement.attributes) {
      if (const auto dtype = named_type(attribute))
        attribute = std::string(name_of(change(*dtype)));
    }
    for (DType& region : statement.autocast) {
      if (region != kAutocastOff)
        region = is_16_bit(change(region)) ? change(region) : kAutocastOff;
    }
  });
  return c;
}

}  // namespace

Array converted(Array array, DType to) {
  if (is_complex(array.dtype) != is_complex(to)) {
    const std::vector<double> old = std::exchange(array.data, {});
    for (size_t at = 0; at < old.size(); at += parts_of(array.dtype)) {
      array.data.push_back(old[at]);
      if (is_complex(to)) array.data.push_back(0);
    }
  }
  array.dtype = to;
  for (double& element : array.data) element = round_to(to, element);
  return array;
}

std::string names_of(std::span<const DType> types) {
  std::string names;
  for (const DType dtype : types) names.append(names.empty() ? "" : ", ").append(name_of(dtype));
  return names;
}

std::set<DType> types_of(const Case& c) {
  std::set<DType> types;
  for (const Input& input : c.inputs) {
    if (is_floating(input.value.dtype)) types.insert(input.value.dtype);
  }
  for_each_statement(c.statements, [&](const Statement& statement) {
    for (const Attribute& attribute : statement.attributes) {
      if (const auto dtype = named_type(attribute)) types.insert(*dtype);
    }
    std::ranges::copy_if(statement.autocast, std::inserter(types, types.end()), is_16_bit);
  });
  return types;
}

std::set<ValueId> promoted_integers(const Case& c) {
  std::set<ValueId> found;
  for_each_statement(c.statements, [&](const Statement& call) {
    for (size_t i = 0; !call.is_control() && i < call.operands.size(); ++i) {
      const Input* given = promotes_integers(*call.op, i) ? c.given(call.operands[i]) : nullptr;
      if (given != nullptr && given->value.dtype == DType::kI64) found.insert(given->id);
    }
  });
  return found;
}

Case retyped(Case c, DType from, DType to) {
  return with_types(std::move(c), [&](DType dtype) {
    if (real_type(dtype) != real_type(from)) return dtype;
    return is_complex(dtype) ? complex_type(to) : real_type(to);
  });
}

Case widened(Case c) {
  for_each_statement(c.statements, [](Statement& statement) { statement.autocast.clear(); });
  return with_types(std::move(c), wide_type);
}

Case made_real(Case c) { return with_types(std::move(c), real_type); }

}  // namespace gradfuzz
