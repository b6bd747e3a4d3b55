#include "ops/interpreter/memory.h"

#include <algorithm>
#include <numeric>

#include "ops/ir/error.h"
#include "ops/ir/limits.h"

namespace gradfuzz {
namespace {

template <class T>
void undo(std::vector<std::pair<int32_t, T>>& changes, size_t keep, std::vector<T>& items) {
  for (; changes.size() > keep; changes.pop_back())
    items[changes.back().first] = changes.back().second;
}

}  // namespace

Value Memory::allocate(const Tensor& tensor, DType dtype, int32_t storage) {
  if (cells_.size() + cell_changes_.size() + tensor.data.size() > limits::kScalarSteps) {
    reject("the program is past the limit of {} elements in all", limits::kScalarSteps);
  }
  if (storage < 0) {
    storage = storage_count();
    storages_.emplace_back();
  }
  Value value{dtype, tensor.shape, std::vector<int32_t>(tensor.size()), storage};
  std::iota(value.cells.begin(), value.cells.end(), static_cast<int32_t>(cells_.size()));
  value.writes_before = storages_[storage].writes;
  cells_.insert(cells_.end(), tensor.data.begin(), tensor.data.end());
  return value;
}

Value Memory::allocate_hollow(Shape shape, DType dtype, int32_t storage) {
  if (array_size(shape) > limits::kLargeElements)
    reject("shape {} is past the limit of {} elements", to_text(shape), limits::kLargeElements);
  Value value = allocate({}, dtype, storage);
  value.shape = std::move(shape);
  change(value).hollow = true;
  return value;
}

Tensor Memory::read(const Value& value) const {
  const bool tracked = is_tracked(value);
  Tensor tensor;
  tensor.shape = value.shape;
  tensor.data.reserve(value.cells.size());
  for (const int32_t cell : value.cells) tensor.data.emplace_back(cells_[cell]).tracked = tracked;
  return tensor;
}

void Memory::write(const Value& value, const Tensor& tensor) {
  if (cell_changes_.size() + tensor.data.size() > limits::kScalarSteps) {
    reject("the program is past the limit of {} elements written", limits::kScalarSteps);
  }
  for (size_t i = 0; i < value.cells.size(); ++i) {
    cell_changes_.emplace_back(value.cells[i],
                               std::exchange(cells_[value.cells[i]], tensor.data[i]));
  }
  ++change(value).writes;
}

Storage& Memory::change(const Value& value) {
  storage_changes_.emplace_back(value.storage, storages_[value.storage]);
  return storages_[value.storage];
}

Memory::Mark Memory::mark() const {
  return {cells_.size(), storages_.size(), cell_changes_.size(), storage_changes_.size()};
}

void Memory::rollback(const Mark& mark) {
  undo(cell_changes_, mark.cell_changes, cells_);
  undo(storage_changes_, mark.storage_changes, storages_);
  cells_.resize(mark.cells);
  storages_.resize(mark.storages);
}

bool repeats_a_cell(std::vector<int32_t> cells) {
  std::ranges::sort(cells);
  return std::ranges::adjacent_find(cells) != cells.end();
}

bool share_a_cell(const Value& a, const Value& b) {
  if (a.storage != b.storage) return false;
  if (a.cells.empty() || b.cells.empty()) return a.size() > 0 && b.size() > 0;
  std::vector<int32_t> sorted = a.cells;
  std::ranges::sort(sorted);
  return std::ranges::any_of(
      b.cells, [&](int32_t cell) { return std::ranges::binary_search(sorted, cell); });
}

}  // namespace gradfuzz
