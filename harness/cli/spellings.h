#pragma once

#include <cstdint>
#include <string>

#include "ops/table/op.h"

/// The values of options, in the ways that people write them. Those that take the option's name
/// throw UsageError.
namespace gradfuzz::cli {

/// Reads `90`, `90s`, `20min`, `1.5h`, `1h30m` or `2d` as seconds.
double parse_duration(const char* option, const std::string& text);

/// Reads `512m`, `1.5g`, `8GB` or `8GiB` as bytes. Every unit is a power of 1024.
uint64_t parse_size(const char* option, const std::string& text);

/// Reads `f32`, `fp32`, `float32` or `torch.float32`, and so for the other real types.
DType parse_floating_type(const char* option, const std::string& text);

/// The op of `sin`, `sin_`, `torch.sin`, `F.gelu` or `aten.sin.default`, or else null.
const Op* op_spelled(const std::string& text);
const Op& parse_op(const char* option, const std::string& text);

}  // namespace gradfuzz::cli
