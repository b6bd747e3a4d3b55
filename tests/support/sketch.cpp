#include "tests/support/sketch.h"

#include <algorithm>

#include "harness/reducer/refit.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "oracles/jets/exact.h"

namespace gradfuzz {

ValueId Sketch::input(Shape shape, std::vector<double> data, DType dtype) {
  return add_input(program, {dtype, std::move(shape), std::move(data)}, true);
}

ValueId Sketch::constant(Shape shape, std::vector<double> data, DType dtype) {
  return add_input(program, {dtype, std::move(shape), std::move(data)});
}

ValueId Sketch::call(std::string_view op, ValueIds operands, const Attributes& attributes) {
  Statement& added = program.statements.emplace_back(
      Statement::call(op_named(op), std::move(operands), {program.fresh('v')}));
  for (const auto& [name, value] : attributes)
    added.attributes.at(added.op->attribute_index(name)) = value;
  return added.results[0];
}

void Sketch::write(std::string_view op, ValueIds operands, const Attributes& attributes) {
  call(op, std::move(operands), attributes);
  program.statements.back().kind = Statement::Kind::kInPlace;
  program.statements.back().results.clear();
}

Case Sketch::asking(Mode mode, ValueIds outputs) const {
  Case c = program;
  c.outputs = std::move(outputs);
  ask_standard_queries(c, mode);
  for (Input& direction : c.seeds) std::ranges::fill(direction.value.data, 1);
  return c;
}

std::vector<double> exact_result(const Case& c) {
  const Trace trace(c);
  std::vector<double> values;
  for (const Ball element : Exact(trace).elements(c.queries.back().results[0]))
    values.push_back(element.value);
  return values;
}

std::string rejection(const Case& c) {
  try {
    const Trace trace(c);
    return "";
  } catch (const InvalidCase& error) {
    return error.what();
  }
}

}  // namespace gradfuzz
