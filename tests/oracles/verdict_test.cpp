#include <gtest/gtest.h>

#include <cmath>

#include "ops/rewrites/edit.h"
#include "oracles/libtorch/libtorch_oracle.h"
#include "oracles/verdict/manner.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

class Verdicts : public testing::Test {
 protected:
  static std::string outcome(const Case& c, Tampering tamper) {
    const Verdict verdict = runner_of(std::move(tamper))->judge(c, Effort::kAll);
    return std::string(verdict.defect ? name_of(verdict.defect->kind) : name_of(verdict.outcome));
  }

  static Tampering scaled(double factor) {
    return [factor](const Case&, Reply& reply) { scale_derivatives(reply, factor); };
  }

  /// Changes the reply's last query, if it has any. Finite differences ask none.
  static Tampering last_query(const std::function<void(QueryReply&)>& change) {
    return [change](const Case&, Reply& reply) {
      if (!reply.queries.empty()) change(reply.queries.back());
    };
  }

  static Tampering answering(double value) {
    return last_query(
        [value](QueryReply& query) { query.results[0] = Array::filled(DType::kF64, {}, value); });
  }

  Case small_network(Mode mode) {
    const ValueId x = s.input({2, 3}, {0.3, -1.2, 0.8, 1.1, 0.4, -0.6});
    const ValueId w = s.input({2, 3}, {0.5, 0.2, -0.7, -0.1, 0.9, 0.4});
    const ValueId hidden = s.call("tanh", {s.call("linear", {x, w, kAbsent})});
    return s.asking(mode, {s.call("logsumexp", {s.call("gelu", {hidden})})});
  }

  Sketch s;
};

TEST_F(Verdicts, OnePartInAHundredMillionIsCaught) {
  for (const Mode mode : {Mode::kReverse, Mode::kForward}) {
    const Case c = small_network(mode);
    EXPECT_EQ(outcome(c, scaled(1 + 1e-8)), "wrong-derivative");
    EXPECT_EQ(outcome(c, scaled(1 + 1e-15)), "pass");
  }
}

TEST_F(Verdicts, AnEngineMayRaiseOnlyForAMatrixThatHasNoDerivative) {
  const auto raising = last_query([](QueryReply& query) { query = {Status::kError, "singular"}; });
  const auto eigenvalues = [](double corner) {
    Sketch sketch;
    return sketch.asking(Mode::kReverse,
                         {sketch.call("eigvals", {sketch.input({2, 2}, {1, 1, 0, corner})})});
  };
  EXPECT_EQ(outcome(eigenvalues(1), raising), "inconclusive");
  EXPECT_EQ(outcome(eigenvalues(2), raising), "exception");
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("sqrt", {s.input({}, {0})})}), raising),
            "exception");
}

TEST_F(Verdicts, TheFactorsOfADeterminantsSlopeMayComeFromTwoEliminations) {
  const ValueId det = s.call("det", {s.input({2, 2}, {1, 1, 1, 1.0001})});
  const auto off_by = [](double error) {
    return last_query([error](QueryReply& query) { query.results[0]->data[0] += error; });
  };
  const Case first = s.asking(Mode::kReverse, {det});
  EXPECT_EQ(outcome(first, off_by(3e-12)), "pass");
  EXPECT_EQ(outcome(first, off_by(1e-6)), "wrong-derivative");
  const Case second = s.asking(Mode::kReverseOverReverse, {det});
  EXPECT_EQ(outcome(second, off_by(3e-8)), "pass");
  EXPECT_EQ(outcome(second, off_by(1e-2)), "wrong-second-derivative");
}

TEST_F(Verdicts, AComplexPowerMayTurnByItsRounding) {
  s.program.outputs = {s.call("vander", {s.input({1}, {-1, 0}, DType::kC128)})};
  const auto turned = [](double angle) -> Tampering {
    return [angle](const Case&, Reply& reply) { reply.outputs[0].data.back() += angle; };
  };
  EXPECT_EQ(outcome(s.program, turned(1.2e-16)), "pass");
  EXPECT_EQ(outcome(s.program, turned(1e-9)), "wrong-value");
}

