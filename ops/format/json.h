#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ir/error.h"

/// Reading and writing JSON, with errors that name the place and the cause.
namespace gradfuzz {

using Json = nlohmann::ordered_json;

/// Rejects bad syntax by line and column, nesting past any real use, and unless told otherwise,
/// a key that is repeated.
Json parse_json(std::string_view text, bool check_keys = true);
Json read_json(const std::filesystem::path& file);

/// On one line. In this and the next, invalid UTF-8 is replaced.
std::string compact(const Json& json);
/// Indented, but with anything that fits on one line kept on it.
std::string pretty(const Json& json);

/// A number, or "inf", "-inf", "nan" or "-0", which JSON readers do not agree on.
Json real_to_json(double value);

bool as_bool(const Json& json);
int64_t as_integer(const Json& json);
double as_real(const Json& json);
const std::string& as_string(const Json& json);
std::map<std::string, std::string> as_string_map(const Json& json);

void expect_object(const Json& json);
/// For files that people write, where an unknown field is most likely a slip.
void expect_only(const Json& object, std::initializer_list<std::string_view> fields);

template <class Read>
auto field(const Json& object, const char* name, Read&& read) {
  expect_object(object);
  const auto found = object.find(name);
  if (found == object.end()) reject("the field \"{}\" is missing", name);
  return within(name, [&] { return read(*found); });
}

template <class Read, class T>
T field_or(const Json& object, const char* name, Read&& read, T otherwise) {
  expect_object(object);
  return object.contains(name) ? T(field(object, name, read)) : std::move(otherwise);
}

/// Reads a list, where leaving it out is the same as an empty one.
template <class Read>
auto list_field(const Json& object, const char* name, Read&& read) {
  expect_object(object);
  std::vector<std::decay_t<decltype(read(object))>> items;
  const auto found = object.find(name);
  if (found == object.end()) return items;
  if (!found->is_array())
    within(name, [&] { reject("expected a list, found {}", found->type_name()); });
  items.reserve(found->size());
  for (const Json& item : *found)
    items.push_back(within(name, items.size(), [&] { return read(item); }));
  return items;
}

/// The one among the first `count` values of an enumeration that has this `name_of`.
template <class Enum>
std::optional<Enum> enum_named(std::string_view name, int count) {
  for (int i = 0; i < count; ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <class Enum>
Enum as_named(const Json& json, int count) {
  if (const std::optional<Enum> found = enum_named<Enum>(as_string(json), count)) return *found;
  std::string names;
  for (int i = 0; i < count; ++i)
    names += fmt::format("{}{}", i == 0 ? "" : ", ", name_of(static_cast<Enum>(i)));
  reject("{} is not one of {}", json.dump(), names);
}

}  // namespace gradfuzz
