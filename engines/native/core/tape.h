#pragma once

#include <functional>
#include <span>

#include "engines/native/core/tensor.h"

namespace gradfuzz::native {

/// A tensor as it was when an op read or made it. It holds no handle, so the graph has no cycles.
struct Saved {
  std::shared_ptr<Storage> storage;
  DType dtype = DType::kF64;
  Layout layout;
  int64_t version = 0;
  NodePtr node;
};

/// What a backward rule is given. A saved value is checked when the rule asks for it, so a later
/// write spoils only the rules that need the old value.
struct Step {
  const NodePtr& node;
  /// The cotangent of the result.
  const Tensor& grad;
  /// Whose gradient is wanted.
  size_t operand;

  Tensor input(size_t position = 0) const;
  Tensor output() const;
  const Dims& shape(size_t position = 0) const;
};

/// Returns one operand's gradient, or none if it is zero; axes that the op broadcast may be left
/// unsummed. Rules are written in ordinary ops, so recording them gives the next order.
using Rule = std::function<Tensor(const Step&)>;

/// One recorded op, or a leaf.
struct Node {
  explicit Node(std::string_view name);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  bool is_leaf() const { return inputs.empty(); }

  /// Must outlive the node, as a literal does.
  std::string_view op;
  /// On the tape: greater than that of every input's node.
  uint64_t position;
  std::vector<Saved> inputs;
  Saved output;
  /// Empty once a pass that did not keep the graph has run it.
  Rule rule;
  std::weak_ptr<TensorState> leaf;
};

bool is_recording();

/// Turns recording on or off for a scope.
class Recording {
 public:
  explicit Recording(bool on);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

 private:
  bool before_;
};

/// Gives a new `result` its history, if recording is on and an operand has one. Returns it.
Tensor record(std::string_view op, Tensor result, std::span<const Tensor> operands, Rule rule);
Tensor record(std::string_view op, Tensor result, std::initializer_list<Tensor> operands,
              Rule rule);

struct PassOptions {
  bool keep_graph = false;
  /// Records the pass itself. This implies keeping the graph.
  bool create_graph = false;
};

/// One backward pass, as it was asked for.
struct Request {
  Tensors of;
  Tensors cotangents;
  Tensors wrt;
  /// Adds to every leaf that is reached, instead of returning the gradients in `wrt`.
  bool accumulates = false;
  PassOptions options;
};

/// A node's part in one pass.
struct Visit {
  NodePtr node;
  /// Its gradient is asked for.
  bool target = false;
  /// It is a target, or has a needed input.
  bool needed = false;
  Tensor gradient;
};

/// In the order of the tape.
using Visits = std::vector<Visit>;

/// Null if `node` is null or takes no part.
Visit* find_visit(Visits& visits, const NodePtr& node);

/// The steps of differentiation. Each is virtual so that faults/ can break one without leaving a
/// trace here.
class Tape {
 public:
  virtual ~Tape() = default;

  // In backward.cpp.
  virtual Tensors differentiate(const Request& request);
  /// Marks the nodes that lead to a target.
  virtual void prune(const Request& request, Visits& visits);
  /// Adds a gradient that the rule of `from` gave for one of its inputs.
  virtual void deliver(const Node& from, Visit& to, const Tensor& gradient);
  virtual void accumulate(const Tensor& leaf, const Tensor& gradient);

  // In mutation.cpp.
  virtual void count_write(std::string_view op, const Tensor& target);
  /// The gradient that the old base gets, after a write through a view with this layout.
  virtual Tensor outside_of(const Layout& view, const Tensor& storage_gradient);
  /// Derives a view's history anew from its base, whose history a write has replaced.
  virtual void refresh_view(const Tensor& view);
};

/// The gradients in `wrt`, which may be intermediates. One that `of` does not depend on gets none.
Tensors grad(const Tensors& of, const Tensors& cotangents, const Tensors& wrt,
             PassOptions options = {});
/// Adds to `accumulated()` of every leaf that `of` depends on.
void backward(const Tensors& of, const Tensors& cotangents, PassOptions options = {});

/// Overwrites `target` with `value`, of the same shape, and gives it that value's history.
void assign(std::string_view op, const Tensor& target, const Tensor& value);
/// Adds `delta` to `target` without recording, as an optimizer does.
void update(const Tensor& target, const Tensor& delta);

}  // namespace gradfuzz::native
