#include "engines/native/core/runtime.h"

#include <utility>

#include "engines/native/ops/ops.h"

namespace gradfuzz::native {
namespace {

std::shared_ptr<Runtime>& active() {
  static std::shared_ptr<Runtime> slot;
  return slot;
}

template <class T>
const T& attribute(const Call& call, std::string_view name, const char* kind) {
  for (const auto& [own, value] : call.attributes) {
    if (own == name && std::holds_alternative<T>(value)) return std::get<T>(value);
  }
  fail(call.op, ": needs ", kind, " named ", name);
}

}  // namespace

const Tensor& Call::operator[](size_t position) const {
  if (position >= operands.size() || !operands[position].defined()) {
    fail(op, ": operand ", static_cast<int64_t>(position), " is missing");
  }
  return operands[position];
}

Tensor Call::optional(size_t position) const {
  return position < operands.size() ? operands[position] : Tensor();
}

bool Call::flag(std::string_view name) const { return attribute<bool>(*this, name, "a flag"); }

int64_t Call::integer(std::string_view name) const {
  return attribute<int64_t>(*this, name, "an integer");
}

double Call::real(std::string_view name) const {
  return attribute<double>(*this, name, "a real number");
}

const Ints& Call::integers(std::string_view name) const {
  return attribute<Ints>(*this, name, "a list of integers");
}

const std::string& Call::choice(std::string_view name) const {
  return attribute<std::string>(*this, name, "a string");
}

Runtime& runtime() {
  std::shared_ptr<Runtime>& slot = active();
  if (!slot) slot = std::make_shared<Runtime>();
  return *slot;
}

std::shared_ptr<Runtime> activate(std::shared_ptr<Runtime> next) {
  return std::exchange(active(), std::move(next));
}

Tensors call_all(const Call& call) {
  const Operators& operators = runtime().operators;
  const auto found = operators.find(call.op);
  if (found == operators.end()) fail("there is no op named ", call.op);
  return found->second(call);
}

Tensor call(std::string_view op, Tensors operands, Attributes attributes) {
  const Tensors results = call_all({op, std::move(operands), std::move(attributes)});
  if (results.size() != 1) fail(op, ": gives ", std::ssize(results), " results, not one");
  return results[0];
}

void run_in_place(const Call& call) {
  const Tensor& target = call[0];
  Call on_copies = call;
  for (Tensor& x : on_copies.operands) {
    if (x.defined() && x.shares_storage(target)) x = clone(x);
  }
  assign(call.op, target, call_all(on_copies).at(0));
}

void call_in_place(std::string_view op, Tensors operands, Attributes attributes) {
  runtime().in_place({op, std::move(operands), std::move(attributes)});
}

}  // namespace gradfuzz::native
