#include "engines/protocol/channel.h"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <set>
#include <utility>

namespace gradfuzz {
namespace {

static_assert(std::endian::native == std::endian::little, "frames are little-endian");

using Cause = ChannelError::Cause;

struct Header {
  std::array<char, 4> magic;
  uint32_t text_bytes;
  uint32_t doubles;
};

constexpr std::array<char, 4> kMagic = {'G', 'F', 'Z', '1'};
constexpr uint32_t kMostTextBytes = uint32_t{1} << 26;
constexpr uint32_t kMostDoubles = uint32_t{1} << 28;
/// Up to this many bytes are copied to go in one write. They fit a core's cache.
constexpr size_t kSmall = size_t{1} << 17;

void wait_for(int socket, short event, Deadline deadline) {
  pollfd request{socket, event, 0};
  int milliseconds = -1;
  if (deadline) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(*deadline - std::chrono::steady_clock::now());
    milliseconds = static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
  }
  if (poll(&request, 1, milliseconds) == 0) throw ChannelError(Cause::kTimeout, "no reply in time");
}

/// Calls `transfer(done)` until `size` bytes have moved.
template <class Transfer>
void move_all(int socket, short event, size_t size, Deadline deadline, Transfer&& transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done);
    if (moved > 0) {
      done += moved;
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait_for(socket, event, deadline);
    } else {
      throw ChannelError(Cause::kClosed, "the channel was closed");
    }
  }
}

void receive(int socket, void* data, size_t size, Deadline deadline) {
  move_all(socket, POLLIN, size, deadline, [&](size_t done) {
    return recv(socket, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
  });
}

/// Memory is touched only as the items arrive, so a header that lies costs none.
template <class Items>
Items receive_items(int socket, size_t count, Deadline deadline) {
  Items items;
  items.reserve(count);
  for (size_t done = 0; done < count; done = items.size()) {
    items.resize(std::min(count, done + kSmall / sizeof items[0]));
    receive(socket, &items[done], (items.size() - done) * sizeof items[0], deadline);
  }
  return items;
}

/// Where the message's arrays end. An attribute named `offset` adds a place, which costs one copy.
std::set<size_t> ends_of_arrays(std::string_view text, size_t doubles) {
  constexpr std::string_view kKey = "\"offset\"";
  std::set<size_t> ends{doubles};
  for (size_t at = text.find(kKey); at != std::string_view::npos; at = text.find(kKey, at + 1)) {
    const size_t digits =
        std::min(text.find_first_not_of(": \t\r\n", at + kKey.size()), text.size());
    size_t offset = 0;
    std::from_chars(text.data() + digits, text.data() + text.size(), offset);
    ends.insert(std::min(offset, doubles));
  }
  return ends;
}

void send_bytes(int socket, std::string_view bytes, Deadline deadline) {
  move_all(socket, POLLOUT, bytes.size(), deadline, [&](size_t done) {
    return send(socket, &bytes[done], bytes.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

}  // namespace

void reuse_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
}

void send_frame(int socket, const Frame& frame, Deadline deadline) {
  const Header header{kMagic, static_cast<uint32_t>(frame.text.size()),
                      static_cast<uint32_t>(frame.blob.size())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += frame.text;
  for (const std::span<const double> part : frame.blob.parts()) {
    const std::string_view elements(reinterpret_cast<const char*>(part.data()), part.size_bytes());
    // With one write the other side wakes once.
    if (elements.size() <= kSmall) {
      bytes += elements;
    } else {
      send_bytes(socket, std::exchange(bytes, {}), deadline);
      send_bytes(socket, elements, deadline);
    }
  }
  send_bytes(socket, bytes, deadline);
}

bool wait_for_frame(int socket, std::chrono::milliseconds limit) {
  pollfd request{socket, POLLIN, 0};
  return poll(&request, 1, static_cast<int>(limit.count())) > 0;
}

Frame receive_frame(int socket, Deadline deadline, bool by_array) {
  Header header{};
  receive(socket, &header, sizeof header, deadline);
  if (header.magic != kMagic)
    throw ChannelError(Cause::kGarbage, "a frame does not start with GFZ1");
  if (header.text_bytes > kMostTextBytes || header.doubles > kMostDoubles) {
    throw ChannelError(Cause::kGarbage, "a frame is past the size limit");
  }
  Frame frame{receive_items<std::string>(socket, header.text_bytes, deadline)};
  const auto elements = [&](size_t count) {
    return receive_items<std::vector<double>>(socket, count, deadline);
  };
  if (!by_array || header.doubles * sizeof(double) <= kSmall) {
    frame.blob = Blob(elements(header.doubles));
    return frame;
  }
  for (const size_t end : ends_of_arrays(frame.text, header.doubles))
    frame.blob.append_array(elements(end - frame.blob.size()));
  return frame;
}

}  // namespace gradfuzz
