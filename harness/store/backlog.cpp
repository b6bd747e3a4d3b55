#include "harness/store/backlog.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/store/files.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolder = "unfinished";
constexpr const char* kFinished = ".done";

fs::path mark_of(fs::path file) { return file.replace_extension(kFinished); }

}  // namespace

Backlog::Backlog(const Store& store, const EngineInfo& engine)
    : folder_(store.folder() / kFolder), prefix_(as_file_name(key_of(engine)) + "+") {}

fs::path Backlog::file_for(uint64_t seed, uint64_t number) const {
  return folder_ / fmt::format("{}{}-{}.json", prefix_, seed, number);
}

void Backlog::keep(const fs::path& file, const Case& c) {
  fs::remove(mark_of(file));
  write_file(file, case_to_text(c));
}

void Backlog::finish(const fs::path& file) {
  write_file(mark_of(file), "");
  fs::remove(file);
}

std::vector<fs::path> Backlog::files(const Shard& shard) const {
  std::vector<fs::path> found;
  std::error_code none;
  for (const fs::path& file : fs::directory_iterator(folder_, none)) {
    const std::string name = file.filename();
    if (name.starts_with(prefix_) && file.extension() == ".json" && !fs::exists(mark_of(file)) &&
        std::stoul(short_hash(name), nullptr, 16) % shard.count == shard.index)
      found.push_back(file);
  }
  std::ranges::sort(found);
  return found;
}

void Backlog::merge_marks(const fs::path& source, const fs::path& target) {
  std::error_code none;
  for (fs::path mark : fs::directory_iterator(source / kFolder, none)) {
    if (mark.extension() == kFinished)
      finish(target / kFolder / mark.replace_extension(".json").filename());
  }
}

}  // namespace gradfuzz
