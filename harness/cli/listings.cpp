#include <fmt/ranges.h>

#include "harness/cli/commands.h"
#include "harness/comparison.h"
#include "harness/probe.h"
#include "harness/report.h"
#include "harness/survey.h"
#include "ops/json.h"

namespace gradfuzz::cli {
namespace {

std::vector<std::string> capabilities(const Support& support, const std::string& form, bool types) {
  std::vector<std::string> names;
  for (const std::string& name : support.offered) {
    if (dtype_named(name).has_value() == types && support.has(form, name)) names.push_back(name);
  }
  if (types && support.modes(form) != 0) names.emplace_back(name_of(DType::kF64));
  return names;
}

/// Says only what a form lacks of what the engine offers.
std::string support_text(const Support& support, const std::string& form) {
  if (support.modes(form) == 0) return "unsupported";
  const std::set<std::string>& lacks = support.forms.at(form).lacks;
  return lacks.empty() ? "supported" : fmt::format("no {}", fmt::join(lacks, ", no "));
}

void add_support(const Support& support, const Op& op, Json& entry, std::string& detail) {
  entry["supported"] = support.modes(op.name) != 0;
  entry["modes"] = capabilities(support, op.name, false);
  entry["in_place_modes"] = capabilities(support, form_of(op, true), false);
  entry["dtypes"] = capabilities(support, op.name, true);
  const auto gap = support.forms.find(op.name);
  if (gap != support.forms.end() && !gap->second.reason.empty()) entry["gap"] = gap->second.reason;
  detail = support_text(support, op.name);
  if (!op.is(kInPlace)) return;
  const std::string in_place = support_text(support, form_of(op, true));
  if (in_place != detail) detail += "; in place: " + in_place;
}

Support survey_for_listing(const Options& options, Engine& engine) {
  if (!options.record) {
    return SupportSurvey(engine.info(), options.corpus_folder(), options.store_folder())
        .take(options.policy(), engine);
  }
  if (!options.ops.empty() || !options.fault.empty())
    throw UsageError("--record: a record is of the whole engine, with no --ops or --fault");
  Support support = probe({}, engine, std::nullopt);
  fmt::print(stderr, "recorded in {}\n", support.save(options.corpus_folder()).string());
  return support;
}

}  // namespace

ExitStatus list_ops(const Options& options) {
  const Policy policy = options.policy();
  Json json = {{"ops", Json::array()}};
  std::string text;
  std::vector<std::vector<std::string>> rows;
  std::optional<Support> support;
  if (options.names_an_engine() || options.record) {
    const std::unique_ptr<Engine> engine = make_engine(options.engine_choice());
    support = survey_for_listing(options, *engine);
    json["engine"] = to_json(engine->info());
    text = fmt::format("{}: {}\n", describe(engine->info()), fmt::join(support->offered, ", "));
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
    json["control_flow"][form] = capabilities(*support, form, false);
    rows.push_back({form, "control flow", support_text(*support, form)});
  }
  print_result(options, json, text + aligned(rows));
  return kFine;
}

ExitStatus list_engines(const Options& options) {
  Json engines = Json::array();
  std::string text;
  Options all = options;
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

}  // namespace gradfuzz::cli
