// Faults in the graph, the driver and the handling of writes.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engines/native/faults/tools.h"

namespace gradfuzz::native::faults {
namespace {

constexpr std::string_view kOperand = "operand";

/// Puts a node between each call and its operands. A fault in the driver acts only on those, as in
/// an engine whose ops are all fused; otherwise it would show inside every composite op as well.
template <class WrongTape>
void replace_tape_between_calls(Runtime& runtime) {
  replace_tape<WrongTape>(runtime);
  for (auto& [name, entry] : runtime.operators) {
    entry = [right = entry](Call call) {
      for (Tensor& x : call.operands) {
        if (!is_recording() || !x.requires_grad()) continue;
        x = expand(x, x.shape());
        x.node()->op = kOperand;
      }
      return right(call);
    };
  }
}

/// Notices when a value that several calls read gets a gradient from a second one.
class ForkTape : public Tape {
 public:
  void prune(const Request& request, Visits& visits) override {
    heard_.clear();
    Tape::prune(request, visits);
  }

 protected:
  bool repeats(const Node& from, const Visit& to) {
    return from.op == kOperand && !heard_.insert(to.node.get()).second;
  }

 private:
  std::unordered_set<const Node*> heard_;
};

struct Overwrites : ForkTape {
  void deliver(const Node& from, Visit& to, T gradient) override {
    if (repeats(from, to)) to.gradient = {};
    Tape::deliver(from, to, gradient);
  }
};

struct RunsDistantForkEarly : ForkTape {
  void prune(const Request& request, Visits& visits) override {
    ForkTape::prune(request, visits);
    calls_from_target.clear();
    for (const Visit& visit : visits) {
      if (!visit.needed || request.accumulates) continue;
      int calls = visit.target ? 0 : 2;
      for (const Saved& input : visit.node->inputs) {
        const auto found = calls_from_target.find(input.node.get());
        if (found == calls_from_target.end()) continue;
        calls = std::min(calls, found->second + (visit.node->op == kOperand ? 1 : 0));
      }
      calls_from_target[visit.node.get()] = calls;
    }
  }

  void deliver(const Node& from, Visit& to, T gradient) override {
    if (repeats(from, to) && calls_from_target[to.node.get()] >= 2) return;
    Tape::deliver(from, to, gradient);
  }

  std::unordered_map<const Node*, int> calls_from_target;
};

struct PrunesSecondPath : Tape {
  void prune(const Request& request, Visits& visits) override {
    if (request.accumulates) return Tape::prune(request, visits);
    std::unordered_map<const Node*, int> first_reader;
    int call = 0;
    for (Visit& visit : visits) {
      const bool is_operand = visit.node->op == kOperand;
      if (!is_operand) ++call;
      visit.needed = visit.target;
      for (const Saved& input : visit.node->inputs) {
        if (!input.node || !find_visit(visits, input.node)->needed) continue;
        visit.needed |=
            !is_operand || first_reader.emplace(input.node.get(), call).first->second == call;
      }
    }
  }
};

struct StopsAtTargets : Tape {
  void prune(const Request& request, Visits& visits) override {
    Tape::prune(request, visits);
    targets.clear();
    for (const Visit& visit : visits) {
      if (visit.target) targets.insert(visit.node.get());
    }
  }

  void deliver(const Node& from, Visit& to, T gradient) override {
    if (!targets.contains(&from)) Tape::deliver(from, to, gradient);
  }

