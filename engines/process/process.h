#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "engines/process/output_tail.h"

namespace gradfuzz {

/// A worker process, in a process group of its own, with a private channel. What it prints is
/// kept aside. Its group is killed with this object, or when this process ends in any way.
class Process {
 public:
  /// Throws EngineUnavailable if the system will not start one.
  explicit Process(const std::vector<std::string>& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int channel() const { return channel_; }
  void forget_output() { output_.forget(); }
  /// The end of what it printed.
  std::string output() { return output_.text(); }
  /// The resident bytes of it and its descendants.
  uint64_t memory() const;
  /// Gives it a moment to end by itself, kills it if it does not, and says how it ended.
  std::string reap();

 private:
  int kill_and_wait();

  pid_t pid_ = -1;
  int channel_ = -1;
  OutputTail output_;
  int lifeline_ = -1;
};

}  // namespace gradfuzz
