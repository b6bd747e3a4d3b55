#include "oracles/verdict/verdict.h"

#include <array>
#include <cctype>

#include "ops/format/show.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// Two engines give the same wrong number if they are this much nearer to each other than to the
/// right one. A wrong formula has no bound on its rounding.
constexpr double kSameErrorShare = 0.01;

/// The start of a message, without the numbers, which change as a case shrinks.
std::string gist(const std::string& message) {
  std::string letters;
  for (const unsigned char letter : message.substr(0, message.find('\n'))) {
    if (std::isalpha(letter) != 0 && letters.size() < 24) letters += static_cast<char>(letter);
  }
  return letters;
}

}  // namespace

/// It may round in its own way, so it gets what the second oracle cannot resolve.
double Defect::tolerance() const {
  const double gap = std::abs(engine.value_or(0) - exact.value) - exact.error;
  return exact.error + DBL_MIN + std::fmin(differences.value_or(0).error, gap / 2);
}

void Verdict::doubt(std::string why) {
  if (outcome != Outcome::kPass) return;
  outcome = Outcome::kInconclusive;
  reason = std::move(why);
}

void Verdict::fail(Defect found) {
  outcome = Outcome::kFail;
  reason.clear();
  defect = std::move(found);
}

void Verdict::fail_with(Status status, const std::string& message) {
  using enum Defect::Kind;
  if (status == Status::kUnsupported) {
    outcome = Outcome::kUnsupported;
    reason = first_line(message);
  } else if (status == Status::kCrash || status == Status::kHang) {
    fail({status == Status::kCrash ? kCrash : kHang, message});
  } else {
    fail({status == Status::kRefused ? kRefusal : kException, printable(message)});
  }
}

/// A wrong derivative may move to a plainer mode, which is how one bug keeps one identity.
bool same_way(const Defect& a, const Defect& b) {
  if (a.is_derivative() || b.is_derivative()) return a.is_derivative() && b.is_derivative();
  return a.kind == b.kind &&
         (a.kind != Defect::Kind::kException || gist(a.message) == gist(b.message));
}

bool are_alike(const Defect& a, const Defect& b) {
  if (a.kind != b.kind || a.subject != b.subject || !same_way(a, b)) return false;
  if (!a.has_element()) return true;
  const double one = a.engine.value_or(0);
  const double other = b.engine.value_or(0);
  if (a.element != b.element) return false;
  if (!std::isfinite(one) || !std::isfinite(other))
    return one == other || (std::isnan(one) && std::isnan(other));
  return std::abs(one - other) <= a.exact.error + kSameErrorShare * std::abs(one - a.exact.value);
}

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames = {"pass", "fail", "inconclusive", "unsupported"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string_view name_of(Defect::Kind kind) {
  constexpr std::array<const char*, Defect::kKindCount> kNames = {"wrong-value",
                                                                  "wrong-derivative",
                                                                  "wrong-second-derivative",
                                                                  "wrong-shape",
                                                                  "modified-input",
                                                                  "refusal",
                                                                  "exception",
                                                                  "crash",
                                                                  "hang",
                                                                  "lost-support"};
  return kNames.at(static_cast<size_t>(kind));
}

}  // namespace gradfuzz
