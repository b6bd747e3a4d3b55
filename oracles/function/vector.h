#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/ir/array.h"

/// Arithmetic on float64 vectors that may lie in another process, or on its GPU.
namespace gradfuzz::black_box {

struct Span {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  Span lower() const { return {begin, begin + size() / 2}; }
  Span upper() const { return {begin + size() / 2, end}; }
};

/// Each is explained at the function below that uses it.
enum class Operation : uint8_t {
  kFull,
  kRamp,
  kWeights,
  kSlice,
  kJoin,
  kRound,
  kAdd,
  kMultiply,
  kWeigh,
  kDivide,
  kMaximum,
  kMinimum,
  kAbs,
  kGreater,
  kWhere,
  kIsFinite,
  kSum,
  kDot,
  kNorm,
  kLargest,
  kArgmax,
  kSample,
};
std::string_view name_of(Operation operation);

class Arithmetic;

/// The elements of several tensors, end to end. They never change, so copies share them.
class Vector {
 public:
  /// What an Arithmetic keeps for a vector.
  struct Storage {
    virtual ~Storage() = default;
  };

  Vector() = default;
  Vector(Arithmetic& arithmetic, size_t size, std::shared_ptr<const Storage> storage)
      : arithmetic_(&arithmetic), size_(size), storage_(std::move(storage)) {}

  size_t size() const { return size_; }
  Span all() const { return {0, size_}; }
  Arithmetic& arithmetic() const { return *arithmetic_; }
  const Storage* storage() const { return storage_.get(); }

  Vector operator[](Span span) const;
  double at(size_t index) const;

 private:
  Arithmetic* arithmetic_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<const Storage> storage_;
};

/// A number stands for a vector that is full of it.
using Operand = std::variant<Vector, double>;
using Operands = std::vector<Operand>;

class Arithmetic {
 public:
  virtual ~Arithmetic() = default;

  virtual Vector compute(Operation operation, size_t size, const Operands& operands) = 0;
  /// For the operations from kSum on, whose results are a few numbers.
  virtual std::vector<double> read(Operation operation, const Operands& operands) = 0;

  Vector full(size_t size, double value) { return compute(Operation::kFull, size, {value}); }
  /// 0, 1, 2 and so on.
  Vector ramp(size_t size) { return compute(Operation::kRamp, size, {}); }
  /// Random numbers of either sign, with magnitudes in [0.5, 1).
  Vector weights(size_t size, uint32_t seed) {
    return compute(Operation::kWeights, size, {static_cast<double>(seed)});
  }
};

/// In this process's memory.
Arithmetic& local_arithmetic();
Vector local_vector(std::vector<double> elements);
const std::vector<double>& local_elements(const Vector& vector);

Vector join(const std::vector<Vector>& pieces);
/// `vector` with `piece` in the place of the span.
Vector replaced(const Vector& vector, Span span, const Vector& piece);
/// With zeros outside the span.
Vector only(const Vector& vector, Span span);
Vector filled_like(const Vector& vector, double value);
Vector round_to(DType dtype, const Vector& vector);

/// a + factor * b.
Vector add(const Vector& a, const Operand& b, double factor);
inline Vector operator+(const Vector& a, const Operand& b) { return add(a, b, 1); }
inline Vector operator-(const Vector& a, const Operand& b) { return add(a, b, -1); }
Vector operator*(const Vector& a, const Operand& b);
Vector operator/(const Vector& a, const Operand& b);
/// The product, which is zero wherever the weight is, even for an infinity.
Vector weigh(const Vector& a, const Vector& weights);
/// Both keep a NaN.
Vector maximum(const Vector& a, const Operand& b);
Vector minimum(const Vector& a, const Operand& b);
Vector abs(const Vector& a);

/// A mask holds 1 and 0.
Vector greater(const Vector& a, const Operand& b);
Vector is_finite(const Vector& a);
/// `a` wherever `mask` is not zero.
Vector where(const Vector& mask, const Vector& a, const Operand& b);
Vector negated(const Vector& mask);
Vector is_nonzero(const Vector& a);
/// With this number in the place of the others.
Vector finite_or(const Vector& a, double otherwise);

double sum(const Vector& a);
/// The sum of `weigh`.
double dot(const Vector& a, const Vector& weights);
/// Both are of the finite elements, and neither overflows nor underflows.
double norm(const Vector& a);
double largest(const Vector& a);
bool all_finite(const Vector& a);
bool are_whole(const Vector& a);
/// Of a vector with no NaN.
size_t argmax(const Vector& a);
/// All elements if there are no more than `count`, and else those at the multiples of
/// `kSampleStride`, modulo the size.
std::vector<double> sample(const Vector& a, size_t count);
inline constexpr size_t kSampleStride = 2'147'483'647;

}  // namespace gradfuzz::black_box
