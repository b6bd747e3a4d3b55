#pragma once

#include <exception>

#include "engines/protocol/eager.h"

namespace gradfuzz::libtorch {

/// What an exception from LibTorch means for the verdict and for the worker.
Failure classify(const std::exception& error);

}  // namespace gradfuzz::libtorch
