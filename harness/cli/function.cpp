#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "engines/protocol/channel.h"
#include "harness/cli/commands.h"
#include "oracles/function/map.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz::cli {
namespace {

using namespace black_box;

/// The Python process that started this one. It holds vectors in numbered registers, and runs steps
/// on them. Steps wait here until one of them has an answer that is needed.
class Host final : public Arithmetic {
 public:
  struct Reply {
    Json value;
    std::vector<double> elements;
  };

  Vector compute(Operation operation, size_t size, const Operands& operands) override {
    Vector result = new_register(size);
    add_step(name_of(operation), {{"to", name(result)}, {"size", size}, {"of", json_of(operands)}});
    return result;
  }

  std::vector<double> read(Operation operation, const Operands& operands) override {
    return ask(name_of(operation), {{"of", json_of(operands)}}).elements;
  }

  Vector new_register(size_t size) { return {*this, size, std::make_shared<Register>(*this)}; }
  /// The register that has just been made, for a vector whose size is known only now.
  Vector resized(const Vector& vector, size_t size) {
    return compute(Operation::kSlice, size, {vector, 0.0});
  }

  /// A register's number, or for a local vector its place in the frame's blob.
  Json name(const Vector& vector) {
    if (&vector.arithmetic() == this)
      return dynamic_cast<const Register&>(*vector.storage()).number;
    Json place = {{"offset", blob_.size()}, {"size", vector.size()}};
    blob_.append(local_elements(vector));
    return place;
  }

  Reply ask(std::string_view step, Json fields) {
    add_step(step, std::move(fields));
    send_frame(STDIN_FILENO, {compact({{"steps", std::exchange(steps_, Json::array())}}),
                              std::exchange(blob_, {})});
    Frame frame = receive_frame(STDIN_FILENO);
    return {parse_json(frame.text, false),
            frame.blob.take(0, static_cast<int64_t>(frame.blob.size()))};
  }

 private:
  struct Register : Vector::Storage {
    explicit Register(Host& owner) : host(owner), number(owner.registers_++) {}
    ~Register() override { host.steps_.push_back(number); }
    Register(const Register&) = delete;
    Register& operator=(const Register&) = delete;

    Host& host;
    int64_t number;
  };

  void add_step(std::string_view step, Json fields) {
    fields["step"] = step;
    steps_.push_back(std::move(fields));
  }

  Json json_of(const Operands& operands) {
    Json list = Json::array();
    for (const Operand& operand : operands) {
      const auto* vector = std::get_if<Vector>(&operand);
      list.push_back(vector ? name(*vector)
                            : Json::array({real_to_json(std::get<double>(operand))}));
    }
    return list;
  }

  /// A bare number frees that register.
  Json steps_ = Json::array();
  Blob blob_;
  int64_t registers_ = 0;
};

Parts read_parts(const Json& message, const char* name) {
  Parts parts;
  for (const Json& json : message.at(name)) {
    append(parts,
           {field(json, "name", as_string),
            field(json, "dtype", [](const Json& dtype) { return as_named<DType>(dtype, 4); }),
            list_field(json, "shape", as_integer), field(json, "is_complex", as_bool),
            field(json, "is_differentiable", as_bool), field(json, "is_implied", as_bool)});
  }
  return parts;
}

class RemoteSubject final : public Subject {
 public:
  /// Small vectors are quicker to send than to ask about, so with `is_local` they are kept here.
  RemoteSubject(Host& host, bool has_reference, bool is_local)
      : host_(host), has_reference_(has_reference), is_local_(is_local) {}

  bool has_reference() const override { return has_reference_; }

  std::string snippet(std::string_view situation) override {
    return as_string(host_.ask("snippet", {{"situation", situation}}).value);
  }

  Vector point() { return fetch("point", Json::object()).second; }

