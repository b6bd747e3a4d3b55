#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ops/scalar/tensor.h"

namespace gradfuzz {

/// What is known of a set of cells that engines treat as one buffer, with one version counter.
struct Storage {
  bool tracked = false;  // depends on a differentiated input
  bool frozen = false;   // may not be written any more
  bool touched = false;  // a differentiated op read or produced it
  bool saved = false;    // ...and that op's backward pass is likely to need it
  int32_t writes = 0;
  bool hollow = false;  // it depends on a recipe, so its elements are not known
  bool drawn = false;   // it depends on what a random op drew
};

/// A tensor in the reference interpreter: which cells it names, in row-major order.
struct Value {
  DType dtype = DType::kF64;
  Shape shape;
  std::vector<int32_t> cells;
  int32_t storage = -1;
  bool detached = false;
  bool overlapping = false;     // it, or what it is a view of, names a cell twice
  bool may_be_operand = false;  // an engine may hand back an existing tensor for it
  int32_t writes_before = 0;    // its storage's count when it was defined
  IndexFacts indices;           // only of a hollow index tensor

  /// A hollow value may have no cells.
  int64_t size() const { return cells.empty() ? array_size(shape) : std::ssize(cells); }
  /// With two for each complex element.
  int64_t number_count() const { return size() * parts_of(dtype); }
  /// Of the element that has this one of its numbers.
  Shape index_of(int64_t number) const { return unravel(number / parts_of(dtype), shape); }
};

/// Cells and storages, with a journal so that a trial can be undone.
class Memory {
 public:
  struct Mark {
    size_t cells, storages, cell_changes, storage_changes;
  };

  /// Puts the tensor into new cells, of `storage` if that is given and else of a new one.
  Value allocate(const Tensor& tensor, DType dtype, int32_t storage = -1);
  /// The same, for a tensor whose elements are not known.
  Value allocate_hollow(Shape shape, DType dtype, int32_t storage = -1);
  Tensor read(const Value& value) const;
  double element(const Value& value, size_t at) const { return cells_[value.cells[at]].value(); }
  void write(const Value& value, const Tensor& tensor);

  const Storage& storage(const Value& value) const { return storages_[value.storage]; }
  Storage& change(const Value& value);
  bool is_tracked(const Value& value) const { return storage(value).tracked && !value.detached; }
  int32_t storage_count() const { return static_cast<int32_t>(storages_.size()); }

  Mark mark() const;
  void rollback(const Mark& mark);

 private:
  std::vector<Scalar> cells_;
  std::vector<Storage> storages_;
  std::vector<std::pair<int32_t, Scalar>> cell_changes_;
  std::vector<std::pair<int32_t, Storage>> storage_changes_;
};

bool repeats_a_cell(std::vector<int32_t> cells);
bool share_a_cell(const Value& a, const Value& b);

}  // namespace gradfuzz
