#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "ops/format/case_json.h"

namespace gradfuzz {

/// What a person said of a finding. A marked finding is never new, while it is wrong as it was.
struct Mark {
  /// The id of another finding. If it is empty, the finding is accepted.
  std::string duplicate_of;
  /// Empty, or an http or https address.
  std::string link;
  std::string note;
  /// The `manner_tag` of the finding when it was marked, if that is known.
  std::string seen;

  auto operator<=>(const Mark&) const = default;
};

/// By a finding's id, on all engines.
using Marks = std::map<std::string, Mark>;

bool is_finding_id(std::string_view text);
bool is_link(std::string_view text);

/// A file that is not there has none. Throws InvalidCase with the file and the line.
Marks read_marks(const std::filesystem::path& file);
/// Sets or removes one line, and leaves the others, and comments, as they are.
void write_mark(const std::filesystem::path& file, const std::string& id,
                const std::optional<Mark>& mark);

}  // namespace gradfuzz
