#include "oracles/model/locate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engines/process/scaled_timeout.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"
#include "oracles/model/pieces.h"

namespace gradfuzz {
namespace {

/// A limit that suits a generated case is far too short for a model.
constexpr double kTimeoutFactor = 15;
/// With more elements than this in all its tensors, a model goes onto the scalar tape only as a
/// suspect.
constexpr size_t kMostForTape = 20'000;
/// With no more elements than this, a piece is quick to judge there.
constexpr size_t kSmallPiece = 1000;

/// The program alone, returning every result in order. A result that might be its own operand is
/// copied, so that it has a gradient of its own.
Case exposed(Case c) {
  std::vector<Statement> statements;
  c.outputs.clear();
  for (Statement& call : c.statements) {
    const ValueIds results = call.results;
    c.outputs.insert(c.outputs.end(), results.begin(), results.end());
    const bool is_copied = call.op->is(kMayAlias) || results.size() > 1;
    for (ValueId& id : call.results) id = is_copied ? c.fresh('v') : id;
    const ValueIds originals = statements.emplace_back(std::move(call)).results;
    for (size_t i = 0; is_copied && i < results.size(); ++i)
      statements.push_back(Statement::call(op_named("clone"), {originals[i]}, {results[i]}));
  }
  c.statements = std::move(statements);
  c.queries.clear();
  return c;
}

bool fits_tape(const Case& c) {
  try {
    const Trace trace(c);
    return true;
  } catch (const InvalidCase&) {
    return false;
  }
}

std::string off_by(const Gap& gap) {
  const Deviation& worst = gap.diverges() ? gap.deviation : gap.suspect;
  return fmt::format("is off by {:.3g}, where rounding explains {:.3g}", worst.error, worst.bound);
}

/// The steps of `run` return whether the search goes on.
class Locator {
 public:
  Locator(const Case& model, const EnginePair& engines)
      : model_(model),
        engines_(engines),
        engine_(engines.engine),
        oracle_(engines.libtorch),
        observed_(model),
        readers_(model.id_count()),
        rows_(model.id_count()),
        expected_(model.id_count()) {
    for (size_t at = 0; at < model.statements.size(); ++at) {
      for (const ValueId id : model.statements[at].operands) {
        if (id != kAbsent && std::ranges::count(readers_[id], at) == 0) readers_[id].push_back(at);
      }
    }
  }

  ModelVerdict run() {
    if (oracle_.info().ops.empty())
      throw EngineUnavailable("a model is judged by LibTorch or PyTorch, and neither is installed");
    const ScaledTimeout engine_patience(engine_, kTimeoutFactor);
    const ScaledTimeout oracle_patience(oracle_, kTimeoutFactor);
    if (observe_values() && check_values() && check_gradients() && check_second_order())
      check_whole();
    for (const Statement& call : model_.statements) {
      for (const ValueId id : call.results) {
        if (rows_[id].result != kAbsent) result_.rows.push_back(rows_[id]);
      }
    }
    result_.verdict.by_libtorch |= !result_.rows.empty();
    return std::move(result_);
  }

 private:
  size_t count() const { return model_.statements.size(); }
  Case piece(size_t at, Asking asking) const { return piece_of(model_, {at}, observed_, asking).c; }

  void note(std::string line) {
    if (std::ranges::count(result_.notes, line) == 0) result_.notes.push_back(std::move(line));
  }

  void doubt(const std::string& reason, std::optional<size_t> at = std::nullopt) {
    if (result_.verdict.outcome == Outcome::kPass) result_.statement = at;
    result_.verdict.doubt(reason);
  }

  bool conclude(Verdict verdict, std::optional<size_t> at, Case failing = {}) {
    result_.verdict = std::move(verdict);
    result_.statement = at;
    result_.failing = std::move(failing);
    return false;
  }

