#include <algorithm>
#include <map>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// What the * in `pattern` stands for, if `name` matches.
std::optional<std::string_view> match(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return name == pattern ? std::optional(std::string_view()) : std::nullopt;
  const bool matches = name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
                       name.ends_with(pattern.substr(star + 1));
  return matches ? std::optional(name.substr(star, name.size() + 1 - pattern.size())) : std::nullopt;
}

std::string listing(const std::vector<Port>& ports) {
  constexpr size_t most_names = 8;
  const std::span shown(ports.data(), std::min(ports.size(), most_names));
  return join(shown, ", ", [](const Port& port) { return in_quotes(port.name); }) +
         (ports.size() > most_names ? ", ..." : "");
}

void add_matches(Graph& graph, std::string_view pattern) {
  const size_t equals = pattern.find('=');
  if (equals == std::string_view::npos) {
    throw Error(fmt::format("--cache {} is not INPUT=OUTPUT", in_quotes(pattern)),
                "write it like --cache 'past_key_values.*=present.*'");
  }
  const std::string_view inputs = pattern.substr(0, equals);
  const size_t earlier = graph.caches.size();
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const auto text = match(inputs, graph.inputs[input].name);
    if (!text) continue;
    if (const std::string& past = graph.inputs[input].name;
        std::ranges::count(graph.inputs, past, &Port::name) > 1)
      refuse("--cache names {}, which is not a plain tensor", in_quotes(past));
    std::string name(pattern.substr(equals + 1));
    if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, *text);
    const size_t output = std::ranges::find(graph.outputs, name, &Port::name) - graph.outputs.begin();
    if (output == graph.outputs.size()) {
      throw Error(fmt::format("--cache names {}, but the model has no such output", in_quotes(name)),
                  "it has " + listing(graph.outputs));
    }
    for (const Cache& other : graph.caches) {
      if (other.input != input && other.output != output) continue;
      refuse("--cache binds {} twice", in_quotes(other.input == input ? graph.inputs[input].name : name));
    }
    graph.caches.push_back({input, output});
  }
  if (graph.caches.size() == earlier) {
    throw Error(fmt::format("--cache names {}, but the model has no such input", in_quotes(inputs)),
                "it has " + listing(graph.inputs));
  }
}

/// The node that gives `value`, if any.
const Node* node_of(const Graph& graph, ValueId value) {
  const auto node = std::ranges::find(graph.nodes, std::vector{value}, &Node::outputs);
  return node != graph.nodes.end() ? &*node : nullptr;
}

void require_continuation(const Graph& graph, const Port& past, const Node* node, int uses_of_past) {
  const auto* concat = node != nullptr && node->inputs.size() == 2 ? node->as<primitive::Concat>() : nullptr;
  const bool adds = concat != nullptr || (node != nullptr && node->is<primitive::Update>());
  if (concat != nullptr && node->inputs[0] == past.value &&
      graph.shape(past.value)[concat->axis].is(Op::constant)) {
    throw Error("the input's length is fixed, so it cannot grow", "leave that dimension free");
  }
  if (!adds || node->inputs[0] != past.value) {
    throw Error("the output is not the input with new entries added",
                "a cache must be extended by one Concat, Attention, GroupQueryAttention or TensorScatter");
  }
  if (past.is_string()) refuse("a cache cannot hold strings");
  if (uses_of_past != 1) refuse("the input is read elsewhere too, and not only extended");
}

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

/// A cache that keeps only its latest entries has them added first, and is then written over itself from a
/// start that is not positive.
bool is_eviction(const Node& node) {
  const auto* update = node.as<primitive::Update>();
  return update != nullptr && update->cleared_to != 0 && node.inputs[0] == node.inputs[1];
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

/// The routine that takes the place of `node`, and of any `eviction` after it. It gives the cache's memory,
/// and with an eviction also what `node` gave.
Values add_writer(Builder& builder, Cache& cache, const Node& node, const Node* eviction, bool is_for_gpu) {
  const Insertion insertion = insertion_of(builder, node);
  const TensorType added = builder.graph()[node.output()].type;
  TensorType type = eviction != nullptr ? builder.graph()[eviction->output()].type : added;
  cache.axis = insertion.where.axis;
  cache.length = type.shape[cache.axis];
  cache.spare = builder.fresh_size();

  // Not `routine`, which might name the size in a step that runs before `spare` is set.
  type.shape[cache.axis] = cache.length + cache.spare;
  Code code;
  const auto result = [&](std::string_view name, const TensorType& of) {
    return Result{code.buffer(name, of.dtype, element_count(of.shape), Scope::output), of.shape};
  };
  const Result memory = result("cache", type);
  if (eviction == nullptr) {
    write_entries(code, memory, insertion, cache.length, is_for_gpu);
    return builder.add_routine(code.finish("routine"), {type});
  }
  const Value shifts(builder, eviction->inputs[2]);
  write_and_evict(code, memory, result("visible", added), insertion, shifts, cache.length, is_for_gpu);
  return builder.add_routine(code.finish("routine"), {type, added});
}

}  // namespace

Changes bind_caches(Graph& graph, const PassContext& context) {
  if (context.caches.empty()) return {};
  for (const std::string& pattern : context.caches) add_matches(graph, pattern);
  Changes changes = remove_dead_nodes(graph);
  const std::vector<int> uses = count_uses(graph);
  std::map<ValueId, Cache*> caches;   // by the value that has the new entries added
  std::map<ValueId, Node> evictions;  // by the same
  for (Cache& cache : graph.caches) {
    const Port& past = graph.inputs[cache.input];
    const Port& present = graph.outputs[cache.output];
    const Node* node = node_of(graph, present.value);
    if (node != nullptr && is_eviction(*node)) {
      evictions.emplace(node->inputs[0], *node);
      cache.evicts = true;
      node = node_of(graph, node->inputs[0]);
    }
    try {
      require_continuation(graph, past, node, uses[past.value]);
    } catch (const Error& error) {
      throw error.within(
          fmt::format("cannot bind output {} to input {}", in_quotes(present.name), in_quotes(past.name)));
    }
    caches.emplace(node->output(), &cache);
  }

  std::map<size_t, ValueId> memories;  // by the output's position
  std::map<ValueId, Value> presents;   // what takes the place of each eviction
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (node.outputs.empty()) return std::nullopt;
    if (presents.contains(node.output())) return presents.at(node.output());
    if (!caches.contains(node.output())) return std::nullopt;
    Cache& cache = *caches.at(node.output());
    const Node* eviction = evictions.contains(node.output()) ? &evictions.at(node.output()) : nullptr;
    const Values results = add_writer(builder, cache, node, eviction, context.target.gpu.has_value());
    memories[cache.output] = results[0].id();
    const Value present = slice(results[0], cache.axis, 0, cache.length);
    if (eviction == nullptr) return present;
    presents[eviction->output()] = present;
    return results[1];
  });
  for (const auto& [output, memory] : memories) graph.outputs[output].value = memory;
  return changes;
}

}  // namespace ingot
