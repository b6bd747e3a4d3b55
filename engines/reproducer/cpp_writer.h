#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engines/reproducer/cpp_reproducer.h"

namespace gradfuzz {

/// Exact, and always of type double.
std::string cpp_literal(double value);
std::string cpp_list(const std::vector<double>& values);
std::string cpp_list(const Shape& integers);
/// An expression for the elements: a list, or calls that follow the recipe.
std::string cpp_elements(const Array& array);

/// Writes the parts of one case as lines of C++, with the meaning that EagerRun gives them.
class CppWriter {
 public:
  CppWriter(const Case& c, const CppDialect& dialect);

  /// Adds a line at the current depth, broken after commas where it is too long.
  void line(std::string_view text);
  /// Adds a line that ends in `{`, and what `close` needs to match it.
  void open(std::string_view head);
  void close(std::string_view tail = "}");
  /// Hands over what was written since the last time.
  std::string take() { return std::exchange(text_, {}); }

  /// A function from the inputs to the outputs and the queried intermediates.
  void define_program(std::string_view function);
  /// Calls it, and declares what it returns under the same names.
  void call_program(std::string_view function);
  /// Declares an input or direction whose elements are the expression `values`.
  void given(const Input& input, std::string_view values);
  void query(const Query& query, std::string_view program);

 private:
  std::string names(std::span<const ValueId> ids) const;
  std::string expression(const Statement& call) const;
  std::string argument(const Statement& call, std::string_view word, std::string_view key) const;
  void declare_list(const ValueIds& ids, const std::string& list);
  void assign(std::span<const ValueId> to, std::span<const ValueId> from, std::string_view type);
  void statements(const std::vector<Statement>& list);
  void call(const Statement& call);
  void branch(const Statement& branch);
  void loop(const Statement& loop);
  void forward_query(const Query& query, std::string_view program);

  const Case& case_;
  const CppDialect& dialect_;
  ValueIds inputs_;
  ValueIds returned_;
  std::vector<int> uses_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace gradfuzz
