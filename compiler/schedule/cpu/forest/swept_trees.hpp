// A forest, packed for a sweep.
//
// A key's *bin* is the number of its column's thresholds that are less than it. So that a bin fits in a byte,
// the thresholds are cut into *pages*, each with bins of its own. Bytes are signed, and so count from -128.
//
// A leaf's number is a byte too, so a larger tree is cut into *pieces*, which are swept as trees of their
// own. A piece has a run of the leaves and the branches above them. All other ways down end in a leaf with no
// vote.
#pragma once

#include <cstdint>

#include "compiler/schedule/cpu/forest/subtrees.hpp"
#include "compiler/schedule/lowering/forest_operands.hpp"

namespace ingot {

inline constexpr int64_t most_swept_leaves = 256;  ///< of a piece

bool can_be_swept(const Subtree& tree);
int64_t piece_count(const Subtree& tree);

struct SweptTrees {
  static constexpr int64_t page_size = 256;
  static constexpr int64_t chunk_size = 64;  ///< trees, within which those of like sizes are grouped

  /// The thresholds of a page lie as a binary heap of `levels` levels, from its second entry on.
  struct Page {
    static constexpr int column = 0;
    static constexpr int levels = 1;
    static constexpr int fields = 2;
  };
  /// Some trees that are swept side by side. Their places in the chunk follow the fields.
  struct Group {
    static constexpr int first_step = 0;
    static constexpr int steps = 1;
    static constexpr int first_set = 2;  ///< where its first starts in `sets`
    static constexpr int sets = 3;
    static constexpr int fields = 4;
  };
  /// A test. A tree's come from left to right, so that the i-th lies between its leaves i and i + 1. Those
  /// of a group take turns. The last two fields hold a byte four times, since a word is cheaper to broadcast.
  struct Step {
    static constexpr int bins = 0;
    static constexpr int threshold = 1;
    static constexpr int first_leaf = 2;
    static constexpr int fields = 3;
  };

  SweptTrees(const ForestOperands& forest, int64_t group_size);

  [[nodiscard]] int64_t size() const { return targets.size(); }

  Tensor pages;
  Tensor thresholds;  ///< [pages, page_size]
  Tensor groups;
  Tensor steps;
  /// A test of several comparisons is worked out before its group's steps, as a page of its own after the
  /// others. This has the number of its comparisons, and then the first two fields of a Step for each.
  Tensor sets;
  int64_t most_sets = 0;  ///< of a group
  Tensor weights;         ///< [trees, width, leaves], where the leaves are padded to a power of two
  Tensor targets;         ///< the first that each tree votes for
};

}  // namespace ingot
