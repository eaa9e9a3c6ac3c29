// Appends nodes to a graph.
//
// Small results are worked out on the spot, as constants or as formulas of sizes. That is why an exporter's
// Shape, Gather, Concat, Reshape chain leaves nothing behind.
#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

class Builder;

/// A handle to a value of the graph being built.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  [[nodiscard]] bool defined() const { return builder_ != nullptr; }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] ValueId id() const { return id_; }
  [[nodiscard]] const TensorType& type() const;
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] const Shape& shape() const { return type().shape; }
  [[nodiscard]] int64_t rank() const { return std::ssize(shape()); }
  /// A negative axis counts from the end. Refuses one that is out of range.
  [[nodiscard]] int64_t axis(int64_t axis) const;
  [[nodiscard]] Expr dim(int64_t axis) const { return shape()[this->axis(axis)]; }
  /// Null unless the elements are known now.
  [[nodiscard]] const Tensor* constant() const;

  /// The element at `indices`, for use in a definition. They must be in range, or a `when` must guard it.
  Expr operator()(const Exprs& indices) const;
  template <std::convertible_to<Expr>... Indices>
  Expr operator()(Indices... indices) const {
    return (*this)(Exprs{Expr(indices)...});
  }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = 0;
};

using Values = std::vector<Value>;

class Builder {
 public:
  using Definition = std::function<Expr(const Exprs& indices)>;
  static constexpr size_t highest_rank = 32;

  explicit Builder(Graph& graph) : graph_(graph) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] Graph& graph() const { return graph_; }
  /// Nodes added from now on come from this entry of Graph::origins.
  void set_origin(size_t origin) { origin_ = origin; }
  [[nodiscard]] size_t origin() const { return origin_; }

  Value input(std::string name, TensorType type);
  Value constant(Tensor tensor);
  /// A value for Assign and Append steps to write.
  Value variable(TensorType type);

  /// A node with a definition. Its inputs are `operands`, and then any other values that the definition
  /// reads.
  Value define(Primitive primitive, const Values& operands, const Shape& shape, const Definition& definition);
  /// Its inputs are `operands`, and then any values whose elements the kernel reads.
  Values add_routine(Kernel kernel, const std::vector<TensorType>& results, const Values& operands = {},
                     std::shared_ptr<const Algorithm> algorithm = {});
  void add_step(Primitive step, const Values& inputs = {}, const Values& outputs = {});

  /// Refuses now if `condition` is false, and checks it at run time if that can't be told yet.
  /// Each "{}" in `message` stands for one of `values`.
  void require(Expr condition, const std::string& message, const Exprs& values = {});
  /// Two sizes that must agree. Gives the one that says more.
  Expr require_equal(Expr a, Expr b, const std::string& what);

  /// Notes that `condition` holds from here to the end of the open branch or loop body.
  void assume(Expr condition);
  /// `formula`, with what the checks and branches on the way here have settled.
  [[nodiscard]] Expr decided(Expr formula) const;

  /// A size variable that nothing else uses, for an Assign step to set.
  Expr fresh_size(bool may_be_negative = false);
  /// `size` as a dimension: checked not to be negative, and given a name if its formula has grown deep.
  Expr dimension(Expr size);
  /// An element of an integer or boolean tensor, as a formula of sizes. It is read at run time if need be.
  Expr size_at(Value tensor, int64_t position);
  /// The element at a row-major position, if it is a constant or a function of sizes alone.
  [[nodiscard]] std::optional<Expr> known_element(ValueId value, int64_t position) const;

  /// `rewind` forgets all that was built since `checkpoint`, which must be in the same branch or loop body.
  struct Checkpoint {
    size_t nodes = 0;
    size_t facts = 0;
    size_t scopes = 0;
  };
  [[nodiscard]] Checkpoint checkpoint() const {
    return {graph_.nodes.size(), facts_in_order_.size(), scopes_.size()};
  }
  void rewind(Checkpoint checkpoint);

 private:
  Values add_node(Node node, const std::vector<TensorType>& types);
  [[nodiscard]] bool is_small(const Node& node) const;
  void track_elements(const Node& node);
  /// What `establish` gave for `key` on this path through the control flow; calls it the first time.
  Expr once(Expr key, const std::function<Expr()>& establish);
  void note(Expr key, Expr value);
  void forget_facts_after(size_t count);

  Graph& graph_;
  size_t origin_ = 0;
  std::unordered_map<ValueId, Exprs> known_;  ///< an element that is not known is undefined
  std::unordered_map<Expr, Expr> facts_;
  Exprs facts_in_order_;
  std::vector<size_t> scopes_;  ///< for each open branch or loop, how many facts there were before it
};

}  // namespace ingot