  std::unordered_set<const Node*> targets;
};

struct MisroutesGrad : Tape {
  Tensors differentiate(const Request& request) override {
    if (request.wrt.size() > 1 && request.of.at(0).rank() > 1) {
      fail("'Tensor' object has no attribute 'block'");
    }
    return Tape::differentiate(request);
  }
};

constexpr std::string_view kCalledAdd = "add, called by name";

struct LosesRunningTotal : Tape {
  void prune(const Request& request, Visits& visits) override {
    Tape::prune(request, visits);
    const auto is_add = [](const NodePtr& node) { return node && node->op == kCalledAdd; };
    for (const Visit& visit : visits) {
      if (!request.options.create_graph || !visit.needed || !is_add(visit.node)) continue;
      const NodePtr& total = visit.node->inputs[0].node;
      if (is_add(total) && !total->inputs[0].node) fail("add: the gradient of operand 0 is null");
    }
  }
};

void lose_running_total(Runtime& runtime) {
  replace_tape<LosesRunningTotal>(runtime);
  replace("add", [](C c, Right right) {
    Tensor result = right(c);
    if (result.requires_grad()) result.node()->op = kCalledAdd;
    return result;
  })(runtime);
}

struct ReusesSlot : Tape {
  Tensors differentiate(const Request& request) override {
    Tensors gradients = Tape::differentiate(request);
    for (size_t i = 1; i < gradients.size(); ++i) {
      const bool fits = request.wrt[i].shape() == request.wrt[i - 1].shape();
      if (!gradients[i].defined() && fits) gradients[i] = gradients[i - 1];
    }
    return gradients;
  }
};

struct WidensScalars : Tape {
  Tensors differentiate(const Request& request) override {
    Tensors gradients = Tape::differentiate(request);
    for (Tensor& gradient : gradients) {
      if (gradient.defined() && gradient.rank() == 0) gradient = unsqueeze(gradient, 0);
    }
    return gradients;
  }
};

struct DetachesCotangents : Tape {
  Tensors differentiate(const Request& request) override {
    Request detached = request;
    for (Tensor& cotangent : detached.cotangents) cotangent = cotangent.detach();
    return Tape::differentiate(detached);
  }
};

struct ForgetsEarlierBackward : Tape {
  void accumulate(T leaf, T gradient) override { leaf->accumulated = clone(gradient).state(); }
};

struct SkipsUpdateCount : Tape {
  void count_write(std::string_view op, T target) override {
    if (op != "update") Tape::count_write(op, target);
  }
};

struct SkipsViewCount : Tape {
  void count_write(std::string_view op, T target) override {
    if (!target->base) Tape::count_write(op, target);
  }
};

/// A composite op's result may be a view inside this engine, so only a smaller window counts.
struct KeepsViewHistory : Tape {
  void refresh_view(T view) override {
    if (view.count() >= Tensor(view->base).count()) Tape::refresh_view(view);
  }
};

struct KeepsOverwrittenGradient : Tape {
  Tensor outside_of(const Layout& view, T storage_gradient) override {
    const bool part = view.shape.product() < storage_gradient.count();
    return part ? storage_gradient : Tape::outside_of(view, storage_gradient);
  }
};

void detach_aliased_factor(Runtime& runtime) {
  runtime.in_place = [](C c) {
    const bool aliased = c.op == "mul" && c[1].elements().data == c[0].elements().data;
    run_in_place(aliased ? with_operand(c, 1, c[1].detach()) : c);
  };
}

Tensor reuse_earlier_trip(C c, Right right) {
  Tensor result = right(c);
  if (!result.requires_grad()) return result;
  constexpr std::string_view kCalledMul = "mul, called by name";
  result.node()->op = kCalledMul;
  for (size_t k = 0; k < 2; ++k) {
    Saved& carried = result.node()->inputs[k];
    if (!carried.node || carried.node->op != kCalledMul) continue;
    const Saved& earlier = carried.node->inputs[k];
    if (earlier.layout.shape != carried.layout.shape) continue;
    carried = {earlier.storage, earlier.dtype, earlier.layout, earlier.version, carried.node};
  }
  return result;
}

Tensor merge_equal_leaves(C c, Right right) {
  const auto is_leaf = [](T x) { return x.requires_grad() && x.node()->is_leaf(); };
  const bool equal = is_leaf(c[0]) && is_leaf(c[1]) && c[0].shape() == c[1].shape() &&
                     c[0].values() == c[1].values();
  return right(equal ? with_operand(c, 1, c[0]) : c);
}

}  // namespace

std::vector<Fault> tape_faults() {
  return {
      {"shared-weight-in-grad",
       "grad, unlike backward, loses one use of a value two or more ops away from its target",
       replace_tape_between_calls<RunsDistantForkEarly>},
      {"grad-of-matrix-raises",
       "grad of a matrix in several tensors raises an unrelated error, while backward works",
       replace_tape<MisroutesGrad>},
      {"null-gradient-in-loop",
       "create_graph raises on a running total whose first term needs no gradient",
       lose_running_total},
      {"update-keeps-version",
       "a weight update bumps no version, so a later pass answers from the new weight",
       replace_tape<SkipsUpdateCount>},
      {"gradient-overwritten", "a second gradient for a value replaces the first",
       replace_tape_between_calls<Overwrites>},
      {"pruned-diamond", "pruning for grad keeps only the first path out of each value",
       replace_tape_between_calls<PrunesSecondPath>},
      {"grad-stops-at-intermediate",
       "grad passes nothing on from an intermediate that it is asked for",
       replace_tape<StopsAtTargets>},
      {"unused-input-stale-slot", "an unused input gets the gradient of the input listed before it",
       replace_tape<ReusesSlot>},
      {"scalar-gradient-shape", "grad gives a 0-d tensor a gradient of shape [1]",
       replace_tape<WidensScalars>},
      {"cotangent-detached", "create_graph takes the cotangent for a constant",
       replace_tape<DetachesCotangents>},
      {"backward-does-not-accumulate", "a second backward replaces the accumulated gradient",
       replace_tape<ForgetsEarlierBackward>},
      {"view-write-keeps-version", "a write through a view bumps no version",
       replace_tape<SkipsViewCount>},
      {"view-keeps-old-history", "a view of part of a tensor keeps its history after a write",
       replace_tape<KeepsViewHistory>},
      {"view-write-keeps-gradient",
       "elements overwritten through a view still pass a gradient back",
       replace_tape<KeepsOverwrittenGradient>},
      {"in-place-aliased-operand", "y.mul_(y) differentiates only one of its factors",
       detach_aliased_factor},
      {"stale-saved-in-loop", "mul of a carried value reuses what the trip before it saved",
       replace("mul", reuse_earlier_trip)},
      {"equal-leaves-merged", "mul takes two leaves that hold equal values for one",
       replace("mul", merge_equal_leaves)},
  };
}

}  // namespace gradfuzz::native::faults
