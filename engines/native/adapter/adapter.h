#pragma once

#include <memory>

#include "engines/protocol/protocol.h"

namespace gradfuzz::native {

/// The engine that the worker serves, in this process. Its options are `fault` and `grid-order`.
std::unique_ptr<Engine> make_engine(const Hello& hello);

}  // namespace gradfuzz::native
