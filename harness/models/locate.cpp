#include "harness/models/locate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/finding.h"
#include "harness/models/pieces.h"
#include "harness/scaled_timeout.h"
#include "ops/error.h"
#include "ops/show.h"
#include "ops/types.h"

namespace gradfuzz {
namespace {

/// A limit that suits a generated case is far too short for a model.
constexpr double kTimeoutFactor = 15;
/// With more elements than this in all its tensors, a model goes onto the scalar tape only as a
/// suspect.
constexpr size_t kMostForTape = 20'000;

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

Deviation as_deviation(const Gap& gap) { return {gap.error, gap.bound}; }

/// The steps of `run` return whether the search goes on.
class Locator {
 public:
  Locator(const Case& model, const Examiner& examiner)
      : model_(model),
        examiner_(examiner),
        engine_(examiner.engine()),
        oracle_(make_libtorch_oracle()),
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
    if (oracle_->info().ops.empty())
      throw EngineUnavailable("a model is judged by LibTorch or PyTorch, and neither is installed");
    const ScaledTimeout engine_patience(engine_, kTimeoutFactor);
    const ScaledTimeout oracle_patience(*oracle_, kTimeoutFactor);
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
    if (result_.verdict.outcome != Outcome::kPass) return;
    result_.verdict = {.outcome = Outcome::kInconclusive, .reason = reason};
    result_.statement = at;
  }

  bool conclude(Verdict verdict, std::optional<size_t> at, Case failing = {}) {
    result_.verdict = std::move(verdict);
    result_.statement = at;
    result_.failing = std::move(failing);
    return false;
  }

  /// For what goes wrong in the whole model, and in no piece of it.
  bool give_up(const Trouble& trouble) {
    if (trouble.status == Status::kUnsupported)
      return conclude({.outcome = Outcome::kUnsupported, .reason = first_line(trouble.message)},
                      std::nullopt);
    Defect defect{Defect::Kind::kException, printable(trouble.message)};
    if (trouble.status == Status::kRefused) defect.kind = Defect::Kind::kRefusal;
    if (trouble.status == Status::kCrash) defect.kind = Defect::Kind::kCrash;
    if (trouble.status == Status::kHang) defect.kind = Defect::Kind::kHang;
    return conclude({.outcome = Outcome::kFail, .defect = std::move(defect)}, std::nullopt,
                    fits_tape(model_) ? model_ : Case());
  }

