#include "harness/report/report.h"

#include <fmt/ranges.h>

#include <sstream>

#include "engines/protocol/fit.h"
#include "harness/report/drift_table.h"
#include "harness/report/snippet.h"
#include "harness/triage/defect_json.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

constexpr int kFlakyReproducerRuns = 50;
/// A wild access kills only those processes in which it meets no mapped memory.
constexpr int kProcessesToSurvive = 12;

Shape index_of(const Case& c, const Defect& defect) {
  return Trace(c).like(defect.subject).index_of(defect.element);
}

std::string element_name(const Case& c, const Defect& defect) {
  return Trace(c).name_of_number(defect.subject, defect.element);
}

std::string number(double value) {
  return std::isnan(value) ? "nan" : fmt::format("{:.15g}", value + 0.0);
}
std::string given_by_engine(const Defect& defect) {
  if (!defect.engine) return "no gradient";
  const std::string text = number(*defect.engine);
  // A value that is only moved or copied must be exact, so its error may be in the last bit.
  return text == number(defect.exact.value) ? fmt::format("{}", *defect.engine) : text;
}
std::string bounded(Ball ball) {
  return fmt::format("{} +- {:.1g}", number(ball.value), ball.error);
}

std::vector<std::string> labels(const Finding& finding) {
  std::vector<std::string> found;
  if (finding.flaky) found.emplace_back("flaky");
  if (!finding.earlier.empty()) found.emplace_back("needs earlier cases");
  if (finding.at_this_point_only) found.emplace_back("at this point only");
  if (finding.defect.precision != DType::kF64) found.emplace_back("not in float64");
  return found;
}

Json optional_real(const std::optional<double>& value) {
  return value ? real_to_json(*value) : Json();
}
Json ball_to_json(Ball ball) {
  return {{"value", real_to_json(ball.value)}, {"error", real_to_json(ball.error)}};
}

}  // namespace

std::string indented(const std::string& text, std::string_view margin) {
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) result += fmt::format("{}{}\n", margin, line);
  return result;
}

std::string describe(const EngineInfo& engine) {
  return printable(fmt::format("{} {} on {}", engine.name, engine.version, engine.device));
}

std::string headline(const Case& c, const Defect& defect) {
  if (!defect.has_element())
    return defect.message.substr(0, std::min<size_t>(defect.message.find('\n'), 200));
  return fmt::format("{} is {}, and should be {}", element_name(c, defect), given_by_engine(defect),
                     number(defect.exact.value));
}

std::string evidence(const Case& c, const Defect& defect) {
  std::string text;
  const auto line = [&](const char* label, const std::string& value) {
    text += fmt::format("{:<20}{}\n", label, value);
  };
  if (defect.query) line("query", show(c, c.queries[*defect.query]));
  if (!defect.has_element()) return text + defect.message + "\n";
  line("worst element", element_name(c, defect));
  line("engine", given_by_engine(defect));
  line(defect.is_derivative() && !c.is_large() ? "exact jets" : "reference", bounded(defect.exact));
  if (defect.is_derivative() && (defect.differences || !c.is_large()))
    line("finite differences",
         defect.differences ? bounded(*defect.differences) : "no stencil fits");
  if (defect.kind != Kind::kModifiedInput)
    line("LibTorch", defect.libtorch ? number(*defect.libtorch) : "no answer");
  if (defect.precision != DType::kF64) {
    const double bounds =
        std::abs(defect.engine.value_or(0) - defect.exact.value) / defect.exact.error;
    line("rounding",
         fmt::format("this is a wrong {}, and not rounding: {} {}",
                     defect.is_derivative() ? "derivative" : "value",
                     std::isfinite(bounds)
                         ? fmt::format("the error is {:.3g} times the bound for", bounds)
                         : "nothing overflows in",
                     name_of(defect.precision)));
  }
  return text;
}

std::string report(const Finding& finding, const EngineInfo& engine, const Snippet& snippet) {
  // Whatever an engine or a user wrote goes into indented blocks, where Markdown takes it as text.
  const Case& c = finding.minimized;
  std::string text = fmt::format("# {}: {}\n\n", finding.identity.id(), finding.identity.text());
  text += snippet.source.empty() ? indented(describe(engine)) + "\n"
                                 : snippet_section(snippet, finding.defect, engine);
  text += fmt::format("Severity: {}.\n\n", name_of(finding.severity()));
  if (!c.stage.empty())
    text += fmt::format("The cheapest stage of the engine that shows it is `{}`.\n\n", c.stage);
  if (!labels(finding).empty())
    text += fmt::format("Labels: {}.\n\n", fmt::join(labels(finding), ", "));
  if (!finding.earlier.empty()) {
    text += fmt::format(
        "It passes in a fresh process, and so may its reproducer. It fails after the {} in "
        "`earlier/`: run "
        "`gradfuzz check earlier case.json` with this engine.\n\n",
        finding.earlier.size() == 1 ? "case" : "cases");
  }
  text +=
      fmt::format("## Program\n\nReduced from {} statements to {}.\n\n{}\n## What is wrong\n\n{}",
                  statement_count(finding.original), statement_count(c), indented(show(c)),
                  indented(evidence(c, finding.defect)));
  if (!finding.boundaries.empty()) text += "\n## Boundary\n\n";
  for (const Boundary& boundary : finding.boundaries) text += indented(boundary.text());
  if (finding.first_wrong_statement) {
    text += "\n## First statement at which the engine goes wrong\n\n" +
            indented(show(c, c.statements[*finding.first_wrong_statement]));
  }
  if (!finding.drift.empty())
    text += "\n## Error against its bound\n\n" + indented(drift_table(c, finding.drift));
  if (snippet.source.empty())
    text += "\n## Why there is no snippet\n\n" + indented(snippet.why_none);
  return text;
}

