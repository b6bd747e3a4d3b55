#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "ops/interpreter/trace.h"
#include "ops/rewrites/types.h"
#include "ops/scalar/tangents.h"
#include "oracles/jets/sweeps.h"

namespace gradfuzz {

/// Answers all queries of a trace by sweeping its jets, in the arithmetic of `Steps`, which has the
/// members of BoundedSteps.
template <class Steps>
class JetSweeps {
 public:
  using Number = typename Steps::Number;
  using Numbers = std::vector<Number>;

  JetSweeps(const Trace& trace, Steps& steps) : trace_(trace), steps_(steps) {
    const Case& c = trace.source();
    for (const DType dtype : types_of(c)) coarsest_ = std::max(coarsest_, dtype);
    for (size_t query = 0; query < c.queries.size(); ++query) {
      for (const ValueId id : c.queries[query].results)
        results_[id].resize(trace.like(id).cells.size());
      for (const Sweep& sweep : sweeps_of(c, query)) add(sweep);
    }
  }

  const std::map<ValueId, Numbers>& results() const { return results_; }
  /// The greatest magnitude of any direction, tangent or adjoint.
  double largest() const { return largest_; }

 private:
  using Kind = Node::Kind;

  void add(const Sweep& sweep) {
    const Numbers derivatives = sweep.reverse ? sweep_reverse(sweep) : sweep_forward(sweep);
    for (const Sweep::Read& read : sweep.reads) {
      Number* result = results_[read.result].data();
      const DType dtype = trace_.like(read.at).dtype;
      for (const Scalar& x : trace_.run().read(read.at).data) {
        // The parts that several sweeps give may meet anywhere on their way, in any of the types.
        const bool has_other_part = !result->is_exact_zero();
        if (x.varies()) *result += derivatives[x.node];
        steps_.round(*result++, has_other_part ? std::max(dtype, coarsest_) : dtype);
      }
    }
  }

  /// One number for each node of the tape.
  Numbers spread(const Field& field) const {
    Numbers numbers(trace_.tape().nodes().size());
    for (const Placed& placed : field) {
      const Tensor place = trace_.run().read(placed.at);
      const Input* given = trace_.source().given(placed.direction);
      for (int64_t i = 0; i < place.size(); ++i) {
        if (!place.data[i].varies()) continue;
        numbers[place.data[i].node] += given != nullptr
                                           ? Number(given->value.data[i])
                                           : Steps::restarted(results_.at(placed.direction)[i]);
      }
    }
    return numbers;
  }

  void note_magnitudes(const Numbers& numbers) {
    for (const Number& number : numbers) largest_ = std::max(largest_, number.magnitude);
  }

  Numbers tangents(const Field& direction) {
    Numbers numbers = spread(direction);
    push_tangents(steps_, numbers);
    note_magnitudes(numbers);
    return numbers;
  }

  Numbers sweep_forward(const Sweep& sweep) {
    Numbers first = tangents(sweep.direction);
    if (sweep.along.empty()) return first;
    // The mixed part of a hyper-dual number moves like a tangent, fed by each step's curvature.
    const Numbers second = tangents(sweep.along);
    Numbers mixed(first.size());
    for (NodeId id = 0; id < std::ssize(mixed); ++id) {
      const Node& node = trace_.tape().nodes()[id];
      if (node.kind == Kind::kMultiply) {
        mixed[id] += first[node.a] * second[node.b];
        mixed[id] += first[node.b] * second[node.a];
      } else if (node.kind == Kind::kApply) {
        mixed[id] += first[node.a] * second[node.a] * steps_.second(id);
      }
    }
    push_tangents(steps_, mixed);
    note_magnitudes(mixed);
    return mixed;
  }

  /// Passes a node's adjoint on to its operands, as far as that is linear in the adjoint.
  void pull_back(NodeId id, Numbers& adjoints) {
    if (adjoints[id].is_exact_zero()) return;
    const Node& node = trace_.tape().nodes()[id];
    steps_.round(adjoints[id], node.dtype);
    const Number adjoint = adjoints[id];
    switch (node.kind) {
      case Kind::kConstant:
      case Kind::kSource:
        break;
      case Kind::kSite:
        adjoints[node.a] += adjoint;
        break;
      case Kind::kAdd:
      case Kind::kSubtract:
        adjoints[node.a] += adjoint;
        adjoints[node.b] += (node.kind == Kind::kAdd ? adjoint : -adjoint);
        break;
      case Kind::kMultiply:
        adjoints[node.a] += adjoint * steps_.value(node.b);
        adjoints[node.b] += adjoint * steps_.value(node.a);
        break;
      case Kind::kApply:
        adjoints[node.a] += adjoint * steps_.first(id);
        break;
    }
  }

  Numbers sweep_reverse(const Sweep& sweep) {
    const bool second_order = !sweep.along.empty();
    Numbers adjoints = spread(sweep.direction);
    const Numbers along = second_order ? tangents(sweep.along) : Numbers();
    Numbers changes(along.size());
    for (auto id = static_cast<NodeId>(adjoints.size()); id-- > 0;) {
      pull_back(id, adjoints);
      if (!second_order) continue;
      pull_back(id, changes);
      const Node& node = trace_.tape().nodes()[id];
      if (node.kind == Kind::kMultiply) {
        changes[node.a] += adjoints[id] * along[node.b];
        changes[node.b] += adjoints[id] * along[node.a];
      } else if (node.kind == Kind::kApply) {
        changes[node.a] += adjoints[id] * along[node.a] * steps_.second(id);
      }
    }
    note_magnitudes(adjoints);
    note_magnitudes(changes);
    return second_order ? std::move(changes) : std::move(adjoints);
  }

  const Trace& trace_;
  Steps& steps_;
  std::map<ValueId, Numbers> results_;
  double largest_ = 0;
  DType coarsest_ = DType::kF64;
};

}  // namespace gradfuzz
