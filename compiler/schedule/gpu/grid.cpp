#include "compiler/schedule/gpu/grid.hpp"

#include <optional>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {

int lanes_dividing(Expr length, int most) {
  int lanes = most;
  while (length % lanes != 0) lanes /= 2;
  return lanes;
}

Exprs vector_start(Code& code, Expr number, Shape shape, int lanes) {
  shape.back() = shape.back() / lanes;
  Exprs indices = unflatten(code.let_index("at", number, element_count(shape)), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    indices[axis] = code.let_index("i", indices[axis], shape[axis]);
  indices.back() = indices.back() * lanes;
  return indices;
}

Exprs moved_on(Exprs indices, Expr lane) {
  indices.back() = indices.back() + lane;
  return indices;
}

void for_each_lane(Code& code, const Exprs& start, int lanes,
                   const std::function<void(const Exprs&)>& visit) {
  code.vector_loop("lane", lanes, lanes, [&](Expr lane) { visit(moved_on(start, lane)); });
}

Expr with_loads_done(Code& code, Expr value, Expr lane, int lanes) {
  return Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (!part->contains(Op::load) || part.is(Op::counter)) return part;
    if (!part.is(Op::load)) return std::nullopt;
    if (!depends_on(part, lane)) return code.let("fetched", part);
    const Buffer fetched = code.buffer("fetched", part.dtype(), lanes, Scope::local);
    code.vector_loop("lane", lanes, lanes,
                     [&](Expr i) { code.store(fetched[i], substitute(part, lane, i)); });
    return fetched[lane];
  })(value);
}

std::vector<int64_t> powers_of_two(int64_t least, int64_t most) {
  std::vector<int64_t> powers;
  for (int64_t power = least; power <= most; power *= 2) powers.push_back(power);
  return powers;
}

void with_thread_for_each(Lowering& lowering, const Shape& shape, int lanes,
                          const std::function<void(const Exprs&)>& visit) {
  Code& code = lowering.code;
  const Gpu& gpu = *lowering.target.gpu;
  const Expr count = element_count(shape) / lanes;
  const int64_t threads = lowering.choices.number("threads", choose_block_size(gpu, estimate(count)),
                                                  powers_of_two(Gpu::warp, gpu.most_threads));
  const Expr block = code.tasks(ceil_div(count, threads));
  const Expr number = block * threads + code.threads(threads);
  code.branch(number < count,
              [&] { for_each_lane(code, vector_start(code, number, shape, lanes), lanes, visit); });
}

}  // namespace ingot::gpu
