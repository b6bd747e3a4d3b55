#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

std::optional<DType> named_type(const Attribute& attribute) {
  const auto* choice = std::get_if<std::string>(&attribute);
  return choice == nullptr ? std::nullopt : dtype_named(*choice);
}

}  // namespace

Array converted(Array array, DType to) {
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
    if (is_real(input.value.dtype)) types.insert(input.value.dtype);
  }
  for_each_statement(c.statements, [&](const Statement& statement) {
    for (const Attribute& attribute : statement.attributes) {
      if (const auto dtype = named_type(attribute)) types.insert(*dtype);
    }
  });
  return types;
}

Case retyped(Case c, DType from, DType to) {
  for (auto* list : {&c.inputs, &c.seeds}) {
    for (Input& given : *list) {
      if (given.value.dtype == from) given.value = converted(std::move(given.value), to);
    }
  }
  for_each_statement(c.statements, [&](Statement& statement) {
    for (Attribute& attribute : statement.attributes) {
      if (named_type(attribute) == from) attribute = std::string(name_of(to));
    }
  });
  return c;
}

Case widened(Case c) {
  for (const DType dtype : types_of(c)) c = retyped(std::move(c), dtype, DType::kF64);
  return c;
}

}  // namespace gradfuzz
