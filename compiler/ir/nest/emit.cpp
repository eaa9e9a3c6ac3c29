#include "compiler/ir/nest/emit.hpp"

namespace ingot::nest {

void emit_outer(Code& code, LoopNest nest, size_t kept, const std::function<void(const LoopNest&)>& inside) {
  nest.finish();
  if (nest.loops.size() <= kept) return inside(nest);
  const Loop& loop = nest.loops.front();
  const Loops taken = loop.is_bound() ? nest.all(loop.kind) : Loops{loop};
  const Expr count = element_count(extents_of(taken));
  const auto enter = [&](Expr index) {
    LoopNest rest = nest;
    rest.eliminate(taken, unflatten(index, extents_of(taken)));
    emit_outer(code, std::move(rest), kept, inside);
  };
  switch (loop.kind) {
    case Loop::Kind::serial:
    case Loop::Kind::vectorized: return code.vector_loop(loop.name, count, loop.lanes, enter);
    case Loop::Kind::tasks: return enter(code.tasks(count));
    case Loop::Kind::threads: return enter(code.threads(count.as_integer().value()));
    case Loop::Kind::unrolled:
      for (int64_t round = 0; round < loop.constant_extent(); ++round) enter(round);
  }
}

void emit(Code& code, const LoopNest& nest, const std::function<void(const Exprs&)>& visit) {
  emit_outer(code, nest, 0, [&](const LoopNest& rest) {
    Expr counts = true;
    for (const Guard& guard : rest.guards) counts = counts && guard.holds;
    code.branch(counts, [&] { visit(rest.point); });
  });
}

}  // namespace ingot::nest
