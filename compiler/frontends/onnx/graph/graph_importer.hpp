// Walks the nodes of a graph, and of the subgraphs and functions within it.
#pragma once

#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/functions.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/environment.hpp"
#include "compiler/frontends/onnx/graph/fork.hpp"
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"

namespace ingot {

class ImportLog;

Body body_of_graph(const onnx::GraphProto& proto);

class GraphImporter {
 public:
  GraphImporter(Builder& graph, const TensorReader& tensors, const Functions& functions, Strings& strings,
                const KernelFiles& kernels, ZeroSizes& zero_sizes, ImportLog* log)
      : graph_(graph),
        tensors_(tensors),
        functions_(functions),
        strings_(strings),
        kernels_(kernels),
        zero_sizes_(zero_sizes),
        log_(log) {}

  /// Gives the outputs of a graph whose inputs and weights are in `names`.
  Data import_main(const Body& body, Environment& names);

  /// The same for a graph within it. Its outputs go through any `continuation`.
  Data import_subgraph(const onnx::GraphProto& proto, const Environment& outer, const Data& arguments,
                       const Continuation& continuation);

  [[nodiscard]] const TensorReader& tensors() const { return tensors_; }
  [[nodiscard]] Strings& strings() const { return strings_; }
  [[nodiscard]] DeclaredRanks& declared_ranks() { return declared_ranks_; }

 private:
  class Nesting;

  const Body& body_of(const onnx::GraphProto& proto);
  const Body& body_of(const onnx::FunctionProto& proto);
  template <class Proto>
  const Datum& weight(const Proto& proto);

  Data import_from(const Body& body, size_t first, Environment& names, const Continuation& continuation);
  /// Defines the node's outputs, or else builds nothing and gives false, if the graph must fork at it.
  bool import_unforked(const onnx::NodeProto& proto, Environment& names);
  /// Defines the outputs of a fork's body, or else builds nothing and gives false, if its paths cannot meet
  /// yet.
  bool import_and_rejoin(const Body& body, Environment& names);
  /// The graph forks at the body's first node.
  Data import_fork(const Body& body, const Environment& names, const Continuation& continuation);
  Data import_node(const onnx::NodeProto& proto, const Environment& names, const Continuation& continuation);
  Data outputs_of_node(const onnx::NodeProto& proto, const Environment& names,
                       const Continuation& continuation);
  Data for_each_rank(const onnx::NodeProto& proto, const Environment& names, Data inputs,
                     const Continuation& continuation);
  Data call(const Function& function, const Data& arguments, NodeAttributes attributes,
            const Continuation& continuation);
  Data apply(const onnx::NodeProto& proto, const Environment& names, Data inputs,
             const Continuation& continuation);

  Builder& graph_;
  const TensorReader& tensors_;
  const Functions& functions_;
  Strings& strings_;
  const KernelFiles& kernels_;
  ZeroSizes& zero_sizes_;
  ImportLog* log_;  ///< may be null
  DeclaredRanks declared_ranks_;

  // By the addresses of their messages. A node may be imported many times.
  std::unordered_map<const void*, Body> bodies_;
  std::unordered_map<const void*, Datum> weights_;
  std::unordered_map<const onnx::NodeProto*, LoopMemory> loops_;
  std::unordered_map<const onnx::NodeProto*, size_t> fork_sizes_;  ///< at which to try to rejoin first

  int depth_ = 0;  ///< of open subgraphs and calls
  int64_t imported_nodes_ = 0;
  int forks_ = 0;  ///< since the outermost open one began
  int open_forks_ = 0;
};

}  // namespace ingot
