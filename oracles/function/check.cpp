#include <fmt/ranges.h>

#include <algorithm>

#include "oracles/function/by_differences.h"
#include "oracles/function/by_reference.h"
#include "oracles/function/contract.h"
#include "oracles/function/description.h"
#include "oracles/function/precision.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz::black_box {
namespace {

using Kind = Defect::Kind;

/// How far from a kink the rules on either side of it are checked.
constexpr double kBeside = 0x1p-6;
constexpr int kSeedsToTry = 16;

/// Whether two runs are finite in the same places, and differ by at most `share` of their size.
bool are_alike(const Vector& a, const Vector& b, double share) {
  const Vector gap = a - b;
  if (!std::isfinite(sum(gap)) && largest(is_finite(a) - is_finite(b)) > 0) return false;
  const double farthest = largest(gap);
  return farthest == 0 || farthest <= share * std::max(largest(a), largest(b));
}

Comparison::Run run_of(Map& map, bool of_values) {
  return [&map, of_values](const Vector& x, const Vector& u) {
    return of_values ? map.values(x) : map.gradient(x, u);
  };
}

/// A map with its results at the point that is checked.
struct Version {
  Map map;
  Site site;
};

/// The function in the user's types, and what it is held to.
struct Versions {
  Version own;
  /// The reference if there is one, and else the function in a wider type if it has one.
  std::optional<Version> wide;
  /// The reference in the user's types.
  std::optional<Map> plain;

  Version& widest() { return wide ? *wide : own; }
};

class Check {
 public:
  Check(Subject& subject, const Parts& inputs, Vector x, const Options& options)
      : subject_(subject),
        inputs_(inputs),
        x_(std::move(x)),
        options_(options),
        allowed_(options.allow),
        random_(options.seed),
        seed_(random_.seed()) {}

  Report run() {
    judge();
    if (report_.compared == 0) verdict_.doubt("no derivative was compared");
    report_.outcome = verdict_.outcome;
    if (verdict_.defect) {
      report_.message = verdict_.defect->message;
    } else if (verdict_.outcome == Outcome::kPass) {
      report_.message = summary();
    } else {
      report_.message =
          (report_.order == 1 ? first_summary_ + "\n" : "") + "inconclusive: " + verdict_.reason;
    }
    return report_;
  }

 private:
  void judge() {
    std::optional<Versions> first = first_order();
    if (!first) return;
    Version& own = first->own;
    Contract contract(own.map, own.site, allowed_, lenience_, random_);
    if (reports(contract.check_memory())) return;
    if (!is_repeatable(own)) {
      return verdict_.doubt(
          "the function gives other values each time it is called, although the framework's random "
          "seed is the same; seed any generator of its own inside it");
    }
    if (subject_.has_reference() && !add_reference(*first)) return;
    if (!subject_.has_reference() && options_.widen) add_widened(*first);
    report_.dtype = first->widest().map.dtype();
    judge(*first);
    if (verdict_.defect ||
        reports(contract.check(subject_.has_reference() ? own.map : first->widest().map)))
      return;
    notes_.insert(notes_.end(), contract.notes().begin(), contract.notes().end());
    if (verdict_.outcome == Outcome::kPass && report_.compared > 0) report_.order = 1;
    first_summary_ = summary();
    if (options_.order == 1 || report_.compared == 0) return;
    std::optional<Versions> second = second_order(*first);
    if (second) judge(*second);
    if (verdict_.outcome == Outcome::kPass && report_.order == 1) report_.order = 2;
  }

  Request request(bool of_reference, Widening widening) const {
    return {.of_reference = of_reference, .widening = widening, .seed = seed_};
  }

  Answer values(Request request, const Vector& x) {
    request.vectors = {x};
    return subject_.answer(request).value();
  }

