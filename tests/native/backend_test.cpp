// All that comes before a call to the GPU.
#include <set>

#include "engines/native/backend/memory_pool.h"
#include "engines/native/backend/plans.h"
#include "ops/ir/array.h"
#include "tests/native/spy.h"

namespace gradfuzz::native {
namespace {

template <int kFraction>
void expect_rounds_like(gradfuzz::DType dtype) {
  using Format = Narrow<kFraction>;
  for (int bits = 0; bits < Format::kInfinity; ++bits) {
    const double value = Format::decode(bits);
    ASSERT_EQ(Format::encode(value), bits);
    ASSERT_EQ(Format::encode(-value), bits | 0x8000);
    const double tie =
        value + (bits == 0 ? Format::decode(1) : value - Format::decode(bits - 1)) / 2;
    for (const double near : {tie, std::nextafter(tie, 0), std::nextafter(tie, INFINITY)}) {
      ASSERT_EQ(Format::decode(Format::encode(near)), round_to(dtype, near)) << near;
    }
  }
  EXPECT_TRUE(std::isnan(Format::decode(Format::encode(NAN))));
}

TEST(NarrowTypes, EveryValueAndTieRoundsToNearestEven) {
  EXPECT_EQ(Narrow<10>::encode(1), 0x3c00);
  EXPECT_EQ(Narrow<7>::encode(1), 0x3f80);
  expect_rounds_like<10>(gradfuzz::DType::kF16);
  expect_rounds_like<7>(gradfuzz::DType::kBF16);
}

TEST(NarrowTypes, SumsDoNotAccumulateInThem) {
  EXPECT_EQ(sum(Tensor::full(DType::kF16, {4096}, 1)).values(), Values{4096});
}

TEST(WarmUp, LaunchesEveryKindOfKernel) {
  std::set<size_t> kinds;
  auto spying = std::make_shared<Runtime>();
  spying->backend =
      std::make_shared<Spy>([&](const Kernel& kernel) { kinds.insert(kernel.index()); });
  const std::shared_ptr<Runtime> before = activate(spying);
  warm_up();
  activate(before);
  EXPECT_EQ(kinds.size(), std::variant_size_v<Kernel>);
}

TEST(CpuGrid, ShufflingExposesAKernelThatLeansOnOrder) {
  const auto racy_shift = [](GridOrder order) {
    const Using scope(Options{.grid_order = order});
    const Tensor x = sample({100});
    MapKernel kernel{
        .shape = {99}, .out = x.strided(), .in = {slice(x, 0, 1, 100).strided()}, .arity = 1};
    runtime().backend->launch(kernel);
    return x.values();
  };
  EXPECT_NE(racy_shift(GridOrder::kShuffled), racy_shift(GridOrder::kAscending));
}

TEST(Devices, BadOnesAreExplained) {
  EXPECT_EQ(message_of([] { make_backend("cuda:1x"); }),
            "unknown device 'cuda:1x'; use auto, cpu, cuda or cuda:N");
  EXPECT_TRUE(
      message_of([] { make_backend("cuda:99"); }).starts_with("device cuda:99 was asked for, but"));
  EXPECT_EQ(make_backend("auto")->device(), survey_gpus().count == 0 ? "cpu" : "cuda:0");
}

TEST(MemoryPool, ReusesBySizeClassAndGivesAllBack) {
  std::vector<size_t> obtained;
  int given_back = 0;
  {
    MemoryPool pool([&](size_t bytes) { return ::operator new(obtained.emplace_back(bytes)); },
                    [&](void* block) {
                      ++given_back;
                      ::operator delete(block);
                    });
    void* small = pool.allocate(0);
    pool.release(small, 0);
    EXPECT_EQ(pool.allocate(256), small);
    pool.release(pool.allocate(1), 1);
    pool.release(pool.allocate(257), 257);
    pool.release(small, 256);
  }
  EXPECT_EQ(obtained, (std::vector<size_t>{256, 256, 512}));
  EXPECT_EQ(given_back, 3);
}

/// What BLAS defines, with the conditions that it puts on leading dimensions.
Values column_major_product(const GemmPlan& plan) {
  EXPECT_GE(plan.a.leading, plan.a.transposed ? plan.k : plan.m);
  EXPECT_GE(plan.b.leading, plan.b.transposed ? plan.n : plan.k);
  const auto at = [](const GemmOperand& x, int64_t matrix, int64_t row, int64_t column) {
    if (x.transposed) std::swap(row, column);
    return static_cast<const double*>(x.data)[matrix * x.batch_stride + column * x.leading + row];
  };
  Values c(plan.batch * plan.m * plan.n);
  for (int i = 0; i < std::ssize(c); ++i) {
    const int matrix = i / (plan.m * plan.n);
    for (int k = 0; k < plan.k; ++k) {
      c[i] += at(plan.a, matrix, i % plan.m, k) * at(plan.b, matrix, k, i / plan.m % plan.n);
    }
  }
  return c;
}

Tensors in_every_layout(int64_t rows, int64_t columns) {
  return {sample({rows, columns}),
          sample({2, rows, columns}),
          transpose(sample({2, columns, rows})),
          slice(sample({rows, columns + 2}), 1, 1, columns + 1),
          slice(sample({rows, 2 * columns}), 1, 0, 2 * columns, 2),
          expand(sample({columns}), {rows, columns})};
}

TEST(Plans, EveryGemmPlanGivesTheKernelsProduct) {
  std::optional<Values> planned;
  const Using scope(spying_on<MatmulKernel>([&](const MatmulKernel& kernel) {
    const auto plan = plan_for(kernel);
    planned = plan ? std::optional(column_major_product(*plan)) : std::nullopt;
  }));
  int with_plan = 0;
  int without = 0;
  for (const Dims& sizes :
       {Dims{2, 3, 4}, Dims{1, 3, 2}, Dims{3, 1, 2}, Dims{2, 3, 1}, Dims{1, 1, 1}}) {
    for (const Tensor& a : in_every_layout(sizes[0], sizes[1])) {
      for (const Tensor& b : in_every_layout(sizes[1], sizes[2])) {
        const Values product = matmul(a, b).values();
        ++(planned ? with_plan : without);
        EXPECT_EQ(planned.value_or(product), product);
      }
    }
  }
  EXPECT_GT(with_plan, without);
  EXPECT_GT(without, 0);
}

/// For each launch of this kernel, L if a library would run it and K if our own body would.
template <class Body, class Work>
std::string paths(const Work& work) {
  std::string taken;
  const Using scope(
      spying_on<Body>([&](const Body& body) { taken += plan_for(body) ? 'L' : 'K'; }));
  work();
  return taken;
}

TEST(Plans, EmptyTensorsNeverReachALibrary) {
  EXPECT_EQ(paths<MatmulKernel>([] { matmul(sample({2, 0}), sample({0, 2})); }), "K");
  EXPECT_EQ(paths<SoftmaxKernel>([] { softmax(sample({0, 2}), 1); }), "K");
  EXPECT_EQ(paths<ConvKernel>(
                [] { convolution(sample({0, 1, 3}), sample({1, 1, 2}), {}, {{1}, {0}}, 1); }),
            "K");
}

TEST(Plans, PoolingFallsBackWhereCudnnHasNoSuchForm) {
  const auto pooled = [](const Sliding& sliding) {
    return paths<PoolKernel>([&] { avg_pool(sample({1, 1, 5}), {2}, sliding, true); });
  };
  EXPECT_EQ(pooled({{2}, {0}, {1}, false}), "L");
  EXPECT_EQ(pooled({{2}, {0}, {1}, true}), "K");
  EXPECT_EQ(pooled({{1}, {0}, {1}, true}), "L");
  EXPECT_EQ(pooled({{1}, {0}, {2}, false}), "K");
  // Forward, backward, then the pick by other maxima and its gradient.
  EXPECT_EQ(paths<PoolKernel>([] {
              const Tensor x = sample({1, 1, 4}).require_grad();
              slope(slope(square(max_pool(x, {2}, {{2}, {0}})), x), x);
            }),
            "KLKL");
}

TEST(Plans, TypeAndAlignmentChooseThePath) {
  EXPECT_EQ(paths<SoftmaxKernel>([] {
              softmax(sample({4}, DType::kF16), 0);
              softmax(sample({4}, DType::kBF16), 0);
              softmax(slice(sample({4}, DType::kF32), 0, 1, 4), 0);
            }),
            "LKK");
  EXPECT_EQ(paths<NormKernel>([] {
              const Tensor x = sample({2, 3}, DType::kF16).require_grad();
              const Tensor y = batch_norm(x, {}, {}, sample({3}, DType::kF16), {}, 1);
              backward({y}, {ones_like(y)});
              layer_norm(sample({3, 1}), {1}, {}, {}, 1);
            }),
            "LLK");
}

TEST(Plans, DescribeAGroupedConvolutionOverOneAxis) {
  ConvPlan plan;
  const Using scope(
      spying_on<ConvKernel>([&](const ConvKernel& kernel) { plan = plan_for(kernel).value(); }));
  convolution(sample({2, 4, 7}), sample({6, 2, 3}), {}, {{2}, {1}, {2}}, 2);
  EXPECT_EQ(plan.image, (Nchw{2, 4, 1, 7}));
  EXPECT_EQ(plan.filter, (Nchw{6, 2, 1, 3}));
  EXPECT_EQ(plan.result, (Nchw{2, 6, 1, 3}));
  EXPECT_EQ(plan.padding, (Pair{0, 1}));
  EXPECT_EQ(plan.stride, (Pair{1, 2}));
  EXPECT_EQ(plan.dilation, (Pair{1, 2}));
  EXPECT_EQ(plan.groups, 2);
}

TEST(Plans, ScalingFactorsAreDoubleOnlyForFloat64) {
  EXPECT_EQ(*static_cast<const double*>(scale_one(DType::kF64)), 1.0);
  EXPECT_EQ(*static_cast<const double*>(scale_zero(DType::kF64)), 0.0);
  EXPECT_EQ(*static_cast<const float*>(scale_one(DType::kF16)), 1.0F);
}

}  // namespace
}  // namespace gradfuzz::native
