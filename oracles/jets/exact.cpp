#include "oracles/jets/exact.h"

#include "oracles/jets/jet_sweeps.h"

namespace gradfuzz {

Exact::Exact(const Trace& trace) : trace_(trace) {
  BoundedSteps steps{trace.tape()};
  const JetSweeps sweeps(trace, steps);
  largest_ = sweeps.largest();
  for (const auto& [id, flows] : sweeps.results()) {
    std::vector<Ball>& balls = results_[id];
    for (const Flow& flow : flows) balls.push_back(flow.ball());
  }
}

std::vector<Ball> Exact::elements(ValueId id) const {
  if (const auto found = results_.find(id); found != results_.end()) return found->second;
  std::vector<Ball> numbers;
  for (const Scalar& x : trace_.run().numbers(id)) numbers.push_back(x.number);
  return numbers;
}

std::vector<Ball> Exact::final_elements(const Input& given) const {
  const Rounding rounding(given.value.dtype);
  std::vector<Ball> numbers = elements(given.id);
  for (const Query& query : trace_.source().queries) {
    if (query.kind != Query::Kind::kUpdate || query.wrt[0] != given.id) continue;
    const std::vector<Ball> delta = elements(query.seeds[0]);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = numbers[i] + delta[i] + rounded(0);
  }
  return numbers;
}

}  // namespace gradfuzz
