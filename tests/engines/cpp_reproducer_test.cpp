#include "engines/reproducer/cpp_reproducer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "engines/reproducer/cpp_helpers.h"
#include "engines/reproducer/cpp_writer.h"

namespace gradfuzz {
namespace {

using testing::AssertionResult;

constexpr std::string_view kHelpers = R"(#include "toy.h"

inline Tensor make_tensor(Values values, Shape shape, Type type) { return fill(values); }

// Column-major.
inline Tensor transposed(Tensor x) { return x; }

inline Values elements(Tensor x) { return x.data(); }

inline bool is_live(Tensor x) { return x.tracked(); }

inline Tensors grad(Tensors of) { return is_live(of[0]) ? of : Tensors(); }
)";

std::string toy_call(const Statement& call) {
  const std::string& name = call.op->name;
  if (call.kind == Statement::Kind::kInPlace) return "c[0]." + name + "_()";
  if (name == "linear") return "linear(c[0], c[1], c.optional(2))";
  if (name == "cat") return R"(cat(c.all(), c.integer("dim")))";
  if (name == "sum") return R"(sum(c[0], c.integers("dim"), c.flag("keepdim")))";
  if (name == "prod") return R"(prod(c[0], c.only("dim")))";
  if (name == "gelu") return R"(gelu(c[0], c.choice("approximate")))";
  if (name == "fill") return R"(fill(c[0], c.real("value")))";
  if (name == "to") return R"(c[0].to(c.dtype("dtype")))";
  return "c[0]." + name + "()";
}

AssertionResult has(const std::string& source, std::string_view part) {
  return AssertionResult(source.find(part) != std::string::npos) << part << "\nin\n" << source;
}

/// Starts as a differentiated input x0, a seed u0, and no statements.
class CppReproducer : public testing::Test {
 protected:
  CppReproducer() {
    case_.inputs.push_back(
        {.id = x_, .value = {DType::kF64, {2}, {1, -0.0}}, .differentiated = true});
    case_.seeds.push_back({.id = u_, .value = Array::filled(DType::kF64, {2}, 1)});
  }

  Statement& add(const char* op, ValueIds operands) {
    case_.outputs = {case_.fresh('v')};
    return case_.statements.emplace_back(
        Statement::call(op_named(op), std::move(operands), case_.outputs));
  }

  ValueId ask(Query::Kind kind, ValueId of) {
    claim_.subject = case_.fresh('g');
    claim_.check = Claim::Check::kElement;
    case_.queries.push_back({kind, {of}, {x_}, {u_}, {claim_.subject}});
    return claim_.subject;
  }

  void derive(size_t moves) {
    const Array ones = Array::filled(DType::kF64, {2}, 1);
    const Move move{0.25, {{x_, ones}}};
    claim_.derivation = {.program = case_, .terms = {{{{0, ones}}, std::vector(moves, move)}}};
    claim_.derivation->program.queries.clear();
  }

  std::string source() const {
    const CppDialect dialect{
        .engine = "toy 1.0",
        .how_to_build = "make\n./repro",
        .helpers = kHelpers,
        .dtype = [](DType dtype) { return std::string(name_of(dtype)); },
        .call = toy_call,
        .gives_list = [](const Statement& call) { return call.op->name == "unbind"; }};
    return cpp_reproducer(case_, claim_, dialect).source;
  }

