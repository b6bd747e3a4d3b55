#include "oracles/differences/replay.h"

namespace gradfuzz {
namespace {

using Kind = Node::Kind;

constexpr double kShareOfReach = 0.25;

}  // namespace

std::optional<Outputs> replay(const Trace& trace, std::span<const Move> moves,
                              std::span<const double> scales) {
  const Tape& tape = trace.tape();
  const std::vector<Node>& nodes = tape.nodes();
  std::vector<Ball> values(nodes.size());
  std::vector<char> moved(nodes.size());
  for (size_t k = 0; k < moves.size(); ++k) {
    for (const auto& [id, direction] : moves[k].inputs) {
      const std::vector<Scalar> place = trace.run().numbers(id);
      for (size_t i = 0; i < direction.data.size(); ++i) {
        if (direction.data[i] == 0) continue;
        values[place[i].node].value += scales[k] * moves[k].step * direction.data[i];
        moved[place[i].node] = 1;
      }
    }
  }

  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    const bool binary =
        node.kind == Kind::kAdd || node.kind == Kind::kSubtract || node.kind == Kind::kMultiply;
    if ((node.a != kNoNode && moved[node.a] != 0) || (binary && moved[node.b] != 0)) moved[i] = 1;
    if (moved[i] == 0) {
      values[i] = node.value.value;
    } else if (node.kind == Kind::kMultiply) {
      values[i] = values[node.a] * values[node.b];
    } else if (binary) {
      values[i] = values[node.a] + (node.kind == Kind::kAdd ? values[node.b] : -values[node.b]);
    } else if (node.kind != Kind::kApply) {
      values[i] = values[i] + (node.a == kNoNode ? node.value : values[node.a]);
    } else {
      const Jet& jet = tape.jet(node);
      const double base = nodes[node.a].value.value;
      const Ball x = values[node.a];
      if (jet.primitive == nullptr) {
        values[i] = (x - base) * jet.slopes.first.value;
      } else if (x.value == base ||
                 std::abs(x.value - base) <= kShareOfReach * jet.primitive->reach(base)) {
        values[i] = expand(*jet.primitive, x, Grant::kNothing).value;
      } else {
        return std::nullopt;
      }
    }
  }
  for (const Margin& margin : tape.margins()) {
    const Ball above = values[margin.above];
    const Ball below = values[margin.below];
    if (above.value < below.value || overlap(above, below)) return std::nullopt;
  }

  Outputs outputs;
  for (const ValueId id : trace.source().outputs) {
    std::vector<Ball>& elements = outputs.emplace_back();
    for (const Scalar& x : trace.run().numbers(id))
      elements.push_back(x.varies() ? values[x.node] : x.value());
  }
  return outputs;
}

}  // namespace gradfuzz
