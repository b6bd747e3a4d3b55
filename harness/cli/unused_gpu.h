#pragma once

#include "engines/protocol/engine.h"

namespace gradfuzz::cli {

/// If an engine that was free to choose its device runs on the CPU of a machine with an NVIDIA GPU,
/// says so on standard error, with the remedy. It does that once for each engine.
void report_unused_gpu(const EngineInfo& engine);

}  // namespace gradfuzz::cli
