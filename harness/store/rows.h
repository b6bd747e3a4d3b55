#pragma once

#include <map>
#include <string>
#include <vector>

#include "oracles/verdict/manner.h"

/// One bug is one row of a list, with its other forms under it.
namespace gradfuzz {

struct RowMember {
  std::string id;
  /// The finding that it is a form of, and its entry in the corpus. Either may be empty.
  std::string parent;
  std::string entry;
  bool is_fixed = false;
  bool is_alarm = false;
  Severity severity = Severity::kSilent;
  size_t triggers = 0;
};

/// For each id, that of the finding which heads its row: an alarm before all, then the worst, and
/// then the plainest. Forms that are fixed have a row apart from those that are not.
std::map<std::string, std::string> heads_of_rows(const std::vector<RowMember>& members);

}  // namespace gradfuzz
