#include "ops/rewrites/lengths.h"

#include <algorithm>
#include <array>
#include <set>

#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/ir/limits.h"
#include "ops/rewrites/crops.h"
#include "ops/rewrites/directions.h"

namespace gradfuzz {
namespace {

constexpr int kMostChanges = 32;
/// Of steps on elements that are known, beside a recipe. A large case must be quick to validate.
constexpr int64_t kMostWork = 200'000;

bool is_length(std::string_view attribute) {
  constexpr std::array<std::string_view, 17> kNames = {"shape",
                                                       "size",
                                                       "sizes",
                                                       "normalized_shape",
                                                       "output_size",
                                                       "split_size",
                                                       "start",
                                                       "end",
                                                       "length",
                                                       "index",
                                                       "k",
                                                       "groups",
                                                       "num_groups",
                                                       "storage_offset",
                                                       "input_lengths",
                                                       "target_lengths",
                                                       "ignore_index"};
  return std::ranges::count(kNames, attribute) > 0;
}

bool holds_indices(const Array& array) {
  return array.dtype == DType::kI64 && array.recipe && array.recipe->has_bounds() &&
         array.recipe->low >= 0;
}

void set_reach(Array& indices, int64_t count) {
  Recipe recipe = *indices.recipe;
  recipe.high = recipe.low + static_cast<double>(count);
  indices = from_recipe(indices.dtype, indices.shape, std::move(recipe));
}

/// How far a program runs.
struct Trial {
  bool is_valid = false;
  std::pair<int64_t, int> progress;
  const Statement* last_call = nullptr;
  std::vector<Value> values;
};

/// Data that no longer fills its shape is left out.
Trial try_out(const Case& c) {
  Interpreter run(c);
  Trial trial;
  try {
    for (const Input& input : c.inputs) {
      const Array& array = input.value;
      if (array.recipe || std::ssize(array.data) == array.number_count()) {
        run.bind(input);
      } else {
        const Recipe any{is_floating(array.dtype) ? Recipe::Distribution::kUniform
                                                  : Recipe::Distribution::kWhole};
        run.bind({input.id, from_recipe(array.dtype, array.shape, any), {}, input.differentiated});
      }
    }
    for (const Statement& statement : c.statements) run.execute(statement);
    trial.is_valid = run.tape().work() <= kMostWork;
  } catch (const InvalidCase&) {  // NOLINT(bugprone-empty-catch): its progress says where
  }
  trial.progress = run.progress();
  trial.last_call = run.last_call();
  trial.values = run.values();
  return trial;
}

/// The surest first.
enum class Guess : uint8_t { kSame, kMultiple, kShifted };

/// What a number may have to become, as a length has gone from `from` to `to`.
Ints guesses(Guess guess, int64_t number, int64_t from, int64_t to) {
  if (number == from) return guess == Guess::kSame ? Ints{to} : Ints();
  if (guess == Guess::kSame) return {};
  if (guess == Guess::kShifted) {
    const int64_t times = std::max<int64_t>((number + from / 2) / from, 1);
    return {number + times * (to - from), number + to - from, number * to / from, to};
  }
  if (number % from == 0) return {number / from * to};
  return from % number == 0 && to % (from / number) == 0 ? Ints{to / (from / number)} : Ints();
}

class Search {
 public:
  explicit Search(const Case& c) : case_(c), before_(try_out(c).values) {
    for (Input& input : case_.inputs) {
      if (holds_indices(input.value)) set_reach(input.value, 1);
    }
    lengths_ = lengths_of(case_);
    is_fixed_.resize(lengths_.size());
  }

  std::optional<Case> run(size_t position, int64_t to) {
    fix({position, to});
    trial_ = try_out(case_);
    for (int step = 0; step < kMostChanges && !trial_.is_valid; ++step) {
      note_moved_lengths();
      if (!change_one() && !change_two()) return std::nullopt;
    }
    return trial_.is_valid ? std::optional(case_) : std::nullopt;
  }

 private:
  struct Change {
    size_t position;
    int64_t to;
  };

  void fix(Change change) {
    int64_t& value = *lengths_[change.position].value;
    if (value > 0) moves_.emplace(value, change.to);
    value = change.to;
    is_fixed_[change.position] = true;
  }

  void note_moved_lengths() {
    for (size_t id = 0; id < std::min(before_.size(), trial_.values.size()); ++id) {
      const Shape& old = before_[id].shape;
      const Shape& now = trial_.values[id].shape;
      for (size_t axis = 0; old.size() == now.size() && axis < old.size(); ++axis) {
        if (old[axis] != now[axis] && old[axis] > 0) moves_.emplace(old[axis], now[axis]);
      }
    }
  }

  /// Whether it belongs to the call that complained.
  bool is_near(const Length& length) const {
    const Statement* call = trial_.last_call;
    return call != nullptr && (length.input != nullptr ? contains(call->operands, length.input->id)
                                                       : length.call == call);
  }

