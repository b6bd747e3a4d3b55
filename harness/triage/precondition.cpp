#include "harness/triage/precondition.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "harness/reducer/complexity.h"
#include "harness/reducer/refit.h"
#include "harness/triage/identity.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"
#include "ops/table/type_rules.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {
namespace {

using Facts = std::set<std::string>;

/// A bug's own case needs what it surely has. Another case meets that with what it may have.
enum class Certainty : uint8_t { kSurely, kPossibly };

void add_type(DType dtype, Facts& facts) {
  if (real_type(dtype) == DType::kF32 || is_16_bit(dtype)) facts.insert("narrow");
  if (is_complex(dtype)) facts.insert("complex");
  if (is_16_bit(dtype)) facts.insert("16-bit");
}

void add_values(const Array& array, Certainty certainty, Facts& facts) {
  if (array_size(array.shape) == 0) facts.insert("empty");
  if (!is_floating(array.dtype)) return;
  // A narrow type cancels and overflows at less extreme values.
  const double reach =
      certainty == Certainty::kPossibly && real_type(array.dtype) != DType::kF64 ? 4 : 1;
  for (const double value : array.data) {
    const ValueClass low = class_of(value / std::pow(reach, 4));
    if (low == ValueClass::kZero || low == ValueClass::kTiny) facts.insert("near zero");
    if (class_of(value * reach) >= ValueClass::kHuge) facts.insert("huge");
  }
}

/// The reference does not know how an engine lays out a result, so that may have any layout.
void add_layout(const Input* given, Certainty certainty, const std::string& role, Facts& facts) {
  for (int i = 1; i < kLayoutCount; ++i) {
    const auto layout = static_cast<Layout>(i);
    if (given != nullptr ? given->layout != layout : certainty == Certainty::kSurely) continue;
    if (layout == Layout::kConjugated) {
      facts.insert("conjugated" + role);
      continue;
    }
    facts.insert("strided" + role);
    // Channels-last is one of the permutations, and a slice of one row is no more than unaligned.
    if (!is_of_version_1(layout))
      facts.insert((layout < Layout::kSliced ? "permuted" : "sliced") + role);
  }
}

void add_attributes(const Statement& call, Facts& facts) {
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const AttributeSpec& spec = call.op->attributes[i];
    const Attribute& value = call.attributes[i];
    if (value == spec.usual || spec.name.find("dim") != std::string::npos) continue;
    if (spec.name == "dtype" && call.op->is(kConverts)) continue;
    if (const auto* choice = std::get_if<std::string>(&value)) {
      facts.insert(spec.name + "=" + *choice);
    } else {
      // Sizes depend on each other, so which ones a reduction leaves is chance.
      const bool is_size =
          std::holds_alternative<int64_t>(value) || std::holds_alternative<Ints>(value);
      facts.insert(is_size ? "sizes" : spec.name);
    }
  }
}

Facts facts_of(const Case& c, const Interpreter& run, const Statement& call, Certainty certainty) {
  Facts facts;
  if (call.kind == Statement::Kind::kInPlace) facts.insert("in place");
  if (!call.vmap.empty()) facts.insert("vmap");
  if (!call.autocast.empty()) facts.insert("autocast");
  add_attributes(call, facts);
  std::optional<DType> first_type;
  if (call.op->is(kConverts)) {
    first_type = CallAttributes(*call.op, call.attributes).type("dtype");
    add_type(*first_type, facts);
  }
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const ValueId id = call.operands[i];
    if (id == kAbsent) continue;
    const Value& value = run.value(id);
    if (call.op->operand(i).optional) facts.insert(std::string("with ") + call.op->operand(i).name);
    add_type(value.dtype, facts);
    if (is_floating(value.dtype) && !first_type) first_type = value.dtype;
    if (is_floating(value.dtype) && value.dtype != first_type) facts.insert("mixed types");
    const Array elements = run.array(id);
    if (value.dtype == DType::kI64 && promotes_integers(*call.op, i)) {
      facts.insert("integers");
      const auto is_huge = [](double x) { return class_of(x) == ValueClass::kHuge; };
      if (std::ranges::any_of(elements.data, is_huge)) facts.insert("huge");
    }
    add_values(elements, certainty, facts);
    const auto shares = [&](ValueId other) {
      return other != kAbsent && run.value(other).storage == value.storage;
    };
    if (std::ranges::count_if(call.operands, shares) > 1) facts.insert("shared operands");
    add_layout(c.given(id), certainty, "", facts);
    if (value.overlapping) facts.insert("strided");
  }
  return facts;
}

/// With no culprit, the types and values of the whole case stand for those of a call.
Facts facts_of(const Case& c, bool has_culprits, Certainty certainty) {
  Facts facts;
  for (const DType dtype : types_of(c)) add_type(dtype, facts);
  if (c.threads > 1) facts.insert("threads");
  for (const Style style : c.styles) facts.emplace(name_of(style));
  for (const Input& input : c.inputs) {
    if (has_culprits) break;
    add_values(input.value, certainty, facts);
    add_layout(&input, certainty, "", facts);
  }
  for (const Query& query : c.queries) {
    if (std::set(query.of.begin(), query.of.end()).size() < query.of.size())
      facts.insert("repeated output");
  }
  // Later statements make a cotangent of any kind.
  const bool is_unknown = certainty == Certainty::kPossibly && statement_count(c) > 1;
  for (const Input& direction : c.seeds) {
    if (is_unknown || std::ranges::count(direction.value.data, 0) > 0)
      facts.insert("zero direction");
    add_layout(is_unknown ? nullptr : &direction, certainty, " direction", facts);
  }
  return facts;
}

