#include <algorithm>

#include "ops/format/arrays/array_files.h"
#include "ops/format/case_json.h"
#include "ops/format/json.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/structure.h"

namespace gradfuzz {
namespace {

Case load_model(const Json& json, const std::filesystem::path& folder) {
  const NamedArrays arrays = field(json, "tensor_file", [&](const Json& item) {
    const std::string& name = as_string(item);
    if (name.empty() || name.find('/') != std::string::npos)
      reject("it must be the bare name of a file beside the case");
    try {
      return load_arrays(folder / name);
    } catch (const InvalidCase& error) {
      reject("{}", error.what());
    }
  });
  int64_t elements = 0;
  Case c = case_from_json(json, nullptr, [&](const std::string& key) {
    const auto found = std::ranges::find(arrays, key, &NamedArray::name);
    if (found == arrays.end()) reject("the tensor file has no {}", compact(key));
    count_elements(elements, std::ssize(found->array.data), "tensors");
    return found->array;
  });
  check_structure(c);
  return c;
}

}  // namespace

Case load_case(const std::filesystem::path& file) {
  try {
    const Json json = read_json(file);
    if (json.contains("tensor_file")) return load_model(json, file.parent_path());
    Case c = case_from_json(json);
    const Trace validation(c);
    return c;
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file.string());
  }
}

}  // namespace gradfuzz
