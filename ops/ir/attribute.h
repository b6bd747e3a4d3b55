#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace gradfuzz {

using Ints = std::vector<int64_t>;
using Attribute = std::variant<bool, int64_t, double, Ints, std::string>;

struct AttributeSpec {
  std::string name;
  /// Gives the type, the value when a case file omits it, and the value the reducer aims for.
  Attribute usual;
  /// Every value that a string attribute may take, so that no text from a file becomes code.
  std::vector<std::string> choices;
};

inline AttributeSpec flag(const char* name, bool usual = false) { return {name, usual}; }
inline AttributeSpec integer(const char* name, int64_t usual = 0) { return {name, usual}; }
inline AttributeSpec real(const char* name, double usual) { return {name, usual}; }
inline AttributeSpec integers(const char* name, Ints usual = {}) {
  return {name, std::move(usual)};
}
inline AttributeSpec choice(const char* name, const std::vector<std::string>& choices) {
  return {name, choices.front(), choices};
}

}  // namespace gradfuzz
