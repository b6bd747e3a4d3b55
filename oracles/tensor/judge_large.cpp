#include "oracles/tensor/judge_large.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engines/process/scaled_timeout.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/large_crop.h"
#include "ops/rewrites/types.h"
#include "oracles/rounding/bounds.h"
#include "oracles/rounding/deviation.h"
#include "oracles/tensor/slopes.h"
#include "oracles/tensor/tensor_check.h"
#include "oracles/tensor/tolerance.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// For each element of the case's tensors: the engine's own, its gradient, and their copies on the
/// way to and from the worker.
constexpr double kBytesPerElement = 40;
/// The limit on time grows by itself once for each so many elements, or 16 times as many products.
constexpr double kElementsPerLimit = 0x1p21;
/// The definitions are quick on so many steps with their derivatives, and bearable on so many
/// without.
constexpr double kMostForJets = 6000;
constexpr double kMostForValues = 0x1p20;
constexpr std::array kLossScales = {32.0, 1024.0};
/// A million terms that each underflow lose no more, and looking costs several verdicts.
constexpr double kMostUnderflow = 0x1p-3;
/// Of float16, a little less, as the engine's value may have been rounded upward.
constexpr double kRootOfLargest = 250;
/// An error of this share of its element is more than lost digits, whatever a crop allows.
constexpr double kGross = 0.25;

constexpr const char* kAsOnCrop = "the exact oracle allows the same mismatch on a crop";

double steps_of(const Trace& trace) {
  return trace.run().extent().elements + trace.run().extent().products;
}

bool has_wrong_number(const Verdict& verdict) {
  return verdict.defect && verdict.defect->has_element();
}

Verdict doubtful(Verdict verdict, const char* reason) {
  verdict.outcome = Outcome::kInconclusive;
  verdict.reason = reason;
  verdict.defect.reset();
  return verdict;
}

/// What the definitions give for an element of an output, if they can run the case.
std::optional<Ball> defined_value(const Trace& trace, const Defect& defect) try {
  if (steps_of(trace) > kMostForValues || has_op_that(trace.source(), kDraws)) return std::nullopt;
  Case c = trace.source();
  c.queries.clear();
  c.seeds.clear();
  for (Input& input : c.inputs) input.differentiated = false;
  c = widened(written_out(std::move(c)));
  return Trace(c).run().numbers(defect.subject)[defect.element].number;
} catch (const InvalidCase&) {
  return std::nullopt;
}

/// Gets a second opinion on a wrong number, so that LibTorch's own bugs blame no engine.
Verdict confirmed(Verdict verdict, const Trace& trace, Reference& reference, Effort effort) {
  Defect& defect = *verdict.defect;
  const double given = defect.engine.value_or(0);
  std::optional<Ball> second = defect.differences;
  if (defect.is_derivative() && !second) {
    second = defect.differences =
        slope_at(reference, {defect.subject, static_cast<size_t>(defect.element)});
    verdict.by_differences = true;
  } else if (!second && effort != Effort::kQuick) {
    second = defined_value(trace, defect);
    verdict.by_exact = second.has_value();
  }
  if (!second) return verdict;
  const Ball widened{second->value, second->error + defect.exact.error / 8};
  if (rules_out(widened, defect.exact.value)) {
    verdict.libtorch_off = true;
    if (!rules_out(widened, given))
      return doubtful(std::move(verdict), "the LibTorch oracle alone is off");
    defect.exact.value = second->value;
    return verdict;
  }
  // Differences cannot tell the last digits of float32, but they can tell that there is no kink.
  const bool is_smooth = trace.run().is_narrow() && second->error <= 1e-3 * std::abs(second->value);
  return is_smooth || rules_out(*second, given)
             ? verdict
             : doubtful(std::move(verdict), "no second oracle backs a mismatch");
}

