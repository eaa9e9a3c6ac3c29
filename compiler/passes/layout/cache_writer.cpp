#include "compiler/passes/layout/cache_writer.hpp"

#include <functional>

#include "compiler/ops/core/formula.hpp"

namespace ingot {
namespace {

/// Where the new entries go.
struct Insertion {
  Value entries;
  primitive::Update where;
  std::function<Expr(Expr sample)> start;
};

Insertion insertion_of(Builder& builder, const Node& node) {
  const Value entries(builder, node.inputs[1]);
  if (const auto* concat = node.as<primitive::Concat>()) {
    return {entries, {concat->axis}, [end = Value(builder, node.inputs[0]).dim(concat->axis)](Expr) {
              return end;
            }};
  }
  return {entries, *node.as<primitive::Update>(), [starts = Value(builder, node.inputs[2])](Expr sample) {
            return cast(DType::index, starts(sample));
          }};
}

/// On a GPU a task is a thread, and takes one element of each entry. On a CPU it takes whole entries, enough
/// of them that a step of decoding stays on one thread.
void write_entries(Code& code, const Result& memory, const Insertion& insertion, Expr length,
                   bool is_for_gpu) {
  constexpr int64_t entries_per_task = 32;
  constexpr int lanes = 8;
  const int64_t axis = insertion.where.axis;
  const Expr count = insertion.entries.dim(axis);
  const int64_t chunk = is_for_gpu ? 1 : entries_per_task;
  const Expr chunks = max(ceil_div(count, chunk), 1);
  Shape across = insertion.entries.shape();
  across[axis] = 1;

  const Shape grid = concatenated({chunks}, is_for_gpu ? across : Shape());
  const Exprs task = unflatten(code.tasks(element_count(grid)), grid);
  const auto for_each_element = [&](Exprs indices, const std::function<void(Exprs)>& visit) {
    if (is_for_gpu) return visit(part_of(task, 1));
    const size_t last = across.size() - 1;
    code.loops("i", part_of(across, indices.size(), last), [&](const Exprs& outer) {
      code.vector_loop("i", across[last], lanes,
                       [&](Expr inner) { visit(concatenated(concatenated(indices, outer), {inner})); });
    });
  };
  const auto with = [&](Exprs indices, Expr position) {
    indices[axis] = position;
    return indices;
  };
  const auto write_sample = [&](const Exprs& sample, Expr start) {
    const Expr first = task[0] * chunk;
    code.loop("entry", min(count - first, chunk), [&](Expr entry) {
      const Expr position = insertion.where.wraps ? (start + first + entry) % length : start + first + entry;
      for_each_element(sample, [&](const Exprs& i) {
        code.store(memory(with(i, position)), insertion.entries(with(i, first + entry)));
      });
    });
    code.branch(insertion.where.cleared_to != 0 && eq(task[0], 0), [&] {
      code.loop("gap", insertion.where.cleared_to - start - count, [&](Expr gap) {
        for_each_element(sample,
                         [&](const Exprs& i) { code.store(memory(with(i, start + count + gap)), 0); });
      });
    });
  };
  if (is_for_gpu) return write_sample({}, insertion.start(task[1]));
  if (across.size() == 1) return write_sample({}, insertion.start(0));
  code.loop("sample", across[0], [&](Expr sample) { write_sample({sample}, insertion.start(sample)); });
}

/// Copies the cache and its new entries to `visible`, and from there back those that are new or have moved.
/// A task takes whole rows on a CPU, and one element of each on a GPU.
void write_and_evict(Code& code, const Result& memory, const Result& visible, const Insertion& insertion,
                     Value shifts, Expr length, bool is_for_gpu) {
  constexpr int lanes = 8;
  const int64_t axis = insertion.where.axis;
  const Shape row = part_of(visible.shape, axis + 1);
  const Shape grid = concatenated(part_of(visible.shape, 0, axis), {is_for_gpu ? element_count(row) : 1});
  const Exprs task = unflatten(code.tasks(element_count(grid)), grid);
  const auto at = [&](Expr position, Expr element) {
    return concatenated(concatenated(part_of(task, 0, axis), {position}), unflatten(element, row));
  };
  const auto for_rows = [&](Expr begin, Expr end, const std::function<void(Expr, Expr)>& visit) {
    code.loop("row", end - begin, [&](Expr offset) {
      if (is_for_gpu) return visit(begin + offset, task.back());
      code.vector_loop("i", element_count(row), lanes, [&](Expr element) { visit(begin + offset, element); });
    });
  };
  const Expr rows = visible.shape[axis];
  const Expr start = code.let("start", clamp(insertion.start(task[0]), 0, min(length, rows)));
  const Expr end = code.let("end", min(start + insertion.entries.dim(axis), rows));
  const Expr evicted = code.let("evicted", clamp(-cast(DType::index, shifts(task[0])), 0, end));
  for_rows(0, start, [&](Expr r, Expr i) { code.store(visible(at(r, i)), memory(at(r, i))); });
  for_rows(start, end,
           [&](Expr r, Expr i) { code.store(visible(at(r, i)), insertion.entries(at(r - start, i))); });
  for_rows(end, rows, [&](Expr r, Expr i) { code.store(visible(at(r, i)), 0); });
  for_rows(select(evicted > 0, 0, start), min(end - evicted, length),
           [&](Expr r, Expr i) { code.store(memory(at(r, i)), visible(at(r + evicted, i))); });
}

}  // namespace

Values add_cache_writer(Builder& builder, Cache& cache, const Node& node, const Node* eviction,
                        bool is_for_gpu) {
  const Insertion insertion = insertion_of(builder, node);
  const TensorType added = builder.graph()[node.output()].type;
  TensorType type = eviction != nullptr ? builder.graph()[eviction->output()].type : added;
  cache.axis = insertion.where.axis;
  const Expr length = type.shape[cache.axis];
  if (!cache.spare.defined()) cache.spare = builder.fresh_size();

  // Not `routine`, which might name the size in a step that runs before `spare` is set.
  type.shape[cache.axis] = length + cache.spare;
  Code code;
  const auto result = [&](std::string_view name, const TensorType& of) {
    return Result{code.buffer(name, of.dtype, element_count(of.shape), Scope::output), of.shape};
  };
  const Result memory = result("cache", type);
  if (eviction == nullptr) {
    write_entries(code, memory, insertion, length, is_for_gpu);
    return builder.add_routine(code.finish("routine"), {type});
  }
  const Value shifts(builder, eviction->inputs[2]);
  write_and_evict(code, memory, result("visible", added), insertion, shifts, length, is_for_gpu);
  return builder.add_routine(code.finish("routine"), {type, added});
}

}  // namespace ingot
