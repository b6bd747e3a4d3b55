#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "engines/native/backend/backend.h"
#include "engines/native/core/runtime.h"

namespace gradfuzz::native {
namespace {

/// Of slots. A smaller share is not worth starting a thread for.
constexpr int64_t kLeastShare = 4096;

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(GridOrder order) : shuffled_(order == GridOrder::kShuffled) {}

  std::string device() const override { return "cpu"; }

  std::map<std::string, std::string> settings() const override {
    return {{"tf32", "off"},
            {"determinism", "on"},
            {"grid-order", shuffled_ ? "shuffled" : "ascending"}};
  }

  void* allocate(size_t bytes) override {
    void* memory = ::operator new(bytes);
    // All ones is a NaN in every real type.
    if (shuffled_) std::memset(memory, 0xff, bytes);
    return memory;
  }

  void release(void* memory, size_t /*bytes*/) noexcept override { ::operator delete(memory); }

  void upload(void* to, const void* from, size_t bytes) override { download(to, from, bytes); }

  void download(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void launch(const Kernel& kernel) override {
    std::visit([this](const auto& body) { run_grid(body); }, kernel);
  }

 private:
  template <class Body>
  void run_grid(const Body& body) {
    const int64_t threads = body.threads();
    // In order, the idle slots all come last, and need not be visited.
    const int64_t slots = shuffled_ ? block_count(threads) * kBlockSize : threads;
    if (shuffled_) shuffle(slots);
    const int64_t shares = std::clamp<int64_t>(slots / kLeastShare, 1, runtime().threads);
    const auto run_share = [&](int64_t share) {
      for (int64_t turn = slots * share / shares; turn < slots * (share + 1) / shares; ++turn) {
        const int64_t slot = shuffled_ ? order_[turn] : turn;
        run_slot(body, threads, slot / kBlockSize, slot % kBlockSize);
      }
    };
    std::vector<std::jthread> others;
    for (int64_t share = 1; share < shares; ++share) others.emplace_back(run_share, share);
    run_share(0);
  }

  void shuffle(int64_t slots) {
    order_.resize(slots);
    std::iota(order_.begin(), order_.end(), 0);
    for (size_t left = order_.size(); left > 1; --left) {
      state_ = state_ * 6364136223846793005U + 1442695040888963407U;
      std::swap(order_[left - 1], order_[(state_ >> 32) % left]);
    }
  }

  bool shuffled_;
  uint64_t state_ = 1;
  std::vector<int64_t> order_;
};

}  // namespace

std::shared_ptr<Backend> make_cpu_backend(GridOrder order) {
  return std::make_shared<CpuBackend>(order);
}

}  // namespace gradfuzz::native
