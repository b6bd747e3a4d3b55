#include "oracles/verdict/manner.h"

#include <array>
#include <regex>

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// Below this share an error is lost digits: TF32 keeps a little more, and a slip of 1% does not.
constexpr double kPlainError = 1e-3;
/// A bound is up to about this many steps' rounding of the terms.
constexpr double kStepsInBound = 32;
/// One wrong formula gives errors this far apart at ordinary inputs, and lost digits that far.
constexpr double kPlainSpread = 30;
constexpr double kPrecisionSpread = 1000;
/// A wrong number is the same if it has moved by less than this share of its error.
constexpr double kSameNumber = 1e-3;
constexpr size_t kGistLength = 52;

/// 0 for a value, and then the order of the derivative.
std::optional<int> order_of(const Defect& defect) {
  if (defect.kind > Kind::kWrongThirdDerivative) return std::nullopt;
  return static_cast<int>(defect.kind);
}

}  // namespace

bool is_raised(Kind kind) { return kind == Kind::kException || kind == Kind::kRefusal; }

std::string_view name_of(Severity severity) {
  constexpr std::array kNames = {"silent", "corner", "not-finite", "error", "precision"};
  return kNames.at(static_cast<size_t>(severity));
}

double relative_error(const Defect& defect) {
  const double given = defect.engine.value_or(0);
  // Sampling loses about as many digits as float32 does.
  const DType bounded_as = defect.is_sampled ? DType::kF32 : defect.precision;
  const double terms = defect.exact.error / (kStepsInBound * precision_of(bounded_as).step);
  const double size =
      std::max({std::abs(given), std::abs(defect.exact.value), terms, defect.scale});
  return size > 0 && std::isfinite(given) ? std::abs(given - defect.exact.value) / size : 0;
}

Severity severity_of(const Defect& defect) {
  if (!defect.has_element())
    return defect.kind == Kind::kWrongShape ? Severity::kSilent : Severity::kError;
  if (!std::isfinite(defect.engine.value_or(0))) return Severity::kNotFinite;
  return relative_error(defect) < kPlainError ? Severity::kPrecision : Severity::kSilent;
}

std::string gist_of(const std::string& message) {
  static const std::regex kParticulars(
      R"(^[\w.]*(Error|Exception): |\[[^\]]*\]|\([^)]*\)|"[^"]*"|'[^']*'|\S*[0-9/]\S*|)"
      R"(\b(c10::)?([Dd]ouble|[Ff]loat|[Hh]alf)\b)");
  static const std::regex kBetweenWords("[^A-Za-z]+");
  // A line can be as long as a tensor's printout, and the library's matching recurses.
  const std::string line = message.substr(0, std::min<size_t>(message.find('\n'), 400));
  std::string words =
      std::regex_replace(std::regex_replace(line, kParticulars, " "), kBetweenWords, " ");
  if (words.size() < 2) words = std::regex_replace(line, kBetweenWords, " ");
  words = words.substr(words.starts_with(' ') ? 1 : 0, kGistLength);
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

bool may_reduce_to(const Defect& from, const Defect& to) {
  if (from.is_derivative() ? !to.is_derivative() : from.kind != to.kind) return false;
  if (from.kind == Kind::kException) return gist_of(from.message) == gist_of(to.message);
  const Severity before = severity_of(from);
  const Severity after = severity_of(to);
  // What was never written can be anything.
  return before == after || (before == Severity::kPrecision && after == Severity::kSilent) ||
         from.varies;
}

bool is_same_manner(const Defect& failure, const Defect& known) {
  if (is_raised(failure.kind) && is_raised(known.kind))
    return gist_of(failure.message) == gist_of(known.message);
  const bool is_kind =
      order_of(known) ? order_of(failure) >= order_of(known) : failure.kind == known.kind;
  // A plain error that is near the line falls below it at some inputs.
  const bool is_just_below = severity_of(failure) == Severity::kPrecision &&
                             severity_of(known) == Severity::kSilent &&
                             kPlainSpread * relative_error(failure) >= relative_error(known);
  return is_kind && (known.varies || severity_of(failure) == severity_of(known) || is_just_below);
}

bool is_same_size(double error, double known, Severity severity, bool may_be_diluted) {
  if (severity == Severity::kPrecision) return error <= kPrecisionSpread * known;
  return error <= kPlainSpread * known && (may_be_diluted || kPlainSpread * error >= known);
}

bool repeats(const Defect& now, const Defect& recorded) {
  // The first release did not record this.
  if (now.is_sampled && !recorded.is_sampled) {
    Defect sampled = recorded;
    sampled.is_sampled = true;
    return repeats(now, sampled);
  }
  // A wild access can kill the process in one run, and trip a check of the engine in the next.
  const auto crashes = [](const Defect& defect) { return defect.kind == Defect::Kind::kCrash; };
  if ((crashes(now) && is_raised(recorded.kind)) || (is_raised(now.kind) && crashes(recorded)))
    return true;
  if (!is_same_manner(now, recorded) || (!is_raised(now.kind) && now.kind != recorded.kind))
    return false;
  if (!now.has_element() || recorded.varies) return true;
  const Severity severity = severity_of(recorded);
  if (severity != Severity::kSilent)
    return is_same_size(relative_error(now), relative_error(recorded), severity, false);
  // Of two elements that are about as wrong, either may be the worst.
  const auto miss = [](const Defect& defect) {
    return std::abs(defect.engine.value_or(0) - defect.exact.value);
  };
  return std::abs(miss(now) - miss(recorded)) <= now.exact.error + kSameNumber * miss(recorded);
}

}  // namespace gradfuzz
