// crash with index_reduce: the worker was killed by signal 11 (Segmentation fault). It printed:
// Found by gradfuzz on LibTorch 2.14.1, cpu.
// Exits 1 while the bug is there, and 0 once it is fixed.
//
// With T set to an unpacked LibTorch, a conda prefix that has one, or site-packages/torch:
//   g++ -std=c++20 repro.cpp -o repro -I$T/include -L$T/lib -Wl,-rpath,$T/lib -ltorch_cpu -lc10
//   ./repro

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <csignal>
#include <cstring>
#include <exception>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Values = std::vector<double>;

inline Tensor make_tensor(Values values, at::IntArrayRef shape, at::TensorOptions type) {
  return at::empty(shape, type).copy_(at::from_blob(values.data(), shape, at::kDouble));
}

inline Values elements(const Tensor& x) {
  if (!x.defined()) return {};
  Values values(x.numel());
  at::from_blob(values.data(), x.sizes(), at::kDouble).copy_(x.detach());
  return values;
}

// Runs `work` in a child process, so that a crash or a hang can be reported.
bool survives(void (*work)(), unsigned seconds) {
  const int finished = 42;
  if (fork() == 0) {
    alarm(seconds);
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "raised: %s\n", error.what());
      _exit(1);
    }
    _exit(finished);
  }
  int status = 0;
  wait(&status);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status) == finished;
  std::puts(WTERMSIG(status) == SIGALRM ? "ran out of time" : strsignal(WTERMSIG(status)));
  return false;
}

Tensor program(Tensor x0, Tensor x1, Tensor x2) {
  Tensor v0 = x0.index_reduce(1, x1, x2, "prod", true);
  return v0;
}

Tensor compute() {
  Tensor x0 = make_tensor({1.0}, {1, 1}, at::kBFloat16);
  Tensor x1 = make_tensor({0.0, 0.0}, {2}, at::kLong);
  Tensor x2 = make_tensor({1.0, 1.0}, {1, 2}, at::kBFloat16);
  Tensor v0 = program(x0, x1, x2);
  return v0;
}

bool is_right() {
  elements(compute());
  return true;
}

int main() {
  at::set_num_threads(1);
  bool passed = false;
  try {
    passed = survives([] { is_right(); }, /*seconds=*/20);
  } catch (const std::exception& error) {
    std::printf("raised: %s\n", error.what());
    passed = false;
  }
  std::puts(passed ? "The bug is gone." : "The bug is there.");
  return passed ? 0 : 1;
}
