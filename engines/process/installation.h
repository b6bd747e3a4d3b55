#pragma once

#include <filesystem>

namespace gradfuzz {

/// The folder of the running program, where the C++ workers lie too.
std::filesystem::path program_folder();

/// Where the Python worker, the corpus and the default interpreters are found.
inline std::filesystem::path share_folder() {
  return program_folder().parent_path() / "share" / "gradfuzz";
}

}  // namespace gradfuzz