/// Whether a rule that is wrong in one mode is used in the other.
bool uses(Mode mode, Mode wrong) {
  using enum Mode;
  if (!is_second_order(wrong)) return has_pass(mode, wrong);
  if (order_of(mode) > order_of(wrong))
    return std::ranges::any_of(pairs_in(mode), [&](Mode pair) { return uses(pair, wrong); });
  // What an inner pass computes may be wrong as a function, whichever pass differentiates it.
  std::vector<Mode> passes = passes_of(mode);
  passes.back() = kReverse;
  return mode == wrong || passes == passes_of(wrong);
}

}  // namespace

std::optional<Mode> mode_of(const Case& c, const Defect& defect) {
  if (c.queries.empty()) return std::nullopt;
  const bool is_known = defect.query && c.queries[*defect.query].kind != Query::Kind::kUpdate;
  return is_known ? mode_of(c, c.queries[*defect.query]) : deepest_mode(c);
}

Precondition::Precondition(const Case& minimized, std::vector<std::string> culprits,
                           Defect::Kind kind)
    : culprits_(std::move(culprits)),
      culprits_needed_(is_raised(kind) ? std::min<size_t>(culprits_.size(), 1) : culprits_.size()),
      mode_(mode_of(minimized, Defect())),
      is_large_(minimized.is_large()),
      facts_of_case_(facts_of(minimized, !culprits_.empty(), Certainty::kSurely)) {
  using enum Feature;
  const Features present(minimized);
  for (const Feature feature : {kUpdate, kCheckpoint, kControlFlow, kMutation, kAccumulation,
                                kIntermediate, kUnusedInput, kVmap, kAutocast}) {
    if (present.has(feature)) features_.push_back(feature);
  }
  for (const Feature feature : {kView, kInputAsOutput}) {
    const bool matters = feature != kView || present.has(kMutation);
    if (culprits_.empty() && matters && present.has(feature)) features_.push_back(feature);
  }
  const Case straight = without_control_flow(Trace(minimized));
  step_through(straight, [&](const Interpreter& run, size_t at) {
    if (at == straight.statements.size()) return;
    const Statement& call = straight.statements[at];
    if (std::ranges::count(culprits_, call.op->name) == 0) return;
    Need& need =
        needs_.emplace_back(call.op->name, facts_of(straight, run, call, Certainty::kSurely));
    if (is_raised(kind) || kind == Defect::Kind::kWrongShape) return;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      if (mode_ && call.operands[i] != kAbsent && run.is_tracked(call.operands[i]))
        need.tracked.insert(i);
    }
  });
}

bool Precondition::needs_special_value() const {
  const auto is_special = [](const Facts& facts) {
    return facts.contains("near zero") || facts.contains("huge");
  };
  return is_special(facts_of_case_) || std::ranges::any_of(needs_, is_special, &Need::facts);
}

size_t Precondition::size() const {
  size_t count = features_.size() + facts_of_case_.size();
  for (const Need& need : needs_) count += 1 + need.facts.size();
  return count;
}

std::string Precondition::text() const {
  std::string words = fmt::format("{}", facts_of_case_);
  for (const Need& need : needs_)
    words += fmt::format(" {} {} {}", need.op, need.facts, need.tracked);
  return words;
}

bool Precondition::holds_for(const Case& c, const Defect& defect) const {
  // A large case that a small bug spoils has given way to its crop.
  if (c.is_large() != is_large_) return false;
  const std::vector<std::string> ops = ops_of(c);
  const auto is_called = [&](const std::string& op) { return std::ranges::count(ops, op) > 0; };
  if (std::cmp_less(std::ranges::count_if(culprits_, is_called), culprits_needed_)) return false;
  const std::optional<Mode> mode = mode_of(c, defect);
  if (mode_ && !(mode && (uses(*mode, *mode_) || (needs_special_value() && !culprits_.empty()))))
    return false;
  const Features present(c);
  return std::ranges::all_of(features_, [&](Feature feature) { return present.has(feature); }) &&
         std::ranges::includes(facts_of(c, !culprits_.empty(), Certainty::kPossibly),
                               facts_of_case_);
}

std::vector<size_t> Precondition::calls_in(const Case& straight) const {
  std::vector<size_t> calls;
  std::set<std::string> met;
  step_through(straight, [&](const Interpreter& run, size_t at) {
    if (at == straight.statements.size()) return;
    const Statement& call = straight.statements[at];
    const auto is_tracked = [&](size_t i) {
      return i < call.operands.size() && call.operands[i] != kAbsent &&
             run.is_tracked(call.operands[i]);
    };
    const auto is_met = [&](const Need& need) {
      return need.op == call.op->name &&
             (need.tracked.empty() || std::ranges::any_of(need.tracked, is_tracked)) &&
             std::ranges::includes(facts_of(straight, run, call, Certainty::kPossibly), need.facts);
    };
    if (std::ranges::none_of(needs_, is_met)) return;
    calls.push_back(at);
    met.insert(call.op->name);
  });
  return met.size() >= culprits_needed_ ? calls : std::vector<size_t>();
}

}  // namespace gradfuzz
