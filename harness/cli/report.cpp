#include <fmt/format.h>

#include "harness/cli/commands.h"
#include "harness/report/dashboard/dashboard.h"

namespace gradfuzz::cli {
namespace {

struct ReportOptions : OutputOptions, StoreOptions {
  int64_t nights = 7;
};

ExitStatus write_report(const ReportOptions& options) {
  const Store store(options.store_folder(), Store::Access::kExisting);
  const dashboard::Digest digest = dashboard::digest(
      store, read_marks(options.marks_file()), Corpus(options.corpus_folder()), options.nights);
  const std::filesystem::path folder = store.folder() / "report";
  dashboard::write_files(digest, folder);

  const std::string index = (folder / "index.html").string();
  Json json = {{"index", index}, {"engines", Json::array()}};
  std::string text = dashboard::headline(digest.data) + "\n";
  for (const Json& engine : digest.data.at("engines")) {
    json["engines"].push_back({{"engine", engine.at("engine")},
                               {"counts", engine.at("counts")},
                               {"warnings", engine.at("warnings")}});
    for (const Json& warning : engine.at("warnings")) {
      const std::string& detail = as_string(warning.at("detail"));
      text +=
          printable(fmt::format("warning: {}: {}{}{}\n", as_string(engine.at("engine")),
                                as_string(warning.at("text")), detail.empty() ? "" : ": ", detail));
    }
  }
  print_result(options, json, text + index + "\n");
  return kFine;
}

}  // namespace

void add_report(Flags& app) {
  auto [flags, o] = app.command(
      "report", "Write the store's dashboard to report/index.html inside it", write_report);
  o.add_out_flag(flags);
  o.add_marks_flag(flags);
  o.add_corpus_flag(flags);
  flags.number("--nights", &o.nights,
               "Coverage is that of each engine's last nights, this many (default 7)", 1, 10'000);
}

}  // namespace gradfuzz::cli
