#pragma once

#include "ops/scalar/flow.h"
#include "ops/scalar/tape.h"

namespace gradfuzz {

/// How a sweep sees a tape's steps: here as they are, with worst-case bounds on their rounding.
struct BoundedSteps {
  using Number = Flow;

  const Tape& tape;

  Flow value(NodeId id) const { return tape.nodes()[id].value; }
  Flow first(NodeId id) const { return tape.jet(tape.nodes()[id]).slopes.first; }
  Flow second(NodeId id) const { return tape.jet(tape.nodes()[id]).slopes.second; }
  Flow third(NodeId id) const {
    const Node& node = tape.nodes()[id];
    const Rounding rounding(node.dtype);
    return third_derivative(tape.jet(node), tape.nodes()[node.a].value.value);
  }
  /// Called once a number is complete. A Flow has counted its rounding on the way.
  static void round(Flow&, DType) {}
  /// A result, as the start of other paths.
  static Flow restarted(const Flow& flow) { return flow.ball(); }
};

/// Pushes first-order tangents forward. `tangents[i]` belongs to node `first + i`, and on entry
/// holds the perturbation added there; earlier nodes stand still.
template <class Steps>
void push_tangents(Steps&& steps, auto& tangents, NodeId first = 0) {
  using Number = typename std::remove_cvref_t<Steps>::Number;
  const auto of = [&](NodeId id) { return id < first ? Number() : tangents[id - first]; };
  for (NodeId id = first; id < first + std::ssize(tangents); ++id) {
    const Node& node = steps.tape.nodes()[id];
    Number& tangent = tangents[id - first];
    switch (node.kind) {
      case Node::Kind::kConstant:
      case Node::Kind::kSource:
        break;
      case Node::Kind::kSite:
        tangent += of(node.a);
        break;
      case Node::Kind::kAdd:
      case Node::Kind::kSubtract:
        tangent = of(node.a);
        tangent += node.kind == Node::Kind::kAdd ? of(node.b) : -of(node.b);
        break;
      case Node::Kind::kMultiply:
        tangent += of(node.a) * steps.value(node.b);
        tangent += of(node.b) * steps.value(node.a);
        break;
      case Node::Kind::kApply:
        tangent += of(node.a) * steps.first(id);
        break;
    }
    steps.round(tangent, node.dtype);
  }
}

}  // namespace gradfuzz
