#include "runtime/plan/plan.hpp"

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/os/features.hpp"
#include "runtime/os/file.hpp"
#include "runtime/plan/call_error.hpp"
#include "runtime/plan/interface_reader.hpp"
#include "runtime/plan/json/document.hpp"
#include "runtime/plan/json/fields.hpp"
#include "runtime/plan/json/hash.hpp"
#include "runtime/plan/state_reader.hpp"

namespace ingot::runtime {
namespace {

using namespace json;

External::Attribute read_attribute(const Json& entry) {
  const auto& kinds = External::attribute_kinds;
  const auto* kind = std::ranges::find(kinds, text(field(entry, "type")));
  if (kind == kinds.end()) refuse("an attribute has an unknown type");
  External::Attribute attribute{text(field(entry, "name")),
                                static_cast<IngotAttributeKind>(kind - kinds.begin())};
  for (const Json& value : items(entry, "values")) {
    if (kind->starts_with("int")) attribute.ints.push_back(integer(value));
    if (kind->starts_with("float")) attribute.floats.push_back(real(value));
    if (*kind == "string") attribute.text += static_cast<char>(count(value));
  }
  return attribute;
}

Checksums read_checksums(const Json& entry) {
  return {.code = hexadecimal(field(entry, "code")),
          .code_bytes = count(field(entry, "code_bytes")),
          .graph_hash_offset = count(field(entry, "graph_hash_offset")),
          .weights = hexadecimal(field(entry, "weights")),
          .unpacked_bytes = count(field(entry, "unpacked_bytes"))};
}

bool runs_here(const Json& target) {
  const auto is_present = [](const std::string& name) {
    return std::ranges::count(host_features(), name) > 0;
  };
  return text(field(target, "arch")) == host_arch &&
         std::ranges::all_of(list(target, "features", text), is_present);
}

/// The CPUs of a fleet: the plainest, whose plan the entry itself is, and then those of its variants.
std::vector<std::string> read_fleet(const Json& entry) {
  if (!entry.contains("variants")) return {};
  const auto cpu = [](const Json& plan) { return text(field(field(plan, "target"), "cpu")); };
  std::vector<std::string> cpus{cpu(entry)};
  for (const Json& variant : items(entry, "variants")) cpus.push_back(cpu(variant));
  return cpus;
}

/// The entry's plan for the best CPU whose code this machine can run, or else for the plainest. A variant has
/// only the fields that differ, and they go first so that they hide the entry's. The graph's come last.
std::vector<Member> best_plan(const Json& graph, const Json& entry) {
  std::span<const Member> changes;
  if (entry.contains("variants")) {
    for (const Json& variant : items(entry, "variants")) {
      if (runs_here(field(variant, "target"))) changes = variant.members();
    }
  }
  std::vector<Member> fields;
  for (const std::span members : {changes, entry.members(), graph.members()}) {
    for (const Member& member : members) fields.push_back(member);
  }
  return fields;
}

/// What the entries have in common.
Plan read_header(const Document& document) {
  const Json& graph = document.root();
  const Json* format = graph.find("format");
  if (format == nullptr || !format->is_string() || format->string() != "ingot-graph") {
    refuse("it is not a graph that Ingot compiled");
  }
  const size_t version = count(field(graph, "version"));
  if (version < 1 || version > graph_format_version) {
    refuse("it has format version ", version, ", and this runtime reads versions 1 to ",
           graph_format_version);
  }
  Plan plan;
  plan.version = static_cast<uint32_t>(version);
  plan.producer = text(field(graph, "producer"));
  plan.hash = hash_of(document);
  if (graph.contains("checksums")) plan.checksums = read_checksums(field(graph, "checksums"));
  plan.states = read_states(graph);
  return plan;
}

class PlanReader {
 public:
  PlanReader(Plan header, Purpose purpose) : purpose_(purpose), plan_(std::move(header)) {}

  Plan read(const Json& graph, const Json& entry) && {
    plan_.name = entry.contains("name") ? text(field(entry, "name")) : "main";
    plan_.fleet = read_fleet(entry);
    read_body(Json(best_plan(graph, entry)));
    return std::move(plan_);
  }

