#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "engines/process/catalog.h"
#include "generators/program/policy.h"
#include "harness/triage/corpus.h"

namespace gradfuzz {

/// One rule that a worker was held to.
struct Conformance {
  enum class Result : uint8_t {
    kKept,
    kBroken,
    kSkipped,   // the worker does not declare what the rule needs
    kKnownBug,  // broken by the framework, as the corpus expects
  };

  std::string rule;
  Result result = Result::kKept;
  std::string detail;
};

std::string_view name_of(Conformance::Result result);

/// Tells what is wrong with a worker or an adapter, the most basic rules first. `rules` is a folder
/// of cases whose titles state them. Mappings are checked for the policy's ops. Gives
/// whether any of those could be judged.
bool check_conformance(const EngineChoice& choice, const Policy& policy,
                       const std::filesystem::path& rules, const Corpus& corpus,
                       const std::function<void(const Conformance&)>& report);

}  // namespace gradfuzz
