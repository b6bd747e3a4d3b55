#include "oracles/tensor/tensor_check.h"

#include <algorithm>
#include <bit>

#include "ops/ir/features.h"
#include "oracles/tensor/slopes.h"
#include "oracles/tensor/tolerance.h"
#include "oracles/verdict/reply_rules.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;
using Result = Comparison::Result;

/// With no more elements than this, no honest kernel is slow enough to look like a hang.
constexpr double kMostForHang = 0x1p15;
constexpr uint64_t kMostNoisyRuns = 16;
constexpr uint64_t kRunsBeforePlain = 2;
/// So many suspects seldom all go away with more runs. Those of one row may, as they share their
/// rounding, so a tensor of up to `kMostToMeasure` elements gets the runs.
constexpr size_t kManySuspects = 64;
constexpr size_t kMostToMeasure = 1 << 17;
/// Noise moves a well-conditioned element by far less than this share of its size.
constexpr double kUnsteady = 0.125;

bool have_same_bits(const std::optional<Array>& a, const std::optional<Array>& b) {
  return a.has_value() == b.has_value() &&
         (!a || std::ranges::equal(a->data, b->data, [](double x, double y) {
           return std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y);
         }));
}

bool is_the_same(const Reply& a, const Reply& b) {
  const auto is_same_query = [](const QueryReply& x, const QueryReply& y) {
    return x.status == y.status && std::ranges::equal(x.results, y.results, have_same_bits);
  };
  return a.status == b.status &&
         std::ranges::equal(a.outputs, b.outputs, {}, &Array::data, &Array::data) &&
         std::ranges::equal(a.queries, b.queries, is_same_query);
}

/// The first defect ends the check, and a doubt does not.
class TensorCheck {
 public:
  TensorCheck(const Trace& trace, const EnginePair& engines, std::optional<Reference>& reference)
      : trace_(trace),
        case_(trace.source()),
        engines_(engines),
        tolerance_(trace),
        reference_(reference) {}

  Verdict run() {
    written_ = written_out(case_);
    Engine& engine = engines_.engine;
    Reply reply = engine.run_large(written_);
    const bool is_random = has_op_that(case_, kDraws);
    if (is_random && reply.status == Status::kOk && !wrong_output(trace_, reply)) {
      const std::optional<Draws> draws = draws_behind(written_, trace_, reply.outputs);
      if (!draws) return {.outcome = Outcome::kInconclusive, .reason = kHiddenDraw};
      put_draws(*draws, written_, reply);
    }
    // A race may show on one run and not on the next.
    std::optional<Reply> again;
    if (case_.threads > 1 && !is_random && reply.status == Status::kOk)
      again = engine.run_large(written_);
    if (again && is_the_same(reply, *again)) again.reset();
    if (check(reply) && (!again || check(*again)) && !engines_.libtorch_is_independent &&
        verdict_.reason != kAtTheEdge)
      check_slopes(reply);
    if (compared_ == 0 && !verdict_.refused) verdict_.doubt("no derivative to compare");
    if (verdict_.defect) {
      verdict_.defect->precision = trace_.run().precision().dtype;
      verdict_.defect->varies = again && reply.status == again->status;
    }
    verdict_.refused &= verdict_.outcome == Outcome::kPass;
    return verdict_;
  }

 private:
  Reference& reference() {
    if (!reference_) reference_.emplace(trace_, std::move(written_), engines_.libtorch);
    return *reference_;
  }

  // Each of these returns whether the check goes on.

  bool fail(Defect defect) {
    defect.query = query_;
    verdict_.fail(std::move(defect));
    return false;
  }

  bool accept(Status status, const std::string& message, bool ran_out_of_memory = false) {
    if (status == Status::kOk) return true;
    if (status == Status::kRefused &&
        may_refuse(trace_, engines_.engine.info(), query_.value_or(0))) {
      verdict_.refused = true;
    } else if (ran_out_of_memory) {
      verdict_.doubt(kPastMemory);
    } else if (status == Status::kHang && may_be_slow()) {
      verdict_.doubt(kPastTimeout);
    } else {
      verdict_.fail_with(status, message);
      if (verdict_.defect) verdict_.defect->query = query_;
    }
    return false;
  }

