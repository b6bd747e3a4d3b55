#include "ops/ir/structure.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <numeric>
#include "ops/ir/error.h"
#include "ops/ir/limits.h"
#include "ops/ir/recipe.h"

namespace gradfuzz {
namespace {

void expect_count(const char* what, size_t count, size_t expected) {
  if (count != expected) reject("expected {} {}, found {}", expected, what, count);
}

void check_order(const Input& input) {
  const size_t rank = input.value.shape.size();
  if (input.layout == Layout::kChannelsLast && rank < 3)
    reject("channels_last needs 3 axes or more");
  if (input.layout == Layout::kSliced && rank == 0) reject("a sliced tensor needs an axis");
  if (input.layout == Layout::kConjugated && !is_complex(input.value.dtype))
    reject("only a complex tensor can be conjugated");
  Ints axes(input.layout == Layout::kPermuted ? rank : 0);
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(input.order, axes))
    reject("order goes with the layout permuted, and must name each axis once");
}

void check_given(const Input& input) {
  const Array& array = input.value;
  if (array.recipe) within("recipe", [&] { check_recipe(array); });
  expect_count("elements", array.data.size(), array.recipe ? 0 : array.number_count());
  check_order(input);
  if (input.differentiated && !is_floating(array.dtype)) {
    reject("a tensor of {} cannot be differentiated", name_of(array.dtype));
  }
  for (const double element : array.data) {
    if (!std::isnan(element) ? round_to(array.dtype, element) != element
                             : !is_floating(array.dtype)) {
      reject("{} is not a value of {}", to_text(element), name_of(array.dtype));
    }
  }
  if (input.layout != Layout::kBroadcast) return;
  if (input.differentiated) reject("a broadcast tensor cannot be differentiated");
  const auto later = array.data | std::views::drop(parts_of(array.dtype));
  if (!std::equal(later.begin(), later.end(), array.data.begin()) ||
      (array.recipe && !array.recipe->is_constant())) {
    reject("the elements of a broadcast tensor must all be equal");
  }
}

void check_vmap(const Statement& call) {
  expect_count("axes", call.vmap.size(), call.operands.size());
  if (std::ranges::max(call.vmap) == kShared) reject("some operand needs an axis");
  if (call.op->is(kDraws | kAdded)) reject("{} cannot be in a vmap", call.op->name);
  for (size_t i = 0; i < call.vmap.size(); ++i) {
    if (call.operands[i] == kAbsent && call.vmap[i] != kShared)
      reject("an operand that is left out has no axis");
  }
}

class Scopes {
 public:
  explicit Scopes(const Case& c) : case_(c), state_(c.id_count(), State::kUnseen) {}

  void define(ValueId id) {
    if (state_[id] != State::kUnseen) reject("{} is defined twice", case_.name(id));
    state_[id] = State::kVisible;
    visible_.push_back(id);
  }

  void use(ValueId id) const {
    if (id == kAbsent) reject("a required operand is missing");
    if (state_[id] == State::kUnseen) reject("{} is not defined before this point", case_.name(id));
    if (state_[id] == State::kGone) reject("{} is local to a block that has ended", case_.name(id));
  }

  void check(const std::vector<Statement>& statements, int depth) {
    if (depth > limits::kNesting) reject("blocks are nested more than {} deep", limits::kNesting);
    for (size_t i = 0; i < statements.size(); ++i) {
      within("statements", i, [&] {
        const Statement& statement = statements[i];
        statement.is_control() ? check_control(statement, depth) : check_call(statement);
        for (const ValueId id : statement.results) define(id);
      });
    }
  }

 private:
  enum class State : uint8_t { kUnseen, kVisible, kGone };

  void check_call(const Statement& call) const {
    const Op& op = *call.op;
    const size_t count = call.operands.size();
    if (op.is(kVariadic) ? count < op.operands.size() : count != op.operands.size()) {
      reject("{} takes {} operands, not {}", op.name, op.operands.size(), count);
    }
    for (size_t i = 0; i < count; ++i) {
      if (call.operands[i] != kAbsent || !op.operand(i).optional) use(call.operands[i]);
    }
    if (!call.vmap.empty()) within("vmap", [&] { check_vmap(call); });
    if (call.kind != Statement::Kind::kInPlace) return;
    if (!op.is(kInPlace)) reject("{} has no in-place form", op.name);
    if (!call.results.empty()) reject("an in-place call has no results");
  }

