#include "compiler/plan/dispatch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ingot/threads_register.hpp>
#include <span>
#include <unordered_map>
#include <utility>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using namespace runtime;

/// What one version does in a run, in the registers and buffers of the joint plan.
struct Arm {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Steps shape_steps;
  Steps steps;
};

/// Adds the registers, buffers and calls of one plan to another.
class Appender {
 public:
  Appender(EntryPlan& to, const EntryPlan& from)
      : to_(to), from_(from), first_call_(to.calls.size()), first_external_(to.externals.size()) {
    add_registers();
    add_buffers();
    for (Call call : from.calls) {
      renumber(sizes_, call.tasks, call.scratch_bytes, call.flops, call.bytes, call.sizes);
      renumber(buffers_, call.buffers, call.writes);
      to.calls.push_back(std::move(call));
    }
    for (External external : from.externals) {
      for (External::Tensor& tensor : external.tensors) {
        renumber(sizes_, tensor.shape);
        renumber(buffers_, tensor.buffer);
      }
      to.externals.push_back(std::move(external));
    }
  }

  [[nodiscard]] Arm arm() const {
    Arm arm{from_.inputs, from_.outputs, from_.shape_steps, from_.steps};
    for (Port& port : arm.inputs) adopt(port);
    for (Port& port : arm.outputs) adopt(port);
    adopt(arm.shape_steps);
    adopt(arm.steps);
    return arm;
  }

 private:
  using Numbers = std::vector<uint32_t>;

  static void renumber(const Numbers& numbers, uint32_t& item) { item = numbers[item]; }
  static void renumber(const Numbers& numbers, Numbers& items) {
    for (uint32_t& item : items) item = numbers[item];
  }
  static void renumber(const Numbers& numbers, std::optional<uint32_t>& item) {
    if (item) renumber(numbers, *item);
  }
  static void renumber(const Numbers& numbers, std::optional<Numbers>& items) {
    if (items) renumber(numbers, *items);
  }
  static void renumber(const Numbers& numbers, auto& first, auto& second, auto&... others) {
    renumber(numbers, first);
    renumber(numbers, second, others...);
  }

  /// The two share the sizes of the inputs, the room of each cache, and the number of threads.
  void add_registers() {
    std::unordered_map<std::string, Size> shared;
    for (const Port& input : to_.inputs) {
      for (const Size size : input.shape) shared.emplace(to_.size_names[size], size);
    }
    for (size_t i = 0; i < from_.caches.size(); ++i) {
      shared.emplace(from_.size_names[from_.caches[i].spare], to_.caches[i].spare);
    }
    if (const auto name = std::ranges::find(to_.size_names, threads_register); name != to_.size_names.end())
      shared.emplace(*name, name - to_.size_names.begin());
    for (Size size = 0; size < from_.size_names.size(); ++size) {
      const std::string& name = from_.size_names[size];
      if (!from_.is_constant(size) && shared.contains(name)) {
        sizes_.push_back(shared.at(name));
      } else {
        const bool is_own = name.starts_with("size.") && name != threads_register;
        sizes_.push_back(to_.add_register(is_own ? name + "'" : name, from_.initial_registers[size]));
      }
    }
  }

  /// On a CPU they share their working memory too. A GPU may still be using that of the run before.
  void add_buffers() {
    const bool is_apart = std::ranges::any_of(to_.buffers, &BufferPlan::on_gpu);
    const size_t arena_start = is_apart ? to_.arena_bytes : 0;
    const size_t first_block = is_apart ? to_.block_count : 0;
    for (BufferPlan buffer : from_.buffers) {
      const bool is_port = buffer.kind == BufferKind::input || buffer.kind == BufferKind::output;
      const auto& ports = buffer.kind == BufferKind::input ? to_.inputs : to_.outputs;
      if (is_port && buffer.place < ports.size()) {
        invariant(ports[buffer.place].name == buffer.name, "two versions of a model differ in their ports");
        buffers_.push_back(ports[buffer.place].buffer);
        continue;
      }
      if (buffer.kind == BufferKind::arena) buffer.place += buffer.on_gpu ? to_.gpu_arena_bytes : arena_start;
      if (buffer.kind == BufferKind::dynamic) buffer.place += first_block;
      buffers_.push_back(to_.buffers.size());
      to_.buffers.push_back(std::move(buffer));
    }
    if (from_.strings && !to_.strings) to_.strings = buffers_[*from_.strings];
    to_.arena_bytes = std::max(to_.arena_bytes, arena_start + from_.arena_bytes);
    to_.gpu_arena_bytes += from_.gpu_arena_bytes;
    to_.block_count = std::max(to_.block_count, first_block + from_.block_count);
  }

