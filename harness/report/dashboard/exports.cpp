#include <fmt/ranges.h>

#include <algorithm>

#include "harness/report/dashboard/dashboard.h"
#include "ops/format/show.h"

namespace gradfuzz::dashboard {
namespace {

/// Job pages limit a summary's size, and nobody reads further.
constexpr int64_t kMostListed = 50;

using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string replaced(std::string_view text, Replacements replacements) {
  std::string result;
  while (!text.empty()) {
    const auto* match = std::ranges::find_if(
        replacements, [&](const auto& item) { return text.starts_with(item.first); });
    const bool found = match != replacements.end();
    result += found ? match->second : text.substr(0, 1);
    text.remove_prefix(found ? match->first.size() : 1);
  }
  return result;
}

/// A value as valid UTF-8 with no control characters. A list's items are set apart by spaces.
std::string text_of(const Json& value) {
  if (value.is_string()) return printable(as_string(parse_json(compact(value))));
  if (!value.is_array()) return value.is_null() ? "" : compact(value);
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(text_of(item));
  return fmt::format("{}", fmt::join(items, " "));
}

std::string csv_field(const Json& value) {
  std::string text = text_of(value);
  if (value.is_number()) return text;
  // A spreadsheet would run these as formulas.
  const size_t first = text.find_first_not_of(" \t\n");
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string::npos)
    text.insert(0, "'");
  if (text.find_first_of("\",;\t\n") == std::string::npos) return text;
  return '"' + replaced(text, {{"\"", "\"\""}}) + '"';
}

class Csv {
 public:
  explicit Csv(std::vector<const char*> columns)
      : columns_(std::move(columns)), text_(fmt::format("{}\r\n", fmt::join(columns_, ","))) {}

  /// Takes each column from the first of the objects that has it.
  void row(const Json& object, const Json& more) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Json& source = object.contains(columns_[i]) ? object : more;
      if (source.contains(columns_[i])) text_ += csv_field(source[columns_[i]]);
      text_ += i + 1 < columns_.size() ? "," : "\r\n";
    }
  }
  const std::string& text() const { return text_; }

 private:
  std::vector<const char*> columns_;
  std::string text_;
};

std::string xml(const Json& value) {
  // XML has no way to write U+FFFE and U+FFFF.
  return replaced(text_of(value), {{"&", "&amp;"},
                                   {"<", "&lt;"},
                                   {">", "&gt;"},
                                   {"\"", "&quot;"},
                                   {"\xEF\xBF\xBE", "?"},
                                   {"\xEF\xBF\xBF", "?"}});
}

/// In a code span, Markdown takes everything as text but for what would end the span or its cell.
std::string code(const Json& value) {
  const std::string text = replaced(text_of(value), {{"`", "'"}, {"|", "¦"}, {"\n", " "}});
  return text.empty() ? "" : "`" + text + "`";
}

bool has_news(const Json& finding, std::string_view news) {
  return as_string(finding.at("news")) == news && !as_bool(finding.at("folded"));
}

class Suite {
 public:
  explicit Suite(const Json& engine) : engine_(engine), name_(xml(engine.at("engine"))) {
    std::vector<std::string> warnings;
    for (const Json& warning : engine.at("warnings")) {
      const std::string detail = xml(warning.at("detail"));
      warnings.push_back(xml(warning.at("text")) + (detail.empty() ? "" : ": " + detail));
    }
    if (warnings.empty()) {
      add("campaign", "");
    } else {
      skip("campaign", fmt::format("{}", fmt::join(warnings, "; ")));
    }
  }

  void add_finding(const Json& finding) {
    const std::string name = xml(finding.at("id")) + ": " + xml(finding.at("title"));
    const std::string status = xml(finding.at("status"));
    const std::string summary = xml(finding.at("severity")) + ": " + xml(finding.at("summary"));
    if (has_news(finding, "new") || has_news(finding, "regressed")) {
      ++failures_;
      add(name, fmt::format(R"(<failure type="{0}" message="{0}: {1}">{1})"
                            "\nSee {2} in the report.</failure>",
                            status, summary, xml(finding.at("page"))));
    } else if (status == "fixed") {
      add(name, "");
    } else {
      skip(name, status + ": " + summary);
    }
  }

  std::string text() const {
    const Json& nights = engine_.at("nights");
    return fmt::format(
        R"(  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">)"
        "\n{}  </testsuite>\n",
        name_, tests_, failures_, skipped_,
        nights.empty() ? 0.0 : as_real(nights.back().at("seconds")), cases_);
  }

 private:
  void add(const std::string& name, const std::string& result) {
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"gradfuzz.{}\" name=\"{}\">{}</testcase>\n",
                          name_, name, result);
  }
  void skip(const std::string& name, const std::string& why) {
    ++skipped_;
    add(name, fmt::format("<skipped message=\"{}\"/>", why));
  }

  const Json& engine_;
  std::string name_;
  std::string cases_;
  int64_t tests_ = 0;
  int64_t failures_ = 0;
  int64_t skipped_ = 0;
};