  void check_control(const Statement& statement, int depth) {
    const bool is_if = statement.kind == Statement::Kind::kIf;
    const size_t results = statement.results.size();
    const size_t passed = results + statement.conditions();
    expect_count("initial values", statement.operands.size() - statement.conditions(),
                 is_if ? 0 : results);
    for (const ValueId id : statement.operands) use(id);
    if (statement.trips < 0 || statement.trips > limits::kTrips) {
      reject("a loop makes 0 to {} trips, not {}", limits::kTrips, statement.trips);
    }
    for (size_t side = 0; side < statement.blocks.size(); ++side) {
      const Block& block = statement.blocks[side];
      const char* branch = side == 0 ? "then" : "else";
      within(is_if ? branch : "body", [&] {
        expect_count("parameters", block.parameters.size(), is_if ? 0 : results + 1);
        expect_count("yields", block.yields.size(), is_if ? results : passed);
        const size_t outer = visible_.size();
        for (const ValueId id : block.parameters) define(id);
        check(block.statements, depth + 1);
        for (const ValueId id : block.yields) use(id);
        for (; visible_.size() > outer; visible_.pop_back()) state_[visible_.back()] = State::kGone;
      });
    }
  }

  const Case& case_;
  std::vector<State> state_;
  ValueIds visible_;
};

class QueryOrder {
 public:
  QueryOrder(const Case& c, Scopes& scopes) : case_(c), scopes_(scopes) {}

  void check(const Query& query) {
    for (const ValueIds* ids : {&query.of, &query.wrt, &query.seeds}) {
      for (const ValueId id : *ids) scopes_.use(id);
    }
    query.kind == Query::Kind::kUpdate ? check_update(query) : check_derivative(query);
    for (const ValueId id : query.results) scopes_.define(id);
  }

 private:
  bool is_direction(ValueId id) const {
    return std::ranges::count(case_.seeds, id, &Input::id) > 0;
  }

  void check_update(const Query& query) {
    const Input* target = case_.given(query.wrt.at(0));
    if (target == nullptr || is_direction(target->id) || target->layout == Layout::kBroadcast) {
      reject("only an input that is not broadcast can be updated");
    }
    if (!is_direction(query.seeds.at(0))) reject("the delta must be a seed");
    updated_ = true;
  }

  void check_derivative(const Query& query) {
    const bool reverse = query.is_reverse();
    if (query.of.empty() || query.wrt.empty()) reject("`of` and `wrt` must each name a tensor");
    expect_count(reverse ? "cotangents" : "tangents", query.seeds.size(),
                 query.like_directions().size());
    expect_count("results", query.results.size(), query.like_results().size());
    if (reverse && released_) reject("an earlier query did not keep the graph");
    if (!reverse && updated_) reject("forward mode cannot follow an update");
    if (query.create_graph && !query.keep_graph) reject("create_graph needs keep_graph");
    released_ |= reverse && !query.keep_graph;

    for (const ValueId id : query.of) check_differentiated(query, id);
    for (size_t i = 0; i < query.seeds.size(); ++i) {
      // A result as its own cotangent gives the gradient of half its squared norm: a penalty.
      const ValueId id = query.seeds[i];
      const bool penalty = reverse && id == query.of[i] && case_.producer(id) != nullptr;
      if (!penalty && !is_direction(id)) reject("{} is not a seed", case_.name(id));
    }
    const bool plain = query.kind == Query::Kind::kGrad && mode_of(case_, query) == Mode::kReverse;
    std::set<ValueId> seen;
    for (const ValueId id : query.wrt) {
      const Input* leaf = case_.given(id);
      const std::string& name = case_.name(id);
      if (!seen.insert(id).second) reject("{} is in `wrt` twice", name);
      if (leaf != nullptr && !leaf->differentiated) reject("{} has `grad` off", name);
      if (leaf == nullptr && (!plain || case_.producer(id) != nullptr)) {
        reject("{} is not an input, and only a first-order `grad` may ask for an intermediate",
               name);
      }
    }
  }

