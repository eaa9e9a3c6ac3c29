#include "compiler/plan/entry_plan.hpp"

#include <algorithm>
#include <map>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/plan/step_builder.hpp"
#include "compiler/safety/guard.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using runtime::BufferIndex;
using runtime::BufferKind;
using runtime::Size;

PackedWeights as_weights(std::string key, const Tensor& tensor) {
  return {std::move(key), std::ssize(tensor.bytes()),
          [&tensor](const ByteSink& sink) { sink(tensor.bytes()); }};
}

DLDataType dl_type_of(DType dtype) { return runtime::parse_element_type(name_of(dtype)).value(); }

runtime::External::Attribute attribute_of(const std::string& name, const ExternalFunction::Attribute& value) {
  runtime::External::Attribute attribute{name, static_cast<IngotAttributeKind>(value.index())};
  if (const auto* one = std::get_if<int64_t>(&value)) attribute.ints = {*one};
  if (const auto* one = std::get_if<float>(&value)) attribute.floats = {*one};
  if (const auto* text = std::get_if<std::string>(&value)) attribute.text = *text;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) attribute.ints = *list;
  if (const auto* list = std::get_if<std::vector<float>>(&value)) attribute.floats = *list;
  return attribute;
}

class Planner {
 public:
  Planner(const Graph& graph, const Program& program, const MemoryPlan& memory, const WeightOffsets& weights,
          std::span<const std::string> functions)
      : graph_(graph), program_(program), memory_(memory), weights_(weights), functions_(functions) {}

  runtime::EntryPlan run() && {
    for (const Port& port : graph_.inputs) add_port(port, BufferKind::input, plan_.inputs);
    for (const Port& port : graph_.outputs) add_port(port, BufferKind::output, plan_.outputs);
    for (size_t i = 0; i < plan_.inputs.size(); ++i) plan_.inputs[i].shape = shape_of(graph_.inputs[i].value);

    for (const Step& step : program_.steps) {
      if (const Node* node = node_of(step)) {
        std::visit([&](const auto& kind) { add_step(kind, *node); }, node->primitive);
        continue;
      }
      for (const Touch touch : touches_of(step)) {
        if (const Cache* cache = cache_in(graph_, touch.value)) {
          if (allocated_.insert(touch.value).second) extend(*cache);
        } else if (touch.writes && allocated_.insert(touch.value).second) {
          allocate(touch.value, graph_[touch.value].type.bytes(), false);
        }
      }
      if (const auto* transfer = std::get_if<Transfer>(&step)) {
        add_copy(transfer->from, transfer->to, 0);
      } else {
        add_call(std::get<Launch>(step));
      }
    }

    for (const Port& port : graph_.outputs) {
      if (allocated_.insert(port.value).second && cache_in(graph_, port.value) == nullptr)
        allocate(port.value, graph_[port.value].type.bytes(), false);  // it is empty
      output_of(port.value)->data_dependent = is_data_dependent(port.value);
    }
    for (const Cache& cache : graph_.caches) {
      plan_.inputs[cache.input].cache = plan_.outputs[cache.output].cache = plan_.caches.size();
      plan_.caches.push_back({static_cast<uint32_t>(cache.input), static_cast<uint32_t>(cache.output),
                              static_cast<size_t>(cache.axis), steps_.size(cache.spare), cache.evicts});
    }
    if (graph_.strings) plan_.strings = buffer_of(string_table_of(graph_), false);
    plan_.arena_bytes = memory_.arena_bytes;
    plan_.gpu_arena_bytes = memory_.gpu_arena_bytes;
    plan_.block_count = memory_.block_count;
    plan_.guard_bytes = program_.guard_bytes;
    return std::move(plan_);
  }

 private:
  std::vector<Size> shape_of(ValueId value) { return steps_.sizes(shape_for_caller(graph_, value)); }

  /// Undefined unless it varies.
  Expr rank_of(const runtime::Port& output) {
    return graph_.outputs[plan_.buffers[output.buffer].place].rank;
  }

  bool is_data_dependent(ValueId value) {
    Exprs sizes = shape_for_caller(graph_, value);
    if (const Expr rank = rank_of(*output_of(value)); rank.defined()) sizes.push_back(rank);
    return !std::ranges::all_of(sizes, [&](Expr size) { return steps_.follows_from_inputs(size); });
  }

