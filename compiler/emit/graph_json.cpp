#include "compiler/emit/graph_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ingot/graph_hash.hpp>
#include <nlohmann/json.hpp>

#include "compiler/codegen/opencl/source.hpp"
#include "compiler/emit/interface_json.hpp"
#include "compiler/ir/plan/steps.hpp"
#include "compiler/support/json_field.hpp"
#include "compiler/target/request.hpp"

namespace ingot {
namespace {

using namespace runtime;
using Json = nlohmann::json;

const char* device_name(bool is_gpu) { return is_gpu ? "gpu" : "cpu"; }

std::string hexadecimal(uint64_t number) { return fmt::format("{:016x}", number); }

/// What a machine must offer to run the kernels.
Json target_json(const Target& target, const std::vector<Kernel>& kernels) {
  Json json{{"kind", "llvm"},
            {"triple", target.triple},
            {"arch", target.arch},
            {"cpu", target.cpu},
            {"features", target.features}};
  if (!target.gpu) return json;
  if (target.gpu->api == Gpu::Api::cuda) {
    json["kind"] = "cuda";
    json["gpu"] = {{"compute_capability", target.gpu->compute_capability},
                   {"ptx_version", target.gpu->ptx_version},
                   {"tensor_cores", name_of(target.gpu->tensor_cores)}};
  } else {
    json["kind"] = "opencl";
    json["gpu"]["needs_float64"] = std::ranges::any_of(
        kernels, [](const Kernel& kernel) { return kernel.is_on_gpu() && uses_float64(kernel); });
  }
  return json;
}

struct PlanWriter {
  const EntryPlan& plan;
  size_t first_kernel;  ///< of its target, in the library's table
  bool has_states;

  [[nodiscard]] Json whole() const {
    Json json{{"inputs", of(plan.inputs)},  {"outputs", of(plan.outputs)},
              {"sizes", Json::array()},     {"arena_bytes", plan.arena_bytes},
              {"blocks", plan.block_count}, {"buffers", of(plan.buffers)}};
    for (Size size = 0; size < plan.size_names.size(); ++size) {
      if (!plan.is_constant(size)) json["sizes"].push_back(of(size));
    }
    json["shapes"] = of(plan.shape_steps);
    json["steps"] = of(plan.steps);
    if (plan.guard_bytes > 0) json["guard_bytes"] = plan.guard_bytes;
    if (plan.strings) json["strings"] = *plan.strings;
    if (!plan.caches.empty()) json["caches"] = of(plan.caches);
    if (!plan.externals.empty()) json["externals"] = of(plan.externals);
    return json;
  }

  template <class Item>
  [[nodiscard]] Json of(const std::vector<Item>& items) const {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(of(item));
    return list;
  }

  [[nodiscard]] Json of(Size size) const {
    return plan.is_constant(size) ? Json(plan.initial_registers[size]) : Json(plan.size_names[size]);
  }

  [[nodiscard]] Json of(const Port& port) const {
    Json json{{"name", port.name},
              {"dtype", element_type_name(port.dtype)},
              {"shape", of(port.shape)},
              {"buffer", port.buffer}};
    if (plan.buffers[port.buffer].kind == BufferKind::output) json["data_dependent"] = port.data_dependent;
    if (port.state && has_states) json["state"] = *port.state;
    if (port.rank) json["rank"] = of(*port.rank);
    if (!port.dim_names.empty()) json["dim_names"] = port.dim_names;
    if (port.is_given) {
      json["default"] = {
          {"is_given", of(*port.is_given)}, {"buffer", port.default_buffer}, {"shape", port.default_shape}};
    }
    return json;
  }

  [[nodiscard]] Json of(const CachePlan& cache) const {
    Json json{
        {"input", cache.input}, {"output", cache.output}, {"axis", cache.axis}, {"spare", of(cache.spare)}};
    if (cache.evicts) json["evicts"] = true;
    return json;
  }

  static Json of(const BufferPlan& buffer) {
    Json json{{"name", buffer.name}, {"kind", name_of(buffer.kind)}, {"device", device_name(buffer.on_gpu)}};
    if (buffer.is_fixed()) json["bytes"] = buffer.bytes;
    if (buffer.has_offset()) json["offset"] = buffer.place;
    if (buffer.kind == BufferKind::dynamic) json["block"] = buffer.place;
    return json;
  }

  [[nodiscard]] Json of(const External& external) const {
    Json json{{"node", external.node},
              {"function", external.function},
              {"once", external.runs_once},
              {"owner", external.owner == External::Owner::model ? "model" : "context"},
              {"device", device_name(external.on_gpu)},
              {"tensors", of(external.tensors)},
              {"input_count", external.input_count},
              {"attributes", of(external.attributes)}};
    if (external.create) json["create"] = *external.create;
    if (external.destroy) json["destroy"] = *external.destroy;
    return json;
  }

