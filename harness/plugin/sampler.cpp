#include "harness/plugin/sampler.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ops/format/show.h"

namespace gradfuzz::plugin {
namespace {

using namespace sampled;

/// The first call of an op may compile it.
constexpr std::chrono::seconds kSamplingLimit{180};
constexpr size_t kMostCachedCoefficients = 2'000'000;
constexpr size_t kMostOutlines = 100'000;

std::vector<Shape> shapes_of(const std::vector<Array>& operands) {
  std::vector<Shape> shapes(operands.size());
  std::ranges::transform(operands, shapes.begin(), &Array::shape);
  return shapes;
}

Shape as_shape(const Json& json) {
  Shape shape;
  for (const Json& size : json) shape.push_back(as_integer(size));
  return shape;
}

void expect_elementwise_shape(const std::vector<Array>& operands, const Shape& result) {
  Shape common;
  for (const Array& operand : operands) common = common_shape(common, operand.shape);
  if (result != common)
    reject("it is declared elementwise, but gives {} and not {}", to_text(result), to_text(common));
}

std::string request_for(const char* type, const Signature& op, const Arguments& arguments) {
  Json request{{"type", type}, {"op", op.name}, {"shapes", shapes_of(arguments.operands)}};
  if (!arguments.choices.empty()) request["choices"] = arguments.choices;
  return compact(request);
}

}  // namespace

EngineChoice eager(EngineChoice choice) {
  // Each framework's eager engine has the framework's name.
  const CatalogEntry* entry = find_engine(choice.hello.engine);
  if (entry != nullptr && entry->in_python() && choice.worker.empty())
    choice.hello.engine = entry->framework;
  return choice;
}

std::vector<Signature> Sampler::signatures() {
  const Frame answer = worker_->request({compact({{"type", "plugin"}})}, kSamplingLimit);
  return list_field(parse_answer(answer), "ops", Signature::read);
}

Samples Sampler::evaluate(const Signature& op, const Arguments& arguments,
                          std::vector<double> points) {
  const std::scoped_lock lock(worker_mutex_);
  const size_t count = points.size() / flattened(arguments.reals()).size();
  const std::vector<double> fixed = flattened(arguments.others());
  points.insert(points.begin(), fixed.begin(), fixed.end());
  try {
    Frame answer = worker_->request({request_for("sample", op, arguments), Blob(std::move(points))},
                                    kSamplingLimit);
    const Json json = parse_answer(answer);
    if (json.contains("message")) reject("{}", field(json, "message", as_string));
    Samples samples{json.contains("shapes")
                        ? list_field(json, "shapes", as_shape)
                        : std::vector<Shape>{list_field(json, "shape", as_integer)},
                    answer.blob.take(0, static_cast<int64_t>(answer.blob.size()))};
    if (samples.shapes.empty() || samples.values.size() != count * samples.stride())
      reject("the worker did not give the results for each point");
    for (const Shape& shape : samples.shapes) {
      if (op.elementwise) expect_elementwise_shape(arguments.operands, shape);
    }
    return samples;
  } catch (const std::runtime_error& error) {
    const std::vector<double> values = flattened(arguments.operands);
    throw WrongOption(
        fmt::format("--plugin: op {} fails on operands of shapes {}, at or near {}{}: {}", op.name,
                    shapes_of(arguments.operands),
                    std::span(values).first(std::min<size_t>(values.size(), kMostElements)),
                    values.size() > kMostElements ? " and more" : "", printable(error.what())));
  }
}

std::shared_ptr<const Expansion> Sampler::expansion(const Signature& op, double unit,
                                                    const Arguments& arguments) {
  const std::vector<double> values = flattened(arguments.operands);
  std::string key = request_for("sample", op, arguments);
  for (const std::byte byte : std::as_bytes(std::span(values))) key += static_cast<char>(byte);
  {
    const std::scoped_lock lock(cache_mutex_);
    if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
  }
  std::vector<Interval> intervals;
  for (const Pattern& pattern : op.operands) {
    if (is_real(pattern.dtype())) intervals.push_back(pattern.interval);
  }
  const auto clearance = [&](size_t k, double x) { return intervals[k].clearance(x); };
  auto made = std::make_shared<const Expansion>(expand(
      {op.elementwise, clearance, unit}, arguments.reals(),
      [&](std::vector<double> points) { return evaluate(op, arguments, std::move(points)); }));
  const std::scoped_lock lock(cache_mutex_);
  if (cached_ > kMostCachedCoefficients) {
    cache_.clear();
    cached_ = 0;
  }
  cached_ += values.size();
  for (const Quadratic& result : made->results) cached_ += 16 + result.curvatures.size();
  return cache_[key] = std::move(made);
}

Outline Sampler::outline(const Signature& op, const Arguments& arguments) {
  const std::string request = request_for("outline", op, arguments);
  const std::scoped_lock lock(worker_mutex_);
  if (const auto found = outlines_.find(request); found != outlines_.end()) return found->second;
  if (outlines_.size() > kMostOutlines) outlines_.clear();
  try {
    const Json json = parse_answer(worker_->request({request}, kSamplingLimit));
    if (json.contains("message")) reject("{}", field(json, "message", as_string));
    return outlines_[request] =
               json.contains("unknown")
                   ? Outline{.unknown = field(json, "unknown", as_string)}
                   : Outline{list_field(json, "shapes", as_shape), field(json, "largest", as_real),
                             field(json, "products", as_real)};
  } catch (const std::runtime_error& error) {
    throw WrongOption(fmt::format("--plugin: op {} fails: {}", op.name, printable(error.what())));
  }
}

}  // namespace gradfuzz::plugin