  std::optional<Versions> first_order() {
    Answer answer;
    try {
      answer = values(request(false, {}), x_);
      is_random_ = answer.is_random;
      if (is_random_ && x_.size() > 0) {
        seed_ = liveliest_seed();
        answer = values(request(false, {}), x_);
      }
    } catch (const Raised& raised) {
      verdict_.fail({Kind::kException, fmt::format("the function raised: {}", raised.what())});
      return std::nullopt;
    }
    const Vector& y = answer.elements;
    const auto doubt = [&](std::string why) {
      verdict_.doubt(std::move(why));
      return std::nullopt;
    };
    if (x_.size() == 0) return doubt("no input has an element to differentiate");
    if (y.size() == 0) return doubt("no output has a floating element");
    for (const Part& output : answer.outputs) {
      if (!output.is_differentiable) notes_.push_back(output.name + " has no derivative");
    }
    Map map(subject_, request(false, {}), inputs_, answer.outputs);
    lenience_ = {map.dtype(), options_.rtol};
    const Vector u = random_.cotangent(y, answer.outputs);
    if (largest(u) == 0 && !subject_.has_reference()) return doubt("no output is finite");
    const std::optional<Vector> g = map.gradient(x_, u);
    if (!g) {
      verdict_.fail({Kind::kException, "the backward pass failed: " + map.trouble()});
      return std::nullopt;
    }
    return Versions{{std::move(map), {x_, y, u, *g}}};
  }

  /// Dropout may drop everything, and then there is nothing to compare.
  uint32_t liveliest_seed() {
    const Vector moved = random_.near(x_, inputs_, kBeside);
    std::pair<double, uint32_t> best = {-1, seed_};
    for (int i = x_.size() < kLarge ? kSeedsToTry : kSeedsToTry / 4; i > 0; --i) {
      Request seeded = request(false, {});
      seeded.seed = random_.seed();
      const Vector here = values(seeded, x_).elements;
      Map map(subject_, seeded, inputs_, {{.span = here.all()}});
      const std::optional<Vector> there = map.values(moved);
      if (there) best = std::max(best, {norm(*there - here), seeded.seed});
    }
    return best.second;
  }

  /// A sum whose order varies, as with atomic additions, is repeatable enough.
  bool is_repeatable(Version& own) {
    const double share = std::min(0.05, 256 * epsilon_of(lenience_.given));
    for (int i = x_.size() < kLarge ? 3 : 1; i > 0; --i) {
      const std::optional<Vector> again = own.map.values(x_);
      if (!again || !are_alike(own.site.y, *again, share)) return false;
    }
    return true;
  }

  /// The types that are wider than the user's, from the widest down.
  std::vector<Widening> widenings() const {
    std::vector<Widening> types;
    for (const DType dtype : {DType::kF64, DType::kF32}) {
      if (epsilon_of(dtype) < epsilon_of(lenience_.given)) types.emplace_back(dtype);
    }
    return types;
  }

  Map map_of(const Request& base, const Versions& versions, Parts outputs) const {
    Parts inputs = inputs_;
    for (Part& input : inputs) {
      if (base.widening && epsilon_of(input.dtype) > epsilon_of(*base.widening))
        input.dtype = *base.widening;
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].is_differentiable = versions.own.map.outputs()[i].is_differentiable;
    return {subject_, base, std::move(inputs), std::move(outputs)};
  }

  void add_widened(Versions& versions) {
    const Site& site = versions.own.site;
    for (const Widening& widening : widenings()) {
      Answer answer;
      try {
        answer = values(request(false, widening), x_);
      } catch (const Raised&) {
        continue;
      }
      if (!std::ranges::equal(answer.outputs, versions.own.map.outputs(), {}, &Part::shape,
                              &Part::shape))
        continue;
      Map map = map_of(request(false, widening), versions, answer.outputs);
      // A kernel that takes its buffers for float32 whatever they hold gives other values.
      const bool is_same = are_alike(site.y, answer.elements, 0.25) ||
                           (!is_random_ && largest(site.y) < 16 * epsilon_of(lenience_.given));
      if (map.dtype() != widening || !is_same) continue;
      if (const std::optional<Vector> g = map.gradient(x_, site.u)) {
        versions.wide = {std::move(map), {x_, answer.elements, site.u, *g}};
        return;
      }
    }
  }

  /// Returns whether the check goes on.
  bool add_reference(Versions& versions) {
    const Site& site = versions.own.site;
    std::vector<Widening> types = widenings();
    types.emplace_back();
    std::string trouble;
    for (const Widening& widening : types) {
      Answer answer;
      try {
        answer = values(request(true, widening), x_);
      } catch (const Raised& raised) {
        trouble = fmt::format("the reference raised: {}", raised.what());
        continue;
      }
      if (!has_same_shapes(versions.own.map.outputs(), answer.outputs)) return false;
      // Some generators draw other numbers in another type.
      if (is_random_ && !are_alike(site.y, answer.elements, 0.25)) {
        trouble = "the function and the reference draw different random numbers, or one is wrong";
        continue;
      }
      Map map = map_of(request(true, widening), versions, answer.outputs);
      const std::optional<Vector> g = map.gradient(x_, site.u);
      if (!g) {
        trouble = "the reference's backward pass failed: " + map.trouble();
        continue;
      }
      versions.wide = {std::move(map), {x_, answer.elements, site.u, *g}};
      if (widening)
        versions.plain = map_of(request(true, {}), versions, versions.own.map.outputs());
      measure_precision(versions);
      compare(versions, true);
      return !verdict_.defect;
    }
    verdict_.doubt(trouble);
    return false;
  }

