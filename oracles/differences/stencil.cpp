#include "oracles/differences/stencil.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "ops/scalar/functions.h"
#include "ops/scalar/tensor.h"
#include "oracles/differences/richardson.h"

namespace gradfuzz::sampled {
namespace {

/// Each level halves the step, and adds two orders to the extrapolation.
constexpr size_t kLevels = 5;
constexpr double kFinest = 1.0 / (1 << (kLevels - 1));
/// The first step of each try, as a share of an element's scale. They are no powers of two, at
/// which a positional encoding or a quantizer would look flat.
constexpr std::array kSteps = {std::numbers::sqrt3 / 20, std::numbers::sqrt3 / 320,
                               std::numbers::sqrt3 / 5120};
/// A misfit is one draw of the op's own rounding, or a part of a truncation error.
constexpr double kSafety = 8;
/// A misfit up to this many times the usual rounding is not worth another try.
constexpr double kContent = 16;
/// Past this error in a curvature, as a share of the result's terms, the op counts as not smooth.
constexpr double kRoughest = 1e-3;

/// The terms that an op hides are at most this many times its results at ordinary operands.
constexpr double kHiddenPerShown = 1000;
/// An op that is smooth over a stencil turns on at least this share of its scale.
constexpr double kSharpestTurn = 0.125;
/// In a narrow type, an operand must be this many of its errors inside what was seen to be smooth.
constexpr double kErrorsInReach = 2;

/// A weight for each coordinate. That is an operand of an elementwise op, else a single element.
using Direction = std::vector<double>;

/// The coordinates; each pair in the order of the curvatures; and two that move all at once, as
/// some kinks, such as that of a median among ties, lie along no axis and no diagonal.
std::vector<Direction> directions_in(size_t count) {
  std::vector<Direction> directions;
  for (size_t i = 0; i < count; ++i) directions.emplace_back(count)[i] = 1;
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < i; ++j) {
      Direction& pair = directions.emplace_back(count);
      pair[i] = pair[j] = 1;
    }
  }
  if (count == 1) return directions;
  for (const double sign : {1, -1}) {
    Direction& all = directions.emplace_back(count);
    for (size_t i = 0; i < count; ++i) {
      const double size = 0.5 + std::fmod(static_cast<double>(i) * std::numbers::phi, 1) / 2;
      all[i] = i % 2 == 0 ? size : sign * size;
    }
  }
  return directions;
}

/// The derivatives of one element of the result, per first step, before any error is put on them.
struct Fit {
  std::vector<double> slopes;
  std::vector<double> curvatures;
  /// The greatest change in a sample that it would take to explain what does not add up.
  double misfit = 0;
  double largest = 0;

  void note(double slope_error, double curvature_error) {
    const double change = kFinest * (slope_error + kFinest * curvature_error);
    misfit = std::isfinite(change) ? std::max(misfit, change) : INFINITY;
  }

  /// Notes how far the derivatives along a direction are from what the others predict.
  void predict(const Direction& direction, double slope, double curvature) {
    double length = 0;
    auto coefficient = curvatures.begin();
    for (size_t i = 0; i < direction.size(); ++i) {
      length += std::abs(direction[i]);
      slope -= slopes[i] * direction[i];
      for (size_t j = 0; j <= i; ++j) curvature -= *coefficient++ * direction[i] * direction[j];
    }
    note(std::abs(slope) / length, std::abs(curvature) / (length * length));
  }
};

class Stencil {
 public:
  Stencil(const SampledOp& op, const std::vector<Array>& operands)
      : center_(flattened(operands)), unit_(op.unit) {
    for (size_t k = 0; k < operands.size(); ++k) {
      for (const double value : operands[k].data) {
        coordinates_.push_back(op.elementwise ? k : coordinates_.size());
        scales_.push_back(std::min(std::max(1.0, std::abs(value)), op.clearance(k, value)));
      }
    }
    directions_ = directions_in(coordinates_.back() + 1);
  }

  const std::vector<double>& scales() const { return scales_; }

  /// The center, and then for each direction and level a point on either side.
  std::vector<double> points(double step) const {
    std::vector<double> all = center_;
    for (const Direction& direction : directions_) {
      for (size_t point = 0; point < 2 * kLevels; ++point) {
        const double along =
            std::ldexp(point % 2 == 0 ? step : -step, -static_cast<int>(point / 2));
        for (size_t e = 0; e < center_.size(); ++e) {
          const double move = along * direction[coordinates_[e]] * scales_[e];
          all.push_back(move == 0 ? center_[e] : center_[e] + move);
        }
      }
    }
    return all;
  }

