#include "runtime/exec/ports/cache.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

constexpr int64_t least_capacity = 256;

}  // namespace

Cache::Cache(const Plan& plan, const CachePlan& cache, Frame& frame, Slabs& slabs, GpuExecutor* gpu)
    : plan_(plan), cache_(cache), frame_(frame), slabs_(slabs), gpu_(gpu) {
  for (const Size size : input().shape) shape_.push_back(plan.is_constant(size) ? frame.registers[size] : -1);
  truncate(0);
  strides_ = past_shape_ = new_shape_ = shape_;
}

DLTensor Cache::as_input(std::span<const DLTensor> inputs) {
  past_shape_ = shape_;
  for (size_t axis = 0; axis < shape_.size() && length() == 0; ++axis) {
    const Size size = input().shape[axis];
    if (plan_.is_constant(size)) {
      past_shape_[axis] = frame_.registers[size];
    } else if (axis != cache_.axis) {
      past_shape_[axis] = size_from_other_input(axis, inputs);
    }
  }
  return describe(input(), past_shape_);
}

int64_t Cache::size_from_other_input(size_t axis, std::span<const DLTensor> inputs) const {
  const std::string& name = plan_.dim_name(input(), axis);
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = plan_.inputs[position];
    const DLTensor& given = inputs[position];
    if (given.ndim != std::ssize(port.shape) || given.shape == nullptr) continue;
    for (size_t other = 0; other < port.shape.size(); ++other) {
      if (plan_.dim_name(port, other) == name) return given.shape[other];
    }
  }
  if (shape_[axis] >= 0) return shape_[axis];
  fail(INGOT_INVALID_ARGUMENT, "input \"", input().name,
       "\" is left out, but no other input gives its size \"", name,
       "\"; pass an empty tensor for it in the first run");
}

void Cache::extend_kept() {
  measure();
  int64_t capacity = kept_.rows.capacity;
  if (capacity < new_length()) capacity = std::max({new_length(), 2 * capacity, least_capacity});
  if (length() == 0) {
    if (const Rows rows = start_anew(capacity); past_length() > 0) clear(rows);
  } else if (past_length() < length() || (cache_.evicts && !is_recorded())) {
    fills_standby_ = true;
    use(reserve(standby_, capacity));
    copy(standby_.rows, kept_.rows, past_length());
  } else {
    if (capacity != kept_.rows.capacity) grow(capacity);
    use(kept_.rows);
  }
}

void Cache::extend_given() {
  measure();
  copy(start_anew(std::max(kept_.rows.capacity, new_length())), rows_of(input()), past_length());
}

void Cache::extend_output() {
  measure();
  const Rows from = rows_of(input());
  const Rows to = rows_of(output());
  if (from.start != to.start) {
    copy(to, from, past_length());
  } else if (row_count_ > 1 && past_length() > 0 && past_length() != new_length()) {
    fail(INGOT_INVALID_ARGUMENT, "output \"", output().name, "\" shares the memory of input \"", input().name,
         "\", but is longer; leave both to the Context");
  }
  use(to);
}

DLTensor Cache::commit() {
  if (fills_standby_) std::swap(kept_, standby_);
  const Rows& rows = kept_.rows;
  shape_ = new_shape_;
  int64_t stride = 1;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    strides_[axis] = stride;
    stride *= axis == cache_.axis ? rows.capacity : shape_[axis];
  }
  DLTensor view = describe(output(), shape_);
  view.data = rows.start.data();
  if (gpu_ != nullptr) view.device = gpu_->device().id();
  if (rows.capacity != length()) view.strides = strides_.data();
  return view;
}

Rows Cache::rows_of(const Port& port) const {
  return {frame_.addresses[port.buffer], frame_.registers[port.shape[cache_.axis]]};
}

void Cache::measure() {
  fills_standby_ = false;
  row_count_ = 1;
  entry_bytes_ = element_bytes(output().dtype);
  for (size_t axis = 0; axis < new_shape_.size(); ++axis) {
    new_shape_[axis] = frame_.registers[output().shape[axis]];
    if (axis != cache_.axis) (axis < cache_.axis ? row_count_ : entry_bytes_) *= new_shape_[axis];
  }
}

Rows Cache::reserve(Storage& storage, int64_t capacity) {
  const int64_t length = std::exchange(new_shape_[cache_.axis], capacity);
  const size_t bytes = dense_bytes("output", output(), new_shape_);
  new_shape_[cache_.axis] = length;
  storage.rows = {};  // in case there is no memory
  if (gpu_ != nullptr) return storage.rows = {storage.gpu_block.reserve(gpu_->queue(), bytes), capacity};
  if (!storage.piece.slab || bytes > storage.piece.memory.size()) storage.piece = slabs_.take(bytes);
  return storage.rows = {Address::of(storage.piece.memory.data()), capacity};
}

void Cache::release(Storage& storage) {
  if (storage.gpu_block.capacity() != 0) storage.gpu_block.retire(gpu_->queue());
  storage = {};
}

void Cache::grow(int64_t capacity) {
  Storage larger;
  copy(reserve(larger, capacity), kept_.rows, length());
  release(kept_);
  kept_ = std::move(larger);
}

Rows Cache::start_anew(int64_t capacity) {
  fills_standby_ = length() > 0 && !is_recorded();
  const Rows rows = reserve(fills_standby_ ? standby_ : kept_, capacity);
  use(rows);
  return rows;
}

void Cache::use(Rows rows) {
  frame_.addresses[output().buffer] = rows.start;
  frame_.registers[cache_.spare] = rows.capacity - new_length();
}

void Cache::copy(Rows to, Rows from, int64_t length) {
  const bool is_one_piece = to.capacity == length && from.capacity == length;
  const size_t bytes = length * entry_bytes_ * (is_one_piece ? row_count_ : 1);
  for (size_t row = 0; bytes != 0 && row < (is_one_piece ? 1 : row_count_); ++row) {
    const Address target = to.start + (row * to.capacity * entry_bytes_);
    const Address source = from.start + (row * from.capacity * entry_bytes_);
    if (gpu_ != nullptr) {
      gpu_->queue().copy(target, source, bytes);
    } else {
      std::memcpy(target.data(), source.data(), bytes);
    }
  }
}

void Cache::clear(Rows rows) {
  const size_t bytes = row_count_ * rows.capacity * entry_bytes_;
  if (gpu_ == nullptr) {
    std::memset(rows.start.data(), 0, bytes);
  } else if (bytes != 0) {
    gpu_->clear(rows.start, bytes);
  }
}

}  // namespace ingot::runtime
