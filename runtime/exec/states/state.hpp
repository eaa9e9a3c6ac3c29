// The memory of one state or cache that a Context keeps from run to run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/exec/ports/extents.hpp"
#include "runtime/os/memory.hpp"

namespace ingot::runtime {

/// A cache is a row for each index of the axes before its length. A row has room for `capacity` entries, so
/// it grows without moving the others. Any other state is one row of one entry.
///
///     | head 0: entries      | spare | head 1: entries      | spare |
struct Rows {
  Address start;
  int64_t capacity = 0;
};

/// A change has two parts. One of the `stage` functions prepares the next value, and may fail. Until
/// commit(), which cannot, the state stays as it is.
class State {
 public:
  using Shape = std::span<const int64_t>;

  /// `gpu` is null for a model that runs on the CPU.
  State(const StatePlan& plan, Slabs& slabs, GpuExecutor* gpu);

  [[nodiscard]] const StatePlan& plan() const { return plan_; }
  /// An empty state stands for zeros, and has yet to get its free sizes.
  [[nodiscard]] bool is_empty() const { return plan_.axis ? length() == 0 : !has_value_; }
  /// Of the last value. A free size that none has set is -1.
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] int64_t length() const { return length_of(shape_); }
  void truncate(int64_t length) { shape_[*plan_.axis] = length; }
  void reset();

  [[nodiscard]] MemoryRange memory() const { return kept_.memory(); }
  [[nodiscard]] MemoryRange standby_memory() const { return standby_.memory(); }
  /// It may have strides.
  DLTensor view();
  /// Whether view() gave this tensor. That may be long ago, and its memory gone.
  [[nodiscard]] bool has_lent(const DLTensor& tensor) const { return tensor.shape == shape_.data(); }

  /// The value without spare room, or zeros of this shape if there is none.
  Address dense(Shape shape);
  /// Copies a value to the host, and waits for that.
  void read(std::span<std::byte> to);

  /// Of a cache: room for `next`, after the first `past_length` of its entries.
  Rows stage_extension(Shape next, int64_t past_length, bool evicts);
  /// The same, after a copy of other entries.
  Rows stage_extension(Shape next, Rows past, int64_t past_length);
  /// Dense memory for `next`, and at least `bytes`. With `keep`, it has what the last call's had.
  Address stage_room(Shape next, size_t bytes = 0, bool keep = false);
  void stage_copy(Shape next, Rows from);
  void stage_copy(const State& other) { stage_copy(other.shape_, other.kept_.rows); }
  /// The host's memory is in use until the GPU's queue is finished.
  void stage_upload(Shape next, std::span<const std::byte> from);
  /// The value with only these positions of `axis`, in their order.
  void stage_gather(size_t axis, std::span<const int64_t> positions);
  void commit();

  /// Copies between two caches of this shape, neither of which need be the Context's.
  void copy(Rows to, Rows from, Shape shape, int64_t length);

  /// Frees the memory that only a change needs.
  void release_standby() { release(standby_); }

  [[nodiscard]] int64_t length_of(Shape shape) const { return plan_.axis ? shape[*plan_.axis] : 1; }

 private:
  struct Storage {
    Slabs::Piece piece;
    DeviceBlock gpu_block;
    Rows rows;

    [[nodiscard]] size_t bytes() const { return piece.slab ? piece.memory.size() : gpu_block.capacity(); }
    [[nodiscard]] MemoryRange memory() const { return {rows.start, bytes()}; }
  };

  /// A run that is only being recorded overwrites nothing, and may not allocate.
  [[nodiscard]] bool is_recorded() const { return gpu_ != nullptr && gpu_->queue().is_recorded(); }
  /// Of the axes from `first` to before `end`, with room for so many entries.
  [[nodiscard]] size_t elements_of(Shape shape, int64_t capacity, size_t first, size_t end) const;
  [[nodiscard]] size_t bytes_of(Shape shape, int64_t capacity) const;
  Rows reserve(Storage& storage, Shape shape, int64_t capacity, size_t least_bytes = 0);
  void release(Storage& storage);
  Rows stage(Shape next, int64_t capacity, bool in_standby);
  void grow(int64_t capacity);
  void copy_bytes(Address to, Address from, size_t bytes);
  void clear(Address memory, size_t bytes);

  const StatePlan& plan_;
  Slabs& slabs_;
  GpuExecutor* gpu_;
  Storage kept_;
  Storage standby_;  // a change that replaces entries writes here, so that its failure loses none
  bool has_value_ = false;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  // Of the change in progress.
  std::vector<int64_t> next_shape_;
  bool fills_standby_ = false;
};

}  // namespace ingot::runtime
