#include "ops/interpreter/interpreter.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/interpreter/vmap.h"
#include "ops/ir/error.h"
#include "ops/ir/limits.h"
#include "ops/scalar/complex.h"
#include "ops/scalar/functions.h"
#include "ops/table/plugin_ops.h"
#include "ops/table/type_rules.h"

namespace gradfuzz {
namespace {

bool fits(Role role, DType dtype) {
  switch (role) {
    case Role::kIndex:
      return dtype == DType::kI64;
    case Role::kMask:
      return dtype == DType::kBool;
    case Role::kAny:
      return true;
    default:
      return is_floating(dtype);
  }
}

/// Each element is the number of the cell that the value has there.
Tensor addresses(const Value& value) {
  Tensor tensor(value.shape);
  std::ranges::copy(value.cells, tensor.data.begin());
  return tensor;
}

void promote_integers(Tensor& tensor, DType dtype) {
  for (Scalar& x : tensor.data) {
    x = stored_as(dtype, x);
    if (is_complex(dtype)) x = as_complex(x);
  }
}

DType type_of_result(const Op& op, size_t position, DType computed_in) {
  if (position < 32 && (op.real_results >> position & 1) != 0) return real_type(computed_in);
  return op.is(kGivesComplex) ? complex_type(computed_in) : computed_in;
}

void expect_alike(const std::vector<Value>& a, const std::vector<Value>& b, const char* what) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].shape == b[i].shape && a[i].dtype == b[i].dtype) continue;
    reject("{}: {}{} and {}{}", what, name_of(a[i].dtype), to_text(a[i].shape), name_of(b[i].dtype),
           to_text(b[i].shape));
  }
}

}  // namespace

void Interpreter::define(ValueId id, Value value) {
  if (values_.size() <= static_cast<size_t>(id)) values_.resize(id + 1);
  const Precision& own = precision_of(value.dtype);
  const double near_overflow = std::min(own.near_overflow, precision_.near_overflow);
  const double smallest = std::max(own.smallest, precision_.smallest);
  if (own.step > precision_.step) precision_ = own;
  precision_.near_overflow = near_overflow;
  precision_.smallest = smallest;
  values_[id] = std::move(value);
}

void Interpreter::bind(const Input& input) {
  if (input.value.recipe) {
    Value hollow = memory_.allocate_hollow(input.value.shape, input.value.dtype);
    if (hollow.dtype == DType::kI64) hollow.indices = index_facts(input.value);
    memory_.change(hollow) = {.tracked = input.differentiated, .frozen = true, .hollow = true};
    extent_.elements += static_cast<double>(hollow.size());
    extent_.largest = std::max(extent_.largest, static_cast<double>(hollow.size()));
    return define(input.id, std::move(hollow));
  }
  const Rounding rounding(input.value.dtype);
  const Tape::Recording recording(tape_);
  Tensor tensor(input.value.shape);
  const double* next = input.value.data.data();
  const auto take = [&] {
    Scalar number = *next++;
    if (input.differentiated) number.node = tape_.add(Node::Kind::kSource, number.number);
    return number;
  };
  for (Scalar& element : tensor.data) {
    element = take();
    if (is_complex(input.value.dtype)) element = make_complex(element, take());
  }
  define(input.id, memory_.allocate(tensor, input.value.dtype));
  memory_.change(value(input.id)) = {.tracked = input.differentiated, .frozen = true};
}

void Interpreter::bind_index(ValueId id, int64_t index) {
  bind({id, Array::filled(DType::kI64, {}, static_cast<double>(index))});
}

void Interpreter::bind_carried(ValueId id, Value value) {
  tape_.spend(std::ssize(value.cells));
  value.may_be_operand = true;
  define(id, std::move(value));
  freeze(id);
}

bool Interpreter::is_writable(ValueId id) const {
  return is_floating(value(id).dtype) && !value(id).overlapping && !storage(id).frozen;
}

std::vector<Scalar> Interpreter::numbers(ValueId id) const {
  std::vector<Scalar> elements = read(id).data;
  if (!is_complex(value(id).dtype)) return elements;
  std::vector<Scalar> parts;
  for (const Scalar& z : elements)
    parts.insert(parts.end(), {real_part(z), imaginary_part_on(tape_, z)});
  return parts;
}