  void adopt(Port& port) const {
    renumber(sizes_, port.shape, port.rank, port.is_given);
    renumber(buffers_, port.buffer, port.default_buffer);
  }
  void adopt(Steps& steps) const {
    for (Step& step : steps) std::visit([this](auto& action) { adopt(action); }, step.action);
  }
  void adopt(CallStep& step) const { step.call += first_call_; }
  void adopt(ExternalStep& step) const { step.external += first_external_; }
  void adopt(SizeStep& step) const { renumber(sizes_, step.to, step.arguments); }
  void adopt(DrawStep& step) const { renumber(sizes_, step.to); }
  void adopt(CheckStep& step) const { renumber(sizes_, step.condition, step.values); }
  void adopt(ExtendStep&) const {}
  void adopt(ReadStep& step) const {
    renumber(sizes_, step.to);
    renumber(buffers_, step.buffer);
  }
  void adopt(AllocStep& step) const {
    renumber(sizes_, step.bytes);
    renumber(buffers_, step.buffer);
  }
  void adopt(CopyStep& step) const {
    renumber(sizes_, step.bytes, step.to_offset);
    renumber(buffers_, step.from, step.to);
  }
  void adopt(IfStep& step) const {
    renumber(sizes_, step.condition);
    adopt(step.then_steps);
    adopt(step.else_steps);
  }
  void adopt(LoopStep& step) const {
    renumber(sizes_, step.condition);
    adopt(step.body);
  }

  EntryPlan& to_;
  const EntryPlan& from_;
  size_t first_call_;
  size_t first_external_;
  Numbers sizes_;
  Numbers buffers_;
};

class Dispatcher {
 public:
  Dispatcher(EntryPlan special, const EntryPlan& general)
      : plan_(std::move(special)),
        special_{plan_.inputs, plan_.outputs, std::exchange(plan_.shape_steps, {}),
                 std::exchange(plan_.steps, {})},
        general_(Appender(plan_, general).arm()) {}

  EntryPlan run() && {
    plan_.inputs = general_.inputs;
    invariant(special_.outputs.size() == general_.outputs.size(),
              "two versions of a model differ in their ports");
    for (size_t position = 0; position < plan_.outputs.size(); ++position) join_output(position);
    for (Arm* arm : {&special_, &general_}) publish_shapes(*arm);
    const Size fits = test_inputs();
    plan_.shape_steps.push_back(
        {IfStep{fits, std::move(special_.shape_steps), std::move(general_.shape_steps)}});
    plan_.steps.push_back({IfStep{fits, std::move(special_.steps), std::move(general_.steps)}});
    return std::move(plan_);
  }

 private:
  Size constant(int64_t value) { return plan_.add_register({}, value); }
  Size new_register() { return plan_.add_register(fmt::format("size.d{}", register_count_++)); }
  [[nodiscard]] bool are_same(Size a, Size b) const {
    return plan_.text_of(a) == plan_.text_of(b) && plan_.is_constant(a) == plan_.is_constant(b);
  }

  Size compute(SizeFunction function, std::vector<Size> arguments) {
    const Size result = new_register();
    plan_.shape_steps.push_back({SizeStep{result, function, std::move(arguments)}});
    return result;
  }

  Size test_inputs() {
    std::vector<Size> tests(2, constant(1));  // `and` takes two or more
    for (size_t position = 0; const Port& assumed : special_.inputs) {
      const Port& input = general_.inputs[position++];
      for (size_t axis = 0; axis < input.shape.size(); ++axis) {
        if (are_same(input.shape[axis], assumed.shape[axis])) continue;
        tests.push_back(compute(SizeFunction::eq, {input.shape[axis], assumed.shape[axis]}));
      }
    }
    for (const Port& input : std::span(general_.inputs).subspan(special_.inputs.size())) {
      tests.push_back(compute(SizeFunction::logical_not, {input.is_given.value()}));
    }
    const Size fits = plan_.add_register(std::string(special_version_register));
    plan_.shape_steps.push_back({SizeStep{fits, SizeFunction::logical_and, std::move(tests)}});
    return fits;
  }

