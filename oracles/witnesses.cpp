#include "oracles/witnesses.h"

#include <fmt/format.h>

#include "engines/fit.h"
#include "ops/rewrites.h"
#include "oracles/finite_differences.h"

namespace gradfuzz {
namespace {

/// Whether an estimate backs the exact value, and is sharp enough to rule the engine's out.
bool convicts(Ball estimate, Ball exact, double engine) {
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

bool agrees(double value, Ball right) {
  return value == right.value || std::abs(value - right.value) <= right.error + DBL_MIN;
}

std::optional<size_t> worst_element(const std::vector<double>& values,
                                    const std::vector<Ball>& right, bool finite_only) {
  std::optional<size_t> worst;
  double worst_excess = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (agrees(values[i], right[i]) || !right[i].is_finite() ||
        (finite_only && !std::isfinite(values[i])))
      continue;
    const double excess =
        std::isnan(values[i]) ? INFINITY : std::abs(values[i] - right[i].value) - right[i].error;
    if (excess <= worst_excess) continue;
    worst = i;
    worst_excess = excess;
  }
  return worst;
}

const Answers& Witnesses::libtorch() {
  if (!libtorch_) libtorch_ = ask_libtorch(trace_, court_.libtorch);
  return *libtorch_;
}

std::optional<double> Witnesses::libtorch_element(ValueId id, size_t element) {
  const auto found = libtorch().find(id);
  if (found == libtorch().end()) return std::nullopt;
  verdict_.by_libtorch = true;
  return found->second[element];
}

std::vector<double> Witnesses::one_hot(ValueId id, size_t element) const {
  std::vector<double> probe(trace_.like(id).cells.size());
  probe[element] = 1;
  return probe;
}

void Witnesses::blame_exact(ValueId id, const std::string& evidence) {
  verdict_.oracle_fault = fmt::format("{}: {}", trace_.source().name(id), evidence);
}

bool Witnesses::confirm_value(Defect& suspect) {
  if (lacks_an_op(trace_.source(), court_.libtorch)) {
    // An engine that gives the right value for a plainer form of the program contradicts itself.
    const Answers plain = ask_plainly(trace_, court_.engine);
    const auto found = plain.find(suspect.subject);
    return found != plain.end() &&
           convicts({found->second[suspect.element], 0}, suspect.exact, suspect.engine.value_or(0));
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

bool Witnesses::confirm_derivative(Defect& suspect, Effort effort) {
  const double given = suspect.engine.value_or(0);
  const std::vector<double> probe = one_hot(suspect.subject, suspect.element);
  verdict_.by_differences = true;
  const auto of_reference = [&] {
    return finite_differences(trace_, exact_, suspect.subject, probe, nullptr).number;
  };
  if (effort == Effort::kQuick && convicts(of_reference(), suspect.exact, given)) return true;

  // Differences need float64. Where the engine lacks that, LibTorch's forward pass stands in.
  const bool is_own = !is_widened_ || runs_forward(trace_, court_.engine);
  Estimate own = finite_differences(trace_, exact_, suspect.subject, probe,
                                    is_own ? &court_.engine : &court_.libtorch);
  if (own.number.is_finite()) {
    suspect.differences = own.number;
    if (is_own) suspect.derivation = std::move(own.derivation);
  }
  suspect.libtorch = libtorch_element(suspect.subject, suspect.element);
  if (convicts(own.number, suspect.exact, given)) return true;
  // On a kink LibTorch is no authority.
  if (court_.libtorch_is_independent && trace_.tape().hazards().kinks == 0 && suspect.libtorch &&
      convicts({*suspect.libtorch, 0}, suspect.exact, given)) {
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

void Witnesses::audit_by_libtorch(ValueId id) {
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

void Witnesses::audit_by_differences(ValueId id) {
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

void Witnesses::audit(size_t queries) {
  if (trace_.tape().hazards().kinks > 0) return;
  for (const Query& query : std::span(trace_.source().queries).first(queries)) {
    for (const ValueId id : query.results) audit_by_libtorch(id);
    // One result of each query keeps the cost independent of how many there are.
    if (!query.results.empty())
      audit_by_differences(query.results[trace_.tape().nodes().size() % query.results.size()]);
  }
}

}  // namespace gradfuzz