bool is_cured(const Case& c, const EnginePair& engines) {
  const Verdict verdict = check_tensors(Trace(c), engines).verdict;
  return !verdict.defect && verdict.outcome != Outcome::kUnsupported &&
         verdict.reason != kAtTheEdge;
}

bool is_cured_by_range(const Case& c, const EnginePair& engines) {
  return engines.engine.info().dtypes.contains(DType::kBF16) &&
         is_cured(retyped(c, DType::kF16, DType::kBF16), engines);
}

/// Many a derivative's formula squares a value. If that overflows, its reciprocal is a zero, and
/// its product with a zero cotangent is NaN.
bool is_overflow(const Trace& trace, const EnginePair& engines, const Defect& defect,
                 Reference& reference) {
  const double given = defect.engine.value_or(1);
  return (given == 0 || (std::isnan(given) && defect.exact.value == 0)) &&
         statement_count(trace.source()) > 1 && reference.largest_value() >= kRootOfLargest &&
         is_cured_by_range(trace.source(), engines);
}

/// Whether the wrong derivative goes away with loss scaling, which is how float16 is trained. One
/// that has no kernel of its own also multiplies small values, and may need the range of bfloat16.
bool is_underflow(const Trace& trace, const EnginePair& engines, const Defect& defect) {
  if (!(std::abs(defect.engine.value_or(0) - defect.exact.value) <= kMostUnderflow)) return false;
  // A later query would grow with the square of the scale.
  Case c = trace.source();
  c.queries.resize(c.producer(defect.subject) - c.queries.data() + 1);
  remove_unused(c);
  const auto is_cured_by_scale = [&](double scale) {
    Case larger = c;
    for (Input& direction : larger.seeds)
      direction.value = scaled(std::move(direction.value), scale);
    return is_cured(larger, engines);
  };
  return std::ranges::any_of(kLossScales, is_cured_by_scale) ||
         (mode_of(c, c.queries.back()) != Mode::kReverse && is_cured_by_range(c, engines));
}

/// Whether the error is one that the exact oracle allows the same element of the crop. It knows the
/// terms that cancel inside an op, which the reference may cancel exactly or not form at all.
bool is_within_crop_bound(const Trace& large, const Case& crop, const Defect& defect) try {
  const Trace small(crop,
                    has_fast_algorithm(crop) ? Grant::kFastAlgorithms : Grant::kUsualFormulas);
  const Hazards& hazards = small.tape().hazards();
  if (hazards.kinks + hazards.jumps + hazards.singularities > 0) return false;
  if (small.like(defect.subject).size() == 0) return false;
  const Exact exact(small);
  Bounds bounds(small, exact);
  bounds.refine();
  const Value& like = large.like(defect.subject);
  const int64_t parts = parts_of(like.dtype);
  const int64_t offset =
      offset_in_crop(like.shape, small.like(defect.subject).shape, like.index_of(defect.element));
  const Ball there = bounds.of(defect.subject).at(offset * parts + defect.element % parts);
  const double right = std::abs(defect.exact.value);
  const double error = std::abs(defect.engine.value_or(0) - defect.exact.value);
  // What is left of the same terms in the reference, if they cancel.
  const double of_reference = 64 * DBL_EPSILON / epsilon_of(defect.precision);
  const double grown = there.error * std::sqrt(large.run().extent().terms);
  if (std::abs(there.value) <= of_reference * there.error)
    return right <= of_reference * grown && error <= grown;
  // With the bound's whole margin, a short sum would excuse a long one that is added in 16 bits.
  return error <= std::min(there.error / std::abs(2 * there.value), kGross) * right;
} catch (const InvalidCase&) {
  return false;  // With its allowances, the crop is past a limit.
}