Files files_of(const Finding& finding, Engine& engine, double timeout) {
  const EngineInfo& info = engine.info();
  const Claim claim = claim_for(finding.minimized, finding.defect, timeout);
  // A worker cannot spell what it no longer declares.
  const Reproducer reproducer = lacking(finding.minimized, info).empty()
                                    ? engine.reproducer(finding.minimized, claim)
                                    : Reproducer{"repro.txt", claim.summary + "\n"};
  const Snippet snippet = finding.earlier.empty()
                              ? snippet_for(finding.minimized, finding.defect, claim, engine)
                              : Snippet{.why_none = "it fails only after other cases"};
  Json json = to_json(finding);
  json.update(to_json(snippet));
  json["engine"] = to_json(info);
  json["program"] = show(finding.minimized);
  Files files = {{"case.json", case_to_text(finding.minimized)},
                 {"original.json", case_to_text(finding.original)},
                 {"finding.json", pretty(json)},
                 {"report.md", report(finding, info, snippet)},
                 {reproducer.file_name, reproducer.source}};
  if (!snippet.source.empty()) files["snippet.py"] = snippet.source;
  for (size_t i = 0; i < finding.earlier.size(); ++i)
    files[fmt::format("earlier/{:04}.json", i)] = case_to_text(finding.earlier[i]);
  return files;
}

Claim claim_for(const Case& c, const Defect& defect, double timeout) {
  const std::vector<std::string> ops = ops_of(c);
  Claim claim{
      .summary = fmt::format("{}{}{}: {}", name_of(defect.kind), ops.empty() ? "" : " with ",
                             fmt::join(ops, ", "), headline(c, defect)),
      .subject = defect.subject,
      .seconds = timeout,
      .runs = defect.varies ? kFlakyReproducerRuns : 1};
  if (defect.has_element()) {
    claim.check = Claim::Check::kElement;
    claim.element = defect.element;
    claim.expected = defect.exact.value;
    claim.tolerance = defect.tolerance();
    claim.derivation = defect.derivation;
    claim.may_refuse =
        defect.query && c.queries[*defect.query].is_reverse() && Trace(c).may_refuse(*defect.query);
  } else if (defect.kind == Kind::kWrongShape) {
    const Trace trace(c);
    claim.check = Claim::Check::kShape;
    claim.shape = trace.like(defect.subject).shape;
    claim.dtype = trace.like(defect.subject).dtype;
  } else if (defect.kind == Kind::kCrash || defect.kind == Kind::kHang) {
    claim.check = Claim::Check::kSurvives;
    claim.runs = std::max(claim.runs, kProcessesToSurvive);
    const Trace trace(c);
    for (size_t query = 0; query < c.queries.size(); ++query)
      claim.may_refuse |= c.queries[query].is_reverse() && trace.may_refuse(query);
  }
  return claim;
}

Json to_json(const EngineInfo& engine) {
  return {{"name", engine.name},
          {"version", engine.version},
          {"device", engine.device},
          {"settings", engine.settings}};
}

Json to_json(const Case& c, const Defect& defect) {
  Json json = {{"kind", name_of(defect.kind)}, {"summary", headline(c, defect)}};
  if (defect.query) json["query"] = *defect.query;
  if (!defect.message.empty()) json["message"] = defect.message;
  if (!defect.has_element()) return json;
  json["tensor"] = c.name(defect.subject);
  json["index"] = index_of(c, defect);
  json["finite_differences"] = defect.differences ? ball_to_json(*defect.differences) : Json();
  json["libtorch"] = optional_real(defect.libtorch);
  json["relative_error"] = relative_error(defect);
  json.update(manner_to_json(defect));
  return json;
}

Json to_json(const Finding& finding) {
  const std::optional<size_t>& first = finding.first_wrong_statement;
  Json boundaries = Json::array();
  for (const Boundary& one : finding.boundaries)
    boundaries.push_back(
        {{"what", one.what}, {"fails_at", one.fails_at}, {"passes_at", one.passes_at}});
  return {{"id", finding.identity.id()},
          {"kind", name_of(finding.identity.kind)},
          {"severity", name_of(finding.severity())},
          {"ops", ops_of(finding.minimized)},
          {"statements", statement_count(finding.minimized)},
          {"title", finding.identity.text()},
          {"culprits", finding.identity.culprits},
          {"triggers", finding.identity.triggers},
          {"stage", finding.minimized.stage.empty() ? Json() : Json(finding.minimized.stage)},
          {"labels", labels(finding)},
          {"boundaries", boundaries},
          {"first_wrong_statement", first ? Json(*first) : Json()},
          {"defect", to_json(finding.minimized, finding.defect)}};
}

}  // namespace gradfuzz
