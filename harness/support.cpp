#include "harness/support.h"

#include <algorithm>
#include <cstring>

#include "harness/files.h"
#include "ops/json.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

constexpr int kRecordVersion = 1;
/// An engine that compiles gets through few programs, so most should put several ops where the
/// value sets reach them.
constexpr double kShallowIfCompiled = 0.55;
constexpr double kApartIfCompiled = 0.7;

std::set<std::string> string_set(const Json& json, const char* name) {
  const std::vector<std::string> items = list_field(json, name, as_string);
  return {items.begin(), items.end()};
}

/// An op of the user's own changes while the engine's version does not, so no record holds it.
bool is_added(std::string_view form) {
  const Op* op = find_op(form.substr(0, form.size() - (form.ends_with('_') ? 1 : 0)));
  return op != nullptr && op->is(kAdded);
}

Support read_record(const fs::path& file) {
  try {
    const Json json = read_json(file);
    if (field(json, "version", as_integer) != kRecordVersion)
      reject("this gradfuzz reads support records of version {}", kRecordVersion);
    Support support = field(json, "engine", [](const Json& engine) {
      return Support{field(engine, "name", as_string), field(engine, "version", as_string),
                     field(engine, "device", as_string)};
    });
    support.offered = string_set(json, "offered");
    list_field(json, "groups", [&](const Json& group) {
      const Support::Gap gap{string_set(group, "lack"),
                             field_or(group, "reason", as_string, std::string())};
      const auto add = [&](const Json& form) { return support.forms[as_string(form)] = gap; };
      return list_field(group, "forms", add).size();
    });
    return support;
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file.string());
  }
}

}  // namespace

Support Support::of(const EngineInfo& engine) {
  Support support{engine.name, engine.version, engine.device.substr(0, engine.device.find(':'))};
  for (const Mode mode : engine.modes) support.offered.emplace(name_of(mode));
  for (const DType dtype : engine.dtypes) {
    if (is_real(dtype) && dtype != DType::kF64) support.offered.emplace(name_of(dtype));
  }
  return support;
}

bool Support::has(const std::string& form, std::string_view capability) const {
  const auto found = forms.find(form);
  const std::string name(capability);
  return found != forms.end() && offered.contains(name) && !found->second.lacks.contains(name);
}

Modes Support::modes(const std::string& form) const {
  Modes found = 0;
  for (int mode = 0; mode < kModeCount; ++mode) {
    if (has(form, name_of(static_cast<Mode>(mode)))) found |= bit(static_cast<Mode>(mode));
  }
  return found;
}

fs::path Support::save(const fs::path& folder) const {
  std::map<std::pair<std::set<std::string>, std::string>, std::vector<std::string>> alike;
  for (const auto& [form, gap] : forms) {
    if (!is_added(form)) alike[{gap.lacks, gap.reason}].push_back(form);
  }
  Json groups = Json::array();
  for (const auto& [gap, names] : alike) {
    Json& group = groups.emplace_back(Json{{"forms", names}, {"lack", gap.first}});
    if (!gap.second.empty()) group["reason"] = gap.second;
  }
  fs::path file = folder / "support" /
                  (as_file_name(fmt::format("{}-{}-{}", engine, version, device)) + ".json");
  write_file(file, pretty({{"version", kRecordVersion},
                           {"engine", {{"name", engine}, {"version", version}, {"device", device}}},
                           {"offered", offered},
                           {"groups", groups}}));
  return file;
}

bool is_older(const std::string& version, const std::string& other) {
  const auto parts = [](const std::string& text) {
    std::string release = text.substr(0, text.find_first_not_of("0123456789."));
    std::string rest = text.substr(release.size(), text.find('+') - release.size());
    if (release.ends_with('.')) release.pop_back();
    // Any other ending marks a pre-release, which comes before the release itself.
    return std::pair(release, rest.empty() || rest.starts_with("post") ? "~" + rest : rest);
  };
  const auto [release, rest] = parts(version);
  const auto [other_release, other_rest] = parts(other);
  return release != other_release ? strverscmp(release.c_str(), other_release.c_str()) < 0
                                  : strverscmp(rest.c_str(), other_rest.c_str()) < 0;
}

std::vector<Support> support_records(const fs::path& folder, const EngineInfo& engine) {
  const Support wanted = Support::of(engine);
  std::vector<Support> records;
  std::error_code none_yet;
  for (const fs::path& file : fs::directory_iterator(folder / "support", none_yet)) {
    if (file.extension() != ".json" ||
        !file.filename().string().starts_with(as_file_name(engine.name)))
      continue;
    Support record = read_record(file);
    if (record.engine == wanted.engine && record.device == wanted.device)
      records.push_back(std::move(record));
  }
  std::ranges::sort(records, is_older, &Support::version);
  return records;
}

Policy within_support(Policy policy, const Support& support, const EngineInfo& engine) {
  Modes offered = 0;
  for (const Mode mode : engine.modes) offered |= bit(mode);
  policy.restrict_to(offered);
  policy.scalar_axes = engine.scalar_axes;
  policy.updates_in_value_sets = engine.abilities.contains(Ability::kUpdate);
  const auto modes_of = [&](const std::string& form, bool declared) -> Modes {
    if (!declared) return 0;
    return support.forms.contains(form) ? support.modes(form) : offered;
  };
  for (const Op& op : op_table()) {
    OpPolicy& entry = policy.ops[op.index];
    entry.modes &= modes_of(op.name, engine.ops.contains(op.name));
    entry.in_place_modes &= modes_of(form_of(op, true), engine.in_place_ops.contains(op.name));
    for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
      if (support.forms.contains(op.name) && !support.has(op.name, name_of(dtype)))
        entry.types &= ~bit(dtype);
    }
  }
  if (engine.compiles) {
    policy.shallow = kShallowIfCompiled;
    policy.apart_if_shallow = kApartIfCompiled;
  }
  for (int i = 0; i < kConstructCount; ++i) {
    const auto construct = static_cast<Construct>(i);
    policy.constructs.at(i) = modes_of(
        std::string(name_of(construct)),
        construct != Construct::kCheckpoint || engine.abilities.contains(Ability::kCheckpoints));
  }
  return policy;
}

}  // namespace gradfuzz
