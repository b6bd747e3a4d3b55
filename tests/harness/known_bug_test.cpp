#include "harness/triage/known_bug.h"

#include <gtest/gtest.h>

#include "harness/report/report.h"
#include "harness/store/rows.h"
#include "ops/rewrites/edit.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

Case chain(std::initializer_list<const char*> ops, double at = 1, Mode mode = Mode::kReverse) {
  Sketch s;
  ValueId y = s.input({}, {at});
  for (const char* op : ops) y = s.call(op, {y});
  return s.asking(mode, {y});
}

Tampering scaling(const char* op, double factor) {
  return [=](const Case& c, Reply& reply) {
    if (uses_op(c, op)) scale_derivatives(reply, factor);
  };
}

Finding finding_of(const Runner& runner, const Case& c) {
  return minimize(runner, c, runner.judge(c, Effort::kQuick).defect.value()).value();
}

bool explains(const KnownBug& bug, const Runner& runner, const Case& c) {
  return bug.explains(runner, c, runner.judge(c, Effort::kQuick).defect.value());
}

TEST(Findings, AnErrorInTheLastBitShowsInTheHeadline) {
  const Case c = chain({"clone"}, 2);
  const auto runner =
      runner_of([](const Case&, Reply& reply) { reply.outputs[0].data[0] -= 0x1p-52; });
  EXPECT_EQ(headline(c, runner->judge(c, Effort::kQuick).defect.value()),
            "v1 is 1.9999999999999998, and should be 2");
}

TEST(KnownBugs, AnErrorOfAnotherSizeIsAnotherBug) {
  const auto explained = [](double known, double now) {
    const KnownBug bug(finding_of(*runner_of(scaling("erf", known)), chain({"erf"})));
    const auto runner = runner_of(scaling("erf", now));
    return bug.explains(*runner, finding_of(*runner, chain({"erf"})));
  };
  EXPECT_TRUE(explained(1 + 3e-8, 1 + 5e-8));
  EXPECT_TRUE(explained(2, 1.5));
  for (const double factor : {-3.0, 1.01, 0.0, double{NAN}})
    EXPECT_FALSE(explained(1 + 3e-8, factor)) << factor;
  EXPECT_FALSE(explained(2, 1.01));
  EXPECT_FALSE(explained(0, -3));
}

TEST(KnownBugs, AWrongValueExplainsNoDerivativeBesideARightValue) {
  const auto zeroed = runner_of([](const Case& c, Reply& reply) {
    if (uses_op(c, "erf")) reply.outputs[0].data[0] = 0;
  });
  const KnownBug bug(finding_of(*zeroed, chain({"erf"})));
  EXPECT_FALSE(explains(bug, *runner_of(scaling("erf", 1.01)), chain({"erf"})));
}

TEST(KnownBugs, OneThatNeedsAZeroExplainsNothingElsewhere) {
  const auto runner = runner_of(scaling("erf", 2));
  const Case at_zero = chain({"erf"}, 0);
  const KnownBug bug(at_zero, *runner->judge(at_zero, Effort::kQuick).defect, {"erf"});
  EXPECT_FALSE(explains(bug, *runner, chain({"erf"})));
  EXPECT_TRUE(explains(bug, *runner, chain({"log", "erf", "exp"})));
}

TEST(KnownBugs, WhatStillFailsAfterTheRepairIsAnotherBug) {
  const KnownBug bug(finding_of(*runner_of(scaling("erf", 2)), chain({"erf"})));
  const Case c = chain({"atan", "erf", "exp"});
  EXPECT_TRUE(explains(bug, *runner_of(scaling("erf", 2)), c));
  // The other is before it, where a repair that cut the graph would hide it.
  const auto both = runner_of([](const Case& asked, Reply& reply) {
    scaling("erf", 2)(asked, reply);
    scaling("atan", 1.5)(asked, reply);
  });
  EXPECT_FALSE(explains(bug, *both, c));
  EXPECT_EQ(finding_of(*both, bug.repaired(c).value()).identity.culprits,
            std::vector<std::string>{"atan"});
}

TEST(KnownBugs, OneOfForwardModeExplainsNothingInReverse) {
  const auto runner = runner_of(scaling("erf", 2));
  const Case forward = chain({"erf"}, 1, Mode::kForward);
  const KnownBug bug(forward, *runner->judge(forward, Effort::kQuick).defect, {"erf"});
  EXPECT_FALSE(explains(bug, *runner, chain({"erf"})));
  EXPECT_TRUE(explains(bug, *runner, chain({"erf", "exp"}, 1, Mode::kForward)));
}

