#include "harness/store/rows.h"

#include <tuple>

namespace gradfuzz {

std::map<std::string, std::string> heads_of_rows(const std::vector<RowMember>& members) {
  // A forest over ids and entries. Merged stores may link two findings both ways.
  std::map<std::string, std::string> above;
  const auto root = [&](std::string key) {
    for (auto next = above.find(key); next != above.end(); next = above.find(key))
      key = next->second;
    return key;
  };
  for (const RowMember& member : members) {
    const std::string other = member.entry.empty() ? member.parent : "/" + member.entry;
    const std::string own = root(member.id);
    if (!other.empty() && own != root(other)) above[own] = root(other);
  }
  const auto rank = [](const RowMember& m) {
    return std::tuple(!m.is_alarm, m.severity, m.triggers, m.id);
  };
  std::map<std::pair<std::string, bool>, const RowMember*> best;
  for (const RowMember& member : members) {
    const RowMember*& head = best[{root(member.id), member.is_fixed}];
    if (head == nullptr || rank(member) < rank(*head)) head = &member;
  }
  std::map<std::string, std::string> heads;
  for (const RowMember& member : members)
    heads[member.id] = best.at({root(member.id), member.is_fixed})->id;
  return heads;
}

}  // namespace gradfuzz
