#include "generators/program/transforms.h"

#include <algorithm>
#include <map>

#include "generators/large/sizes.h"
#include "generators/program/generate.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/directions.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// Of all rows of a large case's largest tensor, unless two rows are already more.
constexpr double kMostMappedElements = 0x1p18;

Array stacked(const std::vector<Array>& rows, int64_t axis) {
  Shape shape = rows[0].shape;
  const int64_t run = array_size({shape.begin() + axis, shape.end()}) * parts_of(rows[0].dtype);
  shape.insert(shape.begin() + axis, std::ssize(rows));
  Array all{rows[0].dtype, shape};
  for (int64_t start = 0; start < std::ssize(rows[0].data); start += run) {
    for (const Array& row : rows)
      all.data.insert(all.data.end(), row.data.begin() + start, row.data.begin() + start + run);
  }
  return all;
}

/// Returns the axis of the rows.
int64_t add_rows(Input& input, size_t position, int64_t rows, const std::vector<Case>& others,
                 Dice& dice) {
  Array& value = input.value;
  const bool has_diagonal = value.recipe && value.recipe->diagonal != 0;
  const int64_t axis =
      has_diagonal || dice.chance(0.5) ? 0 : dice.integer(0, std::ssize(value.shape));
  if (value.recipe) {
    value.shape.insert(value.shape.begin() + axis, rows);
  } else {
    std::vector<Array> all{value};
    for (const Case& other : others) all.push_back(other.inputs[position].value);
    value = stacked(all, axis);
  }
  return axis;
}

bool may_have_rows(const Case& c, const Input& input) {
  if (c.is_large()) return input.value.recipe && is_floating(input.value.dtype);
  // A view's index is read as a number, and a selection's shape would differ from row to row.
  return is_floating(input.value.dtype) ||
         (!input.value.shape.empty() && !has_op_that(c, kSelects));
}

}  // namespace

std::optional<Case> with_vmap(const Case& c, const Policy& policy, Dice& dice) try {
  const Features features(c);
  if (features.has(Feature::kControlFlow) || features.has(Feature::kMutation) ||
      has_op_that(c, kDraws | kAdded | kSparse))
    return std::nullopt;
  const Trace plain(c);
  int64_t rows = dice.one_of({1, 2, 2, 2, 3, 3, 4});
  const double room = kMostMappedElements / std::max(plain.run().extent().largest, 1.0);
  if (c.is_large()) rows = room < 32 ? 2 : draw_length(static_cast<int64_t>(room), dice);
  std::vector<Case> others;
  while (!c.is_large() && std::ssize(others) + 1 < rows)
    others.push_back(revalued(c, policy, dice.integer(0, INT32_MAX), 4 * others.size()));

  Case mapped = c;
  std::map<ValueId, int64_t> axes;
  const double share = dice.one_of({0.4, 0.7, 1.0});
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (may_have_rows(c, c.inputs[i]) && dice.chance(share))
      axes[c.inputs[i].id] = add_rows(mapped.inputs[i], i, rows, others, dice);
  }
  for (Statement& call : mapped.statements) {
    if (std::ranges::none_of(call.operands, [&](ValueId id) { return axes.contains(id); }))
      continue;
    for (const ValueId id : call.operands)
      call.vmap.push_back(axes.contains(id) ? axes[id] : kShared);
    for (const ValueId id : call.results) axes[id] = 0;
  }
  if (!Features(mapped).has(Feature::kVmap)) return std::nullopt;
  fit_directions(mapped);
  const Hazards before = plain.tape().hazards();
  const Hazards now = Trace(mapped).tape().hazards();
  if (now.kinks > 0 || now.undefined() + now.underflows > before.undefined() + before.underflows)
    return std::nullopt;
  return mapped;
} catch (const InvalidCase&) {
  return std::nullopt;
}

void checkpoint_random_calls(Case& c, const Policy& policy) try {
  const ModesByType& modes = policy.constructs.at(static_cast<size_t>(Construct::kCheckpoint));
  const Trace trace(c);
  Case changed = c;
  for (Statement& call : changed.statements) {
    if (call.is_control() || !call.op->is(kDraws)) continue;
    const auto allows = [&](const Query& query) {
      return modes.has(mode_of(c, query), trace.like(call.results[0]).dtype);
    };
    if (!std::ranges::all_of(c.queries, allows)) return;
    Statement loop{
        .kind = Statement::Kind::kFor, .results = call.results, .trips = 1, .checkpointed = true};
    Block body{.parameters = {changed.fresh('i')}};
    for (ValueId& id : call.results) {
      loop.operands.push_back(add_input(changed, filled_like(trace.like(id), 1)));
      body.parameters.push_back(changed.fresh('v'));
      body.yields.push_back(id = changed.fresh('v'));
    }
    body.statements.push_back(std::move(call));
    loop.blocks.push_back(std::move(body));
    call = std::move(loop);
  }
  const Trace validation(changed);
  c = renamed(changed);
} catch (const InvalidCase&) {  // NOLINT(bugprone-empty-catch): it has a write or an update
}

}  // namespace gradfuzz
