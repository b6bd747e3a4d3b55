#pragma once

#include <optional>
#include <set>
#include <string>

#include "oracles/libtorch/libtorch_oracle.h"

namespace gradfuzz {

/// LibTorch's answers to one large case in float64: as the case stands, with its rounding imitated,
/// and with its inputs moved. Answers are kept by the ids of `program()`, whose outputs are in the
/// order of the case's and whose queries' results have the same ids.
class Reference {
 public:
  /// Takes the elements of `written`, which is the traced case written out. Throws InvalidCase if
  /// the plain form of the case is past a limit.
  Reference(const Trace& trace, Case written, Engine& oracle);

  /// The case with no control flow, write, layout, thread or queried intermediate.
  const Case& program() const { return program_; }
  /// Why some answers are missing, if they are.
  const std::string& failure() const { return failure_; }
  bool has(ValueId id) const { return answers_.contains(id); }
  /// Of an input, a direction, an output or a result.
  const std::vector<double>& operator[](ValueId id) const;
  const Answers& answers() const { return answers_; }

  /// With each element of each tensor, gradients included, moved by up to `noise` of itself and
  /// then rounded to its type, if it `rounds`. Runs 2k and 2k + 1 move everything in opposite ways.
  Answers with_noise(double noise, uint64_t run, bool rounds = true);
  /// The rounding that LibTorch's own formulas leave in each element in float64, which shows the
  /// terms that cancel inside an op. It is the largest of so many second differences, over a step
  /// so short that nothing else is left in them. Half of those are zero by chance.
  const Answers& own_rounding(uint64_t pairs);
  /// The same for the ops that the case applies in place. They have lost their operand, so their
  /// derivative has to come from their result, by another formula that may cancel.
  const Answers& rounding_in_place();
  /// What `query` differentiates, with these inputs or directions in the place of their own, and
  /// with what was detached held. Empty if LibTorch has no answer there.
  Answers moved(const Query& query, Answers inputs);
  /// The largest magnitude in any statement's result.
  double largest_value();
  /// Moves the point itself, off the kinks that values of a narrow type lie on exactly.
  void step_aside();

 private:
  Answers run(Case c, Answers replaced);
  /// Two long sums over one tensor round alike, and so hide their rounding when they cancel.
  Case with_repeats_scaled(double factor) const;
  Case with_writes_restored() const;
  /// The inputs and directions, each element times its factor and in its own type or in float64.
  template <class Factor>
  Answers scaled_given(const Factor& factor, bool rounds) const;

  Engine* oracle_;
  Case program_;
  /// The values that depend on a differentiated input.
  std::set<ValueId> varying_;
  std::set<const Op*> in_place_;
  /// By id.
  std::vector<Value> likes_;
  Answers given_;
  Answers answers_;
  std::string failure_;
  Answers own_rounding_;
  uint64_t rounding_pairs_ = 0;
  std::optional<Answers> rounding_in_place_;
};

/// Between -1 and 1, and a function of its arguments alone.
double noise_at(uint64_t stream, uint64_t position);

}  // namespace gradfuzz