  [[nodiscard]] Json of(const External::Tensor& tensor) const {
    const bool is_handle = same_type(tensor.dtype, handle_type.type);
    return {{"buffer", tensor.buffer},
            {"dtype", is_handle ? handle_type.name : element_type_name(tensor.dtype)},
            {"shape", of(tensor.shape)}};
  }

  /// JSON has no infinity or NaN, and its strings are Unicode, while an attribute's may be any bytes.
  static Json of(const External::Attribute& attribute) {
    Json values = attribute.ints;
    for (const float number : attribute.floats)
      values.push_back(std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number)));
    for (const char byte : attribute.text) values.push_back(static_cast<unsigned char>(byte));
    return {
        {"name", attribute.name}, {"type", External::attribute_kinds.at(attribute.kind)}, {"values", values}};
  }

  [[nodiscard]] Json of(const Step& step) const {
    return std::visit([&](const auto& action) { return of(action); }, step.action);
  }

  [[nodiscard]] Json of(const CallStep& step) const {
    const Call& call = plan.calls[step.call];
    Json json{{"op", "call"},
              {"kernel", first_kernel + call.kernel},
              {"device", device_name(call.on_gpu)},
              {"buffers", call.buffers},
              {"writes", call.writes.value()},
              {"sizes", of(call.sizes)},
              {"tasks", of(call.tasks)},
              {"scratch_bytes", of(call.scratch_bytes)},
              {"nodes", call.nodes},
              {"flops", of(call.flops)},
              {"bytes", of(call.bytes)},
              {"needed_share", call.needed_share},
              {"packed_bytes", call.packed_bytes},
              {"errors", call.errors}};
    if (call.guards > 0) json["guards"] = call.guards;
    if (call.on_gpu) json.update({{"threads", call.threads}, {"shared_bytes", call.shared_bytes}});
    if (call.starts_early) json["starts_early"] = true;
    return json;
  }
  static Json of(const ExternalStep& step) { return {{"op", "external"}, {"external", step.external}}; }
  static Json of(const ExtendStep& step) { return {{"op", "extend"}, {"cache", step.cache}}; }
  [[nodiscard]] Json of(const SizeStep& step) const {
    return {
        {"op", "size"}, {"to", of(step.to)}, {"fn", name_of(step.function)}, {"args", of(step.arguments)}};
  }
  [[nodiscard]] Json of(const ReadStep& step) const {
    return {{"op", "read"}, {"to", of(step.to)}, {"buffer", step.buffer}, {"index", step.index}};
  }
  [[nodiscard]] Json of(const DrawStep& step) const {
    Json json{{"op", "draw"}, {"to", of(step.to)}};
    if (step.seed) json["seed"] = static_cast<int64_t>(*step.seed);
    return json;
  }
  [[nodiscard]] Json of(const CheckStep& step) const {
    return {{"op", "check"},
            {"condition", of(step.condition)},
            {"values", of(step.values)},
            {"message", step.message}};
  }
  [[nodiscard]] Json of(const AllocStep& step) const {
    return {{"op", "alloc"}, {"buffer", step.buffer}, {"bytes", of(step.bytes)}, {"keep", step.keep}};
  }
  [[nodiscard]] Json of(const CopyStep& step) const {
    return {{"op", "copy"},
            {"from", step.from},
            {"to", step.to},
            {"bytes", of(step.bytes)},
            {"to_offset", of(step.to_offset)}};
  }
  [[nodiscard]] Json of(const IfStep& step) const {
    return {{"op", "if"},
            {"condition", of(step.condition)},
            {"then", of(step.then_steps)},
            {"else", of(step.else_steps)}};
  }
  [[nodiscard]] Json of(const LoopStep& step) const {
    return {{"op", "loop"}, {"condition", of(step.condition)}, {"body", of(step.body)}};
  }
};

Json changed_fields(const Json& before, const Json& after) {
  Json changes;
  for (const auto& field : after.items()) {
    if (field.value() != before.at(field.key())) changes[field.key()] = field.value();
  }
  return changes;
}

/// Whether each of its states is a cache that every run extends.
bool has_only_caches(const EntryPlan& plan) {
  bool replaces = false;
  for_each_step<AllocStep>(plan.steps, [&](const AllocStep& step) {
    const BufferPlan& buffer = plan.buffers[step.buffer];
    replaces = replaces || (buffer.kind == BufferKind::output && plan.outputs[buffer.place].cache);
  });
  return !replaces &&
         std::ranges::all_of(plan.inputs, [](const Port& input) { return !input.state || input.cache; });
}

