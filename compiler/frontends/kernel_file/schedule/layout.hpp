// A root's kernel with all its loops and regions worked out, before any statement is written.
#pragma once

#include "compiler/frontends/kernel_file/schedule/stages.hpp"

namespace ingot::directives {

/// A tensor that the kernel computes. Its expressions are in terms of the loops' counters.
struct Member {
  Region region;
  Nest nest;
  Expr term;
  Expr finish;
  Exprs fixed;  ///< the counters from outside its nest that keep their values while it runs
};

/// A rider, in terms of the loops' counters.
struct Ride {
  TensorId tensor = 0;
  size_t depth = 0;
  Nest nest;  ///< what it adds to the root's loops at that depth
  Expr element;
  Exprs zeros;  ///< the root's counters that it does not move with
};

struct Layout {
  std::map<TensorId, Member> members;
  std::vector<Ride> rides;
  Expr task;
  Expr thread;
  Exprs of_threads;  ///< the counters that differ between a block's threads
  Block bindings;    ///< declares the counters of the loops that are tasks or threads
};

/// From here on, `names` avoids all the names that the stages use.
Layout laid_out(const Stages& stages, TensorId root, NameSupply& names);

}  // namespace ingot::directives
