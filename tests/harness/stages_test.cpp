// Stages, styles, and reductions that one run leaves to the next.
#include "harness/triage/stages.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/campaign/campaign.h"
#include "harness/store/backlog.h"
#include "harness/store/files.h"
#include "harness/store/merge.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

class Stages : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder / "corpus");
    info = shared_libtorch().info();
    info.stages = {{"eager", false}, {"traced", true}};
    info.styles = {Style::kDynamicShapes, Style::kCalledTwice};
    campaign.policy.restrict_to({&op_named("erf"), &op_named("cos")});
    campaign.policy.restrict_to(bit(Mode::kReverse));
    campaign.policy.mutation = 0;
    campaign.order.cases = 40;
    campaign.order.seed = 1;
  }
  void TearDown() override { fs::remove_all(folder); }

  /// The derivative of erf is wrong at these stages. The whole engine's name is empty.
  static Tampering wrong_at(const std::set<std::string>& stages) {
    return [stages](const Case& c, Reply& reply) {
      if (stages.contains(c.stage) && differentiates_erf(c)) scale_derivatives(reply, 1.5);
    };
  }

  static bool differentiates_erf(const Case& c) {
    const Case straight = without_control_flow(Trace(c));
    bool found = false;
    step_through(straight, [&](const Interpreter& run, size_t at) {
      if (at == straight.statements.size()) return;
      const Statement& call = straight.statements[at];
      found |= call.op->name == "erf" && run.is_tracked(call.operands[0]);
    });
    return found;
  }

  static Case chain() {
    Sketch s;
    return s.asking(Mode::kReverse,
                    {s.call("cos", {s.call("erf", {s.call("sin", {s.input({2}, {0.5, 0.25})})})})});
  }

  Finding minimized(const Tampering& tamper, const Case& c) const {
    const auto runner = runner_of(tamper, false, info);
    return minimize(*runner, c, runner->judge(c, Effort::kSuspects).defect.value()).value();
  }

  Summary run(const Tampering& tamper, const char* store = "out") {
    campaign.make_runner = [&] { return runner_of(tamper, false, info); };
    return run_campaign(campaign, Corpus(folder / "corpus"), Store(folder / store));
  }

  size_t backlog(const char* store, const Shard& shard = {}) const {
    return Backlog(Store(folder / store), info).files(shard).size();
  }

  fs::path folder = fs::temp_directory_path() / ("gradfuzz-stages-" + std::to_string(getpid()));
  Campaign campaign;
  EngineInfo info;
};

TEST_F(Stages, AFindingNamesTheCheapestStageThatShowsIt) {
  EXPECT_EQ(minimized(wrong_at({"eager", "traced", ""}), chain()).minimized.stage, "eager");
  EXPECT_EQ(minimized(wrong_at({"traced", ""}), chain()).minimized.stage, "traced");
  EXPECT_EQ(minimized(wrong_at({""}), chain()).minimized.stage, "");
}

TEST_F(Stages, AnEagerBugCostsNoFurtherCompilation) {
  int compiled = 0;
  const Finding finding = minimized(
      [&](const Case& c, Reply& reply) {
        // Finite differences have no query.
        compiled += c.stage != "eager" && !c.queries.empty() ? 1 : 0;
        if (uses_op(c, "erf")) scale_derivatives(reply, 1.5);
      },
      chain());
  EXPECT_EQ(statement_count(finding.minimized), 1U);
  EXPECT_EQ(compiled, 1);
}

TEST_F(Stages, OnlyTheStyleThatABugNeedsIsKeptAndNamed) {
  Case c = chain();
  c.styles = info.styles;
  const Finding finding = minimized(
      [](const Case& asked, Reply& reply) {
        if (asked.styles.contains(Style::kCalledTwice) && uses_op(asked, "erf"))
          scale_derivatives(reply, 1.5);
      },
      c);
  EXPECT_EQ(finding.minimized.styles, std::set{Style::kCalledTwice});
  EXPECT_EQ(finding.identity.text(), "wrong-derivative in erf (reverse, called-twice)");
}

TEST_F(Stages, ACaseKeepsItsStageAndStylesOnlyOnAnEngineThatHasThem) {
  Case c = chain();
  c.stage = "traced";
  c.styles = {Style::kDynamicShapes, Style::kGraphBreaks};
  const Case read = case_from_text(case_to_text(c));
  EXPECT_EQ(std::tie(read.stage, read.styles), std::tie(c.stage, c.styles));
  EXPECT_EQ(fitted(c, info).stage, "traced");
  EXPECT_EQ(fitted(c, info).styles, std::set{Style::kDynamicShapes});
  EXPECT_EQ(fingerprint(fitted(c, shared_libtorch().info())), fingerprint(chain()));
  c.styles.insert(Style::kFuncGrad);
  EXPECT_THROW(case_from_text(case_to_text(c)), InvalidCase);
}

