// Prints the processor seconds that one straight-line program takes to generate, with its values
// and queries. The arguments are how many programs, and how many ops each has.
#include <cstdio>
#include <ctime>
#include <string>

#include "generators/program/generate.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int programs = std::stoi(argv[1]);
  gradfuzz::Policy policy;
  policy.statements = std::stoi(argv[2]);
  const std::clock_t start = std::clock();
  for (int number = 0; number < programs; ++number) gradfuzz::generate(policy, 1, number);
  std::printf("%g\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / programs);
}
