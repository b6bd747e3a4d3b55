#pragma once

#include <chrono>

#include "engines/protocol/engine.h"

namespace gradfuzz {

/// Examining a hang waits once for each step, so it uses this share of the limit. Only a case that
/// has had the whole limit is reported as a hang.
inline constexpr double kShortWaitShare = 0.05;

/// Multiplies an engine's limit for one case, for as long as it lives.
class ScaledTimeout {
 public:
  ScaledTimeout(Engine& engine, double factor) : engine_(engine), usual_(engine.set_timeout({})) {
    engine.set_timeout(usual_ * factor);
  }
  ~ScaledTimeout() { engine_.set_timeout(usual_); }
  ScaledTimeout(const ScaledTimeout&) = delete;
  ScaledTimeout& operator=(const ScaledTimeout&) = delete;

 private:
  Engine& engine_;
  std::chrono::duration<double> usual_;
};

}  // namespace gradfuzz
