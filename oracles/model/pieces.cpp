#include "oracles/model/pieces.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "ops/format/show.h"
#include "ops/ir/error.h"
#include "ops/rewrites/crops.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

constexpr int kMostCrops = 1000;

void add_operands(ModelPiece& piece, const Case& model, const Statement& call,
                  const Observed& observed) {
  for (const ValueId id : call.operands) {
    if (id == kAbsent || contains(piece.sources, id)) continue;
    piece.sources.push_back(id);
    piece.c.inputs.push_back({piece.c.declare(model.name(id)), observed.values[id],
                              Layout::kContiguous, observed.is_tracked(id)});
  }
}

Array cotangent_for(ValueId id, const Observed& observed, Asking asking) {
  const Array& value = observed.values[id];
  if (asking != Asking::kObservedGradients) return noise_like(value.dtype, value.shape, id);
  const std::optional<Array>& gradient = observed.gradients[id];
  return gradient && gradient->shape == value.shape ? converted(*gradient, value.dtype)
                                                    : Array::filled(value.dtype, value.shape, 0);
}

/// Completes a query that has its `of` and its cotangents.
void ask(Case& c, Query query, bool second_order) {
  for (const Input& input : c.inputs) {
    if (input.differentiated) query.wrt.push_back(input.id);
  }
  if (query.of.empty() || query.wrt.empty()) return;
  while (query.results.size() < query.wrt.size()) query.results.push_back(c.fresh('g'));
  query.keep_graph = query.create_graph = second_order;
  c.queries.push_back(query);
  if (!second_order) return;
  Query outer{.of = query.results, .wrt = query.wrt};
  outer.wrt.insert(outer.wrt.end(), query.seeds.begin(), query.seeds.end());
  for (const ValueId id : query.wrt) {
    const Array& like = c.given(id)->value;
    outer.seeds.push_back(add_direction(c, noise_like(like.dtype, like.shape, c.id_count())));
  }
  while (outer.results.size() < outer.wrt.size()) outer.results.push_back(c.fresh('g'));
  c.queries.push_back(std::move(outer));
}

/// Gives each direction the shape that it needs after a crop. False if the crop made the case
/// invalid.
bool resize_directions(Case& c, Engine& oracle) {
  Case program = widened(c);
  program.queries.clear();
  program.seeds.clear();
  const Reply reply = oracle.run(program);
  if (reply.status != Status::kOk) return false;
  for (const Query& query : c.queries) {
    for (size_t i = 0; i < query.of.size(); ++i) {
      const size_t output = position_of(c.outputs, query.of[i]);
      const Query& inner = c.queries.front();
      const Shape shape =
          output < c.outputs.size()
              ? reply.outputs[output].shape
              : c.given(inner.wrt[position_of(inner.results, query.of[i])])->value.shape;
      Array& direction = std::ranges::find(c.seeds, query.seeds[i], &Input::id)->value;
      if (direction.shape != shape) direction = noise_like(direction.dtype, shape, query.seeds[i]);
    }
  }
  return true;
}

}  // namespace

Observed::Observed(const Case& model)
    : values(model.id_count()), depends(model.id_count()), gradients(model.id_count()) {
  for (const Input& input : model.inputs) {
    values[input.id] = input.value;
    depends[input.id] = input.differentiated;
  }
}

void Observed::record(const Statement& call, std::span<Array> results) {
  const bool follows =
      !call.op->is(kDetaches) && std::ranges::any_of(call.operands, [&](ValueId id) {
        return id != kAbsent && is_tracked(id);
      });
  for (size_t i = 0; i < call.results.size(); ++i) {
    values[call.results[i]] = std::move(results[i]);
    depends[call.results[i]] = follows;
  }
}

