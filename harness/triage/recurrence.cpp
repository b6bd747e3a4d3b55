#include "harness/triage/recurrence.h"

#include <algorithm>

#include "engines/protocol/fit.h"

namespace gradfuzz {
namespace {

constexpr int kMostTrimmingWorkers = 32;
/// A way of failing that shows in one process of two is missed by so many one time in 1,000.
constexpr int kWorkersToCallItChanged = 10;

Verdict play(const Runner& runner, const std::vector<Case>& earlier, const Case& last) {
  Engine& engine = runner.engine();
  if (earlier.empty()) return runner.judge(last, Effort::kSuspects);
  engine.restart();
  for (const Case& c : earlier) {
    if (lacking(c, engine.info()).empty()) engine.run(written_out(c));
  }
  Verdict verdict = runner.judge(last, Effort::kSuspects);
  // They have spoiled the worker for whatever comes next.
  engine.restart();
  return verdict;
}

bool fails_after(const Runner& runner, const std::vector<Case>& earlier, const Case& last,
                 const Defect& like) {
  const std::optional<Defect> defect = play(runner, earlier, last).defect;
  return defect && may_reduce_to(like, *defect);
}

}  // namespace

CaseSequence sequence_of(const Files& files) {
  CaseSequence sequence;
  for (const auto& [name, text] : files) {
    if (name.starts_with("earlier/")) sequence.earlier.push_back(case_from_text(text));
  }
  sequence.last = case_from_text(files.contains("case.json") ? files.at("case.json") : "");
  return sequence;
}

std::optional<Replay> replay(const Runner& runner, const CaseSequence& sequence, Defect::Kind kind,
                             bool was_fixed) {
  using enum Outcome;
  const Case last = fitted(sequence.last, runner.engine().info());
  const Verdict verdict = play(runner, sequence.earlier, last);
  const Outcome first = verdict.outcome;
  if (kind == Defect::Kind::kLostSupport)
    return Replay{first == kUnsupported ? Result::kFails : Result::kPasses};
  if (first != kPass && first != kFail) return std::nullopt;
  const bool costs_a_worker =
      !sequence.earlier.empty() ||
      (first == kFail && (kind == Defect::Kind::kCrash || kind == Defect::Kind::kHang));
  int runs = first == kFail ? kRunsToCallItSteady : kRunsToCallItFixed;
  if (costs_a_worker || (was_fixed && first == kPass)) runs = 1;
  Replay replayed{first == kFail ? Result::kFails : Result::kPasses, verdict.defect};
  for (int run = 1; run < runs; ++run) {
    const std::optional<Defect> again = play(runner, sequence.earlier, last).defect;
    if (again.has_value() != (first == kFail))
      return Replay{Result::kFlaky, again ? again : verdict.defect};
    if (again && !repeats(*again, *verdict.defect)) replayed.defect->varies = true;
  }
  return replayed;
}

Defect prefer_recorded(const Runner& runner, const Case& c, const Defect& defect,
                       const std::function<bool(const Defect&)>& is_recorded) {
  if (is_recorded(defect)) return defect;
  for (int worker = 1; worker < kWorkersToCallItChanged; ++worker) {
    runner.engine().reload();
    const std::optional<Defect> again = runner.judge(c, Effort::kSuspects).defect;
    if (again && is_recorded(*again)) return *again;
  }
  return defect;
}

std::optional<Finding> after_earlier_cases(const Runner& runner, const Case& failing,
                                           const Defect& defect, const std::deque<Case>& earlier) {
  if (earlier.empty()) return std::nullopt;
  runner.engine().restart();
  for (int run = 0; run < kRunsToCallItFixed; ++run) {
    if (fails_after(runner, {}, failing, defect)) return std::nullopt;
  }
  Finding finding{.identity = {.kind = defect.kind, .triggers = {"earlier-cases"}},
                  .original = failing,
                  .minimized = failing,
                  .defect = defect,
                  .earlier = {earlier.begin(), earlier.end()}};
  // Twice, so that chance is not taken for a cause.
  for (int run = 0; run < 2; ++run) {
    if (!fails_after(runner, finding.earlier, failing, defect)) return std::nullopt;
  }
  return finding;
}

void trim_earlier_cases(const Runner& runner, Finding& finding) {
  std::vector<Case>& kept = finding.earlier;
  int workers = 0;
  for (int64_t part = std::ssize(kept) / 2; part > 0; part /= 2) {
    for (int64_t start = 0; start < std::ssize(kept) && workers < kMostTrimmingWorkers; ++workers) {
      std::vector<Case> rest = kept;
      rest.erase(rest.begin() + start, rest.begin() + std::min(start + part, std::ssize(rest)));
      if (!rest.empty() && fails_after(runner, rest, finding.minimized, finding.defect)) {
        kept = std::move(rest);
      } else {
        start += part;
      }
    }
  }
}

}  // namespace gradfuzz
