#include <fmt/ranges.h>

#include "harness/cli/commands.h"
#include "harness/report.h"
#include "harness/support.h"
#include "ops/json.h"

namespace gradfuzz::cli {
namespace {

std::vector<std::string_view> names_of(Modes modes) {
  std::vector<std::string_view> names;
  for (int mode = 0; mode < kModeCount; ++mode) {
    if ((modes & bit(static_cast<Mode>(mode))) != 0)
      names.push_back(name_of(static_cast<Mode>(mode)));
  }
  return names;
}

/// Says only what an op lacks of what the engine offers.
std::string support_text(Modes modes, Modes offered) {
  if (modes == 0) return "unsupported";
  return modes == offered ? "supported"
                          : fmt::format("no {}", fmt::join(names_of(offered & ~modes), ", no "));
}

}  // namespace

ExitStatus list_ops(const Options& options) {
  const bool probing = options.names_an_engine();
  Policy policy = options.policy();
  Json json = {{"ops", Json::array()}};
  std::string text;
  Modes offered = 0;
  if (probing) {
    const std::unique_ptr<Engine> engine = make_engine(options.engine_choice());
    policy = within_support(policy, *engine);
    for (const Mode mode : engine->info().modes) offered |= bit(mode);
    json["engine"] = to_json(engine->info());
    text = fmt::format("{}: {}\n", describe(engine->info()), fmt::join(names_of(offered), ", "));
  }
  for (const Op& op : op_table()) {
    const OpPolicy& support = policy.ops[op.index];
    if (support.weight == 0) continue;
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
    if (probing) {
      entry["supported"] = support.modes != 0;
      entry["modes"] = names_of(support.modes);
      entry["in_place_modes"] = names_of(support.in_place_modes);
      detail = support_text(support.modes, offered);
      if (op.is(kInPlace) && support.in_place_modes != support.modes)
        detail += "; in place: " + support_text(support.in_place_modes, offered);
    }
    text += fmt::format("{:<14}{:<16}{}\n", op.name, op.family, detail);
  }
  print_result(options, json, text);
  return kFine;
}

ExitStatus list_engines(const Options& options) {
  Json engines = Json::array();
  std::string text;
  for (const CatalogEntry& entry : catalog()) {
    if (!options.engine.empty() && options.engine_choice().hello.engine != entry.name) continue;
    Options own = options;
    own.engine = entry.name;
    if (!entry.in_python) own.python.clear();
    Json& json =
        engines.emplace_back(Json{{"name", entry.name}, {"description", entry.description}});
    text += fmt::format("{:<10}{}\n", entry.name, entry.description);
    try {
      const EngineInfo info = make_engine(own.engine_choice())->info();
      json.update(to_json(info));
      json["available"] = true;
      text += fmt::format("{:<10}ready: {}\n", "", describe(info));
    } catch (const EngineUnavailable& error) {
      json["available"] = false;
      json["reason"] = error.what();
      text += indented(error.what(), "          ");
    }
  }
  print_result(options, {{"engines", engines}}, text);
  return kFine;
}

}  // namespace gradfuzz::cli