  /// Gives both arms' ports one rank, and the joint port a register of its own wherever their sizes differ.
  void join_output(size_t position) {
    Port& first = special_.outputs[position];
    Port& second = general_.outputs[position];
    if (first.rank || second.rank || first.shape.size() != second.shape.size()) {
      const size_t highest = std::max(first.shape.size(), second.shape.size());
      for (Port* port : {&first, &second}) {
        if (!port->rank) port->rank = constant(std::ssize(port->shape));
        port->shape.insert(port->shape.begin(), highest - port->shape.size(), constant(1));
      }
    }
    Port& joint = plan_.outputs[position] = first;
    joint.data_dependent = first.data_dependent || second.data_dependent;
    if (joint.rank) joint.rank = new_register();
    for (size_t axis = 0; axis < joint.shape.size(); ++axis) {
      if (!are_same(first.shape[axis], second.shape[axis])) joint.shape[axis] = new_register();
      const Size named = plan_.is_constant(first.shape[axis]) ? joint.shape[axis] : first.shape[axis];
      joint.dim_names.push_back(plan_.size_names[named]);
    }
  }

  /// Appends the steps that set the joint port's registers from the arm's.
  void publish_shape(const Arm& arm, size_t position, Steps& steps) const {
    const Port& own = arm.outputs[position];
    const Port& joint = plan_.outputs[position];
    const auto set = [&](Size to, Size from) {
      if (!are_same(to, from)) steps.push_back({SizeStep{to, SizeFunction::copy, {from}}});
    };
    for (size_t axis = 0; axis < joint.shape.size(); ++axis) set(joint.shape[axis], own.shape[axis]);
    if (joint.rank && own.rank) set(*joint.rank, *own.rank);
  }

  /// The position of the output whose shape the runtime reads at this step, if any.
  [[nodiscard]] std::optional<size_t> sized_at(const Step& step) const {
    if (const auto* extend = std::get_if<ExtendStep>(&step.action)) return plan_.caches[extend->cache].output;
    const auto* alloc = std::get_if<AllocStep>(&step.action);
    if (alloc == nullptr || plan_.buffers[alloc->buffer].kind != BufferKind::output) return std::nullopt;
    return plan_.buffers[alloc->buffer].place;
  }

  void publish_late_shapes(const Arm& arm, Steps& steps) const {
    for (Step& step : std::exchange(steps, {})) {
      if (auto* branch = std::get_if<IfStep>(&step.action)) {
        publish_late_shapes(arm, branch->then_steps);
        publish_late_shapes(arm, branch->else_steps);
      }
      if (auto* loop = std::get_if<LoopStep>(&step.action)) publish_late_shapes(arm, loop->body);
      if (const auto position = sized_at(step); position && arm.outputs[*position].data_dependent) {
        publish_shape(arm, *position, steps);
      }
      steps.push_back(std::move(step));
    }
  }

  void publish_shapes(Arm& arm) {
    publish_late_shapes(arm, arm.steps);
    for (size_t position = 0; position < arm.outputs.size(); ++position) {
      if (arm.outputs[position].data_dependent) continue;
      publish_shape(arm, position, arm.shape_steps);
      const Port& joint = plan_.outputs[position];
      if (joint.data_dependent && !joint.cache) {
        arm.steps.insert(arm.steps.begin(), {AllocStep{joint.buffer, constant(0), false}});
      }
    }
  }

  EntryPlan plan_;
  Arm special_;
  Arm general_;
  size_t register_count_ = 0;
};

}  // namespace

EntryPlan dispatch(EntryPlan special, const EntryPlan& general) {
  if (!std::ranges::equal(special.caches, general.caches, {}, &CachePlan::input, &CachePlan::input))
    throw Error("whether an output extends its cache depends on the inputs' shapes", "bind it with --state");
  return Dispatcher(std::move(special), general).run();
}

void name_dimensions(EntryPlan& plan, const std::map<std::string, std::string>& names) {
  for (std::vector<Port>* ports : {&plan.inputs, &plan.outputs}) {
    for (Port& port : *ports) {
      std::vector<std::string> given;
      bool differ = false;
      for (size_t axis = 0; axis < port.shape.size(); ++axis) {
        const auto found = names.find(plan.dim_name(port, axis));
        given.push_back(found != names.end() ? found->second : plan.dim_name(port, axis));
        differ = differ || given.back() != plan.size_names[port.shape[axis]];
      }
      port.dim_names = differ ? given : std::vector<std::string>();
    }
  }
}

}  // namespace ingot
