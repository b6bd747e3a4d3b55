#include <gtest/gtest.h>

#include "ops/interpreter/trace.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

using Values = std::vector<double>;

class Aliasing : public testing::Test {
 protected:
  ValueId part(ValueId of, int64_t start, int64_t end) {
    return s.call("slice", {of}, {{"start", start}, {"end", end}});
  }

  bool is_rejected_with(const char* words) {
    s.program.outputs = {y};
    return rejection(s.program).find(words) != std::string::npos;
  }

  Sketch s;
  ValueId x = s.input({4}, {1, 2, 3, 4});
  ValueId y = s.call("clone", {x});
};

TEST_F(Aliasing, AWriteIsSeenThroughEveryName) {
  const ValueId front = part(y, 0, 3);
  s.write("square", {part(y, 2, 4)});
  const Case c = s.asking(Mode::kReverse, {front});
  EXPECT_EQ(Trace(c).run().array(front).data, (Values{1, 2, 9}));
  EXPECT_EQ(exact_result(c), (Values{1, 1, 6, 0}));
}

TEST_F(Aliasing, AnOperandMayBeTheTarget) {
  s.write("mul", {y, y});
  EXPECT_EQ(exact_result(s.asking(Mode::kForward, {y})), (Values{2, 4, 6, 8}));
}

TEST_F(Aliasing, ALeafCannotBeWritten) {
  s.write("neg", {part(x, 0, 2)});
  EXPECT_TRUE(is_rejected_with("statements[2]: cannot write"));
}

TEST_F(Aliasing, OperandsCannotPartlyOverlap) {
  const ValueId target = part(y, 0, 3);
  s.write("add", {target, part(y, 1, 4)});
  EXPECT_TRUE(is_rejected_with("which overlaps it"));
}

TEST_F(Aliasing, WhatMayAliasCannotBeWritten) {
  s.call("reshape", {y}, {{"shape", Ints{2, 2}}});
  s.write("neg", {y});
  EXPECT_TRUE(is_rejected_with("only some engines copy"));
}

TEST_F(Aliasing, AnExpandedTensorCannotBeWritten) {
  s.write("neg", {s.call("expand", {y}, {{"size", Ints{2, 4}}})});
  EXPECT_TRUE(is_rejected_with("its elements overlap"));
}

TEST_F(Aliasing, AWriteCannotRepeatAnIndex) {
  const ValueId index = s.constant({2}, {1, 1}, DType::kI64);
  s.write("scatter", {y, index, s.constant({2}, {5, 6})});
  EXPECT_TRUE(is_rejected_with("an index repeats"));
}

TEST_F(Aliasing, WhatIsWrittenLaterCannotBeQueried) {
  s.write("neg", {y});
  Case c = s.asking(Mode::kReverse, {y});
  c.queries[0].wrt = {y};
  EXPECT_EQ(rejection(c), "queries[0]: v1 cannot be queried: its storage is written later");
}

TEST_F(Aliasing, ALoopsResultCannotBeQueried) {
  // An eager engine's gradient at the first result would include the body's own use of it.
  const ValueIds results{s.program.fresh('v'), s.program.fresh('v')};
  Block body{{s.program.fresh('i'), s.program.fresh('v'), s.program.fresh('v')}};
  body.yields = {s.program.fresh('v'), s.program.fresh('v')};
  body.statements = {Statement::call(op_named("neg"), {body.parameters[1]}, {body.yields[0]}),
                     Statement::call(op_named("neg"), {body.yields[0]}, {body.yields[1]})};
  s.program.statements.push_back({.kind = Statement::Kind::kFor,
                                  .operands = {x, x},
                                  .results = results,
                                  .blocks = {body},
                                  .trips = 1});
  Case c = s.asking(Mode::kReverse, {results[1]});
  c.queries[0].wrt = {results[0]};
  EXPECT_NE(rejection(c).find("cannot be queried: it may be another tensor itself"),
            std::string::npos);
}

TEST_F(Aliasing, OnlyAWriteToUsedStoragePermitsARefusal) {
  const ValueId buffer = s.call("clone", {s.constant({4}, {1, 1, 1, 1})});
  s.write("neg", {buffer});
  const ValueId product = s.call("mul", {y, buffer});
  EXPECT_FALSE(Trace(s.asking(Mode::kReverse, {product})).may_refuse(0));
  s.write("neg", {buffer});
  EXPECT_TRUE(Trace(s.asking(Mode::kReverse, {product})).may_refuse(0));
}

}  // namespace
}  // namespace gradfuzz
