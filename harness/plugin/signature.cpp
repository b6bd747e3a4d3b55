#include "harness/plugin/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

namespace gradfuzz::plugin {
namespace {

constexpr int64_t kUsualElements = 12;
constexpr int64_t kMostBatchAxes = 3;

constexpr std::array<Interval, 7> kIntervals = {{
    {"any", Domain::kAny, -INFINITY, INFINITY},
    {"nonzero", Domain::kNonZero, -INFINITY, INFINITY},
    {"positive", Domain::kPositive, 0, INFINITY},
    {"above-minus-one", Domain::kAboveMinusOne, -1, INFINITY},
    {"above-one", Domain::kAboveOne, 1, INFINITY},
    {"unit", Domain::kUnit, -1, 1},
    {"probability", Domain::kProbability, 0, 1},
}};

Interval as_interval(const Json& json) {
  const auto* found = std::ranges::find(kIntervals, as_string(json), &Interval::name);
  if (found == kIntervals.end()) reject("there is no domain {}", json.dump());
  return *found;
}

Pattern as_pattern(const Json& json) {
  Pattern pattern{field(json, "batched", as_bool), list_field(json, "axes", as_string)};
  const std::string domain = field(json, "domain", as_string);
  if (domain == "index") {
    pattern.role = Role::kIndex;
    pattern.bound = field(json, "bound", as_string);
    if (json.contains("ignored")) pattern.ignored = field(json, "ignored", as_integer);
  } else if (domain == "mask") {
    pattern.role = Role::kMask;
  } else {
    pattern.role = field_or(json, "constant", as_bool, false) ? Role::kConstant : Role::kReal;
    pattern.interval = field(json, "domain", as_interval);
  }
  return pattern;
}

DeclaredAttribute as_attribute(const Json& json) {
  const std::string type = field(json, "type", as_string);
  const auto as_value = [&](const Json& value) -> Attribute {
    if (type == "flag") return as_bool(value);
    if (type == "integer") return as_integer(value);
    if (type == "real") return as_real(value);
    return as_string(value);
  };
  DeclaredAttribute attribute{field(json, "name", as_string), list_field(json, "values", as_value)};
  if (attribute.values.empty()) reject("an attribute needs a value");
  return attribute;
}

std::set<DType> types_in(const Json& json, const char* name) {
  if (!json.contains(name)) return {DType::kF64};
  const std::vector<DType> types = list_field(
      json, name, [](const Json& type) { return as_named<DType>(type, kRealTypes.size()); });
  return {types.begin(), types.end()};
}

std::optional<int64_t> fixed_size(const std::string& axis) {
  int64_t size = 0;
  const auto result = std::from_chars(axis.data(), axis.data() + axis.size(), size);
  return result.ec == std::errc() ? std::optional(size) : std::nullopt;
}

/// What `...` and the names stand for in one call.
class Binding {
 public:
  /// Whether the shape fits the pattern, and what has been matched before.
  bool match(const Pattern& pattern, const Shape& shape) {
    const int64_t leading = std::ssize(shape) - std::ssize(pattern.axes);
    if (leading < 0 || (leading > 0 && !pattern.batched)) return false;
    const Shape batch(shape.begin(), shape.begin() + leading);
    if (pattern.batched && !batch_) batch_ = batch;
    for (size_t i = 0; pattern.batched && i < std::max(batch.size(), batch_->size()); ++i) {
      if (batch.size() != batch_->size() || !agree(batch[i], (*batch_)[i])) return false;
    }
    for (size_t i = 0; i < pattern.axes.size(); ++i) {
      const int64_t size = shape[leading + i];
      if (!agree(size_of(pattern.axes[i], size), size)) return false;
    }
    return true;
  }

  /// A shape that fits. Where the pattern is still free, it has `batch` and sizes from `size`.
  Shape fill(const Pattern& pattern, const Shape& batch, const std::function<int64_t()>& size) {
    if (pattern.batched && !batch_) batch_ = batch;
    Shape shape = pattern.batched ? batch_.value_or(batch) : Shape();
    for (const std::string& axis : pattern.axes) shape.push_back(size_of(axis, size()));
    return shape;
  }

