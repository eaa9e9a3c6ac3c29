// The vocabulary of schedules. A nest starts with a loop for each coordinate of a domain. Each operation
// rearranges the loops, and keeps `point` saying which point of the domain a round visits:
//
//   for i in m, j in n: (i, j)   -- split j by 8 -->   for i in m, a in (n + 7) / 8, b in 8: (i, 8 a + b)
#pragma once

#include <memory>
#include <set>
#include <stdexcept>

#include "compiler/ir/expr/shape.hpp"

namespace ingot::nest {

/// A number that a schedule's author gives to one of its decisions, to know it by later.
using Origin = size_t;

/// A decision that would change the result, or that no kernel can carry out.
struct ScheduleError : std::logic_error {
  ScheduleError(Origin origin, const std::string& reason) : std::logic_error(reason), origin(origin) {}
  Origin origin;
};

struct Label {
  std::string name;
  Origin origin = 0;
};

/// Gives out names that differ from each other, and from those that it is told to avoid.
class NameSupply {
 public:
  void avoid(const std::string& name) { taken_.insert(name); }
  std::string fresh(const std::string& hint);

 private:
  std::set<std::string> taken_;
};

struct Loop : Label {
  enum class Kind : uint8_t { serial, unrolled, vectorized, tasks, threads };

  Expr counter;
  bool is_reduction = false;
  Kind kind = Kind::serial;
  int lanes = 1;  ///< the most that it runs at once

  [[nodiscard]] Expr extent() const { return counter[0]; }
  /// Refuses a loop that has none.
  [[nodiscard]] int64_t constant_extent() const;
  /// Each task or thread has one value of it, wherever in the nest it stands.
  [[nodiscard]] bool is_bound() const { return kind == Kind::tasks || kind == Kind::threads; }
};
using Loops = std::vector<Loop>;

Exprs counters_of(const Loops& loops);
Shape extents_of(const Loops& loops);

/// Loops can run over more points than the domain has. A guard holds at those that count.
struct Guard {
  Expr holds;
  bool is_of_reduction = false;  ///< where it fails there is no term, but there may be an element
  bool is_of_split = false;      ///< where it fails the point may repeat another
};

/// What a split does where its factor does not divide the extent.
enum class Tail : uint8_t {
  guard,    ///< The inner loop keeps its extent, and a guard skips the rounds past the end.
  shorten,  ///< The inner loop is shorter the last time.
};

/// An operation takes copies of loops, which it knows by their counters' names, or throws a ScheduleError.
struct LoopNest {
  std::string name;  ///< starts the names of its counters
  std::shared_ptr<NameSupply> names = std::make_shared<NameSupply>();
  Loops loops;  ///< the outermost first
  Exprs point;  ///< in terms of the loops' counters
  std::vector<Guard> guards;

  /// A new innermost loop, which runs a new last coordinate of the point.
  Loop add(const Label& label, Expr extent, bool is_reduction = false);

  std::pair<Loop, Loop> split(const Loop& loop, Expr factor, const Label& outer, const Label& inner,
                              Tail tail);
  /// One loop for all of `parts`, of which the last counts fastest. It stands where the outermost did.
  Loop fuse(const Loops& parts, const Label& label);
  /// These loops swap places, to stand in this order.
  void reorder(const Loops& order);
  void unroll(const Loop& loop) { mark(loop, Loop::Kind::unrolled); }
  void vectorize(const Loop& loop, int lanes);
  void parallel(const Loop& loop) { bind(loop, Loop::Kind::tasks); }
  /// `kind` is tasks or threads. The loops of one kind share those out, as if they were fused.
  void bind(const Loop& loop, Loop::Kind kind);
  /// Makes the vectorized loop the innermost, and refuses an order in which the loops cannot run.
  void finish();

  /// Deals the points of the outer serial loops out to a block's threads. All depths stay as they are.
  void share_among(Expr thread);
  /// Takes these loops out, and puts `values` in place of their counters.
  void eliminate(const Loops& gone, const Exprs& values);

  [[nodiscard]] Loops all(Loop::Kind kind) const;
  /// How many loops are outside this one.
  [[nodiscard]] size_t depth_of(const Loop& loop) const;
  /// How many are outside all those of the reduction.
  [[nodiscard]] size_t depth_of_reduction() const;

 private:
  Loop& serial(const Loop& loop);
  Loop& mark(const Loop& loop, Loop::Kind kind);
  Loop insert(size_t depth, const Label& label, Expr extent, bool is_reduction);
};

}  // namespace ingot::nest
