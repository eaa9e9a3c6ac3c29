#include "compiler/codegen/standalone/plan_frame.hpp"

#include <llvm/IR/Module.h>

#include <algorithm>

#include "compiler/support/error.hpp"

namespace ingot {

PlanCode::PlanCode(llvm::Module& unit, const Module& module, size_t index, size_t target,
                   const FrameLayout& frame, llvm::Function* launch)
    : unit(unit),
      standalone(*module.standalone),
      entry(standalone.entries[index]),
      plan(module.entries[index].plans[target]),
      arena(entry.layouts[target]),
      kernels(module.kernel_sets[target].kernels),
      frame(frame),
      launch(launch),
      slots(plan.size_names.size()) {
  size_t next = 0;
  for (runtime::Size size = 0; size < slots.size(); ++size) {
    if (!plan.is_constant(size)) slots[size] = next++;
  }
}

Word PlanCode::value(Procedure& procedure, const Frame& state, runtime::Size size) const {
  if (!plan.is_constant(size)) return state.registers()[slots[size]];
  return procedure.constant(plan.initial_registers[size]);
}

Word PlanProcedure::weights() {
  auto* start = llvm::cast<llvm::GlobalVariable>(code.unit.getOrInsertGlobal(
      code.standalone.weights_symbol(), llvm::ArrayType::get(builder().getInt8Ty(), 0)));
  start->setVisibility(llvm::GlobalValue::HiddenVisibility);
  // Or the offsets would go into the relocations, which have as few as 21 bits for them.
  return word(builder().CreateFreeze(start));
}

Word PlanProcedure::address_of(runtime::BufferIndex index) {
  const runtime::BufferPlan& buffer = code.plan.buffers[index];
  switch (buffer.kind) {
    case runtime::BufferKind::input: return frame.ports()[buffer.place];
    case runtime::BufferKind::output: return frame.ports()[code.plan.inputs.size() + buffer.place];
    case runtime::BufferKind::weight: return weights() + buffer.place;
    case runtime::BufferKind::arena: return frame[Field::arena] + buffer.place;
    case runtime::BufferKind::dynamic: return address_of(code.arena.blocks[buffer.place]);
    default: bug("a standalone model keeps a buffer");
  }
}

Word PlanProcedure::product(Word a, Word b) {
  fail_if(product_overflows(a, b), Standalone::Status::bad_size);
  return a * b;
}

Word PlanProcedure::elements_of(const runtime::Port& port) {
  Word elements = constant(1);
  for (const runtime::Size size : port.shape) {
    fail_if(value(size) < 0, Standalone::Status::bad_size);
    elements = product(elements, value(size));
  }
  return elements;
}

void PlanProcedure::publish_shape(size_t output) {
  const runtime::Port& port = code.plan.outputs[output];
  if (!has_free_shape(code.plan, port)) return;
  const auto publish = [&](Word address, const std::vector<runtime::Size>& sizes) {
    if_(address, [&] {
      for (size_t i = 0; i < sizes.size(); ++i) at(address, 8)[i] = value(sizes[i]);
    });
  };
  publish(frame.shapes()[output], port.shape);
  if (port.rank) publish(frame.ranks()[output], {*port.rank});
}

}  // namespace ingot
