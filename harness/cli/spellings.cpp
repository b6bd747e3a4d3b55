#include "harness/cli/spellings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "harness/cli/output.h"

namespace gradfuzz::cli {
namespace {

using Units = std::map<std::string_view, double>;

constexpr double kMostSeconds = 1e8;
constexpr double kMebibyte = 0x1p20;
constexpr double kMostBytes = 0x1p50;

std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool drop_prefix(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  const auto* found = std::ranges::find_if(
      prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

std::string_view take_all(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  return taken;
}

/// Adds up terms such as `1h` and `30 min`, whose units must descend. Other text gives 0.
double sum_of_terms(std::string_view text, const Units& units) {
  double sum = 0;
  double last_unit = 0;
  for (take_all(text, " "); !text.empty(); take_all(text, " ")) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || !(number >= 0)) return 0;
    text = {end, text.end()};
    take_all(text, " ");
    const auto unit = units.find(take_all(text, "abcdefghijklmnopqrstuvwxyz"));
    // Whoever writes `1h30` does not mean 30 seconds.
    if (unit == units.end() ||
        (last_unit > 0 && (unit->first.empty() || unit->second >= last_unit)))
      return 0;
    last_unit = unit->second;
    sum += number * last_unit;
  }
  return sum;
}

}  // namespace

double parse_duration(const char* option, const std::string& text) {
  static const Units units = {{"ms", 1e-3},    {"", 1},       {"s", 1},       {"sec", 1},
                              {"secs", 1},     {"second", 1}, {"seconds", 1}, {"m", 60},
                              {"min", 60},     {"mins", 60},  {"minute", 60}, {"minutes", 60},
                              {"h", 3600},     {"hr", 3600},  {"hrs", 3600},  {"hour", 3600},
                              {"hours", 3600}, {"d", 86400},  {"day", 86400}, {"days", 86400}};
  const double seconds = sum_of_terms(lower_case(text), units);
  if (seconds <= 0 || seconds > kMostSeconds) {
    throw UsageError(
        fmt::format("{}: \"{}\" is not a duration such as 90s, 20m or 8h", option, text));
  }
  return seconds;
}

uint64_t parse_size(const char* option, const std::string& text) {
  static const Units units = {{"m", 0x1p20}, {"mb", 0x1p20}, {"mi", 0x1p20}, {"mib", 0x1p20},
                              {"g", 0x1p30}, {"gb", 0x1p30}, {"gi", 0x1p30}, {"gib", 0x1p30},
                              {"t", 0x1p40}, {"tb", 0x1p40}, {"ti", 0x1p40}, {"tib", 0x1p40}};
  const double bytes = sum_of_terms(lower_case(text), units);
  if (bytes < kMebibyte || bytes > kMostBytes)
    throw UsageError(fmt::format("{}: \"{}\" is not a size such as 500m or 8g", option, text));
  return static_cast<uint64_t>(bytes);
}

DType parse_floating_type(const char* option, const std::string& text) {
  using enum DType;
  // A bare `float` is left out, as it has 32 bits in PyTorch and 64 in NumPy.
  static const std::map<std::string_view, DType> types = {
      {"f64", kF64},      {"fp64", kF64},      {"float64", kF64},   {"double", kF64},
      {"f32", kF32},      {"fp32", kF32},      {"float32", kF32},   {"single", kF32},
      {"f16", kF16},      {"fp16", kF16},      {"float16", kF16},   {"half", kF16},
      {"bf16", kBF16},    {"bfloat16", kBF16}, {"c128", kC128},     {"complex128", kC128},
      {"cdouble", kC128}, {"c64", kC64},       {"complex64", kC64}, {"cfloat", kC64}};
  const std::string lower = lower_case(text);
  if (lower == "torch.float") return kF32;
  std::string_view name = lower;
  drop_prefix(name, {"torch.", "np.", "numpy.", "jnp.", "tf.", "paddle.", "mx."});
  const auto found = types.find(name);
  if (found == types.end())
    throw UsageError(
        fmt::format("{}: \"{}\" is not f64, f32, f16, bf16, c128 or c64", option, text));
  return found->second;
}

const Op* op_spelled(const std::string& text) {
  std::string_view name = text;
  if (drop_prefix(name, {"torch.ops.aten.", "aten.", "aten::"})) {
    name = name.substr(0, name.find('.'));  // What follows is an overload.
    drop_prefix(name, {"linalg_", "special_", "fft_"});
  } else if (drop_prefix(name, {"torch.nn.functional.", "nn.functional.", "F."})) {
    // The table's `unfold` is the view, which is a method of tensors.
    if (name == "unfold") name = "im2col";
    if (name == "fold") name = "col2im";
  } else {
    drop_prefix(name, {"torch."});
    drop_prefix(name, {"linalg.", "special.", "fft.", "Tensor."});
  }
  const Op* op = find_op(name);
  if (op != nullptr || !name.ends_with('_')) return op;
  op = find_op(name.substr(0, name.size() - 1));
  return op != nullptr && op->is(kInPlace) ? op : nullptr;
}

const Op& parse_op(const char* option, const std::string& text) {
  const Op* op = op_spelled(text);
  if (op == nullptr) {
    throw UsageError(
        fmt::format("{}: there is no op \"{}\"; `gradfuzz ops` lists them", option, text));
  }
  return *op;
}

}  // namespace gradfuzz::cli
