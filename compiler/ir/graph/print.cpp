#include "compiler/ir/graph/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/fields.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::string reference(ValueId value) { return fmt::format("%{}", value); }

std::string port_name(const Port& port) {
  std::string text = in_quotes(port.name);
  if (port.coding) text += fmt::format(" as {}", name_of(*port.coding));
  if (port.rank.defined()) text += " rank " + to_text(port.rank);
  return text;
}

std::string elements_text(const Tensor& tensor) {
  constexpr int64_t most_shown = 16;
  if (tensor.size() > most_shown) return "";
  std::vector<std::string> numbers;
  for (int64_t i = 0; i < tensor.size(); ++i)
    numbers.push_back(number_text(tensor.dtype(), read_scalar(tensor, i)));
  return fmt::format(" = [{}]", join(numbers, ", "));
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  std::string print() {
    for (const Port& port : graph_.inputs) line("input {} {}", declaration(port.value), port_name(port));
    const std::vector<int> uses = count_uses(graph_);
    for (ValueId value = 0; value < std::ssize(uses); ++value) {
      if (uses[value] > 0 && graph_[value].constant)
        line("constant {}{}", declaration(value), elements_text(*graph_[value].constant));
    }
    for (const Node& node : graph_.nodes) print(node);
    for (const Cache& cache : graph_.caches) {
      line("cache input={} output={} axis={} length={} spare={} evicts={}", cache.input, cache.output,
           cache.axis, text(cache.length), text(cache.spare), text(cache.evicts));
    }
    for (const Port& port : graph_.outputs) line("output %{} {}", port.value, port_name(port));

    std::string heading;
    for (const auto& [name, size] : sizes_)
      heading += fmt::format("{}size {}\n", size->bounds.low < 0 ? "signed " : "", name_text(name));
    return heading + text_;
  }

 private:
  template <class... Parts>
  void line(fmt::format_string<Parts...> format, Parts&&... parts) {
    text_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Parts>(parts)...)) += '\n';
  }

  void print(const Node& node) {
    std::string words = join(node.outputs, ", ", [&](ValueId id) { return declaration(id); });
    words += fmt::format("{}{}({})", words.empty() ? "" : " = ", kind_name(node),
                         join(node.inputs, ", ", reference));
    for_each_field(node.primitive, [&](std::string_view name, const auto& field) {
      if (const std::string value = text(field); !value.empty() && value != "[]")
        words += fmt::format(" {}={}", name, value);
    });
    if (const ExternalFunction* function = external_function(node)) words += " " + name_text(function->name);
    if (node.definition.defined()) words += fmt::format(" {{ {} }}", to_text(node.definition));
    if (node.origin != 0) words += "  # " + in_quotes(graph_.origins[node.origin]);

    if (node.is<primitive::Else, primitive::End>()) --depth_;
    line("{}", words);
    if (const auto* routine = node.as<primitive::Routine>()) text_ += to_text(*routine->kernel);
    if (node.is<primitive::If, primitive::Else, primitive::Loop>()) ++depth_;
  }

  std::string declaration(ValueId id) {
    const ValueInfo& value = graph_[id];
    std::string words = fmt::format("%{}: {}{}", id, name_of(value.type.dtype), text(value.type.shape));
    if (!std::ranges::is_sorted(value.layout)) words += " laid out " + text(value.layout);
    if (const auto& part = value.embedding)
      words += fmt::format(" in %{} at {}", part->whole, text(part->start));
    return words;
  }

  /// Every size is in an input's shape, or in a field of the step or cache that sets it.
  std::string list(const Exprs& exprs) {
    for (const Expr expr : exprs) for_each(Op::size, expr, [&](Expr size) { sizes_[size->name] = size; });
    return to_text(exprs);
  }

  std::string text(Expr expr) { return "(" + list({expr}) + ")"; }
  std::string text(const Exprs& exprs) { return "[" + list(exprs) + "]"; }
  std::string text(const Window& window) {
    const auto axis_text = [&](const WindowAxis& axis) {
      return text(Exprs{axis.size, axis.stride, axis.dilation, axis.pad_before, axis.positions});
    };
    return "[" + join(window, ", ", axis_text) + "]";
  }
  static std::string text(std::integral auto number) { return std::to_string(number); }
  static std::string text(std::optional<int64_t> number) { return number ? text(*number) : ""; }
  static std::string text(const std::vector<int64_t>& numbers) { return list_text(numbers); }
  static std::string text(const std::string& words) { return in_quotes(words); }
  static std::string text(Op op) { return std::string(name_of(op)); }

  const Graph& graph_;
  std::string text_;
  size_t depth_ = 0;
  std::map<std::string, Expr> sizes_;
};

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

std::string to_text(const Graph& graph) { return Printer(graph).print(); }

}  // namespace ingot
