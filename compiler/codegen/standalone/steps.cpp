// The steps of a plan as code. runtime/exec/executor.cpp is their other meaning, and the two must agree.
#include <llvm/IR/Module.h>

#include <algorithm>
#include <ingot/splitmix.hpp>
#include <span>
#include <variant>

#include "compiler/codegen/standalone/plan_frame.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using runtime::SizeFunction;
using Status = Standalone::Status;

/// LLVM's time grows faster than a function does.
constexpr size_t most_steps_in_a_function = 32;

/// For a positive divisor. Flipping the bits of a negative dividend makes it round down too.
Word floor_quotient(Word a, Word divisor) {
  const Word flip = 0 - (a < 0);
  return ((a ^ flip) / divisor) ^ flip;
}

/// `divide(a, b)` rounds down, and gives 0 for a divisor of 0. Neither may be the lowest number.
llvm::Function* emit_divide(llvm::Module& unit) {
  if (llvm::Function* earlier = unit.getFunction("divide")) return earlier;
  Procedure p(unit, "divide", 2);
  const Word a = p.argument(0);
  const Word b = p.argument(1);
  p.return_if(equal(b, 0), 0);
  return p.finish(floor_quotient(p.select(b < 0, 0 - a, a), max(b, 0 - b)));
}

Word quotient(PlanProcedure& p, Word a, Word b) {
  if (b.as_constant() > 0) return floor_quotient(a, b);
  p.fail_if(equal(min(a, b), INT64_MIN), Status::bad_size);
  return p.call(emit_divide(p.module()), {a, b});
}

Word combine(PlanProcedure& p, SizeFunction function, Word a, Word b) {
  switch (function) {
    case SizeFunction::add: p.fail_if(sum_overflows(a, b), Status::bad_size); return a + b;
    case SizeFunction::mul: return p.product(a, b);
    case SizeFunction::min: return min(a, b);
    case SizeFunction::max: return max(a, b);
    case SizeFunction::div: return quotient(p, a, b);
    case SizeFunction::mod: return p.select(b, a - quotient(p, a, b) * b, 0);
    case SizeFunction::eq: return equal(a, b);
    case SizeFunction::ne: return differs(a, b);
    case SizeFunction::lt: return a < b;
    case SizeFunction::le: return a <= b;
    case SizeFunction::logical_and: return differs(a, 0) & differs(b, 0);
    case SizeFunction::logical_or: return differs(a | b, 0);
    default: bug("a function of sizes takes too many");
  }
}

class StepWriter {
 public:
  /// Each group of steps is a function of its own.
  void run(PlanProcedure& p, std::span<const runtime::Step> steps) {
    for (size_t first = 0; first < steps.size(); first += most_steps_in_a_function) {
      PlanProcedure group(p.code, "steps");
      for (const runtime::Step& step :
           steps.subspan(first, std::min(most_steps_in_a_function, steps.size() - first)))
        std::visit([&](const auto& action) { run(group, action); }, step.action);
      p.pass_on(p.call(group.finish(), {p.frame.address()}));
    }
  }

 private:
  static void run(PlanProcedure& p, const runtime::CallStep& step) {
    const runtime::Call& call = p.code.plan.calls[step.call];
    for (size_t i = 0; i < call.buffers.size(); ++i)
      p.frame.buffer_arguments()[i] = p.address_of(call.buffers[i]);
    for (size_t i = 0; i < call.sizes.size(); ++i) p.frame.size_arguments()[i] = p.value(call.sizes[i]);
    const Word tasks = p.value(call.tasks);
    const Word scratch_bytes = p.value(call.scratch_bytes);
    if (!p.code.plan.is_constant(call.scratch_bytes))
      p.fail_if((0 < tasks) & exceeds(scratch_bytes, p.value(p.code.arena.scratch.bytes)),
                Status::arena_too_small);

    const std::string symbol = p.code.standalone.private_symbol(p.code.kernels[call.kernel].name);
    auto* kernel = llvm::cast<llvm::Function>(
        p.code.unit.getOrInsertFunction(symbol, kernel_type(p.builder())).getCallee());
    kernel->setVisibility(llvm::GlobalValue::HiddenVisibility);
    const Word error =
        p.call(p.code.launch, {p.frame.address(), p.word(kernel), tasks, differs(scratch_bytes, 0)});
    if (!call.errors.empty())
      p.return_if(error, error + (p.code.standalone.first_statuses.at(call.errors) - 1));
  }

