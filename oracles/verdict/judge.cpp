#include "oracles/verdict/judge.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"
#include "oracles/rounding/bounds.h"
#include "oracles/tensor/judge_large.h"
#include "oracles/verdict/cross_check.h"
#include "oracles/verdict/manner.h"
#include "oracles/verdict/reply_rules.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// A narrow case in float64, where the second opinions are sharp.
struct Widened {
  explicit Widened(const Trace& narrow)
      : c(widened(narrow.source())), trace(c, narrow.tape().grant()), exact(trace) {}

  Case c;
  Trace trace;
  Exact exact;
};

double largest(const std::vector<Ball>& numbers) {
  double found = 0;
  for (const Ball number : numbers) found = std::max(found, std::abs(number.value));
  return found;
}

/// The greatest magnitude of a tangent or adjoint that an engine meets. The tape has none for what
/// is locally constant, such as a convolution of padding alone, but an engine's can overflow there
/// too.
double largest_on_any_path(const Trace& trace) {
  try {
    const Case straight = without_control_flow(trace);
    Case c = without_mutation(Trace(straight));
    const Case plain = c;
    const Trace run(plain);
    Query& everywhere = c.queries.emplace_back();
    for (const Statement& call : c.statements) {
      std::ranges::copy_if(call.results, std::back_inserter(everywhere.wrt),
                           [&](ValueId id) { return run.run().is_tracked(id); });
    }
    c = without_intermediates(std::move(c), [&](ValueId id) {
      return Array::filled(run.like(id).dtype, run.like(id).shape, 0);
    });
    c.queries.pop_back();
    return Exact(Trace(c)).largest();
  } catch (const InvalidCase&) {
    return 0;  // With a perturbation everywhere, it is past a limit.
  }
}

/// One engine's reply to one case, gone through in order. The first defect ends the check. A doubt
/// does not, as a later part may still be provably wrong. Nor do lost digits, which must not hide a
/// plain error behind them.
class ReplyCheck {
 public:
  ReplyCheck(const Trace& trace, const Reply& reply, const EnginePair& engines, Effort effort)
      : trace_(trace),
        case_(trace.source()),
        hazards_(trace.tape().hazards()),
        precision_(trace.run().precision()),
        engines_(engines),
        effort_(effort),
        reply_(reply),
        exact_(trace),
        bounds_(trace, exact_) {}

  Verdict run() {
    if (accept(reply_.status, reply_.message) && check_outputs() && check_given() &&
        check_queries()) {
      if (compared_ == 0) doubt("no derivative to compare");
    }
    if (lost_digits_) {
      query_ = lost_digits_->query;
      fail(std::move(*lost_digits_));
    }
    if (verdict_.outcome == Outcome::kPass && effort_ == Effort::kAll)
      cross_check().audit(answered_);
    if (verdict_.outcome != Outcome::kFail && !verdict_.oracle_fault.empty()) {
      verdict_.outcome = Outcome::kInconclusive;
      verdict_.reason = "the exact oracle is off";
    }
    if (verdict_.defect) {
      verdict_.defect->query = query_;
      verdict_.defect->precision = precision_.dtype;
      verdict_.defect->is_sampled =
          precision_.dtype == DType::kF64 && has_plugin_op(trace_.source());
    }
    verdict_.refused &= verdict_.outcome == Outcome::kPass;
    return std::move(verdict_);
  }

  /// Whether some element of an output or a result was outside its bound.
  bool met_mismatch() const { return met_mismatch_; }
  /// Whether some element was off by more than the one rounding that every bound grants.
  bool met_rounding() const { return met_rounding_; }

 private:
  bool is_narrow() const { return trace_.run().is_narrow(); }

  CrossCheck& cross_check() {
    if (cross_check_) return *cross_check_;
    if (!is_narrow()) return cross_check_.emplace(trace_, exact_, false, engines_, verdict_);
    widened_.emplace(trace_);
    return cross_check_.emplace(widened_->trace, widened_->exact, true, engines_, verdict_);
  }

