#include <numbers>

#include "ops/table/families/shorthand.h"
#include "ops/table/families/steps.h"

namespace gradfuzz {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

}  // namespace

std::vector<Op> unary_ops() {
  using enum Domain;
  return {
      unary(
          "neg", [](X x) { return -x; }, kAny, kPointwise | kLinear | kStandIn),
      unary("sin", sin, kAny, kPointwise | kStandIn),
      unary("exp", exp, kAny, kPointwise | kStandIn),
      unary("abs", abs),
      unary(
          "sign", [](X x) { return Scalar(compare(x, 0.0)); }, kAny, kPointwise | kLinear),
      unary("floor", rounded_down, kAny, kPointwise | kLinear),
      unary("exp2", [](X x) { return exp(x * ln2); }),
      unary("expm1", expm1),
      unary("log", log, kPositive),
      unary(
          "log2", [](X x) { return log(x) / ln2; }, kPositive),
      unary(
          "log10", [](X x) { return log(x) / ln10; }, kPositive),
      unary("log1p", log1p, kAboveMinusOne),
      unary("sqrt", sqrt, kPositive),
      unary(
          "rsqrt", [](X x) { return reciprocal(sqrt(x)); }, kPositive),
      unary("reciprocal", reciprocal, kNonZero),
      unary("square", [](X x) { return x * x; }),
      unary("cos", cos),
      unary("tan", tan),
      unary("asin", asin, kUnit),
      unary(
          "acos", [](X x) { return pi / 2 - asin(x); }, kUnit),
      unary("atan", atan),
      unary("sinh", sinh),
      unary("cosh", cosh),
      unary("tanh", tanh),
      unary("asinh", asinh),
      unary("acosh", acosh, kAboveOne),
      unary("atanh", atanh, kUnit),
      unary("erf", erf),
      unary("erfc", erfc),
      unary("sinc", sinc),
      unary(
          "logit", [](X x) { return log(x) - log(1.0 - x); }, kProbability),
      unary("ceil", rounded_up, kAny, kPointwise | kLinear),
      unary("round", rounded_to_nearest, kAny, kPointwise | kLinear),
      unary("trunc", truncated, kAny, kPointwise | kLinear),
      unary(
          "frac", [](X x) { return x - truncated(x); }, kAny, kPointwise | kLinear),
  };
}

}  // namespace gradfuzz
