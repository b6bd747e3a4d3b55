#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "generators/program/plan.h"
#include "ops/interpreter/interpreter.h"

namespace gradfuzz {

/// A program under construction. Each statement runs as it is added, so the generators can see
/// values, and can take back a statement that went wrong and keep the rest.
class Builder {
 public:
  struct LoopIndex {
    ValueId id;
    int64_t trips;
  };
  using Attributes = std::vector<std::pair<std::string_view, Attribute>>;

  Builder(const Plan& case_plan, Dice& case_dice) : plan(case_plan), dice(case_dice), run_(case_) {}

  /// Runs `step`, and undoes it if it is invalid, or leads to a point that no oracle can judge.
  bool attempt(const std::function<void()>& step);

  /// A floating value is rounded to the precision of a type of the plan.
  ValueId input(Array value, bool differentiated, Layout layout = Layout::kContiguous);
  /// A copy of another case's input.
  ValueId input(const Input& other);
  /// Runs the statement and appends it to the open block, after the casts that a call's operands
  /// need, and in the autocast regions that are open. Gives a call its results, and returns them.
  ValueIds add(Statement statement);
  ValueId cast(ValueId id, DType dtype);
  /// Adds a call that a program needs besides its drawn ops.
  ValueId glue(std::string_view op, ValueIds operands, const Attributes& attributes = {});

  /// Builds a block of a control statement, and takes its effects back, as they come when the
  /// statement is added. A loop's block gets parameters, and `fill` sees its first trip.
  Block block(const Statement& owner, const std::function<ValueIds(const Block&)>& fill);

  /// The inputs and the results that are in scope, oldest first.
  const ValueIds& visible() const { return visible_; }
  /// The real results of the open block that nothing in it uses.
  ValueIds loose_ends() const;
  const std::vector<LoopIndex>& loops() const { return loops_; }
  int depth() const { return depth_; }
  size_t statement_count() const { return open_.size(); }
  const ValueIds& intermediates() const { return intermediates_; }

  const Interpreter& run() const { return run_; }
  Shape shape(ValueId id) const { return run_.value(id).shape; }
  bool is_floating(ValueId id) const { return gradfuzz::is_floating(run_.value(id).dtype); }
  bool is_inside(ValueId id, Domain domain) const;
  /// Says that the value is inside the domain whatever the inputs are, and returns it.
  ValueId vouch(ValueId id, Domain domain) { return vouched_.emplace_back(id, domain).first; }
  ValueId fresh(char letter) { return case_.fresh(letter); }

  /// Ends the program. The case is then ready for its queries.
  Case& finish();

  const Plan& plan;
  Dice& dice;
  /// While the operands of an op that takes no complex numbers are drawn.
  bool wants_real = false;

 private:
  void check_result(ValueId id) const;
  DType unify_types(Statement& call);
  void place_in_regions(Statement& call);

  Case case_;
  Interpreter run_;
  std::vector<Statement> open_;
  ValueIds visible_;
  ValueIds intermediates_;
  std::vector<LoopIndex> loops_;
  std::vector<std::pair<ValueId, Domain>> vouched_;
  std::vector<DType> regions_;
  int depth_ = 0;
};

}  // namespace gradfuzz
