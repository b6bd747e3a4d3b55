#pragma once

#include <optional>

#include "generators/program/builder.h"

namespace gradfuzz {

/// A visible value that `fits`, most likely a recent one that depends on a differentiated input.
std::optional<ValueId> pick(Builder& b, const std::function<bool(ValueId)>& fits);

/// A real value as wanted: from the program where there is one, repaired if need be, else new.
ValueId real_value(Builder& b, const Want& want);
ValueId shaped_value(Builder& b, const Shape& shape, Domain domain);
ValueId new_input(Builder& b, const Shape& shape, Domain domain);

/// A Boolean of the value's shape: how it compares with a constant that it does not touch.
ValueId comparison_of(Builder& b, ValueId value);

/// A value as wanted that may be written, often a view, and seldom one that a backward pass needs.
ValueId write_target(Builder& b, const Want& want);

/// Draws a call of `op` with its operands, and adds it. `first`, if given, is its first operand.
void add_call(Builder& b, const Op& op, Statement::Kind kind, ValueId first = kAbsent);

/// Gives a call's attribute `dtype`, if it has one, a type of the plan.
void draw_target_type(Builder& b, Statement& call);

/// A value with the same elements, as the context wants an operand to be. One that has a structure,
/// such as symmetry, keeps it.
ValueId in_context(Builder& b, ValueId id, Context context, bool has_structure);

}  // namespace gradfuzz
