#include "ops/format/show.h"

#include <fmt/ranges.h>

#include <algorithm>
#include "ops/ir/features.h"
#include "ops/ir/recipe.h"

namespace gradfuzz {
namespace {

constexpr size_t kShownElements = 12;

ValueIds after(const ValueIds& ids, size_t skip) {
  return {ids.begin() + static_cast<int64_t>(skip), ids.end()};
}

std::string assignment(const Case& c, const ValueIds& results) {
  return results.empty() ? "" : show(c, results) + " = ";
}

std::string show_recipe(const Recipe& recipe) {
  if (recipe.is_constant()) return "all " + to_text(recipe.low);
  std::string text(name_of(recipe.distribution));
  if (recipe.has_bounds()) text += fmt::format(" from {} to {}", recipe.low, recipe.high);
  if (recipe.distribution == Recipe::Distribution::kPermutation)
    text += fmt::format(" over axes {} to {}", recipe.first_axis, recipe.last_axis);
  if (recipe.gap != 0) text += fmt::format(", gap {}", recipe.gap);
  if (recipe.diagonal != 0) text += fmt::format(", diagonal {}", recipe.diagonal);
  if (recipe.distribution != Recipe::Distribution::kRange)
    text += fmt::format(", seed {}", recipe.seed);
  for (const auto& [offset, value] : recipe.set)
    text += fmt::format(", element {} = {}", offset, to_text(value));
  return text;
}

std::string show_given(const Case& c, const Input& input, const char* role) {
  const Array& array = input.value;
  std::vector<std::string> elements;
  for (size_t at = 0; at < array.data.size(); at += parts_of(array.dtype)) {
    std::string element = to_text(array.data[at]);
    if (is_complex(array.dtype)) element += fmt::format("{:+}j", array.data[at + 1]);
    elements.push_back(elements.size() < kShownElements ? element : "...");
    if (elements.size() > kShownElements) break;
  }
  if (array.recipe) elements = {show_recipe(*array.recipe)};
  return fmt::format(
      "{} = {} {}{} {{{}}}{}{}{}\n", c.name(input.id), role, name_of(array.dtype),
      to_text(array.shape), fmt::join(elements, ", "), input.differentiated ? " grad" : "",
      input.layout == Layout::kContiguous ? "" : fmt::format(" {}", name_of(input.layout)),
      input.order.empty() ? "" : to_text(input.order));
}

std::string show_attribute(const Attribute& attribute) {
  if (const auto* list = std::get_if<Ints>(&attribute)) return to_text(*list);
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, attribute);
}

void append_attributes(const Statement& call, std::vector<std::string>& arguments) {
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const AttributeSpec& spec = call.op->attributes[i];
    const Attribute& value = call.attributes[i];
    // What a reader would assume anyway is left out: a flag that is off, or a sum's unit factor.
    const bool implied =
        value == Attribute(false) || (value == Attribute(1.0) && call.op->is(kStandIn));
    if (!implied || value != spec.usual)
      arguments.push_back(spec.name + "=" + show_attribute(value));
  }
}

std::string show_call(const Case& c, const Statement& call) {
  const bool in_place = call.kind == Statement::Kind::kInPlace;
  std::vector<std::string> arguments;
  for (const ValueId id : after(call.operands, in_place ? 1 : 0)) {
    arguments.push_back(id == kAbsent ? "none" : c.name(id));
  }
  append_attributes(call, arguments);
  const std::string callee =
      in_place ? c.name(call.operands[0]) + "." + call.op->name + "_" : call.op->name;
  std::string text =
      fmt::format("{}{}({})", assignment(c, call.results), callee, fmt::join(arguments, ", "));
  std::vector<std::string> axes;
  for (const int64_t axis : call.vmap)
    axes.push_back(axis == kShared ? "none" : std::to_string(axis));
  if (!axes.empty()) text += fmt::format(" vmap [{}]", fmt::join(axes, ", "));
  for (const DType region : call.autocast)
    text += fmt::format(" autocast {}", name_of_region(region));
  return text;
}