  // Each of these returns whether the check goes on.

  bool fail(Defect defect) {
    if (defect.derivation && is_narrow()) defect.derivation->rewritten = true;
    verdict_.fail(std::move(defect));
    return false;
  }

  /// Of a wrong number that a second oracle has confirmed.
  bool note_wrong(Defect defect) {
    if (severity_of(defect) != Severity::kPrecision) return fail(std::move(defect));
    defect.query = query_;
    lost_digits_ = std::move(defect);
    return true;
  }

  /// Of a suspect that comes after lost digits. Those may be all that is behind it, and they keep
  /// the oracles from agreeing to the last digit. So the engine's own values must disown it.
  bool look_behind_lost_digits(Defect suspect) {
    if (severity_of(suspect) != Severity::kSilent) return true;
    cross_check().confirm_derivative(suspect, Effort::kSuspects);
    verdict_.oracle_fault.clear();
    const Ball slope = suspect.differences.value_or(Ball(NAN));
    const double off = std::abs(slope.value - suspect.exact.value) + slope.error;
    if (!(off < std::abs(slope.value - suspect.engine.value_or(0)) / 2)) return true;
    lost_digits_.reset();
    return fail(std::move(suspect));
  }

  bool doubt(const char* reason) {
    verdict_.doubt(reason);
    return true;
  }

  bool accept(Status status, const std::string& message) {
    if (status == Status::kOk) return true;
    if (status == Status::kRefused) {
      verdict_.refused = may_refuse(trace_, engines_.engine.info(), query_.value_or(0));
      // On another branch the engine may have made a write that the reference did not.
      if (verdict_.refused || (hazards_.jumps > 0 && doubt("on a jump"))) return false;
    }
    // LAPACK may refuse a matrix at which the op has no derivative, such as a defective one.
    if (status == Status::kError && hazards_.singularities > 0 && has_op_that(case_, kColumnMajor))
      return !doubt("on a singular point");
    verdict_.fail_with(status, message);
    return false;
  }

  bool check_shape(ValueId id, const Array& array) {
    const std::optional<Defect> defect = wrong_form(trace_, id, array);
    return !defect || fail(*defect);
  }

  /// Why no number of this case can be compared, if that is so.
  const char* obstacle() const {
    if (hazards_.jumps > 0) return "on a jump";
    if (hazards_.singularities > 0) return "on a singular point";
    if (hazards_.unstructured > 0) return "an operand lacks its structure";
    return nullptr;
  }

  bool is_near_overflow() const {
    return std::max(hazards_.largest, exact_.largest()) > precision_.near_overflow;
  }

  bool excuses_non_finite() const {
    return hazards_.non_finite > 0 || hazards_.kinks > 0 || is_near_overflow();
  }

  /// The worst element that the engine can be held to. Notes a doubt for those that it cannot.
  std::optional<Defect> suspect(Kind kind, ValueId id, const std::vector<double>& values,
                                const std::vector<Ball>& right) {
    for (size_t i = 0; i < right.size(); ++i) {
      met_rounding_ |=
          std::abs(values[i] - right[i].value) > precision_.step * std::abs(right[i].value);
      const bool is_mask = kind == Kind::kWrongValue && right[i].error == 0;
      if (agrees(values[i], right[i]) && (right[i].is_finite() || is_mask)) continue;
      if (!right[i].is_finite()) doubt("the reference is not finite");
      if (!std::isfinite(values[i]) && excuses_non_finite())
        doubt(is_near_overflow() ? kAtTheEdge : "zero times infinity");
    }
    std::optional<size_t> element = worst_element(values, right, excuses_non_finite());
    if (!element) return std::nullopt;
    met_mismatch_ = true;
    if (hazards_.underflows > 0 || is_near_overflow()) {
      doubt(kAtTheEdge);
      return std::nullopt;
    }
    if (is_narrow())
      element = worst_element(values, bounds_.beyond_doubt(id), excuses_non_finite());
    if (!element) {
      doubt("just past the rounding bound");
      return std::nullopt;
    }
    if (kind != Kind::kWrongValue && !std::isfinite(values[*element]) &&
        largest_on_any_path(trace_) > precision_.near_overflow) {
      doubt(kAtTheEdge);
      return std::nullopt;
    }
    return Defect{.kind = kind,
                  .subject = id,
                  .precision = precision_.dtype,
                  .element = static_cast<int64_t>(*element),
                  .engine = values[*element],
                  .exact = right[*element],
                  .scale = right[*element].value == 0 ? scale_at_zero(right) : 0};
  }