TEST_F(Verdicts, A0dOperandGivesWayInPromotionUnlessTheOpExpandsIt) {
  const ValueId wide = s.input({}, {0.5});
  const ValueId narrow = s.input({2}, {1, 2}, DType::kF32);
  s.program.outputs = {s.call("logaddexp2", {wide, narrow}), s.call("addr", {wide, narrow, narrow}),
                       s.call("hstack", {wide, narrow})};
  EXPECT_EQ(outcome(s.program, scaled(1)), "pass");
  EXPECT_EQ(Trace(s.program).like(s.program.outputs[0]).dtype, DType::kF32);
  EXPECT_EQ(Trace(s.program).like(s.program.outputs[1]).dtype, DType::kF64);
}

TEST_F(Verdicts, LostDigitsInAValueHideNoPlainErrorInItsDerivative) {
  const auto also_scaled = [](double factor) -> Tampering {
    return [factor](const Case&, Reply& reply) {
      for (Array& output : reply.outputs) output.data[0] *= 1 + 3e-8;
      scale_derivatives(reply, factor);
    };
  };
  const Case c = small_network(Mode::kReverse);
  EXPECT_EQ(outcome(c, also_scaled(-3)), "wrong-derivative");
  EXPECT_EQ(outcome(c, also_scaled(1.01)), "wrong-derivative");
  EXPECT_EQ(outcome(c, also_scaled(1 + 3e-8)), "wrong-value");
}

TEST_F(Verdicts, ThereIsNoAbsoluteFloor) {
  const ValueId y = s.call("mul_scalar", {s.call("sin", {s.input({}, {1})})}, {{"other", 1e-9}});
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("add_scalar", {y})}), scaled(-1)),
            "wrong-derivative");
}

TEST_F(Verdicts, AResidueInAnOutputOfZeroIsLostDigits) {
  const Case c = s.asking(Mode::kReverse, {s.call("relu", {s.input({2}, {-1, -1e20})})});
  const auto severity = [&](double given) {
    const Tampering tamper = [given](const Case&, Reply& reply) {
      reply.outputs[0].data[0] = given;
    };
    return severity_of(runner_of(tamper)->judge(c, Effort::kAll).defect.value());
  };
  EXPECT_EQ(severity(1e-16), Severity::kPrecision);
  EXPECT_EQ(severity(0.5), Severity::kSilent);
}

TEST_F(Verdicts, EveryNestingOfSecondOrderIsJudged) {
  for (const Mode mode :
       {Mode::kReverseOverReverse, Mode::kForwardOverReverse, Mode::kReverseOverForward}) {
    s = {};
    const ValueId x = s.input({}, {0.7});
    const Case c = s.asking(mode, {s.call("mul", {s.call("sin", {x}), x})});
    EXPECT_EQ(outcome(c, scaled(1)), "pass") << name_of(mode);
    EXPECT_EQ(outcome(c, answering(9)), "wrong-second-derivative") << name_of(mode);
  }
}

TEST_F(Verdicts, NoGradientEqualsZerosOnlyWhereTheDerivativeIsZero) {
  const Tampering none = last_query([](QueryReply& query) { query.results[0].reset(); });
  const ValueId x = s.input({}, {0.5});
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("floor", {x})}), none), "pass");
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("sin", {x})}), none), "wrong-derivative");
}

TEST_F(Verdicts, NanNeverPasses) {
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("sin", {s.input({}, {1})})}), answering(NAN)),
            "wrong-derivative");
}

TEST_F(Verdicts, NothingComparedIsNoPass) {
  EXPECT_EQ(outcome(s.asking(Mode::kReverse, {s.call("sum", {s.input({0}, {})})}), scaled(1)),
            "inconclusive");
}

TEST_F(Verdicts, ALoneKinkAllowsAnySlopeBetweenTheOneSidedOnes) {
  const Case c = s.asking(Mode::kReverse, {s.call("leaky_relu", {s.input({}, {0})})});
  for (const double slope : {0.25, 0.6, 1.0})
    EXPECT_EQ(outcome(c, answering(slope)), "pass") << slope;
  for (const double slope : {0.2, 1.1})
    EXPECT_EQ(outcome(c, answering(slope)), "wrong-derivative") << slope;
  EXPECT_EQ(outcome(c, answering(NAN)), "inconclusive");
  const KinkChoice choice = judge_on_libtorch(c).kink.value_or(KinkChoice());
  EXPECT_EQ(choice.statement, "leaky_relu(negative_slope=0.25)");
  EXPECT_EQ(choice.slope, 0.25);
}