  void add_port(const Port& port, BufferKind kind, std::vector<runtime::Port>& ports) {
    const BufferIndex buffer = add_buffer(port.value, kind, ports.size());
    plan_.buffers[buffer].name = port.name;
    const DType dtype = port.coding.value_or(graph_[port.value].type.dtype);
    ports.push_back({.name = port.name, .dtype = dl_type_of(dtype), .buffer = buffer});
  }

  /// Null unless the value is one.
  runtime::Port* output_of(ValueId value) {
    const auto found = value_buffers_.find(value);
    if (found == value_buffers_.end()) return nullptr;
    const runtime::BufferPlan& buffer = plan_.buffers[found->second];
    return buffer.kind == BufferKind::output ? &plan_.outputs[buffer.place] : nullptr;
  }

  BufferIndex add_buffer(ValueId value, BufferKind kind, size_t place) {
    const ValueInfo& info = graph_[value];
    runtime::BufferPlan buffer{kind, place, 0, program_.is_on_gpu(value),
                               info.name.empty() ? fmt::format("%{}", value) : info.name};
    if (buffer.is_fixed()) buffer.bytes = *info.type.bytes().as_integer();
    plan_.buffers.push_back(std::move(buffer));
    return value_buffers_[value] = plan_.buffers.size() - 1;
  }

  BufferIndex buffer_of(const PackedWeights& packed, bool is_on_gpu) {
    const auto [entry, is_new] = weight_buffers_.try_emplace({packed.key, is_on_gpu}, plan_.buffers.size());
    if (is_new) {
      plan_.buffers.push_back({BufferKind::weight, static_cast<size_t>(weights_.at(packed.key)),
                               static_cast<size_t>(packed.bytes), is_on_gpu, packed.key});
    }
    return entry->second;
  }

  BufferIndex buffer_of(ValueId value) { return buffer_of(value, program_.has_gpu); }

  /// A constant has a buffer on each device that reads it.
  BufferIndex buffer_of(ValueId value, bool is_read_on_gpu) {
    if (const auto found = value_buffers_.find(value); found != value_buffers_.end()) return found->second;
    if (graph_[value].constant) return buffer_of(as_weights(graph_, value), is_read_on_gpu);
    return memory_.blocks.contains(value) ? add_buffer(value, BufferKind::dynamic, memory_.blocks.at(value))
                                          : add_buffer(value, BufferKind::arena, memory_.offsets.at(value));
  }

  void allocate(ValueId value, Expr bytes, bool keeps_content) {
    runtime::Port* output = output_of(value);
    if (output != nullptr) output->shape = shape_of(value);
    if (output != nullptr && rank_of(*output).defined()) output->rank = steps_.size(rank_of(*output));
    if (output != nullptr ? !is_data_dependent(value) : !memory_.blocks.contains(value)) return;
    if (output == nullptr) bytes = at_its_most(bytes);
    const Size count = steps_.size(bytes);
    if (output == nullptr && has_room_already(memory_.blocks.at(value), bytes)) return;
    steps_.add(runtime::AllocStep{buffer_of(value), count, keeps_content});
  }

  /// With fixed shapes, memory that data decides on is as large as it can get, so only a first run allocates.
  [[nodiscard]] Expr at_its_most(Expr bytes) const {
    constexpr int64_t most_bytes = 64 << 20;
    return has_fixed_inputs_ && bytes->bounds.high <= most_bytes ? Expr(bytes->bounds.high) : bytes;
  }

  /// A block only grows, and the layers of a model ask it for the same few sizes again and again.
  bool has_room_already(int64_t block, Expr bytes) {
    std::unordered_set<Expr>& asked = block_sizes_[block];
    if (asked.contains(bytes)) return true;
    if (!steps_.is_nested() && steps_.follows_from_inputs(bytes)) asked.insert(bytes);
    return false;
  }

  void extend(const Cache& cache) {
    plan_.outputs[cache.output].shape = shape_of(graph_.outputs[cache.output].value);
    steps_.add(runtime::ExtendStep{static_cast<uint32_t>(&cache - graph_.caches.data())});
  }

