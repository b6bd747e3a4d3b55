#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "engines/native/kernels/kernel.h"

namespace gradfuzz::native {

/// A call to the device failed.
class DeviceError : public std::runtime_error {
 public:
  DeviceError(const std::string& message, bool sticky) : runtime_error(message), sticky_(sticky) {}

  /// Whether every later call in this process will fail too.
  bool sticky() const { return sticky_; }

 private:
  bool sticky_;
};

/// Memory, and a queue that runs kernels in order. Only `download` waits for the queue.
class Backend {
 public:
  virtual ~Backend() = default;

  /// `cpu` or `cuda:N`.
  virtual std::string device() const = 0;
  /// The switches that can change results.
  virtual std::map<std::string, std::string> settings() const = 0;

  /// Never null, even for no bytes.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory, size_t bytes) noexcept = 0;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void launch(const Kernel& kernel) = 0;
  /// How many launches a vendor library has run in place of our kernel.
  virtual int64_t library_launches() const { return 0; }
};

enum class GridOrder : uint8_t {
  kAscending,
  /// A new order for each launch, on memory that starts as NaN. A kernel that leans on the order of
  /// its threads, or skips an element, then shows it without a GPU.
  kShuffled,
};

std::shared_ptr<Backend> make_cpu_backend(GridOrder order = GridOrder::kAscending);

struct GpuSurvey {
  int count = 0;
  /// If the count is 0.
  std::string why_none;
};

/// Loads the driver if there is one, and no other library.
GpuSurvey survey_gpus();
std::shared_ptr<Backend> make_cuda_backend(int ordinal);

/// `device` is `auto`, `cpu`, `cuda` or `cuda:N`. With a shuffled order, `auto` is the CPU.
std::shared_ptr<Backend> make_backend(const std::string& device,
                                      GridOrder order = GridOrder::kAscending);

}  // namespace gradfuzz::native
