#include "engines/process/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "engines/process/installation.h"

namespace gradfuzz {
namespace {

constexpr double kOwnWorkerTimeout = 20;

std::string default_interpreter(const char* framework) {
  std::string path;
  std::getline(std::ifstream(share_folder() / "interpreters" / framework) >> std::ws, path);
  if (!path.empty()) return path;
  // The wheel's launcher names the interpreter that it is installed in.
  const char* own = std::getenv("GRADFUZZ_PYTHON");
  return own == nullptr ? "python3" : own;
}

std::filesystem::path worker_program(const std::string& engine) {
  return program_folder() / ("gradfuzz-" + engine + "-worker");
}

std::vector<std::string> command_for(const EngineChoice& choice) {
  const std::string& name = choice.hello.engine;
  if (!choice.worker.empty()) return {choice.worker};
  const CatalogEntry* entry = find_engine(name);
  if (entry == nullptr) throw EngineUnavailable("there is no engine " + name);
  if (!entry->in_python()) return {worker_program(name)};
  return {choice.python.empty() ? default_interpreter(entry->framework) : choice.python,
          share_folder() / "python" / "run_worker.py"};
}

/// An oracle that need not be there.
class IfAvailable : public Engine {
 public:
  explicit IfAvailable(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

  const EngineInfo& info() override {
    try {
      if (engine_) return engine_->info();
    } catch (const EngineUnavailable&) {
      engine_.reset();
    }
    return nothing_;
  }
  Reply run(const Case& c) override {
    if (info().ops.empty())
      return {.status = Status::kUnsupported, .message = "PyTorch is not installed"};
    return engine_->run(c);
  }
  Reply run_large(const Case& c) override {
    return info().ops.empty() ? run(c) : engine_->run_large(c);
  }
  std::chrono::duration<double> set_timeout(std::chrono::duration<double> limit) override {
    return engine_ ? engine_->set_timeout(limit) : limit;
  }
  Reproducer reproducer(const Case&, const Claim&) override {
    throw std::logic_error("an oracle was asked for a reproducer");
  }

 private:
  std::unique_ptr<Engine> engine_;
  EngineInfo nothing_;
};

/// A line of python/gradfuzz/engines/catalog.txt.
struct Row {
  const char *name, *framework, *adapter, *module, *packages, *timeout, *traits, *description;
};

CatalogEntry entry_of(const Row& row) {
  const auto has = [&](const char* trait) { return std::strstr(row.traits, trait) != nullptr; };
  const char* framework = *row.framework == '-' ? nullptr : row.framework;
  return {row.name,       row.description, framework,
          has("pytorch"), has("faults"),   std::stod(row.timeout)};
}

std::vector<CatalogEntry>& entries() {
  static std::vector<CatalogEntry> all = {
#include "catalog_rows.inc"
  };
  return all;
}

}  // namespace

std::string CatalogEntry::gpu_remedy() const {
  if (in_python()) {
    return fmt::format(
        "Name an interpreter that has a CUDA build of {} with --python (--device cuda "
        "says what is missing)",
        framework);
  }
  return is_pytorch
             ? "Build gradfuzz against a LibTorch that has CUDA"
             : "Build gradfuzz with nvcc 12 or later, cuBLAS and cuDNN 9 (--device cuda says "
               "what is missing)";
}

const std::vector<CatalogEntry>& catalog() { return entries(); }

void add_engine(const char* name, const char* description,
                std::function<std::unique_ptr<Engine>(const Hello&)> make) {
  if (find_engine(name) != nullptr)
    throw std::invalid_argument(fmt::format("there is an engine {} already", name));
  entries().push_back(
      {name, description, nullptr, false, false, kOwnWorkerTimeout, std::move(make)});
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

std::unique_ptr<Worker> make_worker(const EngineChoice& choice) {
  WorkerLimits limits = choice.limits;
  limits.timeout = std::chrono::duration<double>(choice.timeout_seconds());
  return std::make_unique<Worker>(command_for(choice), choice.hello, limits, choice.on_start,
                                  choice.on_wait);
}

std::unique_ptr<Engine> make_engine(const EngineChoice& choice) {
  const CatalogEntry* entry = find_engine(choice.hello.engine);
  if (entry != nullptr && entry->make && choice.worker.empty()) return entry->make(choice.hello);
  return make_worker(choice);
}

std::unique_ptr<Engine> make_libtorch_oracle() {
  if (!std::filesystem::exists(worker_program("libtorch")))
    return std::make_unique<IfAvailable>(make_engine({{kEagerPyTorch, "cpu"}}));
  return make_engine({{"libtorch", "cpu", {{"role", "oracle"}}}});
}

}  // namespace gradfuzz
