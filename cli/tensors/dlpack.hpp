// Between the compiler's tensors and the runtime's. Only strings are copied.
#pragma once

#include <ingot/ingot.h>

#include <string>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

DType dtype_of(DLDataType type);

/// A tensor of strings as the runtime takes it.
class PackedStrings {
 public:
  explicit PackedStrings(const Tensor& tensor);
  PackedStrings(const PackedStrings&) = delete;
  PackedStrings& operator=(const PackedStrings&) = delete;

  [[nodiscard]] DLTensor view() const;

 private:
  std::vector<int64_t> shape_;
  std::vector<int64_t> offsets_{0};
  std::string text_;
  IngotStrings strings_{};
};

/// Each result borrows from its argument. The first is for numbers only.
DLTensor as_dlpack(const Tensor& tensor);
Tensor as_tensor(const DLTensor& tensor);

}  // namespace ingot::cli
