#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "engines/native/kernels/dims.h"

namespace gradfuzz::native {

/// The caller asked for something that makes no sense.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A backward pass needs a value that has been overwritten since it was recorded.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// A piece of a message.
struct Words {
  Words(const char* words) : text(words) {}
  Words(std::string_view words) : text(words) {}
  Words(std::string words) : text(std::move(words)) {}
  Words(int64_t number) : text(std::to_string(number)) {}
  Words(const Dims& dims);

  std::string text;
};

std::string joined(std::initializer_list<Words> pieces);

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Pieces&... pieces) {
  throw Error(joined({Words(pieces)...}));
}

}  // namespace gradfuzz::native
