#include "engines/catalog.h"

#include <algorithm>
#include <fstream>

#include "engines/installation.h"
#include "engines/worker.h"

namespace gradfuzz {
namespace {

constexpr double kOwnWorkerTimeout = 20;

std::string default_interpreter(const char* framework) {
  std::string path;
  std::getline(std::ifstream(share_folder() / "interpreters" / framework) >> std::ws, path);
  return path.empty() ? "python3" : path;
}

std::vector<std::string> command_for(const EngineChoice& choice) {
  const std::string& name = choice.hello.engine;
  if (!choice.worker.empty()) return {choice.worker};
  const CatalogEntry* entry = find_engine(name);
  if (entry == nullptr) throw EngineUnavailable("there is no engine " + name);
  if (!entry->in_python()) return {program_folder() / ("gradfuzz-" + name + "-worker")};
  return {choice.python.empty() ? default_interpreter(entry->framework) : choice.python,
          share_folder() / "python" / "run_worker.py"};
}

}  // namespace

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> entries = {
      {"native", "gradfuzz's own reverse-mode engine, with planted faults", nullptr, false, true,
       3},
      {"libtorch", "PyTorch's C++ API, as linked at build time", nullptr, true, false, 20},
      {"torch", "eager PyTorch 1.13 or later", "torch", true, false, 20},
      {"torch-func", "PyTorch's function transforms", "torch", true, false, 20},
      {"torch-compile", "torch.compile with Inductor", "torch", true, false, 300},
      {"jax", "JAX, one primitive at a time", "jax", false, false, 120},
      {"jax-jit", "JAX, with program and queries compiled as one", "jax", false, false, 120},
      {"paddle", "Paddle's dynamic graph", "paddle", false, false, 20},
      {"paddle-static", "Paddle's static graph", "paddle", false, false, 20},
      {"tensorflow", "TensorFlow's tapes and accumulators", "tensorflow", false, false, 120},
      {"tinygrad", "tinygrad", "tinygrad", false, false, 300},
      {"mlx", "MLX", "mlx", false, false, 20},
  };
  return entries;
}

const CatalogEntry* find_engine(std::string_view name) {
  const auto found = std::ranges::find(catalog(), name, &CatalogEntry::name);
  return found == catalog().end() ? nullptr : &*found;
}

bool EngineChoice::is_pytorch() const {
  const CatalogEntry* entry = find_engine(hello.engine);
  return entry != nullptr && entry->is_pytorch;
}

double EngineChoice::timeout_seconds() const {
  const CatalogEntry* entry = find_engine(hello.engine);
  return timeout.value_or(entry == nullptr ? kOwnWorkerTimeout : entry->timeout);
}

std::unique_ptr<Engine> make_engine(const EngineChoice& choice) {
  return std::make_unique<Worker>(command_for(choice), choice.hello,
                                  std::chrono::duration<double>(choice.timeout_seconds()));
}

std::unique_ptr<Engine> make_libtorch_oracle() {
  return make_engine({{"libtorch", "cpu", {{"role", "oracle"}}}});
}

}  // namespace gradfuzz
