#include "harness/campaign/steering.h"

#include <algorithm>

#include "harness/store/files.h"
#include "ops/ir/features.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// An op loses weight as its findings recur, but is still looked at.
constexpr int64_t kHitsPerDamping = 8;
constexpr int64_t kMostDamping = 4;
/// A candidate costs about as much as a case on a C++ engine, and far less than a compilation.
constexpr int kCandidates = 1;
constexpr int kCandidatesIfCompiled = 48;
constexpr size_t kMostAncestorStatements = 8;

std::shared_ptr<const std::vector<Ancestor>> ancestors_in(const Corpus& corpus,
                                                          const EngineInfo& engine) {
  std::vector<Ancestor> found;
  for (const CorpusEntry& entry : corpus.entries()) {
    const Case c = widened(load_case(entry.folder / "case.json"));
    // A `vmap` is put around a finished program, which the builder cannot go on with.
    if (statement_count(c) > kMostAncestorStatements || c.is_large() ||
        Features(c).has(Feature::kVmap))
      continue;
    found.push_back({without_control_flow(Trace(c)), entry.fails_on(engine.name)});
  }
  return found.empty() ? nullptr : std::make_shared<const std::vector<Ancestor>>(std::move(found));
}

std::map<std::string, int64_t> damping_for(const Summary& summary) {
  std::map<std::string, int64_t> damping;
  for (const auto& item : summary.findings) {
    const Identity& identity = item.second.finding.identity;
    if (identity.kind == Defect::Kind::kLostSupport) continue;
    for (const std::string& op : identity.culprits) damping[op] += item.second.hits;
  }
  for (auto& [op, divisor] : damping)
    divisor = std::min(1 + divisor / kHitsPerDamping, kMostDamping);
  std::erase_if(damping, [](const auto& item) { return item.second == 1; });
  return damping;
}

}  // namespace

Steering::Steering(Policy supported, const Search& search, const Corpus& corpus,
                   const EngineInfo& engine)
    : supported_(std::move(supported)),
      candidates_(
          search.candidates.value_or(engine.compiles ? kCandidatesIfCompiled : kCandidates)) {
  // A mutant would bring in ops that were not asked for.
  if (search.mutate && std::ranges::count(supported_.ops, 0.0, &OpPolicy::weight) == 0)
    supported_.ancestors = ancestors_in(corpus, engine);
  policy_ = supported_;
}

void Steering::steer(Summary& summary, uint64_t from_case) {
  policy_ = supported_;
  summary.candidates = candidates_;
  summary.ancestors = policy_.ancestors ? std::ssize(*policy_.ancestors) : 0;
  if (candidates_ > 0 && !pending_.empty()) {
    for (const std::vector<Point>& points : pending_) tried_.add(points);
    policy_.coverage = &tried_;
    policy_.candidates = candidates_;
    for (const Op& op : op_table())
      policy_.ops[op.index].need = {tried_.need(op, Mode::kReverse),
                                    tried_.need(op, Mode::kReverseOverReverse)};
  }
  pending_.clear();
  std::map<std::string, int64_t> damping = damping_for(summary);
  for (const auto& [op, divisor] : damping)
    policy_.ops[op_named(op).index].weight /= static_cast<double>(divisor);
  if (summary.policies.empty() ? !damping.empty() : damping != summary.policies.back().damping)
    summary.policies.push_back({from_case, std::move(damping)});
}

}  // namespace gradfuzz
