#include "ops/format/arrays/array_files.h"

#include "ops/format/read_file.h"
#include "ops/ir/error.h"
#include "ops/ir/limits.h"

namespace gradfuzz {

void count_elements(int64_t& total, int64_t more, const char* what) {
  total += more;
  if (total > limits::kArrayElements)
    reject("the {} are past the limit of {} elements", what, limits::kArrayElements);
}

NamedArrays arrays_from_bytes(std::string_view bytes) {
  if (bytes.starts_with("\x93NUMPY")) return {{"", read_npy(bytes)}};
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) return read_npz(bytes);
  if (bytes.size() > 8 && bytes[8] == '{') return read_safetensors(bytes);
  if (bytes.empty()) reject("is empty");
  if (bytes.starts_with('\x80'))
    reject("is a pickle, which could run code; save it as .npz or safetensors");
  reject("is not a .npz, .npy or safetensors file");
}

NamedArrays load_arrays(const std::filesystem::path& file) {
  try {
    return arrays_from_bytes(read_file(file, limits::kArrayElements * sizeof(double)));
  } catch (const InvalidCase& error) {
    throw InvalidCase(error.what(), file.string());
  }
}

}  // namespace gradfuzz
