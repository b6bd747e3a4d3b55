#pragma once

#include <cstdlib>

// IWYU pragma: begin_exports
#include "engines/process/catalog.h"
#include "engines/protocol/eager.h"
#include "harness/cli/parser.h"
#include "ops/format/show.h"
#include "ops/table/families/families.h"
// IWYU pragma: end_exports

/// For a program that is gradfuzz with ops and engines of its own: call `add_op` and `add_engine`,
/// and then `run`. docs/reference/api.md has an example.
namespace gradfuzz {

/// The whole command, with the workers and the corpus of the installation that was linked.
/// Returns its exit status.
inline int run(int argc, char** argv) {
#ifdef GRADFUZZ_PROGRAMS
  setenv("GRADFUZZ_PROGRAMS", GRADFUZZ_PROGRAMS, /*overwrite=*/0);
#endif
  return cli::run(argc, argv);
}

}  // namespace gradfuzz
