#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "engines/reproducer/claim.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// An engine that cannot be started or spoken to. How it behaves on a case is a Reply instead.
class EngineUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An engine that was given an option, such as a fault, that it does not have.
class WrongOption : public EngineUnavailable {
 public:
  using EngineUnavailable::EngineUnavailable;
};

/// What a case may need of an engine besides ops, modes and types. `fitted` rewrites each away,
/// except for being large and the last three.
enum class Ability : uint8_t {
  kBackward,
  kUpdate,
  kIntermediates,
  kBlockWrites,
  kCheckpoints,
  kLarge,    // it takes millions of elements, and writes reproducers from recipes
  kLayouts,  // those past format version 1
  kThreads,
  kPromotion,  // of operands that differ in type
  kAutocast,
  kVmap,
};
inline constexpr int kAbilityCount = 11;

std::string_view name_of(Ability ability);

/// Whether it has the form of `cpu`, `cuda:1` or `my_npu`.
bool is_device_name(std::string_view text);

/// A way to run a case with less of the engine, which costs less.
struct Stage {
  std::string name;
  bool compiles = false;
};

/// What an engine says of itself. Which of its ops have which derivatives is found by probing.
struct EngineInfo {
  std::string name;
  std::string version;
  std::string device;
  std::set<std::string> ops;
  std::set<std::string> in_place_ops;
  std::set<Mode> modes;
  std::set<DType> dtypes;
  /// Switches that change results, such as TF32, as the worker set them.
  std::map<std::string, std::string> settings;
  /// The view ops whose result shares storage with its operand here.
  std::set<std::string> views;
  std::set<Ability> abilities;
  /// Whether a reduction may name an axis of a 0-d tensor, as in PyTorch.
  bool scalar_axes = false;
  /// A program that it has not seen costs far more than new values for one that it has.
  bool compiles = false;
  /// It answers requests for snippets.
  bool snippets = false;
  /// The cheapest comes first.
  std::vector<Stage> stages;
  /// Its first stage only stands in for it. A campaign runs most cases there, and what it reports
  /// is the whole engine's. Otherwise a finding keeps the cheapest stage that shows it.
  bool screens = false;
  std::set<Style> styles;
  /// If it compiles, how many sets of values are worth running on one program.
  int64_t value_sets = 16;

  /// Null for a name that is not in `stages`.
  const Stage* stage_named(std::string_view stage) const;

  /// Declares what `run_eagerly` gives an engine with strides: views, `scalar_axes`, and the
  /// abilities from `backward` to `block-writes`, and `large`.
  void declare_eager();

  /// The device without its number, such as `cuda`.
  std::string device_type() const { return device.substr(0, device.find(':')); }
  /// The most precise first.
  std::vector<DType> real_types() const;
  /// Those, and then the complex ones.
  std::vector<DType> floating_types() const;
};

enum class Status : uint8_t {
  kOk,
  kRefused,      // a backward pass declined because a value that it needs was overwritten
  kUnsupported,  // the engine says that it lacks something
  kError,        // any other exception
  kCrash,        // from the supervisor, or from a worker that runs cases in a child
  kHang,         // only from the supervisor
};

std::string_view name_of(Status status);

struct QueryReply {
  Status status = Status::kOk;
  std::string message;
  /// Empty where the engine gave no gradient.
  std::vector<std::optional<Array>> results;
};

struct Reply {
  /// Of the program. Queries are tried only if it ran, and only until one is not kOk.
  Status status = Status::kOk;
  std::string message;
  std::vector<Array> outputs;
  std::vector<QueryReply> queries;
  /// The inputs and then the directions, as they are after the last query.
  std::vector<Array> given;
  /// The worker cannot go on, as after a sticky CUDA error, and must be replaced.
  bool spoiled = false;
  /// Only from the supervisor, with a crash.
  bool ran_out_of_memory = false;
};

struct Reproducer {
  std::string file_name;
  std::string source;
};

/// What an engine did with a case, which a snippet has to do again.
struct Sighting {
  /// The name of the defect's kind.
  std::string kind;
  std::string message;
  /// What it gave for the claim's element; absent for no gradient.
  std::optional<double> value;
  /// The right shapes of the case's tensors, by name.
  std::map<std::string, Shape> shapes;
};

/// A few lines of Python that have been run, and have shown a defect.
struct Snippet {
  /// Empty if there is none.
  std::string source;
  std::string output;
  std::string why_none;
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual const EngineInfo& info() = 0;
  /// The case must be valid.
  virtual Reply run(const Case& c) = 0;
  /// For a large case that has been written out. In the reply's `given`, an array that has not
  /// changed may have no data.
  virtual Reply run_large(const Case& c) { return run(c); }
  /// Only the statuses of the reply count, so an engine that compiles need not run the case.
  virtual Reply probe(const Case& c) { return run(c); }
  virtual Reproducer reproducer(const Case& c, const Claim& claim) = 0;
  /// Only for an engine that declares `snippets`. Throws EngineUnavailable with the reason if no
  /// snippet does the same.
  virtual Snippet snippet(const Case&, const Claim&, const Sighting&) {
    throw EngineUnavailable("this engine writes none");
  }

  /// How many cases it has run since it last forgot them.
  virtual uint64_t age() const { return 0; }
  /// In bytes.
  virtual uint64_t memory_limit() const { return UINT64_MAX; }
  /// Forgets all earlier cases.
  virtual void restart() {}
  /// Also loads the framework again, at other addresses.
  virtual void reload() {}
  /// A run that takes longer than this is a hang. Returns the limit that held before.
  virtual std::chrono::duration<double> set_timeout(std::chrono::duration<double> limit) {
    return limit;
  }
};

}  // namespace gradfuzz
