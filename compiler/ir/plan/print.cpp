#include <fmt/core.h>

#include "compiler/ir/plan/module.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using namespace runtime;

/// Buffer 3 is b3, and a register goes by its name or its constant.
struct PlanPrinter {
  const EntryPlan& plan;
  const std::vector<Kernel>& kernels;
  const std::vector<std::string>& functions;

  [[nodiscard]] std::string whole() const {
    std::string all;
    for (const Port& port : plan.inputs) all += "input " + text(port);
    for (const Port& port : plan.outputs) all += "output " + text(port);
    for (size_t i = 0; i < plan.buffers.size(); ++i)
      all += fmt::format("b{} = {}\n", i, text(plan.buffers[i]));
    for (const External& external : plan.externals) {
      if (external.runs_once) all += "once " + text(external) + "\n";
    }
    return all + "shapes " + text(plan.shape_steps) + "\nsteps " + text(plan.steps) + "\n";
  }

  [[nodiscard]] std::string text(Size size) const { return plan.text_of(size); }
  [[nodiscard]] std::string text(const std::vector<Size>& sizes) const {
    return join(sizes, ", ", [&](Size size) { return text(size); });
  }
  [[nodiscard]] std::string text(const Port& port) const {
    return fmt::format("b{}: {}[{}]\n", port.buffer, element_type_name(port.dtype), text(port.shape));
  }
  static std::string text(const BufferPlan& buffer) {
    std::string line = fmt::format("{} {}", name_of(buffer.kind), in_quotes(buffer.name));
    if (buffer.is_fixed()) line += ", " + counted(buffer.bytes, "byte");
    if (buffer.has_offset()) line += fmt::format(" at {}", buffer.place);
    if (buffer.kind == BufferKind::dynamic) line += fmt::format(", in block {}", buffer.place);
    return buffer.on_gpu ? line + ", on the GPU" : line;
  }
  [[nodiscard]] std::string text(const External& external) const {
    const auto buffer = [](const External::Tensor& tensor) { return fmt::format("b{}", tensor.buffer); };
    return fmt::format("external {}({})", functions[external.function], join(external.tensors, ", ", buffer));
  }

  [[nodiscard]] std::string text(const Steps& steps) const {
    std::string block = "{\n";
    for (const Step& step : steps) {
      block += "  ";
      for (const char letter : std::visit([&](const auto& action) { return text(action); }, step.action))
        block.append(1, letter).append(letter == '\n' ? "  " : "");
      block += '\n';
    }
    return block + "}";
  }

  [[nodiscard]] std::string text(const CallStep& step) const {
    const Call& call = plan.calls[step.call];
    const auto buffer = [](BufferIndex index) { return fmt::format("b{}", index); };
    return fmt::format("call {}({}; {}), tasks {}", kernels[call.kernel].name,
                       join(call.buffers, ", ", buffer), text(call.sizes), text(call.tasks));
  }
  [[nodiscard]] std::string text(const ExternalStep& step) const {
    return text(plan.externals[step.external]);
  }
  [[nodiscard]] std::string text(const SizeStep& step) const {
    return fmt::format("{} = {}({})", text(step.to), name_of(step.function), text(step.arguments));
  }
  [[nodiscard]] std::string text(const ReadStep& step) const {
    return fmt::format("{} = b{}[{}]", text(step.to), step.buffer, step.index);
  }
  [[nodiscard]] std::string text(const DrawStep& step) const { return text(step.to) + " = draw"; }
  [[nodiscard]] std::string text(const CheckStep& step) const {
    return fmt::format("check {}, else {}({})", text(step.condition), in_quotes(step.message),
                       text(step.values));
  }
  [[nodiscard]] std::string text(const AllocStep& step) const {
    return fmt::format("{} b{}, {} bytes", step.keep ? "realloc" : "alloc", step.buffer, text(step.bytes));
  }
  [[nodiscard]] std::string text(const ExtendStep& step) const {
    const CachePlan& cache = plan.caches[step.cache];
    return fmt::format("{} = extend b{} to b{}", text(cache.spare), plan.inputs[cache.input].buffer,
                       plan.outputs[cache.output].buffer);
  }
  [[nodiscard]] std::string text(const CopyStep& step) const {
    return fmt::format("copy b{} to b{} + {}, {} bytes", step.from, step.to, text(step.to_offset),
                       text(step.bytes));
  }
  [[nodiscard]] std::string text(const IfStep& step) const {
    return fmt::format("if {} {} else {}", text(step.condition), text(step.then_steps),
                       text(step.else_steps));
  }
  [[nodiscard]] std::string text(const LoopStep& step) const {
    return fmt::format("while {} {}", text(step.condition), text(step.body));
  }
};

}  // namespace

std::string to_text(const Module& module) {
  std::string text;
  for (const auto& [name, plans, interface] : module.entries) {
    for (size_t i = 0; i < plans.size(); ++i) {
      text += fmt::format("entry {} for {}\n", in_quotes(name), module.targets[i].cpu);
      text += PlanPrinter{plans[i], module.kernel_sets[i].kernels, module.functions}.whole();
    }
  }
  return text;
}

}  // namespace ingot
