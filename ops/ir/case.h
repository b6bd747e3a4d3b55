#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ir/array.h"
#include "ops/table/op.h"

namespace gradfuzz {

/// Names a tensor of a case: an input, a direction, a statement's result, or a query's.
using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;
/// Stands for an optional operand that is left out.
inline constexpr ValueId kAbsent = -1;

/// How an engine with strides lays an input out in memory. The values are the same in all.
enum class Layout : uint8_t {
  kContiguous,
  kTransposed,  // column-major
  kStrided,     // every second element of a buffer, starting at its second
  kBroadcast,   // one element, with every stride 0
  // Version 1 of the format has only those above.
  kChannelsLast,  // axis 1 is the innermost
  kPermuted,      // the axes lie in the input's `order`
  kSliced,        // the start of each row of a buffer whose rows are 3 elements longer
  kUnaligned,     // row-major, from the second element of a buffer on
  kConjugated,    // complex only: a lazily conjugated view of its conjugate
};
inline constexpr int kLayoutCount = 9;
inline bool is_of_version_1(Layout layout) { return layout <= Layout::kBroadcast; }

struct Input {
  ValueId id = kAbsent;
  Array value;
  Layout layout = Layout::kContiguous;
  bool differentiated = false;
  /// If not empty, the value is kept under this key in the case's tensor file.
  std::string tensor;
  /// Only for Layout::kPermuted: the axes, from the outermost in memory to the innermost.
  Ints order;

  void lay_out(Layout plain) {
    layout = plain;
    order.clear();
  }
};

struct Statement;

struct Block {
  /// In a loop, its index and then the carried values. A branch has none.
  ValueIds parameters;
  std::vector<Statement> statements;
  /// One for each result of the statement, after the next condition in a `while`.
  ValueIds yields;
};

/// In the place of an axis, for an operand that all rows of a `vmap` share.
inline constexpr int64_t kShared = -1;
/// In the place of a 16-bit type, for a region that turns autocast off.
inline constexpr DType kAutocastOff = DType::kF32;

struct Statement {
  enum class Kind : uint8_t {
    kCall,
    kInPlace,  // writes to its first operand, and has no result
    kIf,       // operands: the condition; blocks: then, else
    kFor,      // operands: the carried values
    kWhile,    // operands: the first condition, then the carried values
  };

  Kind kind = Kind::kCall;
  const Op* op = nullptr;
  ValueIds operands;
  std::vector<Attribute> attributes;  // in the order of op->attributes
  ValueIds results;
  std::vector<Block> blocks;
  int64_t trips = 0;  // exactly for `for`, at most for `while`
  /// Only on a `for`: the engine keeps nothing from inside a trip, and computes it again instead.
  bool checkpointed = false;
  /// For people: the part of an imported model that it came from.
  std::string module;
  /// If not empty, a call runs once for each row of its operands along these axes, and its results
  /// hold the rows along axis 0. An engine runs such calls that follow each other in one `vmap`.
  Ints vmap;
  /// The autocast regions that a call is in, the outermost first. Calls that follow each other are
  /// in the same regions as far as these agree.
  std::vector<DType> autocast;

  bool is_control() const { return op == nullptr; }
  /// How many leading operands, and in a loop how many leading yields, are a condition.
  size_t conditions() const { return kind == Kind::kIf || kind == Kind::kWhile ? 1 : 0; }

  static Statement call(const Op& op, ValueIds operands, ValueIds results) {
    return {Kind::kCall, &op, std::move(operands), op.usual_attributes(), std::move(results)};
  }
};

/// What is asked of the recorded graph. `of` holds outputs, and results of earlier queries.
struct Query {
  enum class Kind : uint8_t {
    kGrad,      // a direction for each `of`, a result for each `wrt`
    kBackward,  // the same, but each result is the sum over all such queries so far
    kJvp,       // a direction for each `wrt`, a result for each `of`
    kUpdate,    // adds its one direction to its one `wrt` in place, unrecorded
  };

  Kind kind = Kind::kGrad;
  ValueIds of;
  ValueIds wrt;
  ValueIds seeds;
  ValueIds results;
  bool keep_graph = false;
  bool create_graph = false;

