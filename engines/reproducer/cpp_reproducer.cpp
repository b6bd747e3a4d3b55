#include "engines/reproducer/cpp_reproducer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "engines/reproducer/cpp_helpers.h"
#include "engines/reproducer/cpp_writer.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

constexpr std::string_view kProgram = "program";
constexpr std::array kSteps = {"s", "t", "u"};
constexpr std::array kOrders = {"first", "second", "third"};

/// A comment that its text cannot end or extend: it has no control character, and no backslash.
std::string comment(std::string_view text) {
  std::string line = text.empty() ? "//" : "// ";
  for (const char letter : text) line += letter < ' ' || letter == '\\' ? ' ' : letter;
  return line + "\n";
}

std::string heading(const Claim& claim, const CppDialect& dialect) {
  std::string text = comment(claim.summary) +
                     comment(fmt::format("Found by gradfuzz on {}.", dialect.engine)) +
                     comment("Exits 1 while the bug is there, and 0 once it is fixed.") + "//\n";
  for (const auto line : std::views::split(dialect.how_to_build, '\n')) {
    text += comment(std::string(line.begin(), line.end()));
  }
  return text;
}

std::string declarations(const Case& c, const Claim& claim, const CppDialect& dialect) {
  const bool forks = claim.check == Claim::Check::kSurvives;
  return fmt::format(
      "{}#include <array>\n#include <cmath>\n#include <cstdio>\n{}#include <exception>\n"
      "{}#include <vector>\n\n{}\nusing Tensors = std::vector<Tensor>;\n"
      "using Values = std::vector<double>;\n\n",
      forks ? "#include <sys/wait.h>\n#include <unistd.h>\n\n" : "",
      forks ? "#include <csignal>\n#include <cstring>\n" : "",
      c.is_large() ? "#include <algorithm>\n#include <random>\n" : "", dialect.preamble);
}

bool has_subject(const Claim& claim) {
  return claim.check == Claim::Check::kElement || claim.check == Claim::Check::kShape;
}

/// The queries up to the one that gives the subject. Later ones could overwrite it.
std::span<const Query> queries_needed(const Case& c, const Claim& claim) {
  if (!has_subject(claim) || c.given(claim.subject) != nullptr) return c.queries;
  const Query* last = c.producer(claim.subject);
  return last == nullptr ? std::span<const Query>() : std::span(c.queries.data(), last + 1);
}

/// Defines `compute`. With no subject it returns the last result, as reading one makes an
/// asynchronous device finish.
std::string computation(const Case& c, const Claim& claim, const CppDialect& dialect) {
  CppWriter out(c, dialect);
  const std::span<const Query> queries = queries_needed(c, claim);
  out.open("Tensor compute()");
  if (c.threads > 1) out.line(fmt::format("use_threads({});", c.threads));
  for (const Input& input : c.inputs) out.given(input, cpp_elements(input.value));
  for (const Input& direction : c.seeds) {
    const auto uses = [&](const Query& q) {
      return contains(q.seeds, direction.id) || contains(q.wrt, direction.id);
    };
    if (direction.id == claim.subject || std::ranges::any_of(queries, uses)) {
      out.given(direction, cpp_elements(direction.value));
    }
  }
  out.call_program(kProgram);
  ValueId last = c.outputs.front();
  for (const Query& query : queries) {
    out.query(query, kProgram);
    if (!query.results.empty()) last = query.results.front();
  }
  out.line(fmt::format("return {};", c.name(has_subject(claim) ? claim.subject : last)));
  out.close();
  return out.take();
}

/// Differences need all the digits there are, and no gradients or layouts.
Case in_float64(Case c) {
  for (Input& input : c.inputs) {
    input.lay_out(Layout::kContiguous);
    input.differentiated = false;
  }
  return widened(std::move(c));
}

/// Defines the term's weighted sum as a function of its steps. Returns the call that derives it.
std::string write_term(CppWriter& out, const Case& c, const Difference& term,
                       const std::string& function, std::string_view program) {
  out.open(fmt::format("double {}(double {})", function,
                       fmt::join(std::span(kSteps).first(term.moves.size()), ", double ")));
  for (const Input& input : c.inputs) {
    std::string values = cpp_list(input.value.data);
    for (size_t k = 0; k < term.moves.size(); ++k) {
      for (const auto& [id, direction] : term.moves[k].inputs) {
        if (id != input.id) continue;
        values = fmt::format("moved({}, {}, {})", values, kSteps.at(k), cpp_list(direction.data));
      }
    }
    out.given(input, values);
  }
  out.call_program(program);
  std::vector<std::string> parts;
  parts.reserve(term.weights.size());
  for (const auto& [position, weights] : term.weights) {
    parts.push_back(
        fmt::format("weighted({}, {})", c.name(c.outputs.at(position)), cpp_list(weights.data)));
  }
  out.line(fmt::format("return {}{};", fmt::join(parts, " + "), parts.empty() ? "0" : ""));
  out.close("}\n");
  std::string call = fmt::format("{}_derivative({}", kOrders.at(term.moves.size() - 1), function);
  for (const Move& move : term.moves) call.append(", ").append(cpp_literal(move.step));
  return call + ")";
}

