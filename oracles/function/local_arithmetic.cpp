#include <algorithm>
#include <cassert>
#include <cmath>
#include <random>

#include "oracles/function/vector.h"

namespace gradfuzz::black_box {
namespace {

using enum Operation;

struct Elements : Vector::Storage {
  explicit Elements(std::vector<double> elements) : data(std::move(elements)) {}

  std::vector<double> data;
};

/// A vector or a number, by the element.
class Source {
 public:
  Source(const Operands& operands, size_t position) {
    if (position >= operands.size()) return;
    const auto* vector = std::get_if<Vector>(&operands[position]);
    first_ = vector ? local_elements(*vector).data() : &std::get<double>(operands[position]);
    stride_ = vector ? 1 : 0;
  }

  double operator[](size_t i) const { return first_[i * stride_]; }

 private:
  static constexpr double kAbsent = 0;

  const double* first_ = &kAbsent;
  size_t stride_ = 0;
};

template <class Element>
Vector each(size_t size, const Element& element) {
  std::vector<double> elements(size);
  for (size_t i = 0; i < size; ++i) elements[i] = element(i);
  return local_vector(std::move(elements));
}

template <class Term>
long double total(size_t size, const Term& term) {
  long double result = 0;
  for (size_t i = 0; i < size; ++i) result += term(i);
  return result;
}

Vector random_weights(size_t size, double seed) {
  std::mt19937_64 random(static_cast<uint64_t>(seed));
  return each(size, [&](size_t) {
    const uint64_t bits = random();
    return (0.5 + static_cast<double>(bits >> 12) * 0x1p-53) * ((bits & 1) != 0 ? 1 : -1);
  });
}

Vector joined(const Operands& pieces) {
  std::vector<double> elements;
  for (const Operand& piece : pieces) {
    const std::vector<double>& more = local_elements(std::get<Vector>(piece));
    elements.insert(elements.end(), more.begin(), more.end());
  }
  return local_vector(std::move(elements));
}

class LocalArithmetic final : public Arithmetic {
 public:
  Vector compute(Operation operation, size_t size, const Operands& operands) override {
    const Source a(operands, 0);
    const Source b(operands, 1);
    const Source c(operands, 2);
    switch (operation) {
      case kFull:
        return each(size, [&](size_t) { return a[0]; });
      case kRamp:
        return each(size, [](size_t i) { return static_cast<double>(i); });
      case kWeights:
        return random_weights(size, a[0]);
      case kSlice:
        return each(size, [&](size_t i) { return a[static_cast<size_t>(b[0]) + i]; });
      case kJoin:
        return joined(operands);
      case kRound:
        return each(size,
                    [&](size_t i) { return gradfuzz::round_to(static_cast<DType>(b[0]), a[i]); });
      case kAdd:
        return each(size, [&](size_t i) { return a[i] + c[0] * b[i]; });
      case kMultiply:
        return each(size, [&](size_t i) { return a[i] * b[i]; });
      case kWeigh:
        return each(size, [&](size_t i) { return b[i] == 0 ? 0 : a[i] * b[i]; });
      case kDivide:
        return each(size, [&](size_t i) { return a[i] / b[i]; });
      case kMaximum:
        return each(size, [&](size_t i) { return a[i] > b[i] || std::isnan(a[i]) ? a[i] : b[i]; });
      case kMinimum:
        return each(size, [&](size_t i) { return a[i] < b[i] || std::isnan(a[i]) ? a[i] : b[i]; });
      case kAbs:
        return each(size, [&](size_t i) { return std::abs(a[i]); });
      case kGreater:
        return each(size, [&](size_t i) { return a[i] > b[i] ? 1 : 0; });
      case kWhere:
        return each(size, [&](size_t i) { return a[i] != 0 ? b[i] : c[i]; });
      default:
        assert(operation == kIsFinite);
        return each(size, [&](size_t i) { return std::isfinite(a[i]) ? 1 : 0; });
    }
  }

  std::vector<double> read(Operation operation, const Operands& operands) override {
    const std::vector<double>& a = local_elements(std::get<Vector>(operands[0]));
    const Source b(operands, 1);
    const auto square = [&](size_t i) {
      return std::isfinite(a[i]) ? static_cast<long double>(a[i]) * a[i] : 0;
    };
    switch (operation) {
      case kSum:
        return {static_cast<double>(total(a.size(), [&](size_t i) { return a[i]; }))};
      case kDot:
        return {static_cast<double>(
            total(a.size(), [&](size_t i) { return b[i] == 0 ? 0 : a[i] * b[i]; }))};
      case kNorm:
        return {static_cast<double>(std::sqrt(total(a.size(), square)))};
      case kLargest:
        return {largest_magnitude(a)};
      case kArgmax:
        return {static_cast<double>(std::ranges::max_element(a) - a.begin())};
      default:
        assert(operation == kSample);
        if (static_cast<double>(a.size()) <= b[0]) return a;
        return local_elements(each(static_cast<size_t>(b[0]),
                                   [&](size_t i) { return a[i * kSampleStride % a.size()]; }));
    }
  }
};

}  // namespace

Arithmetic& local_arithmetic() {
  static LocalArithmetic arithmetic;
  return arithmetic;
}

Vector local_vector(std::vector<double> elements) {
  const size_t size = elements.size();
  return {local_arithmetic(), size, std::make_shared<Elements>(std::move(elements))};
}

const std::vector<double>& local_elements(const Vector& vector) {
  return dynamic_cast<const Elements&>(*vector.storage()).data;
}

}  // namespace gradfuzz::black_box
