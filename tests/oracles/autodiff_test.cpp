// Complex numbers, decompositions, random ops, mixed types, vmap and the third order.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using enum DType;
using enum Mode;
using Numbers = std::vector<double>;

class Autodiff : public testing::Test {
 protected:
  static std::string outcome(const Case& c, Tampering tamper = [](const Case&, Reply&) {}) {
    const Verdict verdict = runner_of(std::move(tamper))->judge(c, Effort::kAll);
    return std::string(verdict.defect ? name_of(verdict.defect->kind) : name_of(verdict.outcome));
  }

  /// Changes the first result of the case's last query.
  static Tampering changing(const Case& c, const std::function<void(Numbers&)>& change) {
    return [change, count = c.queries.size()](const Case&, Reply& reply) {
      if (reply.queries.size() == count) change(reply.queries.back().results[0].value().data);
    };
  }

  static void expect_judged(const Case& c, const std::string& kind) {
    EXPECT_EQ(outcome(c), "pass");
    for (const double factor : {0.0, 2.0}) {
      const auto scale = [factor](Numbers& all) {
        for (double& x : all) x *= factor;
      };
      EXPECT_EQ(outcome(c, changing(c, scale)), kind) << factor;
    }
    EXPECT_EQ(outcome(c, changing(c, [](Numbers& all) { all.back() += 0.01; })), kind);
  }

  static void expect_result(const Case& c, const Numbers& expected) {
    const Numbers found = exact_result(c);
    ASSERT_EQ(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-9) << i;
  }

  DType type_of(ValueId id) const {
    const Case c = s.asking(kReverse, {id});
    return Trace(c).like(id).dtype;
  }

  Sketch s;
};

TEST_F(Autodiff, AComplexGradientIsTheConjugateOfTheSlopeTimesTheCotangent) {
  const ValueId y = s.call("square", {s.input({}, {3, 4}, kC128)});
  // Each direction is 1 + i.
  expect_result(s.asking(kReverse, {y}), {14, -2});
  expect_result(s.asking(kForward, {y}), {-2, 14});
}

TEST_F(Autodiff, AComplexGradientInTheOtherConventionFails) {
  const Case c = s.asking(kReverse, {s.call("tanh", {s.input({}, {0.3, 0.4}, kC128)})});
  expect_judged(c, "wrong-derivative");
  EXPECT_EQ(outcome(c, changing(c, [](Numbers& z) { z[1] = -z[1]; })), "wrong-derivative");
}

TEST_F(Autodiff, AHalfSpectrumOfOddAndOfEvenLengthIsJudged) {
  for (const int64_t length : {4, 5}) {
    s = {};
    const ValueId half = s.input({3}, {0.3, 0.1, -1.2, 0.8, 1.1, 0.4}, kC128);
    const ValueId signal = s.call("irfft", {half}, {{"length", length}});
    expect_judged(s.asking(kReverse, {s.call("sin", {signal})}), "wrong-derivative");
  }
}

TEST_F(Autodiff, ARepeatedSingularValueIsSmoothForTheirSumAndNotForEach) {
  const ValueId unit = s.input({2, 2}, {1, 0, 0, 1});
  Sketch each = s;
  const Case sum = s.asking(kReverse, {s.call("nuclear_norm", {unit})});
  expect_result(sum, {1, 0, 0, 1});
  expect_judged(sum, "wrong-derivative");
  EXPECT_EQ(outcome(each.asking(kReverse, {each.call("svdvals", {unit})})), "inconclusive");
}

TEST_F(Autodiff, RoundingMayLeaveAnImaginaryPartOnTheDiagonalOfR) {
  const ValueId x = s.input({1, 2}, {1, 1, 2, 1}, kC128);
  s.call("qr", {x});
  const ValueId r = s.program.fresh('v');
  s.program.statements.back().results.push_back(r);
  const Case c = s.asking(kForward, {r});
  EXPECT_EQ(outcome(c, changing(c, [](Numbers& tangent) { tangent[1] = 2e-16; })), "pass");
  expect_judged(c, "wrong-derivative");
}

