#include "ops/interpreter/trace.h"

#include <algorithm>

#include "ops/ir/error.h"
#include "ops/ir/limits.h"
#include "ops/ir/structure.h"

namespace gradfuzz {

Trace::Trace(const Case& c, Interpreter::Watcher watcher, Grant grant)
    : case_(c), run_(c, std::move(watcher), grant), first_refusable_(c.queries.size()) {
  check_structure(c);
  const ValueIds intermediates = c.intermediates();
  for (const Input& input : c.inputs) run_.bind(input);
  for (size_t i = 0; i < c.statements.size(); ++i) {
    within("statements", i, [&] { run_.execute(c.statements[i]); });
    for (const ValueId id : c.statements[i].results) {
      if (contains(intermediates, id)) run_.make_site(id);
    }
  }
  // Directions take no part in the program, so they need no place on the tape.
  for (const Input& direction : c.seeds) run_.bind({direction.id, direction.value});
  if (run_.may_refuse()) first_refusable_ = 0;
  for (size_t i = 0; i < c.queries.size(); ++i) within("queries", i, [&] { check_query(i); });
  check_sizes();
}

const Value& Trace::like(ValueId id) const {
  const Case::Origin origin = case_.origin(id);
  return origin.producer == nullptr ? run_.value(id)
                                    : like(origin.producer->like_results()[origin.position]);
}

std::string Trace::name_of_number(ValueId id, int64_t number) const {
  const Value& value = like(id);
  std::string name = case_.name(id) + (value.shape.empty() ? "" : to_text(value.index_of(number)));
  if (is_complex(value.dtype)) name += number % 2 == 0 ? ".real" : ".imag";
  return name;
}

void Trace::check_sizes() const {
  int64_t total = 0;
  const auto count = [&](ValueId id) { total += like(id).size(); };
  std::ranges::for_each(case_.inputs, count, &Input::id);
  std::ranges::for_each(case_.seeds, count, &Input::id);
  std::ranges::for_each(case_.outputs, count);
  for (const Query& query : case_.queries) std::ranges::for_each(query.results, count);
  const int64_t limit = case_.is_large() ? limits::kLargeElementsInAll : limits::kRepliedElements;
  if (total > limit)
    reject("inputs, seeds, outputs and results are past the limit of {} elements together", limit);
  if (run_.extent().elements > limits::kLargeElementsInAll)
    reject("the program is past the limit of {} elements in all", limits::kLargeElementsInAll);
  if (run_.extent().products > limits::kLargeProducts)
    reject("the program is past the limit of {} terms of sums", limits::kLargeProducts);
}

void Trace::check_query(size_t index) {
  const Query& query = case_.queries[index];
  const ValueIds& directed = query.like_directions();
  for (size_t i = 0; i < directed.size(); ++i) {
    const Value& want = like(directed[i]);
    const Value& have = like(query.seeds[i]);
    if (have.shape != want.shape || have.dtype != want.dtype) {
      reject("{} is {}{}, but {} is {}{}", case_.name(query.seeds[i]), name_of(have.dtype),
             to_text(have.shape), case_.name(directed[i]), name_of(want.dtype),
             to_text(want.shape));
    }
  }
  for (const ValueIds* ids : {&query.of, &query.wrt}) {
    for (const ValueId id : *ids) {
      if (!is_floating(like(id).dtype)) reject("{} is not of a floating type", case_.name(id));
    }
  }
  for (const ValueId id : query.wrt) {
    if (case_.given(id) == nullptr) check_intermediate(id);
  }
  if (query.kind == Query::Kind::kUpdate && run_.storage(query.wrt[0]).touched) {
    first_refusable_ = std::min(first_refusable_, index);
  }
}

void Trace::check_intermediate(ValueId id) const {
  const Value& value = run_.value(id);
  const std::string& name = case_.name(id);
  if (!run_.is_tracked(id)) reject("{} depends on no differentiated input", name);
  if (value.may_be_operand) reject("{} cannot be queried: it may be another tensor itself", name);
  bool written = run_.storage(id).writes != value.writes_before;
  for (const Query& query : case_.queries) {
    written |=
        query.kind == Query::Kind::kUpdate && run_.value(query.wrt[0]).storage == value.storage;
  }
  if (written) reject("{} cannot be queried: its storage is written later", name);
}

void step_through(const Case& c, const std::function<void(const Interpreter&, size_t)>& visit) {
  Interpreter run(c);
  for (const Input& input : c.inputs) run.bind(input);
  for (size_t i = 0; i < c.statements.size(); ++i) {
    visit(run, i);
    run.execute(c.statements[i]);
  }
  visit(run, c.statements.size());
}

}  // namespace gradfuzz
