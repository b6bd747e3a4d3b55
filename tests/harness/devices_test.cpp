#include <gtest/gtest.h>
#include <unistd.h>

#include "harness/campaign/campaign.h"
#include "harness/reducer/refit.h"
#include "harness/store/files.h"
#include "harness/support/probe.h"
#include "harness/triage/corpus_bugs.h"
#include "ops/format/json.h"
#include "ops/rewrites/types.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;
using enum DType;

Tampering wrong_erf(double factor) {
  return [factor](const Case& c, Reply& reply) {
    if (uses_op(c, "erf")) scale_derivatives(reply, factor);
  };
}

Tampering declining(std::function<bool(const Case&)> lacks) {
  return [lacks = std::move(lacks)](const Case& c, Reply& reply) {
    if (lacks(c)) reply = {.status = Status::kUnsupported, .message = "not here"};
  };
}

class Devices : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder / "corpus");
    info = shared_libtorch().info();
    campaign.policy.restrict_to({&op_named("erf"), &op_named("cos")});
    campaign.policy.mutation = 0;
    campaign.policy.statements = 1;
    campaign.order.cases = 100;
    campaign.order.seed = 1;
  }
  void TearDown() override { fs::remove_all(folder); }

  Summary run(const Tampering& tamper) {
    campaign.make_runner = [&] { return runner_of(tamper, false, info); };
    return run_campaign(campaign, Corpus(folder / "corpus"), Store(folder / "out"));
  }

  fs::path folder = fs::temp_directory_path() / ("gradfuzz-test-" + std::to_string(getpid()));
  Campaign campaign;
  EngineInfo info;
};

TEST_F(Devices, AnOpThatLacksFloat64IsStillFuzzedInFloat32) {
  campaign.policy.dtypes = {kF64, kF32};
  const Tampering without =
      declining([](const Case& c) { return uses_op(c, "erf") && types_of(c).contains(kF64); });
  const Summary summary = run([&](const Case& c, Reply& reply) {
    wrong_erf(1.5)(c, reply);
    without(c, reply);
  });
  EXPECT_EQ(summary.with(Outcome::kUnsupported), 0);
  EXPECT_TRUE(summary.findings.contains(
      Identity{Defect::Kind::kWrongDerivative, {"erf"}, {"reverse", "f32"}}.id()));
}

TEST_F(Devices, AModeThatOnlyOneTypeLacksIsLeftOutInThatTypeAlone) {
  campaign.policy.dtypes = {kF64, kF16};
  const Summary summary = run(declining([](const Case& c) {
    return uses_op(c, "erf") && types_of(c).contains(kF16) && is_second_order(deepest_mode(c));
  }));
  EXPECT_EQ(summary.with(Outcome::kUnsupported), 0);
  EXPECT_TRUE(summary.gaps.empty());
  const Support::Form erf = support_records(folder / "out", info).at(0).form("erf");
  EXPECT_TRUE(erf.has.has(Mode::kReverseOverReverse, kF64) && erf.has.has(Mode::kReverse, kF16));
  EXPECT_TRUE(erf.lacks.has(Mode::kReverseOverReverse, kF16));
}

TEST_F(Devices, OneWithNoFloat64IsFuzzedInWhatItHasAndIsNeverSentIt) {
  info.device = "mps";
  info.dtypes = {kF32, kF16};
  const Tampering tamper = [](const Case& c, Reply& reply) {
    EXPECT_FALSE(types_of(c).contains(kF64));
    wrong_erf(1.5)(c, reply);
  };
  const Summary summary = run(tamper);
  EXPECT_EQ(summary.with(Outcome::kUnsupported), 0);
  EXPECT_GT(summary.with(Outcome::kFail), 20);
  EXPECT_GT(summary.coverage.json()["ops"]["cos"]["f16"][0], 0);
  EXPECT_EQ(key_of(summary.engine), "libtorch@mps");

  campaign.policy.dtypes_are_chosen = true;
  EXPECT_THROW(run(tamper), EngineUnavailable);
}

