#include "engines/process/installation.h"

#include <cstdlib>

namespace gradfuzz {

std::filesystem::path program_folder() {
  // A program of the user's own that links gradfuzz lies elsewhere than the workers.
  const char* chosen = std::getenv("GRADFUZZ_PROGRAMS");
  if (chosen != nullptr && *chosen != '\0')
    return (std::filesystem::absolute(chosen) / ".").lexically_normal().parent_path();
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace gradfuzz