Array Interpreter::array(ValueId id) const {
  if (is_hollow(id)) {
    const auto seed = static_cast<uint32_t>(id);
    const Value& own = value(id);
    const double bound = own.dtype == DType::kBool ? 2 : own.indices.greatest + 1;
    return from_recipe(own.dtype, own.shape,
                       is_floating(own.dtype)
                           ? Recipe::modest(seed)
                           : Recipe{Recipe::Distribution::kWhole, seed, 0, bound});
  }
  Array array{value(id).dtype, value(id).shape};
  for (const Scalar& number : numbers(id))
    array.data.push_back(round_to(array.dtype, number.value()));
  return array;
}

Array filled_like(const Value& value, double element) {
  const bool is_hollow = value.size() > 0 && value.cells.empty();
  if (!is_hollow) return Array::filled(value.dtype, value.shape, element);
  Recipe recipe = Recipe::constant(element);
  if (!is_floating(value.dtype)) recipe.distribution = Recipe::Distribution::kWhole;
  return from_recipe(value.dtype, value.shape, recipe);
}

Interpreter::Mark Interpreter::mark() const {
  return {tape_.mark(), memory_.mark(), path_.size(), detached_.size(), may_refuse_};
}

void Interpreter::rollback(const Mark& mark) {
  tape_.rollback(mark.tape);
  memory_.rollback(mark.memory);
  path_.resize(mark.path);
  detached_.resize(mark.detached);
  may_refuse_ = mark.may_refuse;
}

void Interpreter::execute(const Statement& statement) {
  checks_ = 0;
  if (++executed_ > limits::kExecutedStatements) {
    reject("the program is past the limit of {} executed statements", limits::kExecutedStatements);
  }
  switch (statement.kind) {
    case Statement::Kind::kCall:
      define_results(statement, evaluate(statement));
      if (watcher_ && trials_ == 0) watcher_(*this, statement);
      return;
    case Statement::Kind::kInPlace:
      if (watcher_ && trials_ == 0) watcher_(*this, statement);
      return write(statement);
    case Statement::Kind::kIf:
      return branch(statement);
    case Statement::Kind::kFor:
    case Statement::Kind::kWhile:
      return loop(statement);
  }
}

void Interpreter::execute_new(Statement& call, const std::function<ValueId()>& fresh) {
  const Evaluated results = evaluate(call);
  while (call.results.size() < results.tensors.size()) call.results.push_back(fresh());
  define_results(call, results);
}

void Interpreter::make_site(ValueId id) {
  if (is_hollow(id)) return;
  const Tape::Recording recording(tape_);
  const Rounding rounding(value(id).dtype);
  Tensor tensor = read(id);
  for (Scalar& x : tensor.data) x = site(is_complex(value(id).dtype) ? as_complex(x) : x);
  values_[id].cells = memory_.allocate(tensor, value(id).dtype, value(id).storage).cells;
}

DType Interpreter::check_operands(const Statement& statement) {
  const Op& op = *statement.op;
  const bool writes = statement.kind == Statement::Kind::kInPlace;
  std::vector<OperandType> types;
  int integers = 0;
  for (size_t i = 0; i < statement.operands.size(); ++i) {
    const ValueId id = statement.operands[i];
    if (id == kAbsent) continue;
    const OperandSpec& spec = op.operand(i);
    const DType own = value(id).dtype;
    if (own == DType::kI64 && promotes_integers(op, i) && !(writes && i == 0)) {
      ++integers;
      continue;
    }
    if (!fits(spec.role, own)) {
      reject("{} cannot be {}, which is {}", spec.name, case_.name(id), name_of(own));
    }
    if (spec.role == Role::kConstant && is_tracked(id)) {
      reject("{} cannot be {}, which is differentiated", spec.name, case_.name(id));
    }
    if (spec.role == Role::kIndex || spec.role == Role::kMask) continue;
    const bool is_mapped = !statement.vmap.empty() && statement.vmap[i] != kShared;
    types.push_back({own, value(id).shape.size() > (is_mapped ? 1U : 0U)});
    promotes_ |= op.is(kPromotes) && own != types[0].dtype;
  }
  if (integers > (types.empty() ? 0 : 1))
    reject("at most one operand may be i64, and only beside a floating one");
  promotes_ |= integers > 0;
  if (types.empty()) return DType::kBool;
  if (op.is(kConverts)) {
    const DType target = CallAttributes(op, statement.attributes).type("dtype");
    if (is_complex(types[0].dtype) && !is_complex(target))
      reject("dtype cannot be {}, as the input is complex", name_of(target));
    types[0].dtype = target;
  }
  if (writes && !statement.autocast.empty() && statement.autocast.back() != kAutocastOff &&
      op.autocast != Autocast::kKeeps)
    reject("devices differ on what autocast does to it in place");
  return computing_type(op, types, statement.autocast);
}

