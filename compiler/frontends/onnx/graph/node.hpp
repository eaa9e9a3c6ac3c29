// An ONNX node as an operator's importer sees it. Nothing here exposes protobuf.
//
// The node keeps track of which attributes and inputs were read, and any other is refused afterwards. So an
// importer must read on every path all that a valid node may have, or `ignore` it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ops/core/checks.hpp"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace ingot {

class Environment;
class TensorReader;
class ZeroSizes;

/// An attribute, with any reference to one of the enclosing function's resolved.
struct NodeAttribute {
  std::string_view name;
  const onnx::AttributeProto* proto = nullptr;
  const Environment* home = nullptr;  ///< where it was written, which gives a graph in it its outer names
};
using NodeAttributes = std::vector<NodeAttribute>;

/// For a fault that no other input would mend. Unlike `refuse`, it also stops the compile from within a
/// branch that may never be taken.
[[noreturn]] void refuse_malformed(const std::string& message);

class OnnxNode {
 public:
  OnnxNode(const onnx::NodeProto& proto, int64_t opset, Values inputs, NodeAttributes attributes,
           Builder& graph, const TensorReader& tensors, ZeroSizes& zero_sizes);

  [[nodiscard]] Builder& graph() const { return graph_; }
  [[nodiscard]] ZeroSizes& zero_sizes() const { return zero_sizes_; }
  /// The version of the node's domain that the model uses.
  [[nodiscard]] int64_t opset() const { return opset_; }

  /// Refuses the node if the input is absent.
  [[nodiscard]] Value input(size_t position) const;
  [[nodiscard]] bool has_input(size_t position) const {
    return position < inputs_.size() && inputs_[position].defined();
  }
  /// Undefined if the input is absent.
  [[nodiscard]] Value find_input(size_t position) const {
    return has_input(position) ? input(position) : Value();
  }
  /// All of them, for an operator that takes any number. Refuses an empty list.
  [[nodiscard]] Values inputs() const;

  [[nodiscard]] size_t output_count() const;
  [[nodiscard]] bool has_output(size_t position) const;

  /// T is int64_t, float, std::string, a vector of one of those, Tensor (dense or sparse) or DType.
  /// A span of const int64_t, or a vector of std::string_view, refers to the file's own list.
  template <class T>
  [[nodiscard]] std::optional<T> find_attr(std::string_view name) const;
  /// Refuses the node if the attribute is absent.
  template <class T>
  [[nodiscard]] T attr(std::string_view name) const {
    std::optional<T> value = find_attr<T>(name);
    if (!value) refuse_missing(name);
    return std::move(*value);
  }
  template <class T>
  [[nodiscard]] T attr(std::string_view name, T fallback) const {
    return find_attr<T>(name).value_or(std::move(fallback));
  }
  [[nodiscard]] int64_t attr(std::string_view name, int fallback) const {
    return attr<int64_t>(name, fallback);
  }
  [[nodiscard]] std::string attr(std::string_view name, const char* fallback) const {
    return attr<std::string>(name, fallback);
  }
  /// Refuses any value but 0 and 1.
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const;
  [[nodiscard]] bool has_attr(std::string_view name) const { return attribute(name) != nullptr; }

  /// Accepts an attribute of type T, or an input, that cannot change the results.
  template <class T>
  void ignore(std::string_view name) const {
    static_cast<void>(find_attr<T>(name));
  }
  void ignore_input(size_t position) const { unread_inputs_.erase(position); }
  /// For when the operator has been imported.
  void refuse_unread() const;
  [[noreturn]] void refuse_output(size_t position) const;

 protected:
  [[nodiscard]] const onnx::NodeProto& proto() const { return proto_; }
  [[nodiscard]] const NodeAttribute* attribute(std::string_view name) const;
  /// The same, and it counts as read.
  [[nodiscard]] const NodeAttribute* read_attribute(std::string_view name) const;
  void expect_read(size_t position) { unread_inputs_.insert(position); }
  void set_inputs(Values inputs) { inputs_ = std::move(inputs); }
  [[noreturn]] static void refuse_missing(std::string_view name);

 private:
  const onnx::NodeProto& proto_;
  int64_t opset_;
  Values inputs_;
  NodeAttributes attributes_;
  Builder& graph_;
  const TensorReader& tensors_;
  ZeroSizes& zero_sizes_;
  mutable std::set<std::string_view> unread_attributes_;
  mutable std::set<size_t> unread_inputs_;
};

}  // namespace ingot
