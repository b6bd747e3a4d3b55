#pragma once

#include <set>
#include <string>
#include <vector>

#include "ops/ir/features.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz {

/// What a bug needs in order to show. It is read from a minimized case, in which all that is not
/// plain is needed: the mode, the size, the features, and at each call of a culprit the type,
/// special values, layout, operands and attributes.
///
/// An exception has words of its own that tell it from other bugs. So it needs only one of its
/// culprits, and a derivative in any operand. The latter holds for a wrong shape or type too.
class Precondition {
 public:
  Precondition(const Case& minimized, std::vector<std::string> culprits, Defect::Kind kind);

  const std::vector<std::string>& culprits() const { return culprits_; }
  const std::vector<Feature>& features() const { return features_; }
  /// Near such a value an error can have any size, and can show in any mode.
  bool needs_special_value() const;
  bool needs_narrow_type() const { return facts_of_case_.contains("narrow"); }
  /// The more it needs, the better it tells its bug from others.
  size_t size() const;
  std::string text() const;

  /// All but what depends on the operands of a call.
  bool holds_for(const Case& c, const Defect& defect) const;
  /// The positions of the calls that have what it needs, in a case with no control flow. There are
  /// none unless enough culprits have one.
  std::vector<size_t> calls_in(const Case& straight) const;

 private:
  using Facts = std::set<std::string>;
  struct Need {
    std::string op;
    Facts facts;
    /// The operands of which one must be differentiated.
    std::set<size_t> tracked;
  };

  std::vector<std::string> culprits_;
  size_t culprits_needed_;
  std::optional<Mode> mode_;
  bool is_large_;
  std::vector<Feature> features_;
  Facts facts_of_case_;
  std::vector<Need> needs_;
};

/// That of the query which went wrong, or else the deepest. A case with no query has none.
std::optional<Mode> mode_of(const Case& c, const Defect& defect);

}  // namespace gradfuzz
