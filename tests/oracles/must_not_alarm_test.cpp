// Each of these looks wrong and is not. A test also shows that the engine does give the odd answer.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

class MustNotAlarm : public testing::Test {
 protected:
  /// Judges the case, and returns the engine's last result.
  std::vector<double> answer(ValueId output, Outcome expected, Mode mode = Mode::kReverse) {
    const Case c = s.asking(mode, {output});
    verdict = judge_on_libtorch(c);
    EXPECT_EQ(name_of(verdict.outcome), name_of(expected)) << verdict.reason;
    EXPECT_EQ(verdict.oracle_fault, "");
    const QueryReply last = shared_libtorch().run(c).queries.back();
    return last.results.empty() ? std::vector<double>() : last.results[0].value_or(Array()).data;
  }

  Sketch s;
  Verdict verdict;
};

TEST_F(MustNotAlarm, RefusalAfterAWriteElsewhereInTheStorage) {
  const ValueId y = s.call("clone", {s.input({4}, {1, 2, 3, 4})});
  const ValueId z = s.call("sin", {s.call("slice", {y}, {{"end", int64_t{2}}})});
  s.write("mul_scalar", {s.call("slice", {y}, {{"start", int64_t{2}}, {"end", int64_t{4}}})});
  answer(z, Outcome::kPass);
  EXPECT_TRUE(verdict.refused);
}

TEST_F(MustNotAlarm, RefusalAfterAWriteToASavedOutput) {
  const ValueId y = s.call("exp", {s.input({2}, {1, 2})});
  s.write("add_scalar", {y});
  answer(y, Outcome::kPass);
  EXPECT_TRUE(verdict.refused);
}

TEST_F(MustNotAlarm, DerivativesComputedFromARoundedOutput) {
  for (const auto& [op, x] :
       {std::pair("tanh", 12.0), {"tanh", 20.0}, {"sigmoid", 40.0}, {"expm1", -40.0}}) {
    s = {};
    const ValueId y = s.call(op, {s.input({}, {x})});
    const double right = exact_result(s.asking(Mode::kReverse, {y}))[0];
    EXPECT_GT(std::abs(answer(y, Outcome::kPass)[0] / right - 1), 1e-8) << op;
    answer(y, Outcome::kPass, Mode::kReverseOverReverse);
  }
}

TEST_F(MustNotAlarm, TanhInBfloat16) {
  EXPECT_EQ(answer(s.call("tanh", {s.input({}, {4}, DType::kBF16)}), Outcome::kPass)[0], 0);
}

TEST_F(MustNotAlarm, AnUnusedElementOnASingularPoint) {
  const ValueId roots = s.call("sqrt", {s.input({2}, {0, 4})});
  EXPECT_TRUE(std::isnan(
      answer(s.call("select", {roots}, {{"index", int64_t{1}}}), Outcome::kInconclusive)[0]));
}

TEST_F(MustNotAlarm, OverflowInsideAHandWrittenSigmoid) {
  for (const auto& [dtype, x] : {std::pair(DType::kF32, -100.0), {DType::kF64, -800.0}}) {
    s = {};
    const ValueId sum =
        s.call("add_scalar", {s.call("exp", {s.call("neg", {s.input({}, {x}, dtype)})})});
    EXPECT_TRUE(std::isnan(answer(s.call("reciprocal", {sum}), Outcome::kInconclusive)[0]));
  }
}

TEST_F(MustNotAlarm, TheUnselectedSideOfWhere) {
  const ValueId x = s.input({2}, {-1, 4});
  const ValueId positive = s.call("gt", {x, s.constant({}, {0})});
  const ValueId y = s.call("where", {positive, s.call("sqrt", {x}), x});
  EXPECT_TRUE(std::isnan(answer(y, Outcome::kInconclusive)[0]));
}

TEST_F(MustNotAlarm, ADetachedFactor) {
  const ValueId x = s.input({}, {3});
  EXPECT_EQ(answer(s.call("mul", {x, s.call("detach", {x})}), Outcome::kPass)[0], 3);
  EXPECT_TRUE(verdict.by_exact && verdict.by_differences && verdict.by_libtorch);
}

TEST_F(MustNotAlarm, AKinkWhereTheTangentIsZero) {
  const ValueId x = s.input({}, {0});
  EXPECT_EQ(answer(s.call("relu", {s.call("mul", {x, x})}), Outcome::kInconclusive,
                   Mode::kReverseOverReverse)[0],
            0);
  EXPECT_EQ(verdict.reason, "on a kink");
}

