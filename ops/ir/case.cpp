#include "ops/ir/case.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace gradfuzz {

namespace {

/// The ids of a list are mostly consecutive, so this place is worth a look before a search.
size_t likely_place(ValueId id, ValueId first) { return static_cast<size_t>(id) - first; }

const Input* find_by_place(const std::vector<Input>& list, ValueId id) {
  const size_t place = list.empty() ? 0 : likely_place(id, list[0].id);
  return place < list.size() && list[place].id == id ? &list[place] : nullptr;
}

bool is_in_place(const ValueIds& ids, ValueId id) {
  return !ids.empty() && likely_place(id, ids[0]) < ids.size() &&
         ids[likely_place(id, ids[0])] == id;
}

}  // namespace

ValueId Case::declare(std::string name) {
  int32_t number = 0;
  if (!name.empty() && std::from_chars(&name[1], &name[name.size()], number).ec == std::errc()) {
    next_number_ = std::max(next_number_, int64_t{number} + 1);
  }
  names_.push_back(std::move(name));
  return static_cast<ValueId>(names_.size() - 1);
}

ValueId Case::fresh(char letter) {
  names_.push_back(letter + std::to_string(next_number_++));
  return static_cast<ValueId>(names_.size() - 1);
}

const Input* Case::given(ValueId id) const {
  for (const auto* list : {&inputs, &seeds}) {
    if (const Input* found = find_by_place(*list, id)) return found;
  }
  for (const auto* list : {&inputs, &seeds}) {
    const auto found = std::ranges::find(*list, id, &Input::id);
    if (found != list->end()) return &*found;
  }
  return nullptr;
}

const Query* Case::producer(ValueId id) const {
  if (find_by_place(inputs, id) != nullptr) return nullptr;
  for (const Query& query : queries) {
    if (is_in_place(query.results, id)) return &query;
  }
  for (const Query& query : queries) {
    if (contains(query.results, id)) return &query;
  }
  return nullptr;
}

ValueIds Case::intermediates() const {
  ValueIds found;
  for (const Query& query : queries) {
    for (const ValueId id : query.wrt) {
      if (given(id) == nullptr && !contains(found, id)) found.push_back(id);
    }
  }
  return found;
}

Mode mode_of(const Case& c, const Query& query) {
  const bool reverse = query.is_reverse();
  Mode mode = reverse ? Mode::kReverse : Mode::kForward;
  for (const ValueId id : query.of) {
    const Query* inner = c.producer(id);
    if (inner == nullptr) continue;
    const Mode over_reverse = reverse ? Mode::kReverseOverReverse : Mode::kForwardOverReverse;
    const Mode over_forward = reverse ? Mode::kReverseOverForward : Mode::kForwardOverForward;
    mode = std::max(mode, inner->is_reverse() ? over_reverse : over_forward);
  }
  return mode;
}

std::string_view name_of(Layout layout) {
  constexpr std::array kNames = {"contiguous", "transposed", "strided", "broadcast"};
  return kNames.at(static_cast<size_t>(layout));
}

std::string_view name_of(Query::Kind kind) {
  constexpr std::array kNames = {"grad", "backward", "jvp", "update"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(Mode mode) {
  constexpr std::array kNames = {"reverse",
                                 "forward",
                                 "reverse-over-reverse",
                                 "forward-over-reverse",
                                 "reverse-over-forward",
                                 "forward-over-forward"};
  return kNames.at(static_cast<size_t>(mode));
}

size_t statement_count(const Case& c) {
  size_t count = 0;
  for_each_statement(c.statements, [&](const Statement&) { ++count; });
  return count;
}

size_t position_of(const ValueIds& ids, ValueId id) {
  return std::ranges::find(ids, id) - ids.begin();
}

}  // namespace gradfuzz
