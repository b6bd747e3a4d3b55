#pragma once

#include <functional>
#include <memory>

#include "engines/protocol/protocol.h"

namespace gradfuzz {

/// Makes the engine that a hello asks for, or throws to say why it cannot.
using EngineFactory = std::function<std::unique_ptr<Engine>(const Hello&)>;

/// The main loop of a worker in C++: answers requests until the channel closes. Returns the
/// process's exit status.
int serve(const EngineFactory& make_engine);

}  // namespace gradfuzz
