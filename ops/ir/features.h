#pragma once

#include <bitset>
#include <string_view>

#include "ops/ir/case.h"

namespace gradfuzz {

/// What a case exercises besides its ops.
enum class Feature : uint8_t {
  kControlFlow,
  kMutation,
  kUnusedInput,
  kView,
  kFanOut,
  kRepeatedOperand,
  kNonContiguous,
  kIntermediate,
  kAccumulation,
  kUpdate,
  kForwardMode,
  kSecondOrder,
  kCheckpoint,
  kInputAsOutput,
  kLarge,
  kThreads,
  kThirdOrder,
  kVmap,
  kAutocast,
  kRandom,
};
inline constexpr int kFeatureCount = 20;

std::string_view name_of(Feature feature);

/// Whether it calls an op that has one of these traits.
bool has_op_that(const Case& c, unsigned traits);

class Features {
 public:
  explicit Features(const Case& c);
  bool has(Feature feature) const { return bits_[static_cast<size_t>(feature)]; }

 private:
  void note(Feature feature, bool present);

  std::bitset<kFeatureCount> bits_;
};

}  // namespace gradfuzz
