// Between a caller's IngotSequence and the two ports that a plan has for it. See <ingot/interface.hpp>.
#pragma once

#include <ingot/ingot.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "runtime/os/memory.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

inline constexpr DLDataType sequence_type{INGOT_DL_SEQUENCE, 64, 1};

/// An input's tensors, copied end to end.
class PackedSequence {
 public:
  /// `port` is that of the elements. Refuses anything but a sequence of its type.
  void measure(const Plan& plan, const Port& port, const DLTensor& sequence);
  /// Takes the data of the tensors that were measured.
  void copy(const Plan& plan, Heap& heap);
  /// The tensors for its two ports.
  void describe(std::span<DLTensor, 2> ports);
  void release() { block_.release(); }

 private:
  void append_strings(const IngotStrings& strings, size_t count);

  Port any_shape_;  // what each tensor is held against
  std::span<const DLTensor> tensors_;
  int64_t element_count_ = 0;
  std::array<int64_t, 2> table_shape_{};
  std::vector<int64_t> shapes_;
  Block block_;
  std::vector<int64_t> offsets_;
  std::string text_;
  IngotStrings strings_{};
};

/// An output's tensors, as views of its two ports.
class UnpackedSequence {
 public:
  /// The result lasts until the next call.
  DLTensor unpack(const DLTensor& elements, const DLTensor& shapes);
  [[nodiscard]] bool has_lent(const DLTensor& tensor) const { return tensor.data == &sequence_; }

 private:
  std::vector<DLTensor> tensors_;
  std::vector<IngotStrings> strings_;
  IngotSequence sequence_{};
};

}  // namespace ingot::runtime
