#pragma once

#include <ATen/Context.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <functional>
#include <map>

#include "torch_tensors.h"

/// Runs the forward and backward passes that the oracle asks for.
namespace gradfuzz::detail {

/// Runs its steps backwards when it ends.
class Undo {
 public:
  Undo() = default;
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) (*step)();
  }

  void add(std::function<void()> step) { steps_.push_back(std::move(step)); }

 private:
  std::vector<std::function<void()>> steps_;
};

/// Zeros stand for a gradient that autograd leaves undefined, and an undefined output gets no
/// cotangent. The graph is kept, as part of it may belong to a tensor that the function captured.
inline Tensors pull_back(const Tensors& of, const Tensors& wrt, const Tensors& cotangents,
                         bool create_graph = false) {
  Tensors live;
  Tensors live_cotangents;
  for (size_t i = 0; i < of.size(); ++i) {
    if (!of[i].defined() || !of[i].requires_grad()) continue;
    live.push_back(of[i]);
    live_cotangents.push_back(cotangents[i]);
  }
  Tensors wanted;
  std::ranges::copy_if(wrt, std::back_inserter(wanted), &at::Tensor::requires_grad);
  const Tensors found =
      live.empty() ? Tensors(wanted.size())
                   : torch::autograd::grad(live, wanted, live_cotangents, /*retain_graph=*/true,
                                           create_graph, /*allow_unused=*/true);
  Tensors gradients;
  auto next = found.begin();
  for (const at::Tensor& input : wrt) {
    const at::Tensor gradient = input.requires_grad() ? *next++ : at::Tensor();
    gradients.push_back(gradient.defined() ? gradient : at::zeros_like(input));
  }
  return gradients;
}

class TorchFunction final : public black_box::Function {
 public:
  using Arrays = black_box::Arrays;
  using Widening = black_box::Widening;
  using Situation = black_box::Situation;
  using Write = black_box::Write;

  TorchFunction(std::function<Tensors(const Tensors&)> function, Tensors inputs)
      : function_(std::move(function)), own_(std::move(inputs)) {
    const auto is_marked = [](const at::Tensor& t) { return t.defined() && t.requires_grad(); };
    const bool any_marked = std::ranges::any_of(own_, is_marked);
    for (size_t i = 0; i < own_.size(); ++i) {
      likes_.push_back(own_[i].defined() ? own_[i].detach() : own_[i]);
      if (any_marked ? !is_marked(own_[i]) : !floating_type_of(own_[i])) continue;
      if (!floating_type_of(own_[i]) || own_[i].layout() != at::kStrided) {
        throw std::invalid_argument("input " + std::to_string(i) +
                                    " requires a gradient, but is not a real, dense tensor");
      }
      positions_.push_back(i);
    }
  }

  Arrays inputs() const { return arrays_of(varied(likes_)); }

  Arrays values(const Arrays& x, Widening widening) override {
    return guarded([&](Undo& undo) {
      const Tensors y = forward(lent(fresh(x, widening), undo), undo);
      is_live_.clear();
      for (const at::Tensor& output : y) is_live_.push_back(output.requires_grad());
      return y;
    });
  }

  Arrays gradient(const Arrays& x, const Arrays& u, Widening widening) override {
    return guarded([&](Undo& undo) {
      const Tensors leaves = lent(fresh(x, widening), undo);
      const Tensors y = forward(leaves, undo);
      return pull_back(y, varied(leaves), tensors_of(u, y));
    });
  }

  Arrays second(const Arrays& x, const Arrays& u, const Arrays& w, Widening widening) override {
    return guarded([&](Undo& undo) {
      const Tensors leaves = lent(fresh(x, widening), undo);
      const Tensors y = forward(leaves, undo);
      const Tensors cotangents = tensors_of(u, y);
      for (const at::Tensor& cotangent : cotangents) cotangent.requires_grad_();
      Tensors both = varied(leaves);
      const Tensors gradients = pull_back(y, both, cotangents, /*create_graph=*/true);
      // Any gradient but a zero depends on its cotangent.
      TORCH_CHECK(std::ranges::any_of(gradients, &at::Tensor::requires_grad) ||
                      std::ranges::none_of(
                          gradients, [](const at::Tensor& g) { return g.any().item<bool>(); }),
                  "the backward pass records nothing for autograd");
      both.insert(both.end(), cotangents.begin(), cotangents.end());
      return pull_back(gradients, both, tensors_of(w, gradients));
    });
  }

