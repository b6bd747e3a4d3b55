#include "harness/campaign/campaign.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "generators/program/generate.h"
#include "harness/campaign/steering.h"
#include "harness/store/files.h"
#include "harness/support/support.h"
#include "ops/format/json.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

class Campaigns : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder / "corpus");
    info = shared_libtorch().info();  // A worker ends with the thread that started it.
    campaign.policy.restrict_to(
        {&op_named("erf"), &op_named("cos"), &op_named("sub"), &op_named("flip")});
    campaign.policy.restrict_to(bit(Mode::kReverse));
    campaign.policy.mutation = 0;
    campaign.order.cases = 60;
    campaign.order.seed = 1;
  }
  void TearDown() override { fs::remove_all(folder); }

  Summary run(const Tampering& tamper) {
    campaign.make_runner = [&] { return runner_of(tamper, false, info); };
    // Each run is a first night. Support records stay.
    fs::remove(folder / "out" / "store.sqlite");
    fs::remove_all(folder / "out" / "findings");
    Summary summary = run_campaign(campaign, Corpus(folder / "corpus"), Store(folder / "out"));
    // LibTorch itself may write to a cotangent; the corpus has that one.
    std::erase_if(summary.findings, [](const auto& item) {
      return item.second.finding.identity.kind == Defect::Kind::kModifiedInput;
    });
    return summary;
  }

  static void wrong_erf(const Case& c, Reply& reply) {
    if (uses_op(without_control_flow(Trace(c)), "erf")) scale_derivatives(reply, 1.5);
  }

  fs::path folder = fs::temp_directory_path() / ("gradfuzz-test-" + std::to_string(getpid()));
  Campaign campaign;
  EngineInfo info;
};

TEST_F(Campaigns, OneBugIsOneFindingWithItsFiles) {
  const Summary summary = run(wrong_erf);
  for (const auto& [id, found] : summary.findings)
    EXPECT_EQ(found.finding.identity.text(), "wrong-derivative in erf (reverse)");
  ASSERT_EQ(summary.findings.size(), 1U);
  const Occurrence& occurrence = summary.findings.begin()->second;
  EXPECT_GT(occurrence.hits, 5);
  EXPECT_EQ(summary.cases(), 60);
  EXPECT_EQ(occurrence.novelty, Novelty::kNew);
  EXPECT_EQ(statement_count(load_case(occurrence.files.case_file)), 1U);
  EXPECT_TRUE(fs::exists(occurrence.files.reproducer) && fs::exists(occurrence.files.report));
}

TEST_F(Campaigns, ABugOfNoOpIsNotBlamedOnOne) {
  const Summary summary = run([](const Case& c, Reply& reply) {
    if (!c.intermediates().empty()) scale_derivatives(reply, 2);
  });
  ASSERT_EQ(summary.findings.size(), 1U);
  EXPECT_EQ(summary.findings.begin()->second.finding.identity.text(),
            "wrong-derivative (reverse, intermediate, input-as-output)");
}

TEST_F(Campaigns, JobsDoNotChangeTheResult) {
  const Summary one = run(wrong_erf);
  campaign.order.jobs = 3;
  const Summary three = run(wrong_erf);
  EXPECT_EQ(one.outcomes, three.outcomes);
  EXPECT_EQ(one.features, three.features);
  EXPECT_EQ(one.findings.begin()->second.first_case, three.findings.begin()->second.first_case);
}

TEST_F(Campaigns, CoverageHoldsOnlyWhatWasCompared) {
  const Json coverage = run([](const Case& c, Reply& reply) {
                          // Each is a refusal or an exception, and neither compares anything.
                          if (uses_op(c, "erf") && !c.queries.empty())
                            reply.queries[0] = {Status::kRefused};
                        }).coverage.json();
  EXPECT_EQ(coverage["never_compared"]["first"], Json::array({"erf"}));
  EXPECT_GT(coverage["ops"]["cos"]["f64"][0], 0);
  EXPECT_EQ(coverage["ops"]["cos"]["f64"][1], 0);
}

TEST_F(Campaigns, TheCorpusMakesAFindingKnownOrRegressed) {
  const Summary first = run(wrong_erf);
  const std::string id = first.findings.begin()->first;
  CorpusEntry entry{folder / "corpus" / "erf",
                    "title",
                    "why",
                    "",
                    {{first.engine.name, "0.1", Outcome::kFail, id}}};
  write_file(entry.case_file(), case_to_text(first.findings.at(id).finding.minimized));
  entry.save();
  EXPECT_EQ(run(wrong_erf).findings.at(id).novelty, Novelty::kKnown);
  entry.expect({first.engine.name, first.engine.version, Outcome::kPass});
  entry.save();
  EXPECT_EQ(run(wrong_erf).findings.at(id).novelty, Novelty::kRegressed);
}

