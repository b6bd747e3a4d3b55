#include "ops/format/blob.h"

#include <algorithm>
#include <utility>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// Fewer elements are copied sooner than they are sent by themselves.
constexpr size_t kLeastBorrowed = 4096;

}  // namespace

Blob::Blob(std::vector<double> elements) : size_(elements.size()) {
  parts_.push_back({.owned = std::move(elements)});
}

Blob Blob::borrowing() {
  Blob blob;
  blob.borrows_ = true;
  return blob;
}

std::vector<std::span<const double>> Blob::parts() const {
  std::vector<std::span<const double>> all(parts_.size());
  std::ranges::transform(parts_, all.begin(), &Part::elements);
  return all;
}

void Blob::append(std::span<const double> elements) {
  if (borrows_ && elements.size() >= kLeastBorrowed) {
    parts_.push_back({Part::Kind::kBorrowed, size_, {}, elements});
  } else {
    if (parts_.empty() || parts_.back().kind != Part::Kind::kShared)
      parts_.push_back({.offset = size_});
    std::vector<double>& last = parts_.back().owned;
    last.insert(last.end(), elements.begin(), elements.end());
  }
  size_ += elements.size();
}

void Blob::append_array(std::vector<double> elements) {
  const size_t offset = std::exchange(size_, size_ + elements.size());
  parts_.push_back({Part::Kind::kOfOneArray, offset, std::move(elements)});
}

std::vector<double> Blob::take(int64_t offset, int64_t count) {
  const auto size = static_cast<int64_t>(size_);
  if (offset < 0 || offset > size - count)
    reject("{} elements from offset {} lie outside the {} that were sent", count, offset, size);
  if (count == 0) return {};
  auto part = --std::ranges::upper_bound(parts_, static_cast<size_t>(offset), {}, &Part::offset);
  if (part->kind == Part::Kind::kOfOneArray && std::cmp_equal(part->offset, offset) &&
      std::cmp_equal(part->owned.size(), count))
    return std::exchange(part->owned, {});
  std::vector<double> taken;
  taken.reserve(count);
  for (; std::ssize(taken) < count; ++part) {
    const size_t at = offset + taken.size();
    if (part == parts_.end() || at < part->offset || at > part->offset + part->elements().size())
      reject("the array at offset {} overlaps another", offset);
    const std::span<const double> rest = part->elements().subspan(at - part->offset);
    const std::span<const double> wanted = rest.first(std::min(rest.size(), count - taken.size()));
    taken.insert(taken.end(), wanted.begin(), wanted.end());
  }
  return taken;
}

}  // namespace gradfuzz
