// Changes to an ONNX model that keep it a protobuf, and often keep it well formed but for one thing.
#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <vector>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/support/dtype.hpp"
#include "tests/fuzz/target.hpp"

namespace ingot::fuzz {

class ModelMutation {
 public:
  ModelMutation(onnx::ModelProto& model, Dice& dice) : model_(model), dice_(dice) { list(model, messages_); }

  void change() {
    switch (dice_.below(24)) {
      case 0:
      case 1: return on_any<onnx::TensorProto>(&ModelMutation::change_element);
      case 2:
      case 3: return on_any<onnx::TensorProto>(&ModelMutation::remake);
      case 4:
      case 5: return on_any<onnx::TensorShapeProto::Dimension>(&ModelMutation::change_size);
      case 6: return on_any<onnx::TensorShapeProto>(&ModelMutation::change_rank);
      case 7:
      case 8:
      case 9: return on_any<onnx::AttributeProto>(&ModelMutation::change_value);
      case 10: return on_any<onnx::NodeProto>(&ModelMutation::change_operator);
      case 11: return on_any<onnx::NodeProto>(&ModelMutation::feed_constant);
      case 12: return on_any<onnx::NodeProto>(&ModelMutation::change_field);
      case 13:
      case 14:
      case 15:
      case 16: return on_any<onnx::TensorShapeProto::Dimension>(&ModelMutation::change_equal_sizes);
      case 17:
      case 18: return on_any<onnx::TypeProto::Tensor>(&ModelMutation::change_equal_types);
      case 19: return on_any<onnx::OperatorSetIdProto>(&ModelMutation::change_version);
      case 20: return on_any<onnx::TensorProto>(&ModelMutation::make_empty);
      default: return change_field(*dice_.pick(messages_));
    }
  }

  /// Takes an attribute from `donor`, or a node, which then reads what this model gave.
  void take_from(onnx::ModelProto& donor) {
    Messages gifts;
    list(donor, gifts);
    const auto* gift = any<onnx::NodeProto>(gifts);
    auto* node = any<onnx::NodeProto>(messages_);
    if (gift == nullptr || node == nullptr) return;
    if (!gift->attribute().empty() && dice_.one_in(2)) {
      *node->add_attribute() = dice_.pick(gift->attribute());
      return;
    }
    onnx::GraphProto& graph = *model_.mutable_graph();
    const std::string prefix = fresh_name();
    for (const auto& input : donor.graph().input()) {
      graph.add_input()->CopyFrom(input);
      graph.mutable_input()->rbegin()->set_name(prefix + input.name());
    }
    for (const auto& weight : donor.graph().initializer()) {
      graph.add_initializer()->CopyFrom(weight);
      graph.mutable_initializer()->rbegin()->set_name(prefix + weight.name());
    }
    onnx::NodeProto& added = *graph.add_node() = *gift;
    for (std::string& name : *added.mutable_input()) name.insert(0, name.empty() ? "" : prefix);
    for (std::string& name : *added.mutable_output()) name.insert(0, prefix);
    if (!added.input().empty() && !graph.output().empty()) {
      added.set_input(position_in(added.input_size()), dice_.pick(graph.output()).name());
    }
    if (!added.output().empty()) graph.add_output()->set_name(added.output(0));
  }

 private:
  using Message = google::protobuf::Message;
  using Field = google::protobuf::FieldDescriptor;
  using Messages = std::vector<Message*>;

  static std::vector<const Field*> fields_set_in(const Message& message) {
    std::vector<const Field*> fields;
    message.GetReflection()->ListFields(message, &fields);
    return fields;
  }

  static void list(Message& message, Messages& messages) {
    messages.push_back(&message);
    const auto& access = *message.GetReflection();
    for (const Field* field : fields_set_in(message)) {
      if (field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) list(*access.MutableMessage(&message, field), messages);
      for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
        list(*access.MutableRepeatedMessage(&message, field, i), messages);
      }
    }
  }

  template <class Kind>
  static std::vector<Kind*> all(const Messages& messages) {
    std::vector<Kind*> found;
    for (Message* message : messages) {
      if (message->GetDescriptor() == Kind::descriptor()) found.push_back(static_cast<Kind*>(message));
    }
    return found;
  }

  template <class Kind>
  Kind* any(const Messages& messages) {
    const auto found = all<Kind>(messages);
    return found.empty() ? nullptr : dice_.pick(found);
  }

