#include "compiler/ops/nn/beams.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {

Value beam_owners(Value indirection, Expr rows, Expr past, Expr tokens) {
  Builder& graph = expect_rank(integers(indirection, "cache_indirection"), 3, "cache_indirection").builder();
  const Expr beams = indirection.dim(1);
  graph.require(beams > 0 && eq(indirection.dim(0) * beams, rows),
                "cache_indirection is for {} samples of {} beams, but the batch is {}",
                {indirection.dim(0), beams, rows});
  graph.require(past <= indirection.dim(2), "cache_indirection covers {} tokens, but {} are past",
                {indirection.dim(2), past});
  return compute(graph, {rows, tokens}, [&](const Exprs& i) {
    const Expr sample = i[0] / beams;
    const Expr own = i[0] % beams;
    const Expr beam = when(i[1] < past, cast(DType::index, indirection(sample, own, i[1])), own);
    return check(beam >= 0 && beam < beams, cast(DType::int64, sample * beams + clamp(beam, 0, beams - 1)),
                 "cache_indirection names a beam that does not exist");
  });
}

Value follow_beams(Value cache, Value owners) {
  require_shape(cache, {owners.dim(0), any_size, owners.dim(1), any_size}, "a cache");
  return compute(cache.builder(), cache.shape(), [&](const Exprs& i) {
    return cache(with_entry(i, 0, cast(DType::index, owners(i[0], i[2]))));
  });
}

}  // namespace ingot