  std::optional<black_box::Observation> observe(const Situation& situation, const Arrays& x,
                                                const Arrays& u, const Arrays& other) override {
    const auto& chosen = situation.chosen;
    if (situation.kind == Situation::Kind::kAbsent && std::ranges::count(chosen, true) == 0)
      return std::nullopt;
    black_box::Observation seen;
    seen.results = guarded([&](Undo& undo) {
      const Tensors leaves = lent(fresh(x, {}), undo);
      for (size_t i = 0; i < positions_.size() && situation.kind == Situation::Kind::kSubset; ++i)
        leaves[positions_[i]].requires_grad_(chosen[i]);
      if (situation.kind == Situation::Kind::kWatched)
        return watched(leaves, u, situation.packed, seen.writes, undo);
      if (situation.kind == Situation::Kind::kPoisoned) poison(undo);
      return in_situation(situation, leaves, u, other, seen.writes, undo);
    });
    return seen;
  }

  void set_seed(uint32_t seed) override { seed_ = seed; }

  /// If no output has a derivative, they have lost it by mistake.
  bool is_differentiable(size_t output) const override {
    return is_live_.at(output) || std::ranges::count(is_live_, true) == 0;
  }

  std::string input_name(size_t index) const override {
    return "input " + std::to_string(positions_.at(index));
  }

  std::string snippet(std::string_view situation) const override {
    static const std::map<std::string_view, std::string> snippets = {
        {"strided-cotangent", "f(x).backward(torch::stack({u, u}, -1).select(-1, 0));"},
        {"broadcast-cotangent", "f(x).backward(u.narrow(0, 0, 1).expand_as(u));"},
        {"ones-cotangent", "f(x).backward(torch::ones_like(u));"},
        {"zero-cotangent", "f(x).backward(u * mask);  // Some or all of the mask is zero."},
        {"absent-cotangent", "std::get<0>(f(x)).backward(u);  // Or another of the outputs."},
        {"input-subset", "f(x.detach(), w).backward(u);  // Or with another input detached."},
        {"second-backward", "auto y = f(x); y.backward(u.clone(), true); y.backward(u);"},
        {"two-forwards", "auto y = f(x); auto later = f(x / 2); y.backward(u);"},
        {"writes-cotangent", "auto copy = u.clone(); f(x).backward(u); assert(u.equal(copy));"},
        {"writes-input", "auto copy = x.clone(); f(x); assert(x.equal(copy));"},
        {"writes-saved", "auto copy = x.clone(); f(x).backward(u); assert(x.equal(copy));"},
        {"uninitialized-memory",
         "at::globalContext().setDeterministicAlgorithms(true, true); f(x).backward(u);"}};
    return snippets.contains(situation) ? "    " + snippets.at(situation) : "";
  }

 private:
  template <class Compute>
  Arrays guarded(const Compute& compute) {
    const c10::AutoGradMode recording(true);
    try {
      Undo undo;
      return arrays_of(compute(undo));
    } catch (const c10::Error& error) {
      // Autograd lets no leaf be written.
      const std::string said = error.what_without_backtrace();
      if (said.find("leaf Variable") == std::string::npos || std::exchange(writes_inputs_, true))
        throw black_box::Refused(said);
    } catch (const std::exception& error) {
      throw black_box::Raised(error.what());
    }
    return guarded(compute);
  }

  Tensors varied(const Tensors& all) const {
    Tensors some;
    for (const size_t position : positions_) some.push_back(all[position]);
    return some;
  }

