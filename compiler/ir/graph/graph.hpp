// The graph IR: a flat list of nodes in the order in which they may run, over values named by index.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>
#include "compiler/ir/graph/primitive.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot {

using ValueId = int64_t;

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;

  [[nodiscard]] Expr bytes() const { return element_count(shape) * size_of(dtype); }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// Says that a value is stored as a part of another.
struct Embedding {
  ValueId whole = 0;
  Exprs start;
};

/// Inputs and constants have no node; they are there from the start.
struct ValueInfo {
  TensorType type;
  std::string name;  ///< in the model, if it has one
  std::optional<Tensor> constant;
  std::vector<int64_t> layout;  ///< the axes as they lie in memory, outermost first
  std::optional<Embedding> embedding;
};

struct Node {
  Primitive primitive;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// The output's element at `axis_counters` of its shape, in which element k is one of inputs[k].
  /// Routines and plan steps have none.
  Expr definition;
  size_t origin = 0;  ///< in Graph::origins

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&primitive);
  }
  template <class... Kinds>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Kinds>(primitive) || ...);
  }
  [[nodiscard]] bool is_plan_step() const { return !definition.defined() && !is<primitive::Routine>(); }
  /// Whether it only rearranges the elements of one input, in a way that does not depend on data.
  [[nodiscard]] bool is_view() const;
  /// Whether it is a routine that a user wrote or scheduled.
  [[nodiscard]] bool is_custom_kernel() const {
    return is<primitive::Routine>() && as<primitive::Routine>()->kernel->source;
  }
  [[nodiscard]] ValueId output() const { return outputs[0]; }
};

struct Port {
  std::string name;
  ValueId value = 0;
  Coding coding;  ///< strings have their numbers from Graph::strings
  Expr rank;      ///< of an output whose rank varies: how many of the value's last axes the caller sees

  [[nodiscard]] bool is_string() const { return coding == DType::string; }
};

/// An output that continues an input in place. Its value is the cache's memory, whose size along `axis` is
/// `length + spare`. The runtime puts the input's entries there, and sets `spare`.
struct Cache {
  size_t input = 0;   ///< in Graph::inputs
  size_t output = 0;  ///< in Graph::outputs
  int64_t axis = 0;
  Expr length;  ///< of the output, as the caller sees it
  Expr spare;
  bool evicts = false;  ///< whether a run may move its entries up, over the oldest
};

struct Graph {
  std::deque<ValueInfo> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Cache> caches;
  std::vector<std::string> origins{""};  ///< names of the model's nodes
  int64_t size_variables = 0;            ///< how many have been made up so far
  std::optional<Tensor> strings;         ///< the bytes of a string table, if any port holds strings

  ValueInfo& operator[](ValueId value) { return values[value]; }
  const ValueInfo& operator[](ValueId value) const { return values[value]; }
  [[nodiscard]] const Shape& shape(ValueId value) const { return values[value].type.shape; }

  /// With a row-major layout.
  ValueId add_value(TensorType type);
};

/// The indices that a definition is written in: a counter for each axis, or 0 where its size is 1.
Exprs axis_counters(const Shape& shape);

/// Whether `value` lies in memory as a row-major tensor does.
bool is_row_major(const ValueInfo& value);

/// For each value, how many inputs of nodes and outputs of the graph it is.
std::vector<int> count_uses(const Graph& graph);

/// The size variables that more than one step assigns. Any other is just a name for its formula.
std::unordered_set<Expr> changing_sizes(const Graph& graph);

/// Null unless `value` is the memory of a cache.
inline const Cache* cache_in(const Graph& graph, ValueId value) {
  for (const Cache& cache : graph.caches) {
    if (graph.outputs[cache.output].value == value) return &cache;
  }
  return nullptr;
}

/// Without the room that a cache has to spare.
inline Shape shape_for_caller(const Graph& graph, ValueId value) {
  Shape shape = graph.shape(value);
  if (const Cache* cache = cache_in(graph, value)) shape[cache->axis] = cache->length;
  return shape;
}

/// Throws Bug unless control flow nests, each value is there before it is used, and each definition agrees
/// with the types of its inputs and output.
void verify(const Graph& graph);

}  // namespace ingot