/// Defines `by_differences`, on the program that is already written if that will do.
std::string differences(const Derivation& derivation, const CppDialect& dialect,
                        const std::string& written) {
  const Case c = in_float64(derivation.program);
  CppWriter out(c, dialect);
  out.define_program(kProgram);
  const bool same = out.take() == written;
  const std::string_view program = same ? kProgram : "plain_program";
  std::string text = "// The right value from forward passes alone, in float64.\n";
  if (derivation.rewritten) {
    text += "// Detached values are inputs here, and an intermediate moves by an added input.\n";
  }
  if (!same) {
    out.define_program(program);
    text += out.take() + "\n";
  }
  std::vector<std::string> calls;
  calls.reserve(derivation.terms.size());
  for (const Difference& term : derivation.terms) {
    calls.push_back(write_term(out, c, term, fmt::format("term{}", calls.size()), program));
  }
  out.open("double by_differences()");
  out.line(fmt::format("return {}{};", fmt::join(calls, " + "), calls.empty() ? "0" : ""));
  out.close("}\n");
  return text + out.take();
}

/// The body of a function that runs the case once, and says whether the claim held.
std::string check(const Case& c, const Claim& claim, const CppDialect& dialect) {
  if (claim.check == Claim::Check::kShape) {
    return fmt::format("  return has_form(compute(), {}, {});\n", cpp_list(claim.shape),
                       dialect.dtype(claim.dtype));
  }
  if (!has_subject(claim)) return "  elements(compute());\n  return true;\n";
  return fmt::format(
      R"(  const double got = element(compute(), {1});
  const double right = {2};
  std::printf("element {1} of {0}\n  engine:      %.17g\n  right:       %.17g\n", got, right);
{4}  return got == right || std::abs(got - right) <= {3};
)",
      c.name(claim.subject), claim.element, cpp_literal(claim.expected),
      cpp_literal(claim.tolerance),
      claim.derivation ? "  std::printf(\"  differences: %.17g\\n\", by_differences());\n" : "");
}

std::string main_function(const Claim& claim, const CppDialect& dialect) {
  std::string once = "is_right()";
  if (claim.check == Claim::Check::kSurvives) {
    once = fmt::format(
        "survives([] {{ {} }}, /*seconds=*/{})",
        claim.may_refuse ? "try { is_right(); } catch (const std::exception&) {}" : "is_right();",
        std::lround(std::ceil(std::clamp(claim.seconds, 1.0, 1e6))));
  }
  std::string body = fmt::format("passed = {};", once);
  if (claim.runs > 1) {
    body = fmt::format("for (int run = 0; run < {} && (run == 0 || passed); ++run) {}", claim.runs,
                       body);
  }
  return fmt::format(R"(int main() {{
{}  bool passed = false;
  try {{
    {}
  }} catch (const std::exception& error) {{
    std::printf("raised: %s\n", error.what());
    passed = {};
  }}
  std::puts(passed ? "The bug is gone." : "The bug is there.");
  return passed ? 0 : 1;
}}
)",
                     dialect.set_up.empty() ? "" : fmt::format("  {}\n", dialect.set_up), body,
                     claim.may_refuse);
}

}  // namespace

Reproducer cpp_reproducer(const Case& c, const Claim& claim, const CppDialect& dialect) {
  CppWriter out(c, dialect);
  out.define_program(kProgram);
  const std::string program = out.take();
  const bool derives = claim.check == Claim::Check::kElement && claim.derivation;
  const std::string code = fmt::format(
      "{}\n{}\n{}bool is_right() {{\n{}}}\n\n{}", program, computation(c, claim, dialect),
      derives ? differences(*claim.derivation, dialect, program) : "", check(c, claim, dialect),
      main_function(claim, dialect));
  return {"repro.cpp",
          fmt::format("{}\n{}{}{}", heading(claim, dialect), declarations(c, claim, dialect),
                      cpp_helpers_for(code, dialect.helpers), code)};
}

}  // namespace gradfuzz
