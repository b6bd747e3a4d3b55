#include "oracles/verdict/reply_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/rewrites/edit.h"

namespace gradfuzz {

/// To an engine that compiles, the whole program is one op, which may save any input it reads.
bool may_refuse(const Trace& trace, const EngineInfo& engine, size_t query) {
  const Case& c = trace.source();
  // These styles put an autograd.Function around it, which saves the unused ones too.
  const bool saves_all = c.styles.lower_bound(Style::kCustomFunction) != c.styles.end();
  // A vmap that is differentiated inside runs again in the backward pass, from all its operands.
  const bool is_one_op = engine.compiles || c.styles.contains(Style::kPerSample);
  const auto updates_used_input = [&](const Query& earlier) {
    return earlier.kind == Query::Kind::kUpdate &&
           (saves_all || program_uses(c)[earlier.wrt[0]] > 0);
  };
  return trace.may_refuse(query) ||
         (is_one_op && std::ranges::any_of(std::span(c.queries).first(query), updates_used_input));
}

std::optional<Defect> wrong_form(const Trace& trace, ValueId id, const Array& array) {
  const Value& right = trace.like(id);
  if (array.shape == right.shape && array.dtype == right.dtype) return std::nullopt;
  const std::string message =
      fmt::format("{} is {}{}, and should be {}{}", trace.source().name(id), name_of(array.dtype),
                  to_text(array.shape), name_of(right.dtype), to_text(right.shape));
  return Defect{.kind = Defect::Kind::kWrongShape, .message = message, .subject = id};
}

std::optional<Defect> wrong_output(const Trace& trace, const Reply& reply) {
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    if (auto defect = wrong_form(trace, trace.source().outputs[i], reply.outputs[i])) return defect;
  }
  return std::nullopt;
}

void put_draws(const Draws& draws, Case& c, Reply& reply) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const auto found = draws.find(c.inputs[i].id);
    if (found == draws.end()) continue;
    c.inputs[i].value.data = found->second;
    c.inputs[i].lay_out(Layout::kContiguous);
    if (i < reply.given.size()) reply.given[i] = c.inputs[i].value;
  }
}

}  // namespace gradfuzz