TEST_F(Devices, AModeThatAlwaysCrashesIsNotProbedWithEveryOp) {
  info.modes = {Mode::kReverse, Mode::kForward};
  info.dtypes = {kF64};
  int crashes = 0;
  const auto engine = tampered(
      [&](const Case& c, Reply& reply) {
        if (deepest_mode(c) != Mode::kForward) return;
        reply = {.status = Status::kCrash};
        ++crashes;
      },
      info);
  Policy policy;
  policy.statements = 1;
  EXPECT_TRUE(probe(policy, *engine, std::nullopt).form("sin").has.has(Mode::kForward, kF64));
  EXPECT_LT(crashes, 30);
}

TEST_F(Devices, RealOperandsSayNothingOfAnOpsComplexSupport) {
  info.modes = {Mode::kReverse};
  info.dtypes = {kF64, kC128};
  const auto engine = tampered(
      [](const Case& c, Reply& reply) {
        if (types_of(c).contains(kC128)) reply = {.status = Status::kUnsupported, .message = "no"};
      },
      info);
  const std::vector<std::string> ops = {"sin", "cos", "exp", "tanh", "cov", "corrcoef", "sum"};
  for (const std::string& op : ops) {
    Policy policy;
    policy.restrict_to({&op_named(op)});
    policy.statements = 1;
    const Support support = probe(policy, *engine, std::nullopt);
    EXPECT_TRUE(support.form(op).has.has(Mode::kReverse, kF64)) << op;
    EXPECT_TRUE(support.form(op).lacks.has(Mode::kReverse, kC128)) << op;
  }
}

TEST_F(Devices, ARecordOfVersionOneSpeaksOnlyForWhatItProbed) {
  write_file(folder / "support" / "libtorch-1-cpu.json", R"({"version": 1,
      "engine": {"name": "libtorch", "version": "1", "device": "cpu"},
      "offered": ["f16", "f32", "forward", "reverse"],
      "groups": [{"forms": ["erf"], "lack": ["f16", "forward"], "reason": "no"}]})");
  const Support::Form erf = support_records(folder, info).at(0).form("erf");
  EXPECT_EQ(to_json(erf.has).dump(), R"({"f64":["reverse"],"f32":["reverse"]})");
  EXPECT_EQ(to_json(erf.lacks).dump(), R"({"f64":["forward"],"f16":["reverse"]})");
  EXPECT_EQ(erf.reason, "no");
}

TEST_F(Devices, ABugOfTheCpuIsKnownElsewhereOnlyIfItIsTheSameThere) {
  Sketch s;
  const Case c = s.asking(Mode::kReverse, {s.call("erf", {s.input({}, {1})})});
  const Identity identity{Defect::Kind::kWrongDerivative, {"erf"}, {"reverse"}};
  CorpusEntry entry{folder / "corpus" / "erf", "title", "why"};
  const auto defect_with = [&](double factor) {
    return *runner_of(wrong_erf(factor))->judge(c, Effort::kQuick).defect;
  };
  entry.expect({info.name, info.version, Outcome::kFail, identity.id(), "cpu", defect_with(1.5)});
  write_file(entry.case_file(), case_to_text(c));
  entry.save();

  info.device = "cuda:1";
  const auto novelty = [&](double on_gpu) {
    const Corpus corpus(folder / "corpus");
    return CorpusBugs(corpus, info)
        .match(*runner_of(wrong_erf(on_gpu), false, info), {identity, c, c, defect_with(on_gpu)})
        .novelty;
  };
  EXPECT_EQ(novelty(1.5), Novelty::kKnown);
  EXPECT_EQ(novelty(3), Novelty::kNew);

  // What is recorded on the GPU stands beside the CPU's, and counts there.
  entry.expect({info.name, info.version, Outcome::kFail, identity.id(), "cuda", defect_with(3)});
  entry.save();
  EXPECT_EQ(Corpus(folder / "corpus").entries().at(0).expected.size(), 2U);
  EXPECT_EQ(novelty(3), Novelty::kKnown);
}

}  // namespace
}  // namespace gradfuzz