  struct Try {
    Quadratic quadratic;
    double step = 0;
    double roughness = INFINITY;
    bool is_final = false;
  };

  Try model(const Samples& samples, size_t result, std::vector<size_t> elements,
            double step) const {
    const Fit fit = fitted(samples, result);
    // An op may hold terms that its result does not show, as a saturated one does. Where the result
    // stands still, nothing says how large they are.
    const bool moves = std::ranges::any_of(fit.slopes, [](double slope) { return slope != 0; });
    const double hidden = moves ? unit_ : 1;
    double terms = hidden + fit.largest;
    for (size_t i = 0; i < elements.size(); ++i)
      terms += std::abs(fit.slopes[i] * center_[elements[i]]) / (step * scales_[elements[i]]);
    const double rounding = step_error() * terms;
    const double noise = rounding + kSafety * fit.misfit;
    const double slope_error = 2 * noise / kFinest;
    const double curvature_error = 8 * noise / (kFinest * kFinest);

    Try made{.step = step, .roughness = curvature_error / (step * step * terms)};
    Quadratic& quadratic = made.quadratic;
    auto curvature = fit.curvatures.begin();
    for (size_t i = 0; i < elements.size(); ++i) {
      const double unit = step * scales_[elements[i]];
      // The op's own derivative rounds too, however long the steps are.
      const double floor = step_error() * hidden * std::max(1.0, std::abs(center_[elements[i]]));
      quadratic.slopes.emplace_back(fit.slopes[i] / unit, slope_error / unit + floor);
      for (size_t j = 0; j <= i; ++j) {
        const double area = unit * step * scales_[elements[j]];
        quadratic.curvatures.emplace_back(*curvature++ / area, curvature_error / area + floor);
      }
    }
    quadratic.is_smooth =
        made.roughness <= kRoughest && std::ranges::all_of(quadratic.curvatures, &Ball::is_finite);
    const double value = samples.values[result];
    quadratic.value = quadratic.is_smooth ? Ball(value, noise)
                                          : ball(value, step_error() * (1 + std::abs(value)));
    quadratic.elements = std::move(elements);
    made.is_final = !std::isfinite(value) || (quadratic.is_smooth && noise <= kContent * rounding);
    return made;
  }

 private:
  Fit fitted(const Samples& samples, size_t result) const {
    const size_t stride = samples.stride();
    const double center = samples.values[result];
    Fit fit;
    std::vector<double> slopes;
    std::vector<double> halves;
    size_t at = result;
    for (size_t d = 0; d < directions_.size(); ++d) {
      std::array<double, kLevels> odd{};
      std::array<double, kLevels> even{};
      for (size_t level = 0; level < kLevels; ++level, at += 2 * stride) {
        const double ahead = samples.values[at + stride];
        const double behind = samples.values[at + 2 * stride];
        const double step = std::ldexp(1.0, -static_cast<int>(level));
        odd.at(level) = (ahead - behind) / (2 * step);
        even.at(level) = ((ahead - center) + (behind - center)) / (2 * step * step);
        fit.largest = std::max({fit.largest, std::abs(ahead), std::abs(behind)});
      }
      const Extrapolation slope = extrapolate(odd);
      const Extrapolation half = extrapolate(even);
      fit.note(slope.spread, half.spread);
      slopes.push_back(slope.limit);
      halves.push_back(half.limit);
    }

    const size_t count = directions_[0].size();
    size_t pair = count;
    for (size_t i = 0; i < count; ++i) {
      fit.slopes.push_back(slopes[i]);
      for (size_t j = 0; j < i; ++j)
        fit.curvatures.push_back(halves[pair++] - halves[i] - halves[j]);
      fit.curvatures.push_back(halves[i]);
    }
    for (size_t d = pair; d < directions_.size(); ++d)
      fit.predict(directions_[d], slopes[d], halves[d]);
    return fit;
  }

  std::vector<double> center_;
  double unit_;
  std::vector<double> scales_;
  std::vector<size_t> coordinates_;
  std::vector<Direction> directions_;
};