/// A runtime skips the fields that it does not know. That of version 1 so takes each port for a plain tensor.
int format_version_of(const Module& module) {
  const Module::Entry& entry = module.entries[0];
  if (module.entries.size() > 1 || !has_only_caches(entry.plans[0])) return 3;
  const bool has_fixed_ranks = std::ranges::none_of(
      entry.plans[0].outputs, [](const Port& output) { return output.rank.has_value(); });
  return entry.interface.is_plain() && has_fixed_ranks ? 1 : 2;
}

Json state_json(const StatePlan& state) {
  Json json{{"name", state.name},
            {"output", state.output},
            {"dtype", element_type_name(state.dtype)},
            {"shape", state.shape},
            {"growing_axes", state.growing_axes}};
  if (state.axis) json["axis"] = *state.axis;
  if (state.batch_axis) json["batch_axis"] = *state.batch_axis;
  return json;
}

Json entry_json(const Module& module, const Module::Entry& entry, bool has_states) {
  Json json;
  size_t first_kernel = 0;
  for (size_t i = 0; i < module.targets.size(); ++i) {
    const EntryPlan& plan = entry.plans[i];
    Json variant = PlanWriter{plan, first_kernel, has_states}.whole();
    variant["target"] = target_json(module.targets[i], module.kernel_sets[i].kernels);
    if (module.targets[i].gpu) variant["gpu_arena_bytes"] = plan.gpu_arena_bytes;
    if (i == 0) {
      json = std::move(variant);
    } else {
      json["variants"].push_back(changed_fields(json, variant));
    }
    first_kernel += module.kernel_sets[i].kernels.size();
  }
  if (module.entries.size() > 1) json["name"] = entry.name;
  json["interface"] = interface_json(entry.interface);
  return json;
}

Json module_json(const Module& module, const Checksums& checksums) {
  const int version = format_version_of(module);
  Json json;
  for (const Module::Entry& entry : module.entries)
    (module.entries.size() == 1 ? json : json["entries"].emplace_back()) =
        entry_json(module, entry, version >= 3);
  if (version >= 3) json["states"] = Json::array();
  for (size_t i = 0; version >= 3 && i < module.states.size(); ++i)
    json["states"].push_back(state_json(module.states[i]));
  Json kernels = Json::array();
  for (const KernelSet& set : module.kernel_sets) {
    for (const Kernel& kernel : set.kernels) kernels.push_back(kernel.name);
  }
  json["format"] = "ingot-graph";
  json["version"] = version;
  json["producer"] = "ingot " INGOT_VERSION;
  json["kernels"] = std::move(kernels);
  if (!module.functions.empty()) json["functions"] = module.functions;
  json["weight_bytes"] = module.weights.bytes();
  json["library_digest"] = hexadecimal(checksums.code ^ checksums.weights);
  json["checksums"] = {{"code", hexadecimal(checksums.code)},
                       {"code_bytes", checksums.code_bytes},
                       {"graph_hash_offset", checksums.graph_hash_offset},
                       {"weights", hexadecimal(checksums.weights)},
                       {"unpacked_bytes", checksums.unpacked_bytes}};
  return json;
}

/// A name in a model may be any bytes, but JSON is Unicode.
std::string compact(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Each buffer and step on a line of its own.
void print(const Json& value, const std::string& indent, bool breaks_fields, std::string& text) {
  const bool is_list = value.is_array() && !value.empty() && value[0].is_object();
  if (!is_list && !breaks_fields && !value.contains("body") && !value.contains("then") &&
      !value.contains("target") && !value.contains("metadata") && !value.contains("properties")) {
    text += compact(value);
    return;
  }
  text += is_list ? "[" : "{";
  const char* separator = "\n";
  for (const auto& item : value.items()) {
    text.append(std::exchange(separator, ",\n")).append(indent).append(" ");
    if (!is_list) text += compact(item.key()) + ": ";
    print(item.value(), indent + " ", false, text);
  }
  text += "\n" + indent + (is_list ? "]" : "}");
}

}  // namespace

GraphJson graph_json(const Module& module, const runtime::Checksums& checksums) {
  std::string text;
  print(module_json(module, checksums), "", true, text);
  return {text + "\n", graph_hash(Json::parse(text))};
}

bool is_graph_json(std::string_view text) {
  return text.starts_with("{\n \"arena_bytes\": ") || text.starts_with("{\n \"checksums\": {\"code\":") ||
         json_field(text, "format") == R"("ingot-graph")";
}

}  // namespace ingot
