#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace gradfuzz::native {

/// Keeps released blocks for reuse, in sizes that are powers of two. A block may be handed out
/// while kernels that use it are still queued: on one stream, its next user runs after them.
class MemoryPool {
 public:
  /// `obtain` throws if it cannot, and `give_back` never throws.
  MemoryPool(std::function<void*(size_t)> obtain, std::function<void(void*)> give_back)
      : obtain_(std::move(obtain)), give_back_(std::move(give_back)) {}
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  ~MemoryPool() {
    for (const std::vector<void*>& blocks : idle_) {
      for (void* block : blocks) give_back_(block);
    }
  }

  void* allocate(size_t bytes) {
    std::vector<void*>& blocks = idle_.at(size_class(bytes));
    if (blocks.empty()) return obtain_(size_t{1} << size_class(bytes));
    void* block = blocks.back();
    blocks.pop_back();
    return block;
  }

  void release(void* block, size_t bytes) { idle_[size_class(bytes)].push_back(block); }

 private:
  static size_t size_class(size_t bytes) { return std::bit_width(bytes > 256 ? bytes - 1 : 255); }

  std::function<void*(size_t)> obtain_;
  std::function<void(void*)> give_back_;
  std::array<std::vector<void*>, 64> idle_;
};

}  // namespace gradfuzz::native
