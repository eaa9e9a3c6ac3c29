#include "compiler/onnx/node.hpp"

#include <onnx/onnx_pb.h>

#include "compiler/onnx/tensor_reader.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Attribute = onnx::AttributeProto;

void expect_type(const Attribute& attribute, Attribute::AttributeType type) {
  // The oldest files don't say.
  if (attribute.type() == type || attribute.type() == Attribute::UNDEFINED) return;
  refuse("the attribute {} is {} where {} is needed", in_quotes(attribute.name()),
         Attribute::AttributeType_Name(attribute.type()), Attribute::AttributeType_Name(type));
}

}  // namespace

Value OnnxNode::input(size_t position) const {
  if (!has_input(position)) refuse("input {} is missing", position);
  return inputs_[position];
}

Values OnnxNode::inputs() const {
  Values all{input(0)};
  for (size_t position = 1; position < inputs_.size(); ++position) all.push_back(input(position));
  return all;
}

const Tensor& OnnxNode::constant_input(size_t position) const {
  const Tensor* tensor = input(position).constant();
  if (tensor == nullptr) {
    throw Error(fmt::format("the input {} must be known when compiling",
                            in_quotes(proto_.input(static_cast<int>(position)))),
                "make the model's inputs that it comes from constant with --bind");
  }
  return *tensor;
}

Ints OnnxNode::constant_ints(size_t position) const {
  const Tensor& tensor = constant_input(position);
  if (!is_integer(tensor.dtype())) {
    refuse("input {} is {} where integers are needed", position, name_of(tensor.dtype()));
  }
  Ints values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(tensor.integer_at(i));
  return values;
}

size_t OnnxNode::output_count() const { return proto_.output_size(); }

bool OnnxNode::has_output(size_t position) const {
  return position < output_count() && !proto_.output(static_cast<int>(position)).empty();
}

const NodeAttribute* OnnxNode::attribute(std::string_view name) const {
  for (const NodeAttribute& attribute : attributes_) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

void OnnxNode::refuse_missing(std::string_view name) {
  refuse("the attribute {} is missing", in_quotes(name));
}

template <class T>
std::optional<T> OnnxNode::find_attr(std::string_view name) const {
  if (!has_attr(name)) return std::nullopt;
  const Attribute* found = attribute(name)->proto;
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
    return tensor;
  } else if constexpr (std::same_as<T, Ints>) {
    return T(as(Attribute::INTS).ints().begin(), found->ints().end());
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
template std::optional<std::vector<float>> OnnxNode::find_attr(std::string_view) const;
template std::optional<std::vector<std::string>> OnnxNode::find_attr(std::string_view) const;

}  // namespace ingot
