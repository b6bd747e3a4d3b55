#include "generators/program/builder.h"

#include "generators/values/values.h"
#include "ops/ir/error.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"
#include "ops/table/type_rules.h"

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
  const bool wanted_real = wants_real;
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
  wants_real = wanted_real;
  run_.rollback(before);
  run_.tape().work() = work;
  case_.inputs.resize(inputs);
  open_.resize(statements);
  visible_.resize(visible);
  intermediates_.resize(intermediates);
  return false;
}

ValueId Builder::input(Array value, bool differentiated, Layout layout) {
  if (gradfuzz::is_floating(value.dtype)) {
    const DType drawn = plan.draw_type(dice);
    const bool stays_complex = is_complex(value.dtype) && plan.has_complex();
    value = converted(std::move(value), stays_complex ? complex_type(drawn) : real_type(drawn));
  }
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
  if (run_.value(id).size() > plan.most_elements * 2) reject("too many elements");
  if (!is_well_conditioned(run_.numbers(id), run_.precision()))
    reject("not finite, or ill-conditioned");
}

ValueId Builder::cast(ValueId id, DType dtype) {
  if (is_complex(run_.value(id).dtype) && !is_complex(dtype))
    id = glue(dice.chance(0.7) ? "real" : "imag", {id});
  if (run_.value(id).dtype == dtype) return id;
  return glue("to", {id}, {{"dtype", std::string(name_of(dtype))}});
}

DType Builder::unify_types(Statement& call) {
  const Op& op = *call.op;
  std::optional<DType> common;
  for (ValueId& id : call.operands) {
    if (id == kAbsent || !is_floating(id)) continue;
    if (is_complex(run_.value(id).dtype) && !op.is(kComplex)) id = glue("real", {id});
    const DType own = run_.value(id).dtype;
    if (!common) common = op.is(kNeedsComplex) ? complex_type(own) : own;
    if (is_complex(own) && call.kind == Statement::Kind::kCall) common = complex_type(*common);
  }
  if (!common) return real_type(plan.dtype);
  for (size_t i = 0; i < call.operands.size() && !plan.allows_promotion(); ++i) {
    ValueId& id = call.operands[i];
    if (id != kAbsent && promotes_integers(op, i) && !is_floating(id)) id = cast(id, *common);
  }
  const bool is_autocast = !call.autocast.empty() && call.autocast.back() != kAutocastOff &&
                           op.autocast > Autocast::kKeeps;
  for (ValueId& id : call.operands) {
    if (id == kAbsent || !is_floating(id) || run_.value(id).dtype == *common) continue;
    if (!is_autocast && !(op.is(kPromotes) && plan.allows_promotion() && dice.chance(0.7)))
      id = cast(id, *common);
  }
  return *common;
}

void Builder::place_in_regions(Statement& call) {
  if (regions_.size() < 3 && dice.chance(regions_.empty() ? 0.85 : 0.12))
    regions_.push_back(regions_.empty() || regions_.back() == kAutocastOff ? plan.autocast
                                                                           : kAutocastOff);
  else if (!regions_.empty() && dice.chance(regions_.back() == kAutocastOff ? 0.4 : 0.05))
    regions_.pop_back();
  call.autocast = regions_;
  const Autocast rule = call.op->autocast;
  const bool fits =
      call.kind == Statement::Kind::kCall ? rule != Autocast::kUndefined : rule == Autocast::kKeeps;
  if (!fits && !regions_.empty() && regions_.back() != kAutocastOff)
    call.autocast.push_back(kAutocastOff);
}

ValueIds Builder::add(Statement statement) {
  if (!statement.is_control()) {
    if (plan.autocast != kAutocastOff) place_in_regions(statement);
    if (!plan.allows(*statement.op, unify_types(statement))) reject("the engine lacks it");
    if (statement.op->is(kSparse) && case_.given(statement.operands[0]) == nullptr)
      reject("few backward passes take a sparse gradient, so it must go to a leaf");
  }
  if (!statement.is_control() && statement.op->is(kDraws)) {
    // The outputs must show what was drawn, and its operand is there for nothing else.
    const ValueId drawn = statement.operands.back();
    if (depth_ > 0 || case_.given(drawn) == nullptr) reject("what it draws would not show");
    std::erase(visible_, drawn);
    run_.freeze(statement.operands[0]);
  }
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
      if (!used[id] && is_floating(id)) ends.push_back(id);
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
      if (is_floating(id) && !contains(case_.outputs, id) && dice.chance(written ? 0.7 : 0.04))
        case_.outputs.push_back(id);
    }
    if (statement.is_control() || !statement.op->is(kDraws)) continue;
    case_.random_seed = dice.integer(0, 999);
    for (const ValueId id : {statement.operands[0], statement.results.back()}) {
      if (case_.given(id) == nullptr && !contains(case_.outputs, id)) case_.outputs.push_back(id);
    }
  }
  case_.statements = std::move(open_);
  return case_;
}

}  // namespace gradfuzz
