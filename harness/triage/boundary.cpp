#include "harness/triage/boundary.h"

#include <fmt/format.h>

#include <set>

#include "ops/rewrites/lengths.h"
#include "oracles/tensor/judge_large.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {
namespace {

constexpr int64_t kShortestNamed = 16;
/// Some lengths must be a multiple of a small number.
constexpr int64_t kLongestStep = 9;

}  // namespace

std::string Boundary::text() const {
  return fmt::format("{}: fails at {}, passes at {}", what, fails_at, passes_at);
}

std::vector<Boundary> boundaries_of(const Runner& runner, const Case& minimized) {
  std::vector<Boundary> found;
  Case copy = minimized;
  const std::vector<Length> lengths = lengths_of(copy);
  // Axes of one length are mostly tied to each other.
  std::set<int64_t> named;
  for (size_t at = 0; at < lengths.size() && lengths[at].input != nullptr; ++at) {
    const int64_t length = *lengths[at].value;
    if (length < kShortestNamed || named.contains(length)) continue;
    int64_t fails = length;
    for (int64_t shorter = length - 1; shorter >= length - kLongestStep; --shorter) {
      const std::optional<Case> c = with_length(minimized, at, shorter);
      if (!c) continue;
      const Outcome outcome = runner.judge_if_valid(*c).outcome;
      // A reduction stops where the error would get a lower severity.
      if (outcome == Outcome::kFail) {
        fails = shorter;
        continue;
      }
      if (outcome != Outcome::kPass) break;
      named.insert(length);
      found.push_back(
          {fmt::format("axis {} of {}", lengths[at].axis, copy.name(lengths[at].input->id)), fails,
           shorter});
      break;
    }
  }
  if (--copy.threads > 0 && runner.judge_if_valid(copy).outcome == Outcome::kPass)
    found.push_back({"threads", minimized.threads, copy.threads});
  return found;
}

std::optional<std::pair<Case, Defect>> failing_crop(const Runner& runner, const Case& c,
                                                    const Defect& defect) {
  std::optional<Case> crop = c.is_large() ? crop_at(Trace(c), defect) : std::nullopt;
  if (!crop) return std::nullopt;
  std::optional<Defect> there = runner.judge(*crop, Effort::kSuspects).defect;
  // Lost digits there may be another bug, which must not stand in for a plain error here.
  const bool is_as_bad = there && (there->has_element() && defect.has_element()
                                       ? severity_of(*there) != Severity::kPrecision ||
                                             severity_of(defect) == Severity::kPrecision
                                       : may_reduce_to(defect, *there));
  return is_as_bad ? std::optional(std::pair(std::move(*crop), std::move(*there))) : std::nullopt;
}

}  // namespace gradfuzz