  /// With no statement, for what goes wrong in the whole model and in no piece of it.
  bool give_up(const Trouble& trouble, std::optional<size_t> at = std::nullopt) {
    Verdict verdict;
    verdict.fail_with(trouble.status, trouble.message);
    const bool has_case = verdict.defect && fits_tape(model_);
    return conclude(std::move(verdict), at, has_case ? model_ : Case());
  }

  /// Lets the usual oracles decide about a piece that shows a symptom.
  bool confirm(size_t at, const Case& whole_piece, const Symptom& symptom) {
    if (symptom.trouble.status == Status::kUnsupported) return give_up(symptom.trouble, at);
    const char* part = whole_piece.producer(symptom.subject) == nullptr ? "value" : "derivative";
    const std::string seen = symptom.trouble ? first_line(symptom.trouble.message)
                                             : fmt::format("its {} {}", part, off_by(symptom.gap));
    Case small = whole_piece;
    Verdict verdict;
    // Other elements, such as one on a jump, may be all that keeps the oracles from deciding.
    for (const size_t elements : {kSmallPiece, size_t{0}}) {
      if (symptom.trouble.status != Status::kHang)
        small = cropped(std::move(small), symptom, elements, engine_, oracle_);
      try {
        verdict = judge(Trace(small), engines_, Effort::kSuspects);
      } catch (const InvalidCase& error) {
        verdict = {.outcome = Outcome::kInconclusive,
                   .reason = "the reference cannot run it: " + error.cause()};
      }
      if (verdict.outcome != Outcome::kInconclusive || symptom.trouble) break;
    }
    if (verdict.defect) {
      note("at full size: " + seen);
      std::string operands;
      for (const Input& input : small.inputs)
        operands += " " + small.name(input.id) + to_text(input.value.shape);
      note("confirmed on" + operands);
      for (const ValueId id : model_.statements[at].results)
        rows_[id].value.is_wrong = !verdict.defect->query;
      if (blamed_ != kAbsent && rows_[blamed_].gradient) rows_[blamed_].gradient->is_wrong = true;
      return conclude(std::move(verdict), at, std::move(small));
    }
    const bool is_cleared = !symptom.trouble && verdict.outcome == Outcome::kPass;
    const bool is_faint = !symptom.trouble && !symptom.gap.diverges();
    if (is_cleared && is_faint) return true;
    note(fmt::format("{}: {}{}", place_of(model_, at), seen,
                     is_cleared ? "; the exact oracle finds that a kink or rounding allows it"
                     : is_faint ? "; that is within the rounding of its larger neighbours"
                                : ""));
    if (!is_cleared && !is_faint) doubt("a mismatch is not confirmed: " + verdict.reason, at);
    return true;
  }

  /// Runs each statement alone, from the last.
  bool sweep(Asking asking) {
    for (size_t at = count(); at-- > 0;) {
      const Case c = piece(at, asking);
      if (c.queries.empty()) continue;
      const Symptom symptom = symptom_of(c, engine_, oracle_);
      if (!symptom.doubt.empty()) doubt(symptom.doubt, at);
      if (symptom.shows() && !confirm(at, c, symptom)) return false;
    }
    return true;
  }

  bool observe_values() {
    Case program = exposed(model_);
    program.seeds.clear();
    if (program.outputs.empty()) return true;
    Reply reply = run_if_declared(engine_, program);
    if (reply.status != Status::kOk) return observe_step_by_step() && give_up(trouble_in(reply));
    std::span<Array> rest = reply.outputs;
    for (const Statement& call : model_.statements) {
      observed_.record(call, rest);
      rest = rest.subspan(call.results.size());
    }
    return true;
  }

  bool observe_step_by_step() {
    for (size_t at = 0; at < count(); ++at) {
      const Case c = piece(at, Asking::kValues);
      Reply reply = run_if_declared(engine_, c);
      if (const Trouble trouble = trouble_in(reply)) {
        const Reply right = oracle_.run(widened(c));
        if (right.status == Status::kError)
          within("statements", at, [&] { reject("{}", first_line(right.message)); });
        return confirm(at, c, {trouble}) && give_up(trouble);
      }
      observed_.record(model_.statements[at], reply.outputs);
    }
    return true;
  }