int64_t total(const Json& data, const char* name) {
  int64_t sum = 0;
  for (const Json& engine : data.at("engines")) sum += as_integer(engine.at("counts").at(name));
  return sum;
}

std::string engine_row(const Json& engine) {
  const Json night = engine.at("nights").empty() ? Json::object() : engine.at("nights").back();
  const Json& counts = engine.at("counts");
  const Json& orders = engine.at("coverage").at("orders");
  return fmt::format("| {} | {} | {} | {} | {} | {} | {} | {} | {} / {} |\n",
                     code(engine.at("engine")), code(night.value("version", "")),
                     code(night.value("night", "")), night.value("compared", int64_t{0}),
                     text_of(counts.at("new")), text_of(counts.at("regressed")),
                     text_of(counts.at("fixed")), text_of(counts.at("open")),
                     text_of(orders.at(0).at("untested")), text_of(orders.at(1).at("untested")));
}

std::string section(const Json& data, const char* news, const char* heading) {
  std::string lines;
  int64_t count = 0;
  for (const Json& finding : data.at("findings")) {
    if (!has_news(finding, news) || ++count > kMostListed) continue;
    lines += fmt::format("- **{}** {} {} {}  \n  {}\n", text_of(finding.at("severity")),
                         code(finding.at("engine")), code(finding.at("id")),
                         code(finding.at("title")), code(finding.at("summary")));
  }
  if (count > kMostListed) lines += fmt::format("- and {} more\n", count - kMostListed);
  return count == 0 ? "" : fmt::format("\n### {}\n\n{}", heading, lines);
}

}  // namespace

std::string findings_csv(const Json& data) {
  Csv csv(
      {"engine",       "id",           "status",     "news",        "kind",         "culprits",
       "triggers",     "summary",      "hits",       "first_night", "last_night",   "first_version",
       "last_version", "corpus_entry", "variant_of", "marked",      "duplicate_of", "link",
       "note",         "page",         "severity"});
  for (const Json& finding : data.at("findings")) {
    Json mark = finding.at("mark");
    if (mark.is_object())
      mark["marked"] = as_string(mark.at("duplicate_of")).empty() ? "accepted" : "duplicate";
    csv.row(finding, mark);
  }
  return csv.text();
}

std::string nights_csv(const Json& data) {
  Csv csv({"engine", "night", "version", "started", "seconds", "cases", "passed", "failed",
           "inconclusive", "unsupported", "compared", "first_order_ops", "second_order_ops",
           "combinations", "open_findings", "unfinished_shards"});
  for (const Json& engine : data.at("engines")) {
    for (const Json& night : engine.at("nights")) csv.row(night, engine);
  }
  return csv.text();
}

std::string coverage_csv(const Json& data) {
  Csv csv({"engine", "op", "type", "order", "state", "calls", "findings"});
  for (const Json& engine : data.at("engines")) {
    Json place = {{"engine", engine.at("engine")}, {"calls", 0}};
    for (const auto& [op, types] : engine.at("coverage").at("cells").items()) {
      place["op"] = op;
      for (const auto& [type, cells] : types.items()) {
        place["type"] = type;
        for (size_t order = 0; order < cells.size(); ++order) {
          place["order"] = order + 1;
          csv.row(cells[order], place);
        }
      }
    }
  }
  return csv.text();
}

std::string junit_xml(const Json& data) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gradfuzz\">\n";
  for (const Json& engine : data.at("engines")) {
    Suite suite(engine);
    for (const Json& finding : data.at("findings")) {
      if (finding.at("engine") == engine.at("engine") && !as_bool(finding.at("folded")))
        suite.add_finding(finding);
    }
    text += suite.text();
  }
  return text + "</testsuites>\n";
}

std::string headline(const Json& data) {
  return fmt::format("{} new, {} regressed, {} fixed; {} open", total(data, "new"),
                     total(data, "regressed"), total(data, "fixed"), total(data, "open"));
}

std::string markdown_summary(const Json& data) {
  std::string warnings, rows;
  for (const Json& engine : data.at("engines")) {
    rows += engine_row(engine);
    for (const Json& warning : engine.at("warnings")) {
      const std::string detail = code(warning.at("detail"));
      warnings += fmt::format("- **Warning** on {}: {}{}\n", code(engine.at("engine")),
                              text_of(warning.at("text")), detail.empty() ? "" : ": " + detail);
    }
  }
  return fmt::format(
      "## gradfuzz: {}\n\n{}{}"
      "| engine | version | night | cases compared | new | regressed | fixed | open "
      "| ops never tested, order 1 / 2 |\n"
      "| --- | --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |\n{}{}{}{}",
      headline(data), warnings, warnings.empty() ? "" : "\n", rows, section(data, "new", "New"),
      section(data, "regressed", "Regressed"), section(data, "fixed", "Fixed"));
}

}  // namespace gradfuzz::dashboard
