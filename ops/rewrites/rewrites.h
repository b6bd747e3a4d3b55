#pragma once

#include <map>
#include <optional>

#include "ops/interpreter/trace.h"

/// Rewrites that keep what a case means. Each keeps the ids of inputs, directions and query
/// results, and the order of outputs.
namespace gradfuzz {

/// Without in-place calls, for engines that have no views. A write makes a new value of the whole
/// storage, and later uses of its views are taken from that again. Queries are left as they are.
Case without_mutation(const Trace& trace);

/// With the taken branches inlined and the loops unrolled.
Case without_control_flow(const Trace& trace);

/// With each queried intermediate replaced in the queries by an input of zeros that is added to it.
Case without_intermediates(const Trace& trace);
/// The same, with no trace: `zeros` gives an array of zeros like each intermediate.
Case without_intermediates(Case c, const std::function<Array(ValueId)>& zeros);

/// With each `backward` as a `grad` of all that has been sent backward so far.
Case without_accumulation(Case c);

/// The values at recording time define every answer, so no result changes.
Case without_updates(Case c);

Case without_checkpoints(Case c);

/// With no higher derivative, and no graph made for one. Nothing, if there was neither. Unlike the
/// others, this asks less than the case did.
std::optional<Case> first_order_part(const Case& c);

/// A program with no queries whose plain finite differences are the case's derivatives: each
/// detached value is an input that holds its base value, and each queried intermediate has an
/// input of zeros added to it.
struct Perturbable {
  Case program;
  /// For each queried intermediate, the input that is added to it.
  std::map<ValueId, ValueId> offsets;
};
Perturbable perturbable(const Trace& trace);

}  // namespace gradfuzz
