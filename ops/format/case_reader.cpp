#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "ops/format/case_json.h"
#include "ops/format/json.h"
#include "ops/format/recipe_json.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

int64_t as_integer_up_to(const Json& json, int64_t limit) {
  const int64_t value = as_integer(json);
  if (std::abs(value) > limit) reject("{} is past the limit of {}", value, limit);
  return value;
}

Attribute read_attribute(const Json& attributes, const AttributeSpec& spec, int64_t limit) {
  const auto as_small_integer = [&](const Json& json) { return as_integer_up_to(json, limit); };
  const char* name = spec.name.c_str();
  if (std::holds_alternative<bool>(spec.usual)) return field(attributes, name, as_bool);
  if (std::holds_alternative<int64_t>(spec.usual)) return field(attributes, name, as_small_integer);
  if (std::holds_alternative<Ints>(spec.usual))
    return list_field(attributes, name, as_small_integer);
  return field(attributes, name, [&](const Json& json) -> Attribute {
    if (std::holds_alternative<double>(spec.usual)) {
      if (std::isnan(as_real(json))) reject("an attribute cannot be NaN");
      return as_real(json);
    }
    if (std::ranges::count(spec.choices, as_string(json)) == 0) {
      reject("{} is not one of {}", json.dump(), fmt::join(spec.choices, ", "));
    }
    return as_string(json);
  });
}

std::vector<Attribute> read_attributes(const Json& json, const Op& op, int64_t limit) {
  expect_object(json);
  std::vector<Attribute> values = op.usual_attributes();
  for (auto item = json.begin(); item != json.end(); ++item) {
    const size_t index = op.attribute_index(item.key());
    if (index == values.size()) reject("{} has no attribute {}", op.name, Json(item.key()).dump());
    values[index] = read_attribute(json, op.attributes[index], limit);
  }
  return values;
}

int64_t as_mapped_axis(const Json& json) {
  if (json.is_null()) return kShared;
  if (as_integer(json) < 0) reject("expected an axis from 0 on, or null");
  return as_integer(json);
}

DType as_autocast_region(const Json& json) {
  const std::string& name = as_string(json);
  if (name == "off") return kAutocastOff;
  if (name != "f16" && name != "bf16") reject("{} is not one of f16, bf16, off", json.dump());
  return as_dtype(json);
}

/// With its type and shape only.
Array empty_array(const Json& json) {
  Array array{field_or(json, "dtype", as_dtype, DType::kF64)};
  if (!json.contains("shape")) reject(R"(the field "shape" is missing)");
  array.shape = list_field(json, "shape", as_integer);
  return array;
}

class Reader {
 public:
  Reader(Blob* blob, const TensorLookup& tensors) : blob_(blob), tensors_(tensors) {}

  Case whole(const Json& json) {
    if (field_or(json, "format", as_string, std::string()) != "gradfuzz-case") {
      reject(R"(this is not a case: it lacks "format": "gradfuzz-case")");
    }
    const int64_t version = field(json, "version", as_integer);
    if (version < 1 || version > kCaseVersion) {
      reject("the case has format version {}, and this gradfuzz reads versions 1 to {}", version,
             kCaseVersion);
    }
    expect_only(
        json, {"$schema", "format", "version", "title", "inputs", "statements", "outputs", "seeds",
               "queries", "tensor_file", "threads", "stage", "styles", "random_seed"});
    largest_integer_ = version == 1 ? limits::kInteger : limits::kLargeElements;
    const auto as_threads = [](const Json& item) {
      return as_integer_up_to(item, limits::kThreads);
    };
    case_.threads = field_or(json, "threads", as_threads, 1);
    case_.stage = field_or(json, "stage", as_string, std::string());
    const auto as_seed = [](const Json& item) { return as_integer_up_to(item, INT32_MAX); };
    case_.random_seed = std::abs(field_or(json, "random_seed", as_seed, 0));
    const auto as_style = [](const Json& item) { return as_named<Style>(item, kStyleCount); };
    for (const Style style : list_field(json, "styles", as_style)) case_.styles.insert(style);
    const auto read_input = [&](const Json& item) { return input(item); };
    case_.title = field_or(json, "title", as_string, std::string());
    case_.tensor_file = field_or(json, "tensor_file", as_string, std::string());
    case_.inputs = list_field(json, "inputs", read_input);
    case_.statements = statements(json);
    case_.outputs = ids(json, "outputs");
    case_.seeds = list_field(json, "seeds", read_input);
    case_.queries = list_field(json, "queries", [&](const Json& item) { return query(item); });
    if (version < version_of(case_)) {
      within("version", [] {
        reject(
            "recipes, threads, a stage, styles, layouts past `broadcast`, complex types, vmap, "
            "autocast and random ops need format version 2");
      });
    }
    return std::move(case_);
  }