TEST_F(Campaigns, AMutantOfACaseWithAVmapIsValidAndFitsTheEngine) {
  Sketch s;
  const ValueId y = s.call("erf", {s.input({2}, {0.5, 0.25})});
  s.program.statements[0].vmap = {0};
  const CorpusEntry entry{folder / "corpus" / "rows", "title", "why"};
  write_file(entry.case_file(), case_to_text(s.asking(Mode::kReverse, {y})));
  entry.save();
  for (const double share : {0.0, 1.0}) {
    Policy policy;
    policy.shallow = policy.mutant_if_shallow = 1;
    policy.vmap = share;
    const Steering steering(policy, {}, Corpus(folder / "corpus"), {});
    for (uint64_t number = 0; number < 40; ++number) {
      const Case c = generate(steering.policy(), 1, number);
      EXPECT_EQ(rejection(c), "");
      EXPECT_TRUE(share > 0 || !Features(c).has(Feature::kVmap));
    }
  }
}

TEST_F(Campaigns, AResultThatComesAndGoesIsLabelledFlaky) {
  int runs = 0;
  const Summary summary = run([&](const Case& c, Reply& reply) {
    if (!c.queries.empty() && ++runs % 2 == 0) wrong_erf(c, reply);
  });
  ASSERT_EQ(summary.findings.size(), 1U);
  EXPECT_TRUE(summary.findings.begin()->second.finding.flaky);
}

TEST_F(Campaigns, AnExceptionThatIsSometimesACrashIsOneSteadyFinding) {
  int runs = 0;
  const Summary summary = run([&](const Case& c, Reply& reply) {
    if (c.queries.empty() || !uses_op(without_control_flow(Trace(c)), "erf")) return;
    reply = {.status = ++runs % 3 == 0 ? Status::kCrash : Status::kError, .message = "freed"};
  });
  ASSERT_EQ(summary.findings.size(), 1U);
  const Finding& finding = summary.findings.begin()->second.finding;
  EXPECT_EQ(finding.identity.text(), "exception in erf (reverse)");
  EXPECT_FALSE(finding.flaky);
}

TEST_F(Campaigns, WhatTheEngineLacksIsNotGenerated) {
  const Summary summary = run([](const Case& c, Reply& reply) {
    if (uses_op(c, "erf")) reply = {.status = Status::kUnsupported};
  });
  EXPECT_EQ(summary.with(Outcome::kUnsupported), 0);
  EXPECT_GT(summary.compared(), 50);
}

TEST_F(Campaigns, AMissingSecondDerivativeIsAGapAndTheFirstIsStillJudged) {
  campaign.policy.mode_weights = {0, 0, 1, 0, 0, 0};
  campaign.policy.shallow = 0;
  // No lone op shows this gap, so probing cannot keep it out of the programs.
  const Summary summary = run([](const Case& c, Reply& reply) {
    wrong_erf(c, reply);
    if (statement_count(c) > 2 && std::ranges::any_of(c.queries, &Query::create_graph))
      reply = {.status = Status::kUnsupported, .message = "no double backward"};
  });
  EXPECT_EQ(summary.with(Outcome::kUnsupported), 0);
  EXPECT_GT(summary.gaps.at("no double backward"), 40);
  EXPECT_EQ(summary.findings.begin()->second.finding.identity.text(),
            "wrong-derivative in erf (reverse)");
}

TEST_F(Campaigns, SupportThatANewerVersionLostIsAFindingUntilItIsOnRecord) {
  const Tampering without_erf = [](const Case& c, Reply& reply) {
    if (uses_op(c, "erf")) reply = {.status = Status::kUnsupported, .message = "removed"};
  };
  info.version = "2.9";
  EXPECT_EQ(run([](const Case&, Reply&) {}).findings.size(), 0U);
  info.version = "2.8";
  EXPECT_EQ(run(without_erf).findings.size(), 0U);

  // A record of other ops in between must not hide the loss.
  info.version = "2.10rc1";
  Support partial = Support::of(info);
  partial.forms["cos"] = {.has = kAllModes};
  partial.save(folder / "out");

  info.version = "2.10";
  const Summary newer = run(without_erf);
  const Identity lost{Defect::Kind::kLostSupport, {"erf"}, {"reverse"}};
  EXPECT_EQ(newer.findings.at(lost.id()).novelty, Novelty::kNew);
  EXPECT_TRUE(uses_op(load_case(newer.findings.at(lost.id()).files.case_file), "erf"));
  fs::copy(folder / "out" / "support", folder / "corpus" / "support");
  EXPECT_EQ(run(without_erf).findings.at(lost.id()).novelty, Novelty::kKnown);
}

TEST_F(Campaigns, AnOpThatIsNoLongerDeclaredIsLostToo) {
  run([](const Case&, Reply&) {});
  info.version += ".post1";
  info.ops.erase("erf");
  const Summary summary = run([](const Case&, Reply&) {});
  EXPECT_EQ(summary.findings.begin()->second.finding.identity.text(),
            "lost-support in erf (reverse)");
  EXPECT_EQ(summary.cases(), 60);
}

