#pragma once

#include <map>
#include <string>
#include <variant>

#include "engines/protocol/channel.h"
#include "engines/protocol/engine.h"
#include "ops/format/case_json.h"

/// The messages of docs/reference/worker-protocol.md. Each `decode` throws InvalidCase on a
/// malformed one.
namespace gradfuzz {

inline constexpr int kProtocolVersion = 1;

struct Hello {
  std::string engine;
  /// `auto`, or a name with or without a number, such as `cpu`, `cuda:1` or `mps`.
  std::string device = "auto";
  std::map<std::string, std::string> options;
};

struct ReproducerRequest {
  Case c;
  Claim claim;
};

/// Its reply leaves out the inputs and directions that have not changed.
struct LargeRunRequest {
  Case c;
};

/// A Case by itself asks for a run.
using Request = std::variant<Hello, Case, ReproducerRequest, LargeRunRequest>;

Frame encode(const Hello& hello);
/// The frame of a run, a probe or a reply borrows its long arrays.
Frame encode(const Case& c);
/// Only for an engine that declares `large`.
Frame encode_large_run(const Case& c);
/// Only for an engine that compiles.
Frame encode_probe(const Case& c);
Frame encode(const Case& c, const Claim& claim);
/// Only for an engine that declares `snippets`.
Frame encode(const Case& c, const Claim& claim, const Sighting& sighting);
Request decode_request(Frame frame);

Frame encode(const EngineInfo& info);
Frame encode(const Reply& reply);
Frame encode(const Reproducer& reproducer);
/// Answers a hello, or a request for a reproducer, that cannot be served.
Frame encode_failure(const std::string& message, bool wrong_option = false);

/// These four throw EngineUnavailable if the answer is a failure.
Json parse_answer(const Frame& frame);
EngineInfo decode_info(const Frame& frame);
Reproducer decode_reproducer(const Frame& frame);
Snippet decode_snippet(const Frame& frame);
/// The answer to a probe, which may lack any part.
Reply decode_statuses(Frame frame);
/// Also checks that the reply has the parts that the case asked for.
Reply decode_reply(Frame frame, const Case& c, bool is_large = false);

}  // namespace gradfuzz
