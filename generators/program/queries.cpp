#include "generators/program/queries.h"

#include <algorithm>
#include <map>

#include "generators/values/values.h"

namespace gradfuzz {
namespace {

using Kind = Query::Kind;

class QueryDraw {
 public:
  QueryDraw(Builder& b, Case& c) : b_(b), dice_(b.dice), case_(c) {
    for (const Input& input : c.inputs) {
      if (input.differentiated) leaves_.push_back(input.id);
    }
  }

  void draw() {
    const Mode mode = b_.plan.mode;
    if (mode == Mode::kReverse) {
      training_steps();
    } else if (mode == Mode::kForward) {
      first_order(Kind::kJvp, false);
    } else {
      higher_order(passes_of(mode));
    }
    const auto last =
        std::find_if(case_.queries.rbegin(), case_.queries.rend(), std::mem_fn(&Query::is_reverse));
    if (last != case_.queries.rend() && !last->create_graph) last->keep_graph = dice_.chance(0.2);
  }

 private:
  /// The value of the program whose shape and type it has.
  ValueId like(ValueId id) const {
    const auto found = likes_.find(id);
    return found == likes_.end() ? id : found->second;
  }

  /// All of them, or one, or some: each takes another path through an engine's pruning.
  ValueIds some_of(const ValueIds& ids) {
    if (b_.plan.apart || dice_.chance(0.6)) return ids;
    ValueIds chosen{dice_.element(ids)};
    const double share = dice_.one_of({0.0, 0.5});
    for (const ValueId id : ids) {
      if (id != chosen[0] && dice_.chance(share)) chosen.push_back(id);
    }
    return chosen;
  }

  ValueId direction_for(ValueId id, bool may_differentiate) {
    const Value& value = b_.run().value(like(id));
    // `fit_directions` gives that of a hollow value its shape.
    const Shape shape = b_.run().is_hollow(like(id)) ? Shape(value.shape.size(), 1) : value.shape;
    Input direction = draw_direction(shape, value.dtype, b_.plan, dice_);
    direction.id = case_.fresh('u');
    direction.differentiated =
        may_differentiate && direction.layout != Layout::kBroadcast && dice_.chance(0.5);
    likes_[direction.id] = like(id);
    return case_.seeds.emplace_back(std::move(direction)).id;
  }

  /// Gives the query the directions that it lacks, and its results.
  Query add(Query query, bool differentiate_directions = false) {
    const ValueIds& directed = query.like_directions();
    while (query.seeds.size() < directed.size())
      query.seeds.push_back(direction_for(directed[query.seeds.size()], differentiate_directions));
    query.results.clear();
    for (const ValueId id : query.like_results())
      likes_[query.results.emplace_back(case_.fresh('g'))] = like(id);
    query.keep_graph = query.is_reverse();
    return case_.queries.emplace_back(std::move(query));
  }

  Query first_order(Kind kind, bool inner) {
    Query query{.kind = kind, .of = some_of(case_.outputs), .wrt = some_of(leaves_)};
    if (kind == Kind::kGrad && !b_.intermediates().empty() && dice_.chance(0.8)) {
      if (dice_.chance(0.25)) query.wrt.clear();
      for (const ValueId id : some_of(b_.intermediates())) query.wrt.push_back(id);
    }
    query.create_graph = kind == Kind::kGrad && (inner || dice_.chance(0.15));
    return add(std::move(query), inner && dice_.chance(0.6));
  }

  void maybe_update(double probability) {
    if (!dice_.chance(probability) || b_.plan.checkpoints) return;
    const Input& target = case_.inputs[dice_.integer(0, std::ssize(case_.inputs) - 1)];
    const auto is_view_of_target = [&](ValueId id) {
      return b_.run().value(id).storage == b_.run().value(target.id).storage;
    };
    const auto is_drawn_by = [&](const Statement& call) {
      return !call.is_control() && call.op->is(kDraws) && call.operands.back() == target.id;
    };
    if (!is_floating(target.value.dtype) || std::ranges::any_of(case_.statements, is_drawn_by) ||
        std::ranges::any_of(b_.intermediates(), is_view_of_target))
      return;
    case_.queries.push_back(
        {.kind = Kind::kUpdate, .wrt = {target.id}, .seeds = {direction_for(target.id, false)}});
  }

  void training_steps() {
    const double accumulating = dice_.one_of({0.0, 0.0, 0.5, 1.0});
    Query previous;
    for (int steps = dice_.one_of({1, 1, 1, 2, 2, 3, 4}); steps > 0; --steps) {
      maybe_update(case_.queries.empty() ? 0.04 : 0.15);
      const bool again = !previous.of.empty() && dice_.chance(0.2);
      previous =
          again ? add(previous)
                : first_order(dice_.chance(accumulating) ? Kind::kBackward : Kind::kGrad, false);
    }
  }

  void higher_order(const std::vector<Mode>& passes) {
    Query inner = first_order(passes[0] == Mode::kReverse ? Kind::kGrad : Kind::kJvp, true);
    if (std::ranges::count(passes, Mode::kForward) == 0) {
      if (dice_.chance(0.1)) first_order(Kind::kGrad, false);
      maybe_update(0.03);
    }
    ValueIds directions;
    for (size_t pass = 1; pass < passes.size(); ++pass) {
      const bool is_last = pass + 1 == passes.size();
      Query outer{.kind = Kind::kJvp, .of = some_of(inner.results), .wrt = some_of(leaves_)};
      std::ranges::copy_if(inner.seeds, std::back_inserter(directions),
                           [&](ValueId id) { return case_.given(id)->differentiated; });
      outer.wrt.insert(outer.wrt.end(), directions.begin(), directions.end());
      if (passes[pass] == Mode::kReverse) {
        outer.kind = is_last && dice_.chance(0.15) ? Kind::kBackward : Kind::kGrad;
        outer.create_graph = !is_last;
        // A gradient penalty, often beside the loss itself.
        if (is_last && dice_.chance(0.15)) outer.seeds = outer.of;
        if (dice_.chance(0.15)) outer.of.push_back(dice_.element(case_.outputs));
      }
      inner = add(std::move(outer), !is_last && dice_.chance(0.4));
    }
  }

  Builder& b_;
  Dice& dice_;
  Case& case_;
  ValueIds leaves_;
  std::map<ValueId, ValueId> likes_;
};

}  // namespace

void add_queries(Builder& b, Case& c) { QueryDraw(b, c).draw(); }

}  // namespace gradfuzz
