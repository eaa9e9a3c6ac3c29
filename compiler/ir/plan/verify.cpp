#include <algorithm>
#include <ingot/threads_register.hpp>

#include "compiler/ir/plan/module.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using namespace runtime;

/// Follows the steps in the order of their text, so what one arm of a branch sets counts as set from there
/// on.
class PlanVerifier {
 public:
  PlanVerifier(const EntryPlan& plan, const std::vector<Kernel>& kernels) : plan_(plan), kernels_(kernels) {}

  void run(size_t weight_bytes) {
    for (const BufferPlan& buffer : plan_.buffers) {
      const size_t arena_bytes = buffer.on_gpu ? plan_.gpu_arena_bytes : plan_.arena_bytes;
      const size_t room = buffer.kind == BufferKind::weight ? weight_bytes : arena_bytes;
      invariant(!buffer.has_offset() || buffer.place + buffer.bytes <= room,
                "a buffer ends outside its memory");
    }
    for (const Port& input : plan_.inputs) {
      set_.insert(input.shape.begin(), input.shape.end());
      if (input.is_given) set(*input.is_given);
    }
    if (const auto name = std::ranges::find(plan_.size_names, threads_register);
        name != plan_.size_names.end())
      set(name - plan_.size_names.begin());
    follow(plan_.shape_steps);
    for (const Port& output : plan_.outputs) {
      if (!output.data_dependent) read(output.shape);
    }
    follow(plan_.steps);
    for (const Port& output : plan_.outputs) read(output.shape);
  }

 private:
  void read(const std::vector<Size>& sizes) const {
    for (const Size size : sizes) {
      if (!plan_.size_names.at(size).empty() && !set_.contains(size))
        bug(fmt::format("the plan reads the size {} before it sets it", plan_.text_of(size)));
    }
  }

  void set(Size size) {
    invariant(!plan_.size_names.at(size).empty(), "the plan sets a constant");
    set_.insert(size);
  }

  void use(BufferIndex index, bool writes = false) const {
    const BufferPlan& buffer = plan_.buffers.at(index);
    if (buffer.kind == BufferKind::dynamic && !allocated_blocks_.contains(buffer.place))
      bug(fmt::format("the plan uses b{} before it allocates its block", index));
    if (writes && (buffer.kind == BufferKind::input || buffer.kind == BufferKind::weight))
      bug(fmt::format("the plan writes to the {} b{}", name_of(buffer.kind), index));
  }

  void follow(const Steps& steps) {
    for (const Step& step : steps) std::visit([this](const auto& action) { follow(action); }, step.action);
  }

  void follow(const CallStep& step) {
    const Call& call = plan_.calls.at(step.call);
    const Kernel& kernel = kernels_.at(call.kernel);
    if (std::ssize(call.buffers) != std::ranges::count_if(kernel.buffers, &Buffer::is_argument) ||
        call.sizes.size() != kernel.sizes.size() || call.on_gpu != kernel.is_on_gpu())
      bug("a call does not fit the kernel " + kernel.name);
    for (const BufferIndex buffer : call.buffers) {
      use(buffer, std::ranges::count(call.writes.value(), buffer) > 0);
      invariant(plan_.buffers[buffer].on_gpu == call.on_gpu, "a buffer is not on its call's device");
    }
    read(call.sizes);
    read({call.tasks, call.scratch_bytes, call.flops, call.bytes});
  }
  void follow(const ExternalStep& step) {
    const External& external = plan_.externals.at(step.external);
    for (size_t position = 0; const External::Tensor& tensor : external.tensors) {
      use(tensor.buffer, position++ >= external.input_count);
      read(tensor.shape);
    }
  }
  void follow(const SizeStep& step) {
    read(step.arguments);
    set(step.to);
  }
  void follow(const ReadStep& step) {
    use(step.buffer);
    set(step.to);
  }
  void follow(const DrawStep& step) { set(step.to); }
  void follow(const ExtendStep& step) { set(plan_.caches.at(step.cache).spare); }
  void follow(const CheckStep& step) {
    read({step.condition});
    read(step.values);
  }
  void follow(const AllocStep& step) {
    read({step.bytes});
    const BufferPlan& buffer = plan_.buffers.at(step.buffer);
    if (buffer.kind == BufferKind::output) return;
    invariant(buffer.kind == BufferKind::dynamic && buffer.place < plan_.block_count,
              "the plan allocates what is no block");
    allocated_blocks_.insert(buffer.place);
  }
  void follow(const CopyStep& step) {
    use(step.from);
    use(step.to, true);
    read({step.bytes, step.to_offset});
  }
  void follow(const IfStep& step) {
    read({step.condition});
    follow(step.then_steps);
    follow(step.else_steps);
  }
  void follow(const LoopStep& step) {
    read({step.condition});
    follow(step.body);
  }

  const EntryPlan& plan_;
  const std::vector<Kernel>& kernels_;
  std::set<Size> set_;
  std::set<size_t> allocated_blocks_;
};

}  // namespace

void verify(const Module& module) {
  for (const Module::Entry& entry : module.entries) {
    invariant(entry.plans.size() == module.targets.size(), "an entry lacks a plan for some target");
    for (size_t i = 0; i < entry.plans.size(); ++i)
      PlanVerifier(entry.plans[i], module.kernel_sets.at(i).kernels).run(module.weights.bytes());
  }
}

}  // namespace ingot
