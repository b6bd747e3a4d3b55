#include "oracles/rounding/tensor_bound.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/rewrites/types.h"
#include "ops/scalar/precision.h"
#include "oracles/rounding/neighbours.h"
#include "oracles/rounding/split_mix.h"

namespace gradfuzz {
namespace {

/// Small enough to cross almost no kink, and large enough to show in float64.
constexpr double kNudge = 0x1p-30;
constexpr uint64_t kNudgedRuns = 2;
constexpr double kRoundings = 16;
/// Bad conditioning excuses no error past this share of the largest number that went in.
constexpr double kMostExcused = 0.25;

/// Between -1 and 1.
double uniform_from(uint64_t bits) {
  return static_cast<double>(split_mix(bits * 0x9E3779B97F4A7C15) >> 11) * 0x1p-52 - 1;
}

/// Each element by the same share of itself, up or down. Equal values move alike, so that ties stay
/// ties.
Case nudged(Case c, uint64_t run) {
  for (auto* list : {&c.inputs, &c.seeds}) {
    for (Input& input : *list) {
      if (!is_floating(input.value.dtype)) continue;
      for (double& element : input.value.data)
        element *= 1 + std::copysign(kNudge, uniform_from(std::bit_cast<uint64_t>(element) + run));
    }
  }
  return c;
}

/// Outputs and results by id, with zeros for "no gradient".
std::map<ValueId, Array> answers_of(const Case& c, Engine& oracle, std::string& failure) {
  Reply reply = oracle.run(c);
  std::map<ValueId, Array> answers;
  const auto failed = [&](const auto& part) {
    if (part.status != Status::kOk)
      failure = part.message.empty() ? std::string(name_of(part.status)) : part.message;
    return part.status != Status::kOk;
  };
  if (failed(reply) || std::ranges::any_of(reply.queries, failed)) return answers;
  for (size_t i = 0; i < c.outputs.size(); ++i) answers[c.outputs[i]] = std::move(reply.outputs[i]);
  for (size_t q = 0; q < c.queries.size(); ++q) {
    const Query& query = c.queries[q];
    for (size_t i = 0; i < query.results.size(); ++i) {
      std::optional<Array>& result = reply.queries[q].results[i];
      const ValueId like = (query.is_reverse() ? query.wrt : query.of)[i];
      if (!result && c.given(like) == nullptr && !answers.contains(like)) continue;
      answers[query.results[i]] =
          result
              ? std::move(*result)
              : Array::filled(
                    DType::kF64,
                    c.given(like) != nullptr ? c.given(like)->value.shape : answers[like].shape, 0);
    }
  }
  return answers;
}

/// What honest arithmetic in a case may do to a result.
class Arithmetic {
 public:
  explicit Arithmetic(const Case& c) : statements_(static_cast<double>(c.statements.size())) {
    for (const DType dtype : types_of(c)) {
      roundoff_ = std::max(roundoff_, epsilon_of(dtype) / 2);
      smallest_ = std::max(smallest_, precision_of(dtype).smallest);
    }
    for (const auto* list : {&c.inputs, &c.seeds}) {
      for (const Input& input : *list) {
        elements_ = std::max(elements_, static_cast<double>(input.value.data.size()));
        largest_given_ = std::max(largest_given_, largest_magnitude(input.value.data));
      }
    }
    is_elementwise_ = std::ranges::all_of(
        c.statements, [](const Statement& call) { return call.op->is(kElementwise); });
  }

  /// `squares` has for each element the sum of its squared responses to the nudges.
  TensorBound bound(const Array& right, const std::vector<double>& squares) const {
    TensorBound bound = TensorBound::of(right, 0);
    if (!is_floating(right.dtype)) return bound;
    // No sum has more terms than the largest tensor has elements. 16-bit types sum in float32.
    const double terms =
        elements_ / (is_elementwise_ ? std::max(1.0, static_cast<double>(right.data.size())) : 1);
    const double share = kRoundings * roundoff_ * std::sqrt(statements_) +
                         2 * std::sqrt(terms) * std::min(roundoff_, epsilon_of(DType::kF32) / 2);
    for (size_t i = 0; i < squares.size(); ++i) {
      if (!std::isfinite(right.data[i])) continue;
      const double size = std::max(std::abs(right.data[i]), smallest_);
      bound.right[i].error = share * size + std::min<double>(smallest_, FLT_MIN) +
                             std::fmin(share * std::sqrt(squares[i] / kNudgedRuns),
                                       kMostExcused * std::max(size, largest_given_));
    }
    return bound;
  }

