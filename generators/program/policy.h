#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/ir/case.h"

namespace gradfuzz {

/// A set of modes, one bit each.
using Modes = uint16_t;
inline constexpr Modes kAllModes = (1 << kModeCount) - 1;
/// An engine is probed only in these. It is taken to have a higher mode of an op if it has each
/// pair of that mode's passes.
inline constexpr Modes kProbedModes = (1 << mode_count(2)) - 1;
inline Modes bit(Mode mode) { return static_cast<Modes>(1 << static_cast<int>(mode)); }
/// The plainest first.
std::vector<Mode> modes_in(Modes modes);

/// A set of modes for each floating type.
class ModesByType {
 public:
  ModesByType(Modes in_each = 0) { modes_.fill(in_each); }

  Modes& operator[](DType dtype) { return modes_.at(static_cast<size_t>(dtype)); }
  Modes operator[](DType dtype) const { return modes_.at(static_cast<size_t>(dtype)); }
  bool has(Mode mode, DType dtype) const { return ((*this)[dtype] & bit(mode)) != 0; }
  Modes in_any(std::span<const DType> dtypes = kFloatingTypes) const {
    Modes found = 0;
    for (const DType dtype : dtypes) found |= (*this)[dtype];
    return found;
  }

 private:
  std::array<Modes, kTypeCount> modes_{};
};

/// A case to make mutants of: in float64, with no control flow.
struct Ancestor {
  Case program;
  /// On the engine under test.
  bool fails = false;
};

class Coverage;

/// How often an op is drawn, and in which modes and types the engine can differentiate it.
struct OpPolicy {
  double weight = 0;
  ModesByType modes;
  ModesByType in_place_modes;
  /// A factor for the weight at first and at second order, which is large for an op not yet tried.
  std::array<double, 2> need = {1, 1};
};

enum class Construct : uint8_t { kIf, kFor, kWhile, kCheckpoint };
inline constexpr int kConstructCount = 4;

std::string_view name_of(Construct construct);

/// What an op may meet in a program, besides other ops.
enum class Context : uint8_t { kInPlace, kThroughView, kOnWrittenBase, kInLoop, kOwnOperand };
inline constexpr int kContextCount = 5;

/// A case that is there to put one op into one context.
struct Focus {
  const Op* op = nullptr;
  Context context = Context::kInPlace;
};

/// The share of large programs that gives them about a third of an eager engine's time.
inline constexpr double kLargeShare = 0.012;

/// Every weight of the generators. A case depends on this, its seed and its number, and on
/// nothing else.
struct Policy {
  /// Every op, in every mode, at small sizes.
  Policy();

  /// By position in the op table.
  std::vector<OpPolicy> ops;
  /// The user named those that have weight.
  bool ops_are_chosen = false;
  /// In the order of Mode.
  std::array<double, kModeCount> mode_weights = {40, 12,  30,  9,   6,   3,   3,
                                                 1,  0.7, 0.3, 0.7, 0.3, 0.3, 0.3};

  /// In the order of Construct: the modes in which each is generated.
  std::array<ModesByType, kConstructCount> constructs = {kAllModes, kAllModes, kAllModes, 0};

  /// Each case has one of these, or casts between two.
  std::vector<DType> dtypes = {DType::kF64};
  /// Unless the user chose them, an engine that lacks them is fuzzed in those that it has.
  bool dtypes_are_chosen = false;

  /// Unless this is null, each case is the most novel of `candidates` with the same outline.
  const Coverage* coverage = nullptr;
  int candidates = 1;
  std::shared_ptr<const std::vector<Ancestor>> ancestors;

  /// Whether a reduction may name an axis of a 0-d tensor.
  bool scalar_axes = true;

  /// Whether some value sets of a program also update an input before the first query.
  bool updates_in_value_sets = false;

  /// The share of cases with one or two ops, where most reported bugs are. The rest are deep.
  double shallow = 0.35;
  int64_t most_statements = 16;
  /// Makes every case straight-line, with this many drawn ops, or a few more for glue.
  std::optional<int64_t> statements;

  /// One case in this many has a Focus, and these go through all of them in turn. 0 for none.
  uint64_t focus_every = 5;
  /// The same for ops side by side, each on its own inputs, where a program is dear.
  uint64_t side_by_side_every = 0;

  // Chances per case.
  double mutant_if_shallow = 0.1;
  /// Pointwise ops, views and sums, each on the last result, for a compiler to fuse.
  double chain_if_deep = 0;
  /// The program sums its results itself, so a compiler sees that their cotangent is a constant.
  double ends_in_loss = 0;
  /// Its calls run on several rows in a `vmap`, if it is straight and has no write.
  double vmap = 0;
  /// Its calls stand in autocast regions, if it is in float32.
  double autocast = 0;
  double casts_if_deep = 0.3;
  double control_flow_if_deep = 0.5;
  double checkpoints_if_control_flow = 0.4;
  double mutation = 0.42;
  double unused_input = 0.17;
  double intermediates = 0.3;
  double special_values = 0.5;
  double extreme_values = 0.18;
  double kink_if_alone = 0.3;
  double long_axis = 0.07;
  double empty_axis = 0.04;
  double layouts = 0.4;

  /// Of inputs, the share that needs no gradient.
  double constants = 0.25;
  /// Of writes, the share aimed at storage that a backward pass is likely to need.
  double risky_write = 0.1;

  /// The sizes that are wanted. An engine's speed and abilities then decide the share below.
  bool wants_small = true;
  bool wants_large = false;
  /// The share of programs that are large, and the most elements that one of their tensors has.
  double large = 0;
  int64_t most_large_elements = int64_t{1} << 24;
  /// Whether the engine has several threads, and the layouts past those of format version 1.
  bool threads = false;
  bool all_layouts = false;
  /// Whether the engine takes operands that differ in type.
  bool promotion = false;
  /// The types that a region may cast to.
  std::vector<DType> autocast_types;
  /// The styles that the engine has.
  std::set<Style> styles;
  /// Whether a result counts as inside an op's domain just because the values at hand are.
  bool trusts_values = true;

  void want_sizes(bool small, bool large_too);
  /// Keeps only these ops, and the glue that programs need.
  void restrict_to(const std::vector<const Op*>& kept);
  void restrict_to(Modes kept);
};

}  // namespace gradfuzz
