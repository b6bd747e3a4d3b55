#pragma once

#include "ops/interpreter/trace.h"
#include "ops/rewrites/crops.h"

namespace gradfuzz {

/// Offers edits of the traced case until one is kept, and says whether one was.
using Pass = bool (*)(const Trace& trace, const Offer& offer);

bool widen_types(const Trace& trace, const Offer& offer);
bool remove_control_flow(const Trace& trace, const Offer& offer);
bool halve_outputs(const Trace& trace, const Offer& offer);
bool drop_unused_inputs(const Trace& trace, const Offer& offer);
bool isolate_statements(const Trace& trace, const Offer& offer);
bool cut_after_statements(const Trace& trace, const Offer& offer);
bool simplify_queries(const Trace& trace, const Offer& offer);
bool remove_statements(const Trace& trace, const Offer& offer);
bool replace_by_inputs(const Trace& trace, const Offer& offer);
bool simplify_calls(const Trace& trace, const Offer& offer);
bool shrink_shapes(const Trace& trace, const Offer& offer);
bool shrink_attributes(const Trace& trace, const Offer& offer);
bool simplify_values(const Trace& trace, const Offer& offer);
bool drop_styles(const Trace& trace, const Offer& offer);
bool remove_vmap(const Trace& trace, const Offer& offer);
bool remove_autocast(const Trace& trace, const Offer& offer);
bool use_fewer_threads(const Trace& trace, const Offer& offer);
// These three are for a large case. The first takes long steps, to make the other passes cheap.
bool shorten_axes(const Trace& trace, const Offer& offer);
bool bisect_lengths(const Trace& trace, const Offer& offer);
bool write_out_recipes(const Trace& trace, const Offer& offer);

// Edits that the passes share with each other, and with the analysis of a finding.

/// The statement at this position, counting nested ones in the order they are written.
Statement& nth_statement(Case& c, size_t position);
/// Replaces that statement by others, or by none.
void splice(Case& c, size_t position, std::vector<Statement> statements);
/// Ends the program after its first `count` top-level statements, and returns what the last made.
void cut_program(Case& c, size_t count);
/// Every way to put a stand-in op in the place of a call, on some of the call's operands.
std::vector<Statement> stand_ins_for(const Statement& call);

}  // namespace gradfuzz
