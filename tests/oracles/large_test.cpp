// The judge of large cases, from both sides.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "ops/ir/recipe.h"
#include "ops/rewrites/edit.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

Case one_call(std::string_view op, const Shape& shape, DType dtype, const Recipe& recipe,
              const Sketch::Attributes& attributes = {}, Mode mode = Mode::kReverse) {
  Sketch s;
  const ValueId x = add_input(s.program, from_recipe(dtype, shape, recipe), true);
  Case c = s.asking(mode, {s.call(op, {x}, attributes)});
  uint32_t seed = 100;
  for (Input& direction : c.seeds)
    direction.value = from_recipe(dtype, direction.value.shape, Recipe::ordinary(++seed));
  return c;
}

/// Only a reply with at least so many elements in its first input is changed.
Verdict judged(const Case& c, size_t least,
               const std::function<void(const Case&, Reply&)>& change) {
  const auto engine = tampered([&](const Case& run, Reply& reply) {
    if (run.inputs[0].value.data.size() >= least) change(run, reply);
  });
  return judge(Trace(c), {*engine, shared_libtorch(), false}, Effort::kAll);
}

std::vector<double>& last_result(Reply& reply) { return reply.queries.back().results[0]->data; }

class LargeIn : public testing::TestWithParam<DType> {};

TEST_P(LargeIn, OneWrongElementInAMillionIsFound) {
  constexpr size_t kWrong = 777'777;
  const Case c = one_call("sin", {1000, 1000}, GetParam(), Recipe::modest(1));
  EXPECT_EQ(judge_on_libtorch(c).outcome, Outcome::kPass);
  for (const double factor : {0.0, 2.0}) {
    const Verdict verdict = judged(c, 1'000'000, [&](const Case&, Reply& reply) {
      if (!reply.queries.empty()) last_result(reply)[kWrong] *= factor;
    });
    ASSERT_TRUE(verdict.defect) << factor << " " << verdict.reason;
    EXPECT_EQ(verdict.defect->kind, Kind::kWrongDerivative);
    EXPECT_EQ(verdict.defect->element, kWrong);
  }
}

TEST_P(LargeIn, ANormPassesInEachModeAndFailsIfARowIsLost) {
  for (const Mode mode : {Mode::kReverse, Mode::kForward, Mode::kReverseOverReverse}) {
    const Case c = one_call("softmax", {129, 257}, GetParam(), Recipe::ordinary(2),
                            {{"dim", int64_t{-1}}}, mode);
    EXPECT_EQ(judge_on_libtorch(c).outcome, Outcome::kPass) << name_of(mode);
    const Verdict verdict = judged(c, size_t{129} * 257, [](const Case&, Reply& reply) {
      if (!reply.queries.empty()) std::fill_n(last_result(reply).rbegin(), 257, 0);
    });
    ASSERT_TRUE(verdict.defect) << name_of(mode) << " " << verdict.reason;
    EXPECT_GE(verdict.defect->element, 128 * 257);
  }
}

INSTANTIATE_TEST_SUITE_P(Types, LargeIn, testing::ValuesIn(kRealTypes),
                         [](const auto& one) { return std::string(name_of(one.param)); });

/// The sum of the first input, added one term after another in this type.
Verdict with_accumulator(DType dtype, int64_t terms, DType accumulator) {
  const Case c = one_call("sum", {terms}, dtype, Recipe::modest(3));
  return judged(c, terms, [&](const Case& run, Reply& reply) {
    double total = 0;
    for (const double term : run.inputs[0].value.data) total = round_to(accumulator, total + term);
    reply.outputs[0].data[0] = round_to(dtype, total);
  });
}

TEST(Large, AFloat32AccumulatorPassesAndAFloat16OneFails) {
  EXPECT_EQ(with_accumulator(DType::kF32, 1'000'000, DType::kF32).outcome, Outcome::kPass);
  EXPECT_EQ(with_accumulator(DType::kF16, 4096, DType::kF32).outcome, Outcome::kPass);
  EXPECT_EQ(with_accumulator(DType::kF16, 4096, DType::kF16).outcome, Outcome::kFail);
  EXPECT_EQ(with_accumulator(DType::kBF16, 4096, DType::kBF16).outcome, Outcome::kFail);
}