  /// Finds the statement behind a tensor that diverges: one of these, or all of them together.
  bool pursue(const std::vector<size_t>& statements, Asking asking, const Gap& gap,
              const std::string& tensor) {
    std::vector<std::vector<size_t>> choices;
    for (const size_t at : statements) choices.insert(choices.begin(), {at});
    if (statements.size() > 1) choices.push_back(statements);
    bool is_explained = false;
    for (const std::vector<size_t>& chosen : choices) {
      if (is_explained && chosen.size() > 1) break;
      const Case c = piece_of(model_, chosen, observed_, asking).c;
      const Symptom symptom = symptom_of(c, engine_, oracle_);
      if (symptom.gap.diverges() && chosen.size() > 1)
        note(fmt::format("{} is off only when statements {} add up their shares", tensor,
                         fmt::join(chosen, ", ")));
      if (symptom.shows() && !confirm(chosen.front(), c, symptom)) return false;
      is_explained |= symptom.trouble || symptom.gap.diverges();
    }
    if (is_explained || !gap.diverges()) return true;
    doubt(fmt::format("{} {}, but only inside the model", tensor, off_by(gap)),
          statements.empty() ? std::nullopt : std::optional(statements.back()));
    return true;
  }

  bool check_values() {
    for (size_t at = 0; at < count(); ++at) {
      const Case c = piece(at, Asking::kValues);
      const TensorBounds bounds = bounds_for(c, oracle_);
      if (!bounds.failure.empty())
        doubt("the LibTorch oracle has no answer: " + first_line(bounds.failure), at);
      for (size_t i = 0; bounds.failure.empty() && i < c.outputs.size(); ++i) {
        const ValueId id = model_.statements[at].results[i];
        const Gap gap = gap_between(observed_.values[id], bounds.of.at(c.outputs[i]));
        rows_[id] = {at, id, observed_.values[id].dtype, gap.deviation};
        if (gap.is_out_of_range)
          doubt(
              fmt::format("{} overflows {}, or is NaN", model_.name(id), name_of(rows_[id].dtype)),
              at);
        if (gap.is_suspect() && !pursue({at}, Asking::kValues, gap, model_.name(id))) return false;
      }
    }
    note(fmt::format("compared the values of {} statements", count()));
    return true;
  }

  /// Asks for the gradient at every tensor, with the cotangents of this query.
  Trouble observe_gradients(const Query& like) {
    Case c = exposed(model_);
    Query query{.of = like.of, .seeds = like.seeds};
    for (ValueId id = 0; id < std::ssize(observed_.values); ++id) {
      if (!observed_.is_tracked(id)) continue;
      query.wrt.push_back(id);
      query.results.push_back(c.fresh('g'));
    }
    // Engines differ on the gradient of a tensor in itself, so the outputs are copies.
    for (ValueId& id : query.of) {
      c.statements.push_back(Statement::call(op_named("clone"), {id}, {c.fresh('v')}));
      id = c.statements.back().results[0];
    }
    c.outputs = query.of;
    c.queries = {query};
    Reply reply = run_if_declared(engine_, fit(std::move(c)));
    if (Trouble trouble = trouble_in(reply)) return trouble;
    for (size_t i = 0; i < query.wrt.size(); ++i)
      observed_.gradients[query.wrt[i]] = std::move(reply.queries[0].results[i]);
    return {};
  }

  /// `fitted` would need a trace.
  Case fit(Case c) const {
    const auto zeros = [&](ValueId id) {
      return Array::filled(observed_.values[id].dtype, observed_.values[id].shape, 0);
    };
    const std::set<Ability>& abilities = engine_.info().abilities;
    if (!abilities.contains(Ability::kIntermediates))
      c = without_intermediates(std::move(c), zeros);
    if (!abilities.contains(Ability::kBackward)) c = without_accumulation(std::move(c));
    return without_updates(std::move(c));
  }

