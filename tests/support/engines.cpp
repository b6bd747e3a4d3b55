#include "tests/support/engines.h"

#include <algorithm>
#include <mutex>

#include "harness/triage/identity.h"

namespace gradfuzz {
namespace {

class Tampered : public Engine {
 public:
  explicit Tampered(Tampering tamper, const std::optional<EngineInfo>& info = std::nullopt)
      : tamper_(std::move(tamper)), info_(info.value_or(shared_libtorch().info())) {}

  const EngineInfo& info() override { return info_; }

  Reply run(const Case& c) override {
    const std::scoped_lock lock(mutex());
    Reply reply = shared_libtorch().run(c);
    tamper_(c, reply);
    return reply;
  }

  Reproducer reproducer(const Case& c, const Claim& claim) override {
    const std::scoped_lock lock(mutex());
    return shared_libtorch().reproducer(c, claim);
  }

 private:
  static std::mutex& mutex() {
    static std::mutex one;
    return one;
  }

  Tampering tamper_;
  EngineInfo info_;
};

}  // namespace

Engine& shared_libtorch() {
  static const std::unique_ptr<Engine> engine = make_libtorch_oracle();
  return *engine;
}

Verdict judge_on_libtorch(const Case& c, Effort effort) {
  return judge(Trace(c), {shared_libtorch(), shared_libtorch(), false}, effort);
}

std::unique_ptr<Engine> tampered(Tampering tamper, const std::optional<EngineInfo>& info) {
  return std::make_unique<Tampered>(std::move(tamper), info);
}

std::unique_ptr<Runner> runner_of(Tampering tamper, bool independent,
                                  const std::optional<EngineInfo>& info) {
  return std::make_unique<Runner>(tampered(std::move(tamper), info),
                                  tampered([](const Case&, Reply&) {}), independent);
}

void scale_derivatives(Reply& reply, double factor) {
  for (QueryReply& query : reply.queries) {
    for (std::optional<Array>& result : query.results) {
      if (!result) continue;
      for (double& element : result->data) element *= factor;
    }
  }
}

bool uses_op(const Case& c, std::string_view op) { return std::ranges::count(ops_of(c), op) > 0; }

}  // namespace gradfuzz
