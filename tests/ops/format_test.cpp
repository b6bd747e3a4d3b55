#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>

#include "ops/format/case_json.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

constexpr const char* kSample = R"({"format": "gradfuzz-case", "version": 1,
 "inputs": [{"name": "x", "grad": true, "shape": [2], "data": [1, 2]},
            {"name": "top", "shape": [], "data": [20]}],
 "statements": [
  {"results": ["total"], "op": "sum", "operands": ["x"]},
  {"results": ["small"], "op": "lt", "operands": ["total", "top"]},
  {"results": ["y"], "while": "small", "limit": 9, "initial": ["total"],
   "body": {"index": "i", "carried": ["t"], "yield": ["next"], "continue": "more", "statements": [
    {"results": ["next"], "op": "mul_scalar", "operands": ["t"], "attributes": {"other": 2}},
    {"results": ["more"], "op": "lt", "operands": ["next", "top"]}]}}],
 "outputs": ["y"],
 "seeds": [{"name": "u", "shape": [], "data": [1]}],
 "queries": [{"query": "grad", "of": ["y"], "wrt": ["x"], "cotangents": ["u"], "results": ["g"]}]})";

std::string error_with(const std::string& from, const std::string& to) {
  std::string text = kSample;
  text.replace(text.find(from), from.size(), to);
  try {
    case_from_text(text);
    return "accepted";
  } catch (const InvalidCase& error) {
    return error.what();
  }
}

TEST(Format, ASampleRunsAndShows) {
  const Case c = case_from_text(kSample);
  EXPECT_EQ(exact_result(c), (std::vector<double>{8, 8}));
  EXPECT_EQ(show(c), R"(x = input f64[2] {1, 2} grad
top = input f64[] {20}
total = sum(x, dim=[])
small = lt(total, top)
y = for i in range(9) while small with t = total:
  next = mul_scalar(t, other=2)
  more = lt(next, top)
  yield next
  continue if more
return y
u = seed f64[] {1}
g = grad(of=[y], wrt=[x], cotangents=[u])
)");
}

TEST(Format, ValuesSurviveToTheBit) {
  const std::vector<double> values{-0.0,      INFINITY, -INFINITY, NAN,
                                   0x1p-1074, 0.1,      1e300,     0x1.fffffffffffffp52};
  Sketch s;
  s.program.outputs = {s.input({8}, values)};
  const Case read = case_from_text(case_to_text(s.program));
  EXPECT_EQ(
      std::memcmp(read.inputs[0].value.data.data(), values.data(), sizeof(double) * values.size()),
      0);  // NOLINT(bugprone-suspicious-memory-comparison): the bits are the point
}

TEST(Format, ErrorsNameThePlaceAndTheCause) {
  const std::vector<std::array<std::string, 3>> slips = {
      {R"("sum")", R"("summ")", R"(statements[0].op: unknown op "summ")"},
      {"[1, 2]", "[1]", R"(inputs[0]: shape [2] needs 2 numbers in "data", found 1)"},
      {"[1, 2]", R"([1, "2"])", "inputs[0].data[1]: expected a number"},
      {R"("shape": [2])", R"("shape": [99999999999])",
       "inputs[0].shape: shape [99999999999] is past the limit"},
      {R"("grad": true)", R"("grad": true, "grads": true)", R"(inputs[0]: unknown field "grads")"},
      {R"("grad": true)", R"("grad": true, "grad": false)", R"(the field "grad" is given twice)"},
      {R"("grad": true,)", "", "queries[0]: x has `grad` off"},
      {R"(["t"], "attributes")", R"(["tt"], "attributes")",
       "statements[2].body.statements[0]: tt is not defined"},
      {R"({"other": 2})", R"({"others": 2})",
       "statements[2].body.statements[0].attributes: mul_scalar has no attribute"},
      {R"("outputs": ["y"])", R"("outputs": ["next"])", "outputs: next is local to a block"},
      {R"("name": "top")", R"("name": "import os")",
       R"(inputs[1].name: "import os" is not a name)"},
      {R"("limit": 9)", R"("limit": 1000000)", "statements[2]: a loop makes 0 to 10000 trips"},
      {R"("while": "small")", R"("while": "top")", "statements[2]: a condition must be bool[]"},
      {R"("shape": [], "data": [1])", R"("shape": [1], "data": [1])",
       "queries[0]: u is f64[1], but y is f64[]"},
      {R"("version": 1)", R"("version": 3)", "the case has format version 3"},
      {R"("outputs":)", R"("outputs")", "parse error at line 11"},
      {"[1, 2]", std::string(500, '['), "values are nested more than"},
  };
  for (const auto& [from, to, expected] : slips)
    EXPECT_EQ(error_with(from, to).substr(0, expected.size()), expected);
}

TEST(Format, WorkOnConstantsIsLimitedToo) {
  Sketch s;
  const ValueId wide = s.call("expand", {s.constant({}, {1})}, {{"size", Ints{500, 500}}});
  s.program.outputs = {s.call("matmul", {wide, wide})};
  EXPECT_NE(rejection(s.program).find("steps of work"), std::string::npos);
}

TEST(Format, AByteOrderMarkIsAccepted) {
  EXPECT_EQ(error_with("{", "\xEF\xBB\xBF{\r\n"), "accepted");
}

}  // namespace
}  // namespace gradfuzz