  bool has_same_shapes(const Parts& given, const Parts& right) {
    if (given.size() != right.size()) {
      verdict_.doubt(fmt::format("the function has {} floating outputs, and the reference has {}",
                                 given.size(), right.size()));
      return false;
    }
    const auto [one, other] = std::ranges::mismatch(given, right, {}, &Part::shape, &Part::shape);
    if (one == given.end()) return true;
    verdict_.fail(
        {Kind::kWrongShape, fmt::format("{} has the shape {}, and should have {}", one->name,
                                        to_text(one->shape), to_text(other->shape))});
    return false;
  }

  /// A kernel or a reference that takes float64 may well compute in float32.
  void measure_precision(Versions& versions) {
    for (Version* version : {&versions.own, &versions.widest()}) {
      if (lenience_.given != DType::kF64) break;
      lenience_.given = MeasuredPrecision(version->map, version->site, random_).dtype();
      if (lenience_.given != DType::kF64)
        notes_.emplace_back("only float32's precision was measured");
    }
  }

  std::optional<Versions> second_order(Versions& first) {
    const Vector point = join({x_, first.own.site.u});
    const Vector w = random_.cotangent(first.own.site.g, inputs_);
    std::string trouble;
    const auto differentiated = [&](const Version& version) -> std::optional<Version> {
      Map map = version.map.differentiated(first.own.site.y);
      const std::optional<Vector> second = map.gradient(point, w);
      trouble = map.trouble();
      if (!second) return std::nullopt;
      return Version{std::move(map), {point, version.site.g, w, *second}};
    };
    std::optional<Version> own = differentiated(first.own);
    if (!own) {
      verdict_.doubt(fmt::format(
          "there is no second derivative to check: {}\n  Ask for order 1 if none is needed.",
          trouble));
      return std::nullopt;
    }
    Versions second{std::move(*own), first.wide ? differentiated(*first.wide) : std::nullopt};
    if (second.wide && first.plain) second.plain = first.plain->differentiated(first.own.site.y);
    if (subject_.has_reference() && !second.wide) {
      notes_.emplace_back("the reference has no second derivative, so differences judged that");
    }
    return second;
  }

  void judge(Versions& versions) {
    const bool by_reference = subject_.has_reference() && versions.wide;
    std::vector<Tally> tallies =
        by_reference ? compare(versions, false) : by_differences(versions.widest());
    if (!verdict_.defect && !by_reference && versions.wide) judge_narrow(versions);
    int64_t kinks = 0;
    for (size_t i = 0; i < tallies.size() && !verdict_.defect; ++i) {
      const Part& input = versions.own.map.inputs()[i];
      if (idle_inputs_.contains(i)) continue;
      if (versions.own.map.order() == 1 && !has_effect(versions.widest(), input)) {
        idle_inputs_.insert(i);
        notes_.push_back(input.name + " has no effect");
        if (input.is_implied || allowed_.has("unused-input")) continue;
        verdict_.doubt(fmt::format(
            "{} has no effect on the outputs, so its gradient was not checked\n  If that is meant, "
            "leave it out of the differentiated inputs, or allow \"unused-input\".",
            input.name));
        continue;
      }
      report_.compared += tallies[i].compared;
      report_.unresolved += tallies[i].unresolved;
      kinks += tallies[i].kinks;
    }
    // A kink of the first order is most often one of the second too.
    report_.kinks = std::max(report_.kinks, kinks);
  }

  /// A gradient of zeros is that of a saturated function, unless its own values move.
  void judge_narrow(Versions& versions) {
    Version& own = versions.own;
    const std::vector<Tally> tallies = compare(versions, false);
    for (size_t i = 0; i < tallies.size() && !verdict_.defect && own.map.order() == 1; ++i) {
      const Span span = inputs_[i].span;
      if (!tallies[i].doubtful || largest(own.site.g[span]) > 0) continue;
      reports(own.map,
              judge_by_integration(own.map, own.site, span, {own.map.dtype()}, lenience_, random_));
    }
  }