TEST(Versions, APreReleaseComesBeforeItsRelease) {
  const std::vector<std::string> rising = {"2.9.1",  "2.10.0a0",     "2.10.0rc1",
                                           "2.10.0", "2.10.0.post1", "2.10.1"};
  for (size_t i = 1; i < rising.size(); ++i)
    EXPECT_TRUE(is_older(rising[i - 1], rising[i]) && !is_older(rising[i], rising[i - 1])) << i;
  EXPECT_FALSE(is_older("2.10.0+cpu", "2.10.0"));
}

TEST_F(Campaigns, AnEngineThatCompilesGetsManyValueSetsAndIsProbedOnce) {
  info.compiles = true;
  campaign.audit_every = 0;
  std::vector<size_t> runs;
  const Tampering note = [&](const Case& c, Reply&) { runs.push_back(fingerprint(c)); };
  const Summary first = run(note);
  EXPECT_EQ(first.cases(), 60);
  EXPECT_EQ(first.programs, 4);
  EXPECT_GT(runs.size(), 60U);

  runs.clear();
  campaign.order.jobs = 3;
  EXPECT_EQ(run(note).outcomes, first.outcomes);
  EXPECT_EQ(runs.size(), 60U);
  EXPECT_EQ(std::set(runs.begin(), runs.end()).size(), 60U);
}

TEST_F(Campaigns, AProgramThatRaisesGetsNoMoreValueSets) {
  info.compiles = true;
  campaign.order.cases.reset();
  campaign.failures = 3;
  const Summary summary =
      run([](const Case&, Reply& reply) { reply = {.status = Status::kError}; });
  EXPECT_EQ(summary.programs, 3);
}

TEST_F(Campaigns, AnEngineThatGoesAwayLeavesTheSummaryAndTheCase) {
  int long_cases = 0;
  campaign.policy.shallow = 0;
  campaign.audit_every = 0;
  // With its support on record, such an engine gets no probe, only the campaign's cases.
  info.compiles = true;
  campaign.value_sets = 1;
  run([](const Case&, Reply&) {});
  bool failed = false;
  const Summary summary = run([&](const Case& c, Reply& reply) {
    if (failed && !c.queries.empty()) throw EngineUnavailable("the GPU is busy");
    if (statement_count(c) > 2 && !c.queries.empty() && ++long_cases == 30) {
      reply = {.status = Status::kCrash};
      failed = true;
    }
  });
  EXPECT_TRUE(summary.error.starts_with("the GPU is busy"));
  EXPECT_GT(summary.cases(), 0);
  EXPECT_EQ(case_files({folder / "out" / "unfinished"}).size(), 1U);
}

TEST_F(Campaigns, AnOpThatIsHandedATangentOfTheWrongTypeIsNotBlamed) {
  Sketch s;
  const Case c = s.asking(Mode::kForward, {s.call("cos", {s.call("erf", {s.input({}, {1})})})});
  const auto runner = runner_of([](const Case& asked, Reply& reply) {
    if (!uses_op(asked, "erf") || asked.queries.empty() || asked.queries[0].is_reverse()) return;
    reply.queries[0].results[0] = Array::filled(DType::kF32, {}, 0);
    if (uses_op(asked, "cos")) reply.queries[0] = {Status::kError, "mixed types"};
  });
  const auto finding = minimize(*runner, c, {Defect::Kind::kException, "mixed types"});
  EXPECT_EQ(finding.value_or(Finding()).identity.text(), "wrong-shape in erf (forward)");
}

TEST_F(Campaigns, TheFirstWrongStatementIsNamed) {
  Sketch s;
  const ValueId y = s.call("cos", {s.call("erf", {s.call("sin", {s.input({}, {1})})})});
  Finding finding{.minimized = s.asking(Mode::kReverse, {y}),
                  .defect = {Defect::Kind::kWrongDerivative}};
  investigate(*runner_of(wrong_erf), finding);
  EXPECT_EQ(finding.first_wrong_statement, 1U);
  EXPECT_FALSE(finding.at_this_point_only);
}

TEST(Identities, AFindingWithTwoCulpritsIsAVariantOfOneWithEither) {
  const Identity both{Defect::Kind::kException, {"erf", "cos"}, {"reverse"}};
  std::set<std::string> titles;
  for (const Identity& general : both.generalizations()) titles.insert(general.text());
  EXPECT_EQ(titles, (std::set<std::string>{both.text(), "exception in erf (reverse)",
                                           "exception in cos (reverse)"}));
}

TEST(Identities, TheRecipeIsFixed) {
  const Identity identity{
      Defect::Kind::kWrongSecondDerivative, {"sinc"}, {"reverse-over-reverse", "zero-input"}};
  EXPECT_EQ(identity.id(), "6a579bab");
}

}  // namespace
}  // namespace gradfuzz
