#include "harness/support/support.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "harness/store/files.h"
#include "ops/format/json.h"
#include "ops/format/show.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

namespace fs = std::filesystem;

constexpr int kRecordVersion = 2;
constexpr double kVmapShare = 0.2;
constexpr double kAutocastShare = 0.2;
/// An engine that compiles gets through few programs, so few should have just one op, and many
/// should put several where the value sets reach them.
constexpr double kShallowIfCompiled = 0.25;
constexpr uint64_t kSideBySideEvery = 2;
/// A screen gets through the op table several times as fast.
constexpr uint64_t kSideBySideEveryIfScreened = 3;
constexpr double kChainIfCompiled = 0.35;
constexpr double kLossIfCompiled = 0.25;
/// A branch takes a compiler several times as long as a whole straight program.
constexpr double kControlFlowIfCompiled = 0.35;
/// There a program takes as long whatever its size.
constexpr double kLargeIfCompiled = 0.4;

/// An op of the user's own changes while the engine's version does not, so no record holds it.
bool is_added(std::string_view form) {
  const Op* op = op_of(form);
  return op != nullptr && op->is(kAdded);
}

DType as_real_type(const Json& json) { return as_named<DType>(json, kRealTypes.size()); }

ModesByType as_modes_by_type(const Json& json) {
  expect_only(json, {"f64", "f32", "f16", "bf16", "c128", "c64"});
  ModesByType modes;
  for (const DType dtype : kFloatingTypes) {
    for (const Mode mode : list_field(json, std::string(name_of(dtype)).c_str(), as_mode))
      modes[dtype] |= bit(mode);
  }
  return modes;
}

Support::Form read_form(const Json& group) {
  return {field_or(group, "has", as_modes_by_type, ModesByType()),
          field_or(group, "lacks", as_modes_by_type, ModesByType())};
}

/// Version 1 has lists in which a mode stands for that mode in float64, and a type for reverse
/// mode in that type.
ModesByType read_list_of_version_1(const Json& json, const char* name) {
  ModesByType modes;
  list_field(json, name, [&](const Json& item) {
    const std::optional<DType> dtype = dtype_named(as_string(item));
    return dtype ? modes[as_real_type(item)] |= bit(Mode::kReverse)
                 : modes[DType::kF64] |= bit(as_mode(item));
  });
  return modes;
}

Support read_record(const fs::path& file) {
  try {
    const Json json = read_json(file);
    const int64_t version = field(json, "version", as_integer);
    if (version < 1 || version > kRecordVersion)
      reject("this gradfuzz reads support records up to version {}", kRecordVersion);
    Support support = field(json, "engine", [](const Json& engine) {
      return Support{field(engine, "name", as_string), field(engine, "version", as_string),
                     field(engine, "device", as_string)};
    });
    const ModesByType offered = version == 1 ? read_list_of_version_1(json, "offered")
                                             : field(json, "offered", as_modes_by_type);
    for (const DType dtype : kFloatingTypes) {
      if (offered[dtype] != 0) support.dtypes.insert(dtype);
    }
    const std::vector<Mode> modes = modes_in(offered.in_any());
    support.modes = {modes.begin(), modes.end()};
    list_field(json, "groups", [&](const Json& group) {
      Support::Form form = read_form(group);
      if (version == 1) {
        form.lacks = read_list_of_version_1(group, "lack");
        for (const DType dtype : kRealTypes) form.has[dtype] = offered[dtype] & ~form.lacks[dtype];
      }
      form.reason = field_or(group, "reason", as_string, std::string());
      const auto add = [&](const Json& name) { return support.forms[as_string(name)] = form; };
      return list_field(group, "forms", add).size();
    });
    return support;
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file.string());
  }
}