  bool is_reverse() const { return kind == Kind::kGrad || kind == Kind::kBackward; }
  /// The values whose shapes and types the directions have, and those that the results have.
  const ValueIds& like_directions() const { return is_reverse() ? of : wrt; }
  const ValueIds& like_results() const { return is_reverse() ? wrt : of; }
};

/// A way in which people compile a program, or batch its derivatives. None changes what a case
/// means.
enum class Style : uint8_t {
  kDynamicShapes,      // compiled for any size, and first called at another one
  kCalledTwice,        // one backward pass goes through two calls
  kRolledLoops,        // loops are the compiler's `scan` and `while_loop`
  kBatchedDirections,  // queries in a row that differ only in their directions are one `vmap`
  kPerSample,          // a `vmap` is differentiated inside, which gives a gradient for each row
  // A case has at most one of those below.
  kGraphBreaks,       // before each write, and before the last statement
  kCustomFunction,    // the compiler traces an autograd.Function
  kFuncGrad,          // the gradient is a compiled function of its own
  kCompiledAutograd,  // the program runs eagerly, and its recorded backward pass is compiled
};
inline constexpr int kStyleCount = 9;
inline bool is_exclusive(Style style) { return style >= Style::kGraphBreaks; }

/// A program, its input values and its queries. docs/reference/cases.md gives the rules.
struct Case {
  std::string title;
  std::vector<Input> inputs;
  std::vector<Statement> statements;
  ValueIds outputs;
  /// The directions: cotangents, tangents and updates. They are given like inputs, but only queries
  /// can use them. This field and a query's have the name that case files give them.
  std::vector<Input> seeds;
  std::vector<Query> queries;
  /// The name of a safetensors file beside the case's own.
  std::string tensor_file;
  /// How many threads the engine's kernels may use.
  int threads = 1;
  /// The one of the engine's stages that runs it. If empty, the whole engine does.
  std::string stage;
  std::set<Style> styles;
  /// If it has a random op, the engine's generator gets this seed before each run of the program.
  int64_t random_seed = 0;

  /// Whether some tensor is given by a recipe. The reference interpreter then follows only the
  /// shapes of what depends on that.
  bool is_large() const;
  /// A model has only plain calls, and may be too large for the reference interpreter.
  bool is_model() const { return !tensor_file.empty(); }
  const std::string& name(ValueId id) const { return names_[id]; }
  /// Every id is below this. Some may be out of use.
  size_t id_count() const { return names_.size(); }
  /// A new id with this name, which the caller knows to be free.
  ValueId declare(std::string name);
  /// A new id, named by the letter and a number that no other name has.
  ValueId fresh(char letter);

  /// Where an id is defined, unless a statement defines it.
  struct Origin {
    const Input* given = nullptr;
    const Query* producer = nullptr;
    /// Among the producer's results.
    size_t position = 0;
  };
  Origin origin(ValueId id) const;
  /// The input or direction with this id, if it is one.
  const Input* given(ValueId id) const { return origin(id).given; }
  /// The query that has this result, if one does.
  const Query* producer(ValueId id) const { return origin(id).producer; }
  /// The queried values that are results of statements.
  ValueIds intermediates() const;
  /// The queries whose results this one differentiates, directly or through others, in their order.
  std::vector<Query> queries_behind(const Query& query) const;

 private:
  std::vector<std::string> names_;
  int64_t next_number_ = 0;
};

/// How a query's derivative is nested: a sequence of reverse and forward passes, of any length.
/// `over` numbers the sequences, and those up to second order have names, the outer pass first.
enum class Mode : uint8_t {
  kReverse,
  kForward,
  kReverseOverReverse,
  kForwardOverReverse,
  kReverseOverForward,
  kForwardOverForward,
};
inline constexpr int kMostOrder = 3;
/// How many modes there are up to this order.
constexpr int mode_count(int order) { return (2 << order) - 2; }
inline constexpr int kModeCount = mode_count(kMostOrder);

/// One more pass over a mode. `outer` is kReverse or kForward.
constexpr Mode over(Mode outer, Mode inner) {
  return static_cast<Mode>(2 * static_cast<int>(inner) + 2 + static_cast<int>(outer));
}
/// Each kReverse or kForward, the innermost first.
std::vector<Mode> passes_of(Mode mode);
int order_of(Mode mode);
bool has_pass(Mode mode, Mode pass);
/// The modes of second order that a higher one has in it.
std::vector<Mode> pairs_in(Mode mode);

Mode mode_of(const Case& c, const Query& query);
/// Or of a higher one.
inline bool is_second_order(Mode mode) { return mode > Mode::kForward; }

std::string_view name_of(Layout layout);
std::string_view name_of(Query::Kind kind);
std::string_view name_of(Mode mode);
std::string_view name_of(Style style);
inline std::string_view name_of_region(DType autocast) {
  return autocast == kAutocastOff ? "off" : name_of(autocast);
}

/// Calls `visit` on each statement, nested ones included, in the order they are written.
template <class Statements, class Visit>
void for_each_statement(Statements& statements, Visit&& visit) {
  for (auto& statement : statements) {
    visit(statement);
    for (auto& block : statement.blocks) for_each_statement(block.statements, visit);
  }
}

size_t statement_count(const Case& c);

/// Calls `visit` on each input, and then on each direction.
template <class AnyCase, class Visit>
void for_each_given(AnyCase& c, Visit&& visit) {
  for (auto& input : c.inputs) visit(input);
  for (auto& direction : c.seeds) visit(direction);
}

/// With the elements of every recipe.
Case written_out(Case c);

/// The position of `id`, or the size if it is not there.
size_t position_of(const ValueIds& ids, ValueId id);
inline bool contains(const ValueIds& ids, ValueId id) { return position_of(ids, id) < ids.size(); }

}  // namespace gradfuzz
