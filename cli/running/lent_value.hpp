// Between the command line's values and the runtime's.
#pragma once

#include <ingot/ingot.h>

#include <deque>
#include <string>
#include <vector>

#include "cli/tensors/dlpack.hpp"
#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::cli {

/// A value as the runtime takes it. It borrows the value's numbers.
class LentValue {
 public:
  explicit LentValue(const NamedValue& value);
  LentValue(const LentValue&) = delete;
  LentValue& operator=(const LentValue&) = delete;

  [[nodiscard]] DLTensor view() const { return view_; }

 private:
  std::deque<PackedStrings> strings_;
  std::vector<DLTensor> tensors_;
  IngotSequence sequence_{};
  IngotMap map_{};
  DLTensor view_{};
};

/// It borrows the numbers of `output`.
NamedValue as_value(std::string name, const DLTensor& output);

}  // namespace ingot::cli