TEST(Large, AnInfinityWhereTheAnswerIsInRangeFails) {
  const Case c =
      one_call("log_softmax", {131'072}, DType::kF16, Recipe::modest(4), {{"dim", int64_t{0}}});
  const Verdict verdict = judged(c, 131'072, [](const Case&, Reply& reply) {
    std::ranges::fill(reply.outputs[0].data, -INFINITY);
  });
  ASSERT_TRUE(verdict.defect) << verdict.reason;
  EXPECT_EQ(verdict.defect->kind, Kind::kWrongValue);
}

TEST(Large, AnElementThatTheReferenceGetsWrongTooIsFoundByDifferences) {
  constexpr size_t kWrong = 654'321;
  const auto shared = tampered([](const Case&, Reply& reply) {
    if (!reply.queries.empty() && last_result(reply).size() > kWrong)
      last_result(reply)[kWrong] = 0;
  });
  const Case c = one_call("sin", {1'000'000}, DType::kF64, Recipe::modest(5));
  const Verdict verdict = judge(Trace(c), {*shared, *shared, false}, Effort::kAll);
  ASSERT_TRUE(verdict.defect) << verdict.reason;
  EXPECT_EQ(verdict.defect->element, kWrong);
}

TEST(Large, AnErrorOfTheReferenceAloneBlamesNoEngine) {
  const auto oracle = tampered([](const Case&, Reply& reply) { scale_derivatives(reply, 2); });
  const Case c = one_call("sin", {20'000}, DType::kF64, Recipe::modest(6));
  const Verdict verdict = judge(Trace(c), {shared_libtorch(), *oracle, true}, Effort::kAll);
  EXPECT_FALSE(verdict.defect);
}

TEST(Large, AResultThatVariesBetweenThreadedRunsFails) {
  Case c = one_call("sin", {20'000}, DType::kF32, Recipe::modest(7));
  c.threads = 2;
  for (const double factor : {1 + 0x1p-23, 0.5}) {
    int runs = 0;
    const Verdict verdict = judged(c, 20'000, [&](const Case&, Reply& reply) {
      if (++runs % 2 == 0 && !reply.queries.empty()) last_result(reply)[10'000] *= factor;
    });
    EXPECT_EQ(verdict.outcome, factor < 1 ? Outcome::kFail : Outcome::kPass);
    EXPECT_EQ(verdict.defect && verdict.defect->varies, factor < 1);
  }
}

TEST(Large, WhatIsLeftOfTermsThatCancelRaisesNoAlarm) {
  for (const DType dtype : kRealTypes) {
    for (const char* op : {"div", "copysign", "addcdiv"}) {
      Sketch s;
      const ValueId x = add_input(s.program, from_recipe(dtype, {8193}, Recipe::ordinary(8)), true);
      const ValueId y = s.call(op, ValueIds(op_named(op).operands.size(), x));
      const Case c = s.asking(Mode::kReverseOverReverse, {y});
      EXPECT_FALSE(judge_on_libtorch(c).defect) << op << " " << name_of(dtype);
    }
  }
}

TEST(Large, AnExactZeroOfTheReferenceAllowsAResidueAndNoMore) {
  // A query that sees one key has no gradient, and flash attention leaves a residue there.
  Sketch s;
  const auto drawn = [&](int64_t rows, uint32_t seed) {
    return add_input(s.program, from_recipe(DType::kF32, {1, 1, rows, 16}, Recipe::ordinary(seed)),
                     rows == 1);
  };
  const ValueIds operands{drawn(1, 9), drawn(512, 10), drawn(512, 11), kAbsent, kAbsent};
  const Case c = s.asking(
      Mode::kReverse, {s.call("scaled_dot_product_attention", operands, {{"is_causal", true}})});
  for (const double left : {1e-7, 1e-2}) {
    const auto engine = tampered([&](const Case& run, Reply& reply) {
      if (run.inputs[1].value.shape[2] == 512 && !reply.queries.empty())
        last_result(reply)[3] = left;
    });
    const Verdict verdict = judge(Trace(c), {*engine, shared_libtorch(), true}, Effort::kAll);
    EXPECT_EQ(verdict.defect.has_value(), left > 1e-3) << verdict.reason;
  }
}

TEST(Large, AMarginThatTwoEqualSumsRoundAwayRaisesNoAlarm) {
  Sketch s;
  const ValueId anchor =
      add_input(s.program, from_recipe(DType::kBF16, {1, 513}, Recipe::constant(1)), true);
  const ValueId x = add_input(s.program, from_recipe(DType::kBF16, {1, 513}, Recipe::ordinary(12)));
  const Case c =
      s.asking(Mode::kReverse, {s.call("triplet_margin_loss", {anchor, x, x}, {{"p", 1.0}})});
  const Verdict verdict =
      judged(c, 513, [](const Case&, Reply& reply) { reply.outputs[0].data[0] = 0; });
  EXPECT_FALSE(verdict.defect);
}

TEST(Large, DifferencesThatOvershootAWaveRaiseNoAlarm) {
  Sketch s;
  const Recipe recipe{.seed = 712'845, .low = 1.125, .high = 3};
  const ValueId x = add_input(s.program, from_recipe(DType::kF32, {3475}, recipe), true);
  const ValueId shift = add_input(s.program, from_recipe(DType::kF32, {3475}, recipe));
  const ValueId phase = s.call("add", {shift, s.call("cosh", {s.call("exp", {x})})});
  EXPECT_FALSE(judge_on_libtorch(s.asking(Mode::kReverse, {s.call("sin", {phase})})).defect);
}

TEST(Large, DifferencesOnOneStairOfASaturatedOpRaiseNoAlarm) {
  Sketch s;
  const ValueId x =
      add_input(s.program, from_recipe(DType::kF64, {4000}, Recipe::constant(1)), true);
  const ValueId logit = s.call("mul_scalar", {s.call("sum", {x})}, {{"other", 0x1p-7}});
  const ValueId y = s.call("ndtri", {s.call("sigmoid", {logit})});
  EXPECT_FALSE(judge_on_libtorch(s.asking(Mode::kReverse, {y})).defect);
}

TEST(Large, AGradientThatMovesAmongManyTiesIsOnAKink) {
  Sketch s;
  const Recipe recipe{.seed = 511'110, .low = 1, .high = 2};
  const ValueId x = add_input(s.program, from_recipe(DType::kBF16, {3206}, recipe), true);
  const ValueId y = s.call("kthvalue", {s.call("exp", {s.call("exp", {x})})},
                           {{"k", int64_t{1600}}, {"dim", int64_t{0}}});
  const Case c = s.asking(Mode::kReverse, {y});
  for (const double elsewhere : {1000.0, 0.0}) {
    const Verdict verdict = judged(c, 3206, [&](const Case&, Reply& reply) {
      if (reply.queries.empty()) return;
      std::ranges::fill(last_result(reply), 0);
      last_result(reply)[7] = elsewhere;
    });
    EXPECT_EQ(verdict.reason == "on a kink", elsewhere != 0);
  }
}

TEST(Large, AGradientMayMoveAmongTiesBesideAnotherPath) {
  Sketch s;
  const Recipe recipe{.seed = 479'273, .low = 1, .high = 2};
  const ValueId x = add_input(s.program, from_recipe(DType::kBF16, {131'073}, recipe), true);
  const ValueId v = s.call("exp", {s.call("exp", {x})});
  const ValueId tied = s.call("kthvalue", {v}, {{"k", int64_t{65'536}}, {"dim", int64_t{0}}});
  const ValueId mean = s.call("mean", {x}, {{"dim", std::vector<int64_t>{0}}});
  const Case c = s.asking(Mode::kReverse, {tied, mean});
  const auto with_strays = [&](size_t count) {
    return judged(c, 131'073, [&](const Case&, Reply& reply) {
      if (reply.queries.empty()) return;
      std::vector<double>& gradient = last_result(reply);
      std::ranges::fill(gradient, std::ranges::min(gradient, {}, [](double g) { return g * g; }));
      std::fill_n(gradient.begin(), count, 1000);
    });
  };
  EXPECT_EQ(with_strays(1).reason, "on a kink");
  EXPECT_TRUE(with_strays(2).defect);
}

TEST(Large, TiesInAQueriedIntermediateRaiseNoAlarm) {
  Sketch s;
  const Recipe negative{.seed = 5, .low = -3, .high = -1};
  const ValueId x = add_input(s.program, from_recipe(DType::kF64, {9001}, negative), true);
  const ValueId zeros = s.call("relu", {x});
  Case c = s.asking(Mode::kReverse, {s.call("median", {zeros}, {{"dim", int64_t{0}}})});
  c.queries[0].wrt = {zeros};
  EXPECT_FALSE(judge_on_libtorch(c).defect);
}

TEST(Large, AStepTooShortToMoveASaturatedOpRaisesNoAlarm) {
  for (const double low : {12.0, 12.5, 13.0, 13.5}) {
    const Recipe saturated{.seed = 17, .low = low, .high = low + 0.5};
    const Case c = one_call("tanh", {8192}, DType::kF64, saturated, {}, Mode::kForwardOverReverse);
    EXPECT_FALSE(judge_on_libtorch(c).defect) << low;
  }
}

TEST(Large, ASaturatedSoftmaxMayLoseItsGradientButNotGainOne) {
  const Recipe far_apart{.seed = 15, .low = -1, .high = 1, .diagonal = 32};
  const Case c = one_call("softmax", {128, 128}, DType::kF32, far_apart, {{"dim", int64_t{-1}}});
  for (const double gained : {0.0, 1e-3}) {
    const Verdict verdict = judged(c, size_t{128} * 128, [&](const Case&, Reply& reply) {
      if (!reply.queries.empty()) last_result(reply)[129] += gained;
    });
    EXPECT_EQ(verdict.defect.has_value(), gained > 0) << verdict.reason;
  }
}

TEST(Large, AnEngineMayRaiseOnASingularMatrixAndOnNoOther) {
  for (const bool is_singular : {true, false}) {
    Sketch s;
    const Recipe recipe{.seed = 15'115, .high = 1, .diagonal = is_singular ? 0.0 : 33.0};
    const ValueId x = add_input(s.program, from_recipe(DType::kF64, {33, 33}, recipe), true);
    const ValueId matrix = is_singular ? s.call("cummin", {x}, {{"dim", int64_t{0}}}) : x;
    const ValueId b = add_input(s.program, from_recipe(DType::kF64, {33, 1}, Recipe::constant(1)));
    const auto engine =
        tampered([](const Case&, Reply& reply) { reply = {.status = Status::kError}; });
    const Case c = s.asking(Mode::kReverse, {s.call("solve", {matrix, b})});
    EXPECT_EQ(judge(Trace(c), {*engine, shared_libtorch(), true}, Effort::kAll).outcome,
              is_singular ? Outcome::kInconclusive : Outcome::kFail);
  }
}

TEST(Large, ACropThatLosesAllOfAWrongTensorExcusesNothing) {
  const Case c = one_call("slice", {2047}, DType::kF64, Recipe::modest(1),
                          {{"start", int64_t{2}}, {"end", int64_t{1023}}});
  const auto doubled = [](const Case&, Reply& reply) { reply.outputs[0].data[0] *= 2; };
  EXPECT_TRUE(judged(c, 2047, doubled).defect);
}

TEST(Large, NumbersThatOnlyRoundingMakesEqualRaiseNoAlarm) {
  Sketch s;
  const ValueId x =
      add_input(s.program, from_recipe(DType::kF64, {20'000}, Recipe::modest(16)), true);
  const ValueId narrow = s.call("to", {x}, {{"dtype", std::string("f16")}});
  const ValueId same = add_input(s.program, from_recipe(DType::kF16, {20'000}, Recipe::modest(16)));
  const ValueId y = s.call("where", {s.call("eq", {narrow, same}), x, s.call("neg", {x})});
  EXPECT_FALSE(judge_on_libtorch(s.asking(Mode::kReverse, {y})).defect);
}

TEST(Large, AnOpInPlaceMayLoseWhatItsResultHasRoundedAway) {
  Sketch s;
  const ValueId x = add_input(
      s.program, from_recipe(DType::kBF16, {20'000}, Recipe::constant(-0x1.38p-12)), true);
  const ValueId y = s.call("sum", {x});
  s.write("selu", {y});
  const Case c = s.asking(Mode::kReverse, {y});
  EXPECT_FALSE(judge_on_libtorch(c).defect);
  const auto plainly_wrong = [](const Case&, Reply& reply) {
    if (!reply.queries.empty()) last_result(reply)[7] = 1;
  };
  EXPECT_TRUE(judged(c, 20'000, plainly_wrong).defect);
}

TEST(Large, AFloat16SquareMayOverflowInADerivativeButNoOtherZeroIsExcused) {
  const auto atan_of_sum = [](double element) {
    Sketch s;
    const ValueId x =
        add_input(s.program, from_recipe(DType::kF16, {20'000}, Recipe::constant(element)), true);
    return s.asking(Mode::kReverse, {s.call("atan", {s.call("sum", {x})})});
  };
  EXPECT_FALSE(judge_on_libtorch(atan_of_sum(0x1.cp-7)).defect);
  const auto zeroed_in_float16 = [](const Case& run, Reply& reply) {
    if (!reply.queries.empty() && run.inputs[0].value.dtype == DType::kF16)
      last_result(reply)[7] = 0;
  };
  EXPECT_TRUE(judged(atan_of_sum(0x1p-14), 20'000, zeroed_in_float16).defect);
}

TEST(Large, TheReferenceHasTangentsWhereLibTorchHasNoForwardMode) {
  const auto second_derivative = [](Mode mode) {
    Case c = one_call("softmax", {3, 40}, DType::kF64, Recipe::ordinary(13), {{"dim", int64_t{-1}}},
                      mode);
    for (Input& direction : c.seeds)
      direction.value = from_recipe(DType::kF64, {3, 40}, Recipe::modest(14));
    // The tangent of the cotangent.
    if (c.seeds.size() == 3) c.seeds[2].value = Array::filled(DType::kF64, {3, 40}, 0);
    Reply reply = shared_libtorch().run_large(written_out(c));
    return reply.queries.size() == 2 && reply.queries[1].status == Status::kOk
               ? last_result(reply)
               : std::vector<double>();
  };
  // The Hessian is symmetric, so both modes give its product with the direction.
  const std::vector<double> right = second_derivative(Mode::kReverseOverReverse);
  const std::vector<double> found = second_derivative(Mode::kForwardOverReverse);
  ASSERT_EQ(found.size(), 120);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], right.at(i), 1e-15);
  for (const Mode mode : {Mode::kForwardOverForward, Mode::kReverseOverForward}) {
    const std::vector<double> other = second_derivative(mode);
    // Both add up to u H u, with the cotangent u.
    const std::vector<double> u =
        written_out(from_recipe(DType::kF64, {120}, Recipe::modest(14))).data;
    ASSERT_EQ(other.size(), 120);
    EXPECT_NEAR(std::inner_product(u.begin(), u.end(), other.begin(), 0.0),
                std::inner_product(u.begin(), u.end(), right.begin(), 0.0), 1e-14);
  }
}

}  // namespace
}  // namespace gradfuzz
