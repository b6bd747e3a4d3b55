#pragma once

#include <cstddef>
#include <cstdint>

/// Bounds on a case. docs/reference/cases.md lists them for users.
namespace gradfuzz::limits {

inline constexpr size_t kFileBytes = size_t{64} << 20;
inline constexpr int kNesting = 16;
inline constexpr size_t kRank = 8;
/// Of a tensor in the reference run.
inline constexpr int64_t kElements = int64_t{1} << 21;
/// Of the arrays in one file or one message together. A model's may be too large for that run.
inline constexpr int64_t kArrayElements = int64_t{1} << 28;
inline constexpr int64_t kInteger = int64_t{1} << 21;
inline constexpr int64_t kTrips = 10'000;
inline constexpr int64_t kExecutedStatements = 200'000;
/// Of any kind: steps on constants, elements read, and blocks that are tried and undone.
inline constexpr int64_t kWork = int64_t{1} << 26;
/// Of inputs, directions, outputs and results together, which a worker sends in one reply.
inline constexpr int64_t kRepliedElements = int64_t{1} << 24;
inline constexpr size_t kScalarSteps = size_t{1} << 23;

// These hold for a large case, in the place of those on elements, integers and work.
/// Of one tensor, and of an integer attribute.
inline constexpr int64_t kLargeElements = int64_t{1} << 25;
/// Of all its tensors together.
inline constexpr int64_t kLargeElementsInAll = int64_t{6} << 24;
inline constexpr int64_t kLargeProducts = int64_t{1} << 34;
/// Of a step inside a definition, which an engine need not hold.
inline constexpr int64_t kHollowElements = int64_t{1} << 36;
inline constexpr int64_t kThreads = 256;

}  // namespace gradfuzz::limits