 private:
  void read_body(const Json& graph) {
    read_target(field(graph, "target"));
    const std::span names = items(graph, "sizes");
    named_sizes_.reserve(names.size());
    for (const Json& name : names) named_sizes_[name.string()] = plan_.add_register(text(name));

    plan_.arena_bytes = count(field(graph, "arena_bytes"));
    if (graph.contains("gpu_arena_bytes")) plan_.gpu_arena_bytes = count(field(graph, "gpu_arena_bytes"));
    plan_.weight_bytes = count(field(graph, "weight_bytes"));
    plan_.block_count = count(field(graph, "blocks"));
    if (graph.contains("guard_bytes")) plan_.guard_bytes = count(field(graph, "guard_bytes"));
    plan_.buffers = list(graph, "buffers", [&](const Json& buffer) { return read_buffer(buffer); });
    if (graph.contains("strings")) read_string_table(field(graph, "strings"));
    plan_.inputs = read_ports(graph, "inputs", BufferKind::input);
    plan_.outputs = read_ports(graph, "outputs", BufferKind::output);
    plan_.interface = read_interface(graph, plan_);
    if (graph.contains("caches")) {
      for (const Json& cache : items(graph, "caches")) read_cache(cache);
    }
    if (!graph.contains("states")) add_states_of_caches(plan_);
    check_state_ports(plan_);

    plan_.kernels = list(graph, "kernels", text);
    if (graph.contains("externals")) {
      plan_.functions = list(graph, "functions", text);
      plan_.externals = list(graph, "externals", [&](const Json& node) { return read_external(node); });
    }
    plan_.shape_steps = read_steps(graph, "shapes");
    plan_.steps = read_steps(graph, "steps");
  }

  void read_target(const Json& target) {
    TargetPlan& to = plan_.target;
    to = {text(field(target, "kind")), text(field(target, "triple")), text(field(target, "arch")),
          text(field(target, "cpu")), list(target, "features", text)};
    if (to.kind == "cuda") {
      to.device_type = kDLCUDA;
      const Json& gpu = field(target, "gpu");
      to.compute_capability = static_cast<int>(integer(field(gpu, "compute_capability")));
      to.ptx_version = static_cast<int>(integer(field(gpu, "ptx_version")));
      to.tensor_cores = text(field(gpu, "tensor_cores"));
    } else if (to.kind == "opencl") {
      to.device_type = kDLOpenCL;
      to.needs_float64 = field(field(target, "gpu"), "needs_float64").boolean();
    } else if (to.kind != "llvm") {
      refuse("it has the unknown target \"", to.kind, "\"");
    }
  }

  [[nodiscard]] bool is_on_gpu(const Json& object) const {
    const std::string_view device = field(object, "device").string();
    if (device != "cpu" && (device != "gpu" || !plan_.target.has_gpu())) {
      refuse("it uses the device \"", device, "\", which the target \"", plan_.target.kind, "\" lacks");
    }
    return device == "gpu";
  }

  static BufferPlan range_within(size_t limit, BufferKind kind, const Json& buffer, bool on_gpu) {
    const size_t offset = count(field(buffer, "offset"));
    const size_t bytes = count(field(buffer, "bytes"));
    if (offset > limit || bytes > limit - offset) {
      refuse("the buffer \"", text(field(buffer, "name")), "\" ends outside its ", limit, " bytes of memory");
    }
    return {kind, offset, bytes, on_gpu};
  }

  [[nodiscard]] BufferPlan read_buffer(const Json& buffer) const {
    const bool on_gpu = is_on_gpu(buffer);
    const size_t arena_bytes = on_gpu ? plan_.gpu_arena_bytes : plan_.arena_bytes;
    const std::string_view kind = field(buffer, "kind").string();
    if (kind == "input") return {.kind = BufferKind::input, .on_gpu = on_gpu};
    if (kind == "output") return {.kind = BufferKind::output, .on_gpu = on_gpu};
    if (kind == "weight") return range_within(plan_.weight_bytes, BufferKind::weight, buffer, on_gpu);
    if (kind == "arena") return range_within(arena_bytes, BufferKind::arena, buffer, on_gpu);
    if (kind == "kept" && !on_gpu) return {.kind = BufferKind::kept, .bytes = count(field(buffer, "bytes"))};
    if (kind != "dynamic") refuse("unknown kind of buffer \"", kind, "\"");
    const size_t block = index_below(plan_.block_count, field(buffer, "block"), "block");
    return {.kind = BufferKind::dynamic, .place = block, .on_gpu = on_gpu};
  }

