// In a graph, a string is an int64 number, and equal strings have equal numbers. The model's own strings are
// numbered here, and the runtime numbers those of the inputs with the same table. So whatever only moves or
// compares elements needs to know nothing about strings.
#pragma once

#include <ingot/string_table.hpp>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

class Strings {
 public:
  /// The empty string is number 0, which is what operators pad with.
  Strings() { table_.add(""); }

  /// A tensor of strings as their numbers, and any other as it is.
  Tensor numbered(const Tensor& tensor);
  Datum constant(Builder& graph, const Tensor& tensor);

  /// For Graph::strings.
  [[nodiscard]] Tensor table() const;

 private:
  StringTable table_;
};

/// Whether an ordinary operator gives strings for these inputs. Refuses strings that it can do nothing with.
bool gives_strings(const Operator& entry, const OnnxNode& node, const Data& inputs);

}  // namespace ingot
