#include "ops/ir/case.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <ranges>
#include <utility>

#include "ops/ir/recipe.h"

namespace gradfuzz {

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

Case::Origin Case::origin(ValueId id) const {
  // The ids of a list are mostly consecutive, so a first round looks only where that would put it.
  for (const bool guess : {true, false}) {
    const auto position_in = [&](const auto& list, auto id_of) -> size_t {
      if (!guess || list.empty()) return std::ranges::find(list, id, id_of) - list.begin();
      const size_t at = static_cast<size_t>(id) - id_of(list[0]);
      return at < list.size() && id_of(list[at]) == id ? at : list.size();
    };
    for (const auto* list : {&inputs, &seeds}) {
      const size_t at = position_in(*list, std::mem_fn(&Input::id));
      if (at < list->size()) return {.given = &(*list)[at]};
    }
    for (const Query& query : queries) {
      const size_t at = position_in(query.results, std::identity());
      if (at < query.results.size()) return {.producer = &query, .position = at};
    }
  }
  return {};
}

bool Case::is_large() const {
  bool found = false;
  for_each_given(*this, [&](const Input& given) { found |= given.value.recipe != nullptr; });
  return found;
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

std::vector<Query> Case::queries_behind(const Query& query) const {
  std::vector<Query> found;
  ValueIds wanted = query.of;
  for (const Query& other : std::views::reverse(queries)) {
    if (std::ranges::find_first_of(wanted, other.results) == wanted.end()) continue;
    wanted.insert(wanted.end(), other.of.begin(), other.of.end());
    found.insert(found.begin(), other);
  }
  return found;
}

std::vector<Mode> passes_of(Mode mode) {
  std::vector<Mode> passes;
  for (int rest = static_cast<int>(mode); rest >= 0; rest = rest / 2 - 1)
    passes.insert(passes.begin(), static_cast<Mode>(rest % 2));
  return passes;
}

int order_of(Mode mode) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(mode) + 2)) - 1;
}

bool has_pass(Mode mode, Mode pass) { return std::ranges::count(passes_of(mode), pass) > 0; }

std::vector<Mode> pairs_in(Mode mode) {
  const std::vector<Mode> passes = passes_of(mode);
  std::vector<Mode> pairs;
  for (size_t outer = 1; outer < passes.size(); ++outer) {
    for (size_t inner = 0; inner < outer; ++inner)
      pairs.push_back(over(passes[outer], passes[inner]));
  }
  return pairs;
}

Mode mode_of(const Case& c, const Query& query) {
  const Mode own = query.is_reverse() ? Mode::kReverse : Mode::kForward;
  Mode mode = own;
  const Query* last = nullptr;
  for (const ValueId id : query.of) {
    const Query* inner = c.producer(id);
    if (inner != nullptr && inner != std::exchange(last, inner))
      mode = std::max(mode, over(own, mode_of(c, *inner)));
  }
  return mode;
}

std::string_view name_of(Layout layout) {
  constexpr std::array kNames = {"contiguous", "transposed",    "strided",
                                 "broadcast",  "channels_last", "permuted",
                                 "sliced",     "unaligned",     "conjugated"};
  return kNames.at(static_cast<size_t>(layout));
}

std::string_view name_of(Query::Kind kind) {
  constexpr std::array kNames = {"grad", "backward", "jvp", "update"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(Style style) {
  constexpr std::array kNames = {"dynamic-shapes",     "called-twice", "rolled-loops",
                                 "batched-directions", "per-sample",   "graph-breaks",
                                 "custom-function",    "func-grad",    "compiled-autograd"};
  return kNames.at(static_cast<size_t>(style));
}

std::string_view name_of(Mode mode) {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names{"reverse", "forward"};
    for (size_t i = 2; i < kModeCount; ++i)
      names.push_back(names[i % 2] + "-over-" + names[i / 2 - 1]);
    return names;
  }();
  return kNames.at(static_cast<size_t>(mode));
}

size_t statement_count(const Case& c) {
  size_t count = 0;
  for_each_statement(c.statements, [&](const Statement&) { ++count; });
  return count;
}

Case written_out(Case c) {
  for_each_given(c, [](Input& given) { given.value = written_out(std::move(given.value)); });
  return c;
}

size_t position_of(const ValueIds& ids, ValueId id) {
  return std::ranges::find(ids, id) - ids.begin();
}

}  // namespace gradfuzz
