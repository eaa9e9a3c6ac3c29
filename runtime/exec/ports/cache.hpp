// The memory of one cache that a Context keeps from run to run, and the copies that fill a cache.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/exec/ports/extents.hpp"
#include "runtime/os/memory.hpp"

namespace ingot::runtime {

/// A cache is a row for each index of the axes before its length. A row has room for `capacity` entries, so
/// it grows without moving the others.
///
///     | head 0: entries      | spare | head 1: entries      | spare |
struct Rows {
  Address start;
  int64_t capacity = 0;
};

class Cache {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  Cache(const Plan& plan, const CachePlan& cache, Frame& frame, Slabs& slabs, GpuExecutor* gpu);

  [[nodiscard]] const Port& input() const { return plan_.inputs[cache_.input]; }
  [[nodiscard]] const Port& output() const { return plan_.outputs[cache_.output]; }
  [[nodiscard]] bool has_fixed_length() const { return plan_.is_constant(input().shape[cache_.axis]); }

  /// How many entries the Context keeps.
  [[nodiscard]] int64_t length() const { return shape_[cache_.axis]; }
  void truncate(int64_t length) { shape_[cache_.axis] = length; }
  [[nodiscard]] std::array<MemoryRange, 2> memory() const { return {kept_.memory(), standby_.memory()}; }
  [[nodiscard]] bool is_viewed_by(const DLTensor& tensor) const { return kept_.is_viewed_by(tensor); }
  /// Whether an earlier run may have described the cache with this tensor.
  [[nodiscard]] bool has_lent(const DLTensor& tensor) const {
    return kept_.is_viewed_by(tensor) || standby_.is_viewed_by(tensor);
  }

  /// The input that stands for what the Context keeps. An empty cache takes its other sizes from `inputs`.
  DLTensor as_input(std::span<const DLTensor> inputs);

  // One of these three comes before the kernels that write the cache, once its new shape is known. Until
  // commit(), the entries that the Context keeps stay as they are.
  /// In the Context's memory, after as much of what it keeps as the input stands for.
  void extend_kept();
  /// In the Context's memory, after a copy of the input.
  void extend_given();
  /// In the output's own memory, after a copy of the input unless that is there already.
  void extend_output();

  /// Keeps what the run has added, and describes it all.
  DLTensor commit();

  /// Frees the memory that only a run that replaces the entries needs.
  void release_standby() { release(standby_); }

 private:
  struct Storage {
    Slabs::Piece piece;
    DeviceBlock gpu_block;
    Rows rows;

    [[nodiscard]] size_t bytes() const { return piece.slab ? piece.memory.size() : gpu_block.capacity(); }
    [[nodiscard]] MemoryRange memory() const { return {rows.start, bytes()}; }
    [[nodiscard]] bool is_viewed_by(const DLTensor& tensor) const {
      return tensor.data != nullptr && tensor.data == rows.start.data() && tensor.byte_offset == 0;
    }
  };

  [[nodiscard]] int64_t size_from_other_input(size_t axis, std::span<const DLTensor> inputs) const;
  [[nodiscard]] int64_t past_length() const { return frame_.registers[input().shape[cache_.axis]]; }
  [[nodiscard]] int64_t new_length() const { return new_shape_[cache_.axis]; }
  /// A run that is only being recorded overwrites nothing, and may not allocate.
  [[nodiscard]] bool is_recorded() const { return gpu_ != nullptr && gpu_->queue().is_recorded(); }
  [[nodiscard]] Rows rows_of(const Port& port) const;
  void measure();
  Rows reserve(Storage& storage, int64_t capacity);
  void release(Storage& storage);
  void grow(int64_t capacity);
  Rows start_anew(int64_t capacity);
  void use(Rows rows);
  void copy(Rows to, Rows from, int64_t length);
  void clear(Rows rows);

  const Plan& plan_;
  const CachePlan& cache_;
  Frame& frame_;
  Slabs& slabs_;
  GpuExecutor* gpu_;
  Storage kept_;
  Storage standby_;             // a run that replaces entries writes here, so that its failure loses none
  std::vector<int64_t> shape_;  // of what is kept; -1 for a free size that no run has set
  std::vector<int64_t> strides_;
  // Of the run in progress.
  std::vector<int64_t> past_shape_;
  std::vector<int64_t> new_shape_;
  size_t row_count_ = 0;
  size_t entry_bytes_ = 0;
  bool fills_standby_ = false;
};

}  // namespace ingot::runtime
