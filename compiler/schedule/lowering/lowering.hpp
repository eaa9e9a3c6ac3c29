// The state of one kernel while it is being written: its code, and its buffers for the graph's values.
#pragma once

#include <set>
#include <unordered_map>

#include "compiler/fusion/fusion.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/schedule/call.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Where an element lies in a value's memory, given its layout.
Expr offset_in(const ValueInfo& value, const Exprs& indices);

class Lowering {
 public:
  /// Elements that are at hand, so that reading them takes neither memory nor their indices.
  using Known = std::unordered_map<ValueId, Expr>;

  Lowering(const Graph& graph, const Fusion& fusion, const Target& target, Settings settings = {})
      : graph(graph), fusion(fusion), target(target), choices(std::move(settings)) {}

  /// An element of a value: loaded if it is stored, and computed on the spot if not.
  Expr read(const Access& access, const Known& known = {});
  /// The element of `node`'s output at `indices`, by its definition.
  Expr compute(const Node& node, const Exprs& indices, const Known& known);
  void store(const Access& access, Expr element);

  /// Follows `access` through the views that are inlined.
  [[nodiscard]] Access behind_views(Access access) const;
  /// All of a stored value that is no part of another, as it lies in memory.
  Buffer buffer_of(ValueId value, Scope scope = Scope::input);
  Buffer packed(PackedWeights weights, DType dtype = DType::float32);

  /// For the CPU, `interleaved_lanes` is as for `interleave_long_chains`.
  Call finish(const std::string& name, const Group& group, int interleaved_lanes = 0);
  Call plain_call(const Stage& stage, Sums sums = Sums::wide);

  const Graph& graph;
  const Fusion& fusion;
  const Target& target;
  Choices choices;
  Code code{Sums::fast};
  // See Call.
  double needed_share = 1;
  int64_t spare_bytes = 0;

 private:
  Expr place(Access access);
  Expr evaluate(const Known& known, const std::function<Expr(const Reader&)>& root);
  Expr expand(const Node& node, const Exprs& indices, const Reader& read);
  /// Gives each check its status, and files its message under the node's name.
  Rewriter numbering_checks(const Node& node);
  Call call_of(Kernel kernel, const Stage& stage);

  std::unordered_map<ValueId, Buffer> buffers_;
  std::vector<Argument> arguments_;
  std::vector<std::string> errors_;
  std::set<size_t> origins_;
};

}  // namespace ingot
