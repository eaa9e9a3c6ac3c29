#include "compiler/schedule/finishing/finishing.hpp"

#include <fmt/core.h>

#include "compiler/safety/faults.hpp"
#include "compiler/safety/guard.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Empty for a buffer that the model has no name for.
std::string tensor_name(const Call& call, const Graph& graph, const std::string& buffer_name) {
  auto argument = call.arguments.begin();
  for (const Buffer& buffer : call.kernel.buffers) {
    if (!buffer.is_argument()) continue;
    const auto* value = std::get_if<ValueId>(&*argument++);
    if (buffer.name == buffer_name && value != nullptr) return graph[*value].name;
  }
  return {};
}

std::string message_of(const Guard& guard, const Call& call, const Graph& graph) {
  const Source* source = call.kernel.source.get();
  const Position position = guard.position.line == 0 ? call.kernel.position : guard.position;
  const std::string place = source != nullptr ? source->place(position) + ": " : "";
  if (guard.kind == Guard::Kind::promise)
    return fmt::format("{}{} is outside its promised range", place, in_quotes(guard.name));

  const std::string tensor = tensor_name(call, graph, guard.name);
  std::string buffer = in_quotes(source != nullptr || tensor.empty() ? guard.name : tensor);
  if (source != nullptr && !tensor.empty() && tensor != guard.name)
    buffer += fmt::format(" (tensor {})", in_quotes(tensor));
  const char* access = guard.kind == Guard::Kind::read ? "read of" : "write to";
  return fmt::format("{}a {} {} is out of bounds", place, access, buffer);
}

}  // namespace

Call with_guards(Call call, const Graph& graph, bool poisons_buffers) {
  if (!call.kernel.source) refuse_faults(call.kernel, Effort::thorough);
  auto [kernel, guards] = guarded(with_size_formulas(call.kernel, call.sizes), std::ssize(call.errors) + 1);
  for (const Guard& guard : guards) call.errors.push_back(message_of(guard, call, graph));
  if (!guards.empty()) {
    call.sizes.clear();
    call.kernel = with_size_parameters(std::move(kernel), call.sizes);
  }
  if (poisons_buffers) call.kernel = with_poisoned_buffers(std::move(call.kernel));
  return call;
}

}  // namespace ingot
