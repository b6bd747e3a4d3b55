#include "harness/plugin/plugin.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "harness/plugin/signature.h"
#include "harness/support/probe.h"
#include "ops/format/show.h"
#include "oracles/differences/stencil.h"

namespace gradfuzz::plugin {
namespace {

using namespace sampled;

/// The first call of an op may compile it.
constexpr std::chrono::seconds kSamplingLimit{180};
constexpr size_t kMostCachedCoefficients = 2'000'000;
constexpr uint64_t kTriesToGenerate = 20;

std::vector<Shape> shapes_of(const std::vector<Array>& operands) {
  std::vector<Shape> shapes(operands.size());
  std::ranges::transform(operands, shapes.begin(), &Array::shape);
  return shapes;
}

void expect_elementwise_shape(const std::vector<Array>& operands, const Shape& result) {
  Shape common;
  for (const Array& operand : operands) common = common_shape(common, operand.shape);
  if (result != common)
    reject("it is declared elementwise, but gives {} and not {}", to_text(result), to_text(common));
}

/// The worker that evaluates a plugin's ops for all jobs.
class Sampler {
 public:
  explicit Sampler(const EngineChoice& choice) : worker_(make_worker(choice)) {}

  std::vector<Signature> signatures() {
    const Frame answer = worker_->request({compact({{"type", "plugin"}})}, kSamplingLimit);
    return list_field(parse_answer(answer), "ops", Signature::read);
  }

  /// An op that fails here is past its declaration, which ends the run: no case could be judged.
  Samples evaluate(const Signature& op, const std::vector<Array>& operands,
                   std::vector<double> points) {
    const std::scoped_lock lock(worker_mutex_);
    const size_t count = points.size() / flattened(operands).size();
    const Json request{{"type", "sample"}, {"op", op.name}, {"shapes", shapes_of(operands)}};
    try {
      Frame answer = worker_->request({compact(request), Blob(std::move(points))}, kSamplingLimit);
      const Json json = parse_answer(answer);
      if (json.contains("message")) reject("{}", field(json, "message", as_string));
      Samples samples{list_field(json, "shape", as_integer),
                      answer.blob.take(0, static_cast<int64_t>(answer.blob.size()))};
      if (samples.values.size() != count * element_count(samples.shape))
        reject("the worker did not give one result for each point");
      if (op.elementwise) expect_elementwise_shape(operands, samples.shape);
      return samples;
    } catch (const std::runtime_error& error) {
      const std::vector<double> values = flattened(operands);
      throw WrongOption(
          fmt::format("--plugin: op {} fails on operands of shapes {}, at or near {}{}: {}",
                      op.name, shapes_of(operands),
                      std::span(values).first(std::min<size_t>(values.size(), kMostElements)),
                      values.size() > kMostElements ? " and more" : "", printable(error.what())));
    }
  }

  /// The generator, the judge and the reducer each run a case anew, and mostly on the same values.
  std::shared_ptr<const Expansion> expansion(const Signature& op, double unit,
                                             const std::vector<Array>& operands) {
    const std::vector<double> values = flattened(operands);
    std::string key = fmt::format("{}{}", op.name, shapes_of(operands));
    for (const std::byte byte : std::as_bytes(std::span(values))) key += static_cast<char>(byte);
    {
      const std::scoped_lock lock(cache_mutex_);
      if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
    }
    const auto clearance = [&](size_t k, double x) { return op.operands[k].interval.clearance(x); };
    auto made = std::make_shared<const Expansion>(expand(
        {op.elementwise, clearance, unit}, operands,
        [&](std::vector<double> points) { return evaluate(op, operands, std::move(points)); }));
    const std::scoped_lock lock(cache_mutex_);
    if (cached_ > kMostCachedCoefficients) {
      cache_.clear();
      cached_ = 0;
    }
    cached_ += values.size();
    for (const Quadratic& result : made->results) cached_ += 16 + result.curvatures.size();
    return cache_[key] = std::move(made);
  }