/// With each higher mode that has one of these as a pair of its passes.
Modes with_higher(Modes lacking) {
  static const std::array<Modes, kModeCount> kPairs = [] {
    std::array<Modes, kModeCount> pairs{};
    for (const Mode mode : modes_in(kAllModes & ~kProbedModes)) {
      for (const Mode pair : pairs_in(mode)) pairs.at(static_cast<size_t>(mode)) |= bit(pair);
    }
    return pairs;
  }();
  for (int mode = 0; mode < kModeCount; ++mode) {
    if ((kPairs.at(mode) & lacking) != 0) lacking |= bit(static_cast<Mode>(mode));
  }
  return lacking;
}

ModesByType in_each(const std::set<DType>& dtypes, const std::set<Mode>& modes) {
  ModesByType offered;
  for (const DType dtype : dtypes) {
    for (const Mode mode : modes) offered[dtype] |= bit(mode);
  }
  return offered;
}

}  // namespace

Json to_json(const ModesByType& modes) {
  Json json = Json::object();
  for (const DType dtype : kFloatingTypes) {
    for (const Mode mode : modes_in(modes[dtype]))
      json[std::string(name_of(dtype))].push_back(name_of(mode));
  }
  return json;
}

Support Support::of(const EngineInfo& engine) {
  const std::vector<DType> types = engine.floating_types();
  return {
      engine.name, engine.version, engine.device_type(),
      std::set(engine.modes.begin(), engine.modes.lower_bound(static_cast<Mode>(mode_count(2)))),
      std::set(types.begin(), types.end())};
}

void Support::keep_declared() {
  const ModesByType offered = in_each(dtypes, modes);
  for (auto& [name, form] : forms) {
    for (const DType dtype : kFloatingTypes) {
      form.has[dtype] &= offered[dtype];
      form.lacks[dtype] &= offered[dtype];
    }
  }
}

Support::Form Support::form(const std::string& name) const {
  const auto found = forms.find(name);
  return found == forms.end() ? Form() : found->second;
}

void Support::complete_from(const Support& other) {
  for (const auto& [name, theirs] : other.forms) {
    Form& own = forms.try_emplace(name, theirs).first->second;
    for (const DType dtype : kFloatingTypes) {
      own.has[dtype] |= theirs.has[dtype] & ~own.lacks[dtype];
      own.lacks[dtype] |= theirs.lacks[dtype] & ~own.has[dtype];
    }
  }
}

fs::path Support::save(const fs::path& folder) const {
  std::map<std::string, Json> alike;
  for (const auto& [name, form] : forms) {
    if (is_added(name)) continue;
    Json group = {{"forms", Json::array()}, {"has", to_json(form.has)}};
    if (form.lacks.in_any() != 0) group["lacks"] = to_json(form.lacks);
    if (!form.reason.empty()) group["reason"] = form.reason;
    alike.try_emplace(compact(group), group).first->second["forms"].push_back(name);
  }
  Json groups = Json::array();
  for (const auto& item : alike) groups.push_back(item.second);
  fs::path file = folder / "support" /
                  (as_file_name(fmt::format("{}-{}-{}", engine, version, device)) + ".json");
  write_file(file, pretty({{"version", kRecordVersion},
                           {"engine", {{"name", engine}, {"version", version}, {"device", device}}},
                           {"offered", to_json(in_each(dtypes, modes))},
                           {"groups", groups}}));
  return file;
}