  void replace_cache(ValueId memory, ValueId entries) {
    output_of(memory)->shape = shape_of(memory);
    steps_.add(runtime::AllocStep{buffer_of(memory), steps_.size(graph_[entries].type.bytes()), false});
    add_copy(entries, memory, 0);
  }

  void add_call(const Launch& launch) {
    const Call& call = launch.call;
    const bool is_on_gpu = call.kernel.is_on_gpu();
    std::vector<BufferIndex> buffers;
    int64_t packed_bytes = -call.spare_bytes;
    for (const Argument& argument : call.arguments) {
      buffers.push_back(
          std::visit([&](const auto& source) { return buffer_of(source, is_on_gpu); }, argument));
      if (const auto* packed = std::get_if<PackedWeights>(&argument)) packed_bytes += packed->bytes;
    }
    std::vector<BufferIndex> writes;
    for (const auto [value, is_written] : touches_of(launch)) {
      if (is_written) writes.push_back(buffer_of(value, is_on_gpu));
    }
    plan_.calls.push_back({.kernel = static_cast<uint32_t>(launch.kernel),
                           .buffers = std::move(buffers),
                           .sizes = steps_.sizes(call.sizes),
                           .tasks = steps_.size(call.tasks),
                           .scratch_bytes = steps_.size(at_its_most(call.scratch_bytes)),
                           .flops = steps_.size(call.flops),
                           .bytes = steps_.size(call.bytes),
                           .needed_share = call.needed_share,
                           .packed_bytes = static_cast<size_t>(packed_bytes),
                           .nodes = call.nodes,
                           .errors = call.errors,
                           .guards = static_cast<size_t>(guard_count(call.kernel)),
                           .on_gpu = is_on_gpu,
                           .threads = static_cast<size_t>(call.kernel.thread_count()),
                           .shared_bytes = static_cast<size_t>(shared_bytes(call.kernel)),
                           .starts_early = starts_early(program_.kernels[launch.kernel]),
                           .writes = std::move(writes)});
    steps_.add(runtime::CallStep{static_cast<uint32_t>(plan_.calls.size() - 1)});
  }

  void add_copy(ValueId from, ValueId to, Expr offset) {
    const Expr bytes = graph_[from].type.bytes();
    if (bytes == 0) return;
    steps_.add(runtime::CopyStep{buffer_of(from), buffer_of(to), steps_.size(bytes), steps_.size(offset)});
  }

  void add_step(const primitive::Require& require, const Node& node) {
    const bool is_early =
        !steps_.is_nested() &&
        std::ranges::all_of(concatenated(require.values, {require.condition}),
                            [&](Expr formula) { return steps_.follows_from_inputs(formula); });
    const std::string message = node_text(graph_, node) + ": " + require.message;
    steps_.add(runtime::CheckStep{steps_.size(require.condition), message, steps_.sizes(require.values)},
               is_early);
  }

  void add_step(const primitive::ReadSize& read, const Node& node) {
    const Size size = steps_.size(read.size);
    steps_.add(runtime::ReadStep{size, buffer_of(node.inputs[0]), static_cast<size_t>(read.position)});
    // The simplifier has relied on these bounds.
    steps_.add(
        runtime::SizeStep{size, runtime::SizeFunction::min, {size, steps_.size(read.size->bounds.high)}});
    steps_.add(
        runtime::SizeStep{size, runtime::SizeFunction::max, {size, steps_.size(read.size->bounds.low)}});
    steps_.forget_run_time_values();
  }

  void add_step(const primitive::Draw& draw, const Node&) {
    steps_.add(runtime::DrawStep{steps_.size(draw.size), draw.seed});
    steps_.forget_run_time_values();
  }