  BufferIndex buffer(const Json& value) {
    const BufferIndex index = index_below(plan_.buffers.size(), value, "buffer");
    const BufferPlan& found = plan_.buffers[index];
    if (found.kind != BufferKind::dynamic) return index;
    const BufferIndex first = block_buffers_.try_emplace(found.place, index).first->second;
    if (plan_.buffers[first].on_gpu != found.on_gpu) refuse("block ", found.place, " is on two devices");
    return purpose_ == Purpose::run ? first : index;
  }

  void read_string_table(const Json& value) {
    const BufferPlan& table = plan_.buffers[plan_.strings.emplace(buffer(value))];
    if (table.kind != BufferKind::weight) refuse("the table of strings has the wrong kind of buffer");
  }

  Size named_size(const Json& value) {
    const auto found = named_sizes_.find(value.string());
    if (found == named_sizes_.end()) refuse("there is no size \"", value.string(), "\"");
    return found->second;
  }

  Size size(const Json& value) {
    if (value.is_string()) return named_size(value);
    if (!value.is_integer()) value.refuse_as("a size");
    const auto [constant, is_new] = constants_.try_emplace(value.integer());
    if (is_new) constant->second = plan_.add_register({}, constant->first);
    return constant->second;
  }

  std::vector<Size> sizes(const Json& object, std::string_view key) {
    return list(object, key, [&](const Json& value) { return size(value); });
  }

  std::vector<Port> read_ports(const Json& graph, std::string_view key, BufferKind kind) {
    size_t position = 0;
    return list(graph, key, [&](const Json& port) {
      const std::string name = text(field(port, "name"));
      const std::string_view type_name = field(port, "dtype").string();
      const std::optional<DLDataType> dtype = parse_element_type(type_name);
      if (!dtype) refuse("\"", name, "\" has the unknown type \"", type_name, "\"");
      if (is_string(*dtype) && !plan_.strings) refuse("the field \"strings\" is missing");
      const BufferIndex index = buffer(field(port, "buffer"));
      if (plan_.buffers[index].kind != kind) refuse("\"", name, "\" has the wrong kind of buffer");
      if (plan_.buffers[index].on_gpu != plan_.target.has_gpu())
        refuse("\"", name, "\" is on the wrong device");
      plan_.buffers[index].place = position++;
      const bool data_dependent = kind == BufferKind::output && field(port, "data_dependent").boolean();
      Port result{name, *dtype, sizes(port, "shape"), index, data_dependent};
      if (kind == BufferKind::output && port.contains("rank")) result.rank = size(field(port, "rank"));
      if (kind == BufferKind::input && port.contains("default")) read_default(field(port, "default"), result);
      if (port.contains("state"))
        result.state = index_below(plan_.states.size(), field(port, "state"), "state");
      if (!port.contains("dim_names")) return result;
      result.dim_names = list(port, "dim_names", text);
      if (result.dim_names.size() != result.shape.size()) refuse("\"", name, "\" lacks a name for each axis");
      return result;
    });
  }

  void read_default(const Json& entry, Port& input) {
    input.is_given = named_size(field(entry, "is_given"));
    input.default_buffer = buffer(field(entry, "buffer"));
    input.default_shape = list(entry, "shape", integer);
    const BufferPlan& weight = plan_.buffers[input.default_buffer];
    if (weight.kind != BufferKind::weight || weight.on_gpu != plan_.target.has_gpu()) {
      refuse("the default of \"", input.name, "\" has the wrong kind of buffer");
    }
  }

