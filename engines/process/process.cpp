#include "engines/process/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "engines/protocol/channel.h"
#include "engines/protocol/engine.h"

namespace gradfuzz {
namespace {

constexpr int kPastShellDescriptors = 20;

[[noreturn]] void fail(const char* what) {
  throw EngineUnavailable(
      fmt::format("cannot {}: {}", what, std::generic_category().message(errno)));
}

/// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become_worker(char* const* arguments, int channel, int output, int lifeline) {
  // With a group of its own, Ctrl-C reaches the harness only, and is not taken for a crash.
  setpgid(0, 0);
  // Only the harness holds the other end of this pipe. Once that closes, however it comes about,
  // the kernel kills the whole group, and so also a hung worker behind a wrapper script.
  fcntl(lifeline, F_SETOWN, -getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
  fcntl(lifeline, F_DUPFD, kPastShellDescriptors);
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(channel, kWorkerChannel);
  fcntl(kWorkerChannel, F_SETFD, 0);
  execvp(arguments[0], arguments);
  const char* cause = errno == ENOENT ? ": no such program\n" : ": cannot be executed\n";
  for (const char* part : {static_cast<const char*>(arguments[0]), cause}) {
    if (write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
  }
  _exit(127);
}

uint64_t resident_bytes(pid_t pid) {
  const std::filesystem::path folder = fmt::format("/proc/{}", pid);
  uint64_t pages = 0;
  std::ifstream(folder / "statm") >> pages >> pages;
  uint64_t bytes = pages * sysconf(_SC_PAGESIZE);
  std::ifstream children(folder / "task" / std::to_string(pid) / "children");
  for (pid_t child = 0; children >> child;) bytes += resident_bytes(child);
  return bytes;
}

}  // namespace

Process::Process(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail("make a channel");
  std::array<int, 2> lifeline{};
  if (pipe2(lifeline.data(), O_CLOEXEC) != 0) fail("make a pipe");
  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  pid_ = fork();
  if (pid_ == 0) become_worker(arguments.data(), ends[1], output_.inlet(), lifeline[0]);
  close(ends[1]);
  close(lifeline[0]);
  lifeline_ = lifeline[1];
  channel_ = ends[0];
  if (pid_ < 0) fail("start a worker");
}

Process::~Process() {
  close(channel_);
  if (pid_ > 0) kill_and_wait();
  close(lifeline_);
}

uint64_t Process::memory() const { return resident_bytes(pid_); }

int Process::kill_and_wait() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return status;
}

std::string Process::reap() {
  siginfo_t ended{};
  for (int tries = 0; tries < 2000; ++tries) {
    if (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const int status = kill_and_wait();
  if (ended.si_pid == 0) return "closed its channel";
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace gradfuzz