std::string show_block(const Case& c, const Statement& owner, const Block& block) {
  const size_t conditions = owner.kind == Statement::Kind::kWhile ? 1 : 0;
  std::string lines;
  for (const Statement& statement : block.statements) lines += "\n" + show(c, statement);
  if (block.yields.size() > conditions)
    lines += "\nyield " + show(c, after(block.yields, conditions));
  if (conditions > 0) lines += "\ncontinue if " + c.name(block.yields[0]);
  std::string indented = ":";
  for (const char letter : lines.empty() ? "\npass" : lines)
    indented += letter == '\n' ? "\n  " : std::string(1, letter);
  return indented;
}

std::string show_loop(const Case& c, const Statement& loop) {
  const Block& body = loop.blocks[0];
  std::string head = fmt::format("for {} in range({})", c.name(body.parameters[0]), loop.trips);
  if (loop.checkpointed) head += " checkpointed";
  if (loop.conditions() > 0) head += " while " + c.name(loop.operands[0]);
  for (size_t i = 0; i < loop.results.size(); ++i) {
    head += fmt::format("{}{} = {}", i == 0 ? " with " : ", ", c.name(body.parameters[i + 1]),
                        c.name(loop.operands[loop.conditions() + i]));
  }
  return assignment(c, loop.results) + head + show_block(c, loop, body);
}

}  // namespace

std::string show(const Case& c, const ValueIds& ids) {
  std::string text;
  for (const ValueId id : ids) text += (text.empty() ? "" : ", ") + c.name(id);
  return text;
}

std::string show_op(const Statement& call) {
  std::vector<std::string> arguments;
  append_attributes(call, arguments);
  return arguments.empty() ? call.op->name
                           : fmt::format("{}({})", call.op->name, fmt::join(arguments, ", "));
}

std::string show(const Case& c, const Statement& statement) {
  if (!statement.is_control()) return show_call(c, statement);
  if (statement.kind != Statement::Kind::kIf) return show_loop(c, statement);
  return assignment(c, statement.results) + "if " + c.name(statement.operands[0]) +
         show_block(c, statement, statement.blocks[0]) + "\nelse" +
         show_block(c, statement, statement.blocks[1]);
}

std::string show(const Case& c, const Query& query) {
  if (query.kind == Query::Kind::kUpdate) {
    return fmt::format("update {} += {}", c.name(query.wrt[0]), c.name(query.seeds[0]));
  }
  const char* kept = query.keep_graph ? ", keep_graph" : "";
  return fmt::format("{}{}(of=[{}], wrt=[{}], {}=[{}]{})", assignment(c, query.results),
                     name_of(query.kind), show(c, query.of), show(c, query.wrt),
                     query.is_reverse() ? "cotangents" : "tangents", show(c, query.seeds),
                     query.create_graph ? ", create_graph" : kept);
}

std::string show(const Case& c) {
  std::string text;
  if (!c.title.empty()) {
    std::string title = printable(c.title);
    std::ranges::replace(title, '\n', ' ');
    text = "# " + title + "\n";
  }
  if (c.threads > 1) text += fmt::format("threads {}\n", c.threads);
  if (!c.stage.empty()) text += fmt::format("stage {}\n", c.stage);
  for (const Style style : c.styles) text += fmt::format("style {}\n", name_of(style));
  if (has_op_that(c, kDraws)) text += fmt::format("random seed {}\n", c.random_seed);
  for (const Input& input : c.inputs) text += show_given(c, input, "input");
  for (const Statement& statement : c.statements) {
    text += show(c, statement) + (statement.module.empty() ? "" : "  # ") +
            first_line(statement.module) + "\n";
  }
  text += "return " + show(c, c.outputs) + "\n";
  for (const Input& direction : c.seeds) text += show_given(c, direction, "seed");
  for (const Query& query : c.queries) text += show(c, query) + "\n";
  return text;
}

std::string printable(std::string text) {
  const auto is_control = [](unsigned char byte) {
    return (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F;
  };
  std::ranges::replace_if(text, is_control, '?');
  return text;
}

std::string first_line(const std::string& message) {
  return printable(message.substr(0, std::min<size_t>(message.find('\n'), 160)));
}

}  // namespace gradfuzz
