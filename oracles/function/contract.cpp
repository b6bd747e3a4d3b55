#include "oracles/function/contract.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "oracles/function/by_reference.h"
#include "oracles/function/description.h"
#include "oracles/function/precision.h"

namespace gradfuzz::black_box {
namespace {

using enum Situation::Kind;
using Choice = std::vector<bool>;

constexpr std::array<std::string_view, 13> kSituations = {
    "strided-cotangent", "broadcast-cotangent", "ones-cotangent",  "zero-cotangent",
    "absent-cotangent",  "input-subset",        "second-backward", "two-forwards",
    "writes-cotangent",  "writes-input",        "writes-saved",    "uninitialized-memory",
    "forward-mode"};
/// Up to this many tensors, every subset is tried. With more, so many are tried alone and left out.
constexpr size_t kMostForAll = 4;
constexpr size_t kMostSingled = 8;

/// The subsets of the parts that have a derivative, but for the empty and the whole one.
std::vector<Choice> subsets_of(const Parts& parts, Random& random) {
  std::vector<size_t> live;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].is_differentiable) live.push_back(i);
  }
  std::vector<Choice> subsets;
  const auto add = [&](const auto& has) {
    Choice& choice = subsets.emplace_back(parts.size());
    for (size_t k = 0; k < live.size(); ++k) choice[live[k]] = has(k);
  };
  if (live.size() <= kMostForAll) {
    for (unsigned bits = 1; bits + 1 < 1U << live.size(); ++bits)
      add([&](size_t k) { return (bits >> k & 1) != 0; });
    return subsets;
  }
  const size_t first = live.size() > kMostSingled ? random.seed() : 0;
  for (size_t i = 0; i < std::min(live.size(), kMostSingled); ++i) {
    const size_t one = i == 0 ? 0 : (first + i) % live.size();
    add([&](size_t k) { return k == one; });
    add([&](size_t k) { return k != one; });
  }
  return subsets;
}

Vector only_chosen(const Vector& vector, const Parts& parts, const Choice& choice) {
  std::vector<Vector> pieces;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Vector piece = vector[parts[i].span];
    pieces.push_back(choice[i] ? piece : filled_like(piece, 0));
  }
  return join(pieces);
}

std::string names_of(const Parts& parts, const Choice& choice) {
  std::vector<std::string> names;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (choice[i]) names.push_back(parts[i].name);
  }
  return fmt::to_string(fmt::join(names, " and "));
}

/// With zeros in the upper half of each part.
Vector lower_halves(const Vector& vector, const Parts& parts) {
  std::vector<Vector> pieces;
  for (const Part& part : parts)
    pieces.push_back(only(vector[part.span], Span{0, part.span.size()}.lower()));
  return join(pieces);
}

Breach breach_of(const Write& write) {
  switch (write.kind) {
    case Write::Kind::kCotangent:
      return {"writes-cotangent",
              fmt::format("the backward pass writes over the cotangent of {}\n  Autograd gives the "
                          "same tensor to other ops, as to both sides of a residual connection.",
                          write.tensor)};
    case Write::Kind::kInput:
      return {"writes-input",
              fmt::format("the forward pass writes to {} without telling autograd\n  Any op that "
                          "has saved that tensor then gets a wrong gradient, and no error.",
                          write.tensor)};
    case Write::Kind::kSaved:
      return {"writes-saved",
              fmt::format("the backward pass writes to {} without telling autograd\n  A second "
                          "backward pass, or another op that has saved that tensor, then reads "
                          "other values.",
                          write.tensor)};
    default:
      return {"two-forwards",
              fmt::format("a second forward pass writes over {} of the first one", write.tensor)};
  }
}

}  // namespace

Allowed::Allowed(const std::vector<std::string>& names) : names_(names.begin(), names.end()) {
  for (const std::string& name : names) {
    if (std::ranges::count(kSituations, name) > 0 || name == "contract" || name == "unused-input")
      continue;
    throw std::invalid_argument(
        fmt::format("allow has \"{}\", which is not one of {}, unused-input and contract", name,
                    fmt::join(kSituations, ", ")));
  }
  if (has("contract")) {
    for (const std::string_view name : kSituations) names_.emplace(name);
  }
  if (has("strided-cotangent")) names_.emplace("broadcast-cotangent");
  if (has("second-backward")) names_.emplace("writes-saved");
}

