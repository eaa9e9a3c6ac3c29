// The declarations that start a custom operator, matched against a node.
#pragma once

#include <map>
#include <variant>
#include "compiler/ir/graph/builder.hpp"
#include "compiler/ir/loop/text/declarations.hpp"

namespace ingot {

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>>;

/// A node of the model.
struct CustomNode {
  Values inputs;
  std::map<std::string, Attribute> attributes;
};

struct Signature {
  struct Tensor {
    Token name;
    TensorType type;
    bool is_handle = false;  ///< an opaque pointer, which the graph holds as an int64 scalar
    Value value;             ///< of an input
  };

  Builder& graph;
  Token name;

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<std::pair<std::string, Attribute>> attributes;  ///< as declared, with the defaults filled in
  Declarations declared;  ///< the sizes, types and attributes, but not the tensors

  /// The inputs are made up, and all of their sizes are free.
  [[nodiscard]] bool is_trial() const { return declared.is_trial; }
  /// Refuses an input or output that is a handle.
  void require_plain_tensors() const;
};

/// "float32[n, 2 * m]"
TensorType parse_tensor_type(Tokens& tokens, const Signature& signature);

/// Reads an operator's name, its opening brace and its declarations. Sizes that must agree are checked now,
/// or by steps that are added to the graph. With no node, it is a trial.
Signature parse_signature(Tokens& tokens, Builder& graph, const CustomNode* node);

/// Reads ": TYPE [= DEFAULT]", and gives the attribute's value: `given`, unless that is null. It declares the
/// name: a number as a constant, `ints` as the list "name..." and, like `floats`, as an array.
Attribute parse_attribute(Tokens& tokens, const Token& name, const Attribute* given, Signature& signature);

}  // namespace ingot
