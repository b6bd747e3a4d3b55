#pragma once

#include <functional>
#include <vector>

#include "ops/interpreter/memory.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// What the hollow part of a run would take, and how long its sums are.
struct Extent {
  /// Of all its tensors, and of the largest step of each call.
  double elements = 0;
  /// The elements of the largest tensor or step.
  double largest = 0;
  double products = 0;
  /// The most terms of one sum, in a value or in a derivative.
  double terms = 1;
};

/// An array like this value with all elements equal, as a recipe if the value has no cells.
Array filled_like(const Value& value, double element);

/// The reference interpreter. It runs statements one at a time, with PyTorch's aliasing, records
/// them on a Tape, and rejects what breaks a rule of the format. A block that a run does not
/// enter is run once all the same and then undone, as compiled engines trace every block. Of
/// what depends on a recipe it follows only the shapes, types and storages.
class Interpreter {
 public:
  struct Mark {
    Tape::Mark tape;
    Memory::Mark memory;
    size_t path, detached;
    bool may_refuse;
  };

  /// Sees each call that really runs: a write before it is made, and any other after.
  using Watcher = std::function<void(const Interpreter&, const Statement&)>;

  /// The case gives names for messages, and must outlive the interpreter.
  explicit Interpreter(const Case& names, Watcher watcher = {}, Grant grant = Grant::kUsualFormulas)
      : case_(names), tape_(grant), watcher_(std::move(watcher)) {}

  void bind(const Input& input);
  void bind_index(ValueId id, int64_t index);
  /// Binds a loop's parameter. It may be the very tensor passed in, so neither can be written.
  void bind_carried(ValueId id, Value value);

  void execute(const Statement& statement);
  /// Runs a call that has no result ids yet, and gives it one from `fresh` for each result.
  void execute_new(Statement& call, const std::function<ValueId()>& fresh);
  /// Makes a value that was just defined a point where an oracle can add a perturbation.
  void make_site(ValueId id);
  void freeze(ValueId id) { memory_.change(value(id)).frozen = true; }

  const Value& value(ValueId id) const { return values_[id]; }
  const Storage& storage(ValueId id) const { return memory_.storage(value(id)); }
  bool is_tracked(ValueId id) const { return memory_.is_tracked(value(id)); }
  bool is_writable(ValueId id) const;
  /// The real part of a complex one.
  double element(ValueId id, size_t at) const { return memory_.element(value(id), at); }
  Tensor read(ValueId id) const { return memory_.read(value(id)); }
  /// Real numbers, in the order of an array's data.
  std::vector<Scalar> numbers(ValueId id) const;
  bool is_hollow(ValueId id) const { return storage(id).hollow; }
  /// Of a hollow value, a recipe that can stand in for it.
  Array array(ValueId id) const;

  Tape& tape() { return tape_; }
  const Tape& tape() const { return tape_; }
  /// For each `if` and `while` in the order they began: the branch taken (1 for `then`), or the
  /// trips.
  const std::vector<int64_t>& path() const { return path_; }
  /// What each detaching op gave, in the order they ran.
  const std::vector<Array>& detached() const { return detached_; }
  /// Whether storage that a differentiated op read or produced was written later.
  bool may_refuse() const { return may_refuse_; }
  /// Whether a condition depends on what a random op drew, so that an engine may take another path.
  bool branches_on_a_draw() const { return branches_on_a_draw_; }

  /// In each respect, the loosest of the types that its values have.
  const Precision& precision() const { return precision_; }
  bool is_narrow() const { return precision_.dtype != DType::kF64; }

  /// Whether some call had operands of different types, other than those that autocast casts.
  bool promotes() const { return promotes_; }

  const Extent& extent() const { return extent_; }
  /// The most terms behind one element of the last hollow call's result.
  double last_terms() const { return last_terms_; }
  /// Grows with each statement that begins, and with each check that a hollow call passes.
  std::pair<int64_t, int> progress() const { return {executed_, checks_}; }
  /// The one that has run or failed last, if any.
  const Statement* last_call() const { return last_call_; }
  /// By id, as far as they have been defined.
  const std::vector<Value>& values() const { return values_; }

  Mark mark() const;
  void rollback(const Mark& mark);

 private:
  struct Evaluated {
    std::vector<Tensor> tensors;
    /// In which it computes, and once it has run, of its results.
    DType dtype = DType::kF64;
    bool tracked = false;
    bool hollow = false;
    bool drawn = false;
    /// Whether a hollow view may name an element twice.
    bool overlaps = false;
  };

  void define(ValueId id, Value value);
  DType check_operands(const Statement& statement);
  Tensor read_as(DType dtype, ValueId id) const;
  Evaluated evaluate(const Statement& statement);
  void run_definition(const Statement& statement, Evaluated& results);
  void run_hollow(const Statement& statement, Evaluated& results);
  Value view_of(const Value& base, const Tensor& view, const Evaluated& results) const;
  void note_use(const Statement& statement, const Value& value);
  void define_results(const Statement& statement, const Evaluated& results);
  void write(const Statement& statement);
  void try_and_undo(const std::function<void()>& block);
  void branch(const Statement& statement);
  void loop(const Statement& statement);
  bool holds(const Value& condition);
  std::vector<Value> run(const Block& block, const char* field);
  std::vector<Value> run_trip(const Statement& loop, int64_t index,
                              const std::vector<Value>& carried);

  const Case& case_;
  Tape tape_;
  Memory memory_;
  std::vector<Value> values_;
  std::vector<int64_t> path_;
  std::vector<Array> detached_;
  bool may_refuse_ = false;
  bool promotes_ = false;
  bool branches_on_a_draw_ = false;
  Precision precision_ = precision_of(DType::kF64);
  Watcher watcher_;
  /// How many of the blocks that are running will be undone.
  int trials_ = 0;
  int64_t executed_ = 0;
  Extent extent_;
  double last_terms_ = 1;
  int checks_ = 0;
  const Statement* last_call_ = nullptr;
};

}  // namespace gradfuzz