  void add_step(const primitive::External& step, const Node& node) {
    using runtime::External;
    const ExternalFunction& function = *step.function;
    for (const ValueId output : node.outputs) {
      allocated_.insert(output);
      if (function.runs_once) {
        add_buffer(output, BufferKind::kept, 0);
      } else {
        allocate(output, graph_[output].type.bytes(), false);
      }
    }
    const auto position = [&](const std::string& name) -> std::optional<uint32_t> {
      if (name.empty()) return std::nullopt;
      return std::ranges::lower_bound(functions_, name) - functions_.begin();
    };
    External external{.node = graph_.origins[node.origin],
                      .function = position(function.name).value(),
                      .create = position(function.create),
                      .destroy = position(function.destroy),
                      .owner = function.belongs_to_model ? External::Owner::model : External::Owner::context,
                      .runs_once = function.runs_once,
                      .on_gpu = function.takes_gpu_tensors,
                      .input_count = node.inputs.size()};
    for (const ValueId value : external_tensors(node)) {
      const bool is_handle = function.is_handle[external.tensors.size()];
      external.tensors.push_back(
          {buffer_of(value, external.on_gpu),
           is_handle ? runtime::handle_type.type : dl_type_of(graph_[value].type.dtype), shape_of(value)});
    }
    for (const auto& [name, value] : function.attributes)
      external.attributes.push_back(attribute_of(name, value));
    if (!function.runs_once) steps_.add(runtime::ExternalStep{static_cast<uint32_t>(plan_.externals.size())});
    plan_.externals.push_back(std::move(external));
  }

  void add_step(const primitive::Assign& assign, const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      allocated_.erase(node.outputs[i]);  // for the next kernel that writes it in place
      if (node.inputs[i] == node.outputs[i] || cache_in(graph_, node.outputs[i]) != nullptr) continue;
      allocate(node.outputs[i], graph_[node.inputs[i]].type.bytes(), false);
      add_copy(node.inputs[i], node.outputs[i], 0);
    }
    steps_.assign(assign);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != node.outputs[i] && cache_in(graph_, node.outputs[i]) != nullptr)
        replace_cache(node.outputs[i], node.inputs[i]);
    }
  }

  void add_step(const primitive::Append& append, const Node& node) {
    const TensorType& type = graph_[node.inputs[0]].type;
    const Expr offset = append.offset * size_of(type.dtype);
    const Expr whole = graph_[node.output()].type.bytes();  // which a trip count tells from the start
    allocate(node.output(), steps_.follows_from_inputs(whole) ? whole : offset + type.bytes(), true);
    add_copy(node.inputs[0], node.output(), offset);
  }

  void add_step(const primitive::If& branch, const Node&) {
    steps_.enter(steps_.add(runtime::IfStep{steps_.size(branch.condition)}).then_steps);
  }
  void add_step(const primitive::Else&, const Node&) {
    steps_.enter(std::get<runtime::IfStep>(steps_.leave().action).else_steps);
  }
  void add_step(const primitive::Loop& loop, const Node&) {
    steps_.enter(steps_.add(runtime::LoopStep{steps_.size(loop.condition)}).body);
  }
  void add_step(const primitive::End&, const Node&) { steps_.leave(); }

  template <class Kernel>
  void add_step(const Kernel&, const Node&) {
    bug("a node that is no plan step has no kernel");
  }

  const Graph& graph_;
  const Program& program_;
  const MemoryPlan& memory_;
  const WeightOffsets& weights_;
  std::span<const std::string> functions_;
  const bool has_fixed_inputs_ = std::ranges::all_of(
      graph_.inputs, [this](const Port& input) { return graph_[input.value].type.bytes().is(Op::constant); });
  runtime::EntryPlan plan_;
  StepBuilder steps_{graph_, plan_};
  std::unordered_map<ValueId, BufferIndex> value_buffers_;
  std::map<std::pair<std::string, bool>, BufferIndex> weight_buffers_;
  std::unordered_set<ValueId> allocated_;
  std::unordered_map<int64_t, std::unordered_set<Expr>> block_sizes_;
};

}  // namespace

PackedWeights as_weights(const Graph& graph, ValueId constant) {
  return as_weights(fmt::format("%{}", constant), *graph[constant].constant);
}

PackedWeights string_table_of(const Graph& graph) { return as_weights("strings", *graph.strings); }

runtime::EntryPlan plan_entry(const Graph& graph, const Program& program, const MemoryPlan& memory,
                              const WeightOffsets& weights, std::span<const std::string> functions) {
  return Planner(graph, program, memory, weights, functions).run();
}

}  // namespace ingot
