// One tensor's loops, as its directives arrange them.
#pragma once

#include <set>

#include "compiler/frontends/kernel_file/schedule/directives.hpp"
#include "compiler/frontends/kernel_file/schedule/regions.hpp"

namespace ingot::directives {

/// Gives out names that differ from each other, and from those that it is told to avoid.
class NameSupply {
 public:
  void avoid(const std::string& name) { taken_.insert(name); }
  std::string fresh(const std::string& hint);

 private:
  std::set<std::string> taken_;
};

struct Loop {
  enum class Kind : uint8_t { serial, unrolled, vector, tasks, threads };

  Token name;  ///< at the directive that last named it
  Expr counter;
  bool is_reduction = false;
  Kind kind = Kind::serial;

  [[nodiscard]] Expr extent() const { return counter[0]; }
  /// Each task or thread has one value of it, wherever in the nest it stands.
  [[nodiscard]] bool is_bound() const { return kind == Kind::tasks || kind == Kind::threads; }
};

/// Loops can run over more points than the tensor has. A guard holds at those that count.
struct Guard {
  Expr holds;
  bool is_of_reduction = false;  ///< where it fails there is no term, but there may be an element
  bool is_of_split = false;      ///< where it fails the point may repeat another
};

struct Nest {
  std::vector<Loop> loops;  ///< the outermost first
  Exprs point;              ///< the value of each of the line's counters, in terms of the loops'
  std::vector<Guard> guards;

  /// How many loops enclose the body of the one with this name, or of the innermost of a list.
  [[nodiscard]] size_t depth_of(const Token& name) const;
  /// How many are outside all those of the reduction.
  [[nodiscard]] size_t depth_of_reduction() const;
};

/// What a nest runs over.
struct Domain {
  Token tensor;
  Exprs counters;       ///< one for each axis, and then the reduction's
  Region region;        ///< of the axes
  Shape least_extents;  ///< if not empty, each counter runs at least so far, with a guard
};

/// Applies those of the directives that shape loops, and refuses what would change the result.
Nest arranged(const Domain& domain, const Schedule& directives, NameSupply& names);

/// Deals the points of the nest's outer serial loops out to a block's threads. All depths stay as they are.
void share_among_threads(Nest& nest, Expr thread, NameSupply& names);

}  // namespace ingot::directives
