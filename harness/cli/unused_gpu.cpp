#include "harness/cli/unused_gpu.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "engines/process/catalog.h"
#include "harness/cli/streams.h"
#include "ops/format/show.h"

namespace gradfuzz::cli {
namespace {

bool machine_has_gpu() {
  // These two are how a user hides every GPU on purpose.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || std::string_view(visible) == "-1")) return false;
  // NOLINTNEXTLINE(bugprone-command-processor): the text is fixed.
  const std::unique_ptr<FILE, int (*)(FILE*)> list(popen("nvidia-smi -L 2>/dev/null", "re"),
                                                   pclose);
  std::array<char, 8> start{};
  return list && std::fgets(start.data(), start.size(), list.get()) != nullptr &&
         std::string_view(start.data()).starts_with("GPU ");
}

}  // namespace

void report_unused_gpu(const EngineInfo& engine) {
  static std::mutex mutex;
  static std::set<std::string> reported;
  const std::scoped_lock lock(mutex);
  if (engine.device != "cpu" || !reported.insert(engine.name).second || !machine_has_gpu()) return;
  const CatalogEntry* entry = find_engine(engine.name);
  tell(fmt::format(
      "gradfuzz: this machine has a GPU, but {} runs on the CPU. {}, or pass --device cpu\n",
      printable(engine.name),
      entry != nullptr ? entry->gpu_remedy() : "Have your worker choose it for `auto`"));
}

}  // namespace gradfuzz::cli
