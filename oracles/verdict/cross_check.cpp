#include "oracles/verdict/cross_check.h"

#include <fmt/format.h>

#include "engines/protocol/fit.h"
#include "ops/ir/features.h"
#include "ops/rewrites/rewrites.h"
#include "oracles/differences/finite_differences.h"

namespace gradfuzz {
namespace {

/// Whether an estimate backs the exact value, and is sharp enough to rule the engine's out.
bool rules_out(Ball estimate, Ball exact, double engine) {
  return estimate.is_finite() && overlap(estimate, exact) &&
         !agrees(engine, {estimate.value, estimate.error + exact.error});
}

bool contradicts(Ball estimate, Ball exact) {
  return estimate.is_finite() && exact.is_finite() &&
         !agrees(estimate.value, {exact.value, estimate.error + exact.error});
}

bool runs_forward(const Trace& trace, Engine& engine) {
  const Case program = perturbable(trace).program;
  return lacking(program, engine.info()).empty() &&
         engine.run(program).status != Status::kUnsupported;
}

}  // namespace

const Answers& CrossCheck::libtorch() {
  if (!libtorch_) libtorch_ = ask_libtorch(trace_, engines_.libtorch);
  return *libtorch_;
}

std::optional<double> CrossCheck::libtorch_element(ValueId id, size_t element) {
  const auto found = libtorch().find(id);
  if (found == libtorch().end()) return std::nullopt;
  verdict_.by_libtorch = true;
  return found->second[element];
}

std::vector<double> CrossCheck::one_hot(ValueId id, size_t element) const {
  std::vector<double> probe(trace_.like(id).number_count());
  probe[element] = 1;
  return probe;
}

void CrossCheck::blame_exact(ValueId id, const std::string& evidence) {
  verdict_.oracle_fault = fmt::format("{}: {}", trace_.source().name(id), evidence);
}

bool CrossCheck::confirm_value(Defect& suspect) {
  if (lacks_an_op(trace_.source(), engines_.libtorch)) {
    // An engine that gives the right value for a plainer form of the program contradicts itself.
    const Answers plain = ask_plainly(trace_, engines_.engine);
    const auto found = plain.find(suspect.subject);
    return found != plain.end() && rules_out({found->second[suspect.element], 0}, suspect.exact,
                                             suspect.engine.value_or(0));
  }
  suspect.libtorch = libtorch_element(suspect.subject, suspect.element);
  if (!suspect.libtorch) return false;
  const bool backs_engine =
      agrees(suspect.engine.value_or(0), {*suspect.libtorch, suspect.exact.error});
  if (agrees(*suspect.libtorch, suspect.exact)) return !backs_engine;
  if (backs_engine) {
    blame_exact(suspect.subject,
                fmt::format("the reference gives {}, but the engine and LibTorch {}",
                            suspect.exact.value, *suspect.libtorch));
  }
  return false;
}

bool CrossCheck::confirm_derivative(Defect& suspect, Effort effort) {
  const double given = suspect.engine.value_or(0);
  const std::vector<double> probe = one_hot(suspect.subject, suspect.element);
  verdict_.by_differences = true;
  const auto of_reference = [&] {
    return finite_differences(trace_, exact_, suspect.subject, probe, nullptr).number;
  };
  if (effort == Effort::kQuick && rules_out(of_reference(), suspect.exact, given)) return true;

  // Differences need float64, and the same draw each time. Where the engine may not give those,
  // LibTorch's forward pass stands in.
  const bool is_own = !has_op_that(trace_.source(), kDraws) &&
                      (!is_widened_ || runs_forward(trace_, engines_.engine));
  Estimate own = finite_differences(trace_, exact_, suspect.subject, probe,
                                    is_own ? &engines_.engine : &engines_.libtorch);
  if (own.number.is_finite()) {
    suspect.differences = own.number;
    if (is_own) suspect.derivation = std::move(own.derivation);
  }
  suspect.libtorch = libtorch_element(suspect.subject, suspect.element);
  if (rules_out(own.number, suspect.exact, given)) return true;
  // On a kink LibTorch is no authority.
  if (engines_.libtorch_is_independent && trace_.tape().hazards().kinks == 0 && suspect.libtorch &&
      rules_out({*suspect.libtorch, 0}, suspect.exact, given)) {
    return true;
  }
  // With any backing for the exact oracle, it is the engine's forward pass that is off nearby.
  if (suspect.libtorch && agrees(*suspect.libtorch, suspect.exact)) return false;
  if (contradicts(own.number, suspect.exact) && contradicts(of_reference(), suspect.exact)) {
    blame_exact(suspect.subject,
                fmt::format("the exact oracle gives {}, but differences of the engine {}",
                            suspect.exact.value, own.number.value));
  }
  return false;
}

void CrossCheck::audit_by_libtorch(ValueId id) {
  const auto found = libtorch().find(id);
  if (found == libtorch().end()) return;
  verdict_.by_libtorch = true;
  const std::vector<Ball> right = exact_.elements(id);
  const auto element = worst_element(found->second, right, trace_.tape().hazards().non_finite > 0);
  if (!element) return;
  const Ball estimate =
      finite_differences(trace_, exact_, id, one_hot(id, *element), nullptr).number;
  if (contradicts(estimate, right[*element])) {
    blame_exact(id, fmt::format("the exact oracle gives {}, but LibTorch {} and differences {}",
                                right[*element].value, found->second[*element], estimate.value));
  } else {
    verdict_.libtorch_off = true;
  }
}

void CrossCheck::audit_by_differences(ValueId id) {
  const std::vector<Ball> right = exact_.elements(id);
  std::vector<double> probe(right.size());
  Ball expected;
  for (size_t i = 0; i < probe.size(); ++i) {
    // A fixed direction in general position, so that a verdict can be repeated.
    probe[i] =
        (i % 2 == 0 ? 1 : -1) * (0.5 + static_cast<double>((i + 3) * (i + 7) * 37 % 101) / 202);
    add_product(expected, probe[i], right[i]);
  }
  const Ball estimate = finite_differences(trace_, exact_, id, probe, nullptr).number;
  verdict_.by_differences |= estimate.is_finite();
  if (contradicts(estimate, expected)) {
    blame_exact(id, fmt::format("in one direction the exact oracle gives {}, but differences {}",
                                expected.value, estimate.value));
  }
}

void CrossCheck::audit(size_t queries) {
  if (trace_.tape().hazards().kinks > 0) return;
  for (const Query& query : std::span(trace_.source().queries).first(queries)) {
    for (const ValueId id : query.results) audit_by_libtorch(id);
    // One result of each query keeps the cost independent of how many there are.
    if (!query.results.empty())
      audit_by_differences(query.results[trace_.tape().nodes().size() % query.results.size()]);
  }
}

}  // namespace gradfuzz
