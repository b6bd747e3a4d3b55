#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ir/array.h"

/// NumPy's `.npy` and `.npz`, and safetensors. Each reader throws InvalidCase.
namespace gradfuzz {

struct NamedArray {
  std::string name;
  Array array;
};
/// In the order in which the file holds them.
using NamedArrays = std::vector<NamedArray>;

/// Adds to the count of the elements that one file has asked for, and rejects it past the limit.
void count_elements(int64_t& total, int64_t more, const char* what = "arrays");

/// Tells the format by the content. Every integer type becomes i64. A lone array has no name.
NamedArrays arrays_from_bytes(std::string_view bytes);
/// The same, with the file's name in any error.
NamedArrays load_arrays(const std::filesystem::path& file);

Array read_npy(std::string_view bytes);
NamedArrays read_npz(std::string_view bytes);
NamedArrays read_safetensors(std::string_view bytes);
std::string to_safetensors(const NamedArrays& arrays);

}  // namespace gradfuzz
