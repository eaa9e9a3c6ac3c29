#include "compiler/emit/plan_json.hpp"

#include <algorithm>
#include <map>

#include "compiler/emit/external_json.hpp"
#include "compiler/ir/graph/caches.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/loop/barriers.hpp"
#include "compiler/plan/size_steps.hpp"
#include "compiler/safety/guard.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

const char* device_name(bool is_gpu) { return is_gpu ? "gpu" : "cpu"; }

class PlanWriter {
 public:
  PlanWriter(const Graph& graph, const Variant& variant, const Weights& weights, size_t first_kernel)
      : graph_(graph),
        program_(variant.program),
        memory_(variant.memory),
        weights_(weights),
        first_kernel_(first_kernel),
        sizes_(graph) {}

  Json write() {
    Json json{{"inputs", Json::array()}, {"outputs", Json::array()}};
    for (const Port& port : graph_.inputs) add_buffer(port.value, {{"name", port.name}, {"kind", "input"}});
    for (const Port& port : graph_.outputs) {
      add_buffer(port.value, {{"name", port.name}, {"kind", "output"}});
      outputs_.emplace(port.value, Json());
    }
    for (const Port& port : graph_.inputs) json["inputs"].push_back(port_json(port, shape_of(port.value)));

    for (const Step& step : program_.steps) {
      if (const auto* node = std::get_if<const Node*>(&step)) {
        std::visit([&](const auto& kind) { add_step(kind, **node); }, (*node)->primitive);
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
      if (allocated_.insert(port.value).second)
        allocate(port.value, graph_[port.value].type.bytes(), false);  // it is empty
      json["outputs"].push_back(port_json(port, outputs_.at(port.value)));
      json["outputs"].back()["data_dependent"] = is_data_dependent(port.value);
    }
    for (const Cache& cache : graph_.caches) {
      json["caches"].push_back({{"input", cache.input},
                                {"output", cache.output},
                                {"axis", cache.axis},
                                {"spare", sizes_.name_of(cache.spare)}});
      if (cache.evicts) json["caches"].back()["evicts"] = true;
    }
    if (graph_.strings) json["strings"] = buffer_of(string_table_of(graph_), false);
    if (!externals_.empty()) json.update({{"functions", functions_}, {"externals", std::move(externals_)}});
    json["sizes"] = sizes_.names();
    json["buffers"] = std::move(buffers_);
    json["shapes"] = std::move(sizes_.shape_steps());
    json["steps"] = std::move(steps_);
    return json;
  }

 private:
  Json size(Expr formula) { return sizes_.operand(formula, steps_); }
  Json shape_of(ValueId value) { return sizes_.operands(shape_for_caller(graph_, value), steps_); }

  bool is_data_dependent(ValueId value) {
    return !std::ranges::all_of(shape_for_caller(graph_, value),
                                [&](Expr size) { return sizes_.follows_from_inputs(size); });
  }

  Json port_json(const Port& port, Json shape) {
    return {{"name", port.name},
            {"dtype", name_of(port.is_string ? DType::string : graph_[port.value].type.dtype)},
            {"shape", std::move(shape)},
            {"buffer", buffer_of(port.value)}};
  }

  [[nodiscard]] std::string buffer_name(ValueId value) const {
    return graph_[value].name.empty() ? fmt::format("%{}", value) : graph_[value].name;
  }

  size_t add_buffer(ValueId value, Json buffer) {
    buffer["device"] = device_name(program_.is_on_gpu(value));
    value_buffers_[value] = buffers_.size();
    buffers_.push_back(std::move(buffer));
    return buffers_.size() - 1;
  }

  size_t buffer_of(const PackedWeights& packed, bool is_on_gpu) {
    const auto [entry, is_new] = weight_buffers_.try_emplace({packed.key, is_on_gpu}, buffers_.size());
    if (is_new) {
      buffers_.push_back({{"name", packed.key},
                          {"device", device_name(is_on_gpu)},
                          {"kind", "weight"},
                          {"offset", weights_.offset_of(packed.key)},
                          {"bytes", packed.bytes}});
    }
    return entry->second;
  }

  size_t buffer_of(ValueId value) { return buffer_of(value, program_.has_gpu); }

  /// A constant has a buffer on each device that reads it.
  size_t buffer_of(ValueId value, bool is_read_on_gpu) {
    if (const auto found = value_buffers_.find(value); found != value_buffers_.end()) return found->second;
    const ValueInfo& info = graph_[value];
    if (info.constant) return buffer_of(as_weights(graph_, value), is_read_on_gpu);
    const std::string name = buffer_name(value);
    if (memory_.blocks.contains(value)) {
      return add_buffer(value, {{"name", name}, {"kind", "dynamic"}, {"block", memory_.blocks.at(value)}});
    }
    return add_buffer(value, {{"name", name},
                              {"kind", "arena"},
                              {"offset", memory_.offsets.at(value)},
                              {"bytes", *info.type.bytes().as_integer()}});
  }

  void allocate(ValueId value, Expr bytes, bool keeps_content) {
    const auto output = outputs_.find(value);
    if (output != outputs_.end()) output->second = shape_of(value);
    if (output != outputs_.end() ? !is_data_dependent(value) : !memory_.blocks.contains(value)) return;
    Json count = size(bytes);
    if (output == outputs_.end() && has_room_already(memory_.blocks.at(value), bytes)) return;
    steps_.push_back({{"op", "alloc"},
                      {"buffer", buffer_of(value)},
                      {"bytes", std::move(count)},
                      {"keep", keeps_content}});
  }

  /// A block only grows, and the layers of a model ask it for the same few sizes again and again.
  bool has_room_already(int64_t block, Expr bytes) {
    std::unordered_set<Expr>& asked = block_sizes_[block];
    if (asked.contains(bytes)) return true;
    if (open_.empty() && sizes_.follows_from_inputs(bytes)) asked.insert(bytes);
    return false;
  }

  void extend(const Cache& cache) {
    const ValueId value = graph_.outputs[cache.output].value;
    outputs_[value] = shape_of(value);
    steps_.push_back({{"op", "extend"}, {"cache", &cache - graph_.caches.data()}});
  }

  void add_call(const Launch& launch) {
    const Call& call = launch.call;
    const bool is_on_gpu = call.kernel.is_on_gpu();
    Json buffers = Json::array();
    int64_t packed_bytes = -call.spare_bytes;
    for (const Argument& argument : call.arguments) {
      buffers.push_back(
          std::visit([&](const auto& source) { return buffer_of(source, is_on_gpu); }, argument));
      if (const auto* packed = std::get_if<PackedWeights>(&argument)) packed_bytes += packed->bytes;
    }
    Json writes = Json::array();
    for (const auto [value, is_written] : touches_of(launch)) {
      if (is_written) writes.push_back(buffer_of(value, is_on_gpu));
    }
    Json step{{"op", "call"},
              {"kernel", first_kernel_ + launch.kernel},
              {"device", device_name(is_on_gpu)},
              {"buffers", std::move(buffers)},
              {"writes", std::move(writes)},
              {"sizes", sizes_.operands(call.sizes, steps_)},
              {"tasks", size(call.tasks)},
              {"scratch_bytes", size(call.scratch_bytes)},
              {"nodes", call.nodes},
              {"flops", size(call.flops)},
              {"bytes", size(call.bytes)},
              {"needed_share", call.needed_share},
              {"packed_bytes", packed_bytes},
              {"errors", call.errors}};
    if (const int64_t guards = guard_count(call.kernel); guards > 0) step["guards"] = guards;
    if (is_on_gpu)
      step.update({{"threads", call.kernel.thread_count()}, {"shared_bytes", shared_bytes(call.kernel)}});
    if (starts_early(program_.kernels[launch.kernel])) step["starts_early"] = true;
    steps_.push_back(std::move(step));
  }

  void add_copy(ValueId from, ValueId to, Expr offset) {
    if (graph_[from].type.bytes() == 0) return;
    Json step{{"op", "copy"},
              {"from", buffer_of(from)},
              {"to", buffer_of(to)},
              {"bytes", size(graph_[from].type.bytes())},
              {"to_offset", size(offset)}};
    steps_.push_back(std::move(step));
  }

  void add_step(const primitive::Require& require, const Node& node) {
    const bool is_early =
        open_.empty() &&
        std::ranges::all_of(concatenated(require.values, {require.condition}),
                            [&](Expr formula) { return sizes_.follows_from_inputs(formula); });
    Json step{
        {"op", "check"},
        {"condition", size(require.condition)},
        {"values", sizes_.operands(require.values, steps_)},
        {"message", fmt::format("node {}: {}", in_quotes(graph_.origins[node.origin]), require.message)}};
    (is_early ? sizes_.shape_steps() : steps_).push_back(std::move(step));
  }

  void add_step(const primitive::ReadSize& read, const Node& node) {
    const Json name = sizes_.name_of(read.size);
    steps_.push_back(
        {{"op", "read"}, {"to", name}, {"buffer", buffer_of(node.inputs[0])}, {"index", read.position}});
    // The simplifier has relied on these bounds.
    steps_.push_back(
        {{"op", "size"}, {"to", name}, {"fn", "min"}, {"args", Json::array({name, read.size->bounds.high})}});
    steps_.push_back(
        {{"op", "size"}, {"to", name}, {"fn", "max"}, {"args", Json::array({name, read.size->bounds.low})}});
    sizes_.forget_run_time_values();
  }

  void add_step(const primitive::Draw& draw, const Node&) {
    steps_.push_back({{"op", "draw"}, {"to", sizes_.name_of(draw.size)}});
    if (draw.seed) steps_.back()["seed"] = *draw.seed;
    sizes_.forget_run_time_values();
  }

  void add_step(const primitive::External& external, const Node& node) {
    const ExternalFunction& function = *external.function;
    for (const ValueId output : node.outputs) {
      const Expr bytes = graph_[output].type.bytes();
      allocated_.insert(output);
      if (function.runs_once) {
        add_buffer(output, {{"name", buffer_name(output)}, {"kind", "kept"}, {"bytes", *bytes.as_integer()}});
      } else {
        allocate(output, bytes, false);
      }
    }
    Json tensors = Json::array();
    for (const ValueId value : external_tensors(node)) {
      tensors.push_back(
          {{"buffer", buffer_of(value, function.takes_gpu_tensors)}, {"shape", shape_of(value)}});
    }
    if (!function.runs_once) steps_.push_back({{"op", "external"}, {"external", externals_.size()}});
    externals_.push_back(external_json(graph_, node, std::move(tensors), functions_));
  }

  void add_step(const primitive::Assign& assign, const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      allocate(node.outputs[i], graph_[node.inputs[i]].type.bytes(), false);
      add_copy(node.inputs[i], node.outputs[i], 0);
    }
    sizes_.assign(assign, steps_);
  }

