#include "generators/large/lengthen.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "generators/large/recipes.h"
#include "generators/large/sizes.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/lengths.h"

namespace gradfuzz {
namespace {

/// No axis of a small case that is to be lengthened is longer.
constexpr int64_t kShort = 16;

/// With the work of a product's differentiable gradient, which may have a term for each pair.
Extent extent_of(const Case& c) {
  Extent extent = Trace(c).run().extent();
  if (has_op_that(c, kMultiplies) && std::ranges::any_of(c.queries, &Query::create_graph))
    extent.products += extent.largest * extent.terms;
  return extent;
}

/// An axis that is still short. One of length 1 is often there only to broadcast.
std::optional<size_t> draw_axis(Case& c, Dice& dice) {
  const std::vector<int> uses = program_uses(c);
  std::vector<double> weights;
  for (const Length& length : lengths_of(c)) {
    if (length.input == nullptr) break;
    const bool is_free = length.input->value.recipe && uses[length.input->id] > 0 &&
                         *length.value > 0 && *length.value < kShort;
    weights.push_back(is_free ? (*length.value == 1 ? 1 : 3) : 0);
  }
  if (std::ranges::count(weights, 0) == std::ssize(weights)) return std::nullopt;
  return dice.weighted(weights);
}

bool try_length(Case& c, size_t position, int64_t length, int64_t budget) {
  std::optional<Case> longer = with_length_from(c, position, length);
  if (!longer || !is_within(extent_of(*longer), budget)) return false;
  c = std::move(*longer);
  return true;
}

/// As far as the budget goes, which is less far where the work grows faster than the length.
bool lengthen_fully(Case& c, size_t position, int64_t budget, Dice& dice) {
  const double for_each_step =
      extent_of(c).largest / static_cast<double>(*lengths_of(c)[position].value);
  auto most = static_cast<int64_t>(static_cast<double>(budget) / std::max(for_each_step, 1.0));
  for (most = std::clamp<int64_t>(most, 32, kLongestAxis); most >= 32;
       most /= most > 4096 ? 8 : 2) {
    std::optional<Case> longer = with_length_from(c, position, draw_length(most, dice));
    // A limit of the format may be all that refused a very long one.
    if (!longer && most <= 4096) return false;
    if (!longer || !is_within(extent_of(*longer), std::max<int64_t>(budget, 4096))) continue;
    c = std::move(*longer);
    return true;
  }
  return false;
}

/// A slice, a `topk` or an adaptive pooling stays valid as its operand grows, but would stay short.
void lengthen_attributes(Case& c, int64_t budget, Dice& dice) {
  for (size_t at = 0; at < lengths_of(c).size(); ++at) {
    const Length length = lengths_of(c)[at];
    const std::string_view name = length.attribute;
    const bool is_extent =
        name == "end" || name == "length" || name == "output_size" || name.ends_with("_lengths") ||
        ((name == "k" || name == "size") && length.call->op->family != "normalization");
    if (!is_extent || *length.value >= kShort || !dice.chance(0.75)) continue;
    int64_t longest = 0;
    const Trace trace(c);
    for (const ValueId id : length.call->operands) {
      for (const int64_t size : id == kAbsent ? Shape() : trace.like(id).shape) {
        if (size >= kShort && (longest < kShort || dice.chance(0.5))) longest = size;
      }
    }
    if (longest < kShort) continue;
    const int64_t wanted = dice.one_of({longest, longest - 1, longest / 2, 2 * longest});
    if (!try_length(c, at, wanted, budget)) try_length(c, at, longest / 2, budget);
  }
}

bool grows(const Statement& call) {
  if (call.kind != Statement::Kind::kCall || !call.op->is(kSums)) return false;
  const size_t reduction = call.op->attribute_index("reduction");
  return reduction == call.attributes.size() ||
         call.attributes[reduction] == Attribute(std::string("sum"));
}

using TermCounts = std::map<ValueId, double>;

void add_scales(Case& c, std::vector<Statement>& statements, const TermCounts& terms) {
  for (Statement& statement : std::exchange(statements, {})) {
    for (Block& block : statement.blocks) add_scales(c, block.statements, terms);
    const auto found = statement.results.empty() ? terms.end() : terms.find(statement.results[0]);
    statements.push_back(std::move(statement));
    if (found == terms.end()) continue;
    const ValueId sum = statements.back().results[0] = c.fresh('v');
    Statement& scale =
        statements.emplace_back(Statement::call(op_named("mul_scalar"), {sum}, {found->first}));
    // Between what terms of one sign need and what terms of either sign do.
    scale.attributes = {std::ldexp(1.0, -std::ilogb(found->second / 4) * 3 / 4)};
  }
}

/// Scales each long sum that the program goes on with, as the weights of a real layer do.
void scale_sums(Case& c, const Policy& policy) {
  const ModesByType& modes = policy.ops[op_named("mul_scalar").index].modes;
  const std::vector<int> uses = program_uses(c);
  TermCounts terms;
  const Trace trace(c, [&](const Interpreter& run, const Statement& call) {
    if (!grows(call)) return;
    const ValueId id = call.results[0];
    if (run.is_hollow(id) && run.last_terms() >= kShort && modes[run.value(id).dtype] != 0 &&
        uses[id] > std::ranges::count(c.outputs, id))
      terms[id] = run.last_terms();
  });
  add_scales(c, c.statements, terms);
}

}  // namespace

std::optional<Case> lengthened(Case small, int64_t budget, const Policy& policy, Dice& dice) try {
  Case& c = small;
  replace_by_recipes(c, dice);
  const int others = budget > 4 * kLongestAxis ? 2 : dice.one_of({0, 0, 0, 0, 1, 1, 2});
  for (int done = 0; done < others && budget >= 4096; ++done) {
    const std::optional<size_t> axis = draw_axis(c, dice);
    const auto most = static_cast<int64_t>(std::sqrt(static_cast<double>(budget)) / others);
    if (axis) try_length(c, *axis, draw_layer_size(most, dice), budget / 16);
  }
  const std::optional<size_t> axis = draw_axis(c, dice);
  if (!axis || !lengthen_fully(c, *axis, budget, dice)) return std::nullopt;
  // An identity of one element may have been stretched by broadcasting.
  const auto is_askew = [](const Input& input) {
    const Array& array = input.value;
    return array.recipe && array.recipe->diagonal != 0 && array.shape[0] != array.shape[1];
  };
  if (std::ranges::any_of(c.inputs, is_askew)) return std::nullopt;
  lengthen_attributes(c, budget, dice);
  condition_recipes(c);
  scale_sums(c, policy);
  return small;
} catch (const InvalidCase&) {
  return std::nullopt;
}

}  // namespace gradfuzz
