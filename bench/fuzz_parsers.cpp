// libFuzzer's entry to the parser that PARSER names. bench/fuzz-parsers builds and runs it.
#include <cstdlib>
#include <string_view>

#include "engines/protocol/protocol.h"
#include "ops/format/arrays/array_files.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// What is accepted must also print, and read back the same.
void parse_case(std::string_view bytes) {
  const Case c = case_from_text(bytes);
  show(c);
  if (fingerprint(case_from_text(case_to_text(c))) != fingerprint(c)) std::abort();
}

void parse_reply(std::string_view bytes) {
  const Frame frame{std::string(bytes), Blob(std::vector<double>(64))};
  Case c;
  c.outputs = {0};
  c.inputs.resize(1);
  c.queries = {{.results = {1}}};
  const auto attempt = [](const auto& decode) {
    try {
      decode();
    } catch (const InvalidCase&) {
      return;
    } catch (const EngineUnavailable&) {
      return;
    }
  };
  attempt([&] { decode_info(frame); });
  attempt([&] { decode_reproducer(frame); });
  attempt([&] { decode_reply(frame, c); });
}

}  // namespace
}  // namespace gradfuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string_view parser = std::getenv("PARSER");
  const std::string_view bytes(data, size);
  try {
    if (parser == "cases") gradfuzz::parse_case(bytes);
    if (parser == "replies") gradfuzz::parse_reply(bytes);
    if (parser == "arrays") gradfuzz::arrays_from_bytes(bytes);
  } catch (const gradfuzz::InvalidCase&) {
    return 0;  // Any other exception is a bug.
  }
  return 0;
}
