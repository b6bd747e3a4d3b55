#include "harness/cli/parser.h"

int main(int argc, char** argv) { return gradfuzz::cli::run(argc, argv); }