struct Contract::Trial {
  std::string_view name;
  /// It completes "the gradient is wrong when".
  std::string when;
  Run given;
  /// If empty, it is the ordinary gradient.
  Run right;
};

Contract::Run Contract::in(Situation situation) {
  return [this, situation = std::move(situation)](const Vector& x, const Vector& u) {
    std::vector<Vector> vectors = {x, u};
    if (situation.kind == kTwoForwards)
      vectors.push_back(random_.near(x * 0.5, map_.inputs(), 0.5));
    std::optional<Answer> answer = map_.observe(situation, std::move(vectors));
    if (answer) writes_ = std::move(answer->writes);
    return answer ? std::optional(answer->elements) : std::nullopt;
  };
}

/// A breach is a gross error, so float64's digits are not needed to see it.
DType Contract::coarsest() {
  if (is_16_bit(lenience_.given)) return lenience_.given;
  const auto is_coarse = [&](const Part& input) {
    return precision_.has_16_bit_gradient(input.span);
  };
  return std::ranges::any_of(map_.inputs(), is_coarse) ? DType::kBF16 : DType::kF32;
}

std::optional<Breach> Contract::attempt(const Trial& trial) {
  if (allowed_.has(trial.name)) return std::nullopt;
  const std::string name(trial.name);
  const std::optional<Vector> given = trial.given(site_.x, site_.u);
  if (!given && map_.trouble().empty()) return std::nullopt;
  // A framework may free a graph, or refuse one whose tensors were written.
  if (!given && map_.has_refused() && name == "second-backward") {
    notes_.emplace_back("a second backward pass is refused");
    return std::nullopt;
  }
  if (!given)
    return Breach{name,
                  fmt::format("an error is raised when {}\n  {}", trial.when, map_.trouble())};

  const std::optional<Vector> right = trial.right ? trial.right(site_.x, site_.u) : site_.g;
  if (!right) return std::nullopt;
  if (const Vector gap = *given - *right; sum(gap) == 0 && largest(gap) == 0) return std::nullopt;
  const Run ordinary = [&](const Vector& x, const Vector& u) { return map_.gradient(x, u); };
  const Comparison comparison{.given = trial.given,
                              .right = trial.right ? trial.right : ordinary,
                              .map = &map_,
                              .lenience = {coarsest(), lenience_.rtol}};
  const std::optional<Evidence> wrong =
      judge_by_reference(comparison, site_, *given, *right, random_).back().wrong;
  if (!wrong) return std::nullopt;
  const Place place = place_of(map_.inputs(), wrong->elements.begin);
  return Breach{
      name,
      fmt::format("the gradient is wrong when {}\n  For {} it is {}, and should be {}.", trial.when,
                  text_of(place), text_of(wrong->actual), text_of(wrong->expected)),
      Mismatch{.inputs = {place}, .actual = wrong->actual, .expected = wrong->expected}};
}

std::optional<Breach> Contract::check_memory() {
  if (allowed_.has("uninitialized-memory")) return std::nullopt;
  const std::optional<Vector> poisoned = in({kPoisoned})(site_.x, site_.u);
  if (!poisoned || all_finite(*poisoned)) return std::nullopt;
  const Vector spoiled = negated(is_finite(*poisoned)) * is_finite(join({site_.g, site_.y}));
  if (sum(spoiled) == 0) return std::nullopt;
  const Span values{site_.g.size(), spoiled.size()};
  const std::string what =
      sum(spoiled[values]) > 0
          ? text_of(place_of(map_.outputs(), argmax(spoiled[values])))
          : "the gradient for " + text_of(place_of(map_.inputs(), argmax(spoiled)));
  return Breach{
      "uninitialized-memory",
      fmt::format("memory is read before it is written\n  When new tensors start out full "
                  "of NaN, {} is NaN.",
                  what)};
}