/// `moves` are all zero here, so this has the sampled value and derivatives. A term whose
/// coefficient is zero stays in, as it carries the bound.
Scalar recorded(const Quadratic& quadratic, const std::vector<Scalar>& moves) {
  Hazards& hazards = Tape::current().hazards();
  Scalar total(quadratic.value);
  if (!quadratic.is_smooth) {
    ++(quadratic.value.is_finite() ? hazards.jumps : hazards.singularities);
    return total;
  }
  auto curvature = quadratic.curvatures.begin();
  for (size_t i = 0; i < quadratic.elements.size(); ++i) {
    Scalar slope(quadratic.slopes[i]);
    for (size_t j = 0; j <= i; ++j, ++curvature) {
      hazards.largest = std::max(hazards.largest, std::abs(curvature->value));
      slope = slope + Scalar(*curvature) * moves[quadratic.elements[j]];
    }
    total = total + slope * moves[quadratic.elements[i]];
  }
  return total;
}

/// The same, with errors for the rounding inside a kernel of a narrow type, whose steps are
/// unknown. A slope is taken to be made of terms as large as the value's, over the length on which
/// the op turns. That shows in the ratio of curvature to slope, even where the terms cancel or
/// saturate.
Quadratic coarsened(Quadratic quadratic, const Expansion& expansion,
                    const std::vector<Ball>& operands, const std::vector<bool>& has_effect) {
  const size_t count = quadratic.elements.size();
  double largest = 2;
  double squares = quadratic.value.value * quadratic.value.value;
  double drift = 0;
  std::vector<double> turns(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t e = quadratic.elements[i];
    const Ball slope = quadratic.slopes[i];
    const Ball curvature = quadratic.curvatures[i * (i + 3) / 2];
    const double least = kSteps[0] / (quadratic.smooth_step * std::min(1.0, expansion.scales[e]));
    const double bend = std::max(0.0, std::abs(curvature.value) - curvature.error);
    turns[i] =
        std::clamp(bend / (std::abs(slope.value) + slope.error), least, least / kSharpestTurn);
    largest = std::max(largest, std::abs(operands[e].value));
    squares += std::pow(slope.value * operands[e].value, 2);
    drift = std::max(drift, turns[i] * operands[e].error);
  }
  // A saturated result shows no product of two operands, such as a logit.
  const double terms = std::hypot(std::sqrt(squares), expansion.unit * largest * largest / 4);
  quadratic.value.error += step_error() * terms;
  auto curvature = quadratic.curvatures.begin();
  for (size_t i = 0; i < count; ++i) {
    quadratic.slopes[i].error += step_error() * terms * turns[i];
    // Nothing shows the terms that cancel there, as 1 / sqrt(eps) does in a norm of one element.
    if (!has_effect[quadratic.elements[i]])
      quadratic.slopes[i].error += kHiddenPerShown * precision_of(DType::kF32).step * terms;
    // The operands' own errors move a curvature by a third derivative, which is not sampled.
    for (size_t j = 0; j <= i; ++j, ++curvature) {
      curvature->error +=
          (step_error() + drift) * (terms * turns[i] * turns[j] + std::abs(curvature->value));
    }
  }
  return quadratic;
}

size_t elements_in(const std::vector<Shape>& shapes) {
  size_t count = 0;
  for (const Shape& shape : shapes) count += element_count(shape);
  return count;
}

std::vector<std::vector<size_t>> every_source(const std::vector<Array>& operands,
                                              const std::vector<Shape>& results) {
  std::vector<size_t> all(flattened(operands).size());
  std::iota(all.begin(), all.end(), 0);
  return {elements_in(results), all};
}

Results filled(const std::vector<Shape>& shapes, const std::function<Scalar(size_t)>& element) {
  Results results;
  size_t next = 0;
  for (const Shape& shape : shapes) {
    for (Scalar& y : results.tensors.emplace_back(shape).data) y = element(next++);
  }
  return results;
}

