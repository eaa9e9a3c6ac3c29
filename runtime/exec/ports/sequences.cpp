#include "runtime/exec/ports/sequences.hpp"

#include <algorithm>
#include <cstddef>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

constexpr const char* role = "a tensor of input";
constexpr int64_t past_the_end = -1;

}  // namespace

void PackedSequence::measure(const Plan& plan, const Port& port, const DLTensor& sequence) {
  const auto refuse = [&](std::string_view reason) {
    fail(INGOT_INVALID_ARGUMENT, "input \"", port.name, "\": ", reason);
  };
  if (!same_type(sequence.dtype, sequence_type)) refuse("expected a sequence, given a tensor");
  if (sequence.data == nullptr) refuse("expected a sequence, given a null pointer");
  const auto [tensors, count] =
      *reinterpret_cast<const IngotSequence*>(static_cast<std::byte*>(sequence.data) + sequence.byte_offset);
  if (count != 0 && tensors == nullptr) refuse("expected the sequence's tensors, given a null pointer");

  any_shape_.name = port.name;
  any_shape_.dtype = port.dtype;
  any_shape_.rank = 0;
  tensors_ = {tensors, count};
  int64_t bytes = 0;
  int64_t width = 0;
  for (const DLTensor& tensor : tensors_) {
    const size_t more = dense_bytes(role, port, TensorCheck(role, plan, any_shape_, tensor).shape());
    if (__builtin_add_overflow(bytes, more, &bytes)) refuse("the sequence is too large");
    width = std::max<int64_t>(width, tensor.ndim);
  }
  element_count_ = bytes / static_cast<int64_t>(element_bytes(port.dtype));
  table_shape_ = {std::ssize(tensors_), width};
}

void PackedSequence::copy(const Plan& plan, Heap& heap) {
  const bool holds_strings = is_string(any_shape_.dtype);
  std::byte* next =
      block_.reserve(heap, holds_strings ? 0 : element_count_ * element_bytes(any_shape_.dtype));
  shapes_.assign(table_shape_[0] * table_shape_[1], past_the_end);
  offsets_.assign(1, 0);
  text_.clear();
  for (int64_t* row = shapes_.data(); const DLTensor& tensor : tensors_) {
    std::copy_n(tensor.shape, tensor.ndim, row);
    row += table_shape_[1];
    const std::span<std::byte> memory = TensorCheck(role, plan, any_shape_, tensor).memory();
    if (!holds_strings) {
      next = std::ranges::copy(memory, next).out;
    } else if (!memory.empty()) {
      append_strings(*reinterpret_cast<const IngotStrings*>(memory.data()), memory.size() / sizeof(int64_t));
    }
  }
  strings_ = {offsets_.data(), text_.data()};
}

void PackedSequence::append_strings(const IngotStrings& strings, size_t count) {
  const auto [offsets, text] = strings;
  if (offsets == nullptr || offsets[0] < 0 || !std::is_sorted(offsets, offsets + count + 1) ||
      (text == nullptr && offsets[count] != 0)) {
    fail(INGOT_INVALID_ARGUMENT, role, " \"", any_shape_.name,
         "\": expected the strings' text, and offsets that rise from 0");
  }
  for (size_t i = 0; i < count; ++i) {
    text_ += std::string_view(text + offsets[i], text + offsets[i + 1]);
    offsets_.push_back(std::ssize(text_));
  }
}

void PackedSequence::describe(std::span<DLTensor, 2> ports) {
  void* data = is_string(any_shape_.dtype) ? static_cast<void*>(&strings_) : block_.data();
  ports[0] = {data, {kDLCPU, 0}, 1, any_shape_.dtype, &element_count_};
  ports[1] = {shapes_.data(), {kDLCPU, 0}, 2, {kDLInt, 64, 1}, table_shape_.data()};
}

DLTensor UnpackedSequence::unpack(const DLTensor& elements, const DLTensor& shapes) {
  const bool holds_strings = is_string(elements.dtype);
  const int64_t width = shapes.shape[1];
  tensors_.assign(shapes.shape[0], elements);
  if (holds_strings) strings_.assign(tensors_.size(), *static_cast<const IngotStrings*>(elements.data));
  size_t start = 0;
  for (size_t position = 0; position < tensors_.size(); ++position) {
    DLTensor& tensor = tensors_[position];
    if (holds_strings) {
      strings_[position].offsets += start;
      tensor.data = &strings_[position];
    } else {
      tensor.data = static_cast<std::byte*>(elements.data) + start * element_bytes(elements.dtype);
    }
    tensor.shape = static_cast<int64_t*>(shapes.data) + position * width;
    size_t count = 1;
    for (tensor.ndim = 0; tensor.ndim < width && tensor.shape[tensor.ndim] != past_the_end; ++tensor.ndim) {
      count *= tensor.shape[tensor.ndim];
    }
    start += count;
  }
  sequence_ = {tensors_.data(), tensors_.size()};
  return {&sequence_, {kDLCPU, 0}, 0, sequence_type};
}

}  // namespace ingot::runtime
