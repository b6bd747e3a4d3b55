#pragma once

#include <array>
#include <mutex>
#include <string>
#include <thread>

namespace gradfuzz {

/// A pipe of which only the end is kept. A thread empties it, so that a process may print any
/// amount at any time, and neither waits nor fills the memory.
class OutputTail {
 public:
  /// Throws std::system_error.
  OutputTail();
  ~OutputTail();
  OutputTail(const OutputTail&) = delete;
  OutputTail& operator=(const OutputTail&) = delete;

  /// The descriptor to print to.
  int inlet() const { return pipe_[1]; }
  // Each covers all that was printed before the call.
  void forget();
  std::string text();

 private:
  void keep_reading();
  /// With the lock held.
  void drain();

  std::array<int, 2> pipe_{};
  int stop_ = -1;
  std::mutex mutex_;
  std::string buffer_;
  std::string tail_;
  std::thread reader_;
};

}  // namespace gradfuzz