  void add_step(const primitive::Append& append, const Node& node) {
    const TensorType& type = graph_[node.inputs[0]].type;
    const Expr offset = append.offset * size_of(type.dtype);
    allocate(node.output(), offset + type.bytes(), true);
    add_copy(node.inputs[0], node.output(), offset);
  }

  void add_step(const primitive::If& branch, const Node&) {
    open({{"op", "if"}, {"condition", size(branch.condition)}, {"else", Json::array()}}, "then");
  }
  void add_step(const primitive::Loop& loop, const Node&) {
    open({{"op", "loop"}, {"condition", sizes_.name_of(loop.condition)}}, "body");
  }

  void add_step(const primitive::Else&, const Node&) {
    open_.back().step["then"] = std::exchange(steps_, Json::array());
    open_.back().field = "else";
    sizes_.forget_run_time_values();
  }

  void add_step(const primitive::End&, const Node&) {
    OpenStep& ended = open_.back();
    ended.step[ended.field] = std::exchange(steps_, std::move(ended.steps_before));
    steps_.push_back(std::move(ended.step));
    open_.pop_back();
    sizes_.forget_run_time_values();
  }

  template <class Kernel>
  void add_step(const Kernel&, const Node&) {
    bug("a node that is no plan step has no kernel");
  }

