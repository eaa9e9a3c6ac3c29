// A node whose operator deals in more than tensors of numbers: in subgraphs, sequences, optionals or codes.
#pragma once

#include <algorithm>
#include <functional>

#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/frontends/onnx/values/datum.hpp"
#include "compiler/ops/core/control_flow.hpp"

namespace onnx {
class GraphProto;
}

namespace ingot {

class GraphImporter;
class Strings;

/// Imports all that follows a node, given its outputs, and gives the results of that. May be empty.
using Continuation = std::function<Data(const Data&)>;

/// What earlier attempts at a loop found out.
struct LoopMemory {
  Forms forms;
  LoopFindings findings;
};

/// An attribute's list as a tensor.
template <class T>
Tensor vector_of(DType dtype, std::vector<T> elements) {
  const Tensor tensor(dtype, {std::ssize(elements)});
  std::ranges::move(elements, tensor.elements<T>().begin());
  return tensor;
}

class GeneralNode : public OnnxNode {
 public:
  GeneralNode(OnnxNode node, Data data, GraphImporter& importer, LoopMemory& memory,
              const Continuation& continuation);

  /// All inputs, for an operator that takes any number.
  [[nodiscard]] const Data& data() const;
  [[nodiscard]] size_t datum_count() const { return data_.size(); }
  /// One input. Those past the last are nothing.
  [[nodiscard]] Datum datum(size_t position) const;
  /// One that must be there, and be a tensor.
  [[nodiscard]] Datum tensor_datum(size_t position) const;
  /// Has `input` and its kin give the inputs, as in an ordinary node, but those of narrow types decoded.
  void decode_inputs();
  /// The only element of an integer or bool tensor.
  [[nodiscard]] Expr size_in(const Datum& scalar, std::string_view what) const;

  /// Like `attr<Tensor>`, but it may have a coded type.
  [[nodiscard]] Tensor any_tensor(std::string_view name) const;
  /// Like `attr<DType>`, but it may be a coded type.
  [[nodiscard]] DType element_type(std::string_view name) const;
  [[nodiscard]] Strings& strings() const;
  /// Like `ignore`, for an attribute that holds a graph or a type.
  void ignore_graph(std::string_view name) const { static_cast<void>(subgraph(name)); }
  void ignore_type(std::string_view name) const;

  /// Imports the graph in an attribute. Gives what the node must give on that path.
  [[nodiscard]] Data import_branch(std::string_view name);
  /// Whether a branch has been imported, and so the continuation with it.
  [[nodiscard]] bool has_continued() const { return has_continued_; }
  /// Imports the graph in an attribute, and gives its outputs, which may be of any rank.
  [[nodiscard]] Data import_body(const Data& arguments, std::string_view name = "body") const;
  [[nodiscard]] size_t body_output_count() const;
  /// 0 if the body does not say.
  [[nodiscard]] int64_t body_input_rank(int position) const;
  /// What the file says, if anything, of the node's first output and of an input of its body.
  [[nodiscard]] std::optional<int64_t> declared_rank() const;
  [[nodiscard]] std::optional<int64_t> declared_body_rank(size_t position) const;

  /// Like the `loop` of ops/, on any data.
  using Body = std::function<RoundOf<Datum>(Expr round, const Data& carried)>;
  [[nodiscard]] RoundOf<Datum> repeat(const LoopLimits& limits, const Data& initial, const Body& body) const;

 private:
  [[nodiscard]] const onnx::GraphProto& subgraph(std::string_view name) const;

  Data data_;
  GraphImporter& importer_;
  LoopMemory& memory_;
  const Continuation& continuation_;
  bool has_continued_ = false;
};

/// An ordinary operator with one result, for inputs that may be narrow. It sees 16-bit floats as they are.
template <Value (*import)(OnnxNode&)>
Data on_decoded(GeneralNode& node) {
  node.decode_inputs();
  return {Datum::of(import(node))};
}

}  // namespace ingot
