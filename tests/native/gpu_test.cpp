// The suite Gpu needs a GPU, and is skipped without one. The suite Cudnn needs only the library.
#include "tests/native/spy.h"

#ifdef GRADFUZZ_WITH_CUDA
#include "engines/native/cuda/vendor.h"
#endif

namespace gradfuzz::native {
namespace {

struct Program {
  const char* name;
  Dims shape;
  Tensor (*run)(const Tensor&);
};

using X = const Tensor&;

Tensor like(X x, const Dims& shape) {
  return reshape(slice(flatten(x), 0, 0, shape.product()), shape);
}

/// Hides the first half of a last axis of size 4.
Tensor masked(X x) {
  const double hidden = -HUGE_VAL;
  return x + Tensor::from(x.dtype(), {4}, {hidden, hidden, 0.0, 0.0});
}

/// Whole numbers, many of them equal, with a slope of 1.
Tensor tied(X x) { return x - x.detach() + floor(x.detach()); }

const std::vector<Program>& own_kernels() {
  static const std::vector<Program> kAll{
      {"elementwise",
       {3, 67},
       [](X x) { return sinc(x) * tanh(transpose(transpose(x))) + erf(x); }},
      {"reductions", {3, 67}, [](X x) { return logsumexp(x, {1}, true) * amax(x, {0}, true); }},
      {"scans", {67, 3}, [](X x) { return cumprod(x, 1) + logcumsumexp(x, 1) + cummax(x, 0); }},
      {"indexing", {5, 67}, [](X x) { return square(unfold(roll(x, 2, 1), 1, 3, 1)); }},
      {"empty", {0, 3}, [](X x) { return matmul(transpose(softmax(x, 1)), x); }},
  };
  return kAll;
}

const std::vector<Program>& library_calls() {
  static const std::vector<Program> kAll{
      {"matmul", {2, 3, 4}, [](X x) { return matmul(x, transpose(x)); }},
      {"conv1d",
       {2, 4, 7},
       [](X x) { return convolution(x, like(x, {6, 2, 3}), {}, {{2}, {1}, {2}}, 2); }},
      {"conv2d",
       {2, 2, 5, 4},
       [](X x) { return convolution(x, like(x, {3, 2, 2, 3}), {}, {{1, 2}, {1, 0}}, 1); }},
      {"max_pool", {2, 2, 5, 4}, [](X x) { return square(max_pool(x, {3, 2}, {{2, 1}, {1, 0}})); }},
      {"tied max_pool",
       {1, 2, 5, 4},
       [](X x) { return square(max_pool(tied(x), {3, 2}, {{1, 1}, {1, 0}})); }},
      {"masked max_pool", {1, 2, 4}, [](X x) { return max_pool(masked(x), {2}, {{1}, {1}}); }},
      {"avg_pool", {2, 2, 5, 4}, [](X x) { return avg_pool(x, {3, 2}, {{2, 1}, {1, 1}}, true); }},
      {"avg_pool of pixels", {2, 2, 5}, [](X x) { return avg_pool(x, {3}, {{2}, {1}}, false); }},
      {"softmax", {2, 3, 4}, [](X x) { return softmax(x, 1) + log_softmax(x, 2); }},
      {"masked softmax", {3, 4}, [](X x) { return softmax(masked(x), 1); }},
      {"masked log_softmax", {3, 4}, [](X x) { return log_softmax(masked(x), 1); }},
      {"batch_norm",
       {2, 3, 4},
       [](X x) { return batch_norm(x, {}, {}, like(x, {3}), like(x, {3}), 0.25); }},
      {"inference",
       {2, 3, 4},
       [](X x) {
         return batch_norm(x, sample({3}, x.dtype()), abs(sample({3}, x.dtype())), {}, {}, 0.25);
       }},
  };
  return kAll;
}

/// The value, the gradient by the fused and by the recorded rules, and a second derivative.
std::vector<Values> results(const Program& program, DType dtype) {
  const Tensor x = sample(program.shape, dtype).require_grad();
  const Tensor y = program.run(x);
  const Tensor cotangent = sample(y.shape(), dtype);
  const Tensor fused = grad({y}, {cotangent}, {x}, {.keep_graph = true})[0];
  const Tensor recorded = grad({y}, {cotangent}, {x}, {.create_graph = true})[0];
  return {y.values(), fused.values(), recorded.values(), slope(square(recorded), x).values()};
}

constexpr std::pair<DType, double> kTolerances[] = {
    {DType::kF64, 1e-11}, {DType::kF32, 2e-5}, {DType::kF16, 3e-2}, {DType::kBF16, 2e-1}};

void expect_matches_cpu(const std::shared_ptr<Runtime>& other, const Program& program) {
  for (const auto& [dtype, tolerance] : kTolerances) {
    const std::vector<Values> wanted = results(program, dtype);
    const Using scope(other);
    const std::vector<Values> got = results(program, dtype);
    const std::vector<Values> again = results(program, dtype);
    for (size_t i = 0; i < wanted.size(); ++i) {
      SCOPED_TRACE(joined({program.name, ", type ", static_cast<int64_t>(dtype), ", result ",
                           static_cast<int64_t>(i)}));
      EXPECT_TRUE(close(got[i], wanted[i], tolerance));
      EXPECT_TRUE(close(again[i], got[i], 0));
    }
  }
}

TEST(CpuGrid, RunsTheProgramsOfTheGpuTestsShuffled) {
  const auto shuffled = make_runtime({.grid_order = GridOrder::kShuffled});
  for (const Program& program : own_kernels()) expect_matches_cpu(shuffled, program);
  for (const Program& program : library_calls()) expect_matches_cpu(shuffled, program);
}

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    const GpuSurvey gpus = survey_gpus();
    if (gpus.count == 0) GTEST_SKIP() << "no GPU: " << gpus.why_none;
    gpu_ = make_runtime({.device = "cuda"});
  }

