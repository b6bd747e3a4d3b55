#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/process/worker.h"

namespace gradfuzz {

struct CatalogEntry {
  const char* name;
  const char* description;
  /// For an engine in Python, the name of its environment; else null.
  const char* framework;
  bool is_pytorch;
  bool has_faults;
  /// Seconds after which a case counts as a hang.
  double timeout;
  /// Only for an engine that runs in this process.
  std::function<std::unique_ptr<Engine>(const Hello&)> make;

  bool in_python() const { return framework != nullptr; }
  /// Whether `--device` may name more than the CPU and CUDA.
  bool has_any_device() const { return (in_python() && is_pytorch) || make; }
  /// What to do if it cannot use a GPU that is there, as a sentence with no full stop.
  std::string gpu_remedy() const;
};

/// The engine that reads PyTorch's own files, and whose name stands for the framework.
inline constexpr const char* kEagerPyTorch = "torch";

/// The engines that come with gradfuzz. The first is the default.
const std::vector<CatalogEntry>& catalog();
const CatalogEntry* find_engine(std::string_view name);
/// Adds an engine that runs in this process, where nothing guards against its crash or hang. Each
/// job makes one of its own. Call it before any thread is started, with texts that live as long.
void add_engine(const char* name, const char* description,
                std::function<std::unique_ptr<Engine>(const Hello&)> make);

struct EngineChoice {
  Hello hello{catalog().front().name};
  /// For an engine in Python. If empty, the one that `./run` set up, else `python3`.
  std::string python;
  /// A worker of the user's own. With one, the engine may have any name.
  std::string worker;
  std::optional<double> timeout;
  /// Its timeout is not used.
  WorkerLimits limits;
  /// Called by each worker, once it has first said what it is.
  std::function<void(const EngineInfo&)> on_start;
  OnWait on_wait;

  bool is_pytorch() const;
  double timeout_seconds() const;
};

/// The worker starts on first use.
std::unique_ptr<Engine> make_engine(const EngineChoice& choice);
std::unique_ptr<Worker> make_worker(const EngineChoice& choice);
/// Where the LibTorch worker is not installed, as in the wheel, this is the PyTorch of the default
/// interpreter. If that cannot start either, it is an engine that has no op.
std::unique_ptr<Engine> make_libtorch_oracle();

}  // namespace gradfuzz
