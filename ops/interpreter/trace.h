#pragma once

#include "ops/interpreter/interpreter.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// One complete reference run of a case, which is also its validation: the constructor throws
/// InvalidCase if any rule is broken. The case must outlive it.
class Trace {
 public:
  explicit Trace(const Case& c, Interpreter::Watcher watcher = {},
                 Grant grant = Grant::kUsualFormulas);
  Trace(const Case& c, Grant grant) : Trace(c, {}, grant) {}

  const Case& source() const { return case_; }
  const Interpreter& run() const { return run_; }
  const Tape& tape() const { return run_.tape(); }

  /// The tensor whose shape and type `id` has: itself, unless it is a query's result.
  const Value& like(ValueId id) const;
  /// Such as `g0[1, 2].imag`, for a position in the tensor's data.
  std::string name_of_number(ValueId id, int64_t number) const;
  /// Whether an engine may refuse this query's backward pass.
  bool may_refuse(size_t query) const { return query >= first_refusable_; }

 private:
  void check_sizes() const;
  void check_query(size_t index);
  void check_intermediate(ValueId id) const;

  const Case& case_;
  Interpreter run_;
  size_t first_refusable_;
};

/// Runs only the program of a case whose structure is sound, calling `visit` before each top-level
/// statement and once more at the end, with the number of statements that have run.
void step_through(const Case& c, const std::function<void(const Interpreter&, size_t)>& visit);

}  // namespace gradfuzz
