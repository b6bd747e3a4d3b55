#pragma once

#include <rapidcheck/Gen.h>

#include "generators/program/policy.h"

namespace gradfuzz {

/// Valid cases, for RapidCheck properties and for campaigns alike. They do not shrink, as
/// RapidCheck cannot delete a statement from the middle; the reducer does that. The policy must
/// outlive the generator.
rc::Gen<Case> cases(const Policy& policy);

}  // namespace gradfuzz