  template <class Kind>
  void on_any(auto change) {
    Kind* message = any<Kind>(messages_);
    message != nullptr ? (this->*change)(*message) : change_field(*dice_.pick(messages_));
  }

  int position_in(int count) { return static_cast<int>(dice_.below(count)); }
  std::string fresh_name() { return std::to_string(dice_.below(1000)); }

  /// Mostly a name that some node reads or writes.
  std::string another_text(const std::string& old) {
    const auto* node = any<onnx::NodeProto>(messages_);
    if (node == nullptr || dice_.one_in(3)) return with_bytes_mutated(old);
    const auto& names = dice_.one_in(2) ? node->input() : node->output();
    return names.empty() || dice_.one_in(6) ? "" : dice_.pick(names);
  }

  /// By reflection, so that no field is left alone.
  void change_field(Message& message) {
    const auto& access = *message.GetReflection();
    const auto* type = message.GetDescriptor();
    const std::vector<const Field*> fields = fields_set_in(message);
    const Field* field = fields.empty() || dice_.one_in(6) ? type->field(position_in(type->field_count()))
                                                           : dice_.pick(fields);
    if (dice_.one_in(8)) return access.ClearField(&message, field);
    if (!field->is_repeated()) return set(message, field);
    const int count = access.FieldSize(message, field);
    const bool removes = count > 0 && !dice_.one_in(3);
    if (!removes || dice_.one_in(2)) add(message, field);
    const int last = access.FieldSize(message, field) - 1;
    if (last > 0) access.SwapElements(&message, field, position_in(last + 1), last);
    if (removes) access.RemoveLast(&message, field);
  }

