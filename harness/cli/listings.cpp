#include <fmt/ranges.h>

#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/report/side_by_side.h"
#include "harness/support/probe.h"
#include "harness/support/survey.h"

namespace gradfuzz::cli {
namespace {

struct OpsOptions : OutputOptions, EngineOptions, GeneratorOptions, StoreOptions {
  bool record = false;
};

struct EnginesOptions : OutputOptions, EngineOptions {};

/// Sorted by name.
std::set<std::string> names_of(Modes modes) {
  std::set<std::string> names;
  for (const Mode mode : modes_in(modes)) names.emplace(name_of(mode));
  return names;
}

/// Says only what a form lacks of what the engine offers: a mode in all types, a type in all
/// modes, and then what is left.
std::string support_text(const Support& support, const std::string& name) {
  const Support::Form form = support.form(name);
  const Modes modes = form.has.in_any();
  if (modes == 0) return "unsupported";
  const std::set<std::string> everywhere = names_of(form.lacks.in_any() & ~modes);
  std::vector<std::string> lacks(everywhere.begin(), everywhere.end());
  for (const DType dtype : support.dtypes) {
    const Modes here = form.lacks[dtype] & modes;
    if (here == 0) continue;
    lacks.push_back(
        form.has[dtype] == 0
            ? std::string(name_of(dtype))
            : fmt::format("{} in {}", fmt::join(names_of(here), " or "), name_of(dtype)));
  }
  return lacks.empty() ? "supported" : fmt::format("no {}", fmt::join(lacks, ", no "));
}

void add_support(const Support& support, const Op& op, Json& entry, std::string& detail) {
  const Support::Form form = support.form(op.name);
  std::set<std::string> dtypes;
  for (const DType dtype : support.dtypes) {
    if (form.has[dtype] != 0) dtypes.emplace(name_of(dtype));
  }
  entry["supported"] = !dtypes.empty();
  entry["modes"] = names_of(form.has.in_any());
  entry["in_place_modes"] = names_of(support.form(form_of(op, true)).has.in_any());
  entry["dtypes"] = dtypes;
  entry["modes_by_dtype"] = to_json(form.has);
  if (!form.reason.empty()) entry["gap"] = form.reason;
  detail = support_text(support, op.name);
  if (!op.is(kInPlace)) return;
  const std::string in_place = support_text(support, form_of(op, true));
  if (in_place != detail) detail += "; in place: " + in_place;
}

Support survey_for_listing(const OpsOptions& options, Engine& engine) {
  Policy policy = within_types(options.policy(), engine.info());
  // Each type takes an engine that compiles minutes.
  if (options.record || (options.dtypes.empty() && !engine.info().compiles))
    policy.dtypes = engine.info().floating_types();
  if (!options.record) {
    return SupportSurvey(engine.info(), options.corpus_folder(), options.store_folder())
        .take(policy, engine);
  }
  if (!options.ops.empty() || !options.dtypes.empty() || !options.fault.empty())
    throw UsageError(
        "--record: a record is of the whole engine, with no --ops, --dtype or --fault");
  Support support = probe(policy, engine, std::nullopt);
  tell(fmt::format("recorded in {}\n", support.save(options.corpus_folder()).string()));
  return support;
}

ExitStatus list_ops(const OpsOptions& options) {
  const Policy policy = options.policy();
  Json json = {{"ops", Json::array()}};
  std::string text;
  std::vector<std::vector<std::string>> rows;
  std::optional<Support> support;
  if (options.names_an_engine() || options.record) {
    const std::unique_ptr<Engine> engine = make_engine(options.engine_choice());
    support = survey_for_listing(options, *engine);
    json["engine"] = to_json(engine->info());
    std::vector<std::string_view> offered;
    for (const DType dtype : support->dtypes) offered.push_back(name_of(dtype));
    for (const Mode mode : support->modes) offered.push_back(name_of(mode));
    text = fmt::format("{}: {}\n", describe(engine->info()), fmt::join(offered, ", "));
  }
  for (const Op& op : op_table()) {
    if (policy.ops[op.index].weight == 0) continue;
    std::vector<std::string> operands;
    std::vector<std::string> attributes;
    for (const OperandSpec& spec : op.operands) operands.emplace_back(spec.name);
    for (const AttributeSpec& spec : op.attributes) attributes.push_back(spec.name);
    Json& entry = json["ops"].emplace_back(Json{{"name", op.name},
                                                {"family", op.family},
                                                {"operands", operands},
                                                {"attributes", attributes},
                                                {"in_place", op.is(kInPlace)}});
    std::string detail =
        fmt::format("({}{}{}){}", fmt::join(operands, ", "), attributes.empty() ? "" : "; ",
                    fmt::join(attributes, ", "), op.is(kInPlace) ? ", also in place" : "");
    if (support) add_support(*support, op, entry, detail);
    rows.push_back({op.name, op.family, detail});
  }
  for (int i = 0; support && i < kConstructCount; ++i) {
    const std::string form(name_of(static_cast<Construct>(i)));
    json["control_flow"][form] = names_of(support->form(form).has.in_any());
    rows.push_back({form, "control flow", support_text(*support, form)});
  }
  print_result(options, json, text + aligned(rows));
  return kFine;
}

ExitStatus list_engines(const EnginesOptions& options) {
  Json engines = Json::array();
  std::string text;
  EngineOptions all = options;
  if (options.engine.empty() && options.worker.empty()) {
    for (const CatalogEntry& entry : catalog())
      all.engine += fmt::format("{}{}", all.engine.empty() ? "" : ",", entry.name);
  }
  for (const EngineChoice& choice : all.engine_choices()) {
    const std::string& name = choice.hello.engine;
    const char* description =
        choice.worker.empty() ? find_engine(name)->description : "your worker";
    Json& json = engines.emplace_back(Json{{"name", name}, {"description", description}});
    text += fmt::format("{:<14} {}\n", name, description);
    try {
      const EngineInfo info = make_engine(choice)->info();
      json.update(to_json(info));
      json["available"] = true;
      text += fmt::format("{:<15}ready: {}\n", "", describe(info));
    } catch (const EngineUnavailable& error) {
      json["available"] = false;
      json["reason"] = error.what();
      text += indented(error.what(), std::string(15, ' '));
    }
  }
  print_result(options, {{"engines", engines}}, text);
  return kFine;
}

}  // namespace

void add_ops(Flags& app) {
  auto [flags, o] =
      app.command("ops", "List the op table; with --engine, what that engine supports", list_ops);
  o.add_engine_flags(flags);
  o.add_ops_flag(flags);
  o.add_dtype_flag(flags);
  o.add_corpus_flag(flags);
  flags.flag("--record", o.record, "Probe anew, and put the result in the corpus");
}

void add_engines(Flags& app) {
  auto [flags, o] =
      app.command("engines", "List the engines, and whether each can start here", list_engines);
  o.add_engine_flags(flags);
}

}  // namespace gradfuzz::cli
