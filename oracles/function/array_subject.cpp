#include <fmt/format.h>

#include "oracles/function/subject.h"

namespace gradfuzz::black_box {
namespace {

using Kind = Request::Kind;

template <class Describe>
Parts parts_of(const Arrays& arrays, const Describe& describe) {
  Parts parts;
  for (const Array& array : arrays) {
    Part part = describe(parts.size());
    part.dtype = array.dtype;
    part.shape = array.shape;
    append(parts, std::move(part));
  }
  return parts;
}

Arrays arrays_of(const Parts& parts, const Vector& vector, Widening widening) {
  Arrays arrays;
  for (const Part& part : parts) {
    // The types are in order of precision, but for the two that nothing is widened to.
    const DType dtype = widening ? std::min(*widening, part.dtype) : part.dtype;
    arrays.push_back({dtype, part.shape, local_elements(round_to(dtype, vector[part.span]))});
  }
  return arrays;
}

/// A `Function`, whose tensors are arrays in this process.
class ArraySubject final : public Subject {
 public:
  ArraySubject(Function& function, Function* reference, const Arrays& inputs)
      : function_(function),
        reference_(reference),
        inputs_(parts_of(inputs, [&](size_t i) { return Part{function.input_name(i)}; })) {}

  const Parts& inputs() const { return inputs_; }

  bool has_reference() const override { return reference_ != nullptr; }
  std::string snippet(std::string_view situation) override { return function_.snippet(situation); }

  std::optional<Answer> answer(const Request& request) override {
    Function& function = request.of_reference ? *reference_ : function_;
    const Widening widening = request.widening;
    const auto group = [&](size_t i, const Parts& parts) {
      return i < request.vectors.size() ? arrays_of(parts, request.vectors[i], widening) : Arrays();
    };
    const Arrays x = group(0, inputs_);
    function.set_seed(request.seed);
    if (request.kind == Kind::kValues) return values(function, x, request);
    if (request.kind == Kind::kTangent) {
      const std::optional<Arrays> tangents = function.tangent(x, group(1, inputs_), widening);
      return tangents ? std::optional(answer_of(*tangents)) : std::nullopt;
    }
    const Arrays u = group(1, outputs_);
    if (request.kind == Kind::kSecond)
      return answer_of(function.second(x, u, group(2, inputs_), widening));
    if (request.situation.kind == Situation::Kind::kPlain)
      return answer_of(function.gradient(x, u, widening));
    std::optional<Observation> seen = function.observe(request.situation, x, u, group(2, inputs_));
    if (!seen) return std::nullopt;
    Answer answer = answer_of(seen->results);
    answer.writes = std::move(seen->writes);
    return answer;
  }

 private:
  static Answer answer_of(const Arrays& arrays) { return {local_vector(flattened(arrays))}; }

  Answer values(Function& function, const Arrays& x, const Request& request) {
    const Arrays y = function.values(x, request.widening);
    Answer answer = answer_of(y);
    answer.outputs = parts_of(y, [&](size_t i) {
      return Part{.name = function.output_name(i),
                  .is_differentiable = function.is_differentiable(i)};
    });
    if (outputs_.empty()) outputs_ = answer.outputs;
    return answer;
  }

  Function& function_;
  Function* reference_;
  Parts inputs_;
  /// From the first call, which is of the function in its own types.
  Parts outputs_;
};

}  // namespace

Report check(Function& function, const Arrays& inputs, const Options& options,
             Function* reference) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_real(inputs[i].dtype)) continue;
    throw std::invalid_argument(fmt::format("{} is {}, which has no gradient",
                                            function.input_name(i), name_of(inputs[i].dtype)));
  }
  ArraySubject subject(function, reference, inputs);
  return check(subject, subject.inputs(), local_vector(flattened(inputs)), options);
}

}  // namespace gradfuzz::black_box
