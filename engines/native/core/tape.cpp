#include "engines/native/core/tape.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace gradfuzz::native {
namespace {

thread_local bool recording = true;
std::atomic<uint64_t> next_position = 0;

Saved save(const Tensor& x) {
  if (!x.defined()) return {};
  return {x->storage, x.dtype(), x.layout(), x->storage->version, x.node()};
}

Tensor restore(const Node& reader, const char* role, const Saved& saved, const NodePtr& node) {
  if (!saved.storage) return {};
  if (saved.storage->version != saved.version) {
    throw Refusal(joined({"the backward pass of ", reader.op, " needs ", role, " of shape ",
                          saved.layout.shape, " at version ", saved.version, ", but an in-place ",
                          saved.storage->last_writer, " has brought it to version ",
                          saved.storage->version}));
  }
  return Tensor(
      std::make_shared<TensorState>(TensorState{saved.storage, saved.dtype, saved.layout, node}));
}

}  // namespace

Tensor Step::input(size_t position) const {
  const Saved& saved = node->inputs[position];
  return restore(*node, "its operand", saved, saved.node);
}

Tensor Step::output() const { return restore(*node, "its result", node->output, node); }

const Dims& Step::shape(size_t position) const { return node->inputs[position].layout.shape; }

Node::Node(std::string_view name) : op(name), position(next_position++) {}

Node::~Node() {
  // Left to the destructors, the chain that a long loop records would overflow the stack.
  std::vector<NodePtr> orphans;
  const auto adopt_inputs = [&orphans](Node& node) {
    for (Saved& input : node.inputs) {
      NodePtr held = std::move(input.node);
      if (held.use_count() == 1) orphans.push_back(std::move(held));
    }
  };
  adopt_inputs(*this);
  while (!orphans.empty()) {
    const NodePtr last = std::move(orphans.back());
    orphans.pop_back();
    adopt_inputs(*last);
  }
}

bool is_recording() { return recording; }

Recording::Recording(bool on) : before_(std::exchange(recording, on)) {}

Recording::~Recording() { recording = before_; }

Tensor record(std::string_view op, Tensor result, std::span<const Tensor> operands, Rule rule) {
  if (!recording || !is_real(result.dtype())) return result;
  if (std::ranges::none_of(operands, &Tensor::requires_grad)) return result;
  // Saving a stale view makes a node, which must come earlier on the tape than this one.
  std::vector<Saved> inputs;
  inputs.reserve(operands.size());
  for (const Tensor& x : operands) inputs.push_back(save(x));
  auto node = std::make_shared<Node>(op);
  node->inputs = std::move(inputs);
  node->output = {result->storage, result.dtype(), result.layout(), result->storage->version};
  node->rule = std::move(rule);
  result->node = std::move(node);
  return result;
}

Tensor record(std::string_view op, Tensor result, std::initializer_list<Tensor> operands,
              Rule rule) {
  return record(op, std::move(result), std::span(operands.begin(), operands.size()),
                std::move(rule));
}

}  // namespace gradfuzz::native
