#include "oracles/function/precision.h"

namespace gradfuzz::black_box {

double weighted_size(const Site& site) { return norm(site.u[site.focus] * site.y[site.focus]); }

DType MeasuredPrecision::dtype() {
  if (!dtype_) {
    const bool is_coarser =
        map_.dtype() == DType::kF64 && (is_staircase(0x1p-12, 0x1p-32, 0x1p-26) ||
                                        gradient_rounds(site_.x.all(), 0x1p-36, 0x1p-48));
    dtype_ = is_coarser ? DType::kF32 : map_.dtype();
  }
  return *dtype_;
}

bool MeasuredPrecision::has_16_bit_gradient(Span span) {
  return gradient_rounds(span, 0x1p-14, 0x1p-18);
}

bool MeasuredPrecision::has_16_bit_values() { return is_staircase(0x1p-5, 0x1p-15, 0x1p-10); }

/// On a staircase, a short step does not make its share of a long one's change. Both go the same
/// way, so that a kink at the point does not look like that.
bool MeasuredPrecision::is_staircase(double long_step, double short_step, double noise) {
  const Vector steps = random_.steps(site_.x, 0);
  const std::optional<Vector> far = map_.values(add(site_.x, steps, long_step));
  const std::optional<Vector> near = map_.values(add(site_.x, steps, short_step));
  if (!far || !near) return false;
  const Vector change = weigh(*far - site_.y, site_.u);
  const Vector miss = abs(add(change, weigh(*near - site_.y, site_.u), -long_step / short_step));
  const Vector limit = add(abs(change) * 0.25, abs(site_.y), noise);
  return 4 * sum(greater(miss, limit)) > sum(is_nonzero(change));
}

/// A gradient is linear in its cotangent, so scaling that shows nothing but its rounding. What
/// scaling by two shows as well is no rounding, but a fault.
bool MeasuredPrecision::gradient_rounds(Span span, double share, double share_of_terms) {
  if (!rounding_) {
    const auto change = [&](double factor) {
      const std::optional<Vector> g = map_.gradient(site_.x, site_.u * factor);
      return g ? abs(*g / factor - site_.g) : filled_like(site_.g, 0);
    };
    const Vector found = change(1.123'456'789'012);
    rounding_ = where(greater(found, change(2)), found, 0.0);
  }
  // A gradient that cancels to nothing is all rounding, in any type.
  const double terms = weighted_size(site_) + map_.hidden_size(site_.x);
  return norm((*rounding_)[span]) > share * norm(site_.g[span]) + share_of_terms * terms;
}

}  // namespace gradfuzz::black_box
