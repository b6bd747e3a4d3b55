#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace gradfuzz {

/// A worker process, in a process group of its own, with a private channel. What it prints is
/// kept aside. It is killed with this object, or if the thread that made it ends.
class Process {
 public:
  /// Throws EngineUnavailable if the system will not start one.
  explicit Process(const std::vector<std::string>& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int channel() const { return channel_; }
  void forget_output() const;
  /// The end of what it printed.
  std::string output() const;
  /// Gives it a moment to end by itself, kills it if it does not, and says how it ended.
  std::string reap();

 private:
  int kill_and_wait();

  pid_t pid_ = -1;
  int channel_ = -1;
  int output_ = -1;
};

}  // namespace gradfuzz
