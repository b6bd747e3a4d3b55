#include "harness/store/files.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>

#include "ops/ir/error.h"

namespace gradfuzz {

namespace fs = std::filesystem;

void write_file(const fs::path& file, std::string_view text) {
  std::error_code ignored;
  if (file.has_parent_path()) fs::create_directories(file.parent_path(), ignored);
  const fs::path partial = fmt::format("{}.{}-{}.partial", file.string(), getpid(), gettid());
  std::ofstream stream(partial, std::ios::binary);
  stream << text;
  stream.close();
  if (stream && std::rename(partial.c_str(), file.c_str()) == 0) return;
  const int cause = errno;
  fs::remove(partial, ignored);
  throw std::system_error(cause, std::generic_category(), "cannot write " + file.string());
}

void write_folder(const fs::path& folder, const std::function<void(const fs::path&)>& fill) {
  const fs::path staged =
      folder.parent_path() / fmt::format(".{}.{}.partial", folder.filename().string(), getpid());
  try {
    fs::create_directories(staged);
    fill(staged);
    fs::rename(staged, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
    throw;
  }
}

std::string as_file_name(std::string text) {
  const auto is_odd = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '_';
  };
  std::ranges::replace_if(text, is_odd, '-');
  return text.substr(0, 200);
}

std::vector<fs::path> case_files(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    if (!fs::exists(path)) throw InvalidCase("no such file or folder", path);
    if (!fs::is_directory(path)) {
      files.emplace_back(path);
      continue;
    }
    const int64_t before = std::ssize(files);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      const fs::path& file = entry.path();
      const fs::path folder = file.parent_path().filename();
      if (file.extension() != ".json" || entry.is_directory() || folder == "support" ||
          folder == "report" ||
          ((folder == "earlier" || folder == "forms") &&
           fs::exists(file.parent_path().parent_path() / "case.json") &&
           !fs::equivalent(file.parent_path(), path)))
        continue;
      if (file.filename() == "case.json" || !fs::exists(file.parent_path() / "case.json"))
        files.push_back(file);
    }
    if (std::ssize(files) == before) throw InvalidCase("holds no case files", path);
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

}  // namespace gradfuzz
