#include "compiler/frontends/onnx/graph/node.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <span>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Attribute = onnx::AttributeProto;

constexpr const char* correct_or_define =
    "correct the model, or define the operator in a kernel file (docs/guide/custom-operators.md)";

/// Undefined for a value that is left out, as a zero or an empty list may be.
Attribute::AttributeType type_of_value(const Attribute& attribute) {
  if (attribute.has_i()) return Attribute::INT;
  if (attribute.has_f()) return Attribute::FLOAT;
  if (attribute.has_s()) return Attribute::STRING;
  if (attribute.has_t()) return Attribute::TENSOR;
  if (attribute.has_g()) return Attribute::GRAPH;
  if (!attribute.ints().empty()) return Attribute::INTS;
  if (!attribute.floats().empty()) return Attribute::FLOATS;
  return attribute.strings().empty() ? Attribute::UNDEFINED : Attribute::STRINGS;
}

void expect_type(const Attribute& attribute, Attribute::AttributeType needed) {
  // The oldest files state no type.
  const auto type = attribute.type() != Attribute::UNDEFINED ? attribute.type() : type_of_value(attribute);
  if (type == needed || type == Attribute::UNDEFINED) return;
  refuse_malformed(fmt::format("the attribute {} is {} where {} is needed", in_quotes(attribute.name()),
                               Attribute::AttributeType_Name(type), Attribute::AttributeType_Name(needed)));
}

}  // namespace

void refuse_malformed(const std::string& message) {
  throw Error(message, "the model is malformed; export it again");
}

OnnxNode::OnnxNode(const onnx::NodeProto& proto, int64_t opset, Values inputs, NodeAttributes attributes,
                   Builder& graph, const TensorReader& tensors, ZeroSizes& zero_sizes)
    : proto_(proto),
      opset_(opset),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      graph_(graph),
      tensors_(tensors),
      zero_sizes_(zero_sizes) {
  for (const NodeAttribute& attribute : attributes_) unread_attributes_.insert(attribute.name);
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (has_input(position)) expect_read(position);
  }
  // It told a runtime which inputs it might overwrite.
  if (opset < 6) ignore<Ints>("consumed_inputs");
}

void OnnxNode::refuse_unread() const {
  std::vector<std::string> unread;
  for (const std::string_view name : unread_attributes_) unread.push_back("the attribute " + in_quotes(name));
  for (const size_t position : unread_inputs_) {
    unread.push_back(
        fmt::format("input {} ({})", position, in_quotes(proto_.input(static_cast<int>(position)))));
  }
  if (unread.empty()) return;
  throw Error(
      fmt::format("{} {} not supported here", join(unread, " and "), unread.size() == 1 ? "is" : "are"),
      correct_or_define);
}

void OnnxNode::refuse_output(size_t position) const {
  throw Error(fmt::format("output {} ({}) is not supported here", position,
                          in_quotes(proto_.output(static_cast<int>(position)))),
              correct_or_define);
}

Value OnnxNode::input(size_t position) const {
  if (!has_input(position)) refuse("input {} is missing", position);
  unread_inputs_.erase(position);
  return inputs_[position];
}

Values OnnxNode::inputs() const {
  Values all{input(0)};
  for (size_t position = 1; position < inputs_.size(); ++position) all.push_back(input(position));
  return all;
}

size_t OnnxNode::output_count() const { return proto_.output_size(); }

bool OnnxNode::has_output(size_t position) const {
  return position < output_count() && !proto_.output(static_cast<int>(position)).empty();
}

const NodeAttribute* OnnxNode::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &NodeAttribute::name);
  return found == attributes_.end() ? nullptr : &*found;
}

const NodeAttribute* OnnxNode::read_attribute(std::string_view name) const {
  unread_attributes_.erase(name);
  return attribute(name);
}

bool OnnxNode::flag(std::string_view name, bool fallback) const {
  const int64_t value = attr(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) refuse_malformed(fmt::format("{} is {}, but must be 0 or 1", name, value));
  return value == 1;
}

void OnnxNode::refuse_missing(std::string_view name) {
  refuse("the attribute {} is missing", in_quotes(name));
}

template <class T>
std::optional<T> OnnxNode::find_attr(std::string_view name) const {
  if (!has_attr(name)) return std::nullopt;
  const Attribute* found = read_attribute(name)->proto;
  const auto as = [&](Attribute::AttributeType type) -> const Attribute& {
    expect_type(*found, type);
    return *found;
  };
  if constexpr (std::same_as<T, int64_t>) {
    return as(Attribute::INT).i();
  } else if constexpr (std::same_as<T, DType>) {
    return dtype_from_onnx(as(Attribute::INT).i());
  } else if constexpr (std::same_as<T, float>) {
    return as(Attribute::FLOAT).f();
  } else if constexpr (std::same_as<T, std::string>) {
    return as(Attribute::STRING).s();
  } else if constexpr (std::same_as<T, Tensor>) {
    Tensor tensor = tensors_.read(*found);
    if (tensor.dtype() == DType::string) refuse("the attribute {} cannot hold strings", in_quotes(name));
    if (is_coded(tensor.dtype()))
      refuse("the attribute {} cannot be {}", in_quotes(name), name_of(tensor.dtype()));
    return tensor;
  } else if constexpr (std::same_as<T, Ints>) {
    return T(as(Attribute::INTS).ints().begin(), found->ints().end());
  } else if constexpr (std::same_as<T, std::span<const int64_t>>) {
    return T(as(Attribute::INTS).ints().data(), found->ints().size());
  } else if constexpr (std::same_as<T, std::vector<float>>) {
    return T(as(Attribute::FLOATS).floats().begin(), found->floats().end());
  } else {
    return T(as(Attribute::STRINGS).strings().begin(), found->strings().end());
  }
}

template std::optional<int64_t> OnnxNode::find_attr(std::string_view) const;
template std::optional<DType> OnnxNode::find_attr(std::string_view) const;
template std::optional<float> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::string> OnnxNode::find_attr(std::string_view) const;
template std::optional<Tensor> OnnxNode::find_attr(std::string_view) const;
template std::optional<Ints> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::span<const int64_t>> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::vector<std::string_view>> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::vector<float>> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::vector<std::string>> OnnxNode::find_attr(std::string_view) const;

}  // namespace ingot