  /// A zero that holds only nearby, as that of relu below 0 does, is a derivative like any other.
  bool has_effect(Version& version, const Part& input) {
    const Site& site = version.site;
    if (input.span.size() == 0 || norm(site.g[input.span]) > 0 || !all_finite(site.g[input.span]))
      return true;
    const Vector steps = only(random_.steps(x_, 1), input.span);
    return std::ranges::any_of(std::array{0.25, -0.25, 4.0, -4.0}, [&](double distance) {
      const std::optional<Vector> y = version.map.values(add(x_, steps, distance));
      return y && largest(weigh(*y - site.y, site.u)) > 0;
    });
  }

  bool rounds_to_16_bits(Version& version) {
    return !is_16_bit(lenience_.given) && MeasuredPrecision(version.map, version.site, random_)
                                              .has_16_bit_gradient(version.site.x.all());
  }

  std::vector<Tally> compare(Versions& versions, bool of_values) {
    Version& own = versions.own;
    Version& wide = versions.widest();
    Comparison comparison{run_of(own.map, of_values),
                          run_of(wide.map, of_values),
                          {},
                          &own.map,
                          of_values,
                          lenience_};
    if (versions.plain) comparison.plain = run_of(*versions.plain, of_values);
    if (!subject_.has_reference()) {
      comparison.wide = &wide.map;
      comparison.wide_values = wide.site.y;
    }
    std::vector<Tally> tallies =
        judge_by_reference(comparison, own.site, of_values ? own.site.y : own.site.g,
                           of_values ? wide.site.y : wide.site.g, random_);
    const std::string grounds =
        subject_.has_reference()
            ? fmt::format("The reference gives that in {}.", name_of(wide.map.dtype()))
            : fmt::format("The function itself gives that in {}, and is off only in {}.",
                          name_of(wide.map.dtype()), name_of(own.map.dtype()));
    for (size_t i = 0; i < tallies.size(); ++i) {
      Tally& tally = tallies[i];
      if (tally.wrong && !of_values) tally.wrong = in_one_output(comparison, *tally.wrong);
      for (std::optional<Evidence>* evidence : {&tally.wrong, &tally.doubtful}) {
        if (*evidence) (*evidence)->grounds.insert(0, grounds);
      }
      if (tally.wrong && subject_.has_reference() && rounds_to_16_bits(own)) {
        tally.wrong->grounds +=
            " The function rounds to 16 bits inside. If that is meant, as under autocast, let the "
            "reference do the same, or state an rtol.";
      }
      if (reports(own.map, tally, of_values) || of_values) continue;
      report_.resolution = std::max(report_.resolution, tally.resolution);
      if (tally.unresolved > tally.compared && subject_.has_reference()) {
        verdict_.doubt(fmt::format("most of the reference's derivative for {} is not finite in {}",
                                   own.map.inputs()[i].name, name_of(own.map.dtype())));
      }
    }
    return tallies;
  }

  std::vector<Tally> by_differences(Version& version) {
    Map& map = version.map;
    std::vector<Tally> here = judge_by_differences(map, version.site, lenience_, random_);
    if (std::ranges::any_of(here, [&](const Tally& tally) { return reports(map, tally); }))
      return here;

    const auto has_gaps = [](const Tally& tally) { return tally.kinks + tally.unresolved > 0; };
    std::vector<Tally> beside;
    if (std::ranges::any_of(here, has_gaps)) beside = judge_beside(version);
    for (size_t i = 0; i < here.size() && !verdict_.defect; ++i) {
      const Tally& best =
          i < beside.size() && beside[i].compared > here[i].compared ? beside[i] : here[i];
      report_.resolution = std::max({report_.resolution, here[i].resolution, best.resolution});
      // Elements on a kink have no derivative, and the rule beside them has been checked.
      if (here[i].compared == 0) here[i].compared = best.compared;
      if (!has_gaps(best) || (best.compared > 0 && best.compared >= best.unresolved)) continue;
      verdict_.doubt(fmt::format(
          "finite differences in {} do not settle for {}{} (order {}): {}", name_of(map.dtype()),
          i >= inputs_.size() ? "the cotangent of " : "", map.inputs()[i].name, map.order(),
          best.kinks > 0 ? "the function is not smooth there, or not defined around it"
                         : "rounding hides the slope, or kinks are too close together. A reference "
                           "would settle it"));
    }
    return here;
  }