/// It rounds to the operand's own type too, as a gradient does on its way back. A backward formula
/// may also compute with a narrower operand before it promotes, as in `grad * (1 / x)`.
Tensor Interpreter::read_as(DType dtype, ValueId id) const {
  Tensor tensor = read(id);
  const DType own = value(id).dtype;
  if (!is_floating(own) || (own == dtype && is_real(own))) return tensor;
  const bool is_narrower = real_type(own) > real_type(dtype) && tape_.grant() > Grant::kNothing;
  for (Scalar& x : tensor.data) {
    if (is_narrower && x.is_exact_constant()) {
      const Rounding rounding(own);
      x = x * 1.0;
    }
    if (own != dtype) x = stored_as(dtype, stored_as(own, x));
    if (is_complex(dtype)) x = as_complex(x);
  }
  return tensor;
}

void Interpreter::run_definition(const Statement& statement, Evaluated& results) {
  const Op& op = *statement.op;
  std::vector<Tensor> tensors(statement.operands.size());
  std::vector<const Tensor*> operands(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const ValueId id = statement.operands[i];
    if (id == kAbsent) continue;
    tensors[i] = i == 0 && op.is(kView) ? addresses(value(id)) : read_as(results.dtype, id);
    if (value(id).dtype == DType::kI64 && promotes_integers(op, i))
      promote_integers(tensors[i], results.dtype);
    tape_.spend(tensors[i].size());
    operands[i] = &tensors[i];
  }
  const Call call(op, operands, statement.attributes);
  const bool is_granted = op.allowance.formula && op.allowance.grant <= tape_.grant();
  tape_.hazards().allowances += is_granted ? 1 : 0;
  results.tensors =
      apply_to_rows(is_granted ? op.allowance.formula : op.forward, statement, operands);
  for (const Tensor& tensor : results.tensors) {
    tape_.spend(tensor.size());
    const auto is_finite = [](const Scalar& x) { return std::isfinite(x.value()); };
    if (!std::ranges::all_of(tensor.data, is_finite)) ++tape_.hazards().non_finite;
  }
  if (op.result_type != nullptr) results.dtype = op.result_type(call);
}

Interpreter::Evaluated Interpreter::evaluate(const Statement& statement) {
  const Op& op = *statement.op;
  const Tape::Recording recording(tape_);
  last_call_ = &statement;
  try {
    if (statement.kind == Statement::Kind::kInPlace && op.real_results != 0 &&
        is_complex(value(statement.operands[0]).dtype))
      reject("its result is real, so it cannot write to a complex tensor");
    Evaluated results{.dtype = check_operands(statement), .drawn = op.is(kDraws)};
    // The backward pass of a write computes in the type of its target's cotangent.
    const bool is_granted =
        statement.kind == Statement::Kind::kInPlace && tape_.grant() > Grant::kNothing;
    const DType target = is_granted ? value(statement.operands[0]).dtype : results.dtype;
    const Rounding rounding(real_type(target) > real_type(results.dtype) ? target : results.dtype);
    for (const ValueId id : statement.operands) {
      results.tracked |= id != kAbsent && is_tracked(id);
      results.hollow |= id != kAbsent && is_hollow(id);
      results.drawn |= id != kAbsent && storage(id).drawn;
    }
    results.hollow ? run_hollow(statement, results) : run_definition(statement, results);
    for (size_t i = 0; i < results.tensors.size() && op.is(kComplex | kGivesComplex); ++i) {
      if (is_complex(type_of_result(op, i, results.dtype))) continue;
      for (Scalar& x : results.tensors[i].data) x = real_part(x);
    }
    results.tracked &= is_floating(results.dtype) && !op.is(kDetaches);
    if (results.tracked) {
      for (const ValueId id : statement.operands) {
        if (id != kAbsent) note_use(statement, value(id));
      }
    }
    return results;
  } catch (const InvalidCase& error) {
    reject("{}: {}", op.name, error.cause());
  }
}

