#include "engines/installation.h"

namespace gradfuzz {

std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace gradfuzz
