#include "generators/values/values.h"

#include <algorithm>
#include <cmath>

#include "ops/ir/error.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

constexpr int64_t kMostDrawnElements = 20'000;

/// Three decimals read well, and are not exact in binary, so rounding has its usual part.
double thousandths(int64_t low, int64_t high, Dice& dice) {
  return static_cast<double>(dice.integer(low, high)) / 1000;
}

double ordinary(Domain domain, Dice& dice) {
  const double sign = dice.chance(0.5) ? 1 : -1;
  switch (domain) {
    case Domain::kPositive:
      return thousandths(100, 3000, dice);
    case Domain::kAboveMinusOne:
      return thousandths(-900, 3000, dice);
    case Domain::kAboveOne:
      return thousandths(1100, 4000, dice);
    case Domain::kUnit:
      return sign * thousandths(50, 900, dice);
    case Domain::kProbability:
      return thousandths(50, 950, dice);
    case Domain::kWhole:
      return static_cast<double>(dice.integer(0, 3));
    case Domain::kSign:
      return sign;
    default:
      return sign * thousandths(100, dice.chance(0.1) ? 7000 : 2200, dice);
  }
}

double special(Domain domain, const Plan& plan, Dice& dice) {
  if (domain == Domain::kLogits && dice.chance(0.3)) return -INFINITY;
  const double sign = dice.chance(0.5) ? 1 : -1;
  if (!plan.extreme_values || dice.chance(0.2))
    return sign * dice.one_of({0., 0., 0., 0., 0., 1., 1., 0.5, 2., 3.});
  return sign * dice.one_of({1e-6, 1e-8, 1e-16, 1e-30, 1 - 1e-6, 1 + 1e-6, 12., 21., 40., 100.,
                             750., 750., 1e4});
}

/// Makes the first matrix the identity, or makes its last row a multiple of its first.
void make_degenerate(Array& matrices, Dice& dice) {
  const int64_t n = matrices.shape.back();
  std::vector<double>& data = matrices.data;
  if (data.empty()) return;
  if (dice.chance(0.4)) {
    for (int64_t i = 0; i < n * n; ++i) data[i] = i % (n + 1) == 0 ? 1 : 0;
    return;
  }
  const double factor = dice.one_of({1.0, 2.0, -0.5});
  for (int64_t i = 0; i < n; ++i) data[(n - 1) * n + i] = factor * data[i];
}

}  // namespace

bool is_inside(Domain domain, double value) {
  if (!std::isfinite(value)) return domain == Domain::kLogits && value < 0;
  switch (domain) {
    case Domain::kNonZero:
      return value != 0;
    case Domain::kPositive:
      return value > 0;
    case Domain::kAboveMinusOne:
      return value > -1;
    case Domain::kAboveOne:
      return value > 1;
    case Domain::kUnit:
      return std::abs(value) < 1;
    case Domain::kProbability:
      return value > 0 && value < 1;
    case Domain::kWhole:
      return value >= 0 && value <= 4 && value == std::trunc(value);
    case Domain::kSign:
      return std::abs(value) == 1;
    default:
      return true;
  }
}

bool is_well_conditioned(Scalars numbers, const Precision& precision) {
  const double worst_share = precision.dtype == DType::kF64 ? 1e-9 : precision.vacuous / 6;
  return std::ranges::all_of(numbers, [&](const Scalar& x) {
    return x.number.is_finite() &&
           x.number.error <= worst_share * std::max(1.0, std::abs(x.value()));
  });
}

Array draw_values(const Shape& shape, Domain domain, const Plan& plan, Dice& dice) {
  // No statement could use so many, and drawing them first would cost as much as thousands of
  // cases.
  if (element_count(shape) > kMostDrawnElements) reject("too many elements");
  Array array = Array::filled(DType::kF64, shape, 0);
  const double specials = plan.special_values ? dice.one_of({0.0, 0.25, 0.5, 1.0}) : 0;
  const double ties = plan.special_values ? dice.one_of({0.0, 0.0, 0.0, 0.4, 1.0}) : 0;
  for (int64_t i = 0; i < std::ssize(array.data); ++i) {
    double& element = array.data[i];
    if (i > 0 && ties > 0 && dice.chance(ties)) {
      element = array.data[dice.integer(0, i - 1)];
      continue;
    }
    element = specials > 0 && dice.chance(specials) ? special(domain, plan, dice) : NAN;
    if (!is_inside(domain, element)) element = ordinary(domain, dice);
  }
  const bool is_square = shape.size() > 1 && shape.back() > 1 && shape.end()[-2] == shape.back();
  if (is_square && domain == Domain::kAny && plan.special_values && dice.chance(0.25))
    make_degenerate(array, dice);
  return array;
}

Array with_imaginary_parts(Array real, Domain domain, const Plan& plan, Dice& dice) {
  // Off the real line, most functions are smooth on both sides of their real domain.
  if (domain > Domain::kLogits && dice.chance(0.5))
    real = draw_values(real.shape, Domain::kAny, plan, dice);
  const Array imaginary = draw_values(real.shape, Domain::kAny, plan, dice);
  Array both = converted(std::move(real), DType::kC128);
  for (size_t i = 0; i < imaginary.data.size(); ++i) {
    double& real_part = both.data[2 * i];
    if (std::isinf(real_part)) real_part = 0;
    both.data[2 * i + 1] = imaginary.data[i];
  }
  return both;
}

Input draw_direction(const Shape& shape, DType dtype, const Plan& plan, Dice& dice) {
  Input direction{.value = Array::filled(dtype, shape, 1), .layout = Layout::kBroadcast};
  if (dice.chance(0.12)) return direction;
  const double zeros = plan.special_values ? dice.one_of({0.0, 0.0, 0.0, 0.4}) : 0;
  for (double& element : direction.value.data)
    element = dice.chance(zeros) ? 0 : round_to(dtype, ordinary(Domain::kAny, dice));
  direction.layout = draw_layout(shape, plan, dice);
  return direction;
}

Layout draw_layout(const Shape& shape, const Plan& plan, Dice& dice) {
  if (!plan.layouts || shape.empty() || dice.chance(0.5)) return Layout::kContiguous;
  return shape.size() > 1 && dice.chance(0.6) ? Layout::kTransposed : Layout::kStrided;
}

Shape draw_shape(const Want& want, const Plan& plan, Dice& dice) {
  const int64_t rank = dice.one_of({0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4});
  Shape shape(std::clamp(rank, want.min_rank, want.max_rank));
  int64_t count = 1;
  for (int64_t& size : shape) {
    size = dice.element(plan.sizes);
    if (count * size > plan.most_elements / 2) size = 1;
    count *= size;
  }
  if (shape.size() > 1) std::swap(shape.front(), shape[dice.integer(0, std::ssize(shape) - 1)]);
  if (plan.empty_axis && !want.non_empty && !shape.empty() && dice.chance(0.35)) {
    shape[dice.integer(0, std::ssize(shape) - 1)] = 0;
  }
  return shape;
}

}  // namespace gradfuzz