  /// A result and directions that are all zeros give no size. The smallest input stands in, so that
  /// a large one cannot make a plain error look like a residue.
  double scale_at_zero(const std::vector<Ball>& right) const {
    double scale = scale_of(right);
    if (scale > 0) return scale;
    for (const Input& input : case_.inputs) {
      for (const double element : input.value.data) {
        if (is_floating(input.value.dtype) && std::isfinite(element) && element != 0)
          scale = scale > 0 ? std::min(scale, std::abs(element)) : std::abs(element);
      }
    }
    return scale;
  }

  /// Of a result and of the directions of its query.
  double scale_of(const std::vector<Ball>& right) const {
    double scale = largest(right);
    if (!query_) return scale;
    for (const ValueId direction : case_.queries[*query_].seeds)
      scale = std::max(scale, largest(exact_.elements(direction)));
    return scale;
  }

  bool check_outputs() {
    for (size_t i = 0; i < case_.outputs.size(); ++i) {
      const ValueId id = case_.outputs[i];
      if (!check_shape(id, reply_.outputs[i])) return false;
      if (const char* reason = obstacle()) {
        doubt(reason);
        continue;
      }
      // With no query, the values are all that there is to compare.
      if (case_.queries.empty()) compared_ += reply_.outputs[i].data.size();
      std::optional<Defect> wrong = suspect(Kind::kWrongValue, id, reply_.outputs[i].data,
                                            bounds_.around(id, reply_.outputs[i].data));
      if (!wrong || lost_digits_) continue;
      if (!cross_check().confirm_value(*wrong)) return !doubt("no second oracle backs a mismatch");
      if (!note_wrong(*wrong)) return false;
    }
    return true;
  }

  bool check_queries() {
    for (; answered_ < case_.queries.size(); ++answered_) {
      query_ = answered_;
      const Query& query = case_.queries[answered_];
      const QueryReply& answer = reply_.queries[answered_];
      if (!accept(answer.status, answer.message)) return false;
      for (size_t i = 0; i < query.results.size(); ++i) {
        if (!check_result(query, query.results[i], answer.results[i])) return false;
      }
    }

    return true;
  }

  bool check_result(const Query& query, ValueId id, const std::optional<Array>& array) {
    if (array && !check_shape(id, *array)) return false;
    const Mode mode = mode_of(case_, query);
    if (const char* reason = obstacle()) return doubt(reason);
    if (hazards_.kinks > 0 && (is_second_order(mode) || statement_count(case_) > 1))
      return doubt("on a kink");
    if (order_of(mode) > 2 && has_plugin_op(case_))
      return doubt("a plugin's op is sampled only to second order");

    const std::vector<double> values =
        array ? array->data : std::vector<double>(trace_.like(id).number_count());
    const std::vector<Ball> right = bounds_.around(id, values);
    verdict_.by_exact = true;
    compared_ += right.size();
    hazards_.kinks > 0 ? note_kink_choice(query, values, right) : note_conditioning(right);
    std::optional<Defect> wrong = suspect(Defect::kind_in(mode), id, values, right);
    if (!wrong) return true;
    if (!array) wrong->engine.reset();
    if (lost_digits_) return look_behind_lost_digits(*wrong);
    return cross_check().confirm_derivative(*wrong, effort_)
               ? note_wrong(*wrong)
               : doubt("no second oracle backs a mismatch");
  }

