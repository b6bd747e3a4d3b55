#pragma once

#include <functional>
#include <memory>

#include "engines/process/process.h"
#include "engines/protocol/protocol.h"

namespace gradfuzz {

struct WorkerLimits {
  std::chrono::duration<double> timeout{20};
  /// Of resident memory. Past it a worker is killed, and between cases it is replaced well before.
  uint64_t bytes = uint64_t{8} << 30;
  /// After this many it is replaced.
  uint64_t runs = 100'000;
};

/// Called many times a second while a case is unanswered, with the seconds so far and their limit.
using OnWait = std::function<void(const Case&, double seconds, double limit)>;

/// An engine in a persistent process. It is started on first use, and again after it crashes,
/// hangs or breaks the protocol; each of those is a Reply. Use it from one thread at a time.
class Worker : public Engine {
 public:
  Worker(std::vector<std::string> command, Hello hello, WorkerLimits limits,
         std::function<void(const EngineInfo&)> on_start = {}, OnWait on_wait = {})
      : command_(std::move(command)),
        hello_(std::move(hello)),
        limits_(limits),
        on_start_(std::move(on_start)),
        on_wait_(std::move(on_wait)) {}

  const EngineInfo& info() override;
  Reply run(const Case& c) override { return exchange(c, Asking::kRun); }
  Reply run_large(const Case& c) override {
    return exchange(c,
                    info().abilities.contains(Ability::kLarge) ? Asking::kLargeRun : Asking::kRun);
  }
  Reply probe(const Case& c) override {
    return exchange(c, info().compiles ? Asking::kProbe : Asking::kRun);
  }
  Reproducer reproducer(const Case& c, const Claim& claim) override;
  Snippet snippet(const Case& c, const Claim& claim, const Sighting& sighting) override;
  void restart() override;
  void reload() override;
  std::chrono::duration<double> set_timeout(std::chrono::duration<double> limit) override;

  uint64_t age() const override { return process_ ? runs_ : 0; }
  uint64_t memory_limit() const override { return limits_.bytes; }

  /// Sends any other request of the protocol. Throws EngineUnavailable if no answer comes.
  Frame request(const Frame& frame, std::chrono::duration<double> limit);

 private:
  enum class Asking : uint8_t { kRun, kLargeRun, kProbe };

  void start();
  bool is_worn_out();
  Reply exchange(const Case& c, Asking asking);
  Frame ask(Frame request, std::chrono::duration<double> limit, const Case* c = nullptr,
            bool by_array = false);
  std::string with_output(const std::string& message) const;
  /// Ends the process, and says what went wrong with it and what it printed last.
  std::string abandon(const std::exception& error, std::chrono::duration<double> limit);

  std::vector<std::string> command_;
  Hello hello_;
  WorkerLimits limits_;
  std::function<void(const EngineInfo&)> on_start_;
  OnWait on_wait_;
  uint64_t runs_ = 0;
  /// It can forget its cases without loading its framework again.
  bool restarts_itself_ = false;
  std::chrono::steady_clock::time_point weighed_;
  std::unique_ptr<Process> process_;
  std::optional<EngineInfo> info_;
};

}  // namespace gradfuzz