 private:
  double statements_;
  double roundoff_ = 0;
  double smallest_ = 0;
  double elements_ = 1;
  double largest_given_ = 0;
  bool is_elementwise_ = false;
};

}  // namespace

TensorBound TensorBound::of(const Array& array, double share) {
  TensorBound bound{array.shape};
  for (const double x : array.data) bound.right.push_back(ball(x, share * std::abs(x)));
  return bound;
}

void TensorBound::add(const TensorBound& other) {
  if (right.empty()) {
    *this = other;
  } else if (shape == other.shape) {
    for (size_t i = 0; i < right.size(); ++i)
      right[i] = {right[i].value + other.right[i].value, right[i].error + other.right[i].error};
  }
}

TensorBounds bounds_for(const Case& c, Engine& oracle) {
  TensorBounds bounds;
  const Case wide = widened(c);
  const std::map<ValueId, Array> plain = answers_of(wide, oracle, bounds.failure);
  std::map<ValueId, std::vector<double>> squares;
  for (const auto& [id, right] : plain) squares[id].resize(right.data.size());
  for (uint64_t run = 0; run < kNudgedRuns && !plain.empty(); ++run) {
    // A nudge may leave an op's domain, and then nothing is allowed for conditioning.
    std::string ignored;
    for (const auto& [id, moved] : answers_of(nudged(wide, run), oracle, ignored)) {
      const std::vector<double>& right = plain.at(id).data;
      for (size_t i = 0; i < std::min(right.size(), moved.data.size()); ++i) {
        const double response = (moved.data[i] - right[i]) / kNudge;
        if (std::isfinite(response)) squares[id][i] += response * response;
      }
    }
  }
  const Arithmetic arithmetic(c);
  for (const auto& [id, right] : plain) bounds.of[id] = arithmetic.bound(right, squares[id]);
  return bounds;
}

Gap gap_between(const std::optional<Array>& given, const TensorBound& bound) {
  if (given && given->shape != bound.shape) return {{INFINITY, 0}, {INFINITY, 0}};
  Gap gap;
  std::vector<double> values = given ? given->data : std::vector<double>(bound.right.size());
  std::vector<Ball> own = bound.right;
  std::vector<double> errors;
  for (size_t i = 0; i < own.size(); ++i) {
    const double right = own[i].value;
    const bool overflows =
        given && std::isinf(values[i]) && values[i] == round_to(given->dtype, right);
    gap.is_out_of_range |= values[i] != right && (std::isnan(right) || overflows);
    // An infinity that the engine lacks is an error, though it has no bound.
    if (!std::isfinite(right) || overflows) {
      values[i] = std::isinf(right) && values[i] != right ? INFINITY : 0;
      own[i] = 0;
    }
    errors.push_back(own[i].error);
  }
  if (const std::optional<size_t> at = worst_element(values, own, false))
    gap.suspect = deviation({values[*at]}, {own[*at]}, {own[*at]});
  const Neighbours neighbours(errors);
  for (Ball& right : own) right.error = neighbours.around(right.error).largest;
  gap.deviation = deviation(values, own, own);
  gap.deviation.is_wrong = false;  // Only the other oracles can say so.
  return gap;
}

Array noise_like(DType dtype, const Shape& shape, uint64_t seed) {
  Array array = Array::filled(dtype, shape, 0);
  uint64_t position = seed << 32;
  for (double& element : array.data) element = round_to(dtype, uniform_from(++position));
  return array;
}

}  // namespace gradfuzz
