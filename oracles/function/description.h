#pragma once

#include "oracles/function/map.h"

namespace gradfuzz::black_box {

/// Evidence about a map, in terms of the user's function.
struct Description {
  std::string text;
  Mismatch mismatch;
};

Description describe_derivative(const Map& map, const Evidence& evidence, std::string_view heading);
/// The evidence is about an element of the outputs.
Description describe_value(const Map& map, const Evidence& evidence, std::string_view heading);

std::string text_of(const Place& place);
/// With nine digits, and a NaN without its sign.
std::string text_of(double number);

}  // namespace gradfuzz::black_box
