#pragma once

#include <memory>

#include "engines/process.h"
#include "engines/protocol.h"

namespace gradfuzz {

/// An engine in a persistent process. It is started on first use, and again after it crashes,
/// hangs or breaks the protocol; each of those is a Reply. Use it from one thread only.
class Worker : public Engine {
 public:
  Worker(std::vector<std::string> command, Hello hello, std::chrono::duration<double> timeout)
      : command_(std::move(command)), hello_(std::move(hello)), timeout_(timeout) {}

  const EngineInfo& info() override;
  Reply run(const Case& c) override { return exchange(c, false); }
  Reply probe(const Case& c) override { return exchange(c, info().compiles); }
  Reproducer reproducer(const Case& c, const Claim& claim) override;
  void restart() override { process_.reset(); }
  std::chrono::duration<double> set_timeout(std::chrono::duration<double> limit) override;

 private:
  void start();
  Reply exchange(const Case& c, bool probing);
  Frame ask(const Frame& request, std::chrono::duration<double> limit);
  std::string with_output(const std::string& message) const;
  /// Ends the process, and says what went wrong with it and what it printed last.
  std::string abandon(const std::exception& error, std::chrono::duration<double> limit);

  std::vector<std::string> command_;
  Hello hello_;
  std::chrono::duration<double> timeout_;
  std::unique_ptr<Process> process_;
  std::optional<EngineInfo> info_;
};

}  // namespace gradfuzz
