#include "oracles/black_box.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/function/map.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz::black_box {
namespace {

/// How far from a kink the rules on either side of it are checked.
constexpr double kBeside = 0x1p-6;

std::string text_of(const Place& place) {
  return place.element.empty() ? place.tensor
                               : fmt::format("{} at {}", place.tensor, to_text(place.element));
}

/// The only element of the span that is not zero.
std::optional<size_t> lone_element(const Vector& weights, Span span) {
  std::optional<size_t> found;
  for (size_t i = span.begin; i < span.end; ++i) {
    if (weights[i] == 0) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

/// Puts evidence about a map in terms of the user's function.
class Description {
 public:
  Description(const Map& map, const Evidence& evidence) : map_(map), evidence_(evidence) {
    mismatch = {.order = map.order(), .actual = evidence.actual, .expected = evidence.expected};
    const Span all{0, evidence.u.size()};
    if (map.order() == 1) {
      const std::string output = weighted(evidence.u, all, map.outputs(), mismatch.output);
      subject_ = fmt::format("d({}) / d({})", output, moved(true));
      return;
    }
    std::optional<Place> first;
    const std::string inner = weighted(evidence.u, all, map.outputs(), first, "inputs");
    if (first) mismatch.inputs.push_back(*first);
    if (evidence.elements.begin >= map.cotangents().begin) {
      subject_ = fmt::format("d(gradient for {}) / d(cotangent of {})", inner, moved(false));
      return;
    }
    const std::string output =
        weighted(evidence.x, map.cotangents(), map.inputs(), mismatch.output);
    subject_ = fmt::format("d2({}) / d({}) d({})", output, inner, moved(true));
  }

  std::string text(std::string_view heading) const {
    return fmt::format("{} (order {})\n  {}\n  is {:.9g}, and should be {:.9g}{}.\n  {}", heading,
                       map_.order(), subject_,
                       std::isnan(evidence_.actual) ? NAN : evidence_.actual, evidence_.expected,
                       where_, evidence_.grounds);
  }

  Mismatch mismatch;

 private:
  static std::string weighted(const Vector& weights, Span span, const Parts& parts,
                              std::optional<Place>& place, std::string_view all = "outputs") {
    const std::optional<size_t> lone = lone_element(weights, span);
    if (!lone) {
      const bool is_plain = weights == with_ones(weights, span);
      return fmt::format("{} of the {}", is_plain ? "the sum" : "a weighted sum", all);
    }
    place = place_of(parts, *lone);
    if (weights[*lone] == 1) return text_of(*place);
    return fmt::format("{} * {}", weights[*lone], text_of(*place));
  }

  std::string moved(bool is_input) {
    const Span span = evidence_.elements;
    const Place place = place_of(map_.inputs(), span.begin);
    if (is_input) {
      mismatch.inputs.push_back(place);
    } else {
      mismatch.output = place;
    }
    if (span.size() > 1) {
      return fmt::format("{} to {}, along a random direction", text_of(place),
                         to_text(place_of(map_.inputs(), span.end - 1).element));
    }
    if (is_input) {
      where_ = fmt::format(", where {} is {:.9g}", text_of(place), evidence_.x[span.begin]);
    }
    return text_of(place);
  }

  const Map& map_;
  const Evidence& evidence_;
  std::string subject_;
  std::string where_;
};

/// Whether two runs are finite in the same places, and differ by at most `share` of their size.
bool are_alike(const Vector& a, const Vector& b, double share) {
  const double limit = share * std::max(largest(a), largest(b));
  return std::ranges::equal(a, b, [&](double p, double q) {
    return std::isfinite(p) && std::isfinite(q) ? std::abs(p - q) <= limit
                                                : std::isfinite(p) == std::isfinite(q);
  });
}

class Check {
 public:
  Check(Function& function, const Arrays& inputs, const Options& options)
      : function_(function),
        inputs_(inputs),
        options_(options),
        random_(options.seed),
        x_(flattened(inputs)) {}

  Report run() {
    judge();
    report_.outcome = verdict_.outcome;
    report_.message =
        verdict_.outcome == Outcome::kPass ? summary() : "inconclusive: " + verdict_.reason;
    if (verdict_.defect) report_.message = verdict_.defect->message;
    return report_;
  }

 private:
  void judge() {
    Arrays outputs;
    try {
      outputs = function_.values(inputs_, std::nullopt);
    } catch (const Raised& raised) {
      return verdict_.fail(
          {Defect::Kind::kException, fmt::format("the function raised: {}", raised.what())});
    }
    Map own = map_of(inputs_, outputs, std::nullopt);
    const Vector y = flattened(outputs);
    if (x_.empty()) return verdict_.doubt("no input has an element to differentiate");
    if (y.empty()) return verdict_.doubt("no output has a floating element");
    given_ = own.dtype();
    if (!is_repeatable(own, y)) {
      return verdict_.doubt(
          "the function gives other values each time it is called; "
          "fix its random seed inside it, or turn off dropout");
    }
    const Vector u = random_.cotangent(y);
    if (largest(u) == 0) return verdict_.doubt("no output is finite");
    if (!own.gradient(x_, u)) {
      return verdict_.fail(
          {Defect::Kind::kException, "the backward pass failed: " + own.trouble()});
    }
    std::optional<Map> wide = widened(y, u);
    report_.dtype = wide ? wide->dtype() : given_;
    judge(own, wide, x_);
    if (options_.order == 2 && !report_.mismatch) judge_second(own, wide, y, u);
  }

  Map map_of(const Arrays& inputs, const Arrays& outputs, Widening widening) {
    return {function_, widening,
            parts_of(inputs, [&](size_t i) { return function_.input_name(i); }),
            parts_of(outputs, [&](size_t i) { return function_.output_name(i); })};
  }

  /// A sum whose order varies, as with atomic additions, is repeatable enough.
  bool is_repeatable(Map& map, const Vector& y) {
    for (int i = 0; i < 3; ++i) {
      const std::optional<Vector> again = map.values(x_);
      if (!again || !are_alike(y, *again, std::min(0.05, 256 * epsilon_of(given_)))) return false;
    }
    return true;
  }

  std::optional<Map> widened(const Vector& y, const Vector& u) {
    for (const DType dtype : {DType::kF64, DType::kF32}) {
      if (!options_.widen || epsilon_of(dtype) >= epsilon_of(given_)) break;
      Arrays inputs = inputs_;
      for (Array& input : inputs) {
        if (epsilon_of(input.dtype) > epsilon_of(dtype)) input.dtype = dtype;
      }
      Arrays outputs;
      try {
        outputs = function_.values(inputs, dtype);
      } catch (const Raised&) {
        continue;
      }
      Map map = map_of(inputs, outputs, dtype);
      // A kernel that takes its buffers for float32 whatever they hold gives other values.
      const Vector wide_y = flattened(outputs);
      const bool is_same = wide_y.size() == y.size() &&
                           (are_alike(y, wide_y, 0.25) || largest(y) < 16 * epsilon_of(given_));
      if (map.dtype() == dtype && is_same && map.gradient(x_, u)) return map;
    }
    return std::nullopt;
  }

  void judge_second(const Map& first, const std::optional<Map>& first_wide, const Vector& y,
                    const Vector& u) {
    Vector point = x_;
    point.insert(point.end(), u.begin(), u.end());
    const Vector w = random_.cotangent(x_);
    Map own = first.differentiated(y);
    if (!own.gradient(point, w)) {
      return verdict_.doubt(fmt::format(
          "there is no second derivative to check: {}\n  Ask for order 1 if none is needed.",
          own.trouble()));
    }
    std::optional<Map> wide;
    if (first_wide) wide = first_wide->differentiated(y);
    if (wide && !wide->gradient(point, w)) wide.reset();
    judge(own, wide, point);
  }

  void judge(Map& own, std::optional<Map>& wide, const Vector& x) {
    Map& map = wide ? *wide : own;
    const std::vector<Tally> here = judge_by_differences(map, x, given_, random_);
    if (here.empty())
      return verdict_.doubt("the function failed when it was called again: " + map.trouble());
    int64_t kinks = 0;
    for (const Tally& tally : here) {
      if (reports(map, tally)) return;
      report_.compared += tally.compared;
      report_.unresolved += tally.unresolved;
      report_.resolution = std::max(report_.resolution, tally.resolution);
      kinks += tally.kinks;
    }
    // A kink of the first order is most often one of the second too.
    report_.kinks = std::max(report_.kinks, kinks);

    const auto has_gaps = [](const Tally& tally) { return tally.kinks + tally.unresolved > 0; };
    std::vector<Tally> beside;
    if (std::ranges::any_of(here, has_gaps)) beside = judge_beside(map, x);
    if (report_.mismatch) return;
    for (size_t i = 0; i < here.size(); ++i) {
      const Tally& best =
          i < beside.size() && beside[i].compared > here[i].compared ? beside[i] : here[i];
      report_.resolution = std::max(report_.resolution, best.resolution);
      if (!has_gaps(best) || (best.compared > 0 && best.compared >= best.unresolved)) continue;
      const bool is_cotangent = i >= inputs_.size();
      verdict_.doubt(fmt::format(
          "finite differences in {} do not settle for {}{} (order {}): {}", name_of(map.dtype()),
          is_cotangent ? "the cotangent of " : "", map.inputs()[i].name, map.order(),
          best.kinks > 0 ? "the function is not smooth there, or not defined around it"
                         : "rounding hides the slope, or kinks are too close together"));
    }
    if (wide) reports(own, judge_by_wider(own, *wide, x, random_));
  }

  /// A kink hides the elements that share a line with it, and the rules on both its sides.
  std::vector<Tally> judge_beside(Map& map, const Vector& x) {
    Vector moved = random_.near(x, map.inputs(), kBeside);
    const auto finite_values = [&](const Vector& point) {
      const Vector y = map.values(point).value_or(Vector());
      return std::ranges::count_if(y, [](double value) { return std::isfinite(value); });
    };
    if (finite_values(moved) < std::max<int64_t>(1, finite_values(x))) {
      // Domains mostly end at 0 from above, or at 1 in magnitude from below.
      for (size_t i = 0; i < x.size(); ++i) {
        if (!std::isfinite(x[i])) continue;
        moved[i] = x[i] == 0 ? std::abs(moved[i]) : x[i] - std::copysign(moved[i] - x[i], x[i]);
      }
    }
    std::vector<Tally> tallies = judge_by_differences(map, moved, given_, random_);
    if (!tallies.empty() && tallies.back().wrong) {
      tallies.back().wrong->grounds +=
          " This is at a point within 2% of the inputs, as not all could be judged at them.";
      reports(map, tallies.back());
    }
    return tallies;
  }

  bool reports(const Map& map, const Tally& tally) {
    if (tally.doubtful) {
      verdict_.doubt(
          Description(map, *tally.doubtful).text("a derivative may be wrong, or only rounded"));
    }
    if (!tally.wrong) return false;
    const Description description(map, *tally.wrong);
    report_.mismatch = description.mismatch;
    Defect defect{Defect::Kind::kWrongDerivative, description.text("wrong derivative")};
    if (map.order() == 2)
      defect = {Defect::Kind::kWrongSecondDerivative, description.text("wrong second derivative")};
    if (map.order() == 2 && tally.wrong->actual == 0) {
      defect.message +=
          "\n  A backward pass that the framework cannot differentiate gives such a zero."
          " Ask for order 1 if no second derivative is needed.";
    }
    verdict_.fail(std::move(defect));
    return true;
  }

  std::string summary() const {
    std::string text =
        fmt::format("derivatives to order {} agree with finite differences in {}, to {:.0e}",
                    options_.order, name_of(report_.dtype), report_.resolution);
    if (report_.kinks > 0) text += fmt::format("; elements on a kink: {}", report_.kinks);
    if (report_.unresolved > 0) text += fmt::format("; unresolved: {}", report_.unresolved);
    return text;
  }

  Function& function_;
  const Arrays& inputs_;
  Options options_;
  Random random_;
  Vector x_;
  DType given_ = DType::kF64;
  Report report_;
  Verdict verdict_;
};

}  // namespace

Report check(Function& function, const Arrays& inputs, const Options& options) {
  if (options.order != 1 && options.order != 2) {
    throw std::invalid_argument(fmt::format("the order is {}, and must be 1 or 2", options.order));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_real(inputs[i].dtype)) continue;
    throw std::invalid_argument(fmt::format("{} is {}, which has no gradient",
                                            function.input_name(i), name_of(inputs[i].dtype)));
  }
  return Check(function, inputs, options).run();
}

}  // namespace gradfuzz::black_box