  /// A kink hides the elements that share a line with it, and the rules on both its sides.
  std::vector<Tally> judge_beside(Version& version) {
    Map& map = version.map;
    const Vector& x = version.site.x;
    Vector moved = random_.near(x, map.inputs(), kBeside);
    std::optional<Vector> y = map.values(moved);
    if (!y || sum(is_finite(*y)) < std::max(1.0, sum(is_finite(version.site.y)))) {
      // Domains mostly end at 0 from above, or at 1 in magnitude from below.
      const Vector move = finite_or(abs(moved - x), 0);
      moved = where(greater(x, 0.0), x - move, x + move);
      y = map.values(moved);
    }
    if (!y) return {};
    const Vector u = random_.cotangent(*y, map.outputs());
    const std::optional<Vector> g = map.gradient(moved, u);
    if (!g) return {};
    std::vector<Tally> tallies = judge_by_differences(map, {moved, *y, u, *g}, lenience_, random_);
    if (tallies.back().wrong) {
      tallies.back().wrong->grounds +=
          " This is at a point within 2% of the inputs, as not all could be judged at them.";
      reports(map, tallies.back());
    }
    return tallies;
  }

  bool reports(const Map& map, const Tally& tally, bool of_values = false) {
    const auto describe = of_values ? describe_value : describe_derivative;
    if (tally.doubtful) {
      verdict_.doubt(describe(map, *tally.doubtful,
                              fmt::format("a {} may be wrong, or only rounded",
                                          of_values ? "value" : "derivative"))
                         .text);
    }
    if (!tally.wrong) return false;
    const bool is_second = map.order() == 2;
    Description description = describe(
        map, *tally.wrong,
        of_values ? "wrong value" : (is_second ? "wrong second derivative" : "wrong derivative"));
    if (is_second && tally.wrong->actual == 0) {
      description.text +=
          "\n  A backward pass that the framework cannot differentiate gives such a zero."
          " Ask for order 1 if no second derivative is needed.";
    }
    report_.mismatch = description.mismatch;
    verdict_.fail({of_values ? Kind::kWrongValue
                             : (is_second ? Kind::kWrongSecondDerivative : Kind::kWrongDerivative),
                   std::move(description.text)});
    return true;
  }

  bool reports(const std::optional<Breach>& breach) {
    if (!breach) return false;
    report_.situation = breach->situation;
    report_.mismatch = breach->mismatch;
    std::string message = breach->message;
    if (const std::string code = subject_.snippet(breach->situation); !code.empty())
      message += "\n  This shows it:\n" + code;
    verdict_.fail({Kind::kWrongDerivative,
                   fmt::format("{}\n  If the function is not meant to support that, allow \"{}\".",
                               message, breach->situation)});
    return true;
  }

  std::string summary() const {
    std::string text = fmt::format(
        "{} to order {} agree with {} in {}, to {:.0e}",
        subject_.has_reference() ? "values and derivatives" : "derivatives", report_.order,
        subject_.has_reference() ? "the reference" : "finite differences", name_of(report_.dtype),
        report_.resolution);
    if (report_.kinks > 0) text += fmt::format("; elements on a kink: {}", report_.kinks);
    if (report_.unresolved > 0) text += fmt::format("; unresolved: {}", report_.unresolved);
    for (const std::string& note : notes_) text += "; " + note;
    return text;
  }

  Subject& subject_;
  const Parts& inputs_;
  Vector x_;
  Options options_;
  Allowed allowed_;
  Random random_;
  /// For the function's own random numbers.
  uint32_t seed_;
  bool is_random_ = false;
  Lenience lenience_;
  std::set<size_t> idle_inputs_;
  std::vector<std::string> notes_;
  std::string first_summary_;
  Report report_;
  Verdict verdict_;
};

}  // namespace

Report check(Subject& subject, const Parts& inputs, const Vector& x, const Options& options) {
  if (options.order != 1 && options.order != 2)
    throw std::invalid_argument(fmt::format("the order is {}, and must be 1 or 2", options.order));
  if (!(options.rtol >= 0 && options.rtol < 1))
    throw std::invalid_argument(
        fmt::format("rtol is {}, and must be from 0 to below 1", options.rtol));
  return Check(subject, inputs, x, options).run();
}

}  // namespace gradfuzz::black_box
