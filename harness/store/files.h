#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace gradfuzz {

/// Writes the whole text or nothing, and makes the folder if need be. Throws std::system_error.
void write_file(const std::filesystem::path& file, std::string_view text);

/// Makes a new folder with all that `fill` writes to the path that it is given, or else nothing.
/// That path's name starts with a dot, so a corpus ignores one that a kill has left behind.
void write_folder(const std::filesystem::path& folder,
                  const std::function<void(const std::filesystem::path&)>& fill);

/// Text from an engine or a user, as part of a file's name.
std::string as_file_name(std::string text);

/// The case files that paths name. In a folder those are all `.json` files at any depth, except
/// those beside a `case.json`, which describe it, and its `earlier` cases and `forms`, and the
/// folders `support` and `report`. Throws InvalidCase if a path is missing or holds none.
std::vector<std::filesystem::path> case_files(const std::vector<std::string>& paths);

}  // namespace gradfuzz