 private:
  std::mutex worker_mutex_;
  std::unique_ptr<Worker> worker_;
  std::mutex cache_mutex_;
  std::map<std::string, std::shared_ptr<const Expansion>> cache_;
  size_t cached_ = 0;
};

Tensor forward(Sampler& sampler, const Signature& signature, double unit, const Call& call) {
  if (Rounding::current().dtype != DType::kF64) reject("an op of a plugin takes only f64");
  std::vector<Array> operands;
  for (size_t k = 0; k < call.count(); ++k) {
    Array& operand = operands.emplace_back(DType::kF64, call[k].shape);
    for (const Scalar& x : call[k].data) operand.data.push_back(x.value());
  }
  signature.check(operands);
  return on_tape(*sampler.expansion(signature, unit, operands), call);
}

/// Moves one element at a time, and sees that no result but its own follows.
void expect_elementwise(Sampler& sampler, const Signature& signature) {
  const std::vector<Array> operands = signature.example(3, {2, 3});
  const std::vector<double> center = flattened(operands);
  std::vector<double> points = center;
  for (size_t e = 0; e < center.size(); ++e) {
    points.insert(points.end(), center.begin(), center.end());
    points[(e + 1) * center.size() + e] += 0.01;
  }
  const Samples samples = sampler.evaluate(signature, operands, std::move(points));
  const auto sources = sources_of(operands, samples.shape);
  for (size_t e = 0; e < center.size(); ++e) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (std::ranges::count(sources[i], e) == 0 &&
          differ(samples.values[i], samples.values[(e + 1) * sources.size() + i])) {
        reject("it is declared elementwise, but element {} of its result depends on others", i);
      }
    }
  }
}

/// At ordinary operands.
std::vector<double> repeatable_results(Sampler& sampler, const Signature& signature) {
  const std::vector<Array> operands = signature.example(2, {3});
  const auto values = [&] {
    return sampler.evaluate(signature, operands, flattened(operands)).values;
  };
  std::vector<double> first = values();
  if (!std::ranges::equal(first, values(), std::not_fn(differ)))
    reject("two calls on the same operands give different results");
  return first;
}

/// A campaign that never drew the op would pass, and mean nothing.
void expect_drawable(const Signature& signature) {
  signature.check(signature.example(1, {}));
  for (uint64_t sample = 0; sample < kTriesToGenerate; ++sample) {
    if (probe_case(signature.name, Mode::kReverse, DType::kF64, sample)) return;
  }
  reject(
      "no case with it can be generated. At each point that was tried its result is not finite, is "
      "not smooth, or has too many elements. Check its domain, and that it computes in float64");
}

void add_op(const std::shared_ptr<Sampler>& sampler, const Signature& signature) {
  const double unit = unit_for(repeatable_results(*sampler, signature));
  gradfuzz::add_op({
      .name = signature.name,
      .operands = std::vector<OperandSpec>(signature.operands.size(), {"operand"}),
      .traits = signature.elementwise ? unsigned{kElementwise} : 0,
      .draw = [signature](Draw& draw) { signature.draw(draw); },
      .forward = [sampler, signature,
                  unit](const Call& call) { return forward(*sampler, signature, unit, call); },
  });
  if (signature.elementwise) expect_elementwise(*sampler, signature);
  expect_drawable(signature);
}

}  // namespace

void add_ops(EngineChoice choice) {
  // Each framework's eager engine has the framework's name, and is the quickest to call.
  const CatalogEntry* entry = find_engine(choice.hello.engine);
  if (entry != nullptr && entry->in_python() && choice.worker.empty())
    choice.hello.engine = entry->framework;
  const auto sampler = std::make_shared<Sampler>(choice);
  for (const Signature& signature : sampler->signatures()) {
    try {
      add_op(sampler, signature);
    } catch (const InvalidCase& error) {
      throw WrongOption(
          fmt::format("--plugin: op {}: {}", printable(signature.name), error.what()));
    }
  }
}

}  // namespace gradfuzz::plugin
