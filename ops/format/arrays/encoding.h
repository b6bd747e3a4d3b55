#pragma once

#include <string>
#include <string_view>

#include "ops/ir/array.h"

namespace gradfuzz {

/// How a file holds one element.
struct Encoding {
  DType dtype = DType::kF64;
  size_t bytes = 8;
  bool is_signed = true;
  bool big_endian = false;
};

/// Rejects bytes that are not exactly the elements of the shape.
Array decoded(std::string_view bytes, Encoding encoding, Shape shape);

/// Little-endian, in the type's own width.
void append_encoded(std::string& bytes, const Array& array);

}  // namespace gradfuzz
