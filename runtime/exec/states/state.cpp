#include "runtime/exec/states/state.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

constexpr int64_t least_capacity = 256;

}  // namespace

State::State(const StatePlan& plan, Slabs& slabs, GpuExecutor* gpu)
    : plan_(plan), slabs_(slabs), gpu_(gpu), shape_(plan.shape), strides_(shape_), next_shape_(shape_) {
  shape_.reserve(1);  // so that a scalar's views are told by their shape too
  reset();
}

void State::reset() {
  has_value_ = false;
  if (plan_.axis) truncate(0);
}

DLTensor State::view() {
  const Rows& rows = kept_.rows;
  DLTensor view{rows.start.data(), gpu_ != nullptr ? gpu_->device().id() : DLDevice{kDLCPU, 0},
                static_cast<int>(shape_.size()), plan_.dtype, shape_.data()};
  if (rows.capacity == length()) return view;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    strides_[axis] = static_cast<int64_t>(elements_of(shape_, rows.capacity, axis + 1, shape_.size()));
  view.strides = strides_.data();
  return view;
}

Address State::dense(Shape shape) {
  if (is_empty()) {
    clear(reserve(kept_, shape, length_of(shape)).start, bytes_of(shape, length_of(shape)));
  } else if (kept_.rows.capacity != length()) {
    stage_copy(*this);
    commit();
  }
  return kept_.rows.start;
}

void State::read(std::span<std::byte> to) {
  const Address from = dense(shape_);
  if (gpu_ == nullptr) {
    std::copy_n(from.pointer(), to.size(), to.data());
    return;
  }
  if (!to.empty()) gpu_->queue().download(to, from);
  gpu_->queue().finish();
}

Rows State::stage_extension(Shape next, int64_t past_length, bool evicts) {
  int64_t capacity = kept_.rows.capacity;
  if (capacity < length_of(next)) capacity = std::max({length_of(next), 2 * capacity, least_capacity});
  if (is_empty()) {
    const Rows rows = stage(next, capacity, false);
    if (past_length > 0) clear(rows.start, bytes_of(next, capacity));
    return rows;
  }
  if (past_length < length() || (evicts && !is_recorded())) {
    copy(stage(next, capacity, true), kept_.rows, next, past_length);
    return standby_.rows;
  }
  if (capacity != kept_.rows.capacity) grow(capacity);
  return stage(next, kept_.rows.capacity, false);
}

Rows State::stage_extension(Shape next, Rows past, int64_t past_length) {
  const Rows rows =
      stage(next, std::max(kept_.rows.capacity, length_of(next)), !is_empty() && !is_recorded());
  copy(rows, past, next, past_length);
  return rows;
}

Address State::stage_room(Shape next, size_t bytes, bool keep) {
  // The two change places in each run, and only the first run may allocate.
  if (!plan_.axis && kept_.bytes() == 0) reserve(kept_, next, 1, bytes);
  bytes = std::max(bytes, bytes_of(next, length_of(next)));
  if (keep && bytes > standby_.bytes()) {
    Storage larger;
    reserve(larger, next, length_of(next), std::max(bytes, 2 * standby_.bytes()));
    copy_bytes(larger.rows.start, standby_.rows.start, standby_.bytes());
    release(standby_);
    standby_ = std::move(larger);
  }
  reserve(standby_, next, length_of(next), bytes);
  return stage(next, length_of(next), true).start;
}

void State::stage_copy(Shape next, Rows from) {
  copy(stage(next, length_of(next), true), from, next, length_of(next));
}

void State::stage_upload(Shape next, std::span<const std::byte> from) {
  const Address to = stage_room(next);
  if (gpu_ != nullptr) {
    gpu_->queue().upload(to, from);
  } else {
    std::ranges::copy(from, to.pointer());
  }
}

