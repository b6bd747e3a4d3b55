#pragma once

#include "oracles/verdict/verdict.h"

/// How badly an engine is wrong, and whether two defects are wrong in the same way.
namespace gradfuzz {

/// The worst first.
enum class Severity : uint8_t {
  /// A finite, plainly wrong value or first reverse-mode derivative, at ordinary inputs.
  kSilent,
  /// The same, but only at a special point, in forward mode or at a higher order.
  kCorner,
  kNotFinite,
  /// An exception, a refusal, a crash or a hang.
  kError,
  /// The right answer, with digits lost.
  kPrecision,
};
inline constexpr int kSeverityCount = 5;
std::string_view name_of(Severity severity);

/// Never kCorner, which only a minimized case can show.
Severity severity_of(const Defect& defect);
/// The error of a finite number, as a share of the right one or of the terms that made it.
double relative_error(const Defect& defect);

/// Whether it is an error with a message of the engine's own.
bool is_raised(Defect::Kind kind);
/// The first words of an error's message, without its class, numbers, shapes and types.
std::string gist_of(const std::string& message);

/// Whether a reduction may go from one defect to the other. A wrong derivative may move to a
/// plainer mode. Lost digits may turn out to be a plain error that other terms had diluted, but not
/// the other way round.
bool may_reduce_to(const Defect& from, const Defect& to);

/// Whether a known bug's defect could be this one: of the same severity and with the same words,
/// and at the same order or a lower one, which spoils those above it.
bool is_same_manner(const Defect& failure, const Defect& known);
/// Whether two errors of the same manner are of about one size. Other statements may dilute one.
bool is_same_size(double error, double known, Severity severity, bool may_be_diluted);

/// Of two runs of one case: whether it is wrong as it was, down to the number if that is plainly
/// wrong and repeatable.
bool repeats(const Defect& now, const Defect& recorded);

}  // namespace gradfuzz
