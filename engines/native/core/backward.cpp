// The reverse-mode driver: collect the nodes below the outputs, keep those that lead to a target,
// and run their rules in the reverse order of the tape.
#include <algorithm>
#include <unordered_set>

#include "engines/native/core/runtime.h"
#include "engines/native/ops/ops.h"

namespace gradfuzz::native {
namespace {

void check(const Request& request) {
  const char* op = request.accumulates ? "backward" : "grad";
  if (request.of.size() != request.cotangents.size()) {
    fail(op, ": ", std::ssize(request.of), " outputs have ", std::ssize(request.cotangents),
         " cotangents");
  }
  for (size_t i = 0; i < request.of.size(); ++i) {
    const Tensor& output = request.of[i];
    const Tensor& cotangent = request.cotangents[i];
    if (!output.requires_grad()) fail(op, ": an output depends on no leaf");
    if (!cotangent.defined())
      fail(op, ": an output of shape ", output.shape(), " has no cotangent");
    if (cotangent.shape() != output.shape()) {
      fail(op, ": an output of shape ", output.shape(), " has a cotangent of shape ",
           cotangent.shape());
    }
  }
  if (!std::ranges::all_of(request.wrt, &Tensor::requires_grad)) {
    fail(op, ": a gradient is asked for in a constant");
  }
}

Visits collect(const Request& request) {
  Visits visits;
  std::unordered_set<const Node*> seen;
  const auto reach = [&](const NodePtr& node) {
    if (node && seen.insert(node.get()).second) visits.push_back({node});
  };
  for (const Tensor& output : request.of) reach(output.node());
  for (size_t next = 0; next < visits.size();) {
    const Node& node = *visits[next++].node;
    for (const Saved& input : node.inputs) reach(input.node);
  }
  std::ranges::sort(visits, {}, [](const Visit& visit) { return visit.node->position; });
  for (Visit& visit : visits) visit.target = request.accumulates && visit.node->is_leaf();
  for (const Tensor& x : request.wrt) {
    if (Visit* visit = find_visit(visits, x.node())) visit->target = true;
  }
  return visits;
}

void add_to(Tensor& sum, const Tensor& term) { sum = sum.defined() ? sum + term : term; }

void release(Node& node) {
  node.rule = nullptr;
  node.output.storage.reset();
  for (Saved& input : node.inputs) input.storage.reset();
}

void run_rule(Tape& tape, const Visit& visit, Visits& visits, bool keep_graph) {
  Node& node = *visit.node;
  bool ran = false;
  for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
    const Saved& input = node.inputs[operand];
    Visit* next = find_visit(visits, input.node);
    if (next == nullptr || !next->needed) continue;
    if (!node.rule) fail("an earlier pass through ", node.op, " did not keep the graph");
    ran = true;
    const Tensor gradient = node.rule({visit.node, visit.gradient, operand});
    if (!gradient.defined()) continue;
    tape.deliver(node, *next, to(sum_to(gradient, input.layout.shape), input.dtype));
  }
  if (ran && !keep_graph) release(node);
}

}  // namespace

Visit* find_visit(Visits& visits, const NodePtr& node) {
  if (!node) return nullptr;
  const auto found = std::ranges::lower_bound(
      visits, node->position, {}, [](const Visit& visit) { return visit.node->position; });
  return found != visits.end() && found->node == node ? &*found : nullptr;
}

void Tape::prune(const Request& /*request*/, Visits& visits) {
  for (Visit& visit : visits) {
    visit.needed = visit.target || std::ranges::any_of(visit.node->inputs, [&](const Saved& input) {
                     return input.node && find_visit(visits, input.node)->needed;
                   });
  }
}

void Tape::deliver(const Node& /*from*/, Visit& to, const Tensor& gradient) {
  add_to(to.gradient, gradient);
}

void Tape::accumulate(const Tensor& leaf, const Tensor& gradient) {
  // The first gradient may be the caller's own cotangent, which the leaf must not keep.
  const Tensor before = leaf.accumulated();
  leaf->accumulated = (before.defined() ? before + gradient : clone(gradient)).state();
}

Tensors Tape::differentiate(const Request& request) {
  check(request);
  Visits visits = collect(request);
  prune(request, visits);

  const bool create_graph = request.options.create_graph;
  const Recording recording(create_graph);
  for (size_t i = 0; i < request.of.size(); ++i) {
    add_to(find_visit(visits, request.of[i].node())->gradient,
           to(request.cotangents[i], request.of[i].dtype()));
  }
  for (auto visit = visits.rbegin(); visit != visits.rend(); ++visit) {
    if (!visit->needed || !visit->gradient.defined()) continue;
    run_rule(*this, *visit, visits, create_graph || request.options.keep_graph);
    if (!visit->target) visit->gradient = {};
  }

  // Leaves change only now, so a pass that is refused half way leaves them as they were.
  for (const Visit& visit : visits) {
    if (!request.accumulates || !visit.gradient.defined()) continue;
    if (auto leaf = visit.node->leaf.lock()) accumulate(Tensor(std::move(leaf)), visit.gradient);
  }
  Tensors gradients;
  for (const Tensor& x : request.wrt) {
    const Visit* visit = find_visit(visits, x.node());
    const Tensor gradient = visit != nullptr ? visit->gradient : Tensor();
    gradients.push_back(!create_graph && gradient.requires_grad() ? gradient.detach() : gradient);
  }
  return gradients;
}

Tensors grad(const Tensors& of, const Tensors& cotangents, const Tensors& wrt,
             PassOptions options) {
  return runtime().tape->differentiate({of, cotangents, wrt, false, options});
}

void backward(const Tensors& of, const Tensors& cotangents, PassOptions options) {
  runtime().tape->differentiate({of, cotangents, {}, true, options});
}

}  // namespace gradfuzz::native