  Case case_;
  Claim claim_;
  ValueId x_ = case_.declare("x0");
  ValueId u_ = case_.declare("u0");
};

TEST(CppLiteral, IsAnExactDouble) {
  EXPECT_EQ(cpp_list(std::vector<double>{2, -0.0, 0.1, 1e300, 5e-324, -INFINITY, NAN}),
            "{2.0, -0.0, 0.1, 1e+300, 5e-324, -INFINITY, NAN}");
}

TEST(CppHelpers, AreThoseThatTheCodeReaches) {
  EXPECT_EQ(cpp_helpers_for("grad(x); x.elements(); other::transposed(x);", kHelpers),
            "inline bool is_live(Tensor x) { return x.tracked(); }\n\n"
            "inline Tensors grad(Tensors of) { return is_live(of[0]) ? of : Tensors(); }\n\n");
  EXPECT_TRUE(has(cpp_helpers_for("holds(x)", kHelpers), "Values elements("));
}

TEST_F(CppReproducer, SubstitutesOperandsAndAttributes) {
  add("linear", {x_, x_, kAbsent});
  add("cat", {x_, x_, x_}).attributes = {int64_t{-1}};
  add("sum", {x_}).attributes = {Ints{0, -1}, true};
  add("prod", {x_}).attributes = {Ints{-1}, false};
  add("gelu", {x_});
  add("fill", {x_}).attributes = {2.0};
  add("to", {x_});
  add("unbind", {x_});
  add("unbind", {x_}).results.push_back(case_.declare("v20"));
  EXPECT_TRUE(has(source(), R"(Tensor program(Tensor x0) {
  Tensor v1 = linear(x0, x0, {});
  Tensor v2 = cat({x0, x0, x0}, -1);
  Tensor v3 = sum(x0, {0, -1}, true);
  Tensor v4 = prod(x0, -1);
  Tensor v5 = gelu(x0, "none");
  Tensor v6 = fill(x0, 2.0);
  Tensor v7 = x0.to(f64);
  Tensor v8 = x0.unbind()[0];
  auto [v9, v20] = unpack<2>(x0.unbind());
  return v9;
})"));
}

TEST_F(CppReproducer, WritesBranchesInLoops) {
  const ValueId index = case_.declare("i0");
  const ValueId a = case_.fresh('v');
  const ValueId b = case_.fresh('v');
  case_.outputs = {case_.fresh('v'), case_.fresh('v')};
  const Statement write{Statement::Kind::kInPlace, &op_named("sin"), {a}};
  const Statement branch{.kind = Statement::Kind::kIf,
                         .operands = {b},
                         .blocks = {Block{.statements = {write}}, Block{}}};
  case_.statements = {{.kind = Statement::Kind::kWhile,
                       .operands = {x_, x_, x_},
                       .results = case_.outputs,
                       .blocks = {Block{{index, a, b}, {branch}, {a, b, a}}},
                       .trips = 3}};
  EXPECT_TRUE(has(source(), R"(
  Tensor v3 = x0;
  Tensor v4 = x0;
  bool again_i0 = holds(x0);
  for (int trip = 0; trip < 3 && again_i0; ++trip) {
    Tensor v1 = v3;
    Tensor v2 = v4;
    if (holds(v2)) {
      v1.sin_();
    }
    v3 = v2;
    v4 = v1;
    again_i0 = holds(v1);
  }
  return {v3, v4};
)"));
}

TEST_F(CppReproducer, StopsAtTheQueryThatGivesTheSubject) {
  case_.inputs[0].layout = Layout::kTransposed;
  const ValueId y = add("sin", {x_}).results[0];
  const ValueId first = ask(Query::Kind::kBackward, y);
  ask(Query::Kind::kBackward, y);
  claim_.subject = first;
  EXPECT_TRUE(has(source(), R"(Tensor compute() {
  Tensor x0 = leaf(transposed(make_tensor({1.0, -0.0}, {2}, f64)));
  Tensor u0 = make_tensor({1.0, 1.0}, {2}, f64);
  Tensor v1 = program(x0);
  Tensor g2 = backward({v1}, {u0}, {x0}, /*keep_graph=*/false, /*create_graph=*/false)[0];
  return g2;
})"));
}

TEST_F(CppReproducer, RecordsTheProgramAgainInForwardMode) {
  ask(Query::Kind::kJvp, ask(Query::Kind::kGrad, add("sin", {x_}).results[0]));
  EXPECT_TRUE(has(source(), R"(
  Tensor g3 = jvp({x0}, {u0}, [&](const Tensors& duals) {
    Tensor x0 = duals[0];
    Tensor v1 = program(x0);
    Tensor g2 = grad({v1}, {u0}, {x0}, /*keep_graph=*/true, /*create_graph=*/false)[0];
    return Tensors{g2};
  })[0];
)"));
}

TEST_F(CppReproducer, DerivesOnTheSameProgramWhereItCan) {
  ask(Query::Kind::kGrad, add("sin", {x_}).results[0]);
  derive(2);
  EXPECT_TRUE(has(source(), "moved(moved({1.0, -0.0}, s, {1.0, 1.0}), t, {1.0, 1.0})"));
  EXPECT_TRUE(has(source(), "return second_derivative(term0, 0.25, 0.25);"));
  EXPECT_FALSE(has(source(), "first_derivative"));
  EXPECT_FALSE(has(source(), "plain_program"));
}

TEST_F(CppReproducer, DerivesInFloat64) {
  Statement& cast = add("to", {x_});
  cast.attributes = {std::string("f32")};
  ask(Query::Kind::kGrad, cast.results[0]);
  derive(1);
  EXPECT_TRUE(has(source(), "Tensor plain_program(Tensor x0) {\n  Tensor v1 = x0.to(f64);"));
}

TEST_F(CppReproducer, ForksOnlyToSeeACrashOrAHang) {
  add("sin", {x_});
  EXPECT_FALSE(has(source(), "fork()"));
  claim_ = {.check = Claim::Check::kSurvives, .seconds = 2.5};
  EXPECT_TRUE(has(source(), "fork()"));
  EXPECT_TRUE(has(source(), "survives([] { is_right(); }, /*seconds=*/3"));
  claim_.may_refuse = true;
  EXPECT_TRUE(has(source(), "survives([] { try { is_right(); } catch"));
}

TEST_F(CppReproducer, KeepsTextOutOfTheCode) {
  add("sin", {x_});
  case_.title = "a title";
  claim_.summary = "one\nint line;\\";
  EXPECT_TRUE(source().starts_with("// one int line; \n// Found by gradfuzz on toy 1.0.\n"));
  EXPECT_FALSE(has(source(), case_.title));
}

}  // namespace
}  // namespace gradfuzz
