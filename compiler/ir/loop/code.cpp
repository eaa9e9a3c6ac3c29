#include "compiler/ir/loop/code.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A literal takes the type of the place that it goes to.
Expr fitted(Expr value, Expr place) {
  if (value.is(Op::constant)) value = cast(place.dtype(), value);
  invariant(value.dtype() == place.dtype(), "a value must have the type of the place that it goes to");
  return value;
}

/// How many terms `term` stands for, if it is a nest of reductions by `combiner`.
Expr terms_in(Expr term, Op combiner) {
  if (!term.is(Op::reduce) || term->combiner() != combiner) return 1;
  return term[0][0] * terms_in(term[1], combiner);
}

}  // namespace

std::string Code::fresh_name(std::string_view hint) { return fmt::format("{}{}", hint, names_++); }

Buffer Code::buffer(std::string_view hint, DType dtype, Expr extent, Scope scope) {
  return kernel_.buffers.emplace_back(Buffer{fresh_name(hint), dtype, extent, scope});
}

Expr Code::let(std::string_view hint, Expr value) {
  value = without_reductions(value);
  const Expr target = variable(fresh_name(hint), value.dtype(), value->lanes);
  kernel_.body.push_back({Stmt::Kind::let, target, value});
  return target;
}

Expr Code::let_index(std::string_view hint, Expr value, Expr extent) {
  if (value->operands.empty() || value.is(Op::counter)) return value;
  const Expr target = counter(fresh_name(hint), extent);
  kernel_.body.push_back({Stmt::Kind::let, target, value});
  return target;
}

void Code::assign(Expr variable, Expr value) {
  value = fitted(without_reductions(value), variable);
  kernel_.body.push_back({Stmt::Kind::assign, variable, value});
}

void Code::store(Expr place, Expr value) {
  place = without_reductions(place);
  value = fitted(without_reductions(value), place);
  if (place.is(Op::load)) kernel_.body.push_back({Stmt::Kind::store, place, value});
}

void Code::prefetch(Expr place) { kernel_.body.push_back({Stmt::Kind::prefetch, place}); }

void Code::barrier() { kernel_.body.push_back({Stmt::Kind::barrier}); }

void Code::async(const Body& body) {
  Block copies = collect(body);
  kernel_.body.push_back({.kind = Stmt::Kind::async, .body = std::move(copies)});
}

void Code::await(int64_t still_pending) { kernel_.body.push_back({Stmt::Kind::await, {}, still_pending}); }

void Code::follow() { kernel_.body.push_back({Stmt::Kind::follow}); }

void Code::require(Expr condition, std::string message) {
  if (condition != true) let("checked", check(condition, true, std::move(message)));
}

Block Code::collect(const Body& body) {
  Block outer = std::exchange(kernel_.body, {});
  if (body) body();
  return std::exchange(kernel_.body, std::move(outer));
}

Stmt Code::make_loop(std::string_view hint, Expr extent, const LoopBody& body) {
  // The simplifier trusts counter < extent, so the body must not be able to change the extent.
  const bool may_change =
      extent->contains(Op::variable) || extent->contains(Op::load) || extent->contains(Op::element);
  const Expr index =
      counter(fresh_name(hint), may_change ? let("extent", extent) : without_reductions(extent));
  return {.kind = Stmt::Kind::loop, .target = index, .body = collect([&] { body(index); })};
}

void Code::loop(std::string_view hint, Expr extent, const LoopBody& body) {
  if (extent == 1) {
    body(0);
  } else if (extent->bounds.high > 0) {
    Stmt stmt = make_loop(hint, extent, body);
    kernel_.body.push_back(std::move(stmt));
  }
}

void Code::loops(std::string_view hint, const Shape& extents, const std::function<void(const Exprs&)>& body) {
  Exprs indices;
  const Body nest = [&] {
    if (indices.size() == extents.size()) return body(indices);
    loop(hint, extents[indices.size()], [&](Expr index) {
      indices.push_back(index);
      nest();
      indices.pop_back();
    });
  };
  nest();
}

void Code::vector_loop(std::string_view hint, Expr extent, int lanes, const LoopBody& body) {
  if (lanes == 1 || extent->bounds.high <= 0) return loop(hint, extent, body);
  Stmt scalar = make_loop(hint, extent, body);
  const Block block = vectorized(scalar, lanes).value_or(Block{scalar});
  kernel_.body.insert(kernel_.body.end(), block.begin(), block.end());
}

void Code::repeat(Expr condition, const Body& body) {
  invariant(!condition->contains(Op::reduce), "a loop's condition cannot hold a reduction");
  Stmt stmt{.kind = Stmt::Kind::repeat, .value = condition, .body = collect(body)};
  kernel_.body.push_back(std::move(stmt));
}

