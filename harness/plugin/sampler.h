#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "engines/process/catalog.h"
#include "harness/plugin/signature.h"
#include "oracles/differences/stencil.h"

namespace gradfuzz::plugin {

/// The same choice with its framework's eager engine, which is the quickest to call.
EngineChoice eager(EngineChoice choice);

/// What a call on operands of some shapes gives and costs.
struct Outline {
  std::vector<Shape> results;
  /// The elements of its largest tensor, and the terms of its matrix products.
  double largest = 0;
  double products = 0;
  /// If not empty, these cannot be told without making the call, and why.
  std::string unknown;
};

/// The worker that evaluates a plugin's ops for all jobs. An op that fails there is past its
/// declaration, which throws WrongOption and so ends the run: no case could be judged.
class Sampler {
 public:
  explicit Sampler(const EngineChoice& choice) : worker_(make_worker(eager(choice))) {}

  std::vector<Signature> signatures();
  /// Each point takes the place of the real operands.
  sampled::Samples evaluate(const Signature& op, const Arguments& arguments,
                            std::vector<double> points);
  std::shared_ptr<const sampled::Expansion> expansion(const Signature& op, double unit,
                                                      const Arguments& arguments);
  Outline outline(const Signature& op, const Arguments& arguments);

 private:
  std::mutex worker_mutex_;
  std::unique_ptr<Worker> worker_;
  std::map<std::string, Outline> outlines_;
  /// The generator, the judge and the reducer each run a case anew, and mostly on the same values.
  std::mutex cache_mutex_;
  std::map<std::string, std::shared_ptr<const sampled::Expansion>> cache_;
  size_t cached_ = 0;
};

}  // namespace gradfuzz::plugin
