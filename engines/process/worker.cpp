#include "engines/process/worker.h"

#include <utility>

#include "ops/format/json.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// Importing a framework from a cold disk and making a CUDA context can take this long.
constexpr std::chrono::seconds kStartLimit{180};
constexpr std::chrono::milliseconds kWeighingInterval{50};
/// Of the limit on memory, so that what earlier cases left behind is not blamed on the next.
constexpr double kShareToRecycle = 0.75;

bool has_cause(const std::exception& error, ChannelError::Cause cause) {
  const auto* channel = dynamic_cast<const ChannelError*>(&error);
  return channel != nullptr && channel->cause == cause;
}

}  // namespace

Frame Worker::ask(Frame request, std::chrono::duration<double> limit, const Case* c,
                  bool by_array) {
  const auto began = std::chrono::steady_clock::now();
  const auto deadline = began + std::chrono::ceil<std::chrono::nanoseconds>(limit);
  process_->forget_output();
  send_frame(process_->channel(), std::exchange(request, {}), deadline);
  while (!wait_for_frame(process_->channel(), kWeighingInterval) &&
         std::chrono::steady_clock::now() < deadline) {
    if (process_->memory() > limits_.bytes)
      throw ChannelError(ChannelError::Cause::kMemory, "out of memory");
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - began;
    if (c != nullptr && on_wait_) on_wait_(*c, waited.count(), limit.count());
  }
  return receive_frame(process_->channel(), deadline, by_array);
}

std::string Worker::abandon(const std::exception& error, std::chrono::duration<double> limit) {
  std::string message = fmt::format("the worker broke the protocol: {}", error.what());
  if (has_cause(error, ChannelError::Cause::kClosed)) message = "the worker " + process_->reap();
  if (has_cause(error, ChannelError::Cause::kTimeout)) {
    message = fmt::format("the worker did not answer within {:g} s", limit.count());
  }
  if (has_cause(error, ChannelError::Cause::kMemory))
    message =
        fmt::format("the worker went past its limit of {} MiB of memory", limits_.bytes >> 20);
  message = with_output(message);
  process_.reset();
  return message;
}

std::string Worker::with_output(const std::string& message) const {
  const std::string output = process_->output();
  return printable(output.empty() ? message : message + ". It printed:\n" + output);
}

void Worker::start() {
  if (process_) return;
  process_ = std::make_unique<Process>(command_);
  runs_ = 0;
  const auto cannot_start = [&](const std::string& why) {
    return EngineUnavailable(fmt::format("engine {} cannot start: {}", hello_.engine, why));
  };
  try {
    // Not through ask(): what a worker prints as it starts is often why it failed.
    const auto deadline = std::chrono::steady_clock::now() + kStartLimit;
    send_frame(process_->channel(), encode(hello_), deadline);
    const Frame answer = receive_frame(process_->channel(), deadline);
    EngineInfo info = decode_info(answer);
    restarts_itself_ = field_or(parse_answer(answer), "restarts", as_bool, false);
    info.name = hello_.engine;
    if (!info_ && on_start_) on_start_(info);
    if (!info_) info_ = std::move(info);
  } catch (const WrongOption&) {
    process_.reset();
    throw;
  } catch (const EngineUnavailable& failure) {
    process_.reset();
    throw cannot_start(printable(failure.what()));
  } catch (const std::runtime_error& error) {
    throw cannot_start(abandon(error, kStartLimit));
  }
}

const EngineInfo& Worker::info() {
  if (!info_) start();
  return *info_;
}

void Worker::restart() {
  runs_ = 0;
  try {
    if (process_ && restarts_itself_) {
      parse_answer(ask({R"({"type":"restart"})"}, kStartLimit));
      return;
    }
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // A new process does as well.
  }
  reload();
}

void Worker::reload() { process_.reset(); }

bool Worker::is_worn_out() {
  if (runs_ >= limits_.runs) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now - weighed_ < kWeighingInterval) return false;
  weighed_ = now;
  return static_cast<double>(process_->memory()) >
         kShareToRecycle * static_cast<double>(limits_.bytes);
}

Reply Worker::exchange(const Case& c, Asking asking) {
  start();
  ++runs_;
  try {
    const bool is_large = asking == Asking::kLargeRun;
    Reply reply = asking == Asking::kProbe
                      ? decode_statuses(ask(encode_probe(c), limits_.timeout, &c))
                      : decode_reply(ask(is_large ? encode_large_run(c) : encode(c),
                                         limits_.timeout, &c, is_large),
                                     c, is_large);
    if (reply.status == Status::kCrash) reply.message = with_output(reply.message);
    if (reply.spoiled || is_worn_out()) restart();
    return reply;
  } catch (const std::runtime_error& error) {
    const bool late = has_cause(error, ChannelError::Cause::kTimeout);
    return {.status = late ? Status::kHang : Status::kCrash,
            .message = abandon(error, limits_.timeout),
            .ran_out_of_memory = has_cause(error, ChannelError::Cause::kMemory)};
  }
}

Frame Worker::request(const Frame& frame, std::chrono::duration<double> limit) {
  start();
  try {
    return ask(frame, limit);
  } catch (const ChannelError& error) {
    throw EngineUnavailable(abandon(error, limit));
  }
}

Reproducer Worker::reproducer(const Case& c, const Claim& claim) {
  const auto ask_once = [&] { return decode_reproducer(request(encode(c, claim), kStartLimit)); };
  try {
    return ask_once();
  } catch (const std::runtime_error&) {
    process_.reset();  // An earlier case may have damaged its memory.
  }
  try {
    return ask_once();
  } catch (const InvalidCase& error) {
    throw EngineUnavailable("no reproducer: " + abandon(error, kStartLimit));
  }
}

Snippet Worker::snippet(const Case& c, const Claim& claim, const Sighting& sighting) {
  // The worker may try several, of which only the last can use up the limit for a case.
  const auto limit = kStartLimit + 2 * std::chrono::duration<double>(claim.seconds);
  try {
    return decode_snippet(request(encode(c, claim, sighting), limit));
  } catch (const InvalidCase& error) {
    throw EngineUnavailable(abandon(error, limit));
  }
}

std::chrono::duration<double> Worker::set_timeout(std::chrono::duration<double> limit) {
  return std::exchange(limits_.timeout, limit);
}

}  // namespace gradfuzz
