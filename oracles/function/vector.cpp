#include "oracles/function/vector.h"

#include <array>
#include <cmath>

namespace gradfuzz::black_box {
namespace {

using enum Operation;

Vector elementwise(Operation operation, const Operands& operands) {
  const auto& first = std::get<Vector>(operands[0]);
  return first.arithmetic().compute(operation, first.size(), operands);
}

double reduced(Operation operation, const Operands& operands) {
  const auto& first = std::get<Vector>(operands[0]);
  return first.size() == 0 ? 0 : first.arithmetic().read(operation, operands).at(0);
}

}  // namespace

std::string_view name_of(Operation operation) {
  constexpr std::array kNames = {"full", "ramp",     "weights", "slice",     "join",    "round",
                                 "add",  "multiply", "weigh",   "divide",    "maximum", "minimum",
                                 "abs",  "greater",  "where",   "is_finite", "sum",     "dot",
                                 "norm", "largest",  "argmax",  "sample"};
  return kNames.at(static_cast<size_t>(operation));
}

Vector Vector::operator[](Span span) const {
  if (span.size() == size_) return *this;
  return arithmetic_->compute(kSlice, span.size(), {*this, static_cast<double>(span.begin)});
}

double Vector::at(size_t index) const { return sample((*this)[{index, index + 1}], 1).at(0); }

Vector join(const std::vector<Vector>& pieces) {
  Operands operands;
  size_t size = 0;
  for (const Vector& piece : pieces) {
    if (piece.size() > 0) operands.emplace_back(piece);
    size += piece.size();
  }
  if (operands.size() > 1) return pieces[0].arithmetic().compute(kJoin, size, operands);
  return operands.empty() ? pieces.at(0) : std::get<Vector>(operands[0]);
}

Vector replaced(const Vector& vector, Span span, const Vector& piece) {
  return join({vector[{0, span.begin}], piece, vector[{span.end, vector.size()}]});
}

Vector only(const Vector& vector, Span span) {
  Arithmetic& arithmetic = vector.arithmetic();
  return join(
      {arithmetic.full(span.begin, 0), vector[span], arithmetic.full(vector.size() - span.end, 0)});
}

Vector filled_like(const Vector& vector, double value) {
  return vector.arithmetic().full(vector.size(), value);
}

Vector round_to(DType dtype, const Vector& vector) {
  if (dtype == DType::kF64) return vector;
  return elementwise(kRound, {vector, static_cast<double>(dtype)});
}

Vector add(const Vector& a, const Operand& b, double factor) {
  return elementwise(kAdd, {a, b, factor});
}

Vector operator*(const Vector& a, const Operand& b) { return elementwise(kMultiply, {a, b}); }
Vector operator/(const Vector& a, const Operand& b) { return elementwise(kDivide, {a, b}); }
Vector weigh(const Vector& a, const Vector& weights) { return elementwise(kWeigh, {a, weights}); }
Vector maximum(const Vector& a, const Operand& b) { return elementwise(kMaximum, {a, b}); }
Vector minimum(const Vector& a, const Operand& b) { return elementwise(kMinimum, {a, b}); }
Vector abs(const Vector& a) { return elementwise(kAbs, {a}); }
Vector greater(const Vector& a, const Operand& b) { return elementwise(kGreater, {a, b}); }
Vector is_finite(const Vector& a) { return elementwise(kIsFinite, {a}); }

Vector where(const Vector& mask, const Vector& a, const Operand& b) {
  return elementwise(kWhere, {mask, a, b});
}

Vector negated(const Vector& mask) { return greater(mask * -1.0, -0.5); }
Vector is_nonzero(const Vector& a) { return greater(abs(a), 0.0); }

Vector finite_or(const Vector& a, double otherwise) {
  return all_finite(a) ? a : where(is_finite(a), a, otherwise);
}

double sum(const Vector& a) { return reduced(kSum, {a}); }
double dot(const Vector& a, const Vector& weights) { return reduced(kDot, {a, weights}); }
double norm(const Vector& a) { return reduced(kNorm, {a}); }
double largest(const Vector& a) { return reduced(kLargest, {a}); }

bool all_finite(const Vector& a) {
  return std::isfinite(sum(a)) || sum(is_finite(a)) == static_cast<double>(a.size());
}

/// A sum of this size has no digits after the point.
bool are_whole(const Vector& a) { return largest((a + 0x1.8p52) - 0x1.8p52 - a) == 0; }

size_t argmax(const Vector& a) { return static_cast<size_t>(reduced(kArgmax, {a})); }

std::vector<double> sample(const Vector& a, size_t count) {
  if (a.size() == 0) return {};
  return a.arithmetic().read(kSample, {a, static_cast<double>(count)});
}

}  // namespace gradfuzz::black_box