  void set(Message& message, const Field* field) {
    const auto& access = *message.GetReflection();
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32: return access.SetInt32(&message, field, position_in(30));  // element types
      case Field::CPPTYPE_INT64:
        return access.SetInt64(&message, field, dice_.one_in(2) ? dice_.integer() : position_in(30));
      case Field::CPPTYPE_FLOAT: return access.SetFloat(&message, field, dice_.real());
      case Field::CPPTYPE_STRING:
        return access.SetString(&message, field, another_text(access.GetString(message, field)));
      case Field::CPPTYPE_ENUM:
        return access.SetEnum(&message, field,
                              field->enum_type()->value(position_in(field->enum_type()->value_count())));
      default: access.MutableMessage(&message, field);
    }
  }

  void add(Message& message, const Field* field) {
    const auto& access = *message.GetReflection();
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return access.AddInt32(&message, field, static_cast<int32_t>(dice_.integer()));
      case Field::CPPTYPE_INT64: return access.AddInt64(&message, field, dice_.integer());
      case Field::CPPTYPE_UINT64: return access.AddUInt64(&message, field, dice_.integer());
      case Field::CPPTYPE_FLOAT: return access.AddFloat(&message, field, dice_.real());
      case Field::CPPTYPE_DOUBLE: return access.AddDouble(&message, field, dice_.real());
      case Field::CPPTYPE_STRING: return access.AddString(&message, field, another_text(""));
      default: break;
    }
    const Message* twin = nullptr;
    for (const Message* other : messages_) {
      if (other->GetDescriptor() == field->message_type() && (twin == nullptr || dice_.one_in(2)))
        twin = other;
    }
    const std::string bytes = twin != nullptr ? twin->SerializeAsString() : "";
    access.AddMessage(&message, field)->ParseFromString(bytes);
  }

  std::string element_of(int32_t type) {
    const auto bytes_of = [](auto value) {
      return std::string(reinterpret_cast<char*>(&value), sizeof(value));
    };
    if (type == onnx::TensorProto::FLOAT) return bytes_of(dice_.real());
    if (type == onnx::TensorProto::DOUBLE) return bytes_of(double{dice_.real()});
    const auto dtype = dtype_named(onnx_type_name(type));
    return bytes_of(dice_.integer()).substr(0, dtype ? size_of(*dtype) : 1);
  }

  void change_element(onnx::TensorProto& tensor) {
    const std::string element = element_of(tensor.data_type());
    const size_t count = tensor.raw_data().size() / element.size();
    if (count == 0) return change_field(tensor);
    tensor.mutable_raw_data()->replace(dice_.below(count) * element.size(), element.size(), element);
  }

  /// Another type or shape, with as many elements as that needs.
  void remake(onnx::TensorProto& tensor) {
    auto& sizes = *tensor.mutable_dims();
    switch (dice_.below(sizes.empty() ? 2 : 5)) {
      case 0: tensor.set_data_type(1 + position_in(16)); break;
      case 1: sizes.Add(position_in(4)); break;
      case 2: sizes.RemoveLast(); break;
      default: sizes[position_in(sizes.size())] = position_in(7);
    }
    refill(tensor);
  }

  /// It then needs no data, however large its other sizes are.
  void make_empty(onnx::TensorProto& tensor) {
    if (tensor.dims().empty()) tensor.add_dims(0);
    tensor.set_dims(position_in(tensor.dims_size()), dice_.integer());
    tensor.set_dims(position_in(tensor.dims_size()), 0);
    refill(tensor);
  }

  void refill(onnx::TensorProto& tensor) {
    size_t count = 1;
    for (const size_t size : tensor.dims()) count = std::min<size_t>(count * size, 1024);
    const size_t bytes = count * element_of(tensor.data_type()).size();
    std::string& data = *tensor.mutable_raw_data();
    while (data.size() < bytes) data += element_of(tensor.data_type());
    data.resize(bytes);
  }

  void change_size(onnx::TensorShapeProto::Dimension& dimension) {
    if (dice_.one_in(4)) return dimension.set_dim_param(dice_.pick(std::array{"m", "n"}));
    dimension.set_dim_value(dice_.integer());
  }

  /// In inputs and weights alike, so that the shapes still fit each other.
  void change_equal_sizes(onnx::TensorShapeProto::Dimension& chosen) {
    const auto old = chosen;
    change_size(chosen);
    for (auto* dimension : all<onnx::TensorShapeProto::Dimension>(messages_)) {
      if (dimension->dim_value() == old.dim_value() && dimension->dim_param() == old.dim_param()) {
        *dimension = chosen;
      }
    }
    for (auto* tensor : all<onnx::TensorProto>(messages_)) {
      if (!chosen.has_dim_value() || std::ranges::count(tensor->dims(), old.dim_value()) == 0) continue;
      std::ranges::replace(*tensor->mutable_dims(), old.dim_value(), chosen.dim_value());
      refill(*tensor);
    }
  }

  void change_equal_types(onnx::TypeProto::Tensor& chosen) {
    const int32_t old = chosen.elem_type();
    const int32_t type = 1 + position_in(16);
    for (auto* value : all<onnx::TypeProto::Tensor>(messages_)) {
      if (value->elem_type() == old) value->set_elem_type(type);
    }
    for (auto* tensor : all<onnx::TensorProto>(messages_)) {
      if (tensor->data_type() != old) continue;
      tensor->set_data_type(type);
      refill(*tensor);
    }
  }

  void change_version(onnx::OperatorSetIdProto& opset) { opset.set_version(7 + position_in(23)); }

  void change_rank(onnx::TensorShapeProto& shape) {
    shape.dim().empty() || dice_.one_in(2) ? change_size(*shape.add_dim())
                                           : shape.mutable_dim()->RemoveLast();
  }

  void change_value(onnx::AttributeProto& attribute) {
    if (attribute.has_i()) return attribute.set_i(dice_.integer());
    if (attribute.has_f()) return attribute.set_f(dice_.real());
    if (attribute.has_s()) return attribute.set_s(with_bytes_mutated(dice_.one_in(2) ? attribute.s() : ""));
    if (attribute.ints().empty() || dice_.one_in(4)) return change_field(attribute);
    attribute.set_ints(position_in(attribute.ints_size()), dice_.integer());
  }

  void change_operator(onnx::NodeProto& node) {
    const auto& families = operator_families();
    const std::string name(dice_.pick(families[dice_.below(families.size())].operators).name());
    const size_t dot = name.rfind('.');
    node.set_op_type(name.substr(dot + 1));
    node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
    if (node.domain().empty()) return;
    model_.add_opset_import()->set_domain(node.domain());
    model_.mutable_opset_import()->rbegin()->set_version(1);
  }

  /// In the place of an input, or as one more.
  void feed_constant(onnx::NodeProto& node) {
    onnx::TensorProto& weight = *model_.mutable_graph()->add_initializer();
    weight.set_name(fresh_name());
    weight.set_data_type(dice_.one_in(2) ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
    remake(weight);
    const int position = position_in(node.input_size() + 1);
    *(position < node.input_size() ? node.mutable_input(position) : node.add_input()) = weight.name();
  }

  onnx::ModelProto& model_;
  Dice& dice_;
  Messages messages_;
};

}  // namespace ingot::fuzz