  /// Lets the usual oracles decide about a piece that shows a symptom.
  bool confirm(size_t at, const Case& whole_piece, const Symptom& symptom) {
    if (symptom.trouble.status == Status::kUnsupported)
      return conclude(
          {.outcome = Outcome::kUnsupported, .reason = first_line(symptom.trouble.message)}, at);
    const std::string seen =
        symptom.trouble
            ? first_line(symptom.trouble.message)
            : fmt::format("its {} is off by {:.3g}, where rounding explains {:.3g}",
                          whole_piece.producer(symptom.subject) == nullptr ? "value" : "derivative",
                          symptom.gap.error, symptom.gap.bound);
    Case small = symptom.trouble.status == Status::kHang
                     ? whole_piece
                     : cropped(whole_piece, symptom, engine_, *oracle_);
    Verdict verdict;
    try {
      verdict = examiner_.judge(small, Effort::kSuspects);
    } catch (const InvalidCase& error) {
      verdict = {.outcome = Outcome::kInconclusive,
                 .reason = "the reference cannot run it: " + error.cause()};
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
    note(fmt::format(
        "{}: {}{}", place_of(model_, at), seen,
        is_cleared ? "; the exact oracle finds that a kink or rounding allows it" : ""));
    if (!is_cleared) doubt("a mismatch is not confirmed: " + verdict.reason, at);

    return true;
  }

  /// Runs each statement alone, from the last.
  bool sweep(Asking asking) {
    for (size_t at = count(); at-- > 0;) {
      const Case c = piece(at, asking);
      if (c.queries.empty()) continue;
      const Symptom symptom = symptom_of(c, engine_, *oracle_);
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
        const Reply right = oracle_->run(widened(c));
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
      const Symptom symptom = symptom_of(c, engine_, *oracle_);
      if (symptom.shows() && chosen.size() > 1)
        note(fmt::format("{} is off only when statements {} add up their shares", tensor,
                         fmt::join(chosen, ", ")));
      if (symptom.shows() && !confirm(chosen.front(), c, symptom)) return false;
      is_explained |= symptom.shows();
    }
    if (is_explained) return true;
    doubt(
        fmt::format("{} is off by {:.3g} where rounding explains {:.3g}, but only inside the model",
                    tensor, gap.error, gap.bound),
        statements.empty() ? std::nullopt : std::optional(statements.back()));
    return true;
  }

  bool check_values() {
    for (size_t at = 0; at < count(); ++at) {
      const Case c = piece(at, Asking::kValues);
      const Estimates estimates = estimates_for(c, *oracle_);
      if (!estimates.failure.empty())
        doubt("the LibTorch oracle has no answer: " + first_line(estimates.failure), at);
      for (size_t i = 0; estimates.failure.empty() && i < c.outputs.size(); ++i) {
        const ValueId id = model_.statements[at].results[i];
        const Gap gap = gap_between(observed_.values[id], estimates.of.at(c.outputs[i]));
        rows_[id] = {at, id, observed_.values[id].dtype, as_deviation(gap)};
        if (gap.is_out_of_range)
          doubt(
              fmt::format("{} overflows {}, or is NaN", model_.name(id), name_of(rows_[id].dtype)),
              at);
        if (gap.diverges() && !pursue({at}, Asking::kValues, gap, model_.name(id))) return false;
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
    TensorEstimate expected = std::move(expected_[id]);
    if (expected.right.data.empty())
      expected.right = Array::filled(DType::kF64, observed_.values[id].shape, 0);
    const Gap gap = gap_between(observed_.gradients[id], expected);
    rows_[id].gradient = as_deviation(gap);
    ++gradients_;
    const std::string tensor = "the gradient at " + model_.name(id);
    if (gap.is_out_of_range) doubt(tensor + " overflows, or is NaN");
    blamed_ = id;
    return !gap.diverges() || pursue(readers_[id], Asking::kObservedGradients, gap, tensor);
  }

  bool add_shares(size_t at) {
    for (const ValueId id : model_.statements[at].results) {
      if (readers_[id].empty() && !check_gradient(id)) return false;
    }
    const ModelPiece part = piece_of(model_, {at}, observed_, Asking::kObservedGradients);
    const Estimates estimates =
        part.c.queries.empty() ? Estimates() : estimates_for(part.c, *oracle_);
    if (!estimates.failure.empty()) {
      doubt("the LibTorch oracle has no answer: " + first_line(estimates.failure), at);
      unknown_.insert(unknown_.end(), part.sources.begin(), part.sources.end());
    }
    for (size_t i = 0; i < part.sources.size(); ++i) {
      const ValueId id = part.sources[i];
      if (!estimates.of.empty() && observed_.is_tracked(id)) {
        const Query& query = part.c.queries[0];
        expected_[id].add(
            estimates.of.at(query.results[position_of(query.wrt, part.c.inputs[i].id)]));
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
      const Array& seed = model_.given(query->seeds[i])->value;
      // An output that is also read has its cotangent added to the rest, with one more rounding.
      expected_[query->of[i]].add(
          {seed, precision_of(seed.dtype).step * largest_magnitude(seed.data)});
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
    Verdict verdict = examiner_.judge(whole, Effort::kSuspects);
    if (verdict.outcome == Outcome::kInconclusive) return false;
    if (verdict.outcome == Outcome::kPass) {
      note("compared the queries with exact derivatives");
      return true;
    }
    const bool is_searched = verdict.defect && is_small() && whole.statements.size() == count();
    const auto at =
        is_searched ? first_wrong_statement(examiner_, whole, *verdict.defect) : std::nullopt;
    note("no statement is wrong by itself");
    conclude(std::move(verdict), at, whole);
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
    if (mismatch.empty()) return note("compared the queries as they are asked");
    // In a narrow type, some element of a model is nearly always within rounding of a kink.
    const Case wide = widened(whole);
    const bool fails_wide = fits_tape(wide) && examiner_.judge(wide, Effort::kQuick).defect;
    if (fails_wide ? !decide_exactly(wide) : is_small() || !decide_exactly(whole)) doubt(mismatch);
  }

  /// Gradients that were just checked are the measure where they can be, as they share the
  /// engine's drift and kinks.
  std::string mismatch_in(const Case& whole, const Reply& reply) {
    const auto is_observed = [&](const Query& query) {
      return checked_ != nullptr && query.is_reverse() && query.of == checked_->of &&
             query.seeds == checked_->seeds;
    };
    const Estimates estimates = std::ranges::all_of(whole.queries, is_observed)
                                    ? Estimates()
                                    : estimates_for(whole, *oracle_);
    for (size_t q = 0; q < whole.queries.size(); ++q) {
      const Query& query = whole.queries[q];
      for (size_t i = 0; i < query.results.size(); ++i) {
        const ValueId id = query.results[i];
        if (!is_observed(query) && !estimates.of.contains(id))
          return "the LibTorch oracle has no answer for " + whole.name(id);
        const Gap gap = gap_between(reply.queries[q].results[i],
                                    is_observed(query) ? as_observed(id) : estimates.of.at(id));
        if (!gap.diverges() && !gap.is_out_of_range) continue;
        return fmt::format(
            "no statement is wrong by itself, but {} is off by {:.3g} where rounding explains "
            "{:.3g}",
            whole.name(id), gap.error, gap.bound);
      }
    }
    return "";
  }

  TensorEstimate as_observed(ValueId result) const {
    const Query& query = *model_.producer(result);
    const ValueId id = query.wrt[position_of(query.results, result)];
    return {
        observed_.gradients[id].value_or(Array::filled(DType::kF64, observed_.values[id].shape, 0)),
        rows_[id].gradient.value_or(Deviation()).bound * std::sqrt(static_cast<double>(count()))};
  }

  const Case& model_;
  const Examiner& examiner_;
  Engine& engine_;
  std::unique_ptr<Engine> oracle_;
  Observed observed_;
  // These three are by id.
  std::vector<std::vector<size_t>> readers_;
  std::vector<Drift> rows_;
  std::vector<TensorEstimate> expected_;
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

ModelVerdict judge_model(const Case& model, const std::string& file, const Examiner& examiner) {
  try {
    return Locator(model, examiner).run();
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file);
  }
}

std::string place_of(const Case& c, size_t statement) {
  const Statement& call = c.statements[statement];
  const std::string text = show(c, call);
  return fmt::format("statement {}{}: {}", statement,
                     call.module.empty() ? "" : ", in " + first_line(call.module),
                     text.substr(0, text.find(":\n")));
}

}  // namespace gradfuzz