  static void run(PlanProcedure& p, const runtime::SizeStep& step) {
    const auto argument = [&](size_t i) { return p.value(step.arguments[i]); };
    Word result = argument(0);
    if (step.function == SizeFunction::logical_not) {
      result = equal(result, 0);
    } else if (step.function == SizeFunction::select) {
      const Word if_true = argument(1);
      result = p.select(result, if_true, argument(2));
    } else {
      for (size_t i = 1; i < step.arguments.size(); ++i)
        result = combine(p, step.function, result, argument(i));
    }
    p.register_of(step.to) = result;
  }

  static void run(PlanProcedure& p, const runtime::ReadStep& step) {
    p.register_of(step.to) = p.at(p.address_of(step.buffer), 8)[step.index];
  }

  /// With a seed of 0, the keys are those of a Context's first run after that seed.
  void run(PlanProcedure& p, const runtime::DrawStep& step) {
    const Place state = step.seed ? p.frame.draw_counts()[draw_count_] : p.frame[Field::random_state];
    ++draw_count_;
    state = state + splitmix::step;
    Word counter = state;
    if (step.seed)
      counter = counter + splitmix::scrambled<Word>(p.frame[Field::seed]) + splitmix::scrambled(*step.seed);
    p.register_of(step.to) = splitmix::key_of(counter);
  }

  static void run(PlanProcedure& p, const runtime::CheckStep& step) {
    p.return_if(equal(p.value(step.condition), 0), p.code.standalone.first_statuses.at({step.message}));
  }

  /// Nothing moves, so there is nothing to keep.
  static void run(PlanProcedure& p, const runtime::AllocStep& step) {
    const runtime::EntryPlan& plan = p.code.plan;
    const runtime::BufferPlan& buffer = plan.buffers[step.buffer];
    const Word bytes = p.value(step.bytes);
    p.fail_if(bytes < 0, Status::bad_size);
    if (buffer.kind == runtime::BufferKind::dynamic) {
      p.fail_if(p.value(p.code.arena.blocks[buffer.place].bytes) < bytes, Status::arena_too_small);
      return;
    }
    p.publish_shape(buffer.place);
    const runtime::Port& port = plan.outputs[buffer.place];
    const Word capacity = p.frame.capacities()[buffer.place];
    p.fail_if(capacity < p.elements_of(port), Status::output_too_small);
    p.fail_if(capacity * runtime::element_bytes(port.dtype) < bytes, Status::output_too_small);
  }

  static void run(PlanProcedure& p, const runtime::CopyStep& step) {
    const Word bytes = p.value(step.bytes);
    const Word offset = p.value(step.to_offset);
    p.fail_if((bytes | offset) < 0, Status::bad_size);
    const Word from = p.address_of(step.from);
    p.move(p.address_of(step.to) + offset, from, bytes);
  }

  void run(PlanProcedure& p, const runtime::IfStep& step) {
    p.if_(p.value(step.condition), [&] { run(p, step.then_steps); }, [&] { run(p, step.else_steps); });
  }

  void run(PlanProcedure& p, const runtime::LoopStep& step) {
    p.while_([&] { return p.value(step.condition); }, [&] { run(p, step.body); });
  }

  static void run(PlanProcedure&, const runtime::ExternalStep&) {
    bug("a standalone model calls an external function");
  }
  static void run(PlanProcedure&, const runtime::ExtendStep&) { bug("a standalone model has a cache"); }

  size_t draw_count_ = 0;
};

}  // namespace

void run_steps(PlanProcedure& procedure, const runtime::Steps& steps) { StepWriter().run(procedure, steps); }

}  // namespace ingot
