#include "oracles/jets/sweeps.h"

#include <algorithm>

namespace gradfuzz {
namespace {

const ValueIds& seeded_by(const Query& query) { return query.is_reverse() ? query.of : query.wrt; }
const ValueIds& targets_of(const Query& query) { return query.is_reverse() ? query.wrt : query.of; }

class Lowering {
 public:
  explicit Lowering(const Case& c) : case_(c) {}

  /// `passed` supplies `of` and the cotangents, and `asked` the places to read.
  void reverse(const Query& passed, const Query& asked) {
    const std::vector<Sweep::Read> reads = pair_up<Sweep::Read>(asked.results, asked.wrt);
    for (const Query* inner : sources(passed)) {
      Field cotangents;
      for (size_t i = 0; i < passed.of.size(); ++i) {
        if (case_.producer(passed.of[i]) == inner)
          cotangents.push_back({place_of(passed.of[i]), passed.seeds[i]});
      }
      if (inner == nullptr) {
        add({true, cotangents, {}, reads});
        continue;
      }
      const Field inner_directions = pair_up<Placed>(seeded_by(*inner), inner->seeds);
      add_second(inner->is_reverse() ? Sweep{true, inner_directions, cotangents, reads}
                                     : Sweep{true, cotangents, inner_directions, reads});
      // The inner query is linear in its directions, so the derivative in them is its transpose.
      Sweep transposed{!inner->is_reverse(), cotangents};
      for (const Placed& placed : inner_directions) {
        const size_t position = position_of(asked.wrt, placed.direction);
        if (position < asked.wrt.size())
          transposed.reads.push_back({asked.results[position], placed.at});
      }
      add(std::move(transposed));
    }
  }

  void forward(const Query& query) {
    const Field tangents = pair_up<Placed>(query.wrt, query.seeds);
    for (const Query* inner : sources(query)) {
      std::vector<Sweep::Read> reads;
      for (size_t i = 0; i < query.of.size(); ++i) {
        if (case_.producer(query.of[i]) == inner)
          reads.push_back({query.results[i], place_of(query.of[i])});
      }
      if (inner == nullptr) {
        add({false, tangents, {}, reads});
        continue;
      }
      const Field inner_directions = pair_up<Placed>(seeded_by(*inner), inner->seeds);
      add_second({inner->is_reverse(), inner_directions, tangents, reads});
      // A tangent on one of the inner query's directions passes through it as the direction itself
      // does.
      Sweep linear{inner->is_reverse(), {}, {}, reads};
      for (const Placed& placed : inner_directions) {
        const size_t position = position_of(query.wrt, placed.direction);
        if (position < query.wrt.size())
          linear.direction.push_back({placed.at, query.seeds[position]});
      }
      add(std::move(linear));
    }
  }

  std::vector<Sweep> take() { return std::move(sweeps_); }

 private:
  template <class Pair>
  static std::vector<Pair> pair_up(const ValueIds& first, const ValueIds& second) {
    std::vector<Pair> pairs(first.size());
    for (size_t i = 0; i < first.size(); ++i) pairs[i] = {first[i], second[i]};
    return pairs;
  }

  /// The queries whose results `query` differentiates, and null if it has outputs in `of`.
  std::vector<const Query*> sources(const Query& query) const {
    std::vector<const Query*> found;
    for (const ValueId id : query.of) {
      const Query* inner = case_.producer(id);
      if (std::ranges::count(found, inner) == 0) found.push_back(inner);
    }
    return found;
  }

  /// The value of the program that an output, or a first-order result, belongs to.
  ValueId place_of(ValueId id) const {
    const Query* inner = case_.producer(id);
    return inner == nullptr ? id : targets_of(*inner)[position_of(inner->results, id)];
  }

  /// The program does not depend on directions, so whatever is placed or read at one is zero.
  template <class Item>
  void drop_directions(std::vector<Item>& items) const {
    std::erase_if(items, [&](const Item& item) {
      return std::ranges::count(case_.seeds, item.at, &Input::id) > 0;
    });
  }

  void add(Sweep sweep) {
    drop_directions(sweep.direction);
    drop_directions(sweep.reads);
    if (!sweep.direction.empty() && !sweep.reads.empty()) sweeps_.push_back(std::move(sweep));
  }

  void add_second(Sweep sweep) {
    drop_directions(sweep.along);
    if (!sweep.along.empty()) add(std::move(sweep));
  }

  const Case& case_;
  std::vector<Sweep> sweeps_;
};

}  // namespace

std::vector<Sweep> sweeps_of(const Case& c, size_t query) {
  const Query& asked = c.queries[query];
  Lowering lowering(c);
  if (asked.kind == Query::Kind::kJvp) lowering.forward(asked);
  if (asked.kind == Query::Kind::kGrad) lowering.reverse(asked, asked);
  for (size_t earlier = 0; asked.kind == Query::Kind::kBackward && earlier <= query; ++earlier) {
    if (c.queries[earlier].kind == Query::Kind::kBackward)
      lowering.reverse(c.queries[earlier], asked);
  }
  return lowering.take();
}

}  // namespace gradfuzz
