#include "compiler/schedule/keys.hpp"

#include <fmt/core.h>

#include <ingot/fnv1a.hpp>

#include "compiler/ir/graph/print.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/request.hpp"

namespace ingot {
namespace {

std::string size_text(Expr size) { return size.as_integer() ? std::to_string(*size.as_integer()) : "?"; }

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", join(shape, ",", size_text)); }

std::string numbers_text(const std::vector<int64_t>& numbers) {
  return join(numbers, ",", [](int64_t number) { return std::to_string(number); });
}

/// Its shape as the product sees it, and its type and layout as memory holds it.
std::string operand_text(const Graph& graph, const Fusion& fusion, ValueId operand) {
  const std::string shape = shape_text(graph.shape(operand));
  ValueId source = operand;
  for (const Node* node = nullptr; (node = fusion.producers[source]) != nullptr; source = node->inputs[0]) {
    if (const auto* format = node->as<primitive::QuantizedMatrix>())
      return fmt::format("const {}{}/{}{}", levels_of(*node) ? "code" : "int", format->bits, format->block,
                         shape);
    if (fusion.is_stored[source] || node->inputs.empty()) break;
  }
  const ValueInfo& stored = graph[source];
  if (stored.constant) return fmt::format("const {}{}", name_of(stored.type.dtype), shape);
  return fmt::format("{}{}{}", name_of(graph[operand].type.dtype), shape,
                     is_row_major(stored) ? "" : fmt::format(" laid out {}", numbers_text(stored.layout)));
}

std::string product_text(const Graph& graph, const Fusion& fusion, const Node& product) {
  std::string text =
      fmt::format("{} {} x {}", kind_name(product), operand_text(graph, fusion, product.inputs[0]),
                  operand_text(graph, fusion, product.inputs[1]));
  if (const auto* conv = product.as<primitive::Conv>()) {
    text += " windows " + join(conv->window, ",", [](const WindowAxis& axis) {
              return fmt::format("{}:s{}d{}p{}", size_text(axis.positions), axis.stride, axis.dilation,
                                 size_text(axis.pad_before));
            });
  }
  return text;
}

std::string stage_text(const Graph& graph, const Fusion& fusion, const Stage& stage) {
  const Node& root = stage.root();
  if (is_heavy(root)) return product_text(graph, fusion, root);
  const std::string domain =
      fmt::format("{}{}", name_of(graph[root.output()].type.dtype), shape_text(stage.domain));
  if (stage.reduced.empty()) return fmt::format("{} {}", kind_name(root), domain);
  return fmt::format("reduce {} along {}", domain, numbers_text(stage.reduced));
}

}  // namespace

std::string key_of(const Target& target) {
  // Small kernels have other knobs, and other best settings.
  if (!target.gpu) {
    return target.arch + (target.features.empty() ? "" : " " + join(target.features, ",")) +
           (target.prefers_size ? " optimize=size" : "");
  }
  const Gpu& gpu = *target.gpu;
  if (gpu.api == Gpu::Api::cuda) {
    return fmt::format("cuda sm_{} tensor-cores={} processors={}", gpu.compute_capability,
                       name_of(gpu.tensor_cores), gpu.processors);
  }
  return fmt::format("opencl max-threads={} max-shared-bytes={} processors={}", gpu.most_threads,
                     gpu.shared_bytes, gpu.processors);
}

std::vector<std::string> keys_of(const std::vector<Target>& targets) {
  std::vector<std::string> keys;
  keys.reserve(targets.size());
  for (const Target& target : targets) keys.push_back(key_of(target));
  return keys;
}

std::string key_of(const Graph& graph, const Fusion& fusion, const Group& group) {
  std::string stages =
      join(group.stages, "; ", [&](const Stage& stage) { return stage_text(graph, fusion, stage); });
  if (group.kind == Group::Kind::few_rows) return "few rows of " + stages;
  if (!group.is_auxiliary()) return stages;
  return (group.kind == Group::Kind::visibility ? "visibility for " : "merge for ") + stages;
}

std::string key_of(const Graph& graph) {
  const auto port_text = [&](const Port& port) { return port.name + shape_text(graph.shape(port.value)); };
  return fmt::format("graph {}", digest_text(join(graph.inputs, " ", port_text) + join(graph.origins, " ")));
}

std::string digest_text(std::string_view text) { return fmt::format("{:016x}", fnv1a(text)); }

}  // namespace ingot
