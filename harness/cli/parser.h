#pragma once

namespace gradfuzz::cli {

/// The whole command. Returns its exit status.
int run(int argc, char** argv);

}  // namespace gradfuzz::cli
