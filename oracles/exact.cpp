#include "oracles/exact.h"

#include <algorithm>

namespace gradfuzz {
namespace {

using Kind = Node::Kind;

/// Passes a node's adjoint on to its operands, as far as that is linear in the adjoint.
void pull_back(const Tape& tape, const Node& node, const Flow& adjoint,
               std::vector<Flow>& adjoints) {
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
      adjoints[node.a] += adjoint * tape.nodes()[node.b].value;
      adjoints[node.b] += adjoint * tape.nodes()[node.a].value;
      break;
    case Kind::kApply:
      adjoints[node.a] += adjoint * tape.jet(node).slopes.first;
      break;
  }
}

}  // namespace

Exact::Exact(const Trace& trace) : trace_(trace) {
  const Case& c = trace.source();
  for (size_t query = 0; query < c.queries.size(); ++query) {
    for (const ValueId id : c.queries[query].results)
      results_[id].resize(trace.like(id).cells.size());
    for (const Sweep& sweep : sweeps_of(c, query)) {
      const PerNode derivatives = sweep.reverse ? sweep_reverse(sweep) : sweep_forward(sweep);
      for (const Sweep::Read& read : sweep.reads) {
        Ball* result = results_[read.result].data();
        for (const Scalar& x : trace.run().read(read.at).data) {
          if (x.varies()) *result = *result + derivatives[x.node].ball();
          ++result;
        }
      }
    }
  }
}

std::vector<Ball> Exact::elements(ValueId id) const {
  if (const auto found = results_.find(id); found != results_.end()) return found->second;
  std::vector<Ball> numbers;
  for (const Scalar& x : trace_.run().read(id).data) numbers.push_back(x.number);
  return numbers;
}

std::vector<Ball> Exact::final_elements(const Input& given) const {
  std::vector<Ball> numbers = elements(given.id);
  for (const Query& query : trace_.source().queries) {
    if (query.kind != Query::Kind::kUpdate || query.wrt[0] != given.id) continue;
    const std::vector<Ball> delta = elements(query.seeds[0]);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = numbers[i] + delta[i];
  }
  return numbers;
}

Exact::PerNode Exact::spread(const Field& field) const {
  PerNode numbers(trace_.tape().nodes().size());
  for (const Placed& placed : field) {
    const Tensor place = trace_.run().read(placed.at);
    const std::vector<Ball> seed = elements(placed.seed);
    for (size_t i = 0; i < seed.size(); ++i) {
      if (place.data[i].varies()) numbers[place.data[i].node] += seed[i];
    }
  }
  return numbers;
}

void Exact::note_magnitudes(const PerNode& flows) {
  for (const Flow& flow : flows) largest_ = std::max(largest_, flow.magnitude);
}

Exact::PerNode Exact::tangents(const Field& direction) {
  PerNode numbers = spread(direction);
  trace_.tape().push_tangents(numbers);
  note_magnitudes(numbers);
  return numbers;
}

Exact::PerNode Exact::sweep_forward(const Sweep& sweep) {
  PerNode first = tangents(sweep.seed);
  if (sweep.along.empty()) return first;
  // The mixed part of a hyper-dual number moves like a tangent, fed by each step's curvature.
  const Tape& tape = trace_.tape();
  const PerNode second = tangents(sweep.along);
  PerNode mixed(first.size());
  for (size_t i = 0; i < mixed.size(); ++i) {
    const Node& node = tape.nodes()[i];
    if (node.kind == Kind::kMultiply) {
      mixed[i] += first[node.a] * second[node.b];
      mixed[i] += first[node.b] * second[node.a];
    } else if (node.kind == Kind::kApply) {
      mixed[i] += first[node.a] * second[node.a] * tape.jet(node).slopes.second;
    }
  }
  tape.push_tangents(mixed);
  note_magnitudes(mixed);
  return mixed;
}

Exact::PerNode Exact::sweep_reverse(const Sweep& sweep) {
  const Tape& tape = trace_.tape();
  const bool second_order = !sweep.along.empty();
  PerNode adjoints = spread(sweep.seed);
  const PerNode along = second_order ? tangents(sweep.along) : PerNode();
  PerNode changes(along.size());
  for (size_t i = adjoints.size(); i-- > 0;) {
    const Node& node = tape.nodes()[i];
    const Flow adjoint = adjoints[i];
    if (!adjoint.is_exact_zero()) pull_back(tape, node, adjoint, adjoints);
    if (!second_order) continue;
    if (!changes[i].is_exact_zero()) pull_back(tape, node, changes[i], changes);
    if (node.kind == Kind::kMultiply) {
      changes[node.a] += adjoint * along[node.b];
      changes[node.b] += adjoint * along[node.a];
    } else if (node.kind == Kind::kApply) {
      changes[node.a] += adjoint * along[node.a] * tape.jet(node).slopes.second;
    }
  }
  note_magnitudes(adjoints);
  note_magnitudes(changes);
  return second_order ? std::move(changes) : std::move(adjoints);
}

}  // namespace gradfuzz
