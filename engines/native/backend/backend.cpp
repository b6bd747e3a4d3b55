#include "engines/native/backend/backend.h"

#include <charconv>

#include "engines/native/core/error.h"

namespace gradfuzz::native {
namespace {

int ordinal_in(std::string_view device) {
  constexpr std::string_view kPrefix = "cuda:";
  if (device == "cuda") return 0;
  if (device.starts_with(kPrefix)) {
    int ordinal = -1;
    const char* last = device.data() + device.size();
    const auto parsed = std::from_chars(device.data() + kPrefix.size(), last, ordinal);
    if (parsed.ptr == last && ordinal >= 0) return ordinal;
  }
  fail("unknown device '", device, "'; use auto, cpu, cuda or cuda:N");
}

}  // namespace

std::shared_ptr<Backend> make_backend(const std::string& device, GridOrder order) {
  const bool shuffled = order == GridOrder::kShuffled;
  if (device == "cpu") return make_cpu_backend(order);
  if (device == "auto") {
    return shuffled || survey_gpus().count == 0 ? make_cpu_backend(order) : make_cuda_backend(0);
  }
  const int ordinal = ordinal_in(device);
  if (shuffled) fail("only the CPU can shuffle its grid, and the device is ", device);
  const GpuSurvey gpus = survey_gpus();
  if (gpus.count == 0)
    fail("device ", device, " was asked for, but there is no GPU: ", gpus.why_none);
  if (ordinal >= gpus.count) {
    fail("device ", device, " was asked for, but the last GPU is cuda:", gpus.count - 1);
  }
  return make_cuda_backend(ordinal);
}

#ifndef GRADFUZZ_WITH_CUDA
GpuSurvey survey_gpus() { return {.why_none = "this build has no CUDA back end"}; }

std::shared_ptr<Backend> make_cuda_backend(int ordinal) {
  fail("cannot use cuda:", ordinal, ": ", survey_gpus().why_none);
}
#endif

}  // namespace gradfuzz::native
