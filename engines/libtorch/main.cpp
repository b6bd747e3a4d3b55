// The worker that is both the engine `libtorch` and the LibTorch oracle.
#include <fmt/format.h>
#include <torch/cuda.h>
#include <torch/version.h>

#include <cstdlib>
#include <ctime>
#include <memory>

#include "engines/libtorch/dialect.h"
#include "engines/libtorch/reference_backend.h"
#include "engines/libtorch/saved_rounding.h"
#include "engines/protocol/serve.h"
#include "ops/format/read_file.h"
#include "ops/ir/limits.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz::libtorch {
namespace {

at::Device choose_device(const std::string& wanted) {
  if (wanted == "cpu") return at::kCPU;
  const auto gpus = static_cast<uint8_t>(torch::cuda::device_count());
  if (wanted == "auto" && gpus == 0) return at::kCPU;
  for (int index = 0; index < gpus; ++index) {
    const std::string name = fmt::format("cuda:{}", index);
    if (wanted == "auto" || wanted == "cuda" || wanted == name) return {name};
  }
  if (wanted != "cuda" && !wanted.starts_with("cuda:")) {
    throw EngineUnavailable(fmt::format("the device must be cpu, cuda or cuda:N, not {}", wanted));
  }
  throw EngineUnavailable(fmt::format("there is no device {}: {}", wanted,
                                      at::detail::getCUDAHooks().isBuilt()
                                          ? fmt::format("LibTorch sees {} GPUs", gpus)
                                          : "the worker was built on a LibTorch without CUDA"));
}

/// Makes runs repeatable, and says how. On the CPU, one thread is all that takes.
std::map<std::string, std::string> apply_settings(at::Device device) {
  at::set_num_threads(1);
  if (device.is_cpu()) return {{"threads", "1"}, {"tf32", "off"}};
  // cuBLAS is deterministic only with a fixed workspace, which it reads when it is first used.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  make_cuda_repeatable();
  return {{"threads", "1"},
          {"tf32", "off"},
          {"cudnn_benchmark", "off"},
          {"deterministic_algorithms", "where there is one"}};
}

/// The first calls on a GPU make its context and load cuBLAS, cuDNN and cuSOLVER, which takes
/// longer than a case may. One that fails here fails in a case too, where it is reported.
void warm_up(at::Device device) {
  for (const char* name : {"matmul", "conv2d", "inv"}) {
    Case c;
    const Op& op = op_named(name);
    const Array one = Array::filled(DType::kF32, {1, 1, 1, 1}, 1);
    ValueIds operands;
    for (const OperandSpec& spec : op.operands)
      operands.push_back(spec.optional ? kAbsent : add_input(c, one, true));
    c.outputs = {c.fresh('v')};
    c.statements.push_back(Statement::call(op, operands, c.outputs));
    c.queries.push_back({.of = c.outputs,
                         .wrt = {operands[0]},
                         .seeds = {add_direction(c, one)},
                         .results = {c.fresh('g')}});
    Backend backend(device);
    run_eagerly(backend, c);
  }
}

/// Dual tensors have only one level.
bool nests_forward_mode(Mode mode) {
  return std::ranges::count(passes_of(mode), Mode::kForward) > 1;
}

class LibTorchEngine : public Engine {
 public:
  explicit LibTorchEngine(const Hello& hello)
      : device_(choose_device(hello.device)),
        info_{.name = "libtorch",
              .version = fmt::format("{}.{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR,
                                     TORCH_VERSION_PATCH),
              .device = device_.str(),
              .dtypes = {kFloatingTypes.begin(), kFloatingTypes.end()},
              .settings = apply_settings(device_)} {
    for (const auto& [name, value] : hello.options) {
      if (name != "role" || value != "oracle")
        throw WrongOption("engine libtorch has no option " + name);
      take_detours();
      is_oracle_ = true;
    }
    for (const Row& row : rows()) (row.in_place ? info_.in_place_ops : info_.ops).emplace(row.op);
    info_.declare_eager();
    for (int number = 0; number < kModeCount; ++number) {
      const auto mode = static_cast<Mode>(number);
      if (!nests_forward_mode(mode)) info_.modes.insert(mode);
    }
    info_.abilities.insert({Ability::kLayouts, Ability::kPromotion});
    if (is_oracle_) info_.abilities.insert(Ability::kVmap);
    if (device_.is_cpu()) info_.abilities.insert(Ability::kThreads);
    if (!device_.is_cpu()) warm_up(device_);
  }

  const EngineInfo& info() override { return info_; }

  Reply run(const Case& c) override {
    for (const Query& query : c.queries) {
      if (!nests_forward_mode(mode_of(c, query))) continue;
      return {.status = Status::kUnsupported, .message = "forward mode cannot be nested"};
    }
    if (std::exchange(threads_, c.threads) != c.threads) use_threads(c.threads);
    Backend backend(device_);
    return run_eagerly(backend, c);
  }

  /// As the oracle, it runs a large case on a GPU if there is one.
  Reply run_large(const Case& c) override {
    if (!is_oracle_) return run(c);
    if (!large_device_) apply_settings(large_device_.emplace(choose_device("auto")));
    // Only a run that imitates rounding casts to a narrow type.
    const std::set<DType> types = types_of(c);
    const SavedRounding rounding(types.empty() ? DType::kF64
                                               : real_type(std::ranges::max(types, {}, real_type)));
    ReferenceBackend backend(*large_device_);
    Reply reply = run_eagerly(backend, c);
    const auto is_answered = [](const QueryReply& query) { return query.status == Status::kOk; };
    if (std::ranges::all_of(reply.queries, is_answered) ||
        std::ranges::all_of(c.queries, &Query::is_reverse))
      return reply;
    ReverseOnlyBackend reverse_only(*large_device_);
    Reply again = run_eagerly(reverse_only, c);
    // A second reverse pass has bugs of its own, so it gives only the answers that are missing.
    if (again.queries.size() < reply.queries.size()) return reply;
    std::move(reply.queries.begin(), reply.queries.end() - 1, again.queries.begin());
    return again;
  }

  Reproducer reproducer(const Case& c, const Claim& claim) override {
    return cpp_reproducer(c, claim, dialect(info_));
  }

 private:
  at::Device device_;
  bool is_oracle_ = false;
  std::optional<at::Device> large_device_;
  int threads_ = 1;
  EngineInfo info_;
};

/// The seconds that the engine alone takes for a case: the limit to a campaign's speed.
double bare_seconds(const std::string& device, std::span<char*> files) {
  LibTorchEngine engine({"libtorch", device});
  std::vector<Case> cases;
  for (const char* file : files)
    cases.push_back(written_out(case_from_text(read_file(file, limits::kFileBytes))));
  // The first call of each op loads code.
  for (const Case& c : cases) engine.run(c);
  const std::clock_t start = std::clock();
  for (const Case& c : cases) engine.run(c);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC /
         static_cast<double>(cases.size());
}

}  // namespace
}  // namespace gradfuzz::libtorch

int main(int argc, char** argv) {
  // Other workers need the cores that idle threads would spin on.
  setenv("OMP_WAIT_POLICY", "PASSIVE", /*replace=*/0);
  if (argc > 3 && std::string_view(argv[1]) == "--time") {
    fmt::print("{}\n", gradfuzz::libtorch::bare_seconds(argv[2], {argv + 3, argv + argc}));
    return 0;
  }
  return gradfuzz::serve([](const gradfuzz::Hello& hello) {
    return std::make_unique<gradfuzz::libtorch::LibTorchEngine>(hello);
  });
}
