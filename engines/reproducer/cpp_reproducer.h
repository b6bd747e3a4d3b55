#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "engines/protocol/engine.h"

namespace gradfuzz {

/// How a program is written in C++ for one engine.
struct CppDialect {
  /// What the claim was seen on, such as `LibTorch 2.14.1, cpu`.
  std::string engine;
  /// Lines that say how to compile `repro.cpp`, without comment marks.
  std::string how_to_build;
  /// Includes the framework, and defines `Tensor`: a shared handle whose default is "no gradient".
  std::string preamble;
  /// Statements that come before any tensor is made.
  std::string set_up;

  /// Source text in which each function is one paragraph, after those that it calls. Only the
  /// functions that a case needs are copied, and other paragraphs never are, so this can be a
  /// header that the engine itself runs. With `Tensors` and `Values` for vectors of Tensor and of
  /// double, it defines:
  ///
  ///     Tensor make_tensor(Values, shape, dtype)
  ///     Tensor transposed(Tensor), strided(Tensor), broadcast(Tensor)    the same in that Layout
  ///     Tensor channels_last(Tensor), permuted(Tensor, order), sliced(Tensor), unaligned(Tensor)
  ///                                                    only with the ability `layouts`
  ///     void use_threads(int)                          only with the ability `threads`
  ///     Tensor leaf(Tensor)                            the same, differentiated
  ///     Values elements(Tensor)                        row-major; none for no gradient
  ///     bool has_form(Tensor, shape, dtype)            prints both forms; no gradient has any
  ///     Tensors grad(of, cotangents, wrt, keep_graph, create_graph)
  ///     Tensors backward(of, cotangents, wrt, keep_graph, create_graph)
  ///     void update(Tensor, Tensor delta)
  ///     Tensors jvp(primals, tangents, function)       only with forward mode
  ///
  /// `grad` and `backward` must accept constants and missing gradients in `of` and `wrt`.
  std::string_view helpers;

  /// The expression for a `dtype` above.
  std::function<std::string(DType)> dtype;

  /// The expression for a call or an in-place call. It gives a Tensor, or Tensors where the op may
  /// have several results. These are replaced, so it can be the stringified code that was run:
  ///
  ///     c[0], c.optional(2)     that operand's name, or `{}` if it is absent
  ///     c.all()                 the operands in braces
  ///     c.dtype("name")         the type that this attribute names
  ///     c.only("name")          the one element of this list attribute
  ///     c.WORD("name")          for any other word, this attribute as a literal
  std::function<std::string(const Statement&)> call;
  /// Whether the call's expression gives Tensors. If this is not set, none does.
  std::function<bool(const Statement&)> gives_list;
};

/// A standalone `repro.cpp` that exits 1 while the claim fails, and 0 once it holds. The case's
/// names become variables, so they must be those of `renamed`.
Reproducer cpp_reproducer(const Case& c, const Claim& claim, const CppDialect& dialect);

}  // namespace gradfuzz
