#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "harness/cli/options.h"
#include "harness/cli/unused_gpu.h"
#include "harness/plugin/plugin.h"

namespace gradfuzz::cli {
namespace {

/// A file by its absolute path, or a module by its name.
std::string preload_item(const std::string& text) {
  if (text.find('\n') != std::string::npos)
    throw UsageError("--preload: a name with a line break in it cannot be used");
  if (std::filesystem::is_regular_file(text)) return std::filesystem::absolute(text);
  if (text.ends_with(".py") || text.find('/') != std::string::npos)
    throw UsageError(fmt::format("--preload: there is no file \"{}\"", text));
  return text;
}

void load_plugin(const EngineOptions& options) {
  if (options.plugin.empty()) return;
  if (!std::filesystem::is_regular_file(options.plugin))
    throw UsageError("--plugin: there is no file " + options.plugin);
  plugin::add_ops(options.engine_choices().front());
}

}  // namespace

void EngineOptions::add_engine_flags(Flags& flags) {
  flags.text("--engine", engine,
             "The engine, or for check and kinks several, with commas; `gradfuzz engines` lists "
             "them (default native)");
  flags.repeated("--python", pythons,
                 "The interpreter for a Python engine; once for all, or once for each");
  flags.text("--worker", worker, "A worker program of your own, which speaks the worker protocol");
  flags.text("--device", device,
             "cpu, cuda, cuda:N, or any device of PyTorch's such as mps (default: CUDA where the "
             "engine has a GPU)");
  flags.repeated("--preload", preloads,
                 "A Python file or module to run before the engine starts, such as a device's "
                 "plug-in; may be repeated");
  flags.text("--fault", fault, "A planted fault to turn on in the native engine");
  flags.text("--timeout", timeout, "How long one case may take before it is a hang");
  flags.text("--memory", memory, "How much memory a worker may take: 500m, 8g (default 8g)");
  flags.text("--plugin", plugin, "A Python file that declares ops of your own");
  flags.before_run([this] { load_plugin(*this); });
}

EngineChoice EngineOptions::engine_choice() const {
  if (engine.find(',') != std::string::npos)
    throw UsageError("--engine: only `check`, `kinks` and `engines` take several engines");
  if (pythons.size() > 1) throw UsageError("--python: it is given twice for one engine");
  const std::string python = pythons.empty() ? "" : pythons[0];
  EngineChoice choice{.python = python, .worker = worker};
  if (!engine.empty() || !worker.empty()) choice.hello.engine = engine.empty() ? "custom" : engine;
  const CatalogEntry* entry = find_engine(choice.hello.engine);
  if (entry == nullptr && worker.empty()) {
    std::vector<const char*> names;
    for (const CatalogEntry& known : catalog()) names.push_back(known.name);
    throw UsageError(fmt::format("--engine: there is no engine \"{}\"; there are {}", engine,
                                 fmt::join(names, ", ")));
  }
  if (!python.empty() && (!worker.empty() || !entry->in_python())) {
    throw UsageError(
        fmt::format("--python: engine {} does not run in Python", choice.hello.engine));
  }
  if (!is_device_name(device)) {
    throw UsageError(
        fmt::format("--device: \"{}\" is not a device such as cpu, cuda, cuda:1 or mps", device));
  }
  const std::string type = device.substr(0, device.find(':'));
  if (worker.empty() && !entry->has_any_device() && device != "auto" && device != "cpu" &&
      type != "cuda") {
    std::vector<const char*> others;
    for (const CatalogEntry& known : catalog()) {
      if (known.in_python() && known.has_any_device()) others.push_back(known.name);
    }
    throw UsageError(fmt::format(
        "--device: engine {} has cpu, cuda and cuda:N, and not \"{}\"; {} and {} have every device "
        "of PyTorch's",
        entry->name, device, fmt::join(others.begin(), others.end() - 1, ", "), others.back()));
  }
  choice.hello.device = device;
  if (device == "auto") choice.on_start = report_unused_gpu;
  if (!preloads.empty() && worker.empty() && !entry->in_python())
    throw UsageError(fmt::format("--preload: engine {} does not run in Python", entry->name));
  for (const std::string& item : preloads) {
    std::string& items = choice.hello.options["preload"];
    items += (items.empty() ? "" : "\n") + preload_item(item);
  }
  if (!fault.empty()) {
    if (worker.empty() && !entry->has_faults)
      throw UsageError(fmt::format("--fault: engine {} has no planted faults", entry->name));
    choice.hello.options["fault"] = fault;
  }
  if (!timeout.empty()) choice.timeout = parse_duration("--timeout", timeout);
  if (!memory.empty()) choice.limits.bytes = parse_size("--memory", memory);
  if (!plugin.empty() && entry != nullptr && !entry->in_python())
    throw UsageError(
        fmt::format("--plugin: engine {} does not run in Python; name one that does with --engine",
                    entry->name));
  if (!plugin.empty()) choice.hello.options["plugin"] = std::filesystem::absolute(plugin);
  return choice;
}

std::vector<EngineChoice> EngineOptions::engine_choices() const {
  if (engine.find(',') == std::string::npos) return {engine_choice()};
  std::vector<EngineChoice> choices;
  size_t in_python = 0;
  std::istringstream names(engine);
  for (EngineOptions own = *this; std::getline(names >> std::ws, own.engine, ',');) {
    if (own.engine.empty() ||
        std::ranges::count(choices, own.engine,
                           [](const EngineChoice& choice) { return choice.hello.engine; }) > 0) {
      throw UsageError(fmt::format("--engine: \"{}\" must name each engine once", engine));
    }
    // Each option goes to the engines that it can be meant for.
    const CatalogEntry* entry = find_engine(own.engine);
    own.worker = entry == nullptr ? worker : "";
    own.fault = entry == nullptr || entry->has_faults ? fault : "";
    own.preloads = entry == nullptr || entry->in_python() ? preloads : std::vector<std::string>();
    own.pythons.clear();
    if (entry != nullptr && entry->in_python() && !pythons.empty())
      own.pythons = {pythons[std::min(in_python++, pythons.size() - 1)]};
    choices.push_back(own.engine_choice());
  }
  if (!worker.empty() && std::ranges::count(choices, worker, &EngineChoice::worker) == 0)
    throw UsageError("--worker: among several engines it serves one with a name of your own");
  const auto none_takes = [&](const char* option) {
    return std::ranges::none_of(
        choices, [&](const EngineChoice& choice) { return choice.hello.options.contains(option); });
  };
  if (!fault.empty() && none_takes("fault"))
    throw UsageError("--fault: none of the engines has planted faults");
  if (!preloads.empty() && none_takes("preload"))
    throw UsageError("--preload: none of the engines runs in Python");
  if (pythons.size() > std::min<size_t>(in_python, 1) && pythons.size() != in_python) {
    throw UsageError(
        fmt::format("--python: it is given {} times, and {} of the engines run in Python",
                    pythons.size(), in_python));
  }
  return choices;
}

}  // namespace gradfuzz::cli
