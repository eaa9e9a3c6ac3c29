// Decision trees in the one form that kernels read: tables of numbers, in which every test is a comparison of
// two integers.
//
// A feature's *key* is an integer that orders as its value does. A missing value's key is the least or the
// greatest integer, so a feature may have two keys. Each of those that the trees use is a *column*. A branch
// takes its second child if its column's key is greater than its threshold.
#pragma once

#include <cstdint>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The number of a branch, or the complement of that of a leaf.
using TreeNode = int32_t;

constexpr bool is_leaf(TreeNode node) { return node < 0; }

/// The operands of an algorithm::Forest. All but the first are constants.
struct ForestInput {
  enum : uint8_t {
    features,  ///< [rows, features], float32 or float64
    columns,   ///< int32 in rising order: twice the feature, plus 1 if a missing value's key is the greatest
    roots,     ///< a TreeNode for each tree
    branches,  ///< [branches, BranchField::count], of the keys' type. Each comes after its children.
    weights,   ///< [leaves, width], of the features' type: a leaf's votes for some neighbouring targets
    targets,   ///< int32: the first of those, for each leaf
  };
};

struct BranchField {
  static constexpr int column = 0;
  static constexpr int threshold = 1;
  static constexpr int low_child = 2;
  static constexpr int high_child = 3;
  static constexpr int count = 4;
};

constexpr DType key_type(DType real) { return real == DType::float32 ? DType::int32 : DType::int64; }

/// The greatest key of a `real` that is at most `value`, which must not be NaN.
int64_t key_at_most(double value, DType real);
/// The greatest that is less than `value`.
int64_t key_below(double value, DType real);

/// For an entry of ForestInput::columns.
inline Expr feature_of(Expr column) { return cast(DType::index, column >> 1); }
Expr key_of(Expr value, Expr column);

/// [rows, targets]: the votes of the leaves that each row reaches, combined in the order of the trees.
Value forest_totals(const Values& inputs, int64_t targets, Op combiner);

}  // namespace ingot