  int64_t size_of(const std::string& axis, int64_t if_free) {
    return sizes_.try_emplace(axis, fixed_size(axis).value_or(if_free)).first->second;
  }

 private:
  /// Each length that fits shows the search for lengths that it is getting nearer.
  static bool agree(int64_t a, int64_t b) {
    if (a == b && Hollow::is_on()) ++Hollow::current().checks;
    return a == b;
  }

  std::optional<Shape> batch_;
  std::map<std::string, int64_t> sizes_;
};

int64_t elements_of(const std::vector<Array>& arrays) {
  int64_t count = 0;
  for (const Array& array : arrays) count += std::ssize(array.data);
  return count;
}

void check_indices(const Pattern& pattern, const Tensor& indices, int64_t bound) {
  expect_indices(indices, bound);
  for (const Scalar& index : indices.data) {
    if (!pattern.ignored || index.value() != static_cast<double>(*pattern.ignored))
      index_below(index, bound);
  }
}

Attribute value_in(const Call& call, const std::string& name, const Attribute& like) {
  if (std::holds_alternative<bool>(like)) return call.flag(name);
  if (std::holds_alternative<int64_t>(like)) return call.integer(name);
  if (std::holds_alternative<double>(like)) return call.real(name);
  return call.choice(name);
}

void draw_indices(Draw& draw, const Pattern& pattern, const Shape& shape, int64_t bound) {
  Ints indices = draw.repeating(element_count(shape), bound);
  if (pattern.ignored && draw.chance(0.4))
    indices[draw.integer(0, std::ssize(indices) - 1)] = *pattern.ignored;
  draw.indices(shape, indices);
}

}  // namespace

double Interval::clearance(double value) const {
  if (!std::isfinite(value)) return 0;
  return domain == Domain::kNonZero ? std::abs(value) : std::min(value - low, high - value);
}

std::string Pattern::text() const {
  return fmt::format("[{}{}{}]", batched ? "..." : "", batched && !axes.empty() ? ", " : "",
                     fmt::join(axes, ", "));
}

DType Pattern::dtype() const {
  if (role == Role::kIndex) return DType::kI64;
  return role == Role::kMask ? DType::kBool : DType::kF64;
}

std::vector<Array> Arguments::reals() const {
  std::vector<Array> found = operands;
  std::erase_if(found, [](const Array& array) { return !is_real(array.dtype); });
  return found;
}

std::vector<Array> Arguments::others() const {
  std::vector<Array> found = operands;
  std::erase_if(found, [](const Array& array) { return is_real(array.dtype); });
  return found;
}

Signature Signature::read(const Json& json) {
  const Ints detached = list_field(json, "detached", as_integer);
  return {field(json, "name", as_string),
          list_field(json, "operands", as_pattern),
          list_field(json, "attributes", as_attribute),
          field(json, "elementwise", as_bool),
          {.has_reference = field_or(json, "reference", as_bool, false),
           .detached = {detached.begin(), detached.end()},
           .dtypes = types_in(json, "dtypes"),
           .usual_dtypes = types_in(json, "usual_dtypes"),
           .why_not_large = field_or(json, "large", as_bool, false)
                                ? ""
                                : "only the engines of PyTorch take a plugin's op there"}};
}

std::vector<OperandSpec> Signature::operand_specs() const {
  std::vector<OperandSpec> specs;
  specs.reserve(operands.size());
  for (const Pattern& pattern : operands) specs.push_back({"operand", pattern.role});
  return specs;
}

std::vector<AttributeSpec> Signature::attribute_specs() const {
  std::vector<AttributeSpec> specs;
  for (const DeclaredAttribute& attribute : attributes) {
    AttributeSpec& spec = specs.emplace_back(attribute.name, attribute.values.front());
    for (const Attribute& value : attribute.values) {
      if (const auto* text = std::get_if<std::string>(&value)) spec.choices.push_back(*text);
    }
  }
  return specs;
}

Arguments Signature::arguments_of(const Call& call) const {
  Binding binding;
  Arguments arguments;
  for (size_t i = 0; i < call.count(); ++i) {
    const Pattern& pattern = operands[i];
    if (!binding.match(pattern, call[i].shape))
      reject("operand {} is {}, which does not fit {}", i, to_text(call[i].shape), pattern.text());
    if (call[i].size() == 0) reject("operand {} is empty", i);
    Array& operand = arguments.operands.emplace_back(pattern.dtype(), call[i].shape);
    for (const Scalar& x : call[i].data) {
      operand.data.push_back(x.value());
      if (!is_real(operand.dtype) || pattern.interval.clearance(x.value()) > 0) continue;
      reject("operand {} holds {}, which is outside the domain \"{}\"", i, to_text(x.value()),
             pattern.interval.name);
    }
  }
  for (size_t i = 0; i < call.count(); ++i) {
    if (operands[i].role == Role::kIndex)
      check_indices(operands[i], call[i], binding.size_of(operands[i].bound, 1));
  }
  for (const auto& [attribute, values] : attributes) {
    const auto found = std::ranges::find(values, value_in(call, attribute, values.front()));
    if (found == values.end()) reject("{} has a value that the plugin does not list", attribute);
    arguments.choices.push_back(found - values.begin());
  }
  return arguments;
}

bool Signature::can_be_sampled(const Arguments& arguments) const {
  return elementwise || elements_of(arguments.reals()) <= kMostElements;
}

void Signature::draw(Draw& draw) const {
  Binding binding;
  const bool is_free = elementwise || Sketching::is_on();
  const auto size = [&] { return is_free ? draw.size() : draw.one_of<int64_t>({1, 2, 2, 3}); };
  const Shape batch = draw.chance(0.5) ? Shape{size()} : Shape();
  int64_t elements = 0;
  for (const Pattern& pattern : operands) {
    const int64_t rank = std::ssize(pattern.axes);
    Shape shape;
    // Any value of the program ties the op into it, but may not fit. A drawn shape always does.
    if (elements == 0 && pattern.role == Role::kReal && draw.chance(0.7)) {
      shape = draw.operand(
          {rank, rank + (pattern.batched ? kMostBatchAxes : 0), true, pattern.interval.domain});
      if (!binding.match(pattern, shape)) reject("the operand does not fit");
    } else {
      shape = binding.fill(pattern, batch, size);
      if (pattern.role == Role::kReal) draw.shaped_operand(shape, pattern.interval.domain);
      if (pattern.role == Role::kConstant) draw.constant(shape, pattern.interval.domain);
      if (pattern.role == Role::kMask) draw.mask(shape);
      if (pattern.role == Role::kIndex)
        draw_indices(draw, pattern, shape, binding.size_of(pattern.bound, size()));
    }
    elements += is_real(pattern.dtype()) ? element_count(shape) : 0;
  }
  if (!is_free && elements > std::max(kUsualElements, elements_of(example(2, {}).reals())))
    reject("too many elements to sample");
  for (const auto& [attribute, values] : attributes)
    draw.set(attribute, values[draw.integer(0, std::ssize(values) - 1)]);
}

Arguments Signature::example(int64_t size, const Shape& batch) const {
  Binding binding;
  Arguments arguments{.choices = Ints(attributes.size())};
  double share = 0;
  for (const Pattern& pattern : operands) {
    const Shape shape = binding.fill(pattern, batch, [&] { return size; });
    // Zero is an index below any size, and a mask that is all true hides nothing.
    Array& array = arguments.operands.emplace_back(
        Array::filled(pattern.dtype(), shape, pattern.role == Role::kMask ? 1 : 0));
    if (!is_real(array.dtype)) continue;
    const double low = std::max(pattern.interval.low, -2.0);
    const double width = std::min(pattern.interval.high - low, 4.0);
    for (double& value : array.data) {
      share = std::fmod(share + std::numbers::phi, 1);
      value = low + width * (0.1 + 0.8 * share);
    }
  }
  return arguments;
}

}  // namespace gradfuzz::plugin