TEST_F(Autodiff, TheThirdOrderIsJudgedInEveryNesting) {
  const ValueId y = s.call("sin", {s.input({}, {0.7})});
  for (const Mode mode : {over(kReverse, kReverseOverReverse), over(kForward, kReverseOverReverse),
                          over(kReverse, kReverseOverForward)}) {
    Case c = s.asking(mode, {y});
    for (Query& query : c.queries) {
      query.wrt.resize(1);
      (query.is_reverse() ? query.results : query.seeds).resize(1);
      query.of.resize(1);
      (query.is_reverse() ? query.seeds : query.results).resize(1);
    }
    expect_result(c, {-std::cos(0.7)});
    expect_judged(c, "wrong-third-derivative");
  }
}

TEST_F(Autodiff, DropoutIsJudgedOnTheMaskThatWasDrawn) {
  const ValueId x = s.input({8}, {1, 2, 3, 4, 5, 6, 7, 8});
  const ValueId y = s.call("dropout", {x, s.constant({8}, Numbers(8, 1))});
  for (const int64_t seed : {1, 2, 3}) {
    s.program.random_seed = seed;
    const Case c = s.asking(kReverse, {y});
    expect_judged(c, "wrong-derivative");
    const auto other_mask = [](Numbers& gradient) {
      for (double& slope : gradient) slope = 2 - slope;
    };
    EXPECT_EQ(outcome(c, changing(c, other_mask)), "wrong-derivative");
  }
  EXPECT_EQ(outcome(s.asking(kReverse, {s.call("sum", {y})})), "inconclusive");
}

TEST_F(Autodiff, ADrawIsNotMisreadFromTheResultOfABranchThatItDecides) {
  const ValueId y = s.call("dropout", {s.input({1}, {1}), s.constant({1}, {1})});
  const ValueId is_kept = s.call("gt", {s.call("sum", {y}), s.constant({}, {0.5})});
  const ValueId other = s.constant({1}, {5});
  const ValueId chosen = s.program.fresh('v');
  s.program.statements.push_back({.kind = Statement::Kind::kIf,
                                  .operands = {is_kept},
                                  .results = {chosen},
                                  .blocks = {{.yields = {y}}, {.yields = {other}}}});
  const Case c = s.asking(kReverse, {chosen, y});
  const auto dropped = [](const Case&, Reply& reply) {
    reply.outputs[0].data = {5};
    reply.outputs[1].data = {0};
  };
  EXPECT_EQ(outcome(c, dropped), "inconclusive");
  expect_judged(c, "wrong-derivative");
}

TEST_F(Autodiff, OnlyABranchThatADrawDecidesExcusesAnError) {
  const auto branching = [](bool on_the_draw) {
    Sketch one;
    const ValueId x = one.input({1}, {1});
    const ValueId y = one.call("dropout", {x, one.constant({1}, {1})});
    const ValueId total = one.call("sum", {on_the_draw ? y : x});
    const ValueId condition = one.call("gt", {total, one.constant({}, {0.5})});
    const ValueId sine = one.call("sin", {x});
    const ValueId chosen = one.program.fresh('v');
    one.program.statements.push_back({.kind = Statement::Kind::kIf,
                                      .operands = {condition},
                                      .results = {chosen},
                                      .blocks = {{.yields = {sine}}, {.yields = {x}}}});
    return one.asking(kReverse, {chosen, y});
  };
  const auto ending = [](Status status) {
    return [status](const Case&, Reply& reply) { reply = {.status = status, .message = "no"}; };
  };
  const auto wrong_value = [](const Case&, Reply& reply) { reply.outputs[0].data = {7}; };
  EXPECT_EQ(outcome(branching(true), ending(Status::kError)), "inconclusive");
  EXPECT_EQ(outcome(branching(true), ending(Status::kCrash)), "crash");
  EXPECT_EQ(outcome(branching(false), ending(Status::kError)), "exception");
  EXPECT_EQ(outcome(branching(false), wrong_value), "wrong-value");
}

TEST_F(Autodiff, AComplexFactorThatIsZeroOnlyToItsRoundingMayBeDividedOut) {
  const auto through = [](const Numbers& elements) {
    Sketch one;
    const ValueId eigenvalues = one.call("eigvals", {one.input({3, 3}, elements)});
    return one.asking(kReverseOverReverse, {one.call("prod", {eigenvalues})});
  };
  EXPECT_EQ(outcome(through({0.8, 0.8, 1, 2, 2, 2, 0.8, 0.8, 2})), "inconclusive");
  expect_judged(through({3, 0.8, 1, 2, 1, 2, 0.8, 0.8, 2}), "wrong-second-derivative");
}

