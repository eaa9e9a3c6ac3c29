// What the importer made of each of the model's nodes, for --explain.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/frontends/onnx/values/datum.hpp"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace ingot {

/// A node of a function has one for each call, and a node after a fork one for each branch.
struct ImportedNode {
  enum class Result : uint8_t {
    computed,
    constant,
    sizes,      ///< every element is a formula of sizes
    passed_on,  ///< it gives only tensors that were there before
  };

  size_t origin = 0;
  size_t end_origin = 0;  ///< those before it were imported as parts of this node
  std::string op_type;
  Result result = Result::computed;
  std::string formulas;  ///< for `sizes`
  std::vector<std::string> outputs;
  std::vector<std::string> subgraph_nodes;  ///< at any depth, whether imported or not
};

class ImportLog {
 public:
  /// Lasts as long as a node or a subgraph is being imported. If that throws, the log forgets it.
  class Attempt {
   public:
    Attempt(ImportLog* log, const Graph& graph);
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt();

   private:
    friend ImportLog;
    ImportLog* log_;
    const Graph& graph_;
    size_t first_origin_;
    ValueId first_value_;
    int exceptions_;
  };

  /// `prefix` goes before the names in a function.
  void add(const Attempt& attempt, const onnx::NodeProto& proto, const std::string& prefix,
           const Data& outputs);
  /// A loop imports its body until the types settle. This forgets the earlier draft.
  void enter(const onnx::GraphProto& subgraph, const Builder& builder);

  /// Each comes after those within it.
  [[nodiscard]] const std::vector<ImportedNode>& nodes() const { return nodes_; }

 private:
  struct Draft {
    size_t owner = 0;
    size_t first_origin = 0;
  };

  void forget_from(size_t origin);

  std::vector<ImportedNode> nodes_;
  std::unordered_map<const onnx::GraphProto*, Draft> drafts_;
};

}  // namespace ingot
