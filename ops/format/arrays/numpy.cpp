#include <zip.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <set>

#include "ops/format/arrays/array_files.h"
#include "ops/format/arrays/encoding.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// What follows a key in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, const char* key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) reject("its header has no {}", key);
  return trimmed(header.substr(colon + 1));
}

Encoding encoding_in(std::string_view header) {
  static const std::map<std::string_view, Encoding> known = {
      {"f8", {DType::kF64, 8}},        {"f4", {DType::kF32, 4}},
      {"f2", {DType::kF16, 2}},        {"b1", {DType::kBool, 1}},
      {"i8", {DType::kI64, 8}},        {"i4", {DType::kI64, 4}},
      {"i2", {DType::kI64, 2}},        {"i1", {DType::kI64, 1}},
      {"u8", {DType::kI64, 8, false}}, {"u4", {DType::kI64, 4, false}},
      {"u2", {DType::kI64, 2, false}}, {"u1", {DType::kI64, 1, false}}};
  std::string_view text = after_key(header, "descr");
  if (text.size() < 4 || (text[0] != '\'' && text[0] != '"'))
    reject("it has named fields, not numbers");
  text = text.substr(1, text.find(text[0], 1) - 1);
  const std::string_view code = text.substr(std::min<size_t>(1, text.size()));
  if (code.starts_with('O'))
    reject("it holds pickled objects, which could run code; save plain arrays of numbers");
  if (code == "V2")
    reject("NumPy saves bfloat16 as nameless bytes; convert it to float32, or use safetensors");
  const auto found = known.find(code);
  if (found == known.end())
    reject("its type {} is no real, integer or Boolean one", first_line(std::string(text)));
  Encoding encoding = found->second;
  encoding.big_endian = text[0] == '>';
  return encoding;
}

Shape shape_in(std::string_view header) {
  std::string_view text = after_key(header, "shape");
  if (!text.starts_with('(')) reject("its shape is no tuple");
  Shape shape;
  for (text = trimmed(text.substr(1)); !text.starts_with(')');) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc()) reject("its shape is no tuple of integers");
    text.remove_prefix(end - text.begin());
    text.remove_prefix(std::min(text.find_first_not_of("L, "), text.size()));
  }
  return shape;
}

Array in_row_major(const Array& by_columns) {
  Array array = by_columns;
  const Shape strides = row_major_strides(array.shape);
  for (int64_t from = 0; from < std::ssize(array.data); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (size_t axis = 0; axis < strides.size(); rest /= array.shape[axis++])
      to += rest % array.shape[axis] * strides[axis];
    array.data[to] = by_columns.data[from];
  }
  return array;
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(source);
  reject("is a zip archive that is damaged or cut short: {}", cause);
}

/// Takes no more memory than the member really holds, whatever size it claims.
std::string unpacked(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) reject("cannot be unpacked: {}", zip_strerror(archive));
  std::string bytes;
  std::string chunk(size_t{1} << 16, '\0');
  while (const int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) reject("cannot be unpacked: {}", zip_file_strerror(file.get()));
    bytes.append(chunk, 0, count);
    if (bytes.size() > member.size) reject("is longer than the archive says");
  }
  return bytes;
}

}  // namespace

Array read_npy(std::string_view bytes) {
  if (!bytes.starts_with("\x93NUMPY") || bytes.size() < 12) reject("is not a NumPy array");
  const size_t width = bytes[6] == 1 ? 2 : 4;
  const auto length =
      static_cast<size_t>(decoded(bytes.substr(8, width), {DType::kI64, width, false}, {}).data[0]);
  bytes.remove_prefix(8 + width);
  if (length > bytes.size()) reject("its header is cut short");
  const std::string_view header = bytes.substr(0, length);
  const Encoding encoding = encoding_in(header);
  Array array = decoded(bytes.substr(length), encoding, shape_in(header));
  return after_key(header, "fortran_order").starts_with("True") ? in_row_major(array)
                                                                : std::move(array);
}

NamedArrays read_npz(std::string_view bytes) {
  const Archive archive = open_archive(bytes);
  NamedArrays arrays;
  std::set<std::string> names;
  uint64_t room = limits::kArrayElements * sizeof(double);
  int64_t elements = 0;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, 0, &member) != 0)
      reject("{}", zip_strerror(archive.get()));
    std::string name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".pkl"))
      reject(
          "holds a pickle, as torch.save writes one, which could run code; save it as .npz or "
          "safetensors");
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    within(first_line(name).c_str(), [&] {
      if (!names.insert(name).second) reject("is in the archive twice");
      if (member.size > room)
        reject("the arrays are past the limit of {} elements", limits::kArrayElements);
      room -= member.size;
      arrays.push_back({name, read_npy(unpacked(archive.get(), member))});
      count_elements(elements, std::ssize(arrays.back().array.data));
    });
  }
  return arrays;
}

}  // namespace gradfuzz
