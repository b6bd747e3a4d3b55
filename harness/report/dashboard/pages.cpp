#include <fmt/format.h>

#include "engines/process/installation.h"
#include "harness/report/dashboard/dashboard.h"
#include "harness/store/files.h"
#include "ops/format/read_file.h"

namespace gradfuzz::dashboard {
namespace {

namespace fs = std::filesystem;

/// The morning view draws this many nights of each engine.
constexpr int64_t kRecentNights = 30;

/// The policy forbids all requests but for the report's own assets, and all inline script.
constexpr const char* kShell = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'self' file:; style-src 'self' file:; img-src data:; base-uri 'none'">
<title>gradfuzz</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{root}assets/style.css">
</head>
<body data-root="{root}">
<noscript>These pages need JavaScript. The same data is in <a href="{root}summary.md">summary.md</a> and <a href="{root}data.json">data.json</a>.</noscript>
<script type="application/json" id="data">{data}</script>
<script src="{root}assets/common.js"></script>
{scripts}</body>
</html>
)";

/// JSON has `<` only in strings, where the escape means the same and can end no element.
std::string embedded(const Json& json) {
  std::string text;
  for (const char byte : compact(json)) {
    if (byte == '<') {
      text += "\\u003c";
    } else {
      text += byte;
    }
  }
  return text;
}

Json without(const Json& object, std::string_view left_out) {
  Json copy = Json::object();
  for (const auto& [name, value] : object.items()) {
    if (name != left_out) copy[name] = value;
  }
  return copy;
}

Json brief(const Json& finding) {
  Json json;
  for (const char* name : {"engine", "id", "status", "severity", "title", "page"})
    json[name] = finding.at(name);
  return json;
}

class Site {
 public:
  Site(const Json& data, fs::path folder) : data_(data), folder_(std::move(folder)) {}

  void copy_assets() const {
    for (const fs::directory_entry& asset : fs::directory_iterator(share_folder() / "web")) {
      const fs::path& file = asset.path();
      write_file(folder_ / "assets" / file.filename(),
                 within(file.c_str(), [&] { return read_file(file, SIZE_MAX); }));
    }
  }

  /// Each page holds just what it draws, as a page from disk can fetch nothing.
  void write_overviews() const {
    const Json& findings = data_.at("findings");
    Json news = Json::array();
    Json open = Json::array();
    for (const Json& finding : findings) {
      if (!as_string(finding.at("news")).empty()) news.push_back(finding);
      if (as_string(finding.at("status")) != "fixed") open.push_back(brief(finding));
    }
    page("findings.html", {"findings"}, {{"engines", engines(0, false)}, {"findings", findings}});
    page("heatmap.html", {"heatmap"},
         {{"engines", engines(0, true)}, {"findings", open}, {"ops", data_.at("ops")}});
    page("coverage.html", {"coverage"}, {{"engines", engines(0, false)}});
    page("trends.html", {"chart", "trends"}, {{"engines", engines(INT64_MAX, false)}});
    page("index.html", {"chart", "morning"},
         {{"engines", engines(kRecentNights, false)}, {"findings", news}});
  }

  void write_findings(const std::vector<Json>& details) const {
    const Json& findings = data_.at("findings");
    // By id: that finding on each engine, its variants and its duplicates.
    std::map<std::string, std::vector<const Json*>> kin;
    for (const Json& finding : findings) {
      for (const std::string& id : ids_of(finding)) kin[id].push_back(&finding);
    }
    Json views = Json::array();
    for (const Op& op : op_table()) {
      if (op.is(kView)) views.push_back(op.name);
    }
    for (size_t i = 0; i < details.size(); ++i) {
      Json json = details[i];
      json["finding"] = findings[i];
      json["views"] = views;
      json["related"] = related_to(findings[i], kin);
      page(as_string(findings[i].at("page")), {"graph", "finding"}, std::move(json));
    }
  }

  void remove_stale_pages() const {
    std::set<fs::path> current, stale;
    for (const Json& finding : data_.at("findings"))
      current.insert(folder_ / as_string(finding.at("page")));
    std::error_code none_yet;
    for (const auto& entry : fs::directory_iterator(folder_ / "findings", none_yet)) {
      const fs::path& file = entry.path();
      if (file.extension() == ".html" && !current.contains(file)) stale.insert(file);
    }
    for (const fs::path& file : stale) fs::remove(file);
  }

 private:
  /// Its own, and those of the findings that it is a variant or a duplicate of.
  static std::set<std::string> ids_of(const Json& finding) {
    std::set<std::string> ids{as_string(finding.at("id")), as_string(finding.at("variant_of"))};
    if (finding.at("mark").is_object())
      ids.insert(as_string(finding.at("mark").at("duplicate_of")));
    ids.erase("");
    return ids;
  }

  static Json related_to(const Json& finding,
                         const std::map<std::string, std::vector<const Json*>>& kin) {
    Json related = Json::array();
    std::set<const Json*> listed{&finding};
    for (const std::string& id : ids_of(finding)) {
      const bool is_own = id == as_string(finding.at("id"));
      for (const Json* other : kin.at(id)) {
        if ((is_own || id == as_string(other->at("id"))) && listed.insert(other).second)
          related.push_back(brief(*other));
      }
    }
    return related;
  }

  Json engines(int64_t last_nights, bool with_cells) const {
    Json all = Json::array();
    for (const Json& engine : data_.at("engines")) {
      const Json& nights = engine.at("nights");
      const auto kept = std::min(last_nights, static_cast<int64_t>(nights.size()));
      all.push_back({{"engine", engine.at("engine")},
                     {"counts", engine.at("counts")},
                     {"warnings", engine.at("warnings")},
                     {"nights", Json(nights.end() - kept, nights.end())},
                     {"coverage", without(engine.at("coverage"), with_cells ? "" : "cells")}});
    }
    return all;
  }

  void page(const fs::path& path, std::initializer_list<const char*> scripts, Json json) const {
    json["written"] = data_.at("written");
    json["window"] = data_.at("window");
    const char* root = path.has_parent_path() ? "../" : "";
    std::string tags;
    for (const char* name : scripts)
      tags += fmt::format("<script src=\"{}assets/{}.js\"></script>\n", root, name);
    write_file(folder_ / path,
               fmt::format(kShell, fmt::arg("root", root), fmt::arg("scripts", tags),
                           fmt::arg("data", embedded(json))));
  }

  const Json& data_;
  fs::path folder_;
};

}  // namespace

void write_files(const Digest& digest, const fs::path& folder) {
  const Json& data = digest.data;
  write_file(folder / "data.json", compact(data) + "\n");
  write_file(folder / "findings.csv", findings_csv(data));
  write_file(folder / "nights.csv", nights_csv(data));
  write_file(folder / "coverage.csv", coverage_csv(data));
  write_file(folder / "junit.xml", junit_xml(data));
  write_file(folder / "summary.md", markdown_summary(data));
  // In this order no link is ever broken for someone who reads along.
  const Site site(data, folder);
  site.copy_assets();
  site.write_findings(digest.details);
  site.write_overviews();
  site.remove_stale_pages();
}

}  // namespace gradfuzz::dashboard