 private:
  ValueId named(const Json& json) {
    const std::string& name = as_string(json);
    const auto [entry, is_new] = ids_.try_emplace(name, kAbsent);
    if (!is_new) return entry->second;
    if (!is_name(name)) {
      reject("{} is not a name: use up to 64 letters, digits and _, with no digit first",
             json.dump().substr(0, 80));
    }
    return entry->second = case_.declare(name);
  }

  ValueId id(const Json& object, const char* name) {
    return field(object, name, [&](const Json& json) { return named(json); });
  }

  ValueIds ids(const Json& object, const char* name) {
    return list_field(object, name, [&](const Json& json) { return named(json); });
  }

  static ValueIds prepend(ValueId first, ValueIds rest) {
    rest.insert(rest.begin(), first);
    return rest;
  }

  Input input(const Json& json) {
    const bool is_apart = json.contains("tensor");
    const char* elements =
        json.contains("recipe") ? "recipe" : (blob_ == nullptr ? "data" : "offset");
    expect_only(json, {"name", "grad", "layout", "order", "dtype", "shape",
                       is_apart ? "tensor" : elements});
    const auto as_layout = [](const Json& item) { return as_named<Layout>(item, kLayoutCount); };
    return {id(json, "name"),
            is_apart ? stored_array(json) : given_array(json),
            field_or(json, "layout", as_layout, Layout::kContiguous),
            field_or(json, "grad", as_bool, false),
            field_or(json, "tensor", as_string, std::string()),
            list_field(json, "order", as_integer)};
  }

  Array given_array(const Json& json) const {
    if (!json.contains("recipe")) return array_from_json(json, blob_);
    Array array = empty_array(json);
    return from_recipe(array.dtype, std::move(array.shape),
                       field(json, "recipe", recipe_from_json));
  }

  Array stored_array(const Json& json) const {
    if (!tensors_) reject(R"("tensor" needs a "tensor_file" beside the case's own file)");
    Array array = field(json, "tensor", [&](const Json& key) { return tensors_(as_string(key)); });
    const Array said = empty_array(json);
    if (said.dtype != array.dtype || said.shape != array.shape) {
      reject("it is {}{} here, and {}{} in the tensor file", name_of(said.dtype),
             to_text(said.shape), name_of(array.dtype), to_text(array.shape));
    }
    return array;
  }

  std::vector<Statement> statements(const Json& owner) {
    return list_field(owner, "statements", [&](const Json& json) {
      Statement statement = json.contains("op") ? call(json) : control(json);
      statement.results = ids(json, "results");
      return statement;
    });
  }

  Statement call(const Json& json) {
    expect_only(json, {"results", "op", "in_place", "operands", "attributes", "module", "vmap",
                       "autocast"});
    const Op& op = *field(json, "op", [](const Json& name) {
      const Op* found = find_op(as_string(name));
      if (found == nullptr)
        reject("unknown op {}; `gradfuzz ops` lists them, and --plugin adds your own", name.dump());
      return found;
    });
    Statement statement{.op = &op, .module = field_or(json, "module", as_string, std::string())};
    if (field_or(json, "in_place", as_bool, false)) statement.kind = Statement::Kind::kInPlace;
    statement.operands = list_field(
        json, "operands", [&](const Json& item) { return item.is_null() ? kAbsent : named(item); });
    while (statement.operands.size() < op.operands.size() &&
           op.operands[statement.operands.size()].optional) {
      statement.operands.push_back(kAbsent);
    }
    statement.attributes =
        json.contains("attributes")
            ? field(json, "attributes",
                    [&](const Json& item) { return read_attributes(item, op, largest_integer_); })
            : op.usual_attributes();
    statement.vmap = list_field(json, "vmap", as_mapped_axis);
    statement.autocast = list_field(json, "autocast", as_autocast_region);
    return statement;
  }

