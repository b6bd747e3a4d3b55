#include <algorithm>

#include "ops/table/families/resampling.h"

namespace gradfuzz {
namespace {

struct Share {
  int64_t offset;
  Scalar weight;
};

using Shares = std::vector<Share>;

/// A coordinate from -1 to 1, in pixels.
Scalar place_of(const Scalar& coordinate, int64_t size, bool align_corners) {
  const auto length = static_cast<double>(size);
  if (!align_corners) return ((coordinate + 1.0) * length - 1.0) * 0.5;
  // On one aligned pixel the place does not move, so it has no kink.
  if (size == 1 && std::isfinite(coordinate.value())) return 0.0;
  return (coordinate + 1.0) * ((length - 1) / 2);
}

/// The pixels that a coordinate takes from along one axis, where the padding extends the image.
Shares shares_of(const Call& c, const Scalar& coordinate, int64_t size) {
  const bool aligned = c.flag("align_corners");
  const std::string& mode = c.choice("mode");
  const std::string& padding = c.choice("padding_mode");
  const Scalar place = place_of(coordinate, size, aligned);
  // Past this, an engine's pixel index may overflow.
  if (!(std::abs(place.value()) < 0x1p30)) {
    ++Tape::current().hazards().singularities;
    return {{0, NAN}};
  }
  int64_t center = std::llround(place.value());
  // The weight of the closest pixel reports how far away the image begins.
  if (padding == "zeros") center = std::clamp<int64_t>(center, 0, size - 1);
  const auto weight_at = [&](double pixel) -> Scalar {
    if (mode == "bilinear") return tent(place - pixel);
    if (mode == "bicubic") return cubic(place - pixel, -0.75);
    return compare(place, pixel - 0.5) >= 0 && compare(place, pixel + 0.5) < 0 ? 1.0 : 0.0;
  };
  const int64_t reach = mode == "bicubic" ? 2 : 1;
  Shares shares;
  for (int64_t pixel = center - reach; pixel <= center + reach; ++pixel) {
    const int64_t source = padding == "reflection" ? mirrored(pixel, size, aligned)
                                                   : std::clamp<int64_t>(pixel, 0, size - 1);
    if (padding == "zeros" && source != pixel) continue;
    const Scalar weight = weight_at(static_cast<double>(pixel));
    if (!weight.number.is_exact_zero()) shares.push_back({source, weight});
  }
  return shares;
}

/// The elements of a channel that a point takes from. Its first coordinate is for the last axis.
Shares shares_at(const Call& c, Scalars point, const Shape& sizes) {
  Shares shares{{0, 1.0}};
  for (size_t k = 0; k < sizes.size(); ++k) {
    Shares next;
    for (const Share& along : shares_of(c, point[sizes.size() - 1 - k], sizes[k])) {
      for (const Share& so_far : shares) {
        next.push_back({so_far.offset * sizes[k] + along.offset, so_far.weight * along.weight});
      }
    }
    shares = std::move(next);
  }
  return shares;
}

Tensor grid_sample(const Call& c) {
  const Tensor& input = c[0];
  const Tensor& grid = c[1];
  expect_rank(input, "input", 4, c.choice("mode") == "bicubic" ? 4 : 5);
  const int64_t axes = input.rank() - 2;
  const int64_t area = channel_area(input, axes);
  expect_rank(grid, "grid", input.rank(), input.rank());
  const Shape sizes(grid.shape.begin() + 1, grid.shape.end() - 1);
  const int64_t points = element_count(sizes);
  if (grid.shape[0] != input.shape[0] || grid.shape.back() != axes || points == 0) {
    reject("grid {} does not fit input {}", to_text(grid.shape), to_text(input.shape));
  }
  const int64_t channels = input.shape[1];
  Tensor result(batch_of(input.shape[0], channels, sizes));
  if (Hollow::is_on()) return result;
  for (int64_t at = 0; at < input.shape[0] * points; ++at) {
    const Scalars point = Scalars(grid.data).subspan(at * axes, axes);
    for (const Share& share : shares_at(c, point, spatial(input.shape))) {
      for (int64_t k = 0; k < channels; ++k) {
        const int64_t channel = at / points * channels + k;
        Scalar& total = result.data[channel * points + at % points];
        total = total + share.weight * input.data[channel * area + share.offset];
      }
    }
  }
  return result;
}

void draw_grid_sample(Draw& d) {
  const std::string mode = d.one_of({"bilinear", "bilinear", "nearest", "bicubic"});
  const int64_t axes = mode == "bicubic" || d.chance(0.6) ? 2 : 3;
  Shape grid{draw_batch(d, axes, 36)[0]};
  for (int64_t k = 0; k < axes; ++k) grid.push_back(1);
  for (const int64_t k : d.repeating(d.integer(0, grid[0] > 2 ? 1 : 4), axes)) ++grid[1 + k];
  grid.push_back(axes);
  d.shaped_operand(grid, d.chance(0.4) ? Domain::kUnit : Domain::kAny);
  d.set("mode", mode);
  d.set("padding_mode", std::string(d.one_of({"zeros", "border", "reflection"})));
  d.set("align_corners", d.chance(0.5));
}

/// Of a pixel's center.
Scalar coordinate_of(int64_t pixel, int64_t size, bool align_corners, const Scalar& noise) {
  if (size == 1) return 0.0;
  const Scalar from_center = static_cast<double>(2 * pixel + 1 - size);
  return from_center / static_cast<double>(align_corners ? size - 1 : size) + noise;
}

Tensor transformed_grid(const Call& c, const Scalar& noise) {
  const int64_t axes = std::ssize(c.integers("size")) == 5 ? 3 : 2;
  const Shape image = per_axis(c, "size", axes + 2, 1);
  expect_shape(c[0], "theta", {image[0], axes, axes + 1});
  const Shape sizes = spatial(image);
  Shape shape = sizes;
  shape.insert(shape.begin(), image[0]);
  shape.push_back(axes);
  Tensor result(shape);
  for (int64_t at = 0; at < std::ssize(result.data); ++at) {
    const Shape index = unravel(at, shape);
    const int64_t row = (index[0] * axes + index.back()) * (axes + 1);
    Scalar total = c[0].data[row + axes];
    for (int64_t k = 0; k < axes; ++k) {
      total = total + c[0].data[row + axes - 1 - k] *
                          coordinate_of(index[1 + k], sizes[k], c.flag("align_corners"), noise);
    }
    result.data[at] = total;
  }
  return result;
}

void draw_affine_grid(Draw& d) {
  const int64_t axes = d.integer(2, 3);
  Shape image = draw_batch_shape(d, axes, kDrawnElements / axes);
  image[0] = std::max<int64_t>(image[0], 1);
  d.shaped_operand({image[0], axes, axes + 1}, Domain::kAny);
  d.set("size", image);
  d.set("align_corners", d.chance(0.5));
}

}  // namespace

Op grid_sampling() {
  return {.name = "grid_sample",
          .operands = {{"input"}, {"grid"}},
          .attributes = {choice("mode", {"bilinear", "nearest", "bicubic"}),
                         choice("padding_mode", {"zeros", "border", "reflection"}),
                         flag("align_corners")},
          .draw = draw_grid_sample,
          .forward = grid_sample};
}

Op affine_grid() {
  return {.name = "affine_grid",
          .operands = {{"theta"}},
          .attributes = {integers("size", {1, 1, 1, 1}), flag("align_corners")},
          .draw = draw_affine_grid,
          .forward = [](const Call& c) { return transformed_grid(c, 0.0); },
          // The usual formula steps to a coordinate from -1 or 1, and so has their rounding.
          .allowance = {.formula = [](const Call& c) { return transformed_grid(c, noise_of(1)); }}};
}

}  // namespace gradfuzz