TEST_F(Stages, OnlyAFunctionAroundTheProgramMayRefuseOverAnUnusedInput) {
  info.compiles = true;
  info.styles = {Style::kGraphBreaks, Style::kFuncGrad};
  Case c = chain();
  const ValueId unused = add_input(c, Array::filled(DType::kF64, {}, 1));
  const ValueId step = add_direction(c, Array::filled(DType::kF64, {}, 1));
  c.queries.insert(c.queries.begin(),
                   {.kind = Query::Kind::kUpdate, .wrt = {unused}, .seeds = {step}});
  const auto runner = runner_of(
      [](const Case&, Reply& reply) { reply.queries.back() = {Status::kRefused, "overwritten"}; },
      false, info);
  c.styles = {Style::kFuncGrad};
  EXPECT_TRUE(runner->judge(c, Effort::kQuick).refused);
  c.styles = {Style::kGraphBreaks};
  EXPECT_EQ(runner->judge(c, Effort::kQuick).outcome, Outcome::kFail);
}

TEST_F(Stages, WhatAScreenFindsIsReportedAsTheWholeEngines) {
  info.screens = true;
  const Summary summary = run(wrong_at({"eager", ""}));
  EXPECT_GT(summary.screened, summary.cases() / 2);
  EXPECT_LT(summary.screened, summary.cases());
  ASSERT_EQ(summary.findings.size(), 1U);
  EXPECT_EQ(summary.findings.begin()->second.finding.minimized.stage, "");
}

TEST_F(Stages, AFaultOfTheScreenAloneIsNoFinding) {
  info.screens = true;
  const Summary summary = run(wrong_at({"eager"}));
  EXPECT_EQ(summary.with(Outcome::kFail), 0);
  EXPECT_GT(summary.with(Outcome::kPass), summary.cases() * 3 / 4);
}

TEST_F(Stages, WithNoScreenABugOfTheWholeEngineAloneFailsEveryCaseOfItsOp) {
  info.screens = true;
  const int64_t screened = run(wrong_at({""})).with(Outcome::kFail);
  campaign.search.screens = false;
  const Summary summary = run(wrong_at({""}), "other");
  EXPECT_EQ(summary.screened, 0);
  EXPECT_GT(summary.with(Outcome::kFail), screened + 5);
}

TEST_F(Stages, AnOpThatACompilerDeclinesDoesNotWasteAllThoseBesideIt) {
  info.compiles = true;
  campaign.value_sets = 1;
  campaign.policy = Policy();
  campaign.policy.restrict_to({&op_named("erf"), &op_named("cos"), &op_named("exp"),
                               &op_named("atan"), &op_named("sin"), &op_named("tanh"),
                               &op_named("sinh"), &op_named("asinh")});
  campaign.policy.restrict_to(bit(Mode::kReverse));
  std::set<size_t> declined;
  const Summary summary = run([&](const Case& c, Reply& reply) {
    if (c.outputs.size() < 4 || !uses_op(c, "erf")) return;
    reply = {.status = Status::kUnsupported, .message = "no erf among so many"};
    declined.insert(fingerprint(c));
  });
  EXPECT_GT(declined.size(), 5U);
  EXPECT_LT(summary.with(Outcome::kUnsupported), 3);
}

TEST_F(Stages, AnUpdateThatACompilerMissesIsOneBugWhicheverOpShowsIt) {
  info.compiles = true;
  info.stages.clear();
  info.styles.clear();
  campaign.value_sets = 5;
  campaign.order.cases = 150;
  const Summary summary = run([](const Case& c, Reply& reply) {
    if (Features(c).has(Feature::kUpdate) && (uses_op(c, "erf") || uses_op(c, "cos")))
      scale_derivatives(reply, 2);
  });
  ASSERT_EQ(summary.findings.size(), 1U);
  EXPECT_GT(summary.findings.begin()->second.hits, 4);
}

