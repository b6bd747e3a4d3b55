#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gradfuzz {

/// The elements of a message's arrays, end to end. With a blob, an array's JSON holds an `offset`
/// into it in place of its `data`. A long array can be a part by itself, so that it is not copied.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::vector<double> elements);
  /// One that does not copy the long arrays that are appended, so they must outlive it.
  static Blob borrowing();

  size_t size() const { return size_; }
  std::vector<std::span<const double>> parts() const;

  void append(std::span<const double> elements);
  /// If `take` asks for just these elements, it gives them away, and they cannot be taken again.
  void append_array(std::vector<double> elements);
  /// Throws InvalidCase if the blob does not have those elements.
  std::vector<double> take(int64_t offset, int64_t count);

 private:
  struct Part {
    enum class Kind : uint8_t { kShared, kBorrowed, kOfOneArray };

    Kind kind = Kind::kShared;
    size_t offset = 0;
    std::vector<double> owned;
    std::span<const double> borrowed;

    std::span<const double> elements() const { return kind == Kind::kBorrowed ? borrowed : owned; }
  };

  std::vector<Part> parts_;
  size_t size_ = 0;
  bool borrows_ = false;
};

}  // namespace gradfuzz
