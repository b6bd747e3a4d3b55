#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace gradfuzz {

/// A case that breaks a rule of the format. The place is a path such as `statements[2].then`.
class InvalidCase : public std::runtime_error {
 public:
  explicit InvalidCase(std::string cause, std::string place = "")
      : std::runtime_error(place.empty() ? cause : place + ": " + cause),
        cause_(std::move(cause)),
        place_(std::move(place)) {}

  const std::string& cause() const { return cause_; }
  const std::string& place() const { return place_; }

  /// The same error, as seen from the part of the case that encloses it.
  InvalidCase inside(const std::string& outer) const {
    return InvalidCase(cause_, place_.empty() ? outer : outer + "." + place_);
  }

 private:
  std::string cause_;
  std::string place_;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> cause, Args&&... args) {
  throw InvalidCase(fmt::format(cause, std::forward<Args>(args)...));
}

/// Runs `body`, and places any InvalidCase from it under `field`.
template <class Body>
decltype(auto) within(const char* field, Body&& body) {
  try {
    return body();
  } catch (const InvalidCase& error) {
    throw error.inside(field);
  }
}

/// Runs `body`, and places any InvalidCase from it under `field[index]`.
template <class Body>
decltype(auto) within(const char* field, size_t index, Body&& body) {
  try {
    return body();
  } catch (const InvalidCase& error) {
    throw error.inside(fmt::format("{}[{}]", field, index));
  }
}

}  // namespace gradfuzz
