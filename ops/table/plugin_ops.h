#pragma once

#include <set>

#include "ops/table/op.h"

namespace gradfuzz {

struct Case;

/// What is known of a plugin's op beyond its entry in the table. Its `forward` samples a function
/// of the user's own, and takes hollow tensors too.
struct PluginOp {
  /// That function is a plain implementation, and not the op that is tested.
  bool has_reference = false;
  /// The positions of the results that are constants.
  std::set<size_t> detached;
  /// The types that it has, and those that it is fuzzed in unless others are chosen.
  std::set<DType> dtypes;
  std::set<DType> usual_dtypes;
  /// Why it can be in no small case, or in no large one, if that is so.
  std::string why_not_small;
  std::string why_not_large;
};

/// For an op that `add_op` gave, and under the same conditions. The entry may be filled in later.
PluginOp& add_plugin_op(const Op& op);
/// Null for any other op.
const PluginOp* plugin_of(const Op& op);
bool has_plugin_op(const Case& c);

/// Whether that result of the op is a constant, whatever its operands are.
bool is_detached(const Op& op, size_t result);

/// While one lives, this thread needs only the values of a case, as it does to probe an engine or
/// to draw a program that will be lengthened. A plugin's op then samples no derivatives.
class Sketching {
 public:
  Sketching() { ++depth_; }
  ~Sketching() { --depth_; }
  Sketching(const Sketching&) = delete;
  Sketching& operator=(const Sketching&) = delete;

  static bool is_on() { return depth_ > 0; }

 private:
  static inline thread_local constinit int depth_ = 0;
};

}  // namespace gradfuzz