ModelPiece piece_of(const Case& model, const std::vector<size_t>& statements,
                    const Observed& observed, Asking asking) {
  ModelPiece piece;
  Case& c = piece.c;
  for (const size_t at : statements) add_operands(piece, model, model.statements[at], observed);
  Query query;
  ValueIds directed;
  for (const size_t at : statements) {
    Statement& call = c.statements.emplace_back(model.statements[at]);
    for (ValueId& id : call.operands)
      id = id == kAbsent ? id : c.inputs[position_of(piece.sources, id)].id;
    for (ValueId& id : call.results) {
      const ValueId own = statements.size() == 1 ? c.declare(model.name(id)) : c.fresh('v');
      if (asking != Asking::kValues && observed.is_tracked(id)) {
        directed.push_back(id);
        query.of.push_back(own);
      }
      c.outputs.push_back(id = own);
    }
  }
  const bool second_order = asking == Asking::kSecondDerivatives;
  for (const ValueId id : directed)
    query.seeds.push_back(add_direction(c, cotangent_for(id, observed, asking), second_order));
  ask(c, std::move(query), second_order);
  return piece;
}

Trouble trouble_in(const Reply& reply) {
  if (reply.status != Status::kOk) return {reply.status, reply.message};
  for (const QueryReply& query : reply.queries) {
    if (query.status != Status::kOk) return {query.status, query.message};
  }
  return {};
}

Reply run_if_declared(Engine& engine, const Case& c) {
  std::string missing = lacking(c, engine.info());
  return missing.empty() ? engine.run(c) : Reply{Status::kUnsupported, std::move(missing)};
}

Symptom symptom_of(const Case& c, Engine& engine, Engine& oracle) {
  Reply reply = run_if_declared(engine, c);
  Symptom symptom{trouble_in(reply)};
  if (symptom.trouble) return symptom;
  const TensorBounds bounds = bounds_for(c, oracle);
  if (!bounds.failure.empty())
    symptom.doubt = "the LibTorch oracle has no answer: " + first_line(bounds.failure);
  const auto compare = [&](ValueId id, const std::optional<Array>& given) {
    if (symptom.gap.diverges() || !bounds.of.contains(id)) return;
    const Gap gap = gap_between(given, bounds.of.at(id));
    if (gap.is_out_of_range) symptom.doubt = "a number is past its type's range, or is NaN";
    if (gap.diverges() || gap.suspect.error > symptom.gap.suspect.error) {
      symptom.gap = gap;
      symptom.subject = id;
    }
  };
  for (size_t i = 0; i < c.outputs.size(); ++i) compare(c.outputs[i], std::move(reply.outputs[i]));
  for (size_t q = 0; q < c.queries.size(); ++q) {
    for (size_t i = 0; i < c.queries[q].results.size(); ++i)
      compare(c.queries[q].results[i], reply.queries[q].results[i]);
  }
  return symptom;
}

Case cropped(Case piece, const Symptom& symptom, size_t elements, Engine& engine, Engine& oracle) {
  int crops = 0;
  std::optional<Case> smaller;
  const Offer offer = [&](const std::function<void(Case&)>& edit) {
    if (++crops > kMostCrops) return false;
    Case candidate = piece;
    edit(candidate);
    if (given_elements(candidate) >= given_elements(piece) || !resize_directions(candidate, oracle))
      return false;
    const Symptom now = symptom_of(candidate, engine, oracle);
    // A faint symptom must not give way to a fainter one, which may be mere rounding.
    const bool stays = symptom.gap.diverges()
                           ? now.gap.diverges()
                           : now.gap.suspect.error >= symptom.gap.suspect.error / 4;
    if (now.trouble.status != symptom.trouble.status || now.subject != symptom.subject || !stays)
      return false;
    smaller = std::move(candidate);
    return true;
  };
  while (given_elements(piece) > elements && shrink_inputs(piece, offer) && smaller)
    piece = std::move(*smaller);
  return piece;
}

size_t given_elements(const Case& c) {
  size_t total = 0;
  for (const auto* list : {&c.inputs, &c.seeds}) {
    for (const Input& input : *list) total += input.value.data.size();
  }
  return total;
}

}  // namespace gradfuzz
