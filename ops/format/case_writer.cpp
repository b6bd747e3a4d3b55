
#include <algorithm>
#include "ops/format/case_json.h"
#include "ops/format/json.h"
#include "ops/format/json_text.h"
#include "ops/format/recipe_json.h"
#include "ops/ir/features.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

void write_integers(JsonText& out, const Ints& integers) {
  out.list(integers, [&](int64_t number) { out.integer(number); });
}

void write_form(JsonText& out, const Array& array) {
  out.key("dtype").text(name_of(array.dtype));
  write_integers(out.key("shape"), array.shape);
}

class Writer {
 public:
  Writer(JsonText& out, const Case& c, Blob* blob) : out_(out), case_(c), blob_(blob) {}

  void whole() {
    out_.object([&] {
      out_.key("format").text("gradfuzz-case");
      out_.key("version").integer(version_of(case_));
      if (case_.threads > 1) out_.key("threads").integer(case_.threads);
      if (!case_.stage.empty()) out_.key("stage").text(case_.stage);
      if (!case_.styles.empty())
        out_.key("styles").list(case_.styles, [&](Style style) { out_.text(name_of(style)); });
      if (has_op_that(case_, kDraws)) out_.key("random_seed").integer(case_.random_seed);
      for_files("title", case_.title);
      for_files("tensor_file", case_.tensor_file);
      list("inputs", case_.inputs);
      list("statements", case_.statements);
      list("outputs", case_.outputs);
      list("seeds", case_.seeds);
      list("queries", case_.queries);
    });
  }

 private:
  bool for_files(const char* name, const std::string& text) {
    const bool belongs = blob_ == nullptr && !text.empty();
    if (belongs) out_.key(name).text(text);
    return belongs;
  }

  void flag(const char* name, bool is_on) {
    if (is_on) out_.key(name).raw("true");
  }

  template <class T>
  void list(const char* name, const std::vector<T>& items, size_t skip = 0) {
    out_.key(name).list(std::span(items).subspan(skip), [&](const T& item) { write(item); });
  }

  void id(const char* name, ValueId value) { out_.key(name).text(case_.name(value)); }

  void write(ValueId value) { value == kAbsent ? out_.raw("null") : out_.text(case_.name(value)); }

  void write(const Input& input) {
    out_.object([&] {
      id("name", input.id);
      flag("grad", input.differentiated);
      if (input.layout != Layout::kContiguous) out_.key("layout").text(name_of(input.layout));
      if (!input.order.empty()) write_integers(out_.key("order"), input.order);
      if (case_.is_model() && for_files("tensor", input.tensor))
        return write_form(out_, input.value);
      write_array(out_, input.value, blob_);
    });
  }

  void write(const Statement& statement) {
    out_.object([&] {
      if (!statement.results.empty()) list("results", statement.results);
      if (!statement.is_control()) return put_call(statement);
      if (statement.kind != Statement::Kind::kIf) return put_loop(statement);
      id("if", statement.operands[0]);
      put_block("then", statement, statement.blocks[0]);
      put_block("else", statement, statement.blocks[1]);
    });
  }

  void put_call(const Statement& call) {
    out_.key("op").text(call.op->name);
    flag("in_place", call.kind == Statement::Kind::kInPlace);
    list("operands", call.operands);
    if (!call.attributes.empty()) {
      out_.key("attributes").object([&] {
        for (size_t i = 0; i < call.attributes.size(); ++i) {
          out_.key(call.op->attributes[i].name);
          std::visit([&](const auto& value) { attribute(value); }, call.attributes[i]);
        }
      });
    }
    if (!call.vmap.empty()) {
      out_.key("vmap").list(call.vmap, [&](int64_t axis) {
        axis == kShared ? out_.raw("null") : out_.integer(axis);
      });
    }
    if (!call.autocast.empty())
      out_.key("autocast").list(call.autocast, [&](DType type) {
        out_.text(name_of_region(type));
      });
    for_files("module", call.module);
  }

  void attribute(bool value) { out_.raw(value ? "true" : "false"); }
  void attribute(int64_t value) { out_.integer(value); }
  /// Keeps the point in 1.0, so that a reader with no op table sees a real and not an integer.
  void attribute(double value) { out_.real(value); }
  void attribute(const Ints& value) { write_integers(out_, value); }
  void attribute(const std::string& value) { out_.text(value); }