  void check_differentiated(const Query& query, ValueId id) const {
    if (contains(case_.outputs, id)) return;
    const Query* inner = case_.producer(id);
    const std::string& name = case_.name(id);
    if (inner == nullptr) reject("{} is neither an output nor a query's result", name);
    if (inner->kind == Query::Kind::kBackward) reject("{} is accumulated; use `grad` for it", name);
    if (order_of(mode_of(case_, *inner)) == kMostOrder)
      reject("{} is already a derivative of order {}", name, kMostOrder);
    if (!std::ranges::all_of(inner->seeds, [&](ValueId seed) { return is_direction(seed); }))
      reject("{} has a result as its cotangent, so it cannot be differentiated", name);
    if (query.is_reverse()) check_recorded(id);
  }

  /// A backward pass goes through every pass behind a result, also by way of a tangent.
  void check_recorded(ValueId id) const {
    const Query* inner = case_.producer(id);
    if (inner == nullptr) return;
    if (inner->is_reverse() && !inner->create_graph)
      reject("{} was computed without create_graph", case_.name(id));
    for (const ValueId behind : inner->of) check_recorded(behind);
  }

  const Case& case_;
  Scopes& scopes_;
  bool released_ = false;
  bool updated_ = false;
};

/// A region that is computed again would repeat a write, or see one that came after it. Engines
/// differ on what a `vmap` shares.
void check_writes(const Case& c) {
  bool checkpoints = false;
  bool vmaps = false;
  bool writes = false;
  for_each_statement(c.statements, [&](const Statement& statement) {
    checkpoints |= statement.checkpointed;
    vmaps |= !statement.vmap.empty();
    writes |= statement.kind == Statement::Kind::kInPlace;
  });
  if (vmaps && writes) reject("a case with a vmap can have no in-place call");
  if (vmaps && !c.intermediates().empty()) reject("a case with a vmap can query no intermediate");
  writes |= std::ranges::count(c.queries, Query::Kind::kUpdate, &Query::kind) > 0;
  if (checkpoints && writes) reject("a case with a checkpoint can have no in-place call or update");
}

/// An engine never reads what stands for its draw.
void check_draws(const Case& c) {
  for_each_statement(c.statements, [&](const Statement& call) {
    if (call.is_control() || !call.op->is(kDraws)) return;
    for (const Query& query : c.queries) {
      if (std::ranges::count(query.wrt, call.operands.back()) > 0)
        reject("{} stands for what {} draws, so no query can name it", c.name(call.operands.back()),
               call.op->name);
    }
  });
}

void check_model(const Case& c) {
  if (c.is_large()) reject("a case with a tensor file can have no recipe");
  if (std::ranges::any_of(c.inputs, [](const Input& x) { return is_complex(x.value.dtype); }))
    reject("a case with a tensor file can have no complex input");
  for (size_t i = 0; i < c.statements.size(); ++i) {
    const Statement& call = c.statements[i];
    if (call.kind == Statement::Kind::kCall && call.vmap.empty() && call.autocast.empty() &&
        !call.op->is(kDraws | kGivesComplex))
      continue;
    within("statements", i, [] { reject("a case with a tensor file can have only plain calls"); });
  }
}

}  // namespace

void check_structure(const Case& c) {
  Scopes scopes(c);
  const auto define_all = [&](const char* field, const std::vector<Input>& list) {
    for (size_t i = 0; i < list.size(); ++i) {
      within(field, i, [&] {
        check_given(list[i]);
        scopes.define(list[i].id);
      });
    }
  };
  if (c.threads < 1 || c.threads > limits::kThreads)
    within("threads", [&] { reject("expected 1 to {}, found {}", limits::kThreads, c.threads); });
  if (std::ranges::count_if(c.styles, is_exclusive) > 1) {
    within("styles", [] {
      reject(
          "expected at most one of graph-breaks, custom-function, func-grad and compiled-autograd");
    });
  }
  if (c.stage.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    within("stage", [] { reject("expected lowercase letters, digits and hyphens"); });
  define_all("inputs", c.inputs);
  scopes.check(c.statements, 0);
  within("outputs", [&] {
    if (c.outputs.empty()) reject("a program needs an output");
    for (const ValueId id : c.outputs) scopes.use(id);
  });
  define_all("seeds", c.seeds);
  QueryOrder order(c, scopes);
  for (size_t i = 0; i < c.queries.size(); ++i)
    within("queries", i, [&] { order.check(c.queries[i]); });
  check_writes(c);
  check_draws(c);
  if (c.is_model()) check_model(c);
}

}  // namespace gradfuzz