/// Only the operands and results are steps of the narrow type. The polynomial between them is no
/// formula of the op's, so it is recorded in float64.
Results on_narrow_tape(const Expansion& expansion, const std::vector<Scalar>& operands) {
  std::vector<Ball> numbers;
  std::vector<Scalar> moves;
  for (const Scalar& x : operands) {
    const Scalar moved = x * 1.0;
    numbers.push_back(moved.number);
    const Rounding exact(DType::kF64);
    moves.push_back(moved - x.value());
  }
  std::vector<bool> has_effect(operands.size());
  for (const Quadratic& result : expansion.results) {
    for (size_t i = 0; i < result.elements.size(); ++i) {
      if (std::abs(result.slopes[i].value) > result.slopes[i].error)
        has_effect[result.elements[i]] = true;
    }
  }
  return filled(expansion.shapes, [&](size_t i) {
    const Quadratic& sampled = expansion.results[i];
    if (!sampled.is_smooth) return recorded(sampled, moves);
    const auto may_leave = [&](size_t e) {
      return !(kErrorsInReach * numbers[e].error < sampled.smooth_step * expansion.scales[e] / 2);
    };
    if (std::ranges::any_of(sampled.elements, may_leave)) ++Tape::current().hazards().jumps;
    const Quadratic quadratic = coarsened(sampled, expansion, numbers, has_effect);
    const DType dtype = Rounding::current().dtype;
    const Rounding exact(DType::kF64);
    return stored_as(dtype, recorded(quadratic, moves));
  });
}

}  // namespace

size_t Samples::stride() const { return elements_in(shapes); }

double unit_for(const std::vector<double>& ordinary_results) {
  const double largest = largest_magnitude(ordinary_results);
  return largest > 0 ? std::min(1.0, kHiddenPerShown * largest) : 1;
}

bool differ(double a, double b) {
  return std::abs(a - b) > step_error() * (1 + std::abs(a) + std::abs(b));
}

std::vector<std::vector<size_t>> sources_of(const std::vector<Array>& operands,
                                            const std::vector<Shape>& results) {
  std::vector<std::vector<size_t>> sources(elements_in(results));
  double next = 0;
  for (const Array& operand : operands) {
    Tensor numbers(operand.shape);
    for (Scalar& number : numbers.data) number = next++;
    auto source = sources.begin();
    for (const Shape& result : results) {
      for (const Scalar& number : broadcast_to(numbers, result).data)
        (source++)->push_back(static_cast<size_t>(number.value()));
    }
  }
  return sources;
}

Expansion expand(const SampledOp& op, const std::vector<Array>& operands,
                 const Evaluate& evaluate) {
  const Rounding of_samples(DType::kF64);
  const Stencil stencil(op, operands);
  Expansion expansion{.reach = std::vector<double>(stencil.scales().size(), INFINITY),
                      .scales = stencil.scales(),
                      .unit = op.unit};
  std::vector<Stencil::Try> best;
  for (const double step : kSteps) {
    const Samples samples = evaluate(stencil.points(step));
    if (!best.empty() && samples.shapes != expansion.shapes) break;
    expansion.shapes = samples.shapes;
    auto sources = (op.elementwise ? sources_of : every_source)(operands, samples.shapes);
    best.resize(sources.size());
    for (size_t i = 0; i < best.size(); ++i) {
      if (best[i].is_final) continue;
      Stencil::Try next = stencil.model(samples, i, std::move(sources[i]), step);
      next.quadratic.smooth_step =
          best[i].quadratic.is_smooth ? best[i].quadratic.smooth_step : step;
      if (!best[i].quadratic.is_smooth || next.roughness < best[i].roughness)
        best[i] = std::move(next);
    }
    if (std::ranges::all_of(best, &Stencil::Try::is_final)) break;
  }
  for (Stencil::Try& chosen : best) {
    for (const size_t e : chosen.quadratic.elements)
      expansion.reach[e] = std::min(expansion.reach[e], chosen.step * expansion.scales[e] / 2);
    expansion.results.push_back(std::move(chosen.quadratic));
  }
  return expansion;
}

Results on_tape(const Expansion& expansion, std::span<const Tensor* const> operands) {
  std::vector<Scalar> moves;
  for (const Tensor* operand : operands)
    moves.insert(moves.end(), operand->data.begin(), operand->data.end());
  if (Rounding::current().dtype != DType::kF64) return on_narrow_tape(expansion, moves);
  for (Scalar& x : moves) x = x - x.value();
  // These margins keep a stencil over the whole program inside the one that was sampled.
  for (size_t e = 0; e < moves.size(); ++e) {
    compare(moves[e], expansion.reach[e]);
    compare(moves[e], -expansion.reach[e]);
  }
  return filled(expansion.shapes, [&](size_t i) { return recorded(expansion.results[i], moves); });
}

Results as_constants(const Samples& samples) {
  return filled(samples.shapes, [&](size_t i) { return Scalar(rounded(samples.values[i])); });
}

}  // namespace gradfuzz::sampled
