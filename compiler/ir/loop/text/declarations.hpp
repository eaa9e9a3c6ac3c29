// What the names in a text stand for.
#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/text/tokens.hpp"

namespace ingot {

struct Subscript {
  const Token& name;
  Exprs indices;
  Expr mask = true;
  bool is_conditional = false;  ///< it may not be evaluated for all values of the counters
};

struct Declarations {
  std::unordered_map<std::string, Expr> names;
  /// Names that end in "...", and stand for any number of indices.
  std::unordered_map<std::string, Exprs> lists;
  std::unordered_map<std::string, std::function<Expr(const Subscript&)>> arrays;
  std::unordered_map<std::string, DType> types;

  /// In a tensor expression there are reductions but no vectors, and `select` evaluates only one side.
  bool is_tensor_expression = false;
  /// A graph's text also has `@0[i]`, `when` and `reduce_add`. Its arrays are named by their numbers.
  bool is_in_graph = false;
  /// The sizes are made up, so one that is free may stand for a constant.
  bool is_trial = false;
  /// Gives the index that the `number`-th slice of a subscript stands for. Empty where there can be no
  /// slices.
  std::function<Expr(const Token& colon, size_t number, Expr begin, Expr end)> slice;

  /// One of `types`, or a dtype by its own name.
  [[nodiscard]] std::optional<DType> type_named(std::string_view name) const;
  /// Refuses a name that is taken, or that holds a dot, as those do that the compiler makes up.
  void require_new(const Token& name) const;
  /// An array that gives loads. It takes an index for each axis of `shape`, or one offset.
  void add_buffer(const std::string& name, DType dtype, const Shape& shape);
};

}  // namespace ingot
