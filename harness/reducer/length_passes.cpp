#include <algorithm>
#include <bit>

#include "harness/reducer/passes.h"
#include "ops/ir/error.h"
#include "ops/rewrites/lengths.h"

namespace gradfuzz {
namespace {

/// With no more elements than this in each tensor, a case's file is still short with all of them.
constexpr int64_t kMostWrittenElements = 300;

/// The positions of the lengths above 1, with their values. The longest come first.
std::vector<std::pair<int64_t, size_t>> longest_first(Case c) {
  std::vector<std::pair<int64_t, size_t>> found;
  const std::vector<Length> lengths = lengths_of(c);
  for (size_t at = 0; at < lengths.size(); ++at) {
    if (*lengths[at].value > 1) found.emplace_back(*lengths[at].value, at);
  }
  std::ranges::stable_sort(found, std::greater(), &std::pair<int64_t, size_t>::first);
  return found;
}

/// Gives the length that the kept case has there.
std::optional<int64_t> offer_length(const Offer& offer, size_t position, int64_t length) {
  int64_t reached = 0;
  const bool is_kept = offer([&](Case& c) {
    std::optional<Case> shorter =
        position < lengths_of(c).size() ? with_length_from(c, position, length) : std::nullopt;
    if (!shorter) reject("no case has that length");
    c = std::move(*shorter);
    reached = *lengths_of(c)[position].value;
  });
  return is_kept ? std::optional(reached) : std::nullopt;
}

bool bisect(const Offer& offer, size_t position, int64_t length) {
  int64_t fails = length;
  const auto tries = [&](int64_t shorter) {
    const std::optional<int64_t> reached =
        shorter < fails ? offer_length(offer, position, shorter) : std::nullopt;
    fails = reached.value_or(fails);
    return reached.has_value();
  };
  // A bug in a last partial block is at each power of two and one, down to the first that has it.
  for (auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(fails - 1)));
       power > 0; power /= 2) {
    if (power + 1 < fails && !tries(power + 1) && !tries(power)) break;
  }
  if (tries(fails - 1) || tries(fails - 2)) {
    for (int64_t passes = fails / 2; fails - passes > 1;) {
      const int64_t middle = (passes + fails) / 2;
      if (!tries(middle)) passes = middle;
    }
  }
  return fails < length;
}

}  // namespace

bool shorten_axes(const Trace& trace, const Offer& offer) {
  if (!trace.source().is_large()) return false;
  for (const auto& [length, position] : longest_first(trace.source())) {
    // The short ones cost little to try.
    for (int64_t shorter = 1; 2 * shorter <= length;
         shorter = shorter < 3 ? shorter + 1 : 4 * shorter - 3) {
      if (offer_length(offer, position, shorter)) return true;
    }
  }
  return false;
}

bool bisect_lengths(const Trace& trace, const Offer& offer) {
  if (!trace.source().is_large()) return false;
  return std::ranges::any_of(longest_first(trace.source()),
                             [&](const auto& one) { return bisect(offer, one.second, one.first); });
}

bool write_out_recipes(const Trace& trace, const Offer& offer) {
  return trace.source().is_large() && trace.run().extent().largest <= kMostWrittenElements &&
         offer([](Case& c) { c = written_out(std::move(c)); });
}

bool use_fewer_threads(const Trace& trace, const Offer& offer) {
  for (int threads = 1; threads < std::min(trace.source().threads, 8); ++threads) {
    if (offer([&](Case& c) { c.threads = threads; })) return true;
  }
  return false;
}

}  // namespace gradfuzz
