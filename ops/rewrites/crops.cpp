#include "ops/rewrites/crops.h"

#include <algorithm>
#include <map>
#include <set>

#include <numeric>
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

struct Axis {
  size_t input;
  size_t axis;
};

/// Keeps `length` elements from `start` on. An empty axis is filled instead.
void crop(Array& array, size_t axis, int64_t start, int64_t length) {
  Shape shape = array.shape;
  Shape corner(shape.size());
  shape[axis] = length;
  corner[axis] = start;
  if (!array.data.empty()) {
    array = window_of(array, corner, shape);
    return;
  }
  array.shape = shape;
  while (std::ssize(array.data) < array.number_count())
    array.data.push_back(round_to(array.dtype, ordinary_value(array.data.size())));
}

enum class Follow : uint8_t { kNothing, kLists, kCountsToo };

/// Sizes also stand in attributes and bound indices, which have to follow.
void follow_size(Case& c, int64_t from, int64_t to, Follow follow) {
  for_each_statement(c.statements, [&](Statement& statement) {
    for (Attribute& attribute : statement.attributes) {
      if (auto* list = std::get_if<Ints>(&attribute)) std::ranges::replace(*list, from, to);
      if (follow == Follow::kCountsToo && attribute == Attribute(from)) attribute = to;
    }
  });
  for (Input& input : c.inputs) {
    if (input.value.dtype != DType::kI64) continue;
    for (double& index : input.value.data) index = std::min(index, static_cast<double>(to - 1));
  }
}

bool shrink_axes(const std::vector<Axis>& axes, int64_t size, const Offer& offer) {
  std::set<std::pair<int64_t, int64_t>> spans{{1, 0}};
  if (size > 1)
    spans = {{1, 0},        {1, size - 1}, {size / 2, 0}, {size - size / 2, size / 2},
             {size - 1, 0}, {size - 1, 1}};
  if (size > 8) spans.insert({size - size / 8, 0});
  for (const auto& span : spans) {
    for (const Follow follow : {Follow::kNothing, Follow::kLists, Follow::kCountsToo}) {
      const auto edit = [&](Case& c) {
        for (const Axis& at : axes)
          crop(c.inputs[at.input].value, at.axis, span.second, span.first);
        if (follow != Follow::kNothing) follow_size(c, size, span.first, follow);
      };
      if (offer(edit)) return true;
    }
  }
  return false;
}

void drop_axis(Input& input, int64_t axis) {
  input.value.shape.erase(input.value.shape.begin() + axis);
  std::erase(input.order, axis);
  for (int64_t& other : input.order) other -= other > axis ? 1 : 0;
}

bool drop_unit_axes(const Case& current, const Offer& offer) {
  const auto squeeze = [](Case& c, size_t least_rank, bool front) {
    for (Input& input : c.inputs) {
      Shape& shape = input.value.shape;
      if (shape.size() >= least_rank && (front ? shape.front() : shape.back()) == 1)
        drop_axis(input, front ? 0 : std::ssize(shape) - 1);
    }
  };
  for (const size_t least_rank : {1, 2}) {
    for (const bool front : {true, false}) {
      if (offer([&](Case& c) { squeeze(c, least_rank, front); })) return true;
    }
  }
  for (size_t i = 0; i < current.inputs.size(); ++i) {
    const Shape& shape = current.inputs[i].value.shape;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const auto edit = [&](Case& c) { drop_axis(c.inputs[i], axis); };
      if (shape[axis] == 1 && offer(edit)) return true;
    }
  }
  return false;
}

}  // namespace

Array window_of(const Array& array, const Shape& corner, const Shape& shape) {
  const Shape strides = row_major_strides(array.shape);
  const int64_t start =
      std::inner_product(corner.begin(), corner.end(), strides.begin(), int64_t{0});
  Array window{array.dtype, shape};
  const int64_t parts = parts_of(array.dtype);
  for_each_offset(shape, strides, start, [&](int64_t at) {
    for (int64_t part = 0; part < parts; ++part)
      window.data.push_back(array.data[at * parts + part]);
  });
  return window;
}

bool shrink_inputs(const Case& current, const Offer& offer) {
  if (current.is_large()) return drop_unit_axes(current, offer);
  std::map<int64_t, std::vector<Axis>, std::greater<>> by_size;
  for (size_t i = 0; i < current.inputs.size(); ++i) {
    const Shape& shape = current.inputs[i].value.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) by_size[shape[axis]].push_back({i, axis});
    }
  }
  // Axes of one size are often tied to each other, so they are tried all together, alone, and in
  // pairs.
  for (const auto& [size, axes] : by_size) {
    if (shrink_axes(axes, size, offer)) return true;
    for (size_t i = 0; axes.size() > 1 && i < axes.size(); ++i) {
      if (shrink_axes({axes[i]}, size, offer)) return true;
      for (size_t j = 0; axes.size() > 2 && axes.size() <= 8 && j < i; ++j) {
        if (shrink_axes({axes[j], axes[i]}, size, offer)) return true;
      }
    }
  }
  return drop_unit_axes(current, offer);
}

}  // namespace gradfuzz
