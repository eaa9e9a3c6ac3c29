// In a graph, a string is an int64 number, and equal strings have equal numbers. The model's own strings are
// numbered here, and the runtime numbers those of the inputs with the same table. So whatever only moves or
// compares elements needs to know nothing about strings.
#pragma once

#include <ingot/string_table.hpp>

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

class Strings {
 public:
  /// The empty string is number 0, which is what operators pad with.
  Strings() { table_.add(""); }

  /// A tensor of a coded type as its codes, and any other as it is.
  Tensor numbered(const Tensor& tensor);
  Datum constant(Builder& graph, const Tensor& tensor);

  /// For Graph::strings.
  [[nodiscard]] Tensor table() const;

 private:
  StringTable table_;
};

}  // namespace ingot
