// Kernels in which a thread walks one lane of elements in order. None needs an atomic or a
// barrier, so each gives the same bits whatever the order of its threads.
#pragma once

#include "engines/native/kernels/map.h"

namespace gradfuzz::native {

/// A packed tensor seen as [outer, length, inner], with lanes along the middle axis.
struct Lanes {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  GRADFUZZ_HOST_DEVICE int64_t count() const { return length == 0 ? 0 : outer * inner; }
  GRADFUZZ_HOST_DEVICE int64_t at(int64_t lane, int64_t step) const {
    return (lane / inner * length + step) * inner + lane % inner;
  }
};

enum class Fold : uint8_t { kSum, kProduct, kMax, kMin, kLogSumExp };

GRADFUZZ_HOST_DEVICE inline double fold_start(Fold fold) {
  if (fold == Fold::kSum) return 0;
  if (fold == Fold::kProduct) return 1;
  return fold == Fold::kMin ? INFINITY : -INFINITY;
}

GRADFUZZ_HOST_DEVICE inline double fold_step(Fold fold, double total, double x) {
  switch (fold) {
    case Fold::kSum:
      return total + x;
    case Fold::kProduct:
      return total * x;
    case Fold::kMax:
      return larger(total, x);
    case Fold::kMin:
      return smaller(total, x);
    default:
      return log_add_exp(total, x);
  }
}

struct ReduceKernel {
  Fold fold = Fold::kSum;
  Elements in;
  Elements out;
  Dims kept;
  Dims kept_strides;
  Dims folded;
  Dims folded_strides;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return kept.product(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t thread) const {
    const int64_t first = offset_of(thread, kept, kept_strides);
    double total = fold_start(fold);
    for (int64_t k = 0, count = folded.product(); k < count; ++k) {
      total = fold_step(fold, total, in.get(first + offset_of(k, folded, folded_strides)));
    }
    out.set(thread, total);
  }
};

struct ScanKernel {
  Fold fold = Fold::kSum;
  Lanes lanes;
  bool reversed = false;
  Elements in;
  Elements out;
  /// If given, the running total is multiplied by one of these before each step.
  Elements decay;
  /// Stores the last step at which the total equalled the element, instead of the total.
  bool positions = false;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return lanes.count(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t lane) const {
    double total = fold_start(fold);
    int64_t leader = 0;
    for (int64_t k = 0; k < lanes.length; ++k) {
      const int64_t step = reversed ? lanes.length - 1 - k : k;
      const int64_t at = lanes.at(lane, step);
      const double x = in.get(at);
      if (decay.data != nullptr && k > 0) total *= decay.get(at);
      total = fold_step(fold, total, x);
      if (total == x || std::isnan(x)) leader = step;
      out.set(at, positions ? static_cast<double>(leader) : total);
    }
  }
};

enum class Transfer : uint8_t { kGather, kAssign, kAccumulate };

/// Moves elements between `items`, which has the shape of `index`, and the places in `table` that
/// `index` names along `axis`. An index out of range reads as NaN and writes nothing.
struct IndexKernel {
  Transfer transfer = Transfer::kGather;
  /// The shape of `index`, with 1 at `axis`.
  Dims lanes;
  int64_t axis = 0;
  int64_t length = 0;
  int64_t bound = 0;
  Strided table;
  Strided index;
  Strided items;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return length == 0 ? 0 : lanes.product(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t lane) const {
    const auto at = [&](const Strided& tensor, int64_t step) {
      return offset_of(lane, lanes, tensor.strides) + step * tensor.strides[axis];
    };
    for (int64_t k = 0; k < length; ++k) {
      const auto place = static_cast<int64_t>(index.get(at(index, k)));
      const bool valid = place >= 0 && place < bound;
      if (transfer == Transfer::kGather) {
        items.set(at(items, k), valid ? table.get(at(table, place)) : NAN);
      } else if (valid) {
        const int64_t target = at(table, place);
        const double item = items.get(at(items, k));
        table.set(target, transfer == Transfer::kAssign ? item : table.get(target) + item);
      }
    }
  }
};

struct SoftmaxKernel {
  Lanes lanes;
  bool logarithm = false;
  Elements x;
  Elements y;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return lanes.count(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t lane) const {
    double top = -INFINITY;
    for (int64_t k = 0; k < lanes.length; ++k) top = larger(top, x.get(lanes.at(lane, k)));
    double total = 0;
    for (int64_t k = 0; k < lanes.length; ++k) total += std::exp(x.get(lanes.at(lane, k)) - top);
    for (int64_t k = 0; k < lanes.length; ++k) {
      const double below = x.get(lanes.at(lane, k)) - top;
      y.set(lanes.at(lane, k), logarithm ? below - std::log(total) : std::exp(below) / total);
    }
  }
};

struct SoftmaxGradKernel {
  Lanes lanes;
  bool logarithm = false;
  Elements y;
  Elements dy;
  Elements dx;

  GRADFUZZ_HOST_DEVICE int64_t threads() const { return lanes.count(); }

  GRADFUZZ_HOST_DEVICE void operator()(int64_t lane) const {
    double total = 0;
    for (int64_t k = 0; k < lanes.length; ++k) {
      const int64_t at = lanes.at(lane, k);
      total += logarithm ? dy.get(at) : dy.get(at) * y.get(at);
    }
    for (int64_t k = 0; k < lanes.length; ++k) {
      const int64_t at = lanes.at(lane, k);
      dx.set(at, logarithm ? dy.get(at) - std::exp(y.get(at)) * total
                           : y.get(at) * (dy.get(at) - total));
    }
  }
};

}  // namespace gradfuzz::native
