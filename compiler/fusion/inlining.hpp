// Which nodes fusion leaves out of every stage, to be computed where they are read.
#pragma once

#include <optional>
#include <vector>

#include "compiler/fusion/fusion.hpp"

namespace ingot {

/// Whether the node reads each input at its own position, or broadcasts it.
inline bool is_elementwise(const Node& node) {
  return node.is<primitive::Map, primitive::Quantize, primitive::Dequantize>();
}

/// Whether the node only turns narrow floats or quantized integers into wider floats.
bool is_expanding(const Graph& graph, const Node& node);

/// How a value's readers constrain it.
struct Demand {
  bool needs_memory = false;
  /// If there is one, it reads each element once, and no plan step is between.
  const Node* only_reader = nullptr;
};

/// It must be asked about the nodes in the graph's order.
class Inlining {
 public:
  explicit Inlining(const Graph& graph);

  /// Whether the node costs its readers so little that it is inlined even where it could join a stage.
  [[nodiscard]] bool is_left_to_readers(const Node& node) const;
  /// For any other node, which has no sum.
  [[nodiscard]] std::optional<InlineObstacle> obstacle_to(const Node& node) const;
  void add(const Node& node);

  /// Null unless the value is inlined.
  [[nodiscard]] const Node* node_of(ValueId value) const { return inlined_[value].node; }
  /// The node itself, and the inlined ones that it reads.
  [[nodiscard]] int64_t nodes_behind(const Node& node) const;
  [[nodiscard]] bool needs_memory(ValueId value) const { return demands_[value].needs_memory; }

 private:
  struct Inlined {
    const Node* node = nullptr;
    int64_t nodes = 0;
    int64_t operations = 0;
  };

  [[nodiscard]] int64_t operations_behind(const Node& node) const;

  const Graph& graph_;
  std::vector<Demand> demands_;
  std::vector<Inlined> inlined_;
};

}  // namespace ingot