  void add_changes(Guess guess, bool near, std::vector<Change>& changes) const {
    for (size_t at = 0; at < lengths_.size(); ++at) {
      const int64_t number = *lengths_[at].value;
      if (is_fixed_[at] || number <= 0 || is_near(lengths_[at]) != near) continue;
      std::set<int64_t> seen{number};
      for (const auto& [from, to] : moves_) {
        for (const int64_t next : guesses(guess, number, from, to)) {
          const int64_t least = lengths_[at].input != nullptr ? 1 : 0;
          if (next >= least && next <= limits::kLargeElements && seen.insert(next).second)
            changes.push_back({at, next});
        }
      }
    }
  }

  bool keep_if_further(std::initializer_list<Change> changes) {
    Ints old;
    for (const Change& change : changes)
      old.push_back(std::exchange(*lengths_[change.position].value, change.to));
    Trial trial = try_out(case_);
    auto previous = old.begin();
    for (const Change& change : changes) *lengths_[change.position].value = *previous++;
    if (!trial.is_valid && trial.progress <= trial_.progress) return false;
    for (const Change& change : changes) fix(change);
    trial_ = std::move(trial);
    return true;
  }

  bool change_one() {
    std::vector<Change> changes;
    for (const Guess guess : {Guess::kSame, Guess::kMultiple}) {
      for (const bool near : {true, false}) add_changes(guess, near, changes);
    }
    add_changes(Guess::kShifted, true, changes);
    return std::ranges::any_of(changes, [&](Change one) { return keep_if_further({one}); });
  }

  bool change_two() {
    std::vector<Change> changes;
    for (const Guess guess : {Guess::kSame, Guess::kMultiple}) add_changes(guess, true, changes);
    for (size_t i = 0; i < changes.size(); ++i) {
      for (size_t k = 0; k < i; ++k) {
        if (changes[k].position != changes[i].position && keep_if_further({changes[k], changes[i]}))
          return true;
      }
    }
    return false;
  }

  Case case_;
  std::vector<Value> before_;
  std::vector<Length> lengths_;
  std::vector<bool> is_fixed_;
  /// The lengths that have changed so far, of inputs and results alike.
  std::set<std::pair<int64_t, int64_t>> moves_;
  Trial trial_;
};

}  // namespace

std::vector<Length> lengths_of(Case& c) {
  std::vector<Length> lengths;
  for (Input& input : c.inputs) {
    for (size_t axis = 0; axis < input.value.shape.size(); ++axis)
      lengths.push_back({&input.value.shape[axis], &input, axis});
  }
  for_each_statement(c.statements, [&](Statement& call) {
    for (size_t i = 0; i < call.attributes.size(); ++i) {
      const std::string& name = call.op->attributes[i].name;
      if (!is_length(name)) continue;
      const auto add = [&](int64_t& number) {
        lengths.push_back({&number, nullptr, 0, &call, name});
      };
      if (auto* number = std::get_if<int64_t>(&call.attributes[i])) add(*number);
      if (auto* list = std::get_if<Ints>(&call.attributes[i])) std::ranges::for_each(*list, add);
    }
  });
  return lengths;
}

void stretch_indices(Case& c) {
  for (Input& input : c.inputs) {
    if (!holds_indices(input.value)) continue;
    const Array before = input.value;
    const auto allows = [&](int64_t count) {
      set_reach(input.value, count);
      return try_out(c).is_valid;
    };
    int64_t allowed = 1;
    int64_t refused = 2 * limits::kLargeElements;
    const bool has_limit = !allows(refused);
    while (has_limit && refused - allowed > 1) {
      const int64_t middle = (allowed + refused) / 2;
      (allows(middle) ? allowed : refused) = middle;
    }
    set_reach(input.value, allowed);
    if (!has_limit) input.value = before;
  }
}

std::optional<Case> with_length(const Case& c, size_t position, int64_t to) try {
  std::optional<Case> found = Search(c).run(position, to);
  if (!found) return std::nullopt;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Array& array = found->inputs[i].value;
    const Array& old = c.inputs[i].value;
    if (array.recipe) {
      array = reshaped_recipe(array, array.shape);
    } else if (std::ranges::equal(array.shape, old.shape, std::less_equal())) {
      array = window_of(old, Shape(old.shape.size()), array.shape);
    } else {
      return std::nullopt;
    }
  }
  stretch_indices(*found);
  fit_directions(*found);
  const Trace validation(*found);
  return found;
} catch (const InvalidCase&) {
  return std::nullopt;
}

std::optional<Case> with_length_from(const Case& c, size_t position, int64_t to) {
  Case copy = c;
  const int64_t now = *lengths_of(copy).at(position).value;
  std::set<int64_t> tried;
  for (const int64_t factor :
       {int64_t{1}, int64_t{2}, int64_t{3}, int64_t{4}, to < now ? 9 : now}) {
    const int64_t length = (to + factor - 1) / std::max<int64_t>(factor, 1) * factor;
    if (length == now || (length > now) != (to > now) || !tried.insert(length).second) continue;
    if (std::optional<Case> found = with_length(c, position, length)) return found;
  }
  return std::nullopt;
}

}  // namespace gradfuzz
