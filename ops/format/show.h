#pragma once

#include <string>

#include "ops/ir/case.h"

namespace gradfuzz {

/// The case as a short readable program. Long tensors are cut; the JSON form is the exact one.
std::string show(const Case& c);
std::string show(const Case& c, const Statement& statement);
std::string show(const Case& c, const Query& query);
/// The op and its attributes, without operands.
std::string show_op(const Statement& call);

/// Names joined by commas.
std::string show(const Case& c, const ValueIds& ids);

/// Text from outside, with the control characters that could drive a terminal replaced.
std::string printable(std::string text);

/// The start of a message from an engine, made printable.
std::string first_line(const std::string& message);

}  // namespace gradfuzz