  /// The gradient of a product may take a pass over the other factors for each one.
  bool may_be_slow() const {
    const Extent& extent = trace_.run().extent();
    return extent.largest * (has_op_that(case_, kMultiplies) ? extent.terms : 1) > kMostForHang;
  }

  /// The trace knows no element, so it cannot tell whether a matrix is singular or indefinite.
  bool is_outside_a_domain() {
    if (!has_op_that(case_, kColumnMajor)) return false;
    // Rounding may leave LibTorch a pivot where the engine has none, and its answer is then noise.
    const auto is_steady = [&](ValueId id) {
      return spreads_.contains(id) &&
             std::ranges::all_of(spreads_[id].farthest,
                                 [largest = largest_magnitude((*reference_)[id])](double distance) {
                                   return distance <= largest / 4;
                                 });
    };
    if (!reference().answers().empty()) add_noisy_runs(2);
    return !std::ranges::all_of(reference_->program().outputs, is_steady);
  }

  bool check(const Reply& reply) {
    query_.reset();
    if (reply.status == Status::kError && is_outside_a_domain()) {
      verdict_.doubt("the matrix cannot be factorized");
      return false;
    }
    if (!accept(reply.status, reply.message, reply.ran_out_of_memory)) return false;
    if (const auto defect = wrong_output(trace_, reply)) return fail(*defect);
    const ValueIds& plain_outputs = reference().program().outputs;
    for (size_t i = 0; i < case_.outputs.size(); ++i) {
      if (!check_tensor(Kind::kWrongValue, case_.outputs[i], plain_outputs[i],
                        reply.outputs[i].data))
        return false;
    }
    if (case_.queries.empty()) ++compared_;
    if (!check_given(reply)) return false;
    for (size_t q = 0; q < case_.queries.size(); ++q) {
      query_ = q;
      if (!accept(reply.queries[q].status, reply.queries[q].message) ||
          !check_results(case_.queries[q], reply.queries[q]))
        return false;
    }
    return true;
  }

  Kind kind_of(const Query& query) const { return Defect::kind_in(mode_of(case_, query)); }

  bool check_results(const Query& query, const QueryReply& answer) {
    for (size_t i = 0; i < query.results.size(); ++i) {
      const ValueId id = query.results[i];
      const std::optional<Array>& array = answer.results[i];
      if (const auto defect = array ? wrong_form(trace_, id, *array) : std::nullopt)
        return fail(*defect);
      const std::vector<double> zeros(array ? 0 : trace_.like(id).number_count());
      compared_ += trace_.like(id).size();
      if (check_tensor(kind_of(query), id, id, array ? array->data : zeros)) continue;
      if (!array) verdict_.defect->engine.reset();
      return false;
    }
    return true;
  }

  /// An input that is updated is left out, as its new value is no concern of size.
  bool check_given(const Reply& reply) {
    if (reply.given.empty()) return true;
    std::optional<Defect> found;
    auto after = reply.given.begin();
    for_each_given(case_, [&](const Input& given) {
      const Array& array = *after++;
      const auto updates = [&](const Query& query) {
        return query.kind == Query::Kind::kUpdate && query.wrt[0] == given.id;
      };
      if (found || array.data.empty() || std::ranges::any_of(case_.queries, updates)) return;
      found = wrong_form(trace_, given.id, array);
      const std::vector<double>& before = (*reference_)[given.id];
      for (size_t i = 0; i < before.size() && !found; ++i) {
        if (array.data[i] == before[i] || std::isnan(before[i])) continue;
        found = {.kind = Kind::kModifiedInput,
                 .subject = given.id,
                 .element = static_cast<int64_t>(i),
                 .engine = array.data[i],
                 .exact = before[i]};
      }
    });
    return !found || fail(*found);
  }

