#pragma once

#include <vector>

#include "harness/store/store.h"

namespace gradfuzz {

/// Opens a store and reads all that a merge takes from it, so that damage is found before any of it
/// has reached the target. Throws if there is any.
Store sound_store(const std::filesystem::path& folder);

/// Adds all that the sources hold. Each row is merged by a rule that picks the same one from any
/// set, so neither order nor repetition matters, and a merge that was cut short can be run again.
void merge_stores(const std::vector<Store>& sources, const Store& target);

}  // namespace gradfuzz