  void open(Json step, const char* field) {
    open_.push_back({std::move(step), field, std::exchange(steps_, Json::array())});
    sizes_.forget_run_time_values();
  }

  /// A branch or loop whose steps are being written.
  struct OpenStep {
    Json step;
    const char* field;
    Json steps_before;
  };

  const Graph& graph_;
  const Program& program_;
  const MemoryPlan& memory_;
  const Weights& weights_;
  size_t first_kernel_;
  SizeSteps sizes_;
  Json steps_ = Json::array();
  std::vector<OpenStep> open_;
  Json buffers_ = Json::array();
  std::vector<std::string> functions_ = external_function_names(graph_);
  Json externals_ = Json::array();
  std::unordered_map<ValueId, size_t> value_buffers_;
  std::map<std::pair<std::string, bool>, size_t> weight_buffers_;
  std::unordered_set<ValueId> allocated_;
  std::unordered_map<int64_t, std::unordered_set<Expr>> block_sizes_;
  std::unordered_map<ValueId, Json> outputs_;  ///< their shapes, from when they are allocated
};

}  // namespace

Json plan_json(const Graph& graph, const Variant& variant, const Weights& weights, size_t first_kernel) {
  return PlanWriter(graph, variant, weights, first_kernel).write();
}

}  // namespace ingot