  void add_run(const Answers& answers) {
    for (const auto& [id, noisy] : answers) {
      if (!reference_->has(id)) continue;
      spreads_[id].add((*reference_)[id], noisy);
      has_overflowed_ |=
          !std::ranges::all_of(spreads_[id].farthest, [](double x) { return std::isfinite(x); });
    }
  }

  void add_noisy_runs(uint64_t until) {
    for (; noisy_runs_ < until; ++noisy_runs_) {
      add_run(reference_->with_noise(tolerance_.noise(), noisy_runs_));
      // Rounding alone can make two numbers equal, or move many one way, which noise would blur.
      if (noisy_runs_ == kRunsBeforePlain && trace_.run().is_narrow())
        add_run(reference_->with_noise(0, 0));
    }
  }

  /// Only a value and a first reverse-mode derivative usually have a kernel of their own.
  bool has_no_kernel(Kind kind) const {
    return kind > Kind::kWrongDerivative || (query_ && !case_.queries[*query_].is_reverse());
  }

  bool is_composite(Kind kind) const {
    return has_no_kernel(kind) || has_op_that(case_, kComposite);
  }

  /// In float64 the runs with noise show this by themselves.
  void allow_for_formulas(Kind kind, ValueId id) {
    const auto allow = [&](const Answers& lost, bool in_full) {
      if (lost.contains(id))
        spreads_[id].widen(tolerance_.coarsened(lost.at(id), (*reference_)[id], in_full));
    };
    allow(reference_->rounding_in_place(), true);
    allow(reference_->own_rounding(noisy_runs_ - 1), is_composite(kind));
  }

  /// A derivative's formula multiplies several factors, whose product may be in range when a part
  /// of it is not. In float16, a composite's unseen steps often are not.
  bool may_overflow(Kind kind) const {
    const bool is_product = kind > Kind::kWrongDerivative ||
                            (kind == Kind::kWrongDerivative && statement_count(case_) > 1);
    const auto is_large = [&](const auto& answer) {
      return largest_magnitude(answer.second) > trace_.run().precision().near_overflow;
    };
    if (has_no_kernel(kind) && trace_.run().precision().dtype == DType::kF16) return true;
    // Only a product's own inputs are drawn near 1. A composite's sums can cancel to exactly zero,
    // where the next op may have no derivative.
    if (has_op_that(case_, kMultiplies | kComposite) && statement_count(case_) > 1) return true;
    return has_overflowed_ || (is_product && std::ranges::any_of(reference_->answers(), is_large));
  }

  /// A plugin's op may round a long sum and go on with it, as a composite does. A drift shows no
  /// accumulator if the noise too has thrown its worst element about as far, if only now and then.
  bool is_unsteady(const Comparison& found, double given, const Spread& spread) const {
    const double farthest = spread.farthest[found.element];
    return found.drifts && has_op_that(case_, kAdded) &&
           farthest > kUnsteady * found.right.error / tolerance_.share() &&
           kUnsteady * std::abs(given - found.right.value) < farthest;
  }

