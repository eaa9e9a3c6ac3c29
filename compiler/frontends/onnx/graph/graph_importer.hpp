// Walks the nodes of a graph, and of the subgraphs and functions within it.
//
// Ranks are static, but the branches of an If may give different ones. Then the graph forks: all that follows
// the If, its continuation, is imported once in each branch, and the paths only meet at the graph's outputs.
// If the ranks differ there too, the graph around it forks in the same way.
#pragma once

#include <onnx/onnx_pb.h>

#include <unordered_map>
#include <unordered_set>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/functions.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/environment.hpp"
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"

namespace ingot {

class ImportLog;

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
  Data import_main(const onnx::GraphProto& proto, Environment& names);

  /// The same for a graph that only runs if `condition` holds. Its outputs go through any `continuation`.
  Data import_subgraph(const onnx::GraphProto& proto, const Environment& outer, const Data& arguments,
                       Expr condition, const Continuation& continuation);

  /// `condition`, or a constant if the open branches settle it.
  [[nodiscard]] Expr decided(Expr condition) const;

  [[nodiscard]] const TensorReader& tensors() const { return tensors_; }
  [[nodiscard]] Strings& strings() const { return strings_; }
  [[nodiscard]] DeclaredRanks& declared_ranks() { return declared_ranks_; }

 private:
  /// What a graph and a function have in common.
  struct Body {
    std::vector<const onnx::NodeProto*> nodes;  ///< in dependency order
    std::vector<std::string> outputs;
  };
  class Nesting;

  const Body& body_of(const onnx::GraphProto& proto);
  const Body& body_of(const onnx::FunctionProto& proto);
  template <class Proto>
  const Datum& weight(const Proto& proto);

  Data import_from(const Body& body, size_t first, Environment& names, const Continuation& continuation);
  Data fork_at(const Body& body, size_t position, const Environment& names, const Continuation& continuation);
  Data import_node(const onnx::NodeProto& proto, const Environment& names, const Continuation& continuation);
  Data outputs_of_node(const onnx::NodeProto& proto, const Environment& names,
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
  std::unordered_set<const onnx::NodeProto*> forking_nodes_;

  Exprs path_;  ///< for each open subgraph or call, what is known to hold in it
  int64_t imported_nodes_ = 0;
  int forks_ = 0;  ///< since the outermost open one began
  int open_forks_ = 0;
};

/// For when a `RanksDiffer` has nowhere left to go.
[[noreturn]] void refuse_output_ranks();

}  // namespace ingot
