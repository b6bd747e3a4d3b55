#include "oracles/jets/sweeps.h"

#include <algorithm>

namespace gradfuzz {
namespace {

/// A derivative of the program, as a function that is linear in each of its slots. The first slot
/// takes weights of the outputs, and each further one a direction of the inputs. One slot is left
/// open, and pairs each place with the tensor that gets the derivative there.
struct Term {
  std::vector<Field> slots;
  size_t open = 0;
};
using Terms = std::vector<Term>;

/// Of the pairs in `field`, those whose tensor is one of `keys`, with its partner in its place.
Field exchanged(const Field& field, const ValueIds& keys, const ValueIds& partners) {
  Field found;
  for (size_t i = 0; i < keys.size(); ++i) {
    for (const Placed& placed : field) {
      if (placed.direction == keys[i]) found.push_back({placed.at, partners[i]});
    }
  }
  return found;
}

class Lowering {
 public:
  explicit Lowering(const Case& c) : case_(c) {}

  /// `passed` supplies `of` and the directions, and `asked` the rest.
  Terms terms_of(const Query& passed, const Query& asked) const {
    const bool reverse = asked.is_reverse();
    const ValueIds& for_wrt = reverse ? asked.results : asked.seeds;
    Field at_inputs;
    for (size_t i = 0; i < asked.wrt.size(); ++i) {
      if (!is_direction(asked.wrt[i])) at_inputs.push_back({asked.wrt[i], for_wrt[i]});
    }
    Terms terms;
    const auto add = [&](Term term, size_t slot, Field field) {
      term.slots.resize(std::max(term.slots.size(), slot + 1));
      term.slots[slot] = std::move(field);
      if (reverse) term.open = slot;
      if (std::ranges::none_of(term.slots, &Field::empty)) terms.push_back(std::move(term));
    };
    for (Term& term : differentiated_by(passed)) {
      Field& open = term.slots[term.open];
      open = exchanged(open, passed.of, reverse ? passed.seeds : passed.results);
      add(term, term.slots.size(), at_inputs);
      // It is linear in an earlier query's direction, so a derivative in that takes its slot.
      for (size_t slot = 0; slot < term.slots.size(); ++slot) {
        if (slot != term.open) add(term, slot, exchanged(term.slots[slot], asked.wrt, for_wrt));
      }
    }
    return terms;
  }

 private:
  bool is_direction(ValueId id) const {
    return std::ranges::count(case_.seeds, id, &Input::id) > 0;
  }

  /// An output is the derivative of order zero.
  Terms differentiated_by(const Query& query) const {
    Terms terms;
    Field outputs;
    std::vector<const Query*> seen;
    for (size_t i = 0; i < query.of.size(); ++i) {
      const ValueId id = query.of[i];
      const Query* inner = case_.producer(id);
      if (inner == nullptr && position_of(query.of, id) == i) outputs.push_back({id, id});
      if (inner == nullptr || std::ranges::count(seen, inner) > 0) continue;
      seen.push_back(inner);
      std::ranges::move(terms_of(*inner, *inner), std::back_inserter(terms));
    }
    if (!outputs.empty()) terms.push_back({{outputs}});
    return terms;
  }

  const Case& case_;
};

Sweep sweep_of(Term term) {
  Sweep sweep{.reverse = term.open != 0};
  for (const Placed& placed : term.slots[term.open])
    sweep.reads.push_back({placed.direction, placed.at});
  term.slots.erase(term.slots.begin() + static_cast<int64_t>(term.open));
  sweep.direction = std::move(term.slots.front());
  sweep.along.assign(term.slots.begin() + 1, term.slots.end());
  return sweep;
}

}  // namespace

std::vector<Sweep> sweeps_of(const Case& c, size_t query) {
  const Query& asked = c.queries[query];
  std::vector<Sweep> sweeps;
  for (size_t other = 0; other <= query && asked.kind != Query::Kind::kUpdate; ++other) {
    const Query& passed = c.queries[other];
    const bool accumulates = asked.kind == Query::Kind::kBackward && passed.kind == asked.kind;
    if (other != query && !accumulates) continue;
    for (Term& term : Lowering(c).terms_of(passed, asked))
      sweeps.push_back(sweep_of(std::move(term)));
  }
  return sweeps;
}

}  // namespace gradfuzz