void Interpreter::note_use(const Statement& statement, const Value& value) {
  Storage& storage = memory_.change(value);
  storage.touched = true;
  storage.saved |= !statement.op->is(kLinear);
}

Value Interpreter::view_of(const Value& base, const Tensor& view, const Evaluated& results) const {
  if (results.hollow && !memory_.storage(base).hollow)
    reject("the index of a view cannot depend on a recipe unless its tensor does");
  Value result = base;
  result.shape = view.shape;
  result.cells.resize(view.data.size());
  std::ranges::transform(view.data, result.cells.begin(),
                         [](const Scalar& at) { return static_cast<int32_t>(at.value()); });
  if (results.hollow && result.size() > limits::kLargeElements)
    reject("shape {} is past the limit of {} elements", to_text(view.shape),
           limits::kLargeElements);
  result.overlapping = result.overlapping || results.overlaps || repeats_a_cell(result.cells);
  result.may_be_operand = false;
  result.writes_before = memory_.storage(result).writes;
  const bool is_distinct = base.indices.distinct_from == 0 && !result.overlapping;
  result.indices = {base.indices.least, base.indices.greatest, 0, is_distinct ? 0 : INT64_MAX};
  return result;
}

void Interpreter::define_results(const Statement& statement, const Evaluated& results) {
  const Op& op = *statement.op;
  if (results.tensors.size() != statement.results.size()) {
    reject("{} gives {} results, but {} are named", op.name, results.tensors.size(),
           statement.results.size());
  }
  for (size_t i = 0; i < results.tensors.size(); ++i) {
    const Tensor& tensor = results.tensors[i];
    Value result;
    const DType dtype = type_of_result(op, i, results.dtype);
    const auto allocate = [&](const Tensor& own, int32_t storage) {
      return results.hollow ? memory_.allocate_hollow(own.shape, dtype, storage)
                            : memory_.allocate(own, dtype, storage);
    };
    if (op.is(kView)) {
      result = view_of(value(statement.operands[0]), tensor, results);
    } else if (op.is(kMayAlias)) {
      Tensor own = tensor;
      if (!results.tracked) {
        const Tape::Recording recording(tape_);
        for (Scalar& x : own.data)
          x = each_part(x, [](const Scalar& part) { return Scalar(part.number); });
      }
      // An op with a result for each operand may share each with its own.
      const bool is_paired = statement.operands.size() == results.tensors.size();
      result = allocate(own, value(statement.operands[is_paired ? i : 0]).storage);
      const IndexFacts& indices = value(statement.operands[0]).indices;
      result.indices = {indices.least, indices.greatest};
      result.detached = !results.tracked;
      result.may_be_operand = true;
      memory_.change(result).frozen = true;
    } else {
      result = allocate(tensor, -1);
      memory_.change(result).tracked = results.tracked && !is_detached(op, i);
      // An engine may compute one result from another, whose gradient then has that use in it.
      result.may_be_operand = results.tensors.size() > 1 || op.is(kDraws);
      // What the engine drew is read from it at the end.
      memory_.change(result).frozen = op.is(kDraws);
    }
    if (results.tracked) note_use(statement, result);
    if (results.drawn) memory_.change(result).drawn = true;
    define(statement.results[i], std::move(result));
    if (is_detached(op, i)) detached_.push_back(array(statement.results[i]));
  }
}

void Interpreter::write(const Statement& statement) {
  const ValueId id = statement.operands[0];
  const Value& target = value(id);
  if (target.overlapping) reject("cannot write to {}: its elements overlap", case_.name(id));
  if (storage(id).frozen) {
    reject(
        "cannot write to {}: it is an input or a loop's parameter, or may share storage with "
        "one, or with a tensor that only some engines copy",
        case_.name(id));
  }
  for (const ValueId other : std::span(statement.operands).subspan(1)) {
    if (other == kAbsent || !share_a_cell(target, value(other))) continue;
    // Engines compare strides, which are arbitrary on an axis of size 1.
    const bool same = other == id || (!is_hollow(id) && value(other).cells == target.cells &&
                                      value(other).shape == target.shape &&
                                      std::ranges::count(target.shape, 1) == 0);
    if (!same || !statement.op->is(kElementwise)) {
      reject("cannot write to {} while reading {}, which overlaps it", case_.name(id),
             case_.name(other));
    }
  }
  Evaluated results = evaluate(statement);
  if (results.dtype != target.dtype) {
    if (is_complex(results.dtype) && is_real(target.dtype))
      reject("the result is complex, and does not fit in {}", case_.name(id));
    const Tape::Recording recording(tape_);
    for (Scalar& x : results.tensors[0].data) x = stored_as(target.dtype, x);
  }
  if (results.tensors[0].shape != target.shape) {
    reject("the result has shape {}, and does not fit in {}, of shape {}",
           to_text(results.tensors[0].shape), case_.name(id), to_text(target.shape));
  }
  may_refuse_ |= storage(id).touched;
  if (results.hollow) {
    ++memory_.change(target).writes;
    memory_.change(target).hollow = true;
  } else {
    memory_.write(target, results.tensors[0]);
  }
  memory_.change(target).tracked |= results.tracked;
  memory_.change(target).drawn |= results.drawn;
}