  /// By now every statement that reads it has added its share.
  bool check_gradient(ValueId id) {
    if (!observed_.is_tracked(id) || contains(unknown_, id)) return true;
    TensorBound& expected = expected_[id];
    if (expected.right.empty())
      expected = TensorBound::of(Array::filled(DType::kF64, observed_.values[id].shape, 0), 0);
    const Gap gap = gap_between(observed_.gradients[id], expected);
    const auto asks = [&](const Query& query) { return contains(query.wrt, id); };
    if (std::ranges::none_of(model_.queries, asks)) expected = {};
    rows_[id].gradient = gap.deviation;
    ++gradients_;
    const std::string tensor = "the gradient at " + model_.name(id);
    if (gap.is_out_of_range) doubt(tensor + " overflows, or is NaN");
    blamed_ = id;
    return !gap.is_suspect() || pursue(readers_[id], Asking::kObservedGradients, gap, tensor);
  }

  bool add_shares(size_t at) {
    for (const ValueId id : model_.statements[at].results) {
      if (readers_[id].empty() && !check_gradient(id)) return false;
    }
    const ModelPiece part = piece_of(model_, {at}, observed_, Asking::kObservedGradients);
    const TensorBounds bounds =
        part.c.queries.empty() ? TensorBounds() : bounds_for(part.c, oracle_);
    if (!bounds.failure.empty()) {
      doubt("the LibTorch oracle has no answer: " + first_line(bounds.failure), at);
      unknown_.insert(unknown_.end(), part.sources.begin(), part.sources.end());
    }
    for (size_t i = 0; i < part.sources.size(); ++i) {
      const ValueId id = part.sources[i];
      if (!bounds.of.empty() && observed_.is_tracked(id)) {
        const Query& query = part.c.queries[0];
        expected_[id].add(bounds.of.at(query.results[position_of(query.wrt, part.c.inputs[i].id)]));
      }
      if (readers_[id].front() == at && !check_gradient(id)) return false;
    }
    return true;
  }

  bool check_gradients() {
    const auto query = std::ranges::find_if(model_.queries, [&](const Query& one) {
      return one.is_reverse() && mode_of(model_, one) == Mode::kReverse;
    });
    if (query == model_.queries.end()) return true;
    if (const Trouble trouble = observe_gradients(*query))
      return sweep(Asking::kAnyGradients) && give_up(trouble);
    for (size_t i = 0; i < query->of.size(); ++i) {
      const Array& cotangent = model_.given(query->seeds[i])->value;
      // An output that is also read has its cotangent added to the rest, with one more rounding.
      expected_[query->of[i]].add(TensorBound::of(cotangent, precision_of(cotangent.dtype).step));
    }
    for (size_t at = count(); at-- > 0;) {
      if (!add_shares(at)) return false;
    }
    blamed_ = kAbsent;
    checked_ = &*query;
    note(fmt::format("compared the gradients at {} tensors", gradients_));
    return true;
  }

  bool check_second_order() {
    const auto is_second = [&](const Query& query) {
      return query.kind != Query::Kind::kUpdate &&
             mode_of(model_, query) == Mode::kReverseOverReverse;
    };
    if (std::ranges::none_of(model_.queries, is_second)) return true;
    if (!sweep(Asking::kSecondDerivatives)) return false;
    note("compared the second derivatives of each statement");
    return true;
  }

  bool is_small() const {
    size_t elements = 0;
    for (const Array& value : observed_.values) elements += value.data.size();
    return elements <= kMostForTape;
  }

  /// Gives the whole model to the usual oracles. Says whether they could decide.
  bool decide_exactly(const Case& whole) {
    if (!fits_tape(whole)) return false;
    Verdict verdict = judge(Trace(whole), engines_, Effort::kSuspects);
    if (verdict.outcome == Outcome::kInconclusive) return false;
    if (verdict.outcome == Outcome::kPass) {
      note("compared the gradients that the case asks for with exact ones");
      return true;
    }
    result_.is_searchable = verdict.defect && is_small() && whole.statements.size() == count();
    note("no statement is wrong by itself");
    conclude(std::move(verdict), std::nullopt, whole);
    return true;
  }

