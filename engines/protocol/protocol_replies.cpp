#include <algorithm>
#include "engines/protocol/protocol.h"
#include "ops/format/case_json.h"
#include "ops/format/json.h"
#include "ops/format/json_text.h"
#include "ops/ir/limits.h"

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

Status as_status(const Json& json) { return as_named<Status>(json, kWorkerStatuses); }

void expect_parts(const char* what, size_t count, size_t expected) {
  if (count != expected) reject("expected {} {}, found {}", expected, what, count);
}

/// No array of a case has this form, as one with no axis has an element.
bool is_left_out(const Array& array) { return array.shape.empty() && array.data.empty(); }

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

Json parse_answer(const Frame& frame) {
  Json json = parse_json(frame.text);
  if (!json.contains("failure")) return json;
  const std::string message = field(json, "failure", as_string);
  if (field_or(json, "wrong_option", as_bool, false)) throw WrongOption(message);
  throw EngineUnavailable(message);
}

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
  Frame frame{.blob = Blob::borrowing()};
  JsonText out;
  const auto write = [&](const Array& array) {
    out.object([&] { write_array(out, array, &frame.blob); });
  };
  const auto write_status = [&](const auto& part) {
    out.key("status").text(name_of(part.status));
    if (!part.message.empty()) out.key("message").text(part.message);
  };
  const auto write_query = [&](const QueryReply& query) {
    out.object([&] {
      write_status(query);
      out.key("results").list(query.results, [&](const std::optional<Array>& result) {
        result ? write(*result) : out.raw("null");
      });
    });
  };
  out.object([&] {
    write_status(reply);
    if (reply.spoiled) out.key("spoiled").raw("true");
    out.key("outputs").list(reply.outputs, write);
    out.key("queries").list(reply.queries, write_query);
    out.key("given").list(reply.given, [&](const Array& array) {
      is_left_out(array) ? out.raw("null") : write(array);
    });
  });
  frame.text = out.take();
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
      .modes = set_field(json, "modes", as_mode),
      .dtypes = set_field(json, "dtypes", as_dtype),
      .settings = field_or(json, "settings", as_string_map, std::map<std::string, std::string>()),
      .views = set_field(json, "views", as_string),
      .abilities =
          set_field(json, "abilities",
                    [](const Json& item) { return as_named<Ability>(item, kAbilityCount); }),
      .scalar_axes = field_or(json, "scalar_axes", as_bool, false),
      .compiles = field_or(json, "compiles", as_bool, false),
      .snippets = field_or(json, "snippets", as_bool, false),
      .stages = list_field(json, "stages",
                           [](const Json& item) {
                             return Stage{field(item, "name", as_string),
                                          field_or(item, "compiles", as_bool, false)};
                           }),
      .screens = field_or(json, "screens", as_bool, false),
      .styles = set_field(json, "styles",
                          [](const Json& item) { return as_named<Style>(item, kStyleCount); }),
      .value_sets =
          std::max<int64_t>(field_or(json, "value_sets", as_integer, EngineInfo().value_sets), 1)};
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

Snippet decode_snippet(const Frame& frame) {
  const Json json = parse_answer(frame);
  Snippet snippet{field(json, "source", as_string), field(json, "output", as_string)};
  if (snippet.source.empty()) reject("a snippet's source must not be empty");
  return snippet;
}

Reply decode_statuses(Frame frame) {
  const Json json = parse_json(frame.text, /*check_keys=*/false);
  // Arrays may share their elements, which must not let a short reply take much memory.
  int64_t room = limits::kRepliedElements + static_cast<int64_t>(frame.blob.size());
  const auto read_array = [&](const Json& item) {
    Array array = array_from_json(item, &frame.blob);
    room -= std::ssize(array.data);
    if (room < 0) reject("the arrays hold far more elements than were sent");
    return array;
  };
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
          .given = list_field(
              json, "given", [&](const Json& item) { return read_result(item).value_or(Array()); }),
          .spoiled = field_or(json, "spoiled", as_bool, false)};
}

Reply decode_reply(Frame frame, const Case& c, bool is_large) {
  Reply reply = decode_statuses(std::move(frame));
  if (!is_large && std::ranges::any_of(reply.given, is_left_out))
    reject("only the reply to run-large may have a null in \"given\"");
  check_parts(reply, c);
  return reply;
}

}  // namespace gradfuzz
