// A node whose operator deals in more than tensors of numbers: in subgraphs, sequences, optionals or strings.
#pragma once

#include <algorithm>
#include <exception>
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

/// Thrown where the results of two branches differ in rank. The importer tries again with a continuation.
struct RanksDiffer : std::exception {};

/// Imports all that follows a node, given its outputs, and gives the results of that. May be empty.
using Continuation = std::function<Data(const Data&)>;

/// What earlier attempts at a loop found out.
struct LoopMemory {
  Forms forms;
  ChangingAxes changing;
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
  /// The only element of an integer or bool tensor.
  [[nodiscard]] Expr size_in(const Datum& scalar, std::string_view what) const;

  /// Like `attr<Tensor>`, but it may hold strings.
  [[nodiscard]] Tensor any_tensor(std::string_view name) const;
  [[nodiscard]] Strings& strings() const;
  /// Like `ignore`, for an attribute that holds a graph or a type.
  void ignore_graph(std::string_view name) const { static_cast<void>(subgraph(name)); }
  void ignore_type(std::string_view name) const;

  /// `condition`, or a constant if the branches around this node settle it.
  [[nodiscard]] Expr decided(Expr condition) const;
  /// Imports the graph in an attribute, in which `condition` holds. Gives what the node must give on that
  /// path.
  [[nodiscard]] Data import_branch(std::string_view name, Expr condition) const;
  /// Imports the graph in an attribute, and gives its outputs.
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
};

}  // namespace ingot
