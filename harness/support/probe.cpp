#include "harness/support/probe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "engines/process/scaled_timeout.h"
#include "engines/protocol/fit.h"
#include "generators/program/generate.h"
#include "harness/reducer/refit.h"
#include "ops/format/json.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {
namespace {

/// An engine may lack only some corners of an op, so one sample that it declines settles nothing.
constexpr int kAcceptedSamples = 2;
constexpr size_t kDeclinedSamples = 12;
constexpr uint64_t kMostSamples = 40;
/// After so many, it is the mode that crashes and no op, and each try would cost a new worker.
constexpr int kCrashesInARow = 24;
constexpr uint64_t kSamplesOfAddedOp = 6;

/// An op and its in-place form are one subject.
std::string subject_of(const std::string& form) {
  const Op* op = op_of(form);
  return op != nullptr ? op->name : form;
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
  policy.scalar_axes = policy.all_layouts = false;
  policy.large = policy.vmap = policy.autocast = 0;
  policy.promotion = false;
  policy.styles.clear();
  return policy;
}

std::optional<Case> program_with(const Op& op, bool in_place, DType dtype, uint64_t sample) {
  Policy lone = plain({});
  lone.dtypes = {wide_type(dtype)};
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

std::optional<Case> program_with(Construct construct, Mode mode, DType dtype,
                                 const Policy& supported, uint64_t sample) {
  Policy policy = plain(supported);
  policy.dtypes = {dtype};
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
  explicit Prober(Engine& engine, double patience = 1) : engine_(engine), patience_(patience) {}

  /// Whether it stopped waiting for the form before the limit, and so knows nothing of it.
  bool gave_up_on(const std::string& form) const { return given_up_ == subject_of(form); }

  /// A crash or an error is not a gap. It is left in, for the campaign to report.
  std::optional<Declined> ask(const std::string& form, Mode mode, DType dtype,
                              const Policy& supported) {
    std::vector<Declined> declined;
    int accepted = 0;
    for (uint64_t sample = 0; sample < kMostSamples && declined.size() < kDeclinedSamples;
         ++sample) {
      const std::optional<Case> c = probe_case(form, mode, dtype, sample, supported);
      if (!c) continue;
      std::optional<std::string> reason = lacking(*c, engine_.info());
      if (reason->empty()) {
        if (hangs_.contains(subject_of(form)) || crashes_[mode] >= kCrashesInARow)
          return std::nullopt;
        const Reply reply = reply_to(*c, form);
        crashes_[mode] = reply.status == Status::kCrash ? crashes_[mode] + 1 : 0;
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
  Reply reply_to(const Case& c, const std::string& form) {
    const ScaledTimeout shorter(engine_, patience_);
    Reply reply = engine_.probe(c);
    if (reply.status != Status::kHang) return reply;
    hangs_.insert(subject_of(form));
    // Only once, as an engine that is slow to warm up would be restarted for op after op.
    if (std::exchange(patience_, 1) < 1) given_up_ = subject_of(form);
    return reply;
  }

  Engine& engine_;
  double patience_;
  std::string given_up_;
  std::set<std::string> hangs_;
  std::map<Mode, int> crashes_;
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

/// Where the table has no such thing, no engine lacks it.
bool is_in_table(const std::string& form, DType dtype) {
  const Op* op = op_of(form);
  if (op == nullptr) return true;
  const bool writes_real_to_complex =
      form != op->name && op->real_results != 0 && is_complex(dtype);
  return op->takes(dtype) && !writes_real_to_complex;
}

/// An op of the user's own may be defined for some types only.
bool is_defined(const std::string& form, DType dtype) {
  const Op* op = op_of(form);
  if (op == nullptr || !op->is(kAdded) || dtype == DType::kF64) return true;
  for (uint64_t sample = 0; sample < kSamplesOfAddedOp; ++sample) {
    if (probe_case(form, Mode::kReverse, dtype, sample)) return true;
  }
  return false;
}

/// The most precise type first, and in each the plainest mode.
std::vector<std::pair<DType, Mode>> combinations_in(const Support& support) {
  std::vector<std::pair<DType, Mode>> all;
  for (const DType dtype : support.dtypes) {
    for (const Mode mode : support.modes) all.emplace_back(dtype, mode);
  }
  return all;
}

/// Float64 goes without saying, and so does reverse mode in a narrow type.
std::vector<std::string> triggers_of(Mode mode, DType dtype) {
  std::vector<std::string> triggers;
  if (mode != Mode::kReverse || dtype == DType::kF64) triggers.emplace_back(name_of(mode));
  if (dtype != DType::kF64) triggers.emplace_back(name_of(dtype));
  return triggers;
}

}  // namespace

std::optional<Case> probe_case(const std::string& form, Mode mode, DType dtype, uint64_t sample,
                               const Policy& supported) {
  const Op* op = op_of(form);
  const std::optional<Construct> construct = enum_named<Construct>(form, kConstructCount);
  const Sketching sketching;
  std::optional<Case> c;
  if (op != nullptr) c = program_with(*op, form != op->name, dtype, sample);
  if (construct) c = program_with(*construct, mode, dtype, supported, sample);
  if (!c) return c;
  c = retyped(std::move(*c), DType::kF64, dtype);
  // Some inputs of a complex case are real, and by chance all may be.
  if (is_complex(dtype) && !types_of(*c).contains(dtype)) return std::nullopt;
  try {
    ask_standard_queries(*c, mode);
    const Trace validation(*c);
    return renamed(*c);
  } catch (const InvalidCase&) {
    return std::nullopt;  // Rounding took an operand out of its domain.
  }
}

Support probe(const Policy& policy, Engine& engine, const std::optional<Support>& known,
              double patience) {
  const EngineInfo& info = engine.info();
  Support support = Support::of(info);
  if (known) support.forms = known->forms;
  support.keep_declared();
  std::erase_if(support.forms, [&](const auto& item) { return !declares(info, item.first); });
  Prober prober(engine, patience);
  for (const std::string& name : forms_of(policy)) {
    if (!declares(info, name)) continue;
    const Policy supported = op_of(name) != nullptr ? Policy() : within_support({}, support, info);
    Support::Form& form = support.forms[name];
    std::optional<std::string> first_reason;
    for (const auto& [dtype, mode] : combinations_in(support)) {
      if (!is_in_table(name, dtype)) continue;
      const bool is_drawn = std::ranges::any_of(
          policy.dtypes, [&](DType drawn) { return drawn == dtype || real_type(drawn) == dtype; });
      if (form.is_probed(mode, dtype) ? !is_drawn || info.compiles
                                      : !is_drawn && mode != *support.modes.begin())
        continue;
      std::optional<std::string> reason;
      if (!is_defined(name, dtype)) {
        reason = "the op's definition lacks this type";
      } else if (const auto declined = prober.ask(name, mode, dtype, supported)) {
        reason = declined->reason;
      }
      if (prober.gave_up_on(name)) break;
      (reason ? form.lacks : form.has)[dtype] |= bit(mode);
      (reason ? form.has : form.lacks)[dtype] &= ~bit(mode);
      if (dtype == *support.dtypes.begin() && !first_reason) first_reason = reason;
    }
    if (form.lacks[*support.dtypes.begin()] == 0) form.reason.clear();
    if (first_reason) form.reason = *first_reason;
  }
  return support;
}

std::vector<Loss> lost_support(const Policy& policy, Engine& engine, const Support& before,
                               const Support& now) {
  std::vector<Loss> losses;
  const Policy supported = within_support({}, now, engine.info());
  for (const std::string& name : forms_of(policy)) {
    const Support::Form had = before.form(name);
    const Support::Form form = now.form(name);
    for (const auto& [dtype, mode] : combinations_in(before)) {
      const bool is_declared =
          declares(engine.info(), name) && now.modes.contains(mode) && now.dtypes.contains(dtype);
      if (!had.has.has(mode, dtype) || (is_declared && !form.lacks.has(mode, dtype))) continue;
      const std::optional<Declined> declined = Prober(engine).ask(name, mode, dtype, supported);
      if (!declined) continue;
      const std::vector<std::string> triggers = triggers_of(mode, dtype);
      const Defect defect{
          Defect::Kind::kLostSupport,
          fmt::format("version {} had {} in {}, and this one says: {}", printable(before.version),
                      name, fmt::join(triggers, " and "), declined->reason)};
      losses.push_back(
          {mode, dtype, {{defect.kind, {name}, triggers}, declined->c, declined->c, defect}});
      break;
    }
  }
  return losses;
}

}  // namespace gradfuzz
