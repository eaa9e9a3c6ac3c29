#include "compiler/ir/nest/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "compiler/support/text.hpp"

namespace ingot::nest {
namespace {

/// Inlining a chain of stencils multiplies their sizes, so it has to stop somewhere.
bool is_cheap(Expr element) {
  constexpr int most_reads = 16;
  constexpr int deepest = 64;
  int reads = 0;
  for_each(Op::element, element, [&](Expr) { ++reads; });
  return !element->contains(Op::reduce) && reads <= most_reads && element->depth <= deepest &&
         operation_count(element) <= deepest * 2;
}

/// Gives loops to the reduction, if there is just one that is always evaluated.
void set_element(Func& func, Expr element) {
  func.element = func.finish = element;
  Exprs outermost;
  Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (part.is(Op::reduce)) outermost.push_back(part);
    return part.is(Op::reduce) || part.is(Op::when) ? std::optional(part) : std::nullopt;
  })(func.finish);
  if (outermost.size() != 1) return;

  const Expr whole = outermost[0];
  const auto can_be_loop = [&](Expr part) {
    if (!part.is(Op::reduce) || part->combiner() != whole->combiner()) return false;
    const Expr extent = part[0][0];
    return !extent->contains(Op::element) && !extent->contains(Op::reduce) && !extent->contains(Op::check);
  };
  if (!can_be_loop(whole)) return;
  for (func.term = whole; can_be_loop(func.term); func.term = func.term[1])
    func.reduced.push_back(func.term[0]);
  func.combiner = whole->combiner();
  func.total = variable("total", whole.dtype());
  func.finish = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (part == whole) return func.total;
    return part.is(Op::reduce) ? std::optional(part) : std::nullopt;
  })(func.finish);
}

}  // namespace

LoopNest Func::nest_over(const Region& region, std::shared_ptr<NameSupply> names, const Shape& least) const {
  LoopNest nest{name, std::move(names)};
  for (const Expr own : counters()) {
    const size_t axis = nest.point.size();
    const bool is_reduction = axis >= axes.size();
    const Expr size = substituting(part_of(counters(), 0, axis), nest.point)(own[0]);
    const Expr extent = is_reduction ? size : region.extents[axis];
    nest.add({own->name, origin}, least.empty() ? extent : max(extent, least[axis]), is_reduction);
    if (!is_reduction) nest.point[axis] = nest.point[axis] + region.begin[axis];
    nest.guards.push_back({nest.point[axis] >= 0, is_reduction});
    nest.guards.push_back({nest.point[axis] < size, is_reduction});
  }
  if (schedule) schedule(nest);
  nest.finish();
  return nest;
}

Pipeline::Pipeline(std::vector<Func> funcs, const std::set<FuncId>& kept) : funcs_(std::move(funcs)) {
  inline_all_but(kept);
  std::set<FuncId> read;
  for (FuncId id = funcs_.size(); id-- > 0 && funcs_[id].element.defined();) {
    if (!funcs_[id].is_output && !read.contains(id)) continue;
    order_.insert(order_.begin(), id);
    read.merge(funcs_in(funcs_[id].parts()));
  }
  for (const FuncId id : kept) {
    if (funcs_[id].schedule) nests_[id] = funcs_[id].nest_over(whole(funcs_[id].shape), names());
  }
}

void Pipeline::inline_all_but(const std::set<FuncId>& kept) {
  std::set<FuncId> inlined;
  Rewriter expand = replacing(Op::element, [&](Expr read) {
    if (!inlined.contains(read->payload.integer)) return read;
    const Func& source = funcs_[read->payload.integer];
    return substituting(source.axes, read->operands)(source.element);
  });
  for (FuncId id = 0; id < funcs_.size(); ++id) {
    Func& func = funcs_[id];
    if (!func.element.defined()) continue;
    set_element(func, expand(func.element));
    if (!func.is_output && !kept.contains(id) && is_cheap(func.element)) inlined.insert(id);
  }
}

void Pipeline::compute_at(FuncId id, const Placement& loop) {
  if (funcs_[id].placement)
    throw ScheduleError(loop.origin, "this tensor is computed at another loop already");
  funcs_[id].placement = loop;
  for (const Loop& own : nests_[id].loops) {
    if (!own.is_bound()) continue;
    throw ScheduleError(own.origin,
                        "this tensor is computed inside another's loop, whose tasks and threads it must use");
  }
}