  void note_conditioning(const std::vector<Ball>& right) {
    const double scale = scale_of(right);
    const auto is_vacuous = [&](Ball element) {
      return element.error > precision_.vacuous * scale + 16 * precision_.smallest;
    };
    if (scale > 0 && std::ranges::any_of(right, is_vacuous)) doubt("ill-conditioned");
  }

  void note_kink_choice(const Query& query, const std::vector<double>& values,
                        const std::vector<Ball>& right) {
    const Statement& call = case_.statements[0];
    if (is_narrow() || call.is_control() || !call.vmap.empty() ||
        is_complex(trace_.like(query.wrt[0]).dtype) || !call.op->is(kElementwise) ||
        call.operands.size() != 1 || query.kind == Query::Kind::kBackward ||
        query.of != call.results || query.wrt != call.operands) {
      return;
    }
    const std::vector<Ball> direction = exact_.elements(query.seeds[0]);
    for (size_t i = 0; i < direction.size(); ++i) {
      if (direction[i].value == 0 ||
          right[i].error < precision_.vacuous * std::abs(direction[i].value))
        continue;
      // Adding zero turns -0 into 0.
      verdict_.kink = {show_op(call), exact_.elements(call.operands[0])[i].value + 0.0,
                       round_to(DType::kF32, values[i] / direction[i].value) + 0.0};
    }
  }

  /// Before the queries, as a direction that was overwritten is the cause of what goes wrong after
  /// it.
  bool check_given() {
    const auto is_answered = [](const QueryReply& query) { return query.status == Status::kOk; };
    if (!std::ranges::all_of(reply_.queries, is_answered)) return true;
    auto after = reply_.given.begin();
    for (const auto* list : {&case_.inputs, &case_.seeds}) {
      for (const Input& given : *list) {
        const Array& array = *after++;
        if (!check_shape(given.id, array)) return false;

        const std::vector<Ball> right = exact_.final_elements(given);
        if (const auto element = worst_element(array.data, right, false)) {
          return fail({.kind = Kind::kModifiedInput,
                       .subject = given.id,
                       .element = static_cast<int64_t>(*element),
                       .engine = array.data[*element],
                       .exact = right[*element]});
        }
      }
    }
    return true;
  }

  const Trace& trace_;
  const Case& case_;
  const Hazards& hazards_;
  const Precision& precision_;
  const EnginePair& engines_;
  Effort effort_;
  const Reply& reply_;
  Exact exact_;
  Bounds bounds_;
  Verdict verdict_;
  std::optional<Widened> widened_;
  std::optional<CrossCheck> cross_check_;
  std::optional<size_t> query_;
  size_t answered_ = 0;
  size_t compared_ = 0;
  /// The first defect of the severity `precision`, unless a plain one has taken its place.
  std::optional<Defect> lost_digits_;
  bool met_mismatch_ = false;
  bool met_rounding_ = false;
};

/// Of a reply that has passed: whether some element is outside the bound of the definitions alone.
bool needs_allowance(const Case& c, const Reply& reply) {
  const Trace trace(c, Grant::kNothing);
  const Exact exact(trace);
  Bounds bounds(trace, exact);
  const auto is_outside = [&](ValueId id, const std::optional<Array>& array) {
    return array && worst_element(array->data, bounds.around(id, array->data), true);
  };
  bool found = false;
  for (size_t i = 0; i < c.outputs.size(); ++i) found |= is_outside(c.outputs[i], reply.outputs[i]);
  for (size_t q = 0; q < reply.queries.size(); ++q) {
    for (size_t i = 0; i < reply.queries[q].results.size(); ++i)
      found |= is_outside(c.queries[q].results[i], reply.queries[q].results[i]);
  }
  return found;
}

