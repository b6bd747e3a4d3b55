#include "harness/probe.h"

#include <algorithm>

#include "engines/fit.h"
#include "generators/generate.h"
#include "harness/reducer/refit.h"
#include "ops/edit.h"
#include "ops/error.h"
#include "ops/features.h"
#include "ops/show.h"
#include "ops/types.h"

namespace gradfuzz {
namespace {

/// An engine may lack only some corners of an op, so one sample that it declines settles nothing.
constexpr int kAcceptedSamples = 2;
constexpr size_t kDeclinedSamples = 12;
constexpr uint64_t kMostSamples = 40;
constexpr uint64_t kSamplesOfAddedOp = 6;

template <class Enum>
std::optional<Enum> named(const std::string& name, int count) {
  for (int i = 0; i < count; ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

const Op* op_of(const std::string& form) {
  return find_op(form.ends_with('_') ? form.substr(0, form.size() - 1) : form);
}

bool is_construct(const Statement& statement, Construct construct) {
  using Kind = Statement::Kind;
  if (construct == Construct::kCheckpoint) return statement.checkpointed && statement.trips > 0;
  if (construct == Construct::kIf) return statement.kind == Kind::kIf;
  return statement.kind == (construct == Construct::kFor ? Kind::kFor : Kind::kWhile) &&
         statement.trips > 0;
}

Policy plain(Policy policy) {
  policy.mutation = policy.unused_input = policy.intermediates = policy.special_values = 0;
  policy.kink_if_alone = policy.constants = policy.long_axis = policy.empty_axis = 0;
  policy.layouts = policy.risky_write = 0;
  policy.scalar_axes = false;
  return policy;
}

std::optional<Case> program_with(const Op& op, bool in_place, uint64_t sample) {
  Policy lone = plain({});
  lone.restrict_to({&op});
  lone.statements = 1;
  lone.mutation = in_place ? 1 : 0;
  Case c = generate(lone, op.index, sample);
  // A view beside a write would probe the view.
  if (std::ranges::count(c.statements, &op, &Statement::op) == 0 ||
      (in_place && Features(c).has(Feature::kView)))
    return std::nullopt;
  return c;
}

std::optional<Case> program_with(Construct construct, Mode mode, const Policy& supported,
                                 uint64_t sample) {
  Policy policy = plain(supported);
  for (const Op& op : op_table()) {
    const bool is_plain = op.is(kStandIn) && op.is(kElementwise) && !op.is(kLinear);
    policy.ops[op.index].weight = is_plain ? 1 : 0;
  }
  policy.restrict_to(bit(mode));
  policy.constructs = {};
  policy.constructs.at(static_cast<size_t>(construct)) = kAllModes;
  if (construct == Construct::kCheckpoint)
    policy.constructs.at(static_cast<size_t>(Construct::kFor)) = kAllModes;
  policy.shallow = 0;
  policy.most_statements = 3;
  policy.control_flow_if_deep = policy.checkpoints_if_control_flow = 1;
  Case c = generate(policy, static_cast<uint64_t>(construct), sample);
  const auto is_it = [&](const Statement& statement) { return is_construct(statement, construct); };
  return std::ranges::any_of(c.statements, is_it) ? std::optional(c) : std::nullopt;
}

/// The engine's words, if it declines.
std::optional<std::string> declining(const Reply& reply) {
  if (reply.status == Status::kUnsupported) return reply.message;
  const auto found = std::ranges::find(reply.queries, Status::kUnsupported, &QueryReply::status);
  return found == reply.queries.end() ? std::nullopt : std::optional(found->message);
}

struct Declined {
  Case c;
  std::string reason;
};

class Prober {
 public:
  explicit Prober(Engine& engine) : engine_(engine) {}

  /// A crash or an error is not a gap. It is left in, for the campaign to report.
  std::optional<Declined> ask(const std::string& form, const std::string& capability,
                              const Policy& supported) {
    std::vector<Declined> declined;
    int accepted = 0;
    for (uint64_t sample = 0; sample < kMostSamples && declined.size() < kDeclinedSamples;
         ++sample) {
      const std::optional<Case> c = probe_case(form, capability, sample, supported);
      if (!c) continue;
      std::optional<std::string> reason = lacking(*c, engine_.info());
      if (reason->empty()) {
        if (hangs_.contains(form)) return std::nullopt;
        const Reply reply = engine_.probe(*c);
        if (reply.status == Status::kHang) hangs_.insert(form);
        reason = declining(reply);
      }
      if (!reason && ++accepted == kAcceptedSamples) return std::nullopt;
      if (reason) declined.push_back({*c, first_line(*reason)});
    }
    if (declined.empty()) return std::nullopt;
    return std::ranges::max(declined, {}, [&](const Declined& one) {
      return std::ranges::count(declined, one.reason, &Declined::reason);
    });
  }

 private:
  Engine& engine_;
  std::set<std::string> hangs_;
};

std::vector<std::string> forms_of(const Policy& policy) {
  std::vector<std::string> forms;
  for (const Op& op : op_table()) {
    if (policy.ops[op.index].weight == 0) continue;
    forms.push_back(op.name);
    if (op.is(kInPlace)) forms.push_back(form_of(op, true));
  }
  // Last, so that they are probed with ops that the engine is known to have.
  for (int i = 0; i < kConstructCount && !policy.statements; ++i)
    forms.emplace_back(name_of(static_cast<Construct>(i)));
  return forms;
}

/// An op of the user's own may be defined for some types only.
bool is_defined(const std::string& form, const std::string& capability) {
  const Op* op = op_of(form);
  if (op == nullptr || !op->is(kAdded) || !dtype_named(capability)) return true;
  for (uint64_t sample = 0; sample < kSamplesOfAddedOp; ++sample) {
    if (probe_case(form, capability, sample)) return true;
  }
  return false;
}

bool declares(const EngineInfo& engine, const std::string& form) {
  const Op* op = op_of(form);
  if (op != nullptr)
    return (form == op->name ? engine.ops : engine.in_place_ops).contains(op->name);
  return form != name_of(Construct::kCheckpoint) ||
         engine.abilities.contains(Ability::kCheckpoints);
}

/// Modes before types, and the plainest first.
std::vector<std::string> in_order(const std::set<std::string>& capabilities) {
  std::vector<std::string> sorted(capabilities.begin(), capabilities.end());
  std::ranges::stable_sort(sorted, {}, [](const std::string& name) {
    const std::optional<Mode> mode = named<Mode>(name, kModeCount);
    return mode ? static_cast<int>(*mode) : kModeCount;
  });
  return sorted;
}

}  // namespace

std::optional<Case> probe_case(const std::string& form, const std::string& capability,
                               uint64_t sample, const Policy& supported) {
  const Mode mode = named<Mode>(capability, kModeCount).value_or(Mode::kReverse);
  const Op* op = op_of(form);
  const std::optional<Construct> construct = named<Construct>(form, kConstructCount);
  std::optional<Case> c;
  if (op != nullptr) c = program_with(*op, form != op->name, sample);
  if (construct) c = program_with(*construct, mode, supported, sample);
  if (!c) return c;
  c = retyped(std::move(*c), DType::kF64, dtype_named(capability).value_or(DType::kF64));
  try {
    ask_standard_queries(*c, mode);
    const Trace validation(*c);
    return renamed(*c);
  } catch (const InvalidCase&) {
    return std::nullopt;  // Rounding took an operand out of its domain.
  }
}

Support probe(const Policy& policy, Engine& engine, const std::optional<Support>& known) {
  const EngineInfo& info = engine.info();
  Support support = Support::of(info);
  if (known && known->offered == support.offered) support.forms = known->forms;
  std::erase_if(support.forms, [&](const auto& item) { return !declares(info, item.first); });
  Prober prober(engine);
  for (const std::string& form : forms_of(policy)) {
    const bool on_record = support.forms.contains(form);
    if (!declares(info, form) || (on_record && info.compiles)) continue;
    const Policy supported = op_of(form) != nullptr ? Policy() : within_support({}, support, info);
    const Support::Gap recorded = support.forms[form];
    Support::Gap gap;
    for (const std::string& capability : in_order(support.offered)) {
      std::optional<std::string> reason;
      if (on_record && dtype_named(capability)) {
        if (recorded.lacks.contains(capability)) reason = recorded.reason;
      } else if (!is_defined(form, capability)) {
        reason = "the op's definition lacks this type";
      } else if (const auto declined = prober.ask(form, capability, supported)) {
        reason = declined->reason;
      }
      if (reason && gap.lacks.empty() && !dtype_named(capability)) gap.reason = *reason;
      if (reason) gap.lacks.insert(capability);
    }
    support.forms[form] = std::move(gap);
  }
  return support;
}

std::vector<Finding> lost_support(const Policy& policy, Engine& engine, const Support& before,
                                  const Support& now) {
  std::vector<Finding> findings;
  const Policy supported = within_support({}, now, engine.info());
  for (const std::string& form : forms_of(policy)) {
    for (const std::string& capability : in_order(before.offered)) {
      if (!before.has(form, capability) || now.has(form, capability)) continue;
      const std::optional<Declined> declined = Prober(engine).ask(form, capability, supported);
      if (!declined) continue;
      const Defect defect{
          Defect::Kind::kLostSupport,
          fmt::format("version {} had {} in {}, and this one says: {}", printable(before.version),
                      form, capability, declined->reason)};
      findings.push_back({{defect.kind, {form}, {capability}}, declined->c, declined->c, defect});
      break;
    }
  }
  return findings;
}

}  // namespace gradfuzz