  bool check_tensor(Kind kind, ValueId subject, ValueId id, const std::vector<double>& given) {
    if (!reference_->has(id)) {
      verdict_.doubt("LibTorch has no answer: " + reference_->failure());
      return true;
    }
    verdict_.by_libtorch = true;
    const std::vector<double>& right = (*reference_)[id];
    if (tolerance_.is_close(given, right)) return true;
    Comparison found;
    const auto is_suspect = [&] { return found.suspects > 0 && found.result != Result::kAgrees; };
    for (uint64_t runs = std::max<uint64_t>(noisy_runs_, 2); runs <= kMostNoisyRuns; runs *= 2) {
      add_noisy_runs(runs);
      if (!spreads_.contains(id)) {
        verdict_.doubt("at the edge of an op's domain");
        return true;
      }
      const auto compare = [&] {
        return tolerance_.compare(given, right, spreads_[id],
                                  {real_type(trace_.like(subject).dtype), kind != Kind::kWrongValue,
                                   may_overflow(kind), is_composite(kind)});
      };
      found = compare();
      if (runs >= 4 && is_suspect() && trace_.run().is_narrow()) {
        allow_for_formulas(kind, id);
        found = compare();
        verdict_.needed_allowance |= found.result == Result::kAgrees;
      }
      // Only a narrow type rounds enough to flip a kink, which the noise must have flipped too.
      const bool are_many = found.suspects > kManySuspects &&
                            (2 * found.suspects > right.size() || right.size() > kMostToMeasure);
      const bool is_settled =
          !tolerance_.has_long_narrow_sum() && (are_many || !trace_.run().is_narrow());
      // A drift is a mean over the elements, which needs fewer runs than the worst of them does.
      const bool only_drifts = found.drifts && found.suspects == 1;
      if (!is_suspect() || (runs >= 4 && is_settled) || (runs >= 8 && only_drifts)) break;
    }
    if (found.result == Result::kDoubtful) verdict_.doubt(found.doubt);
    if (found.result != Result::kWrong) return true;
    if (is_unsteady(found, given[found.element], spreads_[id])) {
      verdict_.doubt("ill-conditioned");
      return true;
    }
    return fail(
        {.kind = kind,
         .subject = subject,
         .element = static_cast<int64_t>(found.element),
         .engine = given[found.element],
         .exact = found.right,
         .scale = found.right.value == 0 ? std::max(quantile_of_sizes(right, 0.5), 0.125) : 0,
         .libtorch = found.right.value});
  }

  /// PyTorch shares its derivative formulas with the reference, so agreeing with that is no proof.
  void check_slopes(const Reply& reply) {
    std::optional<Reference> aside;
    const bool has_intermediates = reference_->program().inputs.size() > case_.inputs.size();
    if ((trace_.run().is_narrow() || has_intermediates) && !case_.queries.empty())
      aside.emplace(*reference_).step_aside();
    Reference& searched = aside ? *aside : *reference_;
    for (const Query& plain : searched.program().queries) {
      verdict_.by_differences = true;
      const std::optional<ResultElement> at = find_wrong_slope(searched, plain);
      if (!at) continue;
      const Case::Origin origin = case_.origin(at->result);
      query_ = origin.producer - case_.queries.data();
      const std::optional<Array>& array = reply.queries[*query_].results[origin.position];
      const double given = array ? array->data[at->element] : 0;
      const double claimed = (*reference_)[at->result][at->element];
      const Ball slope = slope_at(*reference_, *at);
      const double typical = quantile_of_sizes((*reference_)[at->result], 0.5);
      const Ball right{slope.value,
                       slope.error + tolerance_.share() * (std::abs(slope.value) + typical)};
      if (!std::isfinite(given) || !rules_out(slope, claimed) || !rules_out(right, given)) continue;
      fail({.kind = kind_of(*origin.producer),
            .subject = at->result,
            .element = static_cast<int64_t>(at->element),
            .engine = array ? std::optional(given) : std::nullopt,
            .exact = right,
            .differences = slope,
            .libtorch = claimed});
      return;
    }
  }

  const Trace& trace_;
  const Case& case_;
  const EnginePair& engines_;
  Tolerance tolerance_;
  Case written_;
  std::optional<Reference>& reference_;
  std::map<ValueId, Spread> spreads_;
  uint64_t noisy_runs_ = 0;
  bool has_overflowed_ = false;
  Verdict verdict_;
  std::optional<size_t> query_;
  size_t compared_ = 0;
};

}  // namespace

Checked check_tensors(const Trace& trace, const EnginePair& engines) {
  Checked checked;
  checked.verdict = TensorCheck(trace, engines, checked.reference).run();
  return checked;
}

}  // namespace gradfuzz
