#include "engines/reproducer/cpp_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "ops/ir/features.h"
#include "ops/ir/recipe.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

constexpr size_t kColumns = 100;

std::string literal(const Attribute& attribute) {
  if (const auto* real = std::get_if<double>(&attribute)) return cpp_literal(*real);
  if (const auto* list = std::get_if<Ints>(&attribute)) return cpp_list(*list);
  if (const auto* flag = std::get_if<bool>(&attribute)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return std::to_string(*integer);
  return fmt::format("\"{}\"", std::get<std::string>(attribute));
}

/// The start of a declaration of several names, from a call that gives a list.
std::string unpacking(std::string_view names, size_t count) {
  return count == 1 ? fmt::format("Tensor {} = ", names)
                    : fmt::format("auto [{}] = unpack<{}>(", names, count);
}

std::string_view end_of_unpacking(size_t count) { return count == 1 ? "[0];" : ");"; }

}  // namespace

std::string cpp_literal(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  const std::string text = to_text(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string cpp_list(const std::vector<double>& values) {
  std::vector<std::string> literals(values.size());
  std::ranges::transform(values, literals.begin(), cpp_literal);
  return fmt::format("{{{}}}", fmt::join(literals, ", "));
}

std::string cpp_list(const Shape& integers) {
  return fmt::format("{{{}}}", fmt::join(integers, ", "));
}

std::string cpp_elements(const Array& array) {
  if (!array.recipe) return cpp_list(array.data);
  using enum Recipe::Distribution;
  const Recipe& recipe = *array.recipe;
  const Shape& shape = array.shape;
  const int64_t count = array.number_count();
  std::string text = fmt::format("offsets({})", count);
  if (recipe.has_bounds()) {
    text = fmt::format("uniform({}, /*seed=*/{}, {}, {}, /*gap=*/{})", count, recipe.seed,
                       cpp_literal(recipe.low), cpp_literal(recipe.high), cpp_literal(recipe.gap));
  }
  if (recipe.distribution == kWhole) text = fmt::format("rounded_down({})", text);
  if (recipe.distribution == kPermutation) {
    const auto end = shape.begin() + recipe.last_axis + 1;
    text = fmt::format("permutations({}, /*seed=*/{}, /*length=*/{}, /*step=*/{})", count,
                       recipe.seed, array_size({shape.begin() + recipe.first_axis, end}),
                       array_size({end, shape.end()}));
  }
  if (recipe.diagonal != 0) {
    text =
        fmt::format("plus_diagonal({}, {}, {}, {}{})", text, shape.end()[-2], shape.back(),
                    cpp_literal(recipe.diagonal), is_complex(array.dtype) ? ", /*parts=*/2" : "");
  }
  for (const auto& [offset, value] : recipe.set)
    text = fmt::format("with_element({}, {}, {})", text, offset, cpp_literal(value));
  const bool is_half = is_16_bit(array.dtype);
  return is_half ? fmt::format("as_floats({})", text) : text;
}

CppWriter::CppWriter(const Case& c, const CppDialect& dialect)
    : case_(c), dialect_(dialect), uses_(program_uses(c)) {
  for (const Input& input : c.inputs) inputs_.push_back(input.id);
  for (const ValueIds& ids : {c.outputs, c.intermediates()}) {
    for (const ValueId id : ids) {
      if (!contains(inputs_, id) && !contains(returned_, id)) returned_.push_back(id);
    }
  }
}

void CppWriter::line(std::string_view text) {
  size_t indent = 2 * depth_;
  while (indent + text.size() > kColumns) {
    const size_t comma = text.rfind(", ", kColumns - std::min(indent + 1, kColumns));
    if (comma == std::string_view::npos) break;
    text_.append(indent, ' ').append(text.substr(0, comma)).append(",\n");
    text.remove_prefix(comma + 2);
    indent = 2 * depth_ + 4;
  }
  text_.append(indent, ' ').append(text).append("\n");
}

void CppWriter::open(std::string_view head) {
  line(fmt::format("{} {{", head));
  ++depth_;
}

void CppWriter::close(std::string_view tail) {
  --depth_;
  line(tail);
}

void CppWriter::define_program(std::string_view function) {
  std::vector<std::string> parameters;
  parameters.reserve(inputs_.size());
  for (const ValueId id : inputs_) parameters.push_back("Tensor " + case_.name(id));
  const size_t count = returned_.size();
  std::string type = count == 0 ? "void" : "Tensor";
  if (count > 1) type = fmt::format("std::array<Tensor, {}>", count);
  open(fmt::format("{} {}({})", type, function, fmt::join(parameters, ", ")));
  if (has_op_that(case_, kDraws)) line(fmt::format("seed({});", case_.random_seed));
  statements(case_.statements);
  if (count == 1) line(fmt::format("return {};", names(returned_)));
  if (count > 1) line(fmt::format("return {{{}}};", names(returned_)));
  close();
}

void CppWriter::call_program(std::string_view function) {
  std::string target;
  if (returned_.size() == 1) target = fmt::format("Tensor {} = ", names(returned_));
  if (returned_.size() > 1) target = fmt::format("auto [{}] = ", names(returned_));
  line(fmt::format("{}{}({});", target, function, names(inputs_)));
}

void CppWriter::given(const Input& input, std::string_view values) {
  std::string made = fmt::format("make_tensor({}, {}, {})", values, cpp_list(input.value.shape),
                                 dialect_.dtype(input.value.dtype));
  if (input.layout != Layout::kContiguous) {
    const bool has_order = input.layout == Layout::kPermuted;
    made = fmt::format("{}({}{})", name_of(input.layout), made,
                       has_order ? ", " + cpp_list(input.order) : "");
  }
  if (input.differentiated) made = fmt::format("leaf({})", made);
  line(fmt::format("Tensor {} = {};", case_.name(input.id), made));
}

void CppWriter::query(const Query& query, std::string_view program) {
  if (query.kind == Query::Kind::kUpdate) {
    line(fmt::format("update({}, {});", names(query.wrt), names(query.seeds)));
  } else if (query.is_reverse()) {
    declare_list(query.results,
                 fmt::format("{}({{{}}}, {{{}}}, {{{}}}, /*keep_graph=*/{}, /*create_graph=*/{})",
                             name_of(query.kind), names(query.of), names(query.seeds),
                             names(query.wrt), query.keep_graph, query.create_graph));
  } else {
    forward_query(query, program);
  }
}

void CppWriter::forward_query(const Query& query, std::string_view program) {
  const size_t count = query.results.size();
  open(fmt::format("{}jvp({{{}}}, {{{}}}, [&](const Tensors& duals)",
                   unpacking(names(query.results), count), names(query.wrt), names(query.seeds)));
  for (size_t i = 0; i < query.wrt.size(); ++i) {
    line(fmt::format("Tensor {} = duals[{}];", case_.name(query.wrt[i]), i));
  }
  call_program(program);
  for (Query& inner : case_.queries_behind(query)) {
    inner.keep_graph = true;
    this->query(inner, program);
  }
  line(fmt::format("return Tensors{{{}}};", names(query.of)));
  close(fmt::format("}}){}", end_of_unpacking(count)));
}

std::string CppWriter::names(std::span<const ValueId> ids) const {
  std::string text;
  for (const ValueId id : ids) {
    text.append(text.empty() ? "" : ", ").append(id == kAbsent ? "{}" : case_.name(id));
  }
  return text;
}

std::string CppWriter::expression(const Statement& call) const {
  static const std::regex kPlaceholder(R"re(\bc(?:\[(\d+)\]|\.(\w+)\("?(\w*)"?\)))re");
  std::string rest = dialect_.call(call);
  std::string text;
  for (std::smatch match; std::regex_search(rest, match, kPlaceholder); rest = match.suffix()) {
    text += match.prefix();
    text += match[1].matched ? argument(call, "optional", match.str(1))
                             : argument(call, match.str(2), match.str(3));
  }
  return text + rest;
}

std::string CppWriter::argument(const Statement& call, std::string_view word,
                                std::string_view key) const {
  if (word == "all") return fmt::format("{{{}}}", names(call.operands));
  if (word == "optional") return names({&call.operands.at(std::stoul(std::string(key))), 1});
  const Attribute& value = call.attributes.at(call.op->attribute_index(key));
  if (word == "only") return std::to_string(std::get<Ints>(value).at(0));
  if (word != "dtype") return literal(value);
  return dialect_.dtype(CallAttributes(*call.op, call.attributes).type(key));
}

void CppWriter::declare_list(const ValueIds& ids, const std::string& list) {
  line(
      fmt::format("{}{}{}", unpacking(names(ids), ids.size()), list, end_of_unpacking(ids.size())));
}

void CppWriter::assign(std::span<const ValueId> to, std::span<const ValueId> from,
                       std::string_view type) {
  for (size_t i = 0; i < to.size(); ++i) {
    line(fmt::format("{}{} = {};", type, case_.name(to[i]), case_.name(from[i])));
  }
}

void CppWriter::statements(const std::vector<Statement>& list) {
  for (const Statement& statement : list) {
    if (!statement.is_control()) {
      call(statement);
    } else if (statement.kind == Statement::Kind::kIf) {
      branch(statement);
    } else {
      loop(statement);
    }
  }
}

void CppWriter::call(const Statement& call) {
  if (call.results.empty()) {
    line(expression(call) + ";");
  } else if (dialect_.gives_list && dialect_.gives_list(call)) {
    declare_list(call.results, expression(call));
  } else {
    line(fmt::format("Tensor {} = {};", names(call.results), expression(call)));
  }
}

void CppWriter::branch(const Statement& branch) {
  const auto arm = [&](const Block& block) {
    statements(block.statements);
    assign(branch.results, block.yields, "");
  };
  if (!branch.results.empty()) line(fmt::format("Tensor {};", names(branch.results)));
  open(fmt::format("if (holds({}))", names(branch.operands)));
  arm(branch.blocks[0]);
  if (!branch.results.empty() || !branch.blocks[1].statements.empty()) {
    --depth_;
    open("} else");
    arm(branch.blocks[1]);
  }
  close();
}

/// The results hold the carried values between trips. The body reads only its own copies of them,
/// so they can be assigned one by one even where it swaps two.
void CppWriter::loop(const Statement& loop) {
  const Block& body = loop.blocks[0];
  const size_t conditions = loop.conditions();
  const std::string& index = case_.name(body.parameters[0]);
  assign(loop.results, std::span(loop.operands).subspan(conditions), "Tensor ");
  if (conditions > 0) {
    line(fmt::format("bool again_{} = holds({});", index, case_.name(loop.operands[0])));
  }
  open(fmt::format("for (int trip = 0; trip < {}{}; ++trip)", loop.trips,
                   conditions > 0 ? " && again_" + index : ""));
  if (uses_[body.parameters[0]] > 0) {
    given({.id = body.parameters[0], .value = {.dtype = DType::kI64}}, "{1.0 * trip}");
  }
  assign(std::span(body.parameters).subspan(1), loop.results, "Tensor ");
  statements(body.statements);
  assign(loop.results, std::span(body.yields).subspan(conditions), "");
  if (conditions > 0) {
    line(fmt::format("again_{} = holds({});", index, case_.name(body.yields[0])));
  }
  close();
}

}  // namespace gradfuzz