  /// The queries as they are asked: one that asks for less than everything can go wrong by itself.
  void check_whole() {
    const Case whole = fit(model_);
    if (whole.queries.empty()) return;
    if (is_small() && decide_exactly(whole)) return;
    const Reply reply = run_if_declared(engine_, whole);
    if (const Trouble trouble = trouble_in(reply)) {
      give_up(trouble);
      return;
    }
    const std::string mismatch = mismatch_in(whole, reply);
    if (mismatch.empty())
      return note("compared the gradients that the case asks for, from one run of the whole model");
    // In a narrow type, some element of a model is nearly always within rounding of a kink.
    const Case wide = widened(whole);
    const bool fails_wide = fits_tape(wide) && judge(Trace(wide), engines_, Effort::kQuick).defect;
    if (fails_wide ? !decide_exactly(wide) : is_small() || !decide_exactly(whole)) doubt(mismatch);
  }

  /// Gradients that were just checked are the measure where they can be, as they share the
  /// engine's drift and kinks.
  std::string mismatch_in(const Case& whole, const Reply& reply) {
    const auto is_observed = [&](const Query& query) {
      return checked_ != nullptr && query.is_reverse() && query.of == checked_->of &&
             query.seeds == checked_->seeds;
    };
    const TensorBounds bounds = std::ranges::all_of(whole.queries, is_observed)
                                    ? TensorBounds()
                                    : bounds_for(whole, oracle_);
    for (size_t q = 0; q < whole.queries.size(); ++q) {
      const Query& query = whole.queries[q];
      for (size_t i = 0; i < query.results.size(); ++i) {
        const ValueId id = query.results[i];
        if (!is_observed(query) && !bounds.of.contains(id))
          return "the LibTorch oracle has no answer for " + whole.name(id);
        const Gap gap = gap_between(reply.queries[q].results[i],
                                    is_observed(query) ? as_observed(id) : bounds.of.at(id));
        if (!gap.diverges() && !gap.is_out_of_range) continue;
        return fmt::format("no statement is wrong by itself, but {} {}", whole.name(id),
                           off_by(gap));
      }
    }
    return "";
  }

  TensorBound as_observed(ValueId result) const {
    const Query& query = *model_.producer(result);
    const ValueId id = query.wrt[position_of(query.results, result)];
    TensorBound bound = TensorBound::of(
        observed_.gradients[id].value_or(Array::filled(DType::kF64, observed_.values[id].shape, 0)),
        0);
    for (size_t i = 0; i < std::min(bound.right.size(), expected_[id].right.size()); ++i)
      bound.right[i].error = expected_[id].right[i].error * std::sqrt(static_cast<double>(count()));
    return bound;
  }

  const Case& model_;
  const EnginePair& engines_;
  Engine& engine_;
  Engine& oracle_;
  Observed observed_;
  // These three are by id.
  std::vector<std::vector<size_t>> readers_;
  std::vector<Drift> rows_;
  std::vector<TensorBound> expected_;
  /// Those to whose gradient the oracle could not give a share.
  ValueIds unknown_;
  /// The one whose gradient is being checked.
  ValueId blamed_ = kAbsent;
  size_t gradients_ = 0;
  /// The query whose cotangents gave the observed gradients.
  const Query* checked_ = nullptr;
  ModelVerdict result_;
};

}  // namespace

ModelVerdict judge_model(const Case& model, const EnginePair& engines) {
  return Locator(model, engines).run();
}

std::string place_of(const Case& c, size_t statement) {
  const Statement& call = c.statements[statement];
  const std::string text = show(c, call);
  return fmt::format("statement {}{}: {}", statement,
                     call.module.empty() ? "" : ", in " + first_line(call.module),
                     text.substr(0, text.find(":\n")));
}

}  // namespace gradfuzz
