#include "ops/format/json.h"

#include <algorithm>
#include <cmath>

#include "ops/format/read_file.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

constexpr int kDeepest = 4 * limits::kNesting + 16;
constexpr int kMostFields = 10'000;
constexpr size_t kLineWidth = 100;

[[noreturn]] void wrong_type(const char* expected, const Json& found) {
  reject("expected {}, found {}", expected,
         found.is_primitive() ? found.dump().substr(0, 40) : found.type_name());
}

/// Of each object, in the order in which they open. This also bounds what parsing can cost, before
/// it starts: the library recurses as it prints a value, and looks through all of an object's
/// fields for each new one.
std::vector<int> count_fields(std::string_view text) {
  std::vector<int> counts;
  // For each level that is open, its place in `counts`. A list has none.
  std::vector<size_t> open;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
    } else if (letter == '[' || letter == '{') {
      if (std::ssize(open) >= kDeepest) reject("values are nested more than {} deep", kDeepest);
      open.push_back(letter == '{' ? counts.size() : SIZE_MAX);
      if (letter == '{') counts.push_back(0);
    } else if ((letter == ']' || letter == '}') && !open.empty()) {
      open.pop_back();
    } else if (letter == ':' && !open.empty() && open.back() < counts.size() &&
               ++counts[open.back()] > kMostFields) {
      reject("an object is past the limit of {} fields", kMostFields);
    } else if ((letter == 'N' && text.substr(at).starts_with("NaN")) ||
               (letter == 'I' && text.substr(at).starts_with("Infinity"))) {
      // Python's json module writes these, and the parser would only say "invalid literal".
      reject(R"(line {}: JSON has no NaN or Infinity; write "nan", "inf" or "-inf", in quotes)",
             1 + std::ranges::count(text.substr(0, at), '\n'));
    }
  }
  return counts;
}

/// Builds the tree. The library's own builder lets an object grow field by field, and each growth
/// copies all that the object holds.
class TreeBuilder {
 public:
  TreeBuilder(Json& root, std::vector<int> field_counts, bool checks_keys)
      : field_counts_(std::move(field_counts)), checks_keys_(checks_keys), slot_(&root) {}

  bool start_object(size_t) {
    Json& object = *open_.emplace_back(&place(Json::value_t::object));
    object.get_ref<Json::object_t&>().reserve(field_counts_.at(objects_++));
    return true;
  }
  bool key(std::string& name) {
    const auto [field, is_new] = open_.back()->get_ref<Json::object_t&>().emplace(name, Json());
    if (!is_new && checks_keys_) reject("the field {} is given twice in one object", compact(name));
    slot_ = &field->second;
    return true;
  }
  bool start_array(size_t) { return open_.emplace_back(&place(Json::value_t::array)) != nullptr; }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(int64_t value) { return put(value); }
  bool number_unsigned(uint64_t value) { return put(value); }
  bool number_float(double value, const std::string&) { return put(value); }
  bool string(std::string& value) { return put(value); }
  static bool binary(Json::binary_t&) { return false; }
  static bool parse_error(size_t, const std::string&, const Json::exception& error) {
    const std::string_view message = error.what();
    reject("{}", message.substr(message.find("] ") + 2, 300));
  }

 private:
  Json& place(Json value) {
    if (open_.empty() || open_.back()->is_object()) return *slot_ = std::move(value);
    return open_.back()->get_ref<Json::array_t&>().emplace_back(std::move(value));
  }
  bool put(Json value) {
    place(std::move(value));
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<int> field_counts_;
  bool checks_keys_;
  size_t objects_ = 0;
  std::vector<Json*> open_;
  /// Where the value of the last key goes.
  Json* slot_;
};

std::string prefix_of(const Json& parent, const std::string& key) {
  return parent.is_object() ? compact(key) + ": " : "";
}

std::string one_line(const Json& json) {
  if (json.is_primitive()) return compact(json);
  std::string text;
  for (const auto& item : json.items()) {
    text += (text.empty() ? "" : ", ") + prefix_of(json, item.key()) + one_line(item.value());
  }
  return json.is_object() ? "{" + text + "}" : "[" + text + "]";
}

void append_pretty(std::string& out, const Json& json, size_t indent) {
  const std::string line = one_line(json);
  if (json.is_primitive() || line.size() + indent <= kLineWidth ||
      (json.is_array() && std::ranges::all_of(json, &Json::is_number))) {
    out += line;
    return;
  }
  const char* separator = json.is_object() ? "{\n" : "[\n";
  for (const auto& item : json.items()) {
    out += separator + std::string(indent + 2, ' ') + prefix_of(json, item.key());
    append_pretty(out, item.value(), indent + 2);
    separator = ",\n";
  }
  out += "\n" + std::string(indent, ' ') + (json.is_object() ? "}" : "]");
}

}  // namespace

Json parse_json(std::string_view text, bool check_keys) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    reject("the text is UTF-16; save it as UTF-8");
  }
  Json json;
  TreeBuilder builder(json, count_fields(text), check_keys);
  Json::sax_parse(text, &builder);
  return json;
}

Json read_json(const std::filesystem::path& file) {
  return parse_json(read_file(file, limits::kFileBytes));
}

std::string compact(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string pretty(const Json& json) {
  std::string out;
  append_pretty(out, json, 0);
  return out + "\n";
}

Json real_to_json(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (value == 0 && std::signbit(value)) return "-0";
  if (value == std::trunc(value) && std::abs(value) < 1e15) return static_cast<int64_t>(value);
  return value;
}

bool as_bool(const Json& json) {
  if (!json.is_boolean()) wrong_type("true or false", json);
  return json.get<bool>();
}

int64_t as_integer(const Json& json) {
  const double value = json.is_number() ? json.get<double>() : NAN;
  if (value != std::trunc(value)) wrong_type("a whole number", json);
  if (std::abs(value) > 0x1p53) reject("{} is too large", value);
  return static_cast<int64_t>(value);
}

double as_real(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "nan") return NAN;
  if (json == "inf") return INFINITY;
  if (json == "-inf") return -INFINITY;
  if (json == "-0") return -0.0;
  wrong_type(R"(a number, "inf", "-inf", "nan" or "-0")", json);
}

const std::string& as_string(const Json& json) {
  if (!json.is_string()) wrong_type("a string", json);
  return json.get_ref<const std::string&>();
}

std::map<std::string, std::string> as_string_map(const Json& json) {
  expect_object(json);
  std::map<std::string, std::string> strings;
  for (auto item = json.begin(); item != json.end(); ++item) strings[item.key()] = as_string(*item);
  return strings;
}

void expect_object(const Json& json) {
  if (!json.is_object()) wrong_type("an object", json);
}

void expect_only(const Json& object, std::initializer_list<std::string_view> fields) {
  expect_object(object);
  for (auto item = object.begin(); item != object.end(); ++item) {
    if (std::ranges::count(fields, item.key()) == 0)
      reject("unknown field {}", compact(item.key()));
  }
}

}  // namespace gradfuzz
