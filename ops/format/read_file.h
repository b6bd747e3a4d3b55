#pragma once

#include <filesystem>
#include <string>

namespace gradfuzz {

/// Throws InvalidCase, without the file's name, if it cannot be read or is longer than the limit.
std::string read_file(const std::filesystem::path& file, size_t most_bytes);

}  // namespace gradfuzz
