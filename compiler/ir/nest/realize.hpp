// A root's kernel with all its loops and regions worked out, before any statement is written.
#pragma once

#include "compiler/ir/nest/pipeline.hpp"

namespace ingot::nest {

/// What the kernel computes of a func. Its expressions are in terms of the loops' counters.
struct Realization {
  LoopNest nest;  ///< for a consumer, what it adds to the root's loops at its depth
  Expr finish;
  Exprs zeros;  ///< the root's counters that a consumer does not move with
  Expr term;
  Region region;
  Exprs fixed;  ///< the counters from outside its nest that keep their values while it runs
};

struct KernelNests {
  std::shared_ptr<NameSupply> names;
  std::map<FuncId, Realization> funcs;
  std::map<FuncId, Realization> consumers;
  Expr task;
  Expr thread;
  Exprs of_threads;  ///< the counters that differ between a block's threads
};

KernelNests realize(const Pipeline& pipeline, FuncId root);

}  // namespace ingot::nest
