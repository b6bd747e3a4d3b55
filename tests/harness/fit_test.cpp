#include "engines/protocol/fit.h"

#include <gtest/gtest.h>

#include "generators/program/generate.h"
#include "ops/format/case_json.h"
#include "ops/ir/features.h"
#include "oracles/jets/exact.h"
#include "tests/support/engines.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

Policy with_checkpoints() {
  Policy policy;
  policy.constructs.back() = kAllModes;
  return policy;
}

TEST(Fitting, AnEngineWithNoAbilityGetsACaseWithTheSameAnswers) {
  EngineInfo bare = shared_libtorch().info();
  for (const Mode mode : modes_in(kAllModes)) bare.modes.insert(mode);
  bare.in_place_ops = bare.views = {};
  bare.abilities = {};
  Policy policy = with_checkpoints();
  policy.all_layouts = true;
  std::set<std::string> lacked;
  for (uint64_t number = 0; number < 1500; ++number) {
    Case c = generate(policy, 5, number);
    c.threads = number % 10 == 0 ? 2 : 1;
    const Case plain = fitted(c, bare);
    lacked.insert(lacking(c, bare));
    ASSERT_EQ(lacking(plain, bare), "") << number;
    const Trace before(c);
    const Trace after(plain);
    if (before.tape().hazards().kinks > 0) continue;
    const Exact right(before);
    const Exact same(after);
    for (const Query& query : c.queries) {
      for (const ValueId id : query.results) {
        ASSERT_TRUE(std::ranges::equal(right.elements(id), same.elements(id), [](Ball a, Ball b) {
          return !a.is_finite() || overlap(a, b);
        })) << number;
      }
    }
  }
  for (int i = 0; i < kAbilityCount; ++i) {
    const auto ability = static_cast<Ability>(i);
    EXPECT_EQ(lacked.contains(std::string(name_of(ability))),
              ability != Ability::kLarge && ability < Ability::kPromotion)
        << i;
  }
}

TEST(Fitting, AccumulatedCotangentsBecomeOneInANarrowTypeToo) {
  EngineInfo engine = shared_libtorch().info();
  engine.abilities.erase(Ability::kBackward);
  Sketch s;
  Case c = s.asking(Mode::kReverse, {s.call("square", {s.input({}, {3}, DType::kF32)})});
  c.queries[0].kind = Query::Kind::kBackward;
  c.queries[0].keep_graph = true;
  c.queries.push_back(c.queries[0]);
  c.queries[1].results = {c.fresh('g')};
  const Case plain = fitted(c, engine);
  EXPECT_EQ(plain.queries[1].of, c.outputs);
  EXPECT_EQ(exact_result(plain), std::vector<double>{12});
}

TEST(Fitting, AWriteStaysUnlessItMeetsAViewThatCopies) {
  EngineInfo engine = shared_libtorch().info();
  engine.views = {"select"};
  for (const char* view : {"select", "unsqueeze"}) {
    Sketch s;
    const ValueId y = s.call("clone", {s.input({2}, {1, 2})});
    s.write("neg", {s.call(view, {y})});
    const Case c = fitted(s.asking(Mode::kReverse, {y}), engine);
    EXPECT_EQ(Features(c).has(Feature::kMutation), engine.views.contains(view)) << view;
  }
}

TEST(Checkpoints, AreSavedAndNeverMeetAWrite) {
  const Policy policy = with_checkpoints();
  Case c;
  for (uint64_t number = 0; !Features(c).has(Feature::kCheckpoint); ++number)
    c = generate(policy, 1, number);
  EXPECT_TRUE(Features(case_from_text(case_to_text(c))).has(Feature::kCheckpoint));
  c.statements.push_back(Statement::call(op_named("clone"), {c.outputs[0]}, {c.fresh('v')}));
  c.statements.push_back(Statement::call(op_named("neg"), c.statements.back().results, {}));
  c.statements.back().kind = Statement::Kind::kInPlace;
  EXPECT_NE(rejection(c).find("a case with a checkpoint"), std::string::npos);
}

TEST(ValueSets, KeepTheProgramAndStayJudgeable) {
  const Policy policy;
  int changed = 0;
  int inconclusive = 0;
  for (uint64_t number = 0; number < 300; ++number) {
    const Case c = generate(policy, 9, number);
    const Case other = revalued(c, policy, 9, number);
    // What a worker compiles is the request without its numbers.
    ASSERT_EQ(encode(other).text, encode(c).text);
    ASSERT_EQ(fingerprint(other), fingerprint(revalued(c, policy, 9, number)));
    const auto data = [](const Input& input) { return input.value.data; };
    changed += std::ranges::equal(c.inputs, other.inputs, {}, data, data) ? 0 : 1;
    inconclusive +=
        judge_on_libtorch(other, Effort::kSuspects).outcome == Outcome::kInconclusive ? 1 : 0;
  }
  EXPECT_GT(changed, 285);
  EXPECT_LT(inconclusive, 12);
}

TEST(ValueSets, SomeUpdateAnInputWhereTheEngineHasUpdates) {
  Policy policy;
  policy.restrict_to(bit(Mode::kReverse));
  policy.updates_in_value_sets = true;
  const Case c = generate(policy, 9, 0);
  int updating = 0;
  for (uint64_t number = 0; number < 32; ++number) {
    const Case other = revalued(c, policy, 9, number);
    EXPECT_EQ(statement_count(other), statement_count(c));
    updating += other.queries.size() > c.queries.size() ? 1 : 0;
  }
  EXPECT_GE(updating, 4);
  EXPECT_LE(updating, 8);
}

}  // namespace
}  // namespace gradfuzz