  void read_cache(const Json& cache) {
    const uint32_t input = index_below(plan_.inputs.size(), field(cache, "input"), "input");
    const uint32_t output = index_below(plan_.outputs.size(), field(cache, "output"), "output");
    Port& past = plan_.inputs[input];
    Port& present = plan_.outputs[output];
    if (past.cache || present.cache || past.shape.size() != present.shape.size()) {
      refuse("\"", present.name, "\" cannot be bound to \"", past.name, "\"");
    }
    past.cache = present.cache = plan_.caches.size();
    plan_.caches.push_back({input, output, index_below(past.shape.size(), field(cache, "axis"), "axis"),
                            named_size(field(cache, "spare")), flag(cache, "evicts")});
  }

  Steps read_steps(const Json& object, std::string_view key) {
    return list(object, key, [&](const Json& step) { return read_step(step); });
  }

  Step read_step(const Json& step) {
    const auto size_at = [&](std::string_view key) { return size(field(step, key)); };
    const auto buffer_at = [&](std::string_view key) { return buffer(field(step, key)); };
    const std::string_view op = field(step, "op").string();
    if (op == "call") return {read_call(step)};
    if (op == "size") return {read_size_step(step)};
    if (op == "alloc") return {read_alloc(step)};
    if (op == "extend") return {ExtendStep{index_below(plan_.caches.size(), field(step, "cache"), "cache")}};
    if (op == "draw") return {read_draw(step)};
    if (op == "external") {
      return {ExternalStep{index_below(plan_.externals.size(), field(step, "external"), "external node")}};
    }
    if (op == "read") {
      return {ReadStep{named_size(field(step, "to")), buffer_at("buffer"), count(field(step, "index"))}};
    }
    if (op == "check") {
      return {CheckStep{size_at("condition"), text(field(step, "message")), sizes(step, "values")}};
    }
    if (op == "copy") {
      return {CopyStep{buffer_at("from"), buffer_at("to"), size_at("bytes"), size_at("to_offset")}};
    }
    if (op == "if") return {IfStep{size_at("condition"), read_steps(step, "then"), read_steps(step, "else")}};
    if (op == "loop") return {LoopStep{size_at("condition"), read_steps(step, "body")}};
    refuse("unknown step \"", op, "\"");
  }

  CallStep read_call(const Json& step) {
    const auto buffers_at = [&](std::string_view key) {
      return list(step, key, [&](const Json& value) { return buffer(value); });
    };
    Call& call = plan_.calls.emplace_back(Call{
        .kernel = index_below(plan_.kernels.size(), field(step, "kernel"), "kernel"),
        .buffers = buffers_at("buffers"),
        .sizes = sizes(step, "sizes"),
        .tasks = size(field(step, "tasks")),
        .scratch_bytes = size(field(step, "scratch_bytes")),
        .flops = size(field(step, "flops")),
        .bytes = size(field(step, "bytes")),
        .needed_share = step.contains("needed_share") ? field(step, "needed_share").real() : 1.0,
        .packed_bytes = step.contains("packed_bytes") ? count(field(step, "packed_bytes")) : 0,
        .nodes = list(step, "nodes", text),
        .errors = list(step, "errors", text),
        .on_gpu = is_on_gpu(step),
    });
    for (const BufferIndex index : call.buffers) {
      if (plan_.buffers[index].on_gpu != call.on_gpu)
        refuse("buffer ", index, " is not on its call's device");
    }
    if (purpose_ == Purpose::describe && step.contains("writes")) call.writes = buffers_at("writes");
    if (step.contains("guards"))
      call.guards = index_below(call.errors.size() + 1, field(step, "guards"), "error");
    const size_t record_bytes = call.buffers.empty() ? 0 : plan_.buffers[call.buffers.back()].bytes;
    if (call.guards * sizeof(GuardFault) > record_bytes) refuse("a call has no room for its guards' faults");
    if (call.on_gpu) {
      call.threads = count(field(step, "threads"));
      call.shared_bytes = count(field(step, "shared_bytes"));
      call.starts_early = flag(step, "starts_early");
      call.first_status = plan_.gpu_error_count;
      plan_.gpu_error_count += static_cast<int32_t>(call.errors.size());
      if (call.threads == 0) refuse("a call has no threads");
    }
    return {static_cast<uint32_t>(plan_.calls.size() - 1)};
  }

