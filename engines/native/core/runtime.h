#pragma once

#include <functional>
#include <map>
#include <variant>

#include "engines/native/backend/backend.h"
#include "engines/native/core/tape.h"

namespace gradfuzz::native {

using Attribute = std::variant<bool, int64_t, double, Ints, std::string>;
using Attributes = std::vector<std::pair<std::string, Attribute>>;

/// One call of an op by its name.
struct Call {
  std::string_view op;
  Tensors operands;
  Attributes attributes;

  const Tensor& operator[](size_t position) const;
  /// An operand that may be absent.
  Tensor optional(size_t position) const;

  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  const Ints& integers(std::string_view name) const;
  const std::string& choice(std::string_view name) const;
};

using Operator = std::function<Tensors(const Call&)>;
using Operators = std::map<std::string, Operator, std::less<>>;

/// Every op under the name, and with the attributes, that PyTorch gives it.
Operators standard_operators();
/// The in-place form of any op: it runs on copies of what the write will destroy.
void run_in_place(const Call& call);

/// Everything that ops share. A process has one active runtime, for one thread at a time.
struct Runtime {
  std::shared_ptr<Backend> backend = make_cpu_backend();
  std::unique_ptr<Tape> tape = std::make_unique<Tape>();
  Operators operators = standard_operators();
  std::function<void(const Call&)> in_place = run_in_place;
  /// How many threads of the processor may share one launch.
  int threads = 1;
};

/// Until one is activated, this is a plain one on the CPU.
Runtime& runtime();
/// Returns the runtime that was active before.
std::shared_ptr<Runtime> activate(std::shared_ptr<Runtime> next);

Tensors call_all(const Call& call);
/// For an op with one result.
Tensor call(std::string_view op, Tensors operands, Attributes attributes = {});
/// Writes the result to the first operand.
void call_in_place(std::string_view op, Tensors operands, Attributes attributes = {});

}  // namespace gradfuzz::native