TEST_F(Stages, ABugOfTheCorpusNeedsNoReductionOnACompilerAndHidesNoOther) {
  info.compiles = true;
  campaign.value_sets = 1;
  const Finding known = minimized(wrong_at({""}), chain());
  CorpusEntry entry{folder / "corpus" / "erf", "title", "why"};
  entry.expect({.engine = info.name,
                .version = info.version,
                .outcome = Outcome::kFail,
                .seen = known.defect});
  write_file(entry.case_file(), case_to_text(known.minimized));
  entry.save();
  campaign.reduction_seconds = 0;
  const Summary summary = run(wrong_at({""}));
  ASSERT_EQ(summary.findings.size(), 1U);
  const Occurrence& found = summary.findings.begin()->second;
  EXPECT_EQ(found.novelty, Novelty::kKnown);
  EXPECT_EQ(fingerprint(found.finding.minimized), fingerprint(known.minimized));
  EXPECT_NE(fingerprint(found.finding.original), fingerprint(known.minimized));
  EXPECT_GT(found.hits, 20);
  EXPECT_EQ(summary.set_aside, 0);

  campaign.reduction_seconds.reset();
  const Summary with_other = run(
      [](const Case& c, Reply& reply) {
        if (c.stage.empty() && (uses_op(c, "erf") || uses_op(c, "cos")))
          scale_derivatives(reply, 1.5);
      },
      "other");
  EXPECT_TRUE(std::ranges::any_of(with_other.findings, [](const auto& item) {
    return is_alarm(item.second.status) &&
           item.second.finding.identity.culprits == std::vector<std::string>{"cos"};
  }));
}

TEST_F(Stages, ALargeProgramThatIsTooSlowGetsNoMoreValues) {
  info.compiles = true;
  campaign.value_sets = 4;
  campaign.policy.want_sizes(false, true);
  campaign.policy.most_large_elements = 1 << 17;
  campaign.order.cases.reset();
  campaign.order.seconds = 600;
  std::atomic<bool> is_enough = false;
  campaign.interrupt = &is_enough;
  std::vector<std::string> slow;
  run([&](const Case& c, Reply& reply) {
    if (array_size(c.inputs[0].value.shape) <= 1 << 15) return;
    reply.status = Status::kHang;
    std::string program = to_text(c.inputs[0].value.shape);
    for (const Statement& call : c.statements) program += call.op->name;
    slow.push_back(program);
    is_enough = slow.size() >= 3;
  });
  ASSERT_GE(slow.size(), 3U);
  EXPECT_EQ(std::ranges::adjacent_find(slow), slow.end()) << slow[0];
}

TEST_F(Stages, WhatARunHasNoTimeToReduceIsFinishedByTheNext) {
  campaign.reduction_seconds = 0;
  const Summary first = run(wrong_at({""}));
  EXPECT_TRUE(first.findings.empty());
  EXPECT_GT(first.set_aside, 1);
  EXPECT_EQ(first.unexplained, first.set_aside);
  EXPECT_EQ(backlog("out"), first.set_aside);
  EXPECT_EQ(backlog("out", {0, 2}) + backlog("out", {1, 2}), first.set_aside);
  merge_stores({sound_store(folder / "out")}, Store(folder / "merged"));
  EXPECT_EQ(backlog("merged"), first.set_aside);

  campaign.reduction_seconds.reset();
  campaign.order.cases = 1;
  campaign.policy.restrict_to({&op_named("cos")});
  const Summary second = run(wrong_at({""}));
  ASSERT_EQ(second.findings.size(), 1U);
  EXPECT_EQ(second.findings.begin()->second.finding.identity.culprits,
            std::vector<std::string>{"erf"});
  EXPECT_EQ(second.alarms(), 1);
  EXPECT_EQ(backlog("out"), 0U);
  merge_stores({sound_store(folder / "out")}, Store(folder / "merged"));
  EXPECT_EQ(backlog("merged"), 0U);
}

TEST_F(Stages, AReductionThatIsCutShortKeepsWhatItHasGained) {
  const auto runner = runner_of(wrong_at({""}), false, info);
  const Case c = chain();
  const Defect defect = runner->judge(c, Effort::kSuspects).defect.value();
  const auto until_shorter = [](const Case& best) {
    if (statement_count(best) < 3) throw OutOfTime(best);
  };
  try {
    minimize(*runner, c, defect, {.on_step = until_shorter});
    FAIL();
  } catch (const OutOfTime& late) {
    const Finding kept = minimize(*runner, late.best, defect, {.keeps_case = true}).value();
    EXPECT_EQ(fingerprint(kept.minimized), fingerprint(late.best));
  }
}

}  // namespace
}  // namespace gradfuzz
