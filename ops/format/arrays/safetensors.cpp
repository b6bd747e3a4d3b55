#include <algorithm>
#include <array>

#include "ops/format/arrays/array_files.h"
#include "ops/format/arrays/encoding.h"
#include "ops/format/json.h"
#include "ops/format/show.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

struct Type {
  std::string_view name;
  Encoding encoding;
};

/// The first six are in the order of DType.
constexpr std::array<Type, 13> kTypes = {{{"F64", {DType::kF64, 8}},
                                          {"F32", {DType::kF32, 4}},
                                          {"F16", {DType::kF16, 2}},
                                          {"BF16", {DType::kBF16, 2}},
                                          {"BOOL", {DType::kBool, 1}},
                                          {"I64", {DType::kI64, 8}},
                                          {"I32", {DType::kI64, 4}},
                                          {"I16", {DType::kI64, 2}},
                                          {"I8", {DType::kI64, 1}},
                                          {"U64", {DType::kI64, 8, false}},
                                          {"U32", {DType::kI64, 4, false}},
                                          {"U16", {DType::kI64, 2, false}},
                                          {"U8", {DType::kI64, 1, false}}}};

Encoding as_encoding(const Json& json) {
  const auto* found = std::ranges::find(kTypes, as_string(json), &Type::name);
  if (found == kTypes.end()) reject("{} is no type that gradfuzz has", compact(json));
  return found->encoding;
}

}  // namespace

NamedArrays read_safetensors(std::string_view bytes) {
  const double length = decoded(bytes.substr(0, 8), {DType::kI64, 8, false}, {}).data[0];
  if (length > static_cast<double>(std::min(bytes.size() - 8, limits::kFileBytes)))
    reject("its header is cut short, or too long");
  const Json header =
      within("header", [&] { return parse_json(bytes.substr(8, static_cast<size_t>(length))); });
  expect_object(header);
  bytes.remove_prefix(8 + static_cast<size_t>(length));

  std::multimap<int64_t, NamedArray> by_offset;
  int64_t elements = 0;
  int64_t room = std::ssize(bytes);
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() == "__metadata__") continue;
    within(first_line(item.key()).c_str(), [&] {
      const Ints span = list_field(*item, "data_offsets", as_integer);
      if (span.size() != 2 || span[0] < 0 || span[0] > span[1] || span[1] > std::ssize(bytes))
        reject("its elements lie outside the file, which may be cut short");
      room -= span[1] - span[0];
      if (room < 0) reject("it shares its bytes with another tensor");
      Shape shape = list_field(*item, "shape", as_integer);
      count_elements(elements, array_size(shape));
      const Encoding encoding = field(*item, "dtype", as_encoding);
      by_offset.emplace(span[0],
                        NamedArray{item.key(), decoded(bytes.substr(span[0], span[1] - span[0]),
                                                       encoding, std::move(shape))});
    });
  }
  NamedArrays arrays;
  for (auto& item : by_offset) arrays.push_back(std::move(item.second));
  return arrays;
}

std::string to_safetensors(const NamedArrays& arrays) {
  Json header = Json::object();
  std::string elements;
  for (const auto& [name, array] : arrays) {
    const size_t start = elements.size();
    append_encoded(elements, array);
    header[name] = {{"dtype", kTypes.at(static_cast<size_t>(array.dtype)).name},
                    {"shape", array.shape},
                    {"data_offsets", {start, elements.size()}}};
  }
  std::string text = compact(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  std::string bytes;
  append_encoded(bytes, Array::filled(DType::kI64, {}, static_cast<double>(text.size())));
  return bytes + text + elements;
}

}  // namespace gradfuzz