bool declares(const EngineInfo& engine, const std::string& form) {
  const Op* op = op_of(form);
  if (op != nullptr)
    return (form == op->name ? engine.ops : engine.in_place_ops).contains(op->name);
  return form != name_of(Construct::kCheckpoint) ||
         engine.abilities.contains(Ability::kCheckpoints);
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

Policy within_types(Policy policy, const EngineInfo& engine) {
  const std::vector<DType> wanted = policy.dtypes;
  std::erase_if(policy.dtypes, [&](DType dtype) { return !engine.dtypes.contains(dtype); });
  if (policy.dtypes.empty() && !policy.dtypes_are_chosen) policy.dtypes = engine.real_types();
  if (policy.dtypes.empty()) {
    throw EngineUnavailable(fmt::format("{} lacks {} on {}; --dtype can be any of: {}", engine.name,
                                        names_of(wanted), printable(engine.device),
                                        names_of(engine.floating_types())));
  }
  return policy;
}

Policy within_support(Policy policy, const Support& support, const EngineInfo& engine) {
  const ModesByType offered = in_each(Support::of(engine).dtypes, engine.modes);
  policy.restrict_to(offered.in_any());
  policy.scalar_axes = engine.scalar_axes;
  policy.updates_in_value_sets = engine.abilities.contains(Ability::kUpdate);
  const auto narrow = [&](ModesByType& modes, const std::string& form) {
    const ModesByType lacks = declares(engine, form) ? support.form(form).lacks : kAllModes;
    for (const DType dtype : kFloatingTypes)
      modes[dtype] &= offered[dtype] & ~with_higher(lacks[dtype]);
  };
  for (const Op& op : op_table()) {
    OpPolicy& entry = policy.ops[op.index];
    narrow(entry.modes, op.name);
    narrow(entry.in_place_modes, form_of(op, true));
  }
  policy.styles = engine.styles;
  policy.promotion = engine.abilities.contains(Ability::kPromotion);
  if (engine.abilities.contains(Ability::kVmap)) policy.vmap = kVmapShare;
  if (engine.abilities.contains(Ability::kAutocast)) {
    policy.autocast = kAutocastShare;
    policy.autocast_types = engine.real_types();
    std::erase_if(policy.autocast_types, std::not_fn(is_16_bit));
  }
  policy.threads = engine.abilities.contains(Ability::kThreads);
  policy.all_layouts = engine.abilities.contains(Ability::kLayouts);
  const bool has_large = engine.abilities.contains(Ability::kLarge);
  if (!has_large && !policy.wants_small)
    throw EngineUnavailable(
        fmt::format("{} does not declare the ability `large`; use --size small", engine.name));
  if (policy.wants_small)
    policy.large =
        has_large && policy.wants_large ? (engine.compiles ? kLargeIfCompiled : kLargeShare) : 0;
  if (engine.compiles) {
    policy.shallow = kShallowIfCompiled;
    policy.side_by_side_every = engine.screens ? kSideBySideEveryIfScreened : kSideBySideEvery;
    policy.focus_every = 0;
    policy.control_flow_if_deep = kControlFlowIfCompiled;
  }
  if (engine.compiles && !engine.screens) {
    policy.chain_if_deep = kChainIfCompiled;
    policy.ends_in_loss = kLossIfCompiled;
  }
  for (int i = 0; i < kConstructCount; ++i)
    narrow(policy.constructs.at(i) = kAllModes, std::string(name_of(static_cast<Construct>(i))));
  return policy;
}

Shortfall shortfall_of(const Policy& supported, const EngineInfo& engine) {
  std::vector<std::string> lacked;
  bool is_total = true;
  for (const Op& op : op_table()) {
    const OpPolicy& entry = supported.ops[op.index];
    if (entry.weight == 0) continue;
    std::vector<DType> missing = supported.dtypes;
    std::erase_if(missing, [&](DType dtype) { return entry.modes[dtype] != 0; });
    is_total &= missing == supported.dtypes;
    if (missing.empty() || !supported.ops_are_chosen) continue;
    lacked.push_back(op.name + (engine.ops.contains(op.name) ? " in " + names_of(missing) : ""));
  }
  if (is_total && lacked.empty()) lacked = {"every op in " + names_of(supported.dtypes)};
  if (lacked.empty()) return {};
  return {fmt::format("{} lacks {}{}", engine.name, fmt::join(lacked, "; "),
                      is_total ? ", so no op is left to test" : ""),
          is_total};
}

}  // namespace gradfuzz
