#pragma once

#include <set>

#include "oracles/function/precision.h"

/// What autograd may do to a backward pass, and what it relies on that pass not to do.
namespace gradfuzz::black_box {

/// What the user has said that the function does not support.
class Allowed {
 public:
  /// Throws std::invalid_argument for an unknown name.
  explicit Allowed(const std::vector<std::string>& names);

  bool has(std::string_view name) const { return names_.contains(name); }

 private:
  std::set<std::string, std::less<>> names_;
};

struct Breach {
  /// Its name in `allow`.
  std::string situation;
  std::string message;
  std::optional<Mismatch> mismatch;
};

class Contract {
 public:
  Contract(Map& map, const Site& site, const Allowed& allowed, Lenience lenience, Random& random)
      : map_(map),
        site_(site),
        allowed_(allowed),
        lenience_(lenience),
        random_(random),
        precision_(map, site, random) {}

  /// This comes before the numbers are judged, as it makes them differ from call to call.
  std::optional<Breach> check_memory();
  /// Holds the gradient in each situation to the site's, which has been judged. `wide` is the same
  /// map in its widest type.
  std::optional<Breach> check(Map& wide);

  /// What could not be tried, in words for the summary.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Run = std::function<std::optional<Vector>(const Vector& x, const Vector& u)>;
  struct Trial;

  std::optional<Breach> check_writes();
  std::optional<Breach> check_layouts();
  std::optional<Breach> check_values();
  std::optional<Breach> check_absent();
  std::optional<Breach> check_subsets();
  std::optional<Breach> check_passes();
  std::optional<Breach> check_forward_mode(Map& map);
  std::optional<Breach> attempt(const Trial& trial);
  Run in(Situation situation);
  DType coarsest();

  Map& map_;
  const Site& site_;
  const Allowed& allowed_;
  Lenience lenience_;
  Random& random_;
  MeasuredPrecision precision_;
  bool writes_cotangent_ = false;
  std::vector<Write> writes_;
  std::vector<std::string> notes_;
};

}  // namespace gradfuzz::black_box