  /// A leaf for each input.
  Tensors fresh(const Arrays& x, Widening widening) const {
    Tensors leaves = likes_;
    const Tensors given = tensors_of(x, varied(likes_));
    for (size_t i = 0; i < given.size(); ++i) leaves[positions_[i]] = given[i];
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i].defined()) leaves[i] = argument(leaves[i], likes_[i], widening);
    }
    for (const size_t position : positions_) leaves[position].requires_grad_();
    return leaves;
  }

  /// Puts these elements into the user's own leaves, which the function may have captured.
  Tensors lent(Tensors leaves, Undo& undo) const {
    for (const size_t i : positions_) {
      const auto is_own = [&](const at::Tensor& other) { return other.is_same(own_[i]); };
      if (!own_[i].requires_grad() || !own_[i].is_leaf() || std::ranges::count_if(own_, is_own) > 1)
        continue;
      undo.add([own = own_[i], before = likes_[i]] {
        own.set_data(before);
        own.requires_grad_();
      });
      own_[i].set_data(leaves[i].detach());
      leaves[i] = own_[i];
    }
    return leaves;
  }

  Tensors forward(Tensors arguments, Undo& undo) const {
    for (const at::Tensor& argument : varied(arguments)) {
      at::Generator generator = at::globalContext().defaultGenerator(argument.device());
      undo.add(
          [generator, state = generator.get_state()]() mutable { generator.set_state(state); });
      generator.set_current_seed(seed_);
    }
    for (size_t i = 0; i < positions_.size() && writes_inputs_; ++i) {
      at::Tensor& leaf = arguments[positions_[i]];
      leaf = argument(leaf, leaf, {});
    }
    return function_(arguments);
  }

  static void poison(Undo& undo) {
    at::Context& context = at::globalContext();
    undo.add([&context, was_on = context.deterministicAlgorithms(),
              only_warned = context.deterministicAlgorithmsWarnOnly()] {
      context.setDeterministicAlgorithms(was_on, only_warned);
    });
    context.setDeterministicAlgorithms(true, /*warn_only=*/true);
  }

  Tensors in_situation(const Situation& situation, const Tensors& leaves, const Arrays& u,
                       const Arrays& other, std::vector<Write>& writes, Undo& undo) {
    using enum Situation::Kind;
    Tensors y = forward(leaves, undo);
    Tensors cotangents = tensors_of(u, y);
    Tensors values;
    std::vector<Watch> earlier;
    for (size_t i = 0; i < y.size(); ++i) {
      cotangents[i] = situation.kind == kLikeOutput ? argument(cotangents[i], y[i], {})
                                                    : laid_out(cotangents[i], situation.kind);
      if (situation.packed) cotangents[i] = cotangents[i].contiguous();
      if (situation.kind == kPoisoned) values.push_back(y[i].detach().clone());
      if (situation.kind == kTwoForwards) earlier.emplace_back(y[i], output_name(i));
    }
    if (situation.kind == kSecondBackward) pull_back(y, varied(leaves), tensors_of(u, y));
    if (situation.kind == kTwoForwards) {
      try {
        values = forward(fresh(other, {}), undo);
      } catch (const std::exception&) {
        earlier.clear();  // The other inputs are outside its domain.
      }
    }
    for (const Watch& watch : earlier) watch.report(Write::Kind::kEarlierOutput, writes);
    for (size_t i = 0; i < y.size() && situation.kind == kAbsent; ++i) {
      if (!situation.chosen[i]) y[i] = at::Tensor();
    }
    Tensors results = pull_back(y, varied(leaves), cotangents);
    if (situation.kind == kPoisoned) results.insert(results.end(), values.begin(), values.end());
    return results;
  }

  Tensors watched(const Tensors& leaves, const Arrays& u, bool packed, std::vector<Write>& writes,
                  Undo& undo) {
    const auto watch_inputs = [&](bool with_constants) {
      std::vector<Watch> watches;
      for (size_t i = 0; i < leaves.size(); ++i) {
        const at::Tensor& leaf = leaves[i];
        if (leaf.defined() && (with_constants || leaf.requires_grad() || !floating_type_of(leaf)))
          watches.emplace_back(leaf, "input " + std::to_string(i));
      }
      return watches;
    };
    // The forward pass may update floating constants, such as the statistics of a norm.
    const std::vector<Watch> in_forward = watch_inputs(false);
    const Tensors y = forward(leaves, undo);
    for (const Watch& watch : in_forward) watch.report(Write::Kind::kInput, writes);

    Tensors cotangents = tensors_of(u, y);
    std::vector<Watch> of_cotangents;
    std::vector<Watch> in_backward = watch_inputs(true);
    for (size_t i = 0; i < y.size(); ++i) {
      if (!packed) cotangents[i] = argument(cotangents[i], y[i], {});
      of_cotangents.emplace_back(cotangents[i], output_name(i));
      in_backward.emplace_back(y[i], output_name(i));
    }
    Tensors gradients = pull_back(y, varied(leaves), cotangents);
    for (const Watch& watch : of_cotangents) watch.report(Write::Kind::kCotangent, writes);
    for (const Watch& watch : in_backward) watch.report(Write::Kind::kSaved, writes);
    return gradients;
  }

  std::function<Tensors(const Tensors&)> function_;
  /// The user's inputs, and what they held before any was lent.
  Tensors own_;
  Tensors likes_;
  /// Of the differentiated inputs.
  std::vector<size_t> positions_;
  std::vector<bool> is_live_;
  uint32_t seed_ = 0;
  bool writes_inputs_ = false;
};

}  // namespace gradfuzz::detail
