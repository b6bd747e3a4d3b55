#include "harness/store/marks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "harness/store/files.h"
#include "ops/format/read_file.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSeen = "seen=";

void replace_all(std::string& text, std::string_view part, char letter) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at)
    text.replace(at, part.size(), 1, letter);
}

std::vector<std::string> lines_of(const fs::path& file) {
  std::vector<std::string> lines;
  if (!fs::exists(file)) return lines;
  std::string text = read_file(file, limits::kFileBytes);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    reject("the text is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  replace_all(text, "\r\n", '\n');
  replace_all(text, "\r", '\n');
  replace_all(text, "\t", ' ');
  replace_all(text, "\xC2\xA0", ' ');  // A no-break space, as in text from a web page.
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  return lines;
}

/// Removes the first word from the text.
std::string take_word(std::string& text) {
  text.erase(0, text.find_first_not_of(' '));
  std::string word = text.substr(0, text.find(' '));
  text.erase(0, text.find_first_not_of(' ', word.size()));
  return word;
}

std::string take_id(std::string& text) {
  std::string id = take_word(text);
  if (!is_finding_id(id)) reject("\"{}\" is no id of a finding, such as 6a579bab", first_line(id));
  return id;
}

Mark read_mark(std::string rest) {
  Mark mark;
  const std::string verb = take_word(rest);
  if (verb == "duplicate-of") {
    mark.duplicate_of = take_id(rest);
  } else if (verb != "accepted") {
    reject(R"(expected "accepted" or "duplicate-of", found "{}")", first_line(verb));
  }
  if (rest.starts_with(kSeen)) mark.seen = take_word(rest).substr(kSeen.size());
  if (is_link(rest.substr(0, rest.find(' ')))) mark.link = take_word(rest);
  mark.note = printable(rest);
  return mark;
}

std::string line_for(const std::string& id, const Mark& mark) {
  std::string line =
      id + (mark.duplicate_of.empty() ? " accepted" : " duplicate-of " + mark.duplicate_of);
  if (!mark.seen.empty()) line += fmt::format(" {}{}", kSeen, mark.seen);
  for (const std::string* part : {&mark.link, &mark.note}) line += part->empty() ? "" : " " + *part;
  std::ranges::replace(line, '\n', ' ');
  return printable(line);
}

/// Keeps two people who mark at once from losing each other's line.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(descriptor_, LOCK_EX);
  }
  ~FolderLock() { close(descriptor_); }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace

bool is_finding_id(std::string_view text) {
  return text.size() == 8 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_link(std::string_view text) {
  return (text.starts_with("https://") || text.starts_with("http://")) &&
         std::ranges::all_of(text, [](unsigned char letter) { return letter > ' '; });
}

Marks read_marks(const fs::path& file) {
  Marks marks;
  int number = 0;
  try {
    for (std::string line : lines_of(file)) {
      ++number;
      line.erase(0, line.find_first_not_of(' '));
      if (line.empty() || line[0] == '#') continue;
      const std::string id = take_id(line);
      if (!marks.emplace(id, read_mark(line)).second) reject("{} is marked twice", id);
    }
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.cause(),
                      file.string() + (number == 0 ? "" : fmt::format(": line {}", number)));
  }
  return marks;
}

void write_mark(const fs::path& file, const std::string& id, const std::optional<Mark>& mark) {
  const FolderLock lock(fs::absolute(file).parent_path());
  read_marks(file);
  std::vector<std::string> lines = lines_of(file);
  const auto id_in = [](std::string line) { return take_word(line); };
  std::erase_if(lines, [&](const std::string& line) { return id_in(line) == id; });
  // In the order of ids, so that the file does not depend on the order of marking.
  const auto place = std::ranges::find_if(lines, [&](const std::string& line) {
    return is_finding_id(id_in(line)) && id_in(line) > id;
  });
  if (mark) lines.insert(place, line_for(id, *mark));
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  write_file(fs::weakly_canonical(file), text);
}

}  // namespace gradfuzz
