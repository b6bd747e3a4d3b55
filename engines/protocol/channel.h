#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "ops/format/blob.h"

namespace gradfuzz {

/// The file descriptor on which a worker finds its channel.
inline constexpr int kWorkerChannel = 3;

/// One message: JSON text, and the elements of the arrays that it refers to.
struct Frame {
  std::string text;
  Blob blob;
};

class ChannelError : public std::runtime_error {
 public:
  enum class Cause : uint8_t { kClosed, kTimeout, kGarbage, kMemory };

  ChannelError(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

  Cause cause;
};

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

/// Whether a frame has begun to arrive within the limit, or the channel has closed.
bool wait_for_frame(int socket, std::chrono::milliseconds limit);

/// Both throw ChannelError.
void send_frame(int socket, const Frame& frame, Deadline deadline = std::nullopt);
/// If the arrays are known not to overlap, `by_array` saves a copy of each.
Frame receive_frame(int socket, Deadline deadline = std::nullopt, bool by_array = false);

/// For a process at either end. The allocator would give each large frame's memory back to the
/// system, and mapping it again takes as long as filling it.
void reuse_freed_memory();

}  // namespace gradfuzz
