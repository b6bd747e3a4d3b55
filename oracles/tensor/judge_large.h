#pragma once

#include "oracles/verdict/judge.h"

namespace gradfuzz {

/// What `judge` does with a large case: it holds each element to LibTorch in float64, within a
/// measured bound.
Verdict judge_large(const Trace& trace, const EnginePair& engines, Effort effort);

/// The small case that is cut from a large one around where it went wrong, if there is one.
std::optional<Case> crop_at(const Trace& large, const Defect& defect);

}  // namespace gradfuzz
