#include "engines/process/output_tail.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace gradfuzz {
namespace {

constexpr size_t kKeptBytes = 2000;

}  // namespace

OutputTail::OutputTail() : stop_(eventfd(0, EFD_CLOEXEC)) {
  if (stop_ < 0 || pipe2(pipe_.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe for a worker");
  fcntl(pipe_[0], F_SETFL, O_NONBLOCK);
  // One read then takes all that the pipe holds.
  buffer_.resize(fcntl(pipe_[0], F_GETPIPE_SZ));
  reader_ = std::thread(&OutputTail::keep_reading, this);
}

OutputTail::~OutputTail() {
  // The end of the pipe may never come, as a worker's child can leave its group and live on.
  eventfd_write(stop_, 1);
  reader_.join();
  for (const int descriptor : {pipe_[0], pipe_[1], stop_}) close(descriptor);
}

void OutputTail::keep_reading() {
  std::array<pollfd, 2> watched{{{pipe_[0], POLLIN, 0}, {stop_, POLLIN, 0}}};
  while (watched[1].revents == 0) {
    poll(watched.data(), watched.size(), -1);
    const std::scoped_lock lock(mutex_);
    drain();
  }
}

void OutputTail::drain() {
  const ssize_t size = read(pipe_[0], buffer_.data(), buffer_.size());
  tail_.append(buffer_, 0, std::max<ssize_t>(size, 0));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kKeptBytes));
}

void OutputTail::forget() {
  const std::scoped_lock lock(mutex_);
  drain();
  tail_.clear();
}

std::string OutputTail::text() {
  const std::scoped_lock lock(mutex_);
  drain();
  return tail_.substr(0, tail_.find_last_not_of('\n') + 1);
}

}  // namespace gradfuzz
