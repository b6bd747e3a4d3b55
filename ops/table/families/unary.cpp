#include <numbers>

#include "ops/table/families/shorthand.h"
#include "ops/table/families/steps.h"

namespace gradfuzz {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

Op analytic(const char* name, Scalar (*f)(X), Domain domain = Domain::kAny,
            unsigned traits = kPointwise) {
  return unary(name, f, domain, traits | kComplex);
}

}  // namespace

std::vector<Op> unary_ops() {
  using enum Domain;
  return {
      analytic(
          "neg", [](X x) { return -x; }, kAny, kPointwise | kLinear | kStandIn),
      analytic("sin", sin, kAny, kPointwise | kStandIn),
      analytic("exp", exp, kAny, kPointwise | kStandIn),
      real_valued(unary("abs", abs)),
      unary(
          "sign", [](X x) { return Scalar(compare(x, 0.0)); }, kAny, kPointwise | kLinear),
      unary("floor", rounded_down, kAny, kPointwise | kLinear),
      analytic("exp2", [](X x) { return exp(x * ln2); }),
      analytic("expm1", expm1),
      analytic("log", log, kPositive),
      analytic(
          "log2", [](X x) { return log(x) / ln2; }, kPositive),
      analytic(
          "log10", [](X x) { return log(x) / ln10; }, kPositive),
      analytic("log1p", log1p, kAboveMinusOne),
      analytic("sqrt", sqrt, kPositive),
      analytic(
          "rsqrt", [](X x) { return reciprocal(sqrt(x)); }, kPositive),
      analytic("reciprocal", reciprocal, kNonZero),
      analytic("square", [](X x) { return x * x; }),
      analytic("cos", cos),
      analytic("tan", tan),
      analytic("asin", asin, kUnit),
      analytic(
          "acos", [](X x) { return pi / 2 - asin(x); }, kUnit),
      analytic("atan", atan),
      analytic("sinh", sinh),
      analytic("cosh", cosh),
      analytic("tanh", tanh),
      analytic("asinh", asinh),
      analytic("acosh", acosh, kAboveOne),
      analytic("atanh", atanh, kUnit),
      unary("erf", erf),
      unary("erfc", erfc),
      analytic("sinc", sinc),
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