  Statement control(const Json& json) {
    expect_object(json);
    Statement statement;
    const auto read_block = [&](const Json& item) { return block(item, statement.kind); };
    if (json.contains("if")) {
      expect_only(json, {"results", "if", "then", "else"});
      statement.kind = Statement::Kind::kIf;
      statement.operands = {id(json, "if")};
      statement.blocks = {field(json, "then", read_block),
                          field_or(json, "else", read_block, Block())};
      return statement;
    }
    if (json.contains("for")) {
      expect_only(json, {"results", "for", "checkpoint", "initial", "body"});
      statement.checkpointed = field_or(json, "checkpoint", as_bool, false);
      statement.kind = Statement::Kind::kFor;
      statement.trips = field(json, "for", as_integer);
      statement.operands = ids(json, "initial");
    } else if (json.contains("while")) {
      expect_only(json, {"results", "while", "limit", "initial", "body"});
      statement.kind = Statement::Kind::kWhile;
      statement.trips = field(json, "limit", as_integer);
      statement.operands = prepend(id(json, "while"), ids(json, "initial"));
    } else {
      reject(R"(a statement needs one of "op", "if", "for" and "while")");
    }
    statement.blocks = {field(json, "body", read_block)};
    return statement;
  }

  Block block(const Json& json, Statement::Kind kind) {
    Block result{.statements = statements(json), .yields = ids(json, "yield")};
    if (kind == Statement::Kind::kIf) {
      expect_only(json, {"statements", "yield"});
      return result;
    }
    result.parameters = prepend(id(json, "index"), ids(json, "carried"));
    if (kind == Statement::Kind::kFor) {
      expect_only(json, {"index", "carried", "statements", "yield"});
    } else {
      expect_only(json, {"index", "carried", "statements", "yield", "continue"});
      result.yields = prepend(id(json, "continue"), result.yields);
    }
    return result;
  }

  Query query(const Json& json) {
    Query result{
        field(json, "query", [](const Json& item) { return as_named<Query::Kind>(item, 4); })};
    if (result.kind == Query::Kind::kUpdate) {
      expect_only(json, {"query", "target", "delta"});
      result.wrt = {id(json, "target")};
      result.seeds = {id(json, "delta")};
      return result;
    }
    if (result.is_reverse()) {
      expect_only(json,
                  {"query", "of", "wrt", "cotangents", "results", "keep_graph", "create_graph"});
    } else {
      expect_only(json, {"query", "of", "wrt", "tangents", "results"});
    }
    result.of = ids(json, "of");
    result.wrt = ids(json, "wrt");
    result.seeds = ids(json, result.is_reverse() ? "cotangents" : "tangents");
    result.results = ids(json, "results");
    result.create_graph = field_or(json, "create_graph", as_bool, false);
    result.keep_graph = field_or(json, "keep_graph", as_bool, result.create_graph);
    return result;
  }

  Blob* blob_;
  const TensorLookup& tensors_;
  Case case_;
  int64_t largest_integer_ = 0;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

DType as_dtype(const Json& json) { return as_named<DType>(json, kTypeCount); }
Mode as_mode(const Json& json) { return as_named<Mode>(json, kModeCount); }

Array array_from_json(const Json& json, Blob* blob) {
  Array array = empty_array(json);
  const int64_t count = within("shape", [&] { return array.number_count(); });
  if (blob == nullptr) {
    array.data = list_field(json, "data", [&](const Json& item) {
      const bool is_flag = array.dtype == DType::kBool && item.is_boolean();
      return is_flag ? static_cast<double>(as_bool(item)) : as_real(item);
    });
    if (std::ssize(array.data) != count) {
      reject("shape {} needs {} numbers in \"data\", found {}", to_text(array.shape), count,
             array.data.size());
    }
    return array;
  }
  array.data = blob->take(field(json, "offset", as_integer), count);
  return array;
}

Case case_from_json(const Json& json, Blob* blob, const TensorLookup& tensors) {
  return Reader(blob, tensors).whole(json);
}

Case case_from_text(std::string_view text) {
  Case c = case_from_json(parse_json(text));
  const Trace validation(c);
  return c;
}

}  // namespace gradfuzz
