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
    for (const DType dtype : types_of(c)) coarsest_ = std::max(coarsest_, real_type(dtype));
    for (size_t query = 0; query < c.queries.size(); ++query) {
      for (const ValueId id : c.queries[query].results)
        results_[id].resize(trace.like(id).number_count());
      for (const Sweep& sweep : sweeps_of(c, query)) add(sweep);
    }
  }

  const std::map<ValueId, Numbers>& results() const { return results_; }
  /// The greatest magnitude of any direction, tangent or adjoint.
  double largest() const { return largest_; }

 private:
  using Kind = Node::Kind;
  /// The mixed derivatives of every node's number along each set of some directions. A set is the
  /// bits of its position.
  using Family = std::vector<Numbers>;

  void add(const Sweep& sweep) {
    const Numbers derivatives = sweep.reverse ? sweep_reverse(sweep) : sweep_forward(sweep);
    for (const Sweep::Read& read : sweep.reads) {
      Number* result = results_[read.result].data();
      const DType dtype = real_type(trace_.like(read.at).dtype);
      for (const Scalar& x : trace_.run().numbers(read.at)) {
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
      const std::vector<Scalar> place = trace_.run().numbers(placed.at);
      const Input* given = trace_.source().given(placed.direction);
      for (size_t i = 0; i < place.size(); ++i) {
        if (!place[i].varies()) continue;
        numbers[place[i].node] += given != nullptr
                                      ? Number(given->value.data[i])
                                      : Steps::restarted(results_.at(placed.direction)[i]);
      }
    }
    return numbers;
  }

  void note_magnitudes(const Numbers& numbers) {
    for (const Number& number : numbers) largest_ = std::max(largest_, number.magnitude);
  }

  /// Calls `visit(operand, change)` with how the node's slope in each operand changes along a set.
  template <class Visit>
  void for_each_change(NodeId id, size_t set, const Family& moves, Visit&& visit) {
    static_assert(kMostOrder == 3, "a set of three directions needs a fourth derivative");
    const Node& node = trace_.tape().nodes()[id];
    if (node.kind == Kind::kMultiply) {
      visit(node.a, moves[set][node.b]);
      visit(node.b, moves[set][node.a]);
    } else if (node.kind == Kind::kApply) {
      Number change = moves[set][node.a] * steps_.second(id);
      if (set == 3) change += moves[1][node.a] * moves[2][node.a] * steps_.third(id);
      visit(node.a, change);
    }
  }

  /// The values' own derivatives. The empty set has none.
  Family moves_along(const std::vector<Field>& directions) {
    Family moves(1);
    for (const Field& direction : directions)
      std::ranges::move(tangents(direction, moves), std::back_inserter(moves));
    return moves;
  }

  /// A mixed derivative moves like a tangent, fed by each step's curvature.
  Family tangents(const Field& direction, const Family& moves) {
    Family family{spread(direction)};
    family.resize(moves.size(), Numbers(moves.size() > 1 ? family[0].size() : 0));
    for (size_t set = 0; set < family.size(); ++set) {
      for (size_t part = set; part != 0; part = (part - 1) & set) {
        for (NodeId id = 0; id < std::ssize(family[set]); ++id) {
          for_each_change(id, part, moves, [&](NodeId operand, const Number& change) {
            family[set][id] += family[set ^ part][operand] * change;
          });
        }
      }
      push_tangents(steps_, family[set]);
      note_magnitudes(family[set]);
    }
    return family;
  }

  Numbers sweep_forward(const Sweep& sweep) {
    return std::move(tangents(sweep.direction, moves_along(sweep.along)).back());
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
    const Family moves = moves_along(sweep.along);
    Family adjoints(moves.size());
    for (size_t set = 0; set < adjoints.size(); ++set) {
      Numbers& own = adjoints[set] = spread(set == 0 ? sweep.direction : Field());
      for (auto id = static_cast<NodeId>(own.size()); id-- > 0;) {
        pull_back(id, own);
        for (size_t part = set; part != 0; part = (part - 1) & set) {
          for_each_change(id, part, moves, [&](NodeId operand, const Number& change) {
            own[operand] += adjoints[set ^ part][id] * change;
          });
        }
      }
      note_magnitudes(own);
    }
    return std::move(adjoints.back());
  }

  const Trace& trace_;
  Steps& steps_;
  std::map<ValueId, Numbers> results_;
  double largest_ = 0;
  DType coarsest_ = DType::kF64;
};

}  // namespace gradfuzz
