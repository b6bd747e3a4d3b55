#include "engines/libtorch/dialect.h"

#include <fmt/format.h>

#include <array>

#include "engines/libtorch/calls.h"

namespace gradfuzz::libtorch {
namespace {

constexpr std::string_view kHelpers =
#include "helpers_text.inc"
    ;

constexpr std::string_view kHowToBuild =
    R"(With T set to an unpacked LibTorch, a conda prefix that has one, or site-packages/torch:
  g++ -std=c++20 repro.cpp -o repro -I$T/include -L$T/lib -Wl,-rpath,$T/lib {}-ltorch_cpu -lc10
  ./repro)";

constexpr std::string_view kPreamble = R"(#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

using at::Tensor;)";

constexpr std::array kTypeNames = {"at::kDouble",        "at::kFloat",       "at::kHalf",
                                   "at::kBFloat16",      "at::kBool",        "at::kLong",
                                   "at::kComplexDouble", "at::kComplexFloat"};

}  // namespace

CppDialect dialect(const EngineInfo& info) {
  const bool on_gpu = info.device != "cpu";
  return {
      .engine = fmt::format("LibTorch {}, {}", info.version, info.device),
      .how_to_build = fmt::format(kHowToBuild, on_gpu ? "-Wl,--no-as-needed -ltorch_cuda " : ""),
      .preamble = std::string(kPreamble),
      .set_up = on_gpu ? "make_cuda_repeatable();" : "at::set_num_threads(1);",
      .helpers = kHelpers,
      .dtype =
          [on_gpu, device = info.device](DType dtype) {
            const std::string type = kTypeNames.at(static_cast<size_t>(dtype));
            return on_gpu ? fmt::format("at::device(\"{}\").dtype({})", device, type) : type;
          },
      .call = [](const Statement& call) { return std::string(row_for(call).text); },
      .gives_list = [](const Statement& call) { return row_for(call).gives_list; },
  };
}

}  // namespace gradfuzz::libtorch
