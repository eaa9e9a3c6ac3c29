// Ranks are static, but the branches of an If may give different ones, a tensor may be of any rank, and a
// list of sizes of any length. Then the graph forks: the nodes that depend on it, its continuation, are
// imported once for each rank.
//
//          .- rank 1 -> Relu -> Reshape -.
//   Squeeze                               +-> the rest, once
//          '- rank 2 -> Relu -> Reshape -'
//
// The paths meet again as soon as all that later nodes need looks alike on them. If that never happens, the
// graph around this one forks in the same way. The outputs of the main graph and of a loop's body meet in any
// case, as tensors of any rank.
#pragma once

#include <onnx/onnx_pb.h>

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "compiler/frontends/onnx/graph/general_node.hpp"

namespace ingot {

/// What a graph and a function have in common.
struct Body {
  std::vector<const onnx::NodeProto*> nodes;  ///< in dependency order
  std::vector<std::string> outputs;
};

/// For each name that a body reads, the position of its last reader. Its outputs are read past the last node.
using LastReads = std::unordered_map<std::string_view, size_t>;
LastReads last_reads_in(const Body& body);

/// The nodes that are imported on each path.
class Fork {
 public:
  explicit Fork(const onnx::NodeProto& first) { add(first); }

  [[nodiscard]] size_t size() const { return nodes_.size(); }
  /// Whether `node` depends on them.
  [[nodiscard]] bool reaches(const onnx::NodeProto& node) const;
  void add(const onnx::NodeProto& node);

  [[nodiscard]] Body giving(std::vector<std::string> outputs) const { return {nodes_, std::move(outputs)}; }
  /// What they give to the nodes from `position` on.
  [[nodiscard]] std::vector<std::string> live_at(size_t position, const LastReads& last_reads) const;

 private:
  std::vector<const onnx::NodeProto*> nodes_;
  std::unordered_set<std::string_view> names_;
};

/// A continuation that passes its data on, but throws RanksDiffer if the nodes after it would know less once
/// they have met those of its earlier calls.
Continuation meeting_point();

/// Gives what `import` does, which is handed the continuation for the end of its graph. No fork gets past it.
Data closing_forks(const std::function<Data(const Continuation&)>& import);

/// Gives what `import` does in a branch for each value of `length`, from `least` up to a limit.
Data for_each_length(Builder& graph, Expr length, const std::function<Data()>& import, int64_t least = 0);

inline constexpr std::string_view settle_ranks =
    "fix the sizes or inputs that the ranks depend on, with --input-shapes or --bind";

}  // namespace ingot
