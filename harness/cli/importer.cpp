#include "harness/cli/importer.h"

#include <algorithm>
#include <set>

#include "harness/store/files.h"
#include "ops/format/arrays/array_files.h"
#include "ops/format/json.h"
#include "ops/ir/structure.h"
#include "ops/rewrites/edit.h"
#include "oracles/rounding/tensor_bound.h"

namespace gradfuzz {
namespace {

constexpr std::chrono::minutes kImportLimit{30};
/// A constant with no more elements than this stays in the case's own file.
constexpr size_t kMostInline = 8;

Json describe_op(const Op& op) {
  constexpr std::array kRoles = {"real", "constant", "index", "mask", "any"};
  Json json = {{"operands", Json::array()},
               {"variadic", op.is(kVariadic)},
               {"attributes", Json::object()},
               {"choices", Json::object()}};
  for (const OperandSpec& operand : op.operands)
    json["operands"].push_back({{"name", operand.name},
                                {"role", kRoles.at(static_cast<size_t>(operand.role))},
                                {"optional", operand.optional}});
  constexpr std::array kTypes = {"flag", "integer", "real", "integers", "choice"};
  for (const AttributeSpec& attribute : op.attributes) {
    json["attributes"][attribute.name] = kTypes.at(attribute.usual.index());
    if (!attribute.choices.empty()) json["choices"][attribute.name] = attribute.choices;
  }
  return json;
}

Json arrays_in(const std::filesystem::path& file, Blob& blob) {
  if (file.empty()) return nullptr;
  Json arrays = Json::array();
  for (const NamedArray& one : load_arrays(file)) {
    arrays.push_back(array_to_json(one.array, &blob));
    arrays.back()["name"] = one.name;
  }
  return {{"file", file.string()}, {"arrays", std::move(arrays)}};
}

/// A model is to run on many engines, so a call is decomposed before it becomes an op that few
/// have. Nor can a model have a complex or a random op, or a factor whose sign was taken out.
bool is_for_models(const Op& op) {
  static const std::set<std::string_view> kLeftOut = {
      "complex", "Fourier", "decomposition", "solver", "product", "random", "sparse",
      "network", "masked",  "statistics",    "copy",   "joining", "numeric"};
  return !kLeftOut.contains(op.family);
}

Frame frame_for(const ImportRequest& request) {
  Frame frame;
  Json json = {{"type", "import"}, {"file", std::filesystem::absolute(request.program).string()}};
  for (const Op& op : op_table()) {
    if (is_for_models(op)) json["ops"][op.name] = describe_op(op);
  }
  json["inputs"] = arrays_in(request.inputs, frame.blob);
  json["weights"] = arrays_in(request.weights, frame.blob);
  frame.text = compact(json);
  return frame;
}

/// With `wrt` all that is differentiated, and results that are named after it.
Query gradient_query(Case& c, const std::string& prefix) {
  Query query;
  for (const Input& input : c.inputs) {
    if (!input.differentiated) continue;
    query.wrt.push_back(input.id);
    query.results.push_back(c.declare(prefix + c.name(input.id)));
  }
  return query;
}

void add_queries(Case& c, const Json& answer, bool penalty) {
  Query first = gradient_query(c, "grad__");
  for (const Json& output : answer.at("differentiable")) {
    const ValueId id = c.outputs.at(field(output, "output", as_integer));
    const DType dtype = dtype_named(field(output, "dtype", as_string)).value_or(DType::kF64);
    first.of.push_back(id);
    c.seeds.push_back({c.declare("seed__" + c.name(id)),
                       noise_like(dtype, list_field(output, "shape", as_integer), c.seeds.size())});
    first.seeds.push_back(c.seeds.back().id);
  }
  if (first.of.empty())
    reject("no output depends on a real input or a parameter, so it has no gradient");
  first.keep_graph = penalty;
  c.queries.push_back(first);
  if (!penalty) return;

  // As a training script asks it: in the inputs alone, which lets an engine prune its graph.
  const std::vector<std::string> inputs = list_field(answer, "user_inputs", as_string);
  Query inner{.of = first.of, .seeds = first.seeds, .keep_graph = true, .create_graph = true};
  for (const ValueId id : first.wrt) {
    if (std::ranges::count(inputs, c.name(id)) == 0) continue;
    inner.wrt.push_back(id);
    inner.results.push_back(c.declare("slope__" + c.name(id)));
  }
  if (inner.wrt.empty()) reject("a penalty needs an input of a real type, and it has none");
  Query outer = gradient_query(c, "penalty__");
  outer.of = outer.seeds = inner.results;
  c.queries.insert(c.queries.end(), {inner, outer});
}

}  // namespace

Imported import_program(const ImportRequest& request, Worker& worker) {
  const std::string file = request.program.string();
  if (!std::filesystem::is_regular_file(request.program))
    throw InvalidCase("there is no such file", file);
  Frame frame = worker.request(frame_for(request), kImportLimit);
  const Json answer = parse_answer(frame);
  if (answer.contains("invalid"))
    throw InvalidCase(field(answer, "invalid", as_string),
                      field_or(answer, "file", as_string, file));
  try {
    Case c =
        field(answer, "case", [&](const Json& json) { return case_from_json(json, &frame.blob); });
    c.title = request.program.filename().string();
    const auto keys = field(answer, "keys", as_string_map);
    for (Input& input : c.inputs) {
      if (keys.contains(c.name(input.id))) input.tensor = keys.at(c.name(input.id));
    }
    remove_unused(c);
    add_queries(c, answer, request.penalty);
    check_structure(c);
    return {std::move(c), list_field(answer, "notes", as_string)};
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file);
  }
}

std::filesystem::path save_model(Case model, const std::filesystem::path& file) {
  std::filesystem::path tensors = file;
  // Not plain `.safetensors`, which is likely the name of the weights that were read.
  tensors.replace_extension(".tensors.safetensors");
  model.tensor_file = tensors.filename();
  NamedArrays arrays;
  for (auto* list : {&model.inputs, &model.seeds}) {
    for (Input& input : *list) {
      if (input.tensor.empty() && input.value.data.size() <= kMostInline) continue;
      if (input.tensor.empty()) input.tensor = model.name(input.id);
      while (std::ranges::count(arrays, input.tensor, &NamedArray::name) > 0) input.tensor += '_';
      arrays.push_back({input.tensor, input.value});
    }
  }
  write_file(tensors, to_safetensors(arrays));
  write_file(file, case_to_text(model));
  return tensors;
}

}  // namespace gradfuzz
