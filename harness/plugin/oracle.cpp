#include "engines/protocol/fit.h"
#include "harness/plugin/plugin.h"
#include "harness/plugin/sampler.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz::plugin {
namespace {

/// Each of its two workers starts only once it is needed.
class Oracle : public Engine {
 public:
  explicit Oracle(const EngineChoice& own)
      : libtorch_(make_libtorch_oracle()), own_(make_engine(own)) {}

  const EngineInfo& info() override {
    if (info_) return *info_;
    info_ = libtorch_->info().ops.empty() ? own_->info() : libtorch_->info();
    for (const Op& op : op_table()) {
      if (plugin_of(op) != nullptr) info_->ops.insert(op.name);
    }
    return *info_;
  }
  Reply run(const Case& c) override {
    if (!has_plugin_op(c)) return libtorch_->run(c);
    const Case plain = fitted(c, own_->info());
    std::string missing = lacking(plain, own_->info());
    return missing.empty() ? own_->run(plain)
                           : Reply{.status = Status::kUnsupported, .message = std::move(missing)};
  }
  Reply run_large(const Case& c) override {
    return (has_plugin_op(c) ? own_ : libtorch_)->run_large(c);
  }
  std::chrono::duration<double> set_timeout(std::chrono::duration<double> limit) override {
    libtorch_->set_timeout(limit);
    return own_->set_timeout(limit);
  }
  Reproducer reproducer(const Case&, const Claim&) override {
    throw std::logic_error("an oracle was asked for a reproducer");
  }

 private:
  std::unique_ptr<Engine> libtorch_;
  std::unique_ptr<Engine> own_;
  std::optional<EngineInfo> info_;
};

}  // namespace

std::unique_ptr<Engine> make_oracle(const EngineChoice& choice) {
  if (!choice.hello.options.contains("plugin")) return make_libtorch_oracle();
  EngineChoice own{.hello = eager(choice).hello, .python = choice.python, .worker = choice.worker};
  own.hello.options["role"] = "oracle";
  return std::make_unique<Oracle>(own);
}

}  // namespace gradfuzz::plugin
