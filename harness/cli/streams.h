#pragma once

#include <string_view>

/// The standard streams of a command that may have been started with any of them closed or broken.
namespace gradfuzz::cli {

/// Puts /dev/null in the place of each that is closed, so that no later file gets its descriptor.
void occupy_standard_streams();

/// Writes to standard error. What cannot be written is dropped, as the work matters more.
void tell(std::string_view text);

}  // namespace gradfuzz::cli
