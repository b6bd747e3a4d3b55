#include "ops/format/read_file.h"

#include <cerrno>
#include <fstream>

#include "ops/ir/error.h"

namespace gradfuzz {

std::string read_file(const std::filesystem::path& file, size_t most_bytes) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) reject("cannot be read: {}", std::generic_category().message(errno));
  if (std::filesystem::is_directory(file)) reject("is a folder, not a file");
  const auto check = [&](size_t bytes) {
    if (bytes > most_bytes) reject("is past the limit of {} MiB", most_bytes >> 20);
  };
  // A pipe has no size, and is checked as it is read.
  if (std::filesystem::is_regular_file(file)) check(std::filesystem::file_size(file));
  std::string text;
  std::string chunk(size_t{1} << 16, '\0');
  while (stream.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    text.append(chunk, 0, stream.gcount());
    check(text.size());
  }
  return text;
}

}  // namespace gradfuzz
