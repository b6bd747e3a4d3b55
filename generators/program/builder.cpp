#include "generators/program/builder.h"

#include "generators/values/values.h"
#include "ops/ir/error.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {
namespace {

constexpr size_t kMostStepsPerStatement = 6000;

}  // namespace

bool Builder::attempt(const std::function<void()>& step) {
  const Interpreter::Mark before = run_.mark();
  const int64_t work = run_.tape().work();
  const size_t inputs = case_.inputs.size();
  const size_t statements = open_.size();
  const size_t visible = visible_.size();
  const size_t intermediates = intermediates_.size();
  try {
    step();
    const Hazards& old = before.tape.hazards;
    const Hazards& now = run_.tape().hazards();
    // Only a lone op can be judged on its kink.
    const bool kinked = now.kinks > 0 && !(plan.kinks && open_.size() == 1);
    if (!kinked && now.undefined() == old.undefined() && now.underflows == old.underflows &&
        now.largest <= plan.largest &&
        run_.tape().nodes().size() - before.tape.nodes <= kMostStepsPerStatement) {
      return true;
    }
  } catch (const InvalidCase&) {  // NOLINT(bugprone-empty-catch): undone like any other failed step
  }
  run_.rollback(before);
  run_.tape().work() = work;
  case_.inputs.resize(inputs);
  open_.resize(statements);
  visible_.resize(visible);
  intermediates_.resize(intermediates);
  return false;
}

ValueId Builder::input(Array value, bool differentiated, Layout layout) {
  if (gradfuzz::is_real(value.dtype)) value = converted(std::move(value), plan.draw_type(dice));
  case_.inputs.push_back({case_.fresh('x'), std::move(value), layout, differentiated});
  run_.bind(case_.inputs.back());
  return visible_.emplace_back(case_.inputs.back().id);
}

ValueId Builder::input(const Input& other) {
  const ValueId id = input(other.value, other.differentiated, other.layout);
  case_.inputs.back().order = other.order;
  return id;
}

void Builder::check_result(ValueId id) const {
  const Tensor tensor = run_.read(id);
  if (tensor.size() > plan.most_elements * 2) reject("too many elements");
  if (!is_well_conditioned(tensor, run_.precision())) reject("not finite, or ill-conditioned");
}

ValueId Builder::cast(ValueId id, DType dtype) {
  if (run_.value(id).dtype == dtype) return id;
  return glue("to", {id}, {{"dtype", std::string(name_of(dtype))}});
}

DType Builder::unify_types(Statement& call) {
  std::optional<DType> first;
  for (ValueId& id : call.operands) {
    if (id == kAbsent || !is_real(id)) continue;
    if (!first) first = run_.value(id).dtype;
    id = cast(id, *first);
  }
  return first.value_or(plan.dtype);
}

ValueIds Builder::add(Statement statement) {
  if (!statement.is_control() && !plan.allows(*statement.op, unify_types(statement)))
    reject("the engine lacks it");
  if (statement.kind == Statement::Kind::kCall) {
    run_.execute_new(statement, [&] { return case_.fresh('v'); });
  } else {
    run_.execute(statement);
  }
  if (statement.kind == Statement::Kind::kInPlace) check_result(statement.operands[0]);
  // The fixed sizes of a plugin's op, such as a head's width, may be past those of a small case.
  const bool is_sketched =
      Sketching::is_on() && !statement.is_control() && plugin_of(*statement.op) != nullptr;
  for (const ValueId id : statement.results) {
    if (!is_sketched) check_result(id);
    visible_.push_back(id);
    if (plan.intermediates && depth_ == 0 && run_.is_tracked(id) &&
        !run_.value(id).may_be_operand && dice.chance(0.3)) {
      // Chosen now and not with the queries, since a perturbation here can make a later kink real.
      run_.make_site(id);
      run_.freeze(id);
      intermediates_.push_back(id);
    }
  }
  return open_.emplace_back(std::move(statement)).results;
}

ValueId Builder::glue(std::string_view op, ValueIds operands, const Attributes& attributes) {
  Statement call = Statement::call(op_named(op), std::move(operands), {});
  for (const auto& [name, value] : attributes)
    call.attributes.at(call.op->attribute_index(name)) = value;
  return add(std::move(call))[0];
}

Block Builder::block(const Statement& owner, const std::function<ValueIds(const Block&)>& fill) {
  const Interpreter::Mark before = run_.mark();
  const size_t inputs = case_.inputs.size();
  const size_t visible = visible_.size();
  const size_t loops = loops_.size();
  std::vector<Statement> outer = std::exchange(open_, {});
  const auto leave = [&] {
    --depth_;
    open_ = std::move(outer);
    visible_.resize(visible);
    loops_.resize(loops);
    run_.rollback(before);
    // Inputs that the block drew outlive it.
    for (const Input& drawn : std::span(case_.inputs).subspan(inputs)) {
      run_.bind(drawn);
      visible_.push_back(drawn.id);
    }
  };

  ++depth_;
  Block result;
  try {
    if (owner.kind != Statement::Kind::kIf) {
      loops_.push_back({result.parameters.emplace_back(case_.fresh('i')), owner.trips});
      run_.bind_index(loops_.back().id, 0);
      for (const ValueId initial : std::span(owner.operands).subspan(owner.conditions())) {
        visible_.push_back(result.parameters.emplace_back(case_.fresh('v')));
        run_.bind_carried(visible_.back(), run_.value(initial));
      }
    }
    result.yields = fill(result);
  } catch (const InvalidCase&) {
    leave();
    throw;
  }
  result.statements = std::move(open_);
  leave();
  return result;
}

ValueIds Builder::loose_ends() const {
  std::vector<bool> used(case_.id_count());
  for_each_statement(open_, [&](const Statement& statement) {
    // What is written to has to be read afterwards for the write to matter.
    const bool writes = statement.kind == Statement::Kind::kInPlace;
    for (const ValueId id : statement.operands) {
      if (id != kAbsent) used[id] = true;
    }
    if (writes) used[statement.operands[0]] = false;
    for (const Block& inner : statement.blocks) {
      for (const ValueId id : inner.yields) used[id] = true;
    }
  });
  ValueIds ends;
  for (const Statement& statement : open_) {
    for (const ValueId id : statement.results) {
      if (!used[id] && is_real(id)) ends.push_back(id);
    }
  }
  return ends;
}

bool Builder::is_inside(ValueId id, Domain domain) const {
  if (!plan.trusts_values() && domain > Domain::kLogits && case_.given(id) == nullptr &&
      std::ranges::count(vouched_, std::pair(id, domain)) == 0)
    return false;
  for (size_t i = 0; i < run_.value(id).cells.size(); ++i) {
    if (!gradfuzz::is_inside(domain, run_.element(id, i))) return false;
  }
  return true;
}

Case& Builder::finish() {
  case_.outputs = loose_ends();
  for (const Statement& statement : open_) {
    for (const ValueId id : statement.results) {
      const bool written = run_.storage(id).writes > run_.value(id).writes_before;
      if (is_real(id) && !contains(case_.outputs, id) && dice.chance(written ? 0.7 : 0.04))
        case_.outputs.push_back(id);
    }
  }
  case_.statements = std::move(open_);
  return case_;
}

}  // namespace gradfuzz