bool Interpreter::holds(const Value& condition) {
  if (condition.dtype != DType::kBool || !condition.shape.empty()) {
    reject("a condition must be bool[], not {}{}", name_of(condition.dtype),
           to_text(condition.shape));
  }
  if (memory_.storage(condition).hollow) reject("a condition cannot depend on a recipe");
  branches_on_a_draw_ |= memory_.storage(condition).drawn;
  return memory_.read(condition).data[0].value() != 0;
}

std::vector<Value> Interpreter::run(const Block& block, const char* field) {
  const int32_t first_local = memory_.storage_count();
  within(field, [&] {
    for (size_t i = 0; i < block.statements.size(); ++i) {
      within("statements", i, [&] { execute(block.statements[i]); });
    }
  });
  std::vector<Value> yields;
  for (const ValueId id : block.yields) {
    // Only a tensor that the block alone holds leaves it as a plain new one. With any other, an
    // engine that copies at a block's edge could be told from one that does not.
    Value yielded = value(id);
    const auto shares = [&](ValueId other) { return value(other).storage == yielded.storage; };
    if (yielded.storage < first_local || std::ranges::count_if(block.yields, shares) > 1)
      freeze(id);
    // In an eager engine it is the block's own tensor, whose gradient has the block's uses in it.
    yielded.may_be_operand = true;
    yielded.writes_before = storage(id).writes;
    yields.push_back(std::move(yielded));
  }
  return yields;
}

void Interpreter::try_and_undo(const std::function<void()>& block) {
  const Mark before = mark();
  ++trials_;
  block();
  --trials_;
  rollback(before);
}

void Interpreter::branch(const Statement& statement) {
  const bool taken = holds(value(statement.operands[0]));
  const auto side = [&](bool then) {
    return run(statement.blocks[then ? 0 : 1], then ? "then" : "else");
  };
  std::vector<Value> unused;
  try_and_undo([&] { unused = side(!taken); });
  path_.push_back(taken ? 1 : 0);
  std::vector<Value> yields = side(taken);
  expect_alike(yields, unused, "the branches yield different tensors");
  for (size_t i = 0; i < yields.size(); ++i) define(statement.results[i], std::move(yields[i]));
}

std::vector<Value> Interpreter::run_trip(const Statement& loop, int64_t index,
                                         const std::vector<Value>& carried) {
  const Block& body = loop.blocks[0];
  bind_index(body.parameters[0], index);
  for (size_t i = 1; i < body.parameters.size(); ++i) {
    bind_carried(body.parameters[i], carried[loop.conditions() + i - 1]);
  }
  std::vector<Value> yields = run(body, "body");
  expect_alike(carried, yields, "a carried value changes in the loop");
  return yields;
}

void Interpreter::loop(const Statement& statement) {
  const bool is_while = statement.kind == Statement::Kind::kWhile;
  std::vector<Value> carried;
  for (const ValueId id : statement.operands) {
    freeze(id);
    carried.push_back(value(id));
    carried.back().may_be_operand = true;
  }
  const size_t slot = path_.size();
  if (is_while) path_.push_back(0);
  int64_t trips = 0;
  for (; (!is_while || holds(carried[0])) && trips < statement.trips; ++trips) {
    ++executed_;
    carried = run_trip(statement, trips, carried);
  }
  if (is_while) path_[slot] = trips;
  if (trips == 0) try_and_undo([&] { run_trip(statement, 0, carried); });
  for (size_t i = 0; i < statement.results.size(); ++i) {
    define(statement.results[i], std::move(carried[statement.conditions() + i]));
  }
}

}  // namespace gradfuzz
