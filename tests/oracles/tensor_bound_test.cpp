#include "oracles/rounding/tensor_bound.h"

#include <gtest/gtest.h>

#include "oracles/model/locate.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

/// Too many elements for the whole model to go onto the tape, with results from 1e-13 to 1e13.
Case wide_exponentials() {
  Array x = noise_like(DType::kF32, {30'000}, 1);
  for (double& element : x.data) element = round_to(DType::kF32, 30 * element);
  Sketch s;
  return s.asking(Mode::kReverse, {s.call("exp", {s.input(x.shape, x.data, x.dtype)})});
}

Verdict with_small_slopes_times(double factor) {
  const auto engine = tampered([factor](const Case&, Reply& reply) {
    for (QueryReply& query : reply.queries) {
      if (query.results.empty() || !query.results[0]) continue;
      for (double& slope : query.results[0]->data) slope *= std::abs(slope) < 1e-3 ? factor : 1;
    }
  });
  return judge_model(wide_exponentials(), {*engine, shared_libtorch(), false}).verdict;
}

TEST(TensorBounds, AnErrorInOnlyTheSmallestElementsFails) {
  EXPECT_EQ(with_small_slopes_times(1).outcome, Outcome::kPass);
  for (const double factor : {0.0, 2.0, 1.01})
    EXPECT_EQ(with_small_slopes_times(factor).outcome, Outcome::kFail) << factor;
}

TEST(TensorBounds, OneWrongElementBesideAMaskDiverges) {
  Array scores = noise_like(DType::kF32, {1000}, 2);
  for (size_t i = 100; i < scores.data.size(); ++i) scores.data[i] = -1e9;
  const TensorBound bound = TensorBound::of(scores, 1e-6);
  EXPECT_FALSE(gap_between(scores, bound).is_suspect());
  scores.data[7] += 1e-3;
  EXPECT_TRUE(gap_between(scores, bound).diverges());
  scores.data[7] = NAN;
  EXPECT_TRUE(gap_between(scores, bound).diverges());
}

}  // namespace
}  // namespace gradfuzz
