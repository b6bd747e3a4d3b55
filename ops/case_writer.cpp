#include "ops/case_json.h"
#include "ops/json.h"

namespace gradfuzz {
namespace {

/// An object with room for its fields, as growing an ordered one copies them all.
Json object(size_t fields) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(fields);
  return json;
}

void put_array(Json& json, const Array& array, Blob* blob) {
  json["dtype"] = name_of(array.dtype);
  json["shape"] = array.shape;
  if (blob != nullptr) {
    json["offset"] = blob->size();
    blob->insert(blob->end(), array.data.begin(), array.data.end());
    return;
  }
  Json& data = json["data"] = Json::array();
  for (const double element : array.data) data.push_back(real_to_json(element));
}

class Writer {
 public:
  Writer(const Case& c, Blob* blob) : case_(c), blob_(blob) {}

  Json whole() const {
    Json json = object(8);
    json["format"] = "gradfuzz-case";
    json["version"] = kCaseVersion;
    if (!case_.title.empty()) json["title"] = case_.title;
    json["inputs"] = list(case_.inputs);
    json["statements"] = list(case_.statements);
    json["outputs"] = list(case_.outputs);
    json["seeds"] = list(case_.seeds);
    json["queries"] = list(case_.queries);
    return json;
  }

 private:
  template <class T>
  Json list(const std::vector<T>& items, size_t skip = 0) const {
    Json json = Json::array();
    json.get_ref<Json::array_t&>().reserve(items.size());
    for (const T& item : std::span(items).subspan(skip)) json.push_back(write(item));
    return json;
  }

  Json write(ValueId id) const { return id == kAbsent ? Json() : Json(case_.name(id)); }

  Json write(const Input& input) const {
    Json json = object(6);
    json["name"] = write(input.id);
    if (input.differentiated) json["grad"] = true;
    if (input.layout != Layout::kContiguous) json["layout"] = name_of(input.layout);
    put_array(json, input.value, blob_);
    return json;
  }

  Json write(const Statement& statement) const {
    Json json = object(5);
    if (!statement.results.empty()) json["results"] = list(statement.results);
    switch (statement.kind) {
      case Statement::Kind::kCall:
      case Statement::Kind::kInPlace:
        put_call(json, statement);
        break;
      case Statement::Kind::kIf:
        json["if"] = write(statement.operands[0]);
        json["then"] = write(statement, statement.blocks[0]);
        json["else"] = write(statement, statement.blocks[1]);
        break;
      case Statement::Kind::kWhile:
        json["while"] = write(statement.operands[0]);
        [[fallthrough]];
      case Statement::Kind::kFor:
        json[statement.conditions() > 0 ? "limit" : "for"] = statement.trips;
        if (statement.checkpointed) json["checkpoint"] = true;
        json["initial"] = list(statement.operands, statement.conditions());
        json["body"] = write(statement, statement.blocks[0]);
        break;
    }
    return json;
  }

  void put_call(Json& json, const Statement& call) const {
    json["op"] = call.op->name;
    if (call.kind == Statement::Kind::kInPlace) json["in_place"] = true;
    json["operands"] = list(call.operands);
    if (call.attributes.empty()) return;
    Json& attributes = json["attributes"] = object(call.attributes.size());
    for (size_t i = 0; i < call.attributes.size(); ++i) {
      const Attribute& value = call.attributes[i];
      attributes[call.op->attributes[i].name] =
          std::holds_alternative<double>(value)
              ? real_attribute(std::get<double>(value))
              : std::visit([](const auto& v) { return Json(v); }, value);
    }
  }

  /// Keeps the point in 1.0, so that a reader with no op table sees a real and not an integer.
  static Json real_attribute(double value) {
    return std::isfinite(value) ? Json(value) : real_to_json(value);
  }

  Json write(const Statement& owner, const Block& block) const {
    const bool is_while = owner.kind == Statement::Kind::kWhile;
    Json json = object(5);
    if (!block.parameters.empty()) {
      json["index"] = write(block.parameters[0]);
      json["carried"] = list(block.parameters, 1);
    }
    json["statements"] = list(block.statements);
    json["yield"] = list(block.yields, is_while ? 1 : 0);
    if (is_while) json["continue"] = write(block.yields[0]);
    return json;
  }

  Json write(const Query& query) const {
    Json json = object(7);
    json["query"] = name_of(query.kind);
    if (query.kind == Query::Kind::kUpdate) {
      json["target"] = write(query.wrt[0]);
      json["delta"] = write(query.seeds[0]);
      return json;
    }
    json["of"] = list(query.of);
    json["wrt"] = list(query.wrt);
    json[query.is_reverse() ? "cotangents" : "tangents"] = list(query.seeds);
    json["results"] = list(query.results);
    if (query.keep_graph) json["keep_graph"] = true;
    if (query.create_graph) json["create_graph"] = true;
    return json;
  }

  const Case& case_;
  Blob* blob_;
};

}  // namespace

Json array_to_json(const Array& array, Blob* blob) {
  Json json = object(3);
  put_array(json, array, blob);
  return json;
}

Json case_to_json(const Case& c, Blob* blob) { return Writer(c, blob).whole(); }

size_t fingerprint(const Case& c) {
  Blob blob;
  std::string text = compact(case_to_json(c, &blob));
  text.append(reinterpret_cast<const char*>(blob.data()), blob.size() * sizeof(double));
  return std::hash<std::string>()(text);
}

std::string case_to_text(const Case& c) { return pretty(case_to_json(c)); }

}  // namespace gradfuzz
