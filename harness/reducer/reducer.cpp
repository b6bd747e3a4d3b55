#include "harness/reducer/reducer.h"

#include <array>
#include <set>
#include <unordered_set>

#include "harness/reducer/complexity.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "ops/format/case_json.h"
#include "ops/ir/error.h"
#include "ops/rewrites/directions.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// The one gate: an edit is kept only if it is valid, strictly simpler, new, and still fails.
class Gate {
 public:
  Gate(const Case& failing, const StillFails& still_fails)
      : best_(renamed(failing)), complexity_(best_), still_fails_(still_fails) {
    const ValueIds& outputs = best_.outputs;
    if (std::set(outputs.begin(), outputs.end()).size() < outputs.size() && !offer([](Case&) {}))
      repeats_ = Repeats::kKept;
  }

  bool run(Pass pass) {
    const Case current = best_;
    return pass(Trace(current), [&](const auto& edit) { return offer(edit); });
  }

  const Case& best() const { return best_; }

 private:
  bool offer(const std::function<void(Case&)>& edit) {
    Case candidate = best_;
    try {
      edit(candidate);
      prune(candidate, repeats_);
      if (Complexity(candidate).is_surely_above(complexity_)) return false;
      fit_directions(candidate);
      const Complexity complexity(candidate);
      if (complexity >= complexity_) return false;
      candidate = renamed(candidate);
      if (!tried_.insert(fingerprint(candidate)).second || !still_fails_(Trace(candidate)))
        return false;
      complexity_ = complexity;
    } catch (const InvalidCase&) {
      return false;
    }
    best_ = std::move(candidate);
    return true;
  }

  Case best_;
  Complexity complexity_;
  const StillFails& still_fails_;
  std::unordered_set<size_t> tried_;
  /// They are kept if the failure needs an output twice.
  Repeats repeats_ = Repeats::kMerged;
};

}  // namespace

Case reduce_case(const Case& failing, const StillFails& still_fails) {
  // Those that cut the most come first.
  constexpr std::array<Pass, 20> kPasses = {
      drop_styles,         shorten_axes,       write_out_recipes,  use_fewer_threads,
      widen_types,         remove_autocast,    remove_vmap,        halve_outputs,
      remove_control_flow, isolate_statements, simplify_queries,   cut_after_statements,
      replace_by_inputs,   remove_statements,  drop_unused_inputs, shrink_shapes,
      simplify_calls,      shrink_attributes,  simplify_values,    bisect_lengths};
  Gate gate(failing, still_fails);
  for (size_t next = 0, idle = 0; idle < kPasses.size(); ++next, ++idle) {
    while (gate.run(kPasses.at(next % kPasses.size()))) idle = 0;
  }
  return gate.best();
}

}  // namespace gradfuzz
