#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gradfuzz {

/// Writes the whole text or nothing, and makes the folder if need be. Throws std::system_error.
void write_file(const std::filesystem::path& file, std::string_view text);

/// Text from an engine or a user, as part of a file's name.
std::string as_file_name(std::string text);

/// The case files that paths name. In a folder those are all `.json` files at any depth, except
/// those beside a `case.json`, which describe it, and its `earlier` cases, and the folders
/// `support` and `report`. Throws InvalidCase if a path is missing or holds none.
std::vector<std::filesystem::path> case_files(const std::vector<std::string>& paths);

}  // namespace gradfuzz