void State::stage_gather(size_t axis, std::span<const int64_t> positions) {
  const Rows from = kept_.rows;
  next_shape_ = shape_;
  next_shape_[axis] = std::ssize(positions);
  const Address to = stage(next_shape_, from.capacity, true).start;
  const size_t element = element_bytes(plan_.dtype);
  const size_t slice = elements_of(shape_, from.capacity, axis + 1, shape_.size()) * element;
  // A slice is rows, whose spare room is worth skipping unless each copy is a command for a GPU.
  size_t rows = 1;
  size_t used = slice;
  if (plan_.axis > axis && gpu_ == nullptr) {
    rows = elements_of(shape_, 0, axis + 1, *plan_.axis);
    used = elements_of(shape_, length(), *plan_.axis, shape_.size()) * element;
  }
  size_t target = 0;
  for (size_t outer = 0; outer < elements_of(shape_, from.capacity, 0, axis); ++outer) {
    for (const int64_t position : positions) {
      const Address source = from.start + (((outer * shape_[axis]) + position) * slice);
      for (size_t row = 0; row < rows; ++row)
        copy_bytes(to + (target + (row * (slice / rows))), source + (row * (slice / rows)), used);
      target += slice;
    }
  }
}

void State::commit() {
  if (std::exchange(fills_standby_, false)) std::swap(kept_, standby_);
  std::ranges::copy(next_shape_, shape_.begin());
  has_value_ = true;
}

size_t State::elements_of(Shape shape, int64_t capacity, size_t first, size_t end) const {
  size_t elements = 1;
  for (size_t axis = first; axis < end; ++axis) elements *= axis == plan_.axis ? capacity : shape[axis];
  return elements;
}

size_t State::bytes_of(Shape shape, int64_t capacity) const {
  auto bytes = static_cast<int64_t>(element_bytes(plan_.dtype));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = axis == plan_.axis ? capacity : shape[axis];
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      fail(INGOT_INVALID_ARGUMENT, "state \"", plan_.name, "\" cannot have the shape [", join(shape, ", "),
           "]");
  }
  return static_cast<size_t>(bytes);
}

Rows State::reserve(Storage& storage, Shape shape, int64_t capacity, size_t least_bytes) {
  const size_t bytes = std::max(bytes_of(shape, capacity), least_bytes);
  if (storage.bytes() == 0 || bytes > storage.bytes()) {
    release(storage);
    if (gpu_ == nullptr) storage.piece = slabs_.take(bytes);
  }
  const Address start = gpu_ != nullptr ? storage.gpu_block.reserve(gpu_->queue(), bytes)
                                        : Address::of(storage.piece.memory.data());
  return storage.rows = {start, capacity};
}

void State::release(Storage& storage) {
  if (storage.gpu_block.capacity() != 0) storage.gpu_block.retire(gpu_->queue());
  storage = {};
}

Rows State::stage(Shape next, int64_t capacity, bool in_standby) {
  if (next.data() != next_shape_.data()) std::ranges::copy(next, next_shape_.begin());
  fills_standby_ = in_standby;
  return reserve(in_standby ? standby_ : kept_, next, capacity);
}

/// A cache that another entry starts has no room at first. The memory that it grew into last time is still
/// standing by.
void State::grow(int64_t capacity) {
  if (standby_.bytes() >= bytes_of(shape_, capacity)) {
    copy(reserve(standby_, shape_, capacity), kept_.rows, shape_, length());
    std::swap(kept_, standby_);
    return;
  }
  Storage larger;
  copy(reserve(larger, shape_, capacity), kept_.rows, shape_, length());
  release(kept_);
  kept_ = std::move(larger);
}

void State::copy(Rows to, Rows from, Shape shape, int64_t length) {
  const bool is_one_piece = to.capacity == length && from.capacity == length;
  const size_t first = is_one_piece ? 0 : *plan_.axis;
  const size_t entry_bytes = elements_of(shape, 1, first, shape.size()) * element_bytes(plan_.dtype);
  const size_t row_count = elements_of(shape, 0, 0, first);
  for (size_t row = 0; length != 0 && row < row_count; ++row) {
    copy_bytes(to.start + (row * to.capacity * entry_bytes), from.start + (row * from.capacity * entry_bytes),
               length * entry_bytes);
  }
}

void State::copy_bytes(Address to, Address from, size_t bytes) {
  if (bytes == 0) return;
  if (gpu_ != nullptr) {
    gpu_->queue().copy(to, from, bytes);
  } else {
    std::memcpy(to.data(), from.data(), bytes);
  }
}

void State::clear(Address memory, size_t bytes) {
  if (gpu_ == nullptr) {
    std::memset(memory.data(), 0, bytes);
  } else if (bytes != 0) {
    gpu_->clear(memory, bytes);
  }
}

}  // namespace ingot::runtime