Verdict judge_reply(const Trace& trace, const Reply& reply, const EnginePair& engines,
                    Effort effort) {
  ReplyCheck check(trace, reply, engines, effort);
  Verdict verdict = check.run();
  verdict.needed_allowance = verdict.outcome == Outcome::kPass && effort != Effort::kQuick &&
                             trace.tape().hazards().allowances > 0 && check.met_rounding() &&
                             needs_allowance(trace.source(), reply);
  if (!check.met_mismatch() || !has_fast_algorithm(trace.source())) return verdict;
  try {
    const Trace lenient(trace.source(), Grant::kFastAlgorithms);
    Verdict second = ReplyCheck(lenient, reply, engines, effort).run();
    // The wider bound says whether a number is wrong, but would make any error look small.
    const bool is_plain = second.defect && verdict.defect &&
                          second.defect->subject == verdict.defect->subject &&
                          severity_of(*second.defect) == Severity::kPrecision &&
                          severity_of(*verdict.defect) == Severity::kSilent;
    if (!is_plain) verdict = std::move(second);
  } catch (const InvalidCase&) {
    // With the allowance's steps it is past a limit, and without them nothing can be proved.
    return {.outcome = Outcome::kInconclusive, .reason = "too large for its allowances"};
  }
  verdict.needed_allowance = verdict.outcome == Outcome::kPass;
  return verdict;
}

Verdict drawn_branch() {
  return {.outcome = Outcome::kInconclusive, .reason = "what was drawn may decide a branch"};
}

/// On the case as it is with what the engine really drew.
Verdict judge_random(const Trace& trace, Reply reply, const EnginePair& engines,
                     Effort effort) try {
  Case c = trace.source();
  if (reply.status == Status::kError && has_op_that(c, kColumnMajor))
    return {.outcome = Outcome::kInconclusive,
            .reason = "what was drawn may make a matrix singular"};
  if (has_op_that(c, kSelects))
    return {.outcome = Outcome::kInconclusive, .reason = "what was drawn may decide a shape"};
  const bool may_take_another_path = trace.run().branches_on_a_draw();
  if (reply.status != Status::kOk) {
    const Verdict verdict = judge_reply(trace, reply, engines, effort);
    // Another path may break a rule, as by a write to an input.
    return may_take_another_path && verdict.defect && is_raised(verdict.defect->kind)
               ? drawn_branch()
               : verdict;
  }
  if (std::optional<Defect> defect = wrong_output(trace, reply)) {
    Verdict verdict;
    verdict.fail(std::move(*defect));
    return verdict;
  }
  const std::optional<Draws> draws = draws_behind(c, trace, reply.outputs);
  if (!draws) return {.outcome = Outcome::kInconclusive, .reason = kHiddenDraw};
  put_draws(*draws, c, reply);
  Verdict verdict = judge_reply(Trace(c, trace.tape().grant()), reply, engines, effort);
  // On another path an output stands for another value, so the draw may have been misread.
  if (may_take_another_path && verdict.defect && verdict.defect->kind == Kind::kWrongValue)
    return drawn_branch();
  return verdict;
} catch (const InvalidCase&) {
  return {.outcome = Outcome::kInconclusive, .reason = "what was drawn leaves an op's domain"};
}

}  // namespace

Verdict judge(const Trace& trace, const EnginePair& engines, Effort effort) {
  const Case& c = trace.source();
  std::string missing = lacking(c, engines.engine.info());
  if (trace.run().promotes() && !engines.engine.info().abilities.contains(Ability::kPromotion))
    missing = name_of(Ability::kPromotion);
  if (!missing.empty()) return {.outcome = Outcome::kUnsupported, .reason = std::move(missing)};
  if (c.is_large())
    return trace.run().branches_on_a_draw() ? drawn_branch() : judge_large(trace, engines, effort);
  Reply reply = engines.engine.run(c);
  return has_op_that(c, kDraws) ? judge_random(trace, std::move(reply), engines, effort)
                                : judge_reply(trace, reply, engines, effort);
}

}  // namespace gradfuzz
