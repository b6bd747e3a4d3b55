#pragma once

#include "engines/reproducer/cpp_reproducer.h"

namespace gradfuzz::libtorch {

/// For reproducers that run on the version and the device of `info`.
CppDialect dialect(const EngineInfo& info);

}  // namespace gradfuzz::libtorch
