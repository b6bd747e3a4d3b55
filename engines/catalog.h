#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/protocol.h"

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

  bool in_python() const { return framework != nullptr; }
};

/// The engines that come with gradfuzz. The first is the default.
const std::vector<CatalogEntry>& catalog();
const CatalogEntry* find_engine(std::string_view name);

struct EngineChoice {
  Hello hello{catalog().front().name};
  /// For an engine in Python. If empty, the one that `./run` set up, else `python3`.
  std::string python;
  /// A worker of the user's own. With one, the engine may have any name.
  std::string worker;
  std::optional<double> timeout;

  bool is_pytorch() const;
  double timeout_seconds() const;
};

/// The worker starts on first use.
std::unique_ptr<Engine> make_engine(const EngineChoice& choice);
std::unique_ptr<Engine> make_libtorch_oracle();

}  // namespace gradfuzz