std::optional<Breach> Contract::check(Map& wide) {
  for (const auto part :
       {&Contract::check_writes, &Contract::check_layouts, &Contract::check_values,
        &Contract::check_absent, &Contract::check_subsets, &Contract::check_passes}) {
    if (std::optional<Breach> breach = (this->*part)()) return breach;
  }
  return allowed_.has("forward-mode") ? std::nullopt : check_forward_mode(wide);
}

std::optional<Breach> Contract::check_writes() {
  for (const bool packed : {true, false}) {
    if (allowed_.has("contract") || !in({.kind = kWatched, .packed = packed})(site_.x, site_.u))
      break;
    for (const Write& write : writes_) {
      writes_cotangent_ |= write.kind == Write::Kind::kCotangent;
      if (Breach breach = breach_of(write); !allowed_.has(breach.situation)) return breach;
    }
  }
  return std::nullopt;
}

std::optional<Breach> Contract::check_layouts() {
  std::vector<Trial> trials = {
      {"strided-cotangent", "the cotangent is transposed", in({kTransposed})},
      {"strided-cotangent", "the cotangent has the strides of its output", in({kLikeOutput})},
      {"strided-cotangent", "the cotangent is every second element of a larger tensor",
       in({kSliced})},
      {"strided-cotangent", "the cotangent is a slice of longer rows, as `cat` makes it",
       in({kPadded})}};
  for (const auto& [kind, axes] : {std::pair(kBroadcast, "all axes, as `sum` and `mean` make it"),
                                   std::pair(kBroadcastFirstAxis, "its first axis"),
                                   std::pair(kBroadcastLastAxis, "its last axis")}) {
    // There is nothing to write to in such a tensor.
    if (writes_cotangent_) break;
    trials.push_back({"broadcast-cotangent",
                      fmt::format("the cotangent is broadcast along {}", axes), in({kind}),
                      in({.kind = kind, .packed = true})});
  }
  for (const Trial& trial : trials) {
    if (std::optional<Breach> breach = attempt(trial)) return breach;
  }
  return std::nullopt;
}

/// A gradient is linear in its cotangent, and scaling that by a power of two rounds nothing.
std::optional<Breach> Contract::check_values() {
  const auto for_constant = [this](double value, double factor) -> Run {
    return [this, value, factor](const Vector& x, const Vector& u) {
      const std::optional<Vector> g = map_.gradient(x, is_nonzero(u) * value);
      return g ? std::optional(*g * factor) : std::nullopt;
    };
  };
  const Run in_halves = [this](const Vector& x, const Vector& u) {
    const Vector lower = lower_halves(u, map_.outputs());
    const std::optional<Vector> first = map_.gradient(x, lower);
    const std::optional<Vector> second = first ? map_.gradient(x, u - lower) : std::nullopt;
    return second ? std::optional(*first + *second) : std::nullopt;
  };
  const Run zeros = [this](const Vector&, const Vector&) { return site_.g * 0.0; };
  for (const Trial& trial :
       {Trial{"ones-cotangent", "the cotangent is all ones, as for a loss", for_constant(1, 1),
              for_constant(-0.5, -2)},
        Trial{"zero-cotangent", "the cotangent is all zeros", for_constant(0, 1), zeros},
        Trial{"zero-cotangent", "one half of the cotangent is zero, and then the other",
              in_halves}}) {
    if (std::optional<Breach> breach = attempt(trial)) return breach;
  }
  return std::nullopt;
}

std::optional<Breach> Contract::check_absent() {
  const Parts& outputs = map_.outputs();
  std::vector<Choice> choices = subsets_of(outputs, random_);
  choices.emplace_back(outputs.size());
  for (const Choice& choice : choices) {
    const Run with_zeros = [&](const Vector& x, const Vector& u) {
      return map_.gradient(x, only_chosen(u, outputs, choice));
    };
    const std::string used = names_of(outputs, choice);
    const Trial trial{
        "absent-cotangent",
        used.empty() ? "a later op passes no cotangent back"
                     : fmt::format("only {} is used, and the other outputs get no cotangent", used),
        in({kAbsent, choice}), with_zeros};
    if (std::optional<Breach> breach = attempt(trial)) return breach;
  }
  return std::nullopt;
}

