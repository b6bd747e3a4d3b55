#include "harness/models/estimates.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "ops/precision.h"
#include "ops/types.h"

namespace gradfuzz {
namespace {

/// Small enough to cross almost no kink, and large enough to show in float64.
constexpr double kNudge = 0x1p-30;
/// Of the elements that respond at all. The rest may have crossed a kink.
constexpr double kResponsePercentile = 0.9;
constexpr double kRoundings = 16;
/// Bad conditioning excuses no error past this share of the largest number that went in.
constexpr double kMostExcused = 0.25;

/// SplitMix64's output function, scaled to lie between -1 and 1.
double scrambled(uint64_t bits) {
  bits *= 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-52 - 1;
}

/// Equal values move alike, so that ties stay ties.
void nudge(Input& input) {
  if (!is_real(input.value.dtype)) return;
  for (double& element : input.value.data) {
    const auto bits = std::bit_cast<uint64_t>(element);
    element *= 1 + kNudge * scrambled(bits ^ bits >> 32);
  }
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

double response_between(const Array& plain, const Array& nudged) {
  std::vector<double> moves;
  for (size_t i = 0; i < std::min(plain.data.size(), nudged.data.size()); ++i) {
    const double move = std::abs(nudged.data[i] - plain.data[i]);
    if (move > 0 && std::isfinite(move)) moves.push_back(move);
  }
  if (moves.empty()) return 0;
  const auto high =
      moves.begin() + static_cast<int64_t>(kResponsePercentile * static_cast<double>(moves.size()));
  std::nth_element(moves.begin(), high, moves.end());
  return *high / kNudge;
}

double unit_roundoff(DType dtype) {
  if (dtype == DType::kF64) return DBL_EPSILON / 2;
  return dtype == DType::kF32 ? FLT_EPSILON / 2 : precision_of(dtype).step;
}

/// What honest arithmetic in a case may do to a result.
class Leeway {
 public:
  explicit Leeway(const Case& c) : statements_(static_cast<double>(c.statements.size())) {
    for (const DType dtype : types_of(c)) {
      roundoff_ = std::max(roundoff_, unit_roundoff(dtype));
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

  double bound(const Array& right, double response) const {
    if (!is_real(right.dtype)) return 0;
    // No sum has more terms than the largest tensor has elements. 16-bit types sum in float32.
    const double terms =
        elements_ / (is_elementwise_ ? std::max(1.0, static_cast<double>(right.data.size())) : 1);
    const double share = kRoundings * roundoff_ * std::sqrt(statements_) +
                         2 * std::sqrt(terms) * std::min(roundoff_, unit_roundoff(DType::kF32));
    const double scale = std::max(largest_magnitude(right.data), smallest_);
    return share * scale +
           std::min(share * response, kMostExcused * std::max(scale, largest_given_));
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

void TensorEstimate::add(const TensorEstimate& other) {
  bound += other.bound;
  if (right.data.empty()) {
    right = other.right;
  } else if (right.shape == other.right.shape) {
    std::ranges::transform(right.data, other.right.data, right.data.begin(), std::plus());
  }
}

Estimates estimates_for(const Case& c, Engine& oracle) {
  Estimates estimates;
  Case wide = widened(c);
  std::map<ValueId, Array> plain = answers_of(wide, oracle, estimates.failure);
  if (!estimates.failure.empty()) return estimates;
  std::ranges::for_each(wide.inputs, nudge);
  std::ranges::for_each(wide.seeds, nudge);
  // A nudge may leave an op's domain, and then nothing is allowed for conditioning.
  std::string ignored;
  std::map<ValueId, Array> nudged = answers_of(wide, oracle, ignored);
  const Leeway allowance(c);
  for (auto& [id, right] : plain) {
    const double bound = allowance.bound(right, response_between(right, nudged[id]));
    estimates.of[id] = {std::move(right), bound};
  }
  return estimates;
}

Gap gap_between(const std::optional<Array>& given, const TensorEstimate& estimate) {
  Gap gap{.bound = estimate.bound};
  if (given && given->shape != estimate.right.shape) return {INFINITY, estimate.bound};
  for (size_t i = 0; i < estimate.right.data.size(); ++i) {
    const double right = estimate.right.data[i];
    const double own = given ? given->data[i] : 0;
    if (own == right) continue;
    if (std::isnan(right) || (given && std::isinf(own) && own == round_to(given->dtype, right))) {
      gap.is_out_of_range = true;
    } else {
      gap.error = std::isnan(own) ? INFINITY : std::max(gap.error, std::abs(own - right));
    }
  }
  return gap;
}

double largest_magnitude(const std::vector<double>& numbers) {
  double largest = 0;
  for (const double number : numbers)
    largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  return largest;
}

Array noise_like(DType dtype, const Shape& shape, uint64_t seed) {
  Array array = Array::filled(dtype, shape, 0);
  uint64_t position = seed << 32;
  for (double& element : array.data) element = round_to(dtype, scrambled(++position));
  return array;
}

}  // namespace gradfuzz
