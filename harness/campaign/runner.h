#pragma once

#include <atomic>
#include <memory>

#include "engines/process/catalog.h"
#include "ops/rewrites/rewrites.h"
#include "oracles/model/locate.h"
#include "oracles/verdict/judge.h"

namespace gradfuzz {

struct Interrupted : std::exception {};

/// One job's workers: the engine under test, and the LibTorch oracle.
class Runner {
 public:
  explicit Runner(const EngineChoice& choice);
  Runner(std::unique_ptr<Engine> engine, std::unique_ptr<Engine> libtorch, bool independent)
      : engine_(std::move(engine)),
        libtorch_(std::move(libtorch)),
        engines_{*engine_, *libtorch_, independent} {}

  Engine& engine() const { return *engine_; }
  /// Once the flag is set, `judge` throws Interrupted, which ends a long reduction at once.
  void heed(const std::atomic<bool>* interrupt) { interrupt_ = interrupt; }
  Verdict judge(const Trace& trace, Effort effort) const {
    if (interrupt_ != nullptr && *interrupt_) throw Interrupted();
    return gradfuzz::judge(trace, engines_, effort);
  }
  Verdict judge(const Case& c, Effort effort) const { return judge(Trace(c), effort); }

  /// If the engine lacks a second derivative of the case, puts the first-order part in the place
  /// of `c`, and judges that. The verdict then names the gap.
  Verdict judge_what_it_has(Case& c, Effort effort) const {
    return or_first_order(judge(c, effort), c, effort);
  }
  /// The same, for a case that has been judged whole.
  Verdict or_first_order(Verdict whole, Case& c, Effort effort) const {
    if (whole.outcome != Outcome::kUnsupported) return whole;
    std::optional<Case> part = first_order_part(c);
    if (!part) return whole;
    Verdict verdict = judge(*part, effort);
    if (verdict.outcome == Outcome::kUnsupported) return verdict;
    c = std::move(*part);
    verdict.gap = std::move(whole.reason);
    return verdict;
  }

  /// Throws InvalidCase, naming the file, if a statement of the model cannot run.
  ModelVerdict judge_model(const Case& model, const std::string& file) const;

  /// A quick verdict on an edited case, in the form that the engine can take. It is inconclusive if
  /// the edit has broken a rule.
  Verdict judge_if_valid(const Case& c) const;

 private:
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> libtorch_;
  EnginePair engines_;
  const std::atomic<bool>* interrupt_ = nullptr;
};

}  // namespace gradfuzz