void Pipeline::stage_at(FuncId id, const Placement& loop) {
  const auto copy_id = static_cast<int64_t>(funcs_.size());
  Func copy{{funcs_[id].name + ".staged", funcs_[id].origin}, funcs_[id].dtype, funcs_[id].shape};
  for (const Expr size : copy.shape) copy.axes.push_back(counter(std::to_string(copy.axes.size()), size));
  set_element(copy, element(static_cast<int64_t>(id), copy.dtype, copy.axes));
  funcs_.push_back(std::move(copy));
  compute_at(copy_id, loop);

  Rewriter redirect = replacing(Op::element, [&](Expr read) {
    return std::cmp_equal(read->payload.integer, id) ? element(copy_id, read.dtype(), read->operands) : read;
  });
  for (const FuncId reader : order_) {
    Func& func = funcs_[reader];
    if (func.term.defined() && is_inside(reader, loop)) func.term = redirect(func.term);
    if (finishes_inside(reader, loop)) func.finish = redirect(func.finish);
  }
  const auto after = std::ranges::find(order_, id);
  order_.insert(after == order_.end() ? order_.begin() : after + 1, copy_id);
}

void Pipeline::finish() {
  for (FuncId id = 0; id < funcs_.size(); ++id) {
    if (funcs_[id].placement) check_readers(id);
  }
  attach_consumers();
}

bool Pipeline::is_inside(FuncId id, const Placement& loop) const {
  for (const Func* func = &funcs_[id]; func->placement; func = &funcs_[func->placement->parent]) {
    if (func->placement->parent == loop.parent) return func->placement->depth >= loop.depth;
  }
  return id == loop.parent;
}

/// What a func does with its total comes after the reduction's loops.
bool Pipeline::finishes_inside(FuncId id, const Placement& loop) const {
  return id == loop.parent ? loop.depth <= nests_.at(id).depth_of_reduction() : is_inside(id, loop);
}

/// An output's needs are met in any case: it becomes a consumer, or what it reads is stored or computed
/// again.
void Pipeline::check_readers(FuncId id) const {
  const Placement& loop = *funcs_[id].placement;
  const FuncId root = root_of(id);
  const auto is_read_by_kernel = [&](FuncId source) {
    return std::ranges::any_of(order_, [&](FuncId other) {
      return root_of(other) == root && funcs_in(funcs_[other].parts()).contains(source);
    });
  };
  bool is_read = false;
  for (const FuncId reader : order_) {
    const Func& func = funcs_[reader];
    if (!funcs_in(func.parts()).contains(id)) continue;
    const std::string fault = in_quotes(func.name) + " also reads " + in_quotes(funcs_[id].name);
    if (is_inside(reader, loop)) {
      is_read = true;
      if (finishes_inside(reader, loop) || !funcs_in({func.finish}).contains(id)) continue;
      throw ScheduleError(loop.origin, fault + " outside its reduction, and so outside this loop");
    }
    const bool is_elsewhere = root_of(reader) != root && !is_read_by_kernel(reader);
    if (!is_elsewhere || !(func.is_output || funcs_[id].is_output))
      throw ScheduleError(loop.origin, fault + ", and is not computed inside this loop");
  }
  if (!is_read) throw ScheduleError(loop.origin, "nothing inside this loop reads the tensor");
}

FuncId Pipeline::root_of(FuncId id) const {
  while (funcs_[id].placement) id = funcs_[id].placement->parent;
  return id;
}

std::shared_ptr<NameSupply> Pipeline::names() const {
  auto names = std::make_shared<NameSupply>();
  for (const Func& func : funcs_) {
    names->avoid(func.name);
    Exprs used = concatenated(func.shape, func.axes);
    if (func.element.defined()) used.push_back(func.element);
    for (const Expr expr : used) {
      for (const Op op : {Op::size, Op::counter})
        for_each(op, expr, [&](Expr named) { names->avoid(named->name); });
    }
  }
  return names;
}

std::vector<Exprs> reads_of(FuncId id, const Exprs& exprs) {
  std::vector<Exprs> reads;
  for (const Expr expr : exprs) {
    for_each(Op::element, expr, [&](Expr read) {
      if (std::cmp_equal(read->payload.integer, id)) reads.push_back(read->operands);
    });
  }
  return reads;
}

std::set<FuncId> funcs_in(const Exprs& exprs) {
  std::set<FuncId> ids;
  for (const Expr expr : exprs)
    for_each(Op::element, expr, [&](Expr read) { ids.insert(read->payload.integer); });
  return ids;
}

}  // namespace ingot::nest
