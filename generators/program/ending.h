#pragma once

#include "generators/program/builder.h"

namespace gradfuzz {

/// The case of the program that has been built, with the loss, the unused input and the queries
/// that its plan asks for.
Case finished(Builder& b);

}  // namespace gradfuzz
