#include "engines/protocol/channel.h"
#include "harness/cli/parser.h"

int main(int argc, char** argv) {
  gradfuzz::reuse_freed_memory();
  return gradfuzz::cli::run(argc, argv);
}
