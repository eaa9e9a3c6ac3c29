// Branches and loops. A dimension stays what it is where all paths agree on it. Where they don't, it becomes
// a size of its own, unless the inputs' sizes alone decide it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// What is built after the constructor runs if `condition` holds, and what is built after `otherwise` if not.
class Branch {
 public:
  using Exit = std::function<Values()>;

  Branch(Builder& graph, Expr condition);

  void otherwise();

  /// Ends the branch, and gives the results of the arm that ran. Their types and ranks must agree.
  /// What an exit builds goes to the end of its arm, so it may depend on how both arms came out.
  Values join(const Exit& first_exit, const Exit& second_exit);

  /// Ends the branch by dropping one arm: a run that would take it fails with `message`. The values of the
  /// other arm stay visible. The first arm is dropped instead of calling `otherwise`, and the second after.
  void drop_first(const std::string& message);
  void drop_second(const std::string& message);

 private:
  /// Nothing if no formula gives both `first` and `second`, each on its own path.
  [[nodiscard]] std::optional<Expr> joined_size(Expr first, Expr second) const;

  Builder& graph_;
  Expr condition_;
  size_t origin_;
  Builder::Checkpoint start_;
  Builder::Checkpoint second_start_;
};

struct LoopLimits {
  Expr most_rounds = largest_size;
  Expr starts = true;
};

/// What one round of a loop gives.
template <class Item>
struct RoundOf {
  std::vector<Item> carried;  ///< to the next round
  std::vector<Item> scanned;  ///< to be stacked with those of the other rounds, along a new first axis
  Expr goes_on = true;
};
using Round = RoundOf<Value>;
using LoopBody = std::function<Round(Expr round, const Values& carried)>;

/// What a value does from round to round.
enum class Course : uint8_t {
  general,
  invariant,
  counts_up,
  counts_down,
  queues,  ///< It loses rows at the front.
  grows,   ///< It only gains rows at the back, in a loop within a loop.
};

/// What building a loop's body has shown of the carried values, by their positions.
struct LoopFindings {
  std::set<std::pair<size_t, int64_t>> changing_axes;
  std::map<size_t, Course> courses;
};

/// Gives the last carried values and the stacks. `body` is built again whenever it shows something that is
/// not yet in `findings`. A caller that may itself be built again should keep those, or nested loops take
/// exponential time.
Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body,
           LoopFindings& findings);
Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body);

}  // namespace ingot
