#include "oracles/rounding/bounds.h"

#include <algorithm>

#include "oracles/rounding/deviation.h"
#include "oracles/rounding/rounded_run.h"

namespace gradfuzz {
namespace {

constexpr int kFirstSamples = 4;
constexpr int kSamplesForSuspect = 48;
constexpr double kDeviations = 8;
constexpr double kBenefitOfDoubt = 3;
/// What was folded into a constant has only its worst-case bound.
constexpr double kBoundsOfConstant = 3;

}  // namespace

bool has_fast_algorithm(const Case& c) {
  bool found = false;
  for_each_statement(c.statements, [&](const Statement& call) {
    found |= !call.is_control() && call.op->allowance.grant == Grant::kFastAlgorithms;
  });
  return found;
}

Bounds::Bounds(const Trace& trace, const Exact& exact) : trace_(trace), exact_(exact) {
  sample_up_to(kFirstSamples);
}

void Bounds::refine() { sample_up_to(kSamplesForSuspect); }

void Bounds::sample_up_to(int count) {
  for (; trace_.run().is_narrow() && samples_ < count; ++samples_) {
    for (const auto& [id, values] : rounded_run(trace_, samples_)) {
      const std::vector<Ball> right = exact_.elements(id);
      std::vector<double>& squares = squares_[id];
      squares.resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        if (values[i] != right[i].value) squares[i] += std::pow(values[i] - right[i].value, 2);
      }
    }
  }
}

std::vector<Ball> Bounds::of(ValueId id) const {
  std::vector<Ball> right = exact_.elements(id);
  if (samples_ == 0) return right;
  const bool is_output = trace_.source().producer(id) == nullptr;
  const std::vector<Scalar> output = is_output ? trace_.run().numbers(id) : std::vector<Scalar>();
  // On a kink, the exact oracle's bound holds the range of the slopes.
  const bool has_range = !is_output && trace_.tape().hazards().kinks > 0;
  const std::vector<double>& squares = squares_.at(id);
  for (size_t i = 0; i < right.size(); ++i) {
    if (!right[i].is_finite()) continue;
    const double measured = is_output && !output[i].varies()
                                ? kBoundsOfConstant * right[i].error
                                : kDeviations * std::sqrt(squares[i] / samples_);
    right[i].error =
        measured + (has_range ? right[i].error : 0) + trace_.run().precision().smallest;
  }
  return right;
}

std::vector<Ball> Bounds::around(ValueId id, const std::vector<double>& values) {
  std::vector<Ball> right = of(id);
  if (samples_ == 0 || std::ranges::equal(values, right, agrees)) return right;
  refine();
  return of(id);
}

std::vector<Ball> Bounds::beyond_doubt(ValueId id) const {
  std::vector<Ball> right = of(id);
  if (samples_ == 0) return right;
  const std::vector<Ball> worst_case = exact_.elements(id);
  for (size_t i = 0; i < right.size(); ++i)
    right[i].error = std::max(kBenefitOfDoubt * right[i].error, worst_case[i].error);
  return right;
}

}  // namespace gradfuzz