Verdict judge_tensors(const Trace& trace, const EnginePair& engines, Effort effort) {
  auto [verdict, reference] = check_tensors(trace, engines);
  if (!has_wrong_number(verdict) || verdict.defect->kind == Kind::kModifiedInput) return verdict;
  if (const std::optional<Case> crop = crop_at(trace, *verdict.defect)) {
    const Trace small(*crop);
    if (small.tape().hazards().unstructured > 0)
      return doubtful(std::move(verdict), "an operand lacks its structure");
    // An engine that compiles would have to compile the crop.
    if (effort != Effort::kQuick || !engines.engine.info().compiles) {
      const Verdict exact = judge(small, engines, Effort::kQuick);
      verdict.by_exact = exact.by_exact;
      if (has_wrong_number(exact)) return verdict;
      // The exact oracle knows the kinks and the allowances. What it lets pass at a small size is
      // no more wrong at a large one.
      if (has_wrong_number(check_tensors(small, engines).verdict))
        return doubtful(std::move(verdict), kAsOnCrop);
    }
    if (is_within_crop_bound(trace, *crop, *verdict.defect))
      return doubtful(std::move(verdict), kAsOnCrop);
  }
  if (const Defect& defect = *verdict.defect;
      defect.precision == DType::kF16 && defect.is_derivative() &&
      (is_underflow(trace, engines, defect) || is_overflow(trace, engines, defect, *reference)))
    return doubtful(std::move(verdict), kAtTheEdge);
  return confirmed(std::move(verdict), trace, *reference, effort);
}

/// Nothing, if the case is past what some definition can do.
std::optional<Verdict> judge_exactly(const Trace& trace, const EnginePair& engines,
                                     Effort effort) try {
  const Case written = written_out(trace.source());
  return judge(Trace(written), engines, effort);
} catch (const InvalidCase&) {
  return std::nullopt;
}

}  // namespace

std::optional<Case> crop_at(const Trace& large, const Defect& defect) {
  const Value like = defect.has_element() ? large.like(defect.subject) : Value();
  return crop_around(large.source(), like.shape, like.index_of(defect.element));
}

Verdict judge_large(const Trace& trace, const EnginePair& engines, Effort effort) try {
  const Extent& extent = trace.run().extent();
  const double bytes = kBytesPerElement * extent.elements;
  if (bytes > static_cast<double>(engines.engine.memory_limit())) {
    return {
        .outcome = Outcome::kUnsupported,
        .reason = fmt::format("it needs about {:.0f} MiB, which is past --memory", bytes / 0x1p20)};
  }
  const double patience = 1 + (extent.elements + extent.products / 16) / kElementsPerLimit;
  const ScaledTimeout engine_patience(engines.engine, patience);
  const ScaledTimeout oracle_patience(engines.libtorch, patience);
  Verdict verdict = judge_tensors(trace, engines, effort);
  // Where the definitions can run the whole case, they have the last word on a failure. They are
  // also the only second opinion on PyTorch's values in float64. But most of them add in the case's
  // own type, which is honest only in a short sum.
  const bool is_suspect =
      verdict.defect && !verdict.defect->varies && !Tolerance(trace).has_long_narrow_sum();
  const bool is_unconfirmed = verdict.outcome == Outcome::kPass &&
                              !engines.libtorch_is_independent && !trace.run().is_narrow();
  if (!(is_suspect || is_unconfirmed) || steps_of(trace) > kMostForJets) return verdict;
  std::optional<Verdict> exact =
      judge_exactly(trace, engines, is_suspect ? effort : Effort::kQuick);
  if (!exact) return verdict;
  verdict.by_exact = exact->by_exact;
  if (exact->defect) exact->defect->derivation.reset();
  // If both see a failure, the exact verdict is the one that the written-out case will get. But its
  // worst-case bound on a long sum would make a lost term look like lost digits.
  const bool agree = exact->defect.has_value() == is_suspect;
  return agree && (!is_suspect || extent.terms >= kLongSum) ? verdict : *exact;
} catch (const InvalidCase& error) {
  return {.outcome = Outcome::kInconclusive,
          .reason = "the reference cannot run it: " + error.cause()};
}

}  // namespace gradfuzz
