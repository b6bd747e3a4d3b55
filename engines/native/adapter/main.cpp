#include <fmt/format.h>

#include "engines/native/adapter/adapter.h"
#include "engines/native/faults/faults.h"
#include "engines/protocol/serve.h"

int main(int argc, char** argv) {
  namespace native = gradfuzz::native;
  if (argc == 1) return gradfuzz::serve(native::make_engine);
  const std::string_view flag = argc == 2 ? argv[1] : "";
  if (flag == "--list-faults") {
    for (const native::Fault& fault : native::all_faults()) {
      fmt::print("{}\t{}\t{}\n", fault.name, fault.dtype, fault.description);
    }
    return 0;
  }
  if (flag == "--list-large-faults") {
    for (const native::Fault& fault : native::all_large_faults()) {
      fmt::print("{}\t{}\t{}\t{}\n", fault.name, fault.dtype, fault.op, fault.description);
    }
    return 0;
  }
  if (flag == "--count-gpus") {
    const native::GpuSurvey gpus = native::survey_gpus();
    fmt::print("{}\n", gpus.count);
    if (gpus.count == 0) fmt::print(stderr, "{}\n", gpus.why_none);
    return 0;
  }
  fmt::print(stderr,
             "gradfuzz starts this worker. By hand it takes --list-faults, "
             "--list-large-faults or --count-gpus.\n");
  return 2;
}