TEST_F(Autodiff, TheNeighbourOfZeroHasASign) {
  const ValueId next = s.call("nextafter", {s.constant({}, {0}), s.input({}, {-1})});
  const Case c = s.asking(kReverse, {s.call("angle", {next})});
  const Verdict verdict = runner_of([](const Case&, Reply&) {})->judge(c, Effort::kAll);
  EXPECT_EQ(verdict.oracle_fault, "");
  EXPECT_EQ(verdict.reason, "on a jump");
}

TEST_F(Autodiff, AWrongShapeBesideADrawIsNotTakenForAWrongValue) {
  const ValueId x = s.input({1}, {1});
  const ValueId y = s.call("dropout", {x, s.constant({1}, {1})});
  const auto dropped_and_reshaped = [](const Case&, Reply& reply) {
    reply.outputs[0].data = {0};
    reply.outputs[1].shape = {1, 1};
  };
  EXPECT_EQ(outcome(s.asking(kReverse, {y, s.call("sin", {x})}), dropped_and_reshaped),
            "wrong-shape");
}

TEST_F(Autodiff, AGradientOfATangentOfAGradientNeedsTheInnerGraph) {
  Case c = s.asking(over(kReverse, kForwardOverReverse), {s.call("sin", {s.input({}, {1})})});
  EXPECT_EQ(rejection(c), "");
  c.queries[0].create_graph = false;
  EXPECT_NE(rejection(c).find("without create_graph"), std::string::npos);
}

TEST_F(Autodiff, WhatAUsualFormulaCancelsGrowsAtTheThirdOrder) {
  const auto third_at = [](double x) {
    Sketch one;
    const ValueId y = one.call("log_ndtr", {one.input({}, {x})});
    return one.asking(over(kReverse, kReverseOverReverse), {y});
  };
  EXPECT_EQ(outcome(third_at(-281258)), "inconclusive");
  expect_judged(third_at(-1), "wrong-third-derivative");
}

TEST_F(Autodiff, AWritesBackwardPassMayRoundAsItsTargetDoes) {
  const ValueId y = s.call("clone", {s.constant({}, {1}, kF32)});
  s.write("sub", {y, s.input({}, {1})}, {{"alpha", -1.5}});
  Case c = s.asking(kReverse, {y});
  c.seeds[0].value.data = {-3.128F};
  expect_judged(c, "wrong-derivative");
}

TEST_F(Autodiff, AMixedSecondDerivativeOfAReflectorMayRoundByItsLength) {
  const ValueId vector = s.input({3, 1}, {1, 1, 1}, kF32);
  const ValueId tau = s.input({1}, {2}, kF32);
  Case c = s.asking(kReverseOverReverse, {s.call("householder_product", {vector, tau})});
  c.seeds[0].value.data = {2, -0.2F, -7};
  // Only the gradient in tau is differentiated, and only in the vector.
  c.queries[1] = {.of = {c.queries[0].results[1]},
                  .wrt = {vector},
                  .seeds = {c.queries[1].seeds[1]},
                  .results = {c.queries[1].results[0]}};
  expect_judged(c, "wrong-second-derivative");
}

TEST_F(Autodiff, ACholeskyFactorMayKeepTheRoundingOfANarrowerOperand) {
  const ValueId x = s.input({2, 2}, {2, 2, 1, 2, 2, 2, 2, 2}, kC64);
  const ValueId adjoint = s.call("conj", {s.call("transpose", {x}, {{"dim1", int64_t{1}}})});
  const ValueId a = s.call("add", {s.call("matmul", {x, adjoint}), s.constant({1}, {1})});
  const Case c = s.asking(kForward, {s.call("cholesky", {a})});
  EXPECT_EQ(outcome(c, changing(c, [](Numbers& all) { all.back() += 1.6e-7; })), "pass");
  expect_judged(c, "wrong-derivative");
}

TEST_F(Autodiff, OperandsArePromotedAndOneWithNoAxesGivesWay) {
  const ValueId half = s.input({1}, {1}, kF16);
  EXPECT_EQ(type_of(s.call("mul", {half, s.input({1}, {2}, kBF16)})), kF32);
  EXPECT_EQ(type_of(s.call("mul", {half, s.input({}, {2}, kF64)})), kF16);
  EXPECT_EQ(type_of(s.call("mul", {s.input({1}, {2}), s.input({1}, {1, 2}, kC64)})), kC128);
  s.program.outputs = {s.call("dot", {half, s.input({1}, {2}, kF32)})};
  EXPECT_NE(rejection(s.program).find("operands mix f16 and f32"), std::string::npos);
}

