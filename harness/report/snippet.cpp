#include "harness/report/snippet.h"

#include <algorithm>
#include <filesystem>

#include "engines/protocol/fit.h"
#include "harness/report/report.h"
#include "ops/format/json.h"
#include "ops/format/show.h"
#include "ops/interpreter/trace.h"

namespace gradfuzz {
namespace {

/// Of the values outside any branch or loop, whose shapes do not depend on the way taken.
std::map<std::string, Shape> shapes_by_name(const Case& c) {
  const Trace trace(c);
  std::map<std::string, Shape> shapes;
  const auto add = [&](ValueId id) { shapes[c.name(id)] = trace.like(id).shape; };
  std::ranges::for_each(c.inputs, add, &Input::id);
  std::ranges::for_each(c.seeds, add, &Input::id);
  for (const Statement& statement : c.statements) std::ranges::for_each(statement.results, add);
  for (const Query& query : c.queries) std::ranges::for_each(query.results, add);
  return shapes;
}

/// Nothing in the source can close it.
std::string fenced(const std::string& source) {
  std::string fence = "```";
  while (source.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}python\n{1}{2}{0}\n", fence, printable(source),
                     source.ends_with('\n') ? "" : "\n");
}

std::string what_is_right(const Defect& defect) {
  if (defect.has_element())
    return fmt::format("The right value is {:.15g}.\n", defect.exact.value + 0.0);
  if (defect.kind == Defect::Kind::kWrongShape) return "The last line says what is right.\n";
  return "It should run to its end, and print the result.\n";
}

}  // namespace

Snippet snippet_for(const Case& c, const Defect& defect, const Claim& claim, Engine& engine) {
  if (!engine.info().snippets) return {.why_none = "this engine writes none"};
  if (!lacking(c, engine.info()).empty())
    return {.why_none = "the engine no longer declares all that the case needs"};
  try {
    return engine.snippet(
        c, claim,
        {std::string(name_of(defect.kind)), defect.message, defect.engine, shapes_by_name(c)});
  } catch (const EngineUnavailable& error) {
    return {.why_none = first_line(error.what())};
  }
}

std::string snippet_section(const Snippet& snippet, const Defect& defect,
                            const EngineInfo& engine) {
  return fmt::format("## To reproduce\n\n{}\nIt was run on\n\n{}\nand gave\n\n{}\n{}\n",
                     fenced(snippet.source), indented(describe(engine)),
                     indented(printable(snippet.output)), what_is_right(defect));
}

Json to_json(const Snippet& snippet) {
  if (snippet.source.empty()) return {{"snippet", nullptr}, {"no_snippet", snippet.why_none}};
  return {{"snippet", {{"source", snippet.source}, {"output", snippet.output}}}};
}

void add_saved_snippet(Json& finding) {
  const std::filesystem::path file = finding.value("case", "");
  Json saved = Json::object();
  try {
    if (!file.empty()) saved = read_json(file.parent_path() / "finding.json");
  } catch (const InvalidCase& error) {
    saved["no_snippet"] = error.what();
  }
  finding["snippet"] = saved.value("snippet", Json());
  if (saved.contains("no_snippet")) finding["no_snippet"] = saved["no_snippet"];
}

}  // namespace gradfuzz
