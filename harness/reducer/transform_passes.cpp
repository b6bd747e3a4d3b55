// Passes over the ways in which a program is run: its styles, `vmap` and autocast.
#include <algorithm>

#include "harness/reducer/passes.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/crops.h"

namespace gradfuzz {
namespace {

void keep_row(Input& input, int64_t axis, int64_t row) {
  Array& value = input.value;
  if (axis >= std::ssize(value.shape) || row >= value.shape[axis]) reject("it has no such row");
  Shape shape = value.shape;
  Shape corner(shape.size());
  shape[axis] = 1;
  corner[axis] = row;
  if (!value.recipe) value = window_of(value, corner, shape);
  value.shape.erase(value.shape.begin() + axis);
  if (!is_of_version_1(input.layout)) input.lay_out(Layout::kStrided);
}

/// Leaves these inputs one row, and takes the calls that then have no rows out of their `vmap`.
void unmap(Case& c, ValueIds shared, int64_t row) {
  ValueIds done;
  for_each_statement(c.statements, [&](Statement& call) {
    for (size_t k = 0; k < call.vmap.size(); ++k) {
      const ValueId id = call.operands[k];
      if (call.vmap[k] == kShared || !contains(shared, id)) continue;
      const auto input = std::ranges::find(c.inputs, id, &Input::id);
      if (input != c.inputs.end() && !contains(done, id)) keep_row(*input, call.vmap[k], row);
      done.push_back(id);
      call.vmap[k] = kShared;
    }
    if (call.vmap.empty() || std::ranges::max(call.vmap) != kShared) return;
    call.vmap.clear();
    shared.insert(shared.end(), call.results.begin(), call.results.end());
  });
}

}  // namespace

bool drop_styles(const Trace& trace, const Offer& offer) {
  return std::ranges::any_of(trace.source().styles, [&](Style style) {
    return offer([&](Case& c) { c.styles.erase(style); });
  });
}

bool remove_vmap(const Trace& trace, const Offer& offer) {
  if (!Features(trace.source()).has(Feature::kVmap)) return false;
  ValueIds inputs;
  for (const Input& input : trace.source().inputs) inputs.push_back(input.id);
  for (int64_t row = 0; row < 4; ++row) {
    if (offer([&](Case& c) { unmap(c, inputs, row); })) return true;
  }
  return std::ranges::any_of(
      inputs, [&](ValueId id) { return offer([&](Case& c) { unmap(c, {id}, 0); }); });
}

bool remove_autocast(const Trace& trace, const Offer& offer) {
  if (!Features(trace.source()).has(Feature::kAutocast)) return false;
  // Only the innermost region has a say in the types.
  const auto flatten = [](Statement& call) {
    if (call.autocast.size() > 1) call.autocast = {call.autocast.back()};
    std::erase(call.autocast, kAutocastOff);
  };
  if (offer([&](Case& c) { for_each_statement(c.statements, flatten); })) return true;
  for (size_t i = 0; i < statement_count(trace.source()); ++i) {
    if (offer([&](Case& c) { nth_statement(c, i).autocast.clear(); }) ||
        offer([&](Case& c) { flatten(nth_statement(c, i)); }))
      return true;
  }
  return false;
}

}  // namespace gradfuzz
