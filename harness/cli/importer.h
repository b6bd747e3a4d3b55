#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engines/process/worker.h"

namespace gradfuzz {

struct ImportRequest {
  /// What `torch.export.save` wrote.
  std::filesystem::path program;
  /// Files of arrays that replace the program's own, if not empty.
  std::filesystem::path inputs;
  std::filesystem::path weights;
  /// Also asks for the gradient of half the squared norm of the inputs' gradient.
  bool penalty = false;
};

struct Imported {
  Case model;
  /// What was made a constant, or left as the program had it.
  std::vector<std::string> notes;
};

/// The worker must be PyTorch's. Throws InvalidCase, with all the ops that are lacking if any are.
Imported import_program(const ImportRequest& request, Worker& worker);

/// Writes the case, and its tensors to a file beside it, whose path it returns.
std::filesystem::path save_model(Case model, const std::filesystem::path& file);

}  // namespace gradfuzz
