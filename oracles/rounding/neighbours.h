#pragma once

#include <array>
#include <span>

namespace gradfuzz {

/// The sizes of a tensor's elements, for an element that may be what is left of terms as large as
/// its neighbours. Elements that are far larger than the rest, as those of a mask are, form a group
/// of their own. A group lends the smaller ones only as much as its elements vary.
class Neighbours {
 public:
  struct Size {
    /// The root mean square.
    double typical = 0;
    double largest = 0;
  };

  explicit Neighbours(std::span<const double> elements);

  /// Of the group of one of the elements. A zero belongs to the smallest group.
  Size around(double element) const { return sizes_.at(binade_of(element)); }

 private:
  static constexpr size_t kBinades = 2048;
  static size_t binade_of(double element);

  std::array<Size, kBinades> sizes_{};
};

}  // namespace gradfuzz
