#pragma once

#include <functional>
#include <memory>

#include "harness/campaign/runner.h"

namespace gradfuzz {

/// One LibTorch worker for all tests of a process.
Engine& shared_libtorch();

/// LibTorch judged as what it is: not independent of the LibTorch oracle.
Verdict judge_on_libtorch(const Case& c, Effort effort = Effort::kAll);

using Tampering = std::function<void(const Case&, Reply&)>;

/// An engine that answers as LibTorch does, but for what `tamper` changes. It says `info` of
/// itself, or else what LibTorch does.
std::unique_ptr<Engine> tampered(Tampering tamper,
                                 const std::optional<EngineInfo>& info = std::nullopt);
/// Examines such an engine.
std::unique_ptr<Runner> runner_of(Tampering tamper, bool independent = false,
                                  const std::optional<EngineInfo>& info = std::nullopt);

/// Multiplies every derivative in a reply.
void scale_derivatives(Reply& reply, double factor);

bool uses_op(const Case& c, std::string_view op);

}  // namespace gradfuzz