TEST(KnownBugs, ACrashIsPutDownToAnOpOnlyIfItGoesWithThatOp) {
  const auto runner = runner_of([](const Case& asked, Reply& reply) {
    if (uses_op(asked, "cos")) reply = {.status = Status::kCrash};
  });
  EXPECT_TRUE(
      explains(KnownBug(chain({"cos"}), {Kind::kCrash}, {"cos"}), *runner, chain({"erf", "cos"})));
  EXPECT_FALSE(
      explains(KnownBug(chain({"erf"}), {Kind::kCrash}, {"erf"}), *runner, chain({"erf", "cos"})));
}

TEST(KnownBugs, TheSameWordsNeedOnlyOneOfTheSameOps) {
  const auto raising = [](const char* message) {
    return runner_of([message](const Case& c, Reply& reply) {
      if (uses_op(c, "erf") && (uses_op(c, "atan") || uses_op(c, "cos")))
        reply = {.status = Status::kError, .message = message};
    });
  };
  const auto runner = raising("a zero is written");
  const KnownBug bug(finding_of(*runner, chain({"erf", "atan"})));
  ASSERT_EQ(bug.precondition().culprits().size(), 2);
  EXPECT_TRUE(explains(bug, *runner, chain({"erf", "cos"})));
  EXPECT_FALSE(explains(bug, *raising("out of range"), chain({"erf", "cos"})));
}

TEST(KnownBugs, AStaleValueThatACompilerShowsWithOneOpExplainsItWithOthers) {
  EngineInfo info = shared_libtorch().info();
  info.compiles = true;
  const auto updated = [](const char* op) {
    Case c = chain({op});
    const ValueId delta = add_direction(c, Array::filled(DType::kF64, {}, 0));
    c.queries.push_back({.kind = Query::Kind::kUpdate, .wrt = {c.inputs[0].id}, .seeds = {delta}});
    return c;
  };
  const Tampering tamper = [](const Case& c, Reply& reply) {
    if (c.queries.size() > 1 || uses_op(c, "erf")) scale_derivatives(reply, 2);
  };
  const auto runner = runner_of(tamper, false, info);
  const KnownBug stale(updated("sin"), *runner->judge(updated("sin"), Effort::kQuick).defect, {});
  EXPECT_TRUE(explains(stale, *runner, updated("cos")));
  EXPECT_FALSE(explains(stale, *runner, updated("erf")));
}

TEST(Severities, AReductionDoesNotShrinkAPlainErrorIntoLostDigits) {
  // The simpler the value, the smaller the error.
  const auto runner = runner_of([](const Case& c, Reply& reply) {
    if (uses_op(c, "erf"))
      scale_derivatives(reply, c.inputs[0].value.data[0] < 0 ? 1.06 : 1.000005);
  });
  EXPECT_EQ(finding_of(*runner, chain({"erf"}, -0.85)).severity(), Severity::kSilent);
  EXPECT_EQ(finding_of(*runner, chain({"erf"}, 0.85)).severity(), Severity::kPrecision);
}

TEST(Severities, EachKindOfWrongHasItsOwn) {
  const auto severity = [](const Tampering& tamper, Mode mode) {
    return finding_of(*runner_of(tamper), chain({"erf"}, 1, mode)).severity();
  };
  const Tampering in_forward_mode = [](const Case& c, Reply& reply) {
    if (!c.queries.empty() && !c.queries[0].is_reverse()) scale_derivatives(reply, 2);
  };
  EXPECT_EQ(severity(scaling("erf", 0), Mode::kReverse), Severity::kSilent);
  EXPECT_EQ(severity(in_forward_mode, Mode::kForward), Severity::kCorner);
  EXPECT_EQ(severity(scaling("erf", NAN), Mode::kReverse), Severity::kNotFinite);
  EXPECT_EQ(severity([](const Case&, Reply& reply) { reply = {.status = Status::kError}; },
                     Mode::kReverse),
            Severity::kError);
}

TEST(Messages, AreTheSameWithoutTheirNumbersShapesAndTypes) {
  const std::string gist =
      gist_of("RuntimeError: size 3 of Double[2, 3] must match 'a'\nat line 7");
  EXPECT_EQ(gist, "size of must match");
  EXPECT_EQ(gist_of("size 17 of Half[5] must match 'b'"), gist);
  EXPECT_EQ(gist_of(gist), gist);
  EXPECT_NE(gist_of("RuntimeError: size 3 of Double[2, 3] must be even"), gist);
}

TEST(Rows, TheWorstFormHeadsItsBug) {
  const auto heads = heads_of_rows({{.id = "a", .severity = Severity::kError},
                                    {.id = "b", .parent = "a", .severity = Severity::kCorner},
                                    {.id = "c", .entry = "e"},
                                    {.id = "d", .entry = "e", .triggers = 1},
                                    {.id = "f", .entry = "e", .is_fixed = true}});
  EXPECT_EQ(heads, (std::map<std::string, std::string>{
                       {"a", "b"}, {"b", "b"}, {"c", "c"}, {"d", "c"}, {"f", "f"}}));
}

}  // namespace
}  // namespace gradfuzz