TEST_F(Autodiff, IntegersTakeTheTypeOfTheFloatingOperand) {
  const ValueId counts = s.constant({2}, {3, -2}, kI64);
  EXPECT_EQ(type_of(s.call("mul", {counts, s.input({}, {2}, kF16)})), kF16);
  EXPECT_EQ(type_of(s.call("mul", {s.input({1}, {1, 2}, kC64), counts})), kC64);
  s.program.outputs = {s.call("mul", {counts, counts})};
  EXPECT_NE(rejection(s.program).find("only beside a floating one"), std::string::npos);
}

TEST_F(Autodiff, AScatterReadsOnlyTheCornerOfItsSourceThatItsIndexCovers) {
  const ValueId source = s.input({2, 3}, {1, 2, 3, 4, 5, 6});
  const ValueId target = s.constant({2, 2}, {7, 8, 9, 10});
  const ValueId index = s.constant({1, 2}, {1, 0}, kI64);
  const ValueId y =
      s.call("partial_scatter_reduce", {target, index, source}, {{"reduce", std::string("prod")}});
  expect_result(s.asking(kReverse, {y}), {9, 8, 0, 0, 0, 0});
  s.program.outputs = {s.call("partial_scatter", {target, index, s.constant({1, 1}, {1})})};
  EXPECT_NE(rejection(s.program).find("is larger than src"), std::string::npos);
}

TEST_F(Autodiff, AReductionWithADtypeComputesInThatType) {
  const ValueId x = s.input({2}, {0.3, -1.1});
  const auto summed = [&](ValueId id, const char* dtype) {
    return s.call("typed_sum", {id}, {{"dtype", std::string(dtype)}});
  };
  const ValueId narrow = summed(x, "f16");
  const ValueId complex = summed(x, "c128");
  EXPECT_EQ(type_of(narrow), kF16);
  EXPECT_EQ(type_of(complex), kC128);
  expect_result(s.asking(kReverse, {complex}), {1, 1});
  s.program.outputs = {summed(complex, "f64")};
  EXPECT_NE(rejection(s.program).find("the input is complex"), std::string::npos);
}

TEST_F(Autodiff, TheInnermostAutocastRegionDecidesTheType) {
  const ValueId x = s.input({1, 1}, {1.5}, kF32);
  const auto inside = [&](std::string_view op, ValueIds operands, std::vector<DType> regions) {
    const ValueId result = s.call(op, std::move(operands));
    s.program.statements.back().autocast = std::move(regions);
    return result;
  };
  const ValueId lowered = inside("matmul", {x, x}, {kBF16});
  EXPECT_EQ(type_of(lowered), kBF16);
  EXPECT_EQ(type_of(inside("mse_loss", {lowered, x}, {kBF16})), kF32);
  EXPECT_EQ(type_of(inside("matmul", {x, x}, {kBF16, kAutocastOff})), kF32);
  EXPECT_EQ(type_of(inside("matmul", {x, x}, {kBF16, kAutocastOff, kF16})), kF16);
}

TEST_F(Autodiff, AVmapCannotMapAMaskThatDecidesAShape) {
  const ValueId rows = s.input({1, 2}, {3, 4});
  s.program.outputs = {s.call("masked_select", {rows, s.constant({1}, {1}, kBool)})};
  s.program.statements.back().vmap = {0, kShared};
  EXPECT_EQ(rejection(s.program), "");
  s.program.statements.back().vmap = {0, 0};
  EXPECT_NE(rejection(s.program).find("must share its mask"), std::string::npos);
}

TEST_F(Autodiff, AVmapSumsTheGradientOfWhatItsRowsShare) {
  const ValueId shared = s.input({2}, {10, 20});
  const ValueId y = s.call("dot", {shared, s.input({2, 3}, {1, 2, 3, 4, 5, 6})});
  s.program.statements.back().vmap = {kShared, 1};
  const Case c = s.asking(kReverse, {y});
  EXPECT_EQ(Trace(c).like(y).shape, Shape{3});
  expect_result(c, {6, 15});
}

}  // namespace
}  // namespace gradfuzz
