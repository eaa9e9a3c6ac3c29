#include "compiler/frontends/onnx/file/value_file.hpp"

#include <onnx/onnx-data_pb.h>

#include <utility>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot {
namespace {

using Kind = NamedValue::Kind;
using Sequence = onnx::SequenceProto;

/// An OptionalProto has the fields of a SequenceProto, and so parses as one. A TensorProto may parse too, but
/// has other fields, unless it is empty and unnamed. Then a 0 among its packed sizes lands in the name.
bool holds_only_tensors(const Sequence& sequence) {
  const bool has_others = !sequence.unknown_fields().empty() || sequence.sparse_tensor_values_size() > 0 ||
                          sequence.map_values_size() > 0 || sequence.optional_values_size() > 0;
  if (has_others || !sequence.has_elem_type() || sequence.name().find('\0') != std::string::npos)
    return false;
  const int nested = sequence.sequence_values_size();
  switch (sequence.elem_type()) {
    case Sequence::UNDEFINED: return nested == 0 && sequence.tensor_values().empty();
    case Sequence::TENSOR: return nested == 0;
    case Sequence::SEQUENCE:
      return sequence.tensor_values().empty() &&
             (nested == 0 || (nested == 1 && sequence.sequence_values(0).sequence_values().empty() &&
                              holds_only_tensors(sequence.sequence_values(0))));
    default: return false;
  }
}

ValueFile value_in(Sequence outer) {
  const bool is_optional = outer.sequence_values_size() == 1;
  const bool is_none = outer.elem_type() != Sequence::TENSOR && !is_optional;
  ValueFile value{outer.name(), is_none ? Kind::none : Kind::sequence};
  Sequence& sequence = is_optional ? *outer.mutable_sequence_values(0) : outer;
  for (onnx::TensorProto& tensor : *sequence.mutable_tensor_values())
    value.tensors.push_back(std::move(tensor));
  return value;
}

}  // namespace

ValueFile load_value(const std::string& path) {
  const std::string content = read_file(path);
  if (Sequence sequence; sequence.ParseFromString(content) && holds_only_tensors(sequence)) {
    return value_in(std::move(sequence));
  }
  ValueFile value;
  onnx::TensorProto& tensor = value.tensors.emplace_back();
  if (!tensor.ParseFromString(content) || !tensor.has_data_type()) {
    refuse("{} is not an ONNX tensor, or a sequence or an optional of tensors", path);
  }
  value.name = tensor.name();
  return value;
}

NamedValue read_value_proto(const std::string& path) {
  ValueFile file = load_value(path);
  NamedValue value{file.name, file.kind};
  for (onnx::TensorProto& tensor : file.tensors) value.tensors.push_back(TensorReader(path).take(tensor));
  return value;
}

}  // namespace ingot
