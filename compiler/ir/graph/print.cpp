#include "compiler/ir/graph/print.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::string reference(ValueId value) { return fmt::format("%{}", value); }

std::string declaration(const Graph& graph, ValueId id) {
  const ValueInfo& value = graph[id];
  std::string text = fmt::format("%{}: {}[{}]", id, name_of(value.type.dtype), to_text(value.type.shape));
  if (value.embedding) {
    return text + fmt::format(" in %{} at [{}]", value.embedding->whole, to_text(value.embedding->start));
  }
  return is_row_major(value) ? text : text + " laid out " + list_text(value.layout);
}

std::string details(const Node& node) {
  if (node.definition.defined()) return to_text(node.definition);
  if (const ExternalFunction* function = external_function(node)) return function->name;
  if (const auto* step = node.as<primitive::Require>()) return to_text(step->condition);
  if (const auto* step = node.as<primitive::If>()) return to_text(step->condition);
  if (const auto* step = node.as<primitive::Loop>()) return to_text(step->condition);
  if (const auto* step = node.as<primitive::Draw>()) return to_text(step->size);
  if (const auto* step = node.as<primitive::Append>()) return "at " + to_text(step->offset);
  if (const auto* step = node.as<primitive::ReadSize>()) {
    return fmt::format("{} = @0[{}]", to_text(step->size), step->position);
  }
  const auto* step = node.as<primitive::Assign>();
  return step == nullptr || step->sizes.empty() ? "" : to_text(step->sizes) + " = " + to_text(step->values);
}

}  // namespace

std::string_view kind_name(const Node& node) {
  constexpr auto names = std::to_array<std::string_view>(
      {"formula", "map",     "quantize",  "dequantize", "copy",     "reshape", "transpose",
       "slice",   "concat",  "update",    "reduce",     "matmul",   "conv",    "unpack",
       "routine", "require", "read_size", "draw",       "external", "assign",  "append",
       "if",      "else",    "loop",      "end"});
  static_assert(names.size() == std::variant_size_v<Primitive>);
  return names[node.primitive.index()];
}

std::string to_text(const Graph& graph) {
  std::string text;
  for (const Port& port : graph.inputs) {
    text += fmt::format("input {} {}\n", declaration(graph, port.value), in_quotes(port.name));
  }
  const std::vector<int> uses = count_uses(graph);
  for (ValueId value = 0; value < std::ssize(uses); ++value) {
    if (uses[value] > 0 && graph[value].constant) {
      text += fmt::format("constant {}\n", declaration(graph, value));
    }
  }
  size_t depth = 0;
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::Else, primitive::End>()) --depth;
    text.append(2 * depth, ' ');
    if (!node.outputs.empty()) {
      text += join(node.outputs, ", ", [&](ValueId id) { return declaration(graph, id); }) + " = ";
    }
    text += fmt::format("{}({})", kind_name(node), join(node.inputs, ", ", reference));
    if (const std::string more = details(node); !more.empty()) text += fmt::format(" {{ {} }}", more);
    text += node.origin == 0 ? "\n" : fmt::format("  # {}\n", in_quotes(graph.origins[node.origin]));
    if (node.is<primitive::If, primitive::Else, primitive::Loop>()) ++depth;
  }
  for (const Port& port : graph.outputs) {
    text += fmt::format("output %{} {}\n", port.value, in_quotes(port.name));
  }
  return text;
}

}  // namespace ingot
