#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "engines/protocol/channel.h"
#include "harness/cli/commands.h"
#include "oracles/black_box.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz::cli {
namespace {

using black_box::Arrays;
using black_box::Widening;

/// Tensors as a message lists them. Their elements lie end to end in the frame's blob.
struct Tensors {
  Arrays arrays;
  std::vector<std::string> names;
};

Tensors read_tensors(const Json& message, Blob& blob) {
  Tensors tensors;
  int64_t offset = 0;
  tensors.arrays = list_field(message, "tensors", [&](const Json& json) {
    Array array{field(json, "dtype", [](const Json& name) { return as_named<DType>(name, 4); }),
                list_field(json, "shape", as_integer)};
    array.data = blob.take(offset, array_size(array.shape));
    offset += std::ssize(array.data);
    tensors.names.push_back(field_or(json, "name", as_string, std::string()));
    return array;
  });
  return tensors;
}

/// The function in the Python process that started this one.
class RemoteFunction : public black_box::Function {
 public:
  explicit RemoteFunction(std::vector<std::string> inputs) : input_names_(std::move(inputs)) {}

  Arrays values(const Arrays& x, Widening widening) override {
    Tensors outputs = ask("values", {&x}, widening);
    output_names_ = std::move(outputs.names);
    return std::move(outputs.arrays);
  }
  Arrays gradient(const Arrays& x, const Arrays& u, Widening widening) override {
    return ask("gradient", {&x, &u}, widening).arrays;
  }
  Arrays second(const Arrays& x, const Arrays& u, const Arrays& w, Widening widening) override {
    return ask("second", {&x, &u, &w}, widening).arrays;
  }

  std::string input_name(size_t index) const override { return input_names_.at(index); }
  std::string output_name(size_t index) const override { return output_names_.at(index); }

 private:
  static Tensors ask(const char* request, std::initializer_list<const Arrays*> groups,
                     Widening widening) {
    Json message = {{"request", request}, {"groups", Json::array()}};
    if (widening) message["widen"] = name_of(*widening);
    Frame frame{.blob = Blob::borrowing()};
    for (const Arrays* group : groups) {
      Json listed = Json::array();
      for (const Array& array : *group) {
        listed.push_back({{"dtype", name_of(array.dtype)}, {"shape", array.shape}});
        frame.blob.append(array.data);
      }
      message["groups"].push_back(std::move(listed));
    }
    frame.text = compact(message);
    send_frame(STDIN_FILENO, frame);

    frame = receive_frame(STDIN_FILENO);
    const Json reply = parse_json(frame.text, false);
    if (reply.contains("raised")) throw black_box::Raised(field(reply, "raised", as_string));
    return read_tensors(reply, frame.blob);
  }

  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
};

Json json_of(const black_box::Place& place) {
  return {{"tensor", place.tensor}, {"element", place.element}};
}

Json json_of(const black_box::Mismatch& mismatch) {
  Json inputs = Json::array();
  for (const black_box::Place& place : mismatch.inputs) inputs.push_back(json_of(place));
  return {{"order", mismatch.order},
          {"output", mismatch.output ? json_of(*mismatch.output) : Json()},
          {"inputs", inputs},
          {"actual", real_to_json(mismatch.actual)},
          {"expected", real_to_json(mismatch.expected)}};
}

Json json_of(const black_box::Report& report) {
  return {{"outcome", name_of(report.outcome)},
          {"message", report.message},
          {"mismatch", report.mismatch ? json_of(*report.mismatch) : Json()},
          {"compared", report.compared},
          {"unresolved", report.unresolved},
          {"kinks", report.kinks},
          {"resolution", report.resolution},
          {"dtype", name_of(report.dtype)}};
}

ExitStatus judge_function(const OutputOptions& /*options*/) {
  struct stat input{};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    throw UsageError("judge-function serves gradfuzz.check in Python, and is not run by hand");
  }
  Frame frame = receive_frame(STDIN_FILENO);
  const Json task = parse_json(frame.text);
  const black_box::Options options{.order = static_cast<int>(field(task, "order", as_integer)),
                                   .widen = field(task, "widen", as_bool),
                                   .seed = static_cast<uint64_t>(field(task, "seed", as_integer))};
  const Tensors inputs = read_tensors(task, frame.blob);
  RemoteFunction function(inputs.names);
  const black_box::Report report = black_box::check(function, inputs.arrays, options);
  send_frame(STDIN_FILENO, {compact({{"verdict", json_of(report)}}), {}});
  return kFine;
}

}  // namespace

void add_judge_function(Flags& app) {
  app.command("judge-function", "Serves gradfuzz.check", judge_function).first.hide();
}

}  // namespace gradfuzz::cli
