#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#ifdef __CUDACC__
#define GRADFUZZ_HOST_DEVICE __host__ __device__
#else
#define GRADFUZZ_HOST_DEVICE
#endif

namespace gradfuzz::native {

inline constexpr int64_t kMaxRank = 8;

/// One number for each axis. It holds them inline, so that a kernel can take it by value.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }

  GRADFUZZ_HOST_DEVICE int64_t size() const { return size_; }
  GRADFUZZ_HOST_DEVICE int64_t operator[](int64_t axis) const { return values_[axis]; }
  int64_t& operator[](int64_t axis) { return values_[axis]; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  /// Of the numbers from `first` up to, and without, `last`.
  GRADFUZZ_HOST_DEVICE int64_t product(int64_t first = 0, int64_t last = kMaxRank) const {
    int64_t total = 1;
    for (int64_t axis = first; axis < last && axis < size_; ++axis) total *= values_[axis];
    return total;
  }

  void push_back(int64_t value) { insert(size_, value); }
  void insert(int64_t axis, int64_t value);
  void erase(int64_t axis);
  bool operator==(const Dims& other) const;

 private:
  int64_t size_ = 0;
  int64_t values_[kMaxRank] = {};
};

/// Where `strides` put the element that is at this row-major position of `shape`.
GRADFUZZ_HOST_DEVICE inline int64_t offset_of(int64_t position, const Dims& shape,
                                              const Dims& strides) {
  if (shape.size() == 0) return 0;
  int64_t offset = 0;
  for (int64_t axis = shape.size() - 1; axis > 0; --axis) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset + position * strides[0];
}

}  // namespace gradfuzz::native
