// Long arrays on their way through a channel.
#include "engines/protocol/channel.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <numeric>
#include <thread>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

constexpr int64_t kLong = 50'000;

std::vector<double> counting(int64_t first, int64_t count) {
  std::vector<double> numbers(count);
  std::iota(numbers.begin(), numbers.end(), static_cast<double>(first));
  return numbers;
}

/// Of a long, a short and another long array, in which each element is its offset.
Blob received(const std::string& text, bool by_array) {
  const std::array arrays = {counting(0, kLong), counting(kLong, 3), counting(kLong + 3, kLong)};
  Frame frame{text, Blob::borrowing()};
  for (const std::vector<double>& array : arrays) frame.blob.append(array);
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  std::thread sender([&] { send_frame(ends[0], frame); });
  Frame arrived = receive_frame(ends[1], std::nullopt, by_array);
  sender.join();
  for (const int end : ends) close(end);
  EXPECT_EQ(arrived.text, text);
  return std::move(arrived.blob);
}

TEST(Channel, ArraysArriveWholeWhateverElseIsCalledAnOffset) {
  for (const char* attribute : {"0", "7", "-1", "99999999999", "\"text\""}) {
    Blob blob =
        received(std::string(R"([{"offset":0},{"offset": 50000},{"offset":50003},{"offset":)") +
                     attribute + "}]",
                 true);
    EXPECT_EQ(blob.take(kLong + 3, kLong), counting(kLong + 3, kLong));
    EXPECT_EQ(blob.take(0, kLong), counting(0, kLong));
    EXPECT_EQ(blob.take(kLong, 3), counting(kLong, 3));
    EXPECT_THROW(blob.take(kLong + 4, kLong), InvalidCase);
  }
}

TEST(Channel, ArraysMayOverlapUnlessTheyAreReceivedOneByOne) {
  const std::string text = R"([{"offset":0},{"offset":50000}])";
  Blob shared = received(text, false);
  EXPECT_EQ(shared.take(0, kLong), shared.take(0, kLong));
  Blob apart = received(text, true);
  EXPECT_EQ(apart.take(0, kLong), counting(0, kLong));
  EXPECT_THROW(apart.take(0, kLong), InvalidCase);
  EXPECT_THROW(apart.take(5, kLong), InvalidCase);
}

}  // namespace
}  // namespace gradfuzz
