#include "engines/protocol.h"
#include "ops/case_json.h"
#include "ops/json.h"

namespace gradfuzz {
namespace {

constexpr int kWorkerStatuses = 5;

template <class Enum>
Json names_of(const std::set<Enum>& values) {
  Json names = Json::array();
  for (const Enum value : values) names.push_back(name_of(value));
  return names;
}

template <class Read>
auto set_field(const Json& json, const char* name, Read&& read) {
  const auto items = list_field(json, name, read);
  return std::set(items.begin(), items.end());
}

Json arrays_to_json(const std::vector<Array>& arrays, Blob& blob) {
  Json json = Json::array();
  for (const Array& array : arrays) json.push_back(array_to_json(array, &blob));
  return json;
}

Status as_status(const Json& json) { return as_named<Status>(json, kWorkerStatuses); }

Json parse_answer(const Frame& frame) {
  Json json = parse_json(frame.text);
  if (!json.contains("failure")) return json;
  const std::string message = field(json, "failure", as_string);
  if (field_or(json, "wrong_option", as_bool, false)) throw WrongOption(message);
  throw EngineUnavailable(message);
}

void expect_parts(const char* what, size_t count, size_t expected) {
  if (count != expected) reject("expected {} {}, found {}", expected, what, count);
}

void check_parts(const Reply& reply, const Case& c) {
  if (reply.status != Status::kOk) return;
  expect_parts("outputs", reply.outputs.size(), c.outputs.size());
  size_t answered = 0;
  for (; answered < reply.queries.size() && answered < c.queries.size(); ++answered) {
    const QueryReply& query = reply.queries[answered];
    if (query.status != Status::kOk) return;
    within("queries", answered, [&] {
      expect_parts("results", query.results.size(), c.queries[answered].results.size());
    });
  }
  expect_parts("queries", reply.queries.size(), c.queries.size());
  expect_parts("arrays in \"given\"", reply.given.size(), c.inputs.size() + c.seeds.size());
}

}  // namespace

Frame encode(const EngineInfo& info) {
  return {compact({{"protocol", kProtocolVersion},
                   {"version", info.version},
                   {"device", info.device},
                   {"ops", info.ops},
                   {"in_place_ops", info.in_place_ops},
                   {"modes", names_of(info.modes)},
                   {"dtypes", names_of(info.dtypes)},
                   {"settings", info.settings},
                   {"views", info.views},
                   {"scalar_axes", info.scalar_axes},
                   {"abilities", names_of(info.abilities)}})};
}

Frame encode(const Reply& reply) {
  Frame frame;
  Json queries = Json::array();
  for (const QueryReply& query : reply.queries) {
    Json results = Json::array();
    for (const auto& result : query.results)
      results.push_back(result ? array_to_json(*result, &frame.blob) : Json());
    Json& json = queries.emplace_back(Json::object());
    json["status"] = name_of(query.status);
    if (!query.message.empty()) json["message"] = query.message;
    json["results"] = std::move(results);
  }
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(6);
  json["status"] = name_of(reply.status);
  if (!reply.message.empty()) json["message"] = reply.message;
  if (reply.spoiled) json["spoiled"] = true;
  json["outputs"] = arrays_to_json(reply.outputs, frame.blob);
  json["queries"] = std::move(queries);
  json["given"] = arrays_to_json(reply.given, frame.blob);
  frame.text = compact(json);
  return frame;
}

Frame encode(const Reproducer& reproducer) {
  return {compact({{"file_name", reproducer.file_name}, {"source", reproducer.source}})};
}

Frame encode_failure(const std::string& message, bool wrong_option) {
  return {compact({{"failure", message}, {"wrong_option", wrong_option}})};
}

EngineInfo decode_info(const Frame& frame) {
  const Json json = parse_answer(frame);
  const int64_t protocol = field(json, "protocol", as_integer);
  if (protocol != kProtocolVersion)
    reject("the worker speaks protocol {}, not {}", protocol, kProtocolVersion);
  return {
      .version = field(json, "version", as_string),
      .device = field(json, "device", as_string),
      .ops = set_field(json, "ops", as_string),
      .in_place_ops = set_field(json, "in_place_ops", as_string),
      .modes = set_field(json, "modes",
                         [](const Json& item) { return as_named<Mode>(item, kModeCount); }),
      .dtypes =
          set_field(json, "dtypes", [](const Json& item) { return as_named<DType>(item, 6); }),
      .settings = field_or(json, "settings", as_string_map, std::map<std::string, std::string>()),
      .views = set_field(json, "views", as_string),
      .abilities =
          set_field(json, "abilities",
                    [](const Json& item) { return as_named<Ability>(item, kAbilityCount); }),
      .scalar_axes = field_or(json, "scalar_axes", as_bool, false),
      .compiles = field_or(json, "compiles", as_bool, false)};
}

Reproducer decode_reproducer(const Frame& frame) {
  const Json json = parse_answer(frame);
  Reproducer reproducer{field(json, "file_name", as_string), field(json, "source", as_string)};
  if (!reproducer.file_name.starts_with("repro.") ||
      reproducer.file_name.find('/') != std::string::npos) {
    reject("a reproducer's file name must be repro.EXTENSION");
  }
  return reproducer;
}

Reply decode_statuses(const Frame& frame) {
  const Json json = parse_json(frame.text, /*check_keys=*/false);
  const auto read_array = [&](const Json& item) { return array_from_json(item, &frame.blob); };
  const auto read_result = [&](const Json& item) {
    return item.is_null() ? std::nullopt : std::optional(read_array(item));
  };
  const auto read_query = [&](const Json& item) {
    return QueryReply{field(item, "status", as_status),
                      field_or(item, "message", as_string, std::string()),
                      list_field(item, "results", read_result)};
  };
  return {.status = field(json, "status", as_status),
          .message = field_or(json, "message", as_string, std::string()),
          .outputs = list_field(json, "outputs", read_array),
          .queries = list_field(json, "queries", read_query),
          .given = list_field(json, "given", read_array),
          .spoiled = field_or(json, "spoiled", as_bool, false)};
}

Reply decode_reply(const Frame& frame, const Case& c) {
  Reply reply = decode_statuses(frame);
  check_parts(reply, c);
  return reply;
}

}  // namespace gradfuzz
