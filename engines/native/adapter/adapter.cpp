// All that connects the native library to gradfuzz: a backend for run_eagerly, a description of the
// engine, and a dialect for reproducers. Where both have a name, the plain one is the library's.
#include "engines/native/adapter/adapter.h"

#include <fmt/ranges.h>

#include <array>

#include "engines/native/adapter/helpers.h"
#include "engines/native/faults/faults.h"
#include "engines/protocol/eager.h"
#include "engines/reproducer/cpp_reproducer.h"

namespace gradfuzz::native {
namespace {

struct TypeRow {
  gradfuzz::DType theirs;
  DType ours;
  const char* source;
};

constexpr std::array<TypeRow, 6> kTypes{{
    {gradfuzz::DType::kF64, DType::kF64, "DType::kF64"},
    {gradfuzz::DType::kF32, DType::kF32, "DType::kF32"},
    {gradfuzz::DType::kF16, DType::kF16, "DType::kF16"},
    {gradfuzz::DType::kBF16, DType::kBF16, "DType::kBF16"},
    {gradfuzz::DType::kBool, DType::kBool, "DType::kBool"},
    {gradfuzz::DType::kI64, DType::kI64, "DType::kI64"},
}};

const TypeRow& row_of(gradfuzz::DType dtype) {
  return *std::ranges::find(kTypes, dtype, &TypeRow::theirs);
}

struct EagerCalls {
  using Tensor = native::Tensor;

  static Tensor make(const Input& input) {
    const Array& array = input.value;
    Tensor x = Tensor::from(row_of(array.dtype).ours, to_dims(array.shape), array.data);
    if (input.layout == gradfuzz::Layout::kTransposed) x = helpers::transposed(x);
    if (input.layout == gradfuzz::Layout::kStrided) x = helpers::strided(x);
    if (input.layout == gradfuzz::Layout::kBroadcast) x = helpers::broadcast(x);
    if (input.layout == gradfuzz::Layout::kChannelsLast) x = helpers::channels_last(x);
    if (input.layout == gradfuzz::Layout::kPermuted) x = helpers::permuted(x, input.order);
    if (input.layout == gradfuzz::Layout::kSliced) x = helpers::sliced(x);
    if (input.layout == gradfuzz::Layout::kUnaligned) x = helpers::unaligned(x);
    return input.differentiated ? x.require_grad() : x;
  }

  static Array read(const Tensor& x) {
    return {std::ranges::find(kTypes, x.dtype(), &TypeRow::ours)->theirs,
            {x.shape().begin(), x.shape().end()},
            x.values()};
  }

  static bool is_defined(const Tensor& x) { return x.defined(); }
  static bool requires_grad(const Tensor& x) { return x.requires_grad(); }

  static Tensors call(const Statement& statement, const Tensors& operands) {
    Call call{statement.op->name, operands};
    for (size_t i = 0; i < statement.attributes.size(); ++i) {
      call.attributes.emplace_back(statement.op->attributes[i].name, statement.attributes[i]);
    }
    if (statement.kind == Statement::Kind::kCall) return call_all(call);
    runtime().in_place(call);
    return {};
  }

  static Tensors grad(const Query& query, const Tensors& of, const Tensors& cotangents,
                      const Tensors& wrt) {
    return native::grad(of, cotangents, wrt, {query.keep_graph, query.create_graph});
  }

  static void backward(const Query& query, const Tensors& of, const Tensors& cotangents) {
    native::backward(of, cotangents, {query.keep_graph, query.create_graph});
  }

  static Tensor accumulated(const Tensor& x) { return x.accumulated(); }
  static void update(const Tensor& x, const Tensor& delta) { native::update(x, delta); }

  static Failure classify(const std::exception& error) {
    const bool refused = dynamic_cast<const Refusal*>(&error) != nullptr;
    const auto* device = dynamic_cast<const DeviceError*>(&error);
    return {refused ? Status::kRefused : Status::kError, error.what(),
            device != nullptr && device->sticky()};
  }
};

constexpr std::string_view kHelpers =
#include "helpers_text.inc"
    ;

constexpr std::string_view kPreamble = R"(#include <algorithm>

#include "engines/native/native.h"

namespace native = gradfuzz::native;
using native::call, native::call_all, native::call_in_place, native::update;
using native::Dims, native::DType, native::Ints, native::Layout, native::Tensor, native::Words;)";

constexpr std::string_view kHowToBuild =
    R"(With S set to gradfuzz's source folder, and B to its build folder:
  g++ -std=c++20 repro.cpp -o repro -I$S @$B/native.flags
  ./repro)";