std::optional<Breach> Contract::check_subsets() {
  const Parts& inputs = map_.inputs();
  for (const Choice& choice : subsets_of(inputs, random_)) {
    const Run of_all = [&](const Vector& x, const Vector& u) {
      const std::optional<Vector> g =
          x.storage() == site_.x.storage() ? site_.g : map_.gradient(x, u);
      return g ? std::optional(only_chosen(*g, inputs, choice)) : std::nullopt;
    };
    const Trial trial{"input-subset",
                      fmt::format("a gradient is required only for {}", names_of(inputs, choice)),
                      in({kSubset, choice}), of_all};
    if (std::optional<Breach> breach = attempt(trial)) return breach;
  }
  return std::nullopt;
}

std::optional<Breach> Contract::check_passes() {
  std::optional<Breach> breach =
      attempt({"second-backward", "a second backward pass goes over the same graph",
               in({kSecondBackward})});
  if (breach) return breach;
  writes_.clear();
  breach =
      attempt({"two-forwards", "a second forward pass comes before the backward pass of the first",
               in({kTwoForwards})});
  return breach || writes_.empty() ? breach : breach_of(writes_[0]);
}

/// For any u and v, u · (J v) is (u J) · v.
std::optional<Breach> Contract::check_forward_mode(Map& map) {
  const Parts& inputs = map.inputs();
  std::optional<Mismatch> mismatch;
  const auto disagrees = [&](const Vector& x, const Choice& moved) {
    const Vector v = only_chosen(round_to(DType::kBF16, random_.weights(x)), inputs, moved);
    const std::optional<Vector> tangent = map.tangent(x, v);
    const std::optional<Vector> g = tangent ? map.gradient(x, site_.u) : std::nullopt;
    // A tangent has no kernel of its own, and in 16 bits its steps may overflow.
    if (!g || !all_finite(*g) || (is_16_bit(map.dtype()) && !all_finite(*tangent))) return false;
    const Site site{x, site_.y, site_.u, *g};
    const double gap = std::abs(dot(*tangent, site_.u) - dot(*g, v));
    const double terms = norm(*tangent * site_.u) + norm(*g * v);
    // Outputs that have cancelled to zero say nothing of their terms.
    const double hidden = largest(site_.y) > 0 ? weighted_size(site) : norm(site_.u);
    const auto is_within = [&](DType dtype) {
      const double share = is_16_bit(dtype) ? 0.125 : 1024 * epsilon_of(DType::kF32);
      return gap <= (share + lenience_.rtol) * terms + 16 * epsilon_of(dtype) * hidden;
    };
    if (is_within(map.dtype())) return false;
    const std::optional<Vector> y = map.values(x);
    if (!y) return false;
    const Site there{x, *y, site_.u, *g};
    MeasuredPrecision precision(map, there, random_);
    if (is_within(precision.has_16_bit_gradient(x.all()) ? DType::kBF16 : precision.dtype()))
      return false;
    mismatch = {.actual = dot(*tangent, site_.u), .expected = dot(*g, v)};
    return true;
  };
  std::vector<Choice> choices = {Choice(inputs.size(), true)};
  if (!map.tangent(site_.x, filled_like(site_.x, 1))) return std::nullopt;
  std::ranges::copy(subsets_of(inputs, random_), std::back_inserter(choices));
  for (const Choice& choice : choices) {
    // On a kink the two modes may each choose a side, so the error has to show beside the point.
    const auto disagrees_nearby = [&] {
      return disagrees(random_.near(site_.x, inputs, 0x1p-6), choice);
    };
    if (!disagrees(site_.x, choice) || !disagrees_nearby() || !disagrees_nearby()) continue;
    return Breach{
        "forward-mode",
        fmt::format("the derivative is wrong in forward mode\n  Along a random tangent of {}, "
                    "a weighted sum of the outputs has the slope {},\n  and reverse mode gives {}.",
                    names_of(inputs, choice), text_of(mismatch->actual),
                    text_of(mismatch->expected)),
        mismatch};
  }
  return std::nullopt;
}

}  // namespace gradfuzz::black_box