TEST_F(Verdicts, AWrongValueIsNotCalledAWrongDerivative) {
  const auto shifted = [](const Case&, Reply& reply) {
    reply.outputs[0].data[0] += 0.1;
    scale_derivatives(reply, 2);
  };
  EXPECT_EQ(outcome(small_network(Mode::kReverse), shifted), "wrong-value");
}

TEST_F(Verdicts, AnIdentityPieceThatEnginesComputeMayRound) {
  const Case c = s.asking(Mode::kReverse, {s.call("hardswish", {s.input({}, {3.492})})});
  EXPECT_NE(shared_libtorch().run(c).outputs[0].data[0], 3.492);
  EXPECT_EQ(outcome(c, scaled(1)), "pass");
}

TEST_F(Verdicts, WhatCancelsForUsNeedNotCancelForTheEngine) {
  // Both the deviations and their tangents are zero, and LibTorch multiplies before it subtracts.
  const Case c = s.asking(Mode::kForward, {s.call("var", {s.input({3}, {1.6, 1.6, 1.6})})});
  EXPECT_EQ(exact_result(c)[0], 0);
  EXPECT_EQ(outcome(c, answering(-6.7e-16)), "pass");
  EXPECT_EQ(outcome(c, answering(1e-8)), "wrong-derivative");
}

TEST_F(Verdicts, ADenseFormulaLeavesRoundingWhereTheDerivativeIsZero) {
  // The first pivot does not depend on the last diagonal element, which is all that varies.
  const ValueId corner = s.call("mul", {s.input({}, {1}), s.constant({2, 2}, {0, 0, 0, 1})});
  const ValueId lower =
      s.call("cholesky", {s.call("add", {corner, s.constant({2, 2}, {4, 1, 1, 3})})});
  const Case c = s.asking(Mode::kReverse, {s.call("select", {s.call("select", {lower})})});
  EXPECT_EQ(exact_result(c)[0], 0);
  EXPECT_EQ(outcome(c, answering(1e-17)), "pass");
  EXPECT_EQ(outcome(c, answering(1e-8)), "wrong-derivative");
}

TEST_F(Verdicts, AnOverflowFromHugeSeedsIsNoFinding) {
  Case c = s.asking(Mode::kReverseOverReverse, {s.call("tanh", {s.input({}, {1})})});
  for (Input& seed : c.seeds) seed.value.data = {1e154};
  EXPECT_EQ(outcome(c, answering(INFINITY)), "inconclusive");
}

TEST_F(Verdicts, TheSignOfAZeroDivisorIsAJump) {
  const ValueId sign =
      s.call("tanh", {s.call("reciprocal", {s.call("abs", {s.constant({}, {0})})})});
  EXPECT_EQ(
      judge_on_libtorch(s.asking(Mode::kReverse, {s.call("mul", {sign, s.input({}, {1})})})).reason,
      "on a jump");
}

TEST_F(Verdicts, ShapesTypesAndInputsAreChecked) {
  const Case c = s.asking(Mode::kReverse, {s.call("neg", {s.input({}, {1})})});
  const auto as = [](const Array& array) {
    return last_query([array](QueryReply& query) { query.results[0] = array; });
  };
  EXPECT_EQ(outcome(c, as({DType::kF64, {1}, {-1}})), "wrong-shape");
  EXPECT_EQ(outcome(c, as({DType::kF32, {}, {-1}})), "wrong-shape");
  EXPECT_EQ(outcome(c, [](const Case&, Reply& reply) { reply.given.back().data[0] = 7; }),
            "modified-input");
}