  std::optional<Answer> answer(const black_box::Request& request) override {
    constexpr std::array kKinds = {"values", "gradient", "second", "tangent"};
    constexpr std::array kSituations = {
        "plain",           "transposed",      "like-output",    "sliced", "padded",
        "broadcast",       "broadcast-first", "broadcast-last", "absent", "subset",
        "second-backward", "two-forwards",    "poisoned",       "watched"};
    Json vectors = Json::array();
    for (const Vector& vector : request.vectors) vectors.push_back(host_.name(vector));
    const auto [reply, elements] =
        fetch("call", {{"kind", kKinds.at(static_cast<size_t>(request.kind))},
                       {"of_reference", request.of_reference},
                       {"widening", request.widening ? Json(name_of(*request.widening)) : Json()},
                       {"seed", request.seed},
                       {"situation", kSituations.at(static_cast<size_t>(request.situation.kind))},
                       {"chosen", request.situation.chosen},
                       {"packed", request.situation.packed},
                       {"of", vectors}});
    if (reply.contains("refused")) throw Refused(field(reply, "refused", as_string));
    if (reply.contains("raised")) throw Raised(field(reply, "raised", as_string));
    if (!reply.contains("size")) return std::nullopt;
    const auto as_write = [](const Json& json) {
      return Write{static_cast<Write::Kind>(as_integer(json.at(0))), as_string(json.at(1))};
    };
    return Answer{elements, read_parts(reply, "outputs"), field(reply, "is_random", as_bool),
                  list_field(reply, "writes", as_write)};
  }

 private:
  /// A step that makes a vector, if its reply has a size.
  std::pair<Json, Vector> fetch(std::string_view step, Json fields) {
    const Vector target = is_local_ ? Vector() : host_.new_register(0);
    fields["to"] = is_local_ ? Json() : host_.name(target);
    Host::Reply reply = host_.ask(step, std::move(fields));
    if (is_local_ || !reply.value.contains("size"))
      return {std::move(reply.value), local_vector(std::move(reply.elements))};
    const auto size = static_cast<size_t>(field(reply.value, "size", as_integer));
    return {std::move(reply.value), host_.resized(target, size)};
  }

  Host& host_;
  bool has_reference_;
  bool is_local_;
};

Json json_of(const Place& place) { return {{"tensor", place.tensor}, {"element", place.element}}; }

Json json_of(const Mismatch& mismatch) {
  Json inputs = Json::array();
  for (const Place& place : mismatch.inputs) inputs.push_back(json_of(place));
  return {{"order", mismatch.order},
          {"output", mismatch.output ? json_of(*mismatch.output) : Json()},
          {"inputs", inputs},
          {"actual", real_to_json(mismatch.actual)},
          {"expected", real_to_json(mismatch.expected)}};
}

Json json_of(const Report& report) {
  return {{"outcome", name_of(report.outcome)},
          {"message", report.message},
          {"mismatch", report.mismatch ? json_of(*report.mismatch) : Json()},
          {"compared", report.compared},
          {"unresolved", report.unresolved},
          {"kinks", report.kinks},
          {"resolution", real_to_json(report.resolution)},
          {"dtype", name_of(report.dtype)},
          {"order", report.order},
          {"situation", report.situation.empty() ? Json() : Json(report.situation)}};
}

Json judge(const Json& task) try {
  const Options options{.order = static_cast<int>(field(task, "order", as_integer)),
                        .widen = field(task, "widen", as_bool),
                        .seed = static_cast<uint64_t>(field(task, "seed", as_integer)),
                        .allow = list_field(task, "allow", as_string),
                        .rtol = field(task, "rtol", as_real)};
  Host host;
  RemoteSubject subject(host, field(task, "has_reference", as_bool),
                        field(task, "is_local", as_bool));
  return {
      {"verdict", json_of(check(subject, read_parts(task, "inputs"), subject.point(), options))}};
} catch (const std::invalid_argument& error) {
  return {{"misuse", error.what()}};
}

ExitStatus judge_function(const OutputOptions& /*options*/) {
  struct stat input{};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    throw UsageError("judge-function serves gradfuzz.check in Python, and is not run by hand");
  }
  const Json task = parse_json(receive_frame(STDIN_FILENO).text);
  send_frame(STDIN_FILENO, {compact(judge(task)), {}});
  return kFine;
}

}  // namespace

void add_judge_function(Flags& app) {
  app.command("judge-function", "Serves gradfuzz.check", judge_function).first.hide();
}

}  // namespace gradfuzz::cli
