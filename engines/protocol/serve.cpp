#include "engines/protocol/serve.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <utility>

namespace gradfuzz {
namespace {

Reply without_unchanged(Reply reply, const Case& c) {
  if (reply.given.size() != c.inputs.size() + c.seeds.size()) return reply;
  auto after = reply.given.begin();
  for_each_given(c, [&](const Input& given) {
    const Array& before = given.value;
    if (after->dtype == before.dtype && after->shape == before.shape && after->data == before.data)
      *after = {};
    ++after;
  });
  return reply;
}

/// The answer to a run borrows from `reply`.
Frame answer(Frame frame, std::unique_ptr<Engine>& engine, const EngineFactory& make_engine,
             Reply& reply) {
  try {
    const Request request = decode_request(std::move(frame));
    if (const auto* hello = std::get_if<Hello>(&request)) {
      engine = make_engine(*hello);
      return encode(engine->info());
    }
    if (!engine) return encode_failure("the first request must be a hello");
    if (const auto* c = std::get_if<Case>(&request)) return encode(reply = engine->run(*c));
    if (const auto* large = std::get_if<LargeRunRequest>(&request))
      return encode(reply = without_unchanged(engine->run_large(large->c), large->c));
    const auto& wanted = std::get<ReproducerRequest>(request);
    return encode(engine->reproducer(wanted.c, wanted.claim));
  } catch (const WrongOption& error) {
    return encode_failure(error.what(), true);
  } catch (const std::exception& error) {
    return encode_failure(error.what());
  }
}

}  // namespace

int serve(const EngineFactory& make_engine) {
  struct stat channel{};
  if (fstat(kWorkerChannel, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
    fmt::print(stderr, "This is a worker, which gradfuzz starts by itself.\n");
    return 2;
  }
  reuse_freed_memory();
  std::unique_ptr<Engine> engine;
  try {
    while (true) {
      Reply reply;
      Frame request = receive_frame(kWorkerChannel, std::nullopt, /*by_array=*/true);
      send_frame(kWorkerChannel, answer(std::move(request), engine, make_engine, reply));
    }
  } catch (const ChannelError& error) {
    return error.cause == ChannelError::Cause::kClosed ? 0 : 3;
  }
}

}  // namespace gradfuzz