  std::shared_ptr<Runtime> gpu_;
};

TEST_F(Gpu, OwnKernelsMatchTheCpu) {
  for (const Program& program : own_kernels()) expect_matches_cpu(gpu_, program);
}

TEST_F(Gpu, LibrariesAreCalledAndMatchTheCpu) {
  for (const Program& program : library_calls()) {
    const int64_t before = gpu_->backend->library_launches();
    expect_matches_cpu(gpu_, program);
    EXPECT_GT(gpu_->backend->library_launches(), before) << program.name;
  }
}

/// In a process of its own, and left out under compute-sanitizer, as the bad write is the point.
using GpuDeathTest = Gpu;

TEST_F(GpuDeathTest, AWildWriteIsSticky) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto write_wildly = [this] {
    const Using scope(gpu_);
    const Tensor x = sample({1});
    try {
      gpu_->backend->launch(MapKernel{.fn = Fn::kConstant});
      x.values();
    } catch (const DeviceError& error) {
      std::_Exit(error.sticky() ? 0 : 1);
    }
  };
  EXPECT_EXIT(write_wildly(), testing::ExitedWithCode(0), "");
}

#ifdef GRADFUZZ_WITH_CUDA

TEST(Cudnn, BothLibrariesHaveEveryFunctionThatWeCall) {
  EXPECT_NE(cublas_api().gemm, nullptr);
  EXPECT_EQ(cudnn_api().get_version() / 10000, CUDNN_MAJOR);
}

// Setting a descriptor throws if cuDNN rejects it, or computes another result shape than ours.
TEST(Cudnn, AcceptsEveryPlannedWindow) {
  const CudnnDescriptors descriptors;
  int described = 0;
  auto spying = std::make_shared<Runtime>();
  spying->backend = std::make_shared<Spy>([&](const Kernel& kernel) {
    if (const auto* conv = std::get_if<ConvKernel>(&kernel); conv != nullptr && plan_for(*conv)) {
      descriptors.describe(conv->image.dtype, *plan_for(*conv));
      ++described;
    }
    if (const auto* pool = std::get_if<PoolKernel>(&kernel); pool != nullptr && plan_for(*pool)) {
      descriptors.describe(pool->image.dtype, pool->pooling.mode, *plan_for(*pool));
      // The gradient of a maximum over this window would have the same plan.
      descriptors.describe(pool->image.dtype, PoolMode::kMax, *plan_for(*pool));
      ++described;
    }
  });
  const Using scope(spying);
  for (const auto& [dtype, tolerance] : kTolerances) {
    const Tensor x = sample({2, 4, 5, 6}, dtype);
    for (int64_t k = 0; k < 72; ++k) {
      const int64_t taps = 1 + k % 3;
      Sliding sliding{{1 + k / 3 % 3, 2}, {k / 9 % 2 * (taps / 2), 1}, {1 + k / 18 % 2, 1}};
      convolution(x, sample({6, 2, taps, 2}, dtype), {}, sliding, 2);
      sliding.ceil_mode = k >= 36;
      avg_pool(x, {taps, 2}, sliding, k % 2 == 0);
    }
    if (dtype != DType::kBF16) descriptors.describe_norm(dtype, {2, 4, 30, 1});
  }
  EXPECT_GT(described, 4 * 72);
}

#endif

}  // namespace
}  // namespace gradfuzz::native
