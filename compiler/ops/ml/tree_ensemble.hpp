// Ensembles of decision trees, as the libraries that train them describe them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compiler/ops/ml/forest.hpp"

namespace ingot {

/// Of a feature with a branch's threshold, or with its set. A feature that is NaN is not tested.
enum class TreeTest : uint8_t { at_most, less, at_least, greater, equal, not_equal, member };

enum class Aggregate : uint8_t { average, sum, min, max };

struct TreeEnsemble {
  struct Branch {
    int64_t feature = 0;
    double threshold = 0;
    TreeNode if_true = 0;
    TreeNode if_false = 0;
    int32_t set = 0;  ///< for TreeTest::member
    TreeTest test = TreeTest::at_most;
    bool is_true_if_missing = false;
  };
  struct Vote {
    int64_t leaf = 0;
    int64_t target = 0;
    double weight = 0;
  };

  /// The branches and leaves that these name must exist. Several parents may share a child.
  std::vector<TreeNode> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<double>> sets;
  int64_t leaves = 0;
  std::vector<Vote> votes;

  int64_t targets = 1;
  Aggregate aggregate = Aggregate::sum;
  std::function<std::string(TreeNode)> name_of;  ///< for messages
};

/// [rows, targets], for float32 or float64 `features` of shape [rows, features]. Each test is exact, and a
/// target without votes is 0. Refuses a cycle, and a feature or a target that is out of range.
Value tree_scores(Value features, const TreeEnsemble& ensemble);

}  // namespace ingot
