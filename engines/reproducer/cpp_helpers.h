#pragma once

#include <string>
#include <string_view>

namespace gradfuzz {

/// The functions that `code` calls, directly or not, from among a dialect's helpers and those that
/// all reproducers share. Each is followed by a blank line.
std::string cpp_helpers_for(std::string code, std::string_view dialect_helpers);

}  // namespace gradfuzz