TEST_F(Verdicts, AnUpdatePermitsARefusalButNoAnswerFromTheNewValue) {
  const ValueId w = s.input({}, {3});
  Case c = s.asking(Mode::kReverse, {s.call("mul", {w, w})});
  const Tampering refusing = last_query([](QueryReply& query) { query = {Status::kRefused}; });
  EXPECT_EQ(outcome(c, refusing), "refusal");
  c.queries.insert(c.queries.begin(), {.kind = Query::Kind::kUpdate,
                                       .wrt = {w},
                                       .seeds = {add_direction(c, {DType::kF64, {}, {1}})}});
  EXPECT_EQ(outcome(c, refusing), "pass");
  const auto from_new_value = [](const Case& asked, Reply& reply) {
    if (asked.queries.empty()) return;
    reply.queries.back() = {.results = {Array{DType::kF64, {}, {8}}}};
    reply.given = {{DType::kF64, {}, {4}}, {DType::kF64, {}, {1}}, {DType::kF64, {}, {1}}};
  };
  EXPECT_EQ(outcome(c, from_new_value), "wrong-derivative");
}

TEST_F(Verdicts, DifferencesOfTheEngineHoldDetachedValuesAndReachIntermediates) {
  const ValueId hidden = s.call("sin", {s.input({}, {1})});
  Case c = s.asking(Mode::kReverse, {s.call("mul", {hidden, s.call("detach", {hidden})})});
  c.queries[0].wrt = {hidden};
  const Defect defect = runner_of(scaled(2))->judge(c, Effort::kSuspects).defect.value_or(Defect());
  EXPECT_NEAR(defect.differences.value_or(0).value, std::sin(1.0), 1e-10);
}

TEST_F(Verdicts, TheLibTorchOracleIsGivenNoOverlappingView) {
  // Written to as it is, the view would change in both rows.
  const ValueId windows = s.call("unfold", {s.input({3}, {1, 2, 3})}, {{"size", int64_t{2}}});
  const ValueId y = s.call("select_scatter", {windows, s.input({2}, {7, 8})});
  EXPECT_EQ(ask_libtorch(Trace(s.asking(Mode::kReverse, {y})), shared_libtorch()).at(y),
            (std::vector<double>{7, 8, 2, 3}));
}

TEST_F(Verdicts, WhereLibTorchAloneIsOffTheEnginePasses) {
  const Case c = s.asking(Mode::kReverse, {s.call("sin", {s.input({}, {1})})});
  const auto wrong = runner_of(scaled(2));
  const Verdict verdict = judge(Trace(c), {shared_libtorch(), wrong->engine(), true}, Effort::kAll);
  EXPECT_EQ(verdict.outcome, Outcome::kPass);
  EXPECT_TRUE(verdict.libtorch_off);
}

TEST_F(Verdicts, AForwardPassThatIsWrongNearThePointIsNotBlamedOnTheExactOracle) {
  // The same value at 1 as the reference, and twice the slope.
  const auto steeper = [](const Case&, Reply& reply) {
    reply.outputs[0].data[0] = 2 * reply.outputs[0].data[0] + 1;
    scale_derivatives(reply, 2);
  };
  const Verdict verdict = runner_of(steeper)->judge(
      s.asking(Mode::kReverse, {s.call("neg", {s.input({}, {1})})}), Effort::kAll);
  EXPECT_EQ(verdict.outcome, Outcome::kInconclusive);
  EXPECT_EQ(verdict.oracle_fault, "");
}

TEST_F(Verdicts, AWrongRuleOfTheReferenceIsBlamedOnTheExactOracle) {
  static constexpr Primitive kSteep{[](double x) { return -x; }, [](double) { return 1.0; },
                                    [](Ball, Ball) { return Slopes{-2.0, 0.0}; }};
  Op wrong = op_named("neg");
  wrong.forward = [](const Call& call) {
    return map([](const Scalar& x) { return apply(kSteep, x); }, call[0]);
  };
  Case c = s.asking(Mode::kReverse, {s.call("neg", {s.input({}, {1})})});
  c.statements[0].op = &wrong;
  const Verdict verdict = runner_of(scaled(1))->judge(c, Effort::kSuspects);
  EXPECT_EQ(verdict.outcome, Outcome::kInconclusive);
  EXPECT_NE(verdict.oracle_fault, "");
}

}  // namespace
}  // namespace gradfuzz
