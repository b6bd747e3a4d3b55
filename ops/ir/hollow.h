#pragma once

#include <algorithm>
#include <cstdint>

namespace gradfuzz {

/// While one lives, the tensors that this thread makes have shapes and no elements. A definition
/// that runs on them is its op's shape rule at any size, and notes here what the call would cost.
class Hollow {
 public:
  Hollow() : outer_(current_) { current_ = this; }
  ~Hollow() { current_ = outer_; }
  Hollow(const Hollow&) = delete;
  Hollow& operator=(const Hollow&) = delete;

  static bool is_on() { return current_ != nullptr; }
  static Hollow& current() { return *current_; }

  void note_tensor(int64_t elements) { largest = std::max(largest, static_cast<double>(elements)); }
  void note_lane(int64_t length) { lane = std::max(lane, static_cast<double>(length)); }

  /// The elements of the largest tensor, which may be only a step on the way.
  double largest = 0;
  /// Terms of sums that no tensor holds, such as those of a matrix product.
  double products = 0;
  /// The most elements that were folded or scanned together.
  double lane = 0;
  /// Whether some view may name an element twice.
  bool overlaps = false;
  /// The checks of shapes that have passed, which tells a nearer miss from a farther one.
  int checks = 0;

 private:
  static inline thread_local constinit Hollow* current_ = nullptr;

  Hollow* outer_;
};

}  // namespace gradfuzz
