#include "harness/plugin/plugin.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "generators/program/generate.h"
#include "harness/plugin/sampler.h"
#include "ops/format/show.h"
#include "ops/rewrites/types.h"

namespace gradfuzz::plugin {
namespace {

using namespace sampled;

constexpr uint64_t kTriesToGenerate = 40;

Results hollow_results(Sampler& sampler, const Signature& signature, const Arguments& arguments) {
  if (!signature.known.why_not_large.empty())
    reject("it can be in no large case: {}", signature.known.why_not_large);
  const Outline outline = sampler.outline(signature, arguments);
  if (!outline.unknown.empty()) reject("{}", printable(outline.unknown));
  Hollow& hollow = Hollow::current();
  hollow.largest = std::max(hollow.largest, outline.largest);
  hollow.products += outline.products;
  // Nothing says along which axes it adds.
  for (const Array& operand : signature.elementwise ? std::vector<Array>() : arguments.operands) {
    for (const int64_t length : operand.shape) hollow.note_lane(length);
  }
  Results results;
  for (const Shape& shape : outline.results) results.tensors.emplace_back(shape);
  return results;
}

Results forward(Sampler& sampler, const Signature& signature, double unit, const Call& call) {
  const Arguments arguments = signature.arguments_of(call);
  if (Hollow::is_on()) return hollow_results(sampler, signature, arguments);
  if (Sketching::is_on())
    return as_constants(sampler.evaluate(signature, arguments, flattened(arguments.reals())));
  if (!signature.can_be_sampled(arguments)) {
    reject(
        "its real operands have {} elements, and a small case may give it {} unless it is "
        "elementwise",
        flattened(arguments.reals()).size(), kMostElements);
  }
  std::vector<const Tensor*> reals;
  for (size_t k = 0; k < call.count(); ++k) {
    if (is_real(arguments.operands[k].dtype)) reals.push_back(&call[k]);
  }
  Results results = on_tape(*sampler.expansion(signature, unit, arguments), reals);
  for (size_t k = 0; k < results.tensors.size(); ++k) {
    if (!signature.known.detached.contains(k)) continue;
    for (Scalar& y : results.tensors[k].data) y = Scalar(y.number);
  }
  return results;
}

/// Moves one element at a time, and sees that no result but its own follows.
void expect_elementwise(Sampler& sampler, const Signature& signature) {
  const Arguments arguments = signature.example(3, {2, 3});
  const std::vector<double> center = flattened(arguments.reals());
  std::vector<double> points = center;
  for (size_t e = 0; e < center.size(); ++e) {
    points.insert(points.end(), center.begin(), center.end());
    points[(e + 1) * center.size() + e] += 0.01;
  }
  const Samples samples = sampler.evaluate(signature, arguments, std::move(points));
  const auto sources = sources_of(arguments.reals(), samples.shapes);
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
  const Arguments arguments = signature.example(2, {3});
  const auto values = [&] {
    return sampler.evaluate(signature, arguments, flattened(arguments.reals())).values;
  };
  std::vector<double> first = values();
  if (!std::ranges::equal(first, values(), std::not_fn(differ)))
    reject("two calls on the same operands give different results");
  return first;
}

/// A campaign that never drew the op would pass, and mean nothing.
void expect_drawable(const Op& op) {
  Policy lone;
  lone.restrict_to({&op});
  lone.statements = 1;
  lone.special_values = 0;
  for (uint64_t sample = 0; sample < kTriesToGenerate; ++sample) {
    if (std::ranges::count(generate(lone, op.index, sample).statements, &op, &Statement::op) > 0)
      return;
  }
  reject(
      "no case with it can be generated. At each point that was tried its result is not finite, is "
      "not smooth, or has too many elements. Check its domain, and that it computes in float64 or "
      "has a reference= that does");
}

void add_op(const std::shared_ptr<Sampler>& sampler, Signature signature) {
  const double unit = unit_for(repeatable_results(*sampler, signature));
  PluginOp& known = signature.known;
  if (!signature.can_be_sampled(signature.example(1, {}))) {
    known.why_not_small = fmt::format("its real operands have over {} elements", kMostElements);
  }
  if (known.why_not_large.empty())
    known.why_not_large = sampler->outline(signature, signature.example(2, {})).unknown;
  if (!known.why_not_small.empty() && !known.why_not_large.empty()) {
    reject("it can be in no small case, as {}, and in no large one, as {}", known.why_not_small,
           printable(known.why_not_large));
  }
  const Op& op = gradfuzz::add_op({
      .name = signature.name,
      .operands = signature.operand_specs(),
      .attributes = signature.attribute_specs(),
      .traits = signature.elementwise ? kElementwise : kSums,
      .draw = [signature](Draw& draw) { signature.draw(draw); },
      .forward = [sampler, signature,
                  unit](const Call& call) { return forward(*sampler, signature, unit, call); },
  });
  add_plugin_op(op) = known;
  if (signature.elementwise) expect_elementwise(*sampler, signature);
  std::optional<Sketching> sketching;
  if (!known.why_not_small.empty()) sketching.emplace();
  expect_drawable(op);
}

/// What keeps the op out of some of the policy's cases, and whether that is out of all.
std::pair<std::string, bool> gap_of(const PluginOp& op, const Policy& policy) {
  const auto has = [&](DType dtype) { return op.dtypes.contains(dtype); };
  if (std::ranges::none_of(policy.dtypes, has)) {
    const std::vector<DType> own(op.dtypes.begin(), op.dtypes.end());
    return {fmt::format("lacks {}, and has only {}", names_of(policy.dtypes), names_of(own)), true};
  }
  if (policy.wants_large && !op.why_not_large.empty())
    return {"is in no large case, as " + printable(op.why_not_large), !policy.wants_small};
  if (policy.wants_small && !op.why_not_small.empty())
    return {"is in no small case, as " + op.why_not_small, !policy.wants_large};
  return {};
}

}  // namespace

void add_ops(const EngineChoice& choice) {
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

std::vector<std::string> suit(Policy& policy) {
  std::vector<const Op*> drawn;
  std::set<DType> usual;
  for (const Op& op : op_table()) {
    const PluginOp* known = plugin_of(op);
    if (known == nullptr || policy.ops[op.index].weight == 0) continue;
    drawn.push_back(&op);
    usual.insert(known->usual_dtypes.begin(), known->usual_dtypes.end());
  }
  if (drawn.empty()) return {};
  if (!policy.dtypes_are_chosen) policy.dtypes.assign(usual.begin(), usual.end());
  std::vector<std::string> lines;
  bool is_total = true;
  bool has_small = false;
  for (const Op* op : drawn) {
    const auto [gap, is_left_out] = gap_of(*plugin_of(*op), policy);
    if (!gap.empty()) lines.push_back(fmt::format("op {} {}", op->name, gap));
    is_total &= is_left_out;
    has_small |= plugin_of(*op)->why_not_small.empty();
  }
  if (is_total) throw WrongOption(fmt::format("--plugin: {}", fmt::join(lines, "; ")));
  if (!has_small) policy.want_sizes(false, true);
  return lines;
}

}  // namespace gradfuzz::plugin