void Code::branch(Expr condition, const Body& body, const Body& otherwise) {
  if (condition.is(Op::constant)) {
    const Body& taken = condition == true ? body : otherwise;
    if (taken) taken();
    return;
  }
  const bool had_tasks = kernel_.task.defined();
  Stmt stmt{Stmt::Kind::branch, {}, without_reductions(condition), collect(body)};
  const Expr first_task = had_tasks ? Expr() : std::exchange(kernel_.task, {});
  stmt.otherwise = collect(otherwise);
  if (first_task.defined()) {
    invariant(kernel_.task.defined() && is_size_formula(condition),
              "only a branch on sizes may choose between two sets of tasks");
    const Expr second_task = std::exchange(kernel_.task, {});
    const Expr task = tasks(select(condition, first_task[0], second_task[0]));
    for (const auto& [block, own] : {std::pair{&stmt.body, first_task}, {&stmt.otherwise, second_task}}) {
      const Expr renamed = counter(fresh_name("task"), own[0]);
      Rewriter rename = substituting({own}, {renamed});
      *block = rewritten(*block, std::ref(rename));
      block->insert(block->begin(), {Stmt::Kind::let, renamed, task});
    }
  }
  kernel_.body.push_back(std::move(stmt));
}

Expr Code::tasks(Expr count) {
  invariant(!kernel_.task.defined(), "a kernel has one set of tasks");
  kernel_.task = counter("task", count);
  return count == 1 ? 0 : kernel_.task;
}

Expr Code::threads(int64_t count) {
  invariant(!kernel_.is_on_gpu(), "a kernel has one set of threads");
  kernel_.thread = counter("thread", count);
  return count == 1 ? 0 : kernel_.thread;
}

void Code::unless_staged(Expr key, const Body& body) {
  constexpr int header_slots = 8;
  if (stage_keys_ == 0) header_ = buffer("staged", DType::index, header_slots, Scope::header);
  invariant(stage_keys_ < header_slots, "the scratch header is full");
  const Expr last = header_[stage_keys_++];
  branch(ne(last, key + 1), [&] {
    body();
    store(last, key + 1);
  });
}

void Code::mark_written(const std::string& buffer) {
  std::ranges::find(kernel_.buffers, buffer, &Buffer::name)->scope = Scope::output;
}

Kernel Code::finish(std::string name) {
  if (!kernel_.task.defined()) tasks(1);
  kernel_.name = std::move(name);
  return std::move(kernel_);
}

Expr Code::without_reductions(Expr expr) {
  if (!expr->contains(Op::reduce)) return expr;
  return Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (!part->contains(Op::reduce)) return part;
    if (part.is(Op::reduce)) return emit_reduction(part);
    invariant(!part.is(Op::when), "`when` must become masks before its reductions become loops");
    return std::nullopt;
  })(expr);
}

Expr Code::emit_reduction(Expr reduction) {
  const Op combiner = reduction->combiner();
  const bool is_wide = sums_ == Sums::wide && combiner == Op::add && reduction.dtype() == DType::float32;
  const DType dtype = is_wide ? DType::float64 : reduction.dtype();
  const Expr partial = let("total", identity_of(combiner, dtype));
  const bool is_fast = sums_ == Sums::fast;
  const bool is_long = is_fast && is_long_sum(combiner, dtype, terms_in(reduction, combiner));
  const Expr total = is_long ? let("total", identity_of(combiner, dtype)) : Expr();

  // Directly nested reductions of one kind share the accumulator.
  const std::function<void(Expr, bool)> accumulate = [&](Expr term, bool needs_blocks) {
    if (!term.is(Op::reduce) || term->combiner() != combiner) {
      const bool fuses = is_fast && combiner == Op::add && term.is(Op::mul) && is_float(dtype);
      return assign(partial,
                    fuses ? fma(term[0], term[1], partial) : make(combiner, {partial, cast(dtype, term)}));
    }
    const Expr extent = term[0][0];
    const int64_t inner = terms_in(term[1], combiner)->bounds.high;
    const bool takes_blocks = needs_blocks && inner <= terms_per_block;
    const auto step = [&](Expr index) {
      accumulate(substitute(term[1], term[0], index), needs_blocks && !takes_blocks);
    };
    if (takes_blocks) {
      const int64_t size = terms_per_block / std::max<int64_t>(inner, 1);
      return for_each_block(*this, extent, size, [&](Expr first, Expr length) {
        loop("r", length, [&](Expr index) { step(let_index("r", first + index, extent)); });
        carry(*this, partial, total);
      });
    }
    constexpr int64_t longest_unrolled = 3;
    const int64_t count = extent.as_integer().value_or(INT64_MAX);
    if (!is_fast || count > longest_unrolled || term[1]->depth > 24) return loop("r", extent, step);
    for (int64_t index = 0; index < count; ++index) step(index);
  };
  accumulate(reduction, is_long);
  return cast(reduction.dtype(), is_long ? total + partial : partial);
}

}  // namespace ingot