TEST_F(MustNotAlarm, AStructuredOperandQueriedDirectly) {
  const std::vector<double> gradient =
      answer(s.call("cholesky", {s.input({2, 2}, {4, 1, 1, 3})}), Outcome::kInconclusive);
  EXPECT_DOUBLE_EQ(gradient[1], gradient[2]);
  EXPECT_EQ(verdict.reason, "an operand lacks its structure");
}

/// How a case ends on an engine whose last result is this one number.
Outcome outcome_if_it_gives(const Case& c, double value) {
  const auto runner = runner_of([=](const Case& asked, Reply& reply) {
    if (!asked.queries.empty())
      reply.queries.back().results[0] = Array::filled(DType::kF64, {}, value);
  });
  return runner->judge(c, Effort::kSuspects).outcome;
}

TEST_F(MustNotAlarm, TermsOfASecondDerivativeThatCancel) {
  // JAX differentiates 1 / (1 + x) * 1 / (1 - x).
  const Case c = s.asking(Mode::kReverseOverReverse, {s.call("atanh", {s.input({}, {0})})});
  EXPECT_EQ(outcome_if_it_gives(c, 1.1e-16), Outcome::kPass);
  EXPECT_EQ(outcome_if_it_gives(c, 1e-9), Outcome::kFail);
}

TEST_F(MustNotAlarm, ACompiledProgramThatSavesAnInputItDoesNotDifferentiate) {
  const ValueId constant = s.constant({}, {1});
  Case c = s.asking(Mode::kReverse, {s.call("add", {s.call("sin", {constant}), s.input({}, {1})})});
  c.queries.insert(c.queries.begin(),
                   {.kind = Query::Kind::kUpdate, .wrt = {constant}, .seeds = c.queries[0].seeds});
  const Tampering refuse = [](const Case&, Reply& reply) {
    reply.queries.back() = {Status::kRefused};
  };
  EngineInfo info = shared_libtorch().info();
  for (const bool compiles : {false, true}) {
    info.compiles = compiles;
    EXPECT_EQ(runner_of(refuse, false, info)->judge(c, Effort::kSuspects).refused, compiles);
  }
}

TEST_F(MustNotAlarm, ARoundedOperand) {
  // tinygrad's cosine is sin(pi / 2 - x).
  const Case c = s.asking(Mode::kReverse, {s.call("sin", {s.input({}, {10000})})});
  EXPECT_EQ(outcome_if_it_gives(c, -0.952155368258787), Outcome::kPass);
  EXPECT_EQ(outcome_if_it_gives(c, -0.95215), Outcome::kFail);
}

TEST_F(MustNotAlarm, OneLessTheOtherShareInLogaddexp) {
  // MLX gives 0 for 4e-18.
  const Case c =
      s.asking(Mode::kReverse, {s.call("logaddexp", {s.constant({}, {40}), s.input({}, {0})})});
  EXPECT_EQ(outcome_if_it_gives(c, 0), Outcome::kPass);
  EXPECT_EQ(outcome_if_it_gives(c, 1e-9), Outcome::kFail);
}

TEST_F(MustNotAlarm, ATangentOfZeroThroughAConstantOnASingularPoint) {
  const ValueId root = s.call("sqrt", {s.constant({}, {0})});
  const Case c = s.asking(Mode::kForward, {s.call("add", {root, s.input({}, {1})})});
  EXPECT_EQ(outcome_if_it_gives(c, NAN), Outcome::kInconclusive);
  EXPECT_EQ(outcome_if_it_gives(c, 2), Outcome::kFail);
}

TEST_F(MustNotAlarm, ACountThatRoundsToZeroInPoissonsLoss) {
  const auto narrow = [&](double value) { return s.constant({}, {value}, DType::kF32); };
  const ValueId sum = s.call("add", {s.input({}, {0x1p-30}, DType::kF32), narrow(1)});
  const ValueId count = s.call("sub", {sum, narrow(1)});
  const ValueId loss = s.call("poisson_nll_loss", {narrow(1), count}, {{"full", true}});
  EXPECT_TRUE(std::isnan(answer(loss, Outcome::kInconclusive).at(0)));
}

TEST_F(MustNotAlarm, AQuotientByZeroThatIsAddedToAnEmptyTensor) {
  const ValueId y = s.call("addcdiv", {s.constant({0}, {}), s.constant({}, {1}), s.input({}, {0})});
  EXPECT_TRUE(std::isnan(answer(y, Outcome::kInconclusive, Mode::kReverseOverReverse).at(0)));
}

}  // namespace
}  // namespace gradfuzz