  External read_external(const Json& node) {
    const auto function = [&](std::string_view key) {
      return index_below(plan_.functions.size(), field(node, key), "function");
    };
    const auto hook = [&](std::string_view key) {
      return node.contains(key) ? std::optional(function(key)) : std::nullopt;
    };
    const bool on_gpu = is_on_gpu(node);
    const auto read_tensor = [&](const Json& tensor) {
      const std::string_view type = field(tensor, "dtype").string();
      const bool is_handle = type == handle_type.name;
      const auto dtype = is_handle ? handle_type.type : parse_element_type(type);
      if (!dtype) refuse("an external node has the unknown type \"", type, "\"");
      const BufferIndex index = buffer(field(tensor, "buffer"));
      if (plan_.buffers[index].on_gpu != (on_gpu && !is_handle))
        refuse("buffer ", index, " is not on its call's device");
      return External::Tensor{index, *dtype, sizes(tensor, "shape")};
    };
    std::vector<External::Tensor> tensors = list(node, "tensors", read_tensor);
    return {
        .node = text(field(node, "node")),
        .function = function("function"),
        .create = hook("create"),
        .destroy = hook("destroy"),
        .owner = text(field(node, "owner")) == "model" ? External::Owner::model : External::Owner::context,
        .runs_once = field(node, "once").boolean(),
        .on_gpu = on_gpu,
        .input_count = index_below(tensors.size(), field(node, "input_count"), "tensor"),
        .tensors = std::move(tensors),
        .attributes = list(node, "attributes", read_attribute),
    };
  }

  SizeStep read_size_step(const Json& step) {
    std::vector<Size> arguments = sizes(step, "args");
    const std::string_view name = field(step, "fn").string();
    const std::optional<SizeFunction> function = parse_size_function(name, arguments.size());
    if (!function) refuse("there is no size function \"", name, "\" of ", arguments.size(), " arguments");
    return {named_size(field(step, "to")), *function, std::move(arguments)};
  }

  DrawStep read_draw(const Json& step) {
    DrawStep draw{named_size(field(step, "to")), std::nullopt, plan_.draw_count++};
    if (step.contains("seed")) draw.seed = integer(field(step, "seed"));
    return draw;
  }

  AllocStep read_alloc(const Json& step) {
    const BufferIndex index = buffer(field(step, "buffer"));
    const BufferPlan& target = plan_.buffers[index];
    const bool is_output = target.kind == BufferKind::output && target.place < plan_.outputs.size();
    if (target.kind != BufferKind::dynamic && !is_output) refuse("buffer ", index, " cannot be allocated");
    return {index, size(field(step, "bytes")), field(step, "keep").boolean()};
  }

  Purpose purpose_;
  Plan plan_;
  std::unordered_map<std::string_view, Size> named_sizes_;
  std::unordered_map<int64_t, Size> constants_;
  std::unordered_map<size_t, BufferIndex> block_buffers_;
};

}  // namespace

PairPaths pair_paths(std::string_view path) {
  if (path.ends_with(".json") || path.ends_with(".so")) path = path.substr(0, path.rfind('.'));
  return {concat(path, ".json"), concat(path, ".so")};
}

std::vector<Plan> read_plans(const std::string& path, Purpose purpose) {
  const File file(path);
  try {
    const Document document(file);
    const Json& graph = document.root();
    const Plan header = read_header(document);
    std::vector<Plan> plans;
    for (const Json& entry : graph.contains("entries") ? items(graph, "entries") : std::span(&graph, 1))
      plans.push_back(PlanReader(header, purpose).read(graph, entry));
    if (plans.empty()) refuse("it has no entry");
    if (plans.size() > 1) field(graph, "states");  // a cache would otherwise be numbered in its own entry
    return plans;
  } catch (const Failure& failure) {
    refuse("cannot load ", path, ": ", failure.what());
  }
}

size_t find_entry(std::span<const Plan> plans, std::string_view name) {
  const auto found = std::ranges::find(plans, name, &Plan::name);
  if (found != plans.end()) return found - plans.begin();
  std::vector<std::string> names;
  for (const Plan& plan : plans) names.push_back(concat("\"", plan.name, "\""));
  fail(INGOT_INVALID_ARGUMENT, "the model has no entry \"", name, "\"; its entries are: ", join(names, ", "));
}

}  // namespace ingot::runtime
