#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/scalar/ball.h"

namespace gradfuzz {

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

/// Which allowances a run of the reference grants. Each level includes those before it.
enum class Grant : uint8_t {
  kNothing,
  /// What an op's usual formula loses.
  kUsualFormulas,
  /// What a faster algorithm for it loses. That is far more, so it is granted only to a suspect.
  kFastAlgorithms,
};

struct Slopes {
  Ball first;
  Ball second;
};

/// A smooth function of one number. These are the only derivative rules that the reference has.
struct Primitive {
  double (*value)(double x);
  /// How far x may move before a Taylor series says little: the distance to the nearest singular
  /// point, or the scale on which the function turns. Not positive outside the domain.
  double (*reach)(double x);
  /// The derivatives at an exact x, with the rounding error of their usual formulas.
  Slopes (*slopes)(Ball x, Ball y);
  /// Those formulas cancel, as `1 - y²` does, so that error is an allowance. Every op that is
  /// written in this function has it.
  bool has_allowance = false;
};

/// A primitive's second-order jet at one point.
struct Jet {
  Ball value;
  Slopes slopes;
  const Primitive* primitive = nullptr;  // null on a kink, where the slope is a range
  bool singular = false;
  /// It is zero, and only stands for the rounding in its slopes.
  bool is_noise = false;
};

Jet expand(const Primitive& primitive, Ball x, Grant grant);
/// Of the function whose jet at `x` this is. It is taken from the second derivative by differences,
/// which cost about three of float64's digits and spare every primitive a third rule.
Ball third_derivative(const Jet& jet, double x);

/// One scalar step. An intermediate that is queried passes through a kSite, where a perturbation
/// can be added; kSource is the same for an input.
struct Node {
  enum class Kind : uint8_t { kConstant, kSource, kSite, kAdd, kSubtract, kMultiply, kApply };
  Ball value;
  NodeId a = kNoNode;
  int32_t b = kNoNode;  // for kApply, an index into the jets
  Kind kind = Kind::kConstant;
  DType dtype = DType::kF64;  // that it rounds to
};

/// A comparison that the run relied on: `above` was the greater.
struct Margin {
  NodeId above;
  NodeId below;
};

/// What a run met that limits what can be said of its derivatives. Each is a count of events.
struct Hazards {
  int kinks = 0;          // a continuous op on its corner
  int jumps = 0;          // a comparison or branch that rounding or a perturbation could flip
  int singularities = 0;  // a varying operand on a singular point, or outside its domain
  int unstructured = 0;   // an operand that lacks the structure its op assumes
  int non_finite = 0;     // a value or local derivative, used or not, that is not finite
  int underflows = 0;     // a product or power too small to represent
  int allowances = 0;     // a bound that an allowance widened
  double largest = 0;     // the greatest finite magnitude of any value or local derivative

  /// The events after which there is no derivative to compare with.
  int undefined() const { return jumps + singularities + unstructured; }
};

/// The straight-line scalar program that one run of a case amounts to. Views, writes, branches
/// and loops are all gone from it, and what does not vary with a differentiated input is folded.
class Tape {
 public:
  struct Mark {
    size_t nodes = 0;
    size_t jets = 0;
    size_t margins = 0;
    size_t imaginary_parts = 0;
    Hazards hazards;
  };

  /// Makes a tape the one that Scalar arithmetic on this thread records to.
  class Recording {
   public:
    explicit Recording(Tape& tape) : outer_(current_) { current_ = &tape; }
    ~Recording() { current_ = outer_; }
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;

   private:
    Tape* outer_;
  };

  explicit Tape(Grant grant = Grant::kUsualFormulas) : grant_(grant) {}

  Grant grant() const { return grant_; }
  static Tape& current() { return *current_; }

  NodeId add(Node::Kind kind, Ball value, NodeId a = kNoNode, NodeId b = kNoNode);
  NodeId apply(NodeId operand, const Jet& jet);
  /// Counts work against its limit. A rollback gives none back.
  void spend(int64_t work);
  /// What has been spent. A rollback leaves it, so only a generator that drops a draw sets it back.
  int64_t& work() { return work_; }
  void rely_on(Margin margin) { margins_.push_back(margin); }

  /// The imaginary part of a complex Scalar. It is kept here so that a real one stays small.
  struct Part {
    Ball number;
    NodeId node = kNoNode;
  };
  /// Returns a handle, which is never 0.
  uint32_t keep(Part part);
  const Part& part(uint32_t handle) const { return imaginary_parts_[handle - 1]; }

  Mark mark() const {
    return {nodes_.size(), jets_.size(), margins_.size(), imaginary_parts_.size(), hazards_};
  }
  void rollback(const Mark& mark);

  const std::vector<Node>& nodes() const { return nodes_; }
  const Jet& jet(const Node& node) const { return jets_[node.b]; }
  const std::vector<Margin>& margins() const { return margins_; }
  const Hazards& hazards() const { return hazards_; }
  Hazards& hazards() { return hazards_; }

 private:
  static inline thread_local Tape* current_ = nullptr;

  Grant grant_;
  std::vector<Node> nodes_;
  std::vector<Jet> jets_;
  std::vector<Margin> margins_;
  std::vector<Part> imaginary_parts_;
  Hazards hazards_;
  int64_t work_ = 0;
};

}  // namespace gradfuzz
