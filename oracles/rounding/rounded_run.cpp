#include "oracles/rounding/rounded_run.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "oracles/jets/jet_sweeps.h"
#include "oracles/rounding/split_mix.h"

namespace gradfuzz {
namespace {

/// A worst-case bound on a short formula is about this many standard deviations of its error.
constexpr double kDeviationsPerBound = 3;

double square(double x) { return x * x; }

/// A tangent or an adjoint. An engine may multiply and add its paths in any order, so the rounding
/// of each step follows the size of the paths, and not only that of their sum.
struct Paths {
  double value = 0;
  /// The root of the sum of the paths' squares.
  double magnitude = 0;
  /// The sum of the squared sizes of the steps that are yet to be rounded.
  double unrounded = 0;

  Paths() = default;
  Paths(double start) : value(start), magnitude(std::abs(start)) {}

  bool is_exact_zero() const { return magnitude == 0; }
  void count_step() { unrounded += square(std::max(std::abs(value), magnitude)); }

  Paths& operator+=(const Paths& other) {
    if (other.is_exact_zero()) return *this;
    if (is_exact_zero()) return *this = other;
    value += other.value;
    magnitude = std::sqrt(square(magnitude) + square(other.magnitude));
    unrounded += other.unrounded;
    count_step();
    return *this;
  }
};

Paths operator-(Paths a) {
  a.value = -a.value;
  return a;
}

Paths operator*(const Paths& a, const Paths& b) {
  Paths product;
  if (a.is_exact_zero() || b.is_exact_zero()) return product;
  product.value = a.value * b.value;
  product.magnitude = a.magnitude * b.magnitude;
  product.unrounded = a.unrounded * square(b.value) + b.unrounded * square(a.value);
  product.count_step();
  return product;
}

/// The steps of a tape, run again with noise.
class NoisySteps {
 public:
  using Number = Paths;

  NoisySteps(const Tape& steps, uint64_t sample) : tape(steps), salt_(split_mix(sample + 1)) {
    steps_.reserve(tape.nodes().size());
    for (const Node& node : tape.nodes()) steps_.push_back(run(node));
  }

  Paths value(NodeId id) const { return steps_[id].value; }
  Paths first(NodeId id) const { return steps_[id].first; }
  Paths second(NodeId id) const { return steps_[id].second; }
  Paths third(NodeId id) {
    const Node& node = tape.nodes()[id];
    const Rounding rounding(node.dtype);
    return within(third_derivative(tape.jet(node), steps_[node.a].value));
  }
  static Paths restarted(const Paths& paths) { return paths; }

  void round(Paths& paths, DType dtype) {
    if (paths.unrounded == 0) return;
    paths.value = rounded_at(paths.value, std::sqrt(paths.unrounded), dtype);
    paths.unrounded = 0;
  }

  const Tape& tape;

 private:
  struct Step {
    double value = 0;
    double first = 0;
    double second = 0;
  };

  /// Half of the variance depends only on the number. Equal numbers round alike, so that their
  /// errors add up faster than independent ones do.
  double moved(double x, double deviation) {
    if (!std::isfinite(x) || !std::isfinite(deviation)) return x;
    const auto uniform = [&](uint64_t bits) {
      return static_cast<double>(static_cast<int64_t>(split_mix(bits ^ salt_))) * 0x1p-63;
    };
    const double both = uniform(std::bit_cast<uint64_t>(x)) + uniform(++draws_);
    return x + both * deviation * (std::numbers::sqrt3 / std::numbers::sqrt2);
  }

  double rounded_at(double x, double size, DType dtype) {
    const Precision& precision = precision_of(dtype);
    return moved(x, precision.step * size / 2 + std::min(size, precision.smallest) / 4);
  }

  double within(Ball ball) { return moved(ball.value, ball.error / kDeviationsPerBound); }

  Step apply(const Node& node, double x) {
    const Jet& base = tape.jet(node);
    // On a kink the slope's range is no rounding, and the bound has it as it is.
    if (base.primitive == nullptr) return {0, base.slopes.first.value};
    const Rounding rounding(node.dtype);
    const Jet jet = base.is_noise ? base : expand(*base.primitive, x, tape.grant());
    return {moved(jet.value.value, jet.value.error / 2), within(jet.slopes.first),
            within(jet.slopes.second)};
  }

  Step run(const Node& node) {
    using enum Node::Kind;
    if (node.kind == kSource) return {node.value.value};
    if (node.kind == kConstant) return {within(node.value)};
    const double a = steps_[node.a].value;
    if (node.kind == kSite) return {a};
    if (node.kind == kApply) return apply(node, a);
    const double b = steps_[node.b].value;
    if (node.kind == kMultiply) return {rounded_at(a * b, std::abs(a * b), node.dtype)};
    const double sum = node.kind == kAdd ? a + b : a - b;
    if (a == 0 || b == 0) return {sum};
    return {rounded_at(sum, std::max({std::abs(a), std::abs(b), std::abs(sum)}), node.dtype)};
  }

  std::vector<Step> steps_;
  uint64_t salt_;
  uint64_t draws_ = 0;
};

}  // namespace

std::map<ValueId, std::vector<double>> rounded_run(const Trace& trace, uint64_t sample) {
  NoisySteps steps(trace.tape(), sample);
  std::map<ValueId, std::vector<double>> answers;
  for (const ValueId id : trace.source().outputs) {
    std::vector<double> elements;
    for (const Scalar& x : trace.run().numbers(id))
      elements.push_back(x.varies() ? steps.value(x.node).value : x.value());
    answers[id] = std::move(elements);
  }
  const JetSweeps sweeps(trace, steps);
  for (const auto& [id, numbers] : sweeps.results()) {
    std::vector<double>& elements = answers[id];
    for (const Paths& number : numbers) elements.push_back(number.value);
  }
  return answers;
}

}  // namespace gradfuzz
