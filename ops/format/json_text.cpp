#include "ops/format/json_text.h"

#include <algorithm>
#include <cmath>

#include "ops/format/json.h"

namespace gradfuzz {

JsonText& JsonText::key(std::string_view name) {
  open('"');
  text_.append(name).append("\":");
  return *this;
}

void JsonText::text(std::string_view value) {
  const auto is_plain = [](unsigned char letter) {
    return letter >= ' ' && letter < 0x7F && letter != '"' && letter != '\\';
  };
  if (!std::ranges::all_of(value, is_plain)) return raw(compact(value));
  open('"');
  text_.append(value);
  close('"');
}

void JsonText::integer(int64_t value) {
  const fmt::format_int digits(value);
  raw({digits.data(), digits.size()});
}

void JsonText::real(double value) {
  if (!std::isfinite(value)) return raw(compact(real_to_json(value)));
  const std::string digits = fmt::to_string(value);
  raw(digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits);
}

void JsonText::raw(std::string_view json) {
  separate();
  text_.append(json);
}

}  // namespace gradfuzz
