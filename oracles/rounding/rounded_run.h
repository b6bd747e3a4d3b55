#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ops/interpreter/trace.h"

namespace gradfuzz {

/// One way in which honest rounding could go: the trace's steps and sweeps, each rounded at random
/// to its own type. Gives the elements of each output and query result. An output's element that
/// does not vary is as the trace has it. The same `sample` always gives the same numbers.
std::map<ValueId, std::vector<double>> rounded_run(const Trace& trace, uint64_t sample);

}  // namespace gradfuzz
