#pragma once

#include "generators/program/builder.h"

namespace gradfuzz {

/// Adds about `count` drawn statements to the open block: calls, writes, branches and loops.
void add_statements(Builder& b, int64_t count);

/// Adds the call that the plan focuses on, in its context. Gives whether it could.
bool add_focused(Builder& b);

/// Adds a branch or a loop whose blocks hold about `count` drawn statements.
void add_control_flow(Builder& b, int64_t count);

/// Adds the statements of a case that has no control flow. `give` supplies what stands for each of
/// its inputs.
void add_program(Builder& b, const Case& c, const std::function<ValueId(const Input&)>& give,
                 const std::function<void(Statement&)>& change = {});

}  // namespace gradfuzz