bool gives_list(const Statement& call) {
  return call.op->name == "split" || call.op->name == "unbind";
}

/// The same call by name that EagerCalls makes.
std::string call_source(const Statement& call) {
  std::vector<std::string> attributes;
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const std::string& name = call.op->attributes[i].name;
    // A list needs its type, as bare braces could stand for any attribute.
    const Ints* list = std::get_if<Ints>(&call.attributes[i]);
    const std::string value = list != nullptr ? fmt::format("Ints{{{}}}", fmt::join(*list, ", "))
                                              : fmt::format(R"(c.value("{}"))", name);
    attributes.push_back(fmt::format(R"({{"{}", {}}})", name, value));
  }
  const bool in_place = call.kind == Statement::Kind::kInPlace;
  const std::string arguments =
      fmt::format(R"("{}", c.all(){})", call.op->name,
                  attributes.empty() ? "" : fmt::format(", {{{}}}", fmt::join(attributes, ", ")));
  if (gives_list(call)) return fmt::format("call_all({{{}}})", arguments);
  return fmt::format("{}({})", in_place ? "call_in_place" : "call", arguments);
}

Options options_of(const Hello& hello) try {
  Options options{.device = hello.device};
  for (const auto& [name, value] : hello.options) {
    if (name == "fault") {
      options.fault = fault_named(value).name;
    } else if (name != "grid-order") {
      fail("unknown option '", name, "'; the native engine has fault and grid-order");
    } else if (value == "shuffled") {
      options.grid_order = GridOrder::kShuffled;
    } else if (value != "ascending") {
      fail("grid-order must be ascending or shuffled, not '", value, "'");
    }
  }
  return options;
} catch (const std::exception& error) {
  throw WrongOption(error.what());
}

class NativeEngine : public Engine {
 public:
  explicit NativeEngine(const Hello& hello)
      : options_(options_of(hello)), runtime_(make_runtime(options_)) {
    using enum gradfuzz::DType;
    info_ = {.name = "native",
             .version = GRADFUZZ_NATIVE_VERSION,
             .device = runtime_->backend->device(),
             .modes = {Mode::kReverse, Mode::kReverseOverReverse},
             .dtypes = {kF64, kF32, kF16, kBF16},
             .settings = runtime_->backend->settings()};
    info_.declare_eager();
    info_.abilities.insert(Ability::kLayouts);
    if (info_.device == "cpu") info_.abilities.insert(Ability::kThreads);
    if (info_.device != "cpu") {
      // With no fault planted, as one may crash or hang.
      const auto sound = std::make_shared<Runtime>();
      sound->backend = runtime_->backend;
      const std::shared_ptr<Runtime> before = activate(sound);
      warm_up();
      activate(before);
    }
    info_.settings["fault"] = options_.fault.empty() ? "none" : options_.fault;
    for (const Op& op : op_table()) {
      if (!runtime_->operators.contains(op.name)) continue;
      info_.ops.insert(op.name);
      if (op.is(kInPlace)) info_.in_place_ops.insert(op.name);
    }
  }

  const EngineInfo& info() override { return info_; }

  Reply run(const Case& c) override {
    if (std::ranges::count(c.queries, Query::Kind::kJvp, &Query::kind) > 0) {
      return {.status = Status::kUnsupported, .message = "there is no forward mode"};
    }
    const std::shared_ptr<Runtime> before = activate(runtime_);
    helpers::use_threads(c.threads);
    EagerCalls calls;
    Reply reply = run_eagerly(calls, c);
    activate(before);
    return reply;
  }

  Reproducer reproducer(const Case& c, const Claim& claim) override {
    std::string options = fmt::format(R"(.device = "{}")", info_.device);
    if (!options_.fault.empty()) options += fmt::format(R"(, .fault = "{}")", options_.fault);
    if (options_.grid_order == GridOrder::kShuffled) {
      options += ", .grid_order = native::GridOrder::kShuffled";
    }
    return cpp_reproducer(
        c, claim,
        {.engine = fmt::format("gradfuzz's native engine {}, {}", info_.version, info_.device),
         .how_to_build = std::string(kHowToBuild),
         .preamble = std::string(kPreamble),
         .set_up = fmt::format("native::activate(native::make_runtime({{{}}}));", options),
         .helpers = kHelpers,
         .dtype = [](gradfuzz::DType dtype) { return row_of(dtype).source; },
         .call = call_source,
         .gives_list = gives_list});
  }

 private:
  Options options_;
  std::shared_ptr<Runtime> runtime_;
  EngineInfo info_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Hello& hello) {
  return std::make_unique<NativeEngine>(hello);
}

}  // namespace gradfuzz::native
