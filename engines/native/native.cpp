#include "engines/native/native.h"

#include "engines/native/faults/faults.h"

namespace gradfuzz::native {

std::shared_ptr<Runtime> make_runtime(const Options& options) {
  auto made = std::make_shared<Runtime>();
  if (!options.fault.empty()) fault_named(options.fault).plant(*made);
  made->backend = make_backend(options.device, options.grid_order);
  return made;
}

}  // namespace gradfuzz::native
