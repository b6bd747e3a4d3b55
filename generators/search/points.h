#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ops/interpreter/interpreter.h"

namespace gradfuzz {

/// The circumstances in which a case differentiates one call. Each set has a bit for what holds of
/// any operand.
struct Point {
  enum Arrangement : uint8_t { kPacked = 1, kStrided = 2, kOverlapping = 4, kChannelsLast = 8 };
  enum Values : uint16_t {
    kOrdinary = 1 << 0,
    kZero = 1 << 1,
    kOne = 1 << 2,
    kTie = 1 << 3,
    kEqualOperands = 1 << 4,
    kNearOne = 1 << 5,  // the edge of most bounded domains; the others end at zero
    kTiny = 1 << 6,
    kHuge = 1 << 7,
    kMasked = 1 << 8,
    kIdentity = 1 << 9,
    kSingular = 1 << 10,
  };
  enum Context : uint8_t {
    kOnInputs = 1 << 0,  // so that their special values reach it
    kInLoop = 1 << 1,
    kInBranch = 1 << 2,
    kAsWrite = 1 << 3,
    kThroughView = 1 << 4,
    kBeforeUpdate = 1 << 5,   // of an operand, between the program and a backward pass
    kOnWrittenBase = 1 << 6,  // an operand has been written through a view of it
    kOwnOperand = 1 << 7,
  };

  const Op* op = nullptr;
  /// The op that made an operand, if one did.
  const Op* feeder = nullptr;
  /// For each attribute, one of its choices or whether it is usual, negative or neither; for each
  /// optional operand, whether it is given; and whether an operand is 0-d or empty.
  uint64_t corners = 0;
  uint16_t values = 0;
  uint8_t arrangements = 0;
  uint8_t contexts = 0;
  /// How many axes are longer than 1, in its first operand or its first result, whichever has
  /// fewer. A wrong stride shows on no other.
  uint8_t long_axes = 0;
  DType dtype = DType::kF64;
  Mode mode = Mode::kReverse;
  // These do not steer the search.
  /// Of its largest operand or result.
  int64_t elements = 0;
  /// A bit for the Layout of each operand that is an input, and of each cotangent that it is given.
  uint16_t layouts = 0;
  bool is_threaded = false;
};

/// Of the calls that run, and that lie between what a query differentiates and what it does so in.
std::vector<Point> points_of(const Case& c);

/// Gets the same from a run that is made anyway.
class PointRecorder {
 public:
  explicit PointRecorder(const Case& c);

  Interpreter::Watcher watcher() const;
  /// Once the run has ended, and while its interpreter lives.
  std::vector<Point> points() const;

 private:
  class Survey;
  std::shared_ptr<Survey> survey_;
};

}  // namespace gradfuzz
