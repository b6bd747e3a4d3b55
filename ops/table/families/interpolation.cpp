#include <algorithm>
#include <bit>
#include <numeric>

#include "ops/table/families/resampling.h"

namespace gradfuzz {
namespace {

/// Position `i` of `to` takes pixel (2i + shift) from / 2to, rounded down. This tells whether some
/// quotient is whole though the scale is not exact in binary, so that rounding picks the pixel.
bool rounding_decides(int64_t from, int64_t to, int64_t shift) {
  if (std::has_single_bit(static_cast<uint64_t>(to / std::gcd(from, to)))) return false;
  for (int64_t i = 1 - shift; i < to; ++i) {
    if ((2 * i + shift) * from % (2 * to) == 0) return true;
  }
  return false;
}

Tensor nearest(const Tensor& x, int64_t axis, int64_t to, int64_t shift) {
  const int64_t from = x.shape[axis];
  if (rounding_decides(from, to, shift)) ++Tape::current().hazards().jumps;
  Ints sources(to);
  for (int64_t i = 0; i < to; ++i) sources[i] = (2 * i + shift) * from / (2 * to);
  return picked(x, axis, sources);
}

struct Tap {
  int64_t pixel;
  Scalar weight;
};

Scalar ratio(int64_t a, int64_t b) {
  return Scalar(static_cast<double>(a)) / static_cast<double>(b);
}

/// What position `i` of `to` takes from `from` pixels. The weights carry the rounding of its place.
std::vector<Tap> taps_of(const Call& c, int64_t i, int64_t from, int64_t to) {
  const bool is_cubic = c.choice("mode") == "bicubic";
  const bool antialias = c.flag("antialias");
  const Scalar place = c.flag("align_corners") ? ratio(i * (from - 1), std::max<int64_t>(to - 1, 1))
                                               : ratio((2 * i + 1) * from, 2 * to) - 0.5;
  const Scalar width = antialias && from > to ? ratio(from, to) : 1.0;
  const auto reach = static_cast<int64_t>(width.value() * (is_cubic ? 2 : 1)) + 2;
  const auto center = static_cast<int64_t>(place.value());
  std::vector<Tap> taps;
  Scalar total = 0.0;
  for (int64_t pixel = center - reach; pixel <= center + reach; ++pixel) {
    const int64_t inside = std::clamp<int64_t>(pixel, 0, from - 1);
    if (antialias && inside != pixel) continue;
    const Scalar distance = (place - static_cast<double>(pixel)) / width;
    const Scalar weight = is_cubic ? cubic(distance, antialias ? -0.5 : -0.75) : tent(distance);
    if (weight.number.is_exact_zero()) continue;
    taps.push_back({inside, weight});
    total = total + weight;
  }
  if (antialias) {
    for (Tap& tap : taps) tap.weight = tap.weight / total;
  }
  return taps;
}

Tensor blended(const Call& c, const Tensor& x, int64_t axis, int64_t to) {
  const int64_t from = x.shape[axis];
  Shape shape = x.shape;
  shape[axis] = to;
  Tensor result(shape);
  const int64_t inner = element_count({shape.begin() + axis + 1, shape.end()});
  for (int64_t i = 0; i < to; ++i) {
    for (const Tap& tap : taps_of(c, i, from, to)) {
      for (int64_t lane = 0; lane < result.size() / to; ++lane) {
        Scalar& total = result.data[(lane / inner * to + i) * inner + lane % inner];
        total =
            total + tap.weight * x.data[(lane / inner * from + tap.pixel) * inner + lane % inner];
      }
    }
  }
  return result;
}

/// Up to this length, float32 tells any place that is not a whole pixel from one that is.
constexpr int64_t kShortAxis = 1024;

bool blends(const std::string& mode) { return mode == "linear" || mode == "bicubic"; }

/// A kernel computes a place along an axis in its own precision, so the place errs by a share of
/// the whole axis, as a sum of that many terms squared would. Where the nearest pixel is taken,
/// only a scale that is a power of two leaves that no say.
Tensor hollow_interpolation(const Call& c, const Shape& sizes) {
  for (size_t k = 0; k < sizes.size(); ++k) {
    const auto [shorter, longer] = std::minmax(c[0].shape[2 + k], sizes[k]);
    const bool is_exact =
        longer % shorter == 0 && std::has_single_bit(static_cast<uint64_t>(longer / shorter));
    if (!blends(c.choice("mode")) && !is_exact &&
        (longer > kShortAxis ||
         rounding_decides(c[0].shape[2 + k], sizes[k], c.choice("mode") == "nearest" ? 0 : 1)))
      reject("rounding may pick the nearest pixel; make one size a power of two times the other");
    if (!is_exact || c.flag("align_corners")) Hollow::current().note_lane(longer * longer);
  }
  return Tensor(batch_of(c[0].shape[0], c[0].shape[1], sizes));
}

Tensor interpolate(const Call& c) {
  expect_rank(c[0], "input", 3, 5);
  const int64_t axes = c[0].rank() - 2;
  channel_area(c[0], axes);
  const Shape sizes = per_axis(c, "size", axes, 1);
  const std::string& mode = c.choice("mode");
  const bool antialias = c.flag("antialias");
  if (axes != 2 && (antialias || mode == "bicubic")) reject("bicubic and antialias need 4 axes");
  if (!blends(mode) && (antialias || c.flag("align_corners"))) {
    reject("align_corners and antialias are only for linear and bicubic");
  }
  if (antialias && c.flag("align_corners")) reject("antialias does not go with align_corners");
  if (mode == "area") return adaptive_pool(c[0], sizes, mean);
  if (Hollow::is_on()) return hollow_interpolation(c, sizes);
  Tensor x = c[0];
  for (int64_t k = 0; k < axes; ++k) {
    x = blends(mode) ? blended(c, x, 2 + k, sizes[k])
                     : nearest(x, 2 + k, sizes[k], mode == "nearest" ? 0 : 1);
  }
  return x;
}

void draw_interpolation(Draw& d) {
  const std::string mode = d.one_of(
      {"nearest", "nearest-exact", "linear", "linear", "linear", "bicubic", "bicubic", "area"});
  const bool antialias = blends(mode) && d.chance(0.3);
  const Shape shape = draw_batch(d, antialias || mode == "bicubic" ? 2 : d.integer(1, 3), 32);
  Shape sizes = draw_sizes(d, shape);
  for (size_t k = 0; mode.starts_with("nearest") && k < sizes.size(); ++k) {
    while (rounding_decides(shape[2 + k], sizes[k], mode == "nearest" ? 0 : 1)) --sizes[k];
  }
  d.set("size", sizes);
  d.set("mode", mode);
  d.set("align_corners", blends(mode) && !antialias && d.chance(0.5));
  d.set("antialias", antialias);
}

/// The even function that is `f` from zero on.
Scalar even(X x, const Piece& f) {
  return join(x, 0, [&](X v) { return f(-v); }, f);
}

}  // namespace

Scalar tent(X distance) {
  return even(distance, [](X t) { return join(t, 1, [](X v) { return 1.0 - v; }, zero); });
}

Scalar cubic(X distance, double a) {
  const auto inner = [a](X v) { return ((a + 2) * v - (a + 3)) * v * v + 1.0; };
  const auto outer = [a](X v) { return (((v - 5.0) * v + 8.0) * v - 4.0) * a; };
  return even(distance,
              [&](X t) { return join(t, 1, inner, [&](X v) { return join(v, 2, outer, zero); }); });
}

Op interpolation() {
  return {.name = "interpolate",
          .attributes = {integers("size", {1}),
                         choice("mode", {"nearest", "nearest-exact", "linear", "bicubic", "area"}),
                         flag("align_corners"), flag("antialias")},
          .draw = draw_interpolation,
          .forward = interpolate};
}

}  // namespace gradfuzz