  void put_loop(const Statement& loop) {
    if (loop.conditions() > 0) id("while", loop.operands[0]);
    out_.key(loop.conditions() > 0 ? "limit" : "for").integer(loop.trips);
    flag("checkpoint", loop.checkpointed);
    list("initial", loop.operands, loop.conditions());
    put_block("body", loop, loop.blocks[0]);
  }

  void put_block(const char* name, const Statement& owner, const Block& block) {
    const bool is_while = owner.kind == Statement::Kind::kWhile;
    out_.key(name).object([&] {
      if (!block.parameters.empty()) {
        id("index", block.parameters[0]);
        list("carried", block.parameters, 1);
      }
      list("statements", block.statements);
      list("yield", block.yields, is_while ? 1 : 0);
      if (is_while) id("continue", block.yields[0]);
    });
  }

  void write(const Query& query) {
    out_.object([&] {
      out_.key("query").text(name_of(query.kind));
      if (query.kind == Query::Kind::kUpdate) {
        id("target", query.wrt[0]);
        return id("delta", query.seeds[0]);
      }
      list("of", query.of);
      list("wrt", query.wrt);
      list(query.is_reverse() ? "cotangents" : "tangents", query.seeds);
      list("results", query.results);
      flag("keep_graph", query.keep_graph);
      flag("create_graph", query.create_graph);
    });
  }

  JsonText& out_;
  const Case& case_;
  Blob* blob_;
};

std::string one_line(const Case& c, Blob* blob) {
  JsonText out;
  write_case(out, c, blob);
  return out.take();
}

}  // namespace

int version_of(const Case& c) {
  bool is_newer = c.threads > 1 || !c.stage.empty() || !c.styles.empty() || c.is_large();
  for_each_given(c, [&](const Input& given) {
    is_newer |= !is_of_version_1(given.layout) || is_complex(given.value.dtype);
  });
  const auto is_long = [](int64_t number) { return std::abs(number) > limits::kInteger; };
  for_each_statement(c.statements, [&](const Statement& statement) {
    is_newer |= !statement.vmap.empty() || !statement.autocast.empty() ||
                (!statement.is_control() && statement.op->is(kDraws));
    for (const Attribute& attribute : statement.attributes) {
      if (const auto* list = std::get_if<Ints>(&attribute))
        is_newer |= std::ranges::any_of(*list, is_long);
      if (const auto* number = std::get_if<int64_t>(&attribute)) is_newer |= is_long(*number);
    }
  });
  return is_newer ? 2 : 1;
}

void write_array(JsonText& out, const Array& array, Blob* blob) {
  write_form(out, array);
  if (array.recipe) return out.key("recipe").raw(compact(recipe_to_json(*array.recipe)));
  if (blob == nullptr) {
    out.key("data").list(array.data, [&](double x) { out.raw(compact(real_to_json(x))); });
    return;
  }
  out.key("offset").integer(static_cast<int64_t>(blob->size()));
  blob->append(array.data);
}

void write_case(JsonText& out, const Case& c, Blob* blob) { Writer(out, c, blob).whole(); }

Json array_to_json(const Array& array, Blob* blob) {
  JsonText out;
  out.object([&] { write_array(out, array, blob); });
  return Json::parse(out.take());
}

Json case_to_json(const Case& c, Blob* blob) { return Json::parse(one_line(c, blob)); }

size_t fingerprint(const Case& c) {
  Blob blob;
  std::string text = one_line(c, &blob);
  for (const std::span<const double> part : blob.parts())
    text.append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
  return std::hash<std::string>()(text);
}

size_t outline_of(const Case& c) {
  Blob blob;
  if (!c.is_large()) return std::hash<std::string>()(one_line(c, &blob));
  Case bare = c;
  for_each_given(bare, [](Input& given) {
    given.value = from_recipe(given.value.dtype, given.value.shape, {});
  });
  return std::hash<std::string>()(one_line(bare, &blob));
}

std::string case_to_text(const Case& c) { return pretty(case_to_json(c)); }

}  // namespace gradfuzz
