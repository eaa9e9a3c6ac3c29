// One run of a plan: from the sizes to the shapes, the checks of the caller's memory, and the steps.
#include <ingot/library.h>

#include <ingot/splitmix.hpp>

#include "compiler/codegen/standalone/parts.hpp"
#include "compiler/codegen/standalone/plan_frame.hpp"

namespace ingot {
namespace {

using Status = Standalone::Status;

llvm::Function* emit_compute_shapes(const PlanCode& code) {
  PlanProcedure p(code, "compute_shapes");
  for (size_t position = 0; const std::vector<Standalone::Axis>& axes : code.entry.sizes) {
    const Word size = p.frame.free_sizes()[position++];
    p.fail_if(exceeds(size, largest_size), Status::bad_size);
    for (const auto [input, axis] : axes) p.register_of(code.plan.inputs[input].shape[axis]) = size;
  }
  p.register_of(code.arena.threads) = p.frame[Field::thread_count];
  p.register_of(code.arena.given_bytes) = p.frame[Field::arena_bytes];
  run_steps(p, code.plan.shape_steps);
  p.fail_if(exceeds(p.value(code.arena.least_bytes), largest_object(p)), Status::bad_size);
  return p.finish();
}

/// `check_overlaps(extents, first_written, count)`. An extent is a start and an end.
llvm::Function* emit_check_overlaps(llvm::Module& unit) {
  if (llvm::Function* earlier = unit.getFunction("check_overlaps")) return earlier;
  Procedure p(unit, "check_overlaps", 3);
  const Place extents = p.at(p.argument(0), p.pointer_bytes());
  p.for_(p.argument(1), p.argument(2), [&](Word written) {
    const Word start = extents[written * 2];
    const Word end = extents[written * 2 + 1];
    p.for_(0, written, [&](Word other) {
      const Word starts_before = exceeds(end, extents[other * 2]);
      p.return_if(starts_before & exceeds(extents[other * 2 + 1], start), code_of(Status::overlap));
    });
  });
  return p.finish();
}

class Run {
 public:
  explicit Run(const PlanCode& code) : p_(code, "run"), plan_(code.plan), arena_(code.arena) {}

  llvm::Function* emit(llvm::Function* compute_shapes) {
    p_.pass_on(p_.call(compute_shapes, {frame_.address()}));
    check_memory();
    begin();
    number_inputs();
    run_steps(p_, plan_.steps);
    spell_outputs();
    return p_.finish();
  }

 private:
  void check_memory() {
    const Word arena = frame_[Field::arena];
    p_.fail_if(equal(arena, 0) | (arena & (INGOT_BUFFER_ALIGNMENT - 1)), Status::bad_arena);
    p_.fail_if(frame_[Field::arena_bytes] < p_.value(arena_.least_bytes), Status::arena_too_small);

    const size_t ports = plan_.inputs.size() + plan_.outputs.size();
    const Place extents = p_.array(2 * (ports + 1), p_.pointer_bytes());
    for (size_t port = 0; port < ports; ++port) check_tensor(port, extents[2 * port]);
    extents[2 * ports] = arena;
    extents[2 * ports + 1] = arena + frame_[Field::arena_bytes];
    p_.pass_on(
        p_.call(emit_check_overlaps(p_.module()), {extents.address(), plan_.inputs.size(), ports + 1}));
  }

  void check_tensor(size_t position, const Place& extent) {
    const size_t output = position - plan_.inputs.size();
    const runtime::Port& port =
        position < plan_.inputs.size() ? plan_.inputs[position] : plan_.outputs[output];
    const int64_t element = runtime::is_string(port.dtype)
                                ? p_.pointer_bytes()
                                : static_cast<int64_t>(runtime::element_bytes(port.dtype));
    const Word elements =
        port.data_dependent ? Word(frame_.capacities()[output]) : p_.value(arena_.port_elements[position]);
    p_.fail_if(exceeds(elements, largest_object(p_) / element), Status::bad_size);

    // Any pointer will do for an empty tensor, but kernels may still form addresses from it.
    const Word given = frame_.ports()[position];
    const Word start = p_.select(elements, given, frame_[Field::arena]);
    p_.fail_if(equal(start, 0) | (start & (element - 1)), Status::bad_tensor);
    frame_.ports()[position] = start;
    extent[0] = p_.select(elements, start, 0);
    extent[1] = extent[0] + elements * element;

    if (!port.data_dependent || !has_free_shape(plan_, port)) return;
    const Word shape = frame_.shapes()[output];
    p_.fail_if(equal(shape, 0) | (shape & 7), Status::bad_tensor);
    p_.clear(shape, port.shape.size() * sizeof(int64_t));
  }

  void begin() {
    frame_[Field::shares] = frame_[Field::arena] + p_.value(arena_.shares_offset);
    frame_[Field::scratch] = p_.address_of(arena_.scratch);
    frame_[Field::scratch_stride] = p_.value(arena_.scratch.bytes);
    frame_[Field::last_forward_kernel] = 0;
    const size_t draws = p_.code.frame.registers - p_.code.frame.draw_counts;
    if (draws == 0) return;
    frame_[Field::random_state] = splitmix::scrambled(frame_[Field::seed] ^ UINT64_MAX);
    p_.clear(frame_.draw_counts().address(), draws * sizeof(uint64_t));
  }

  StringTables string_tables() {
    const Word known = p_.address_of(plan_.strings.value());
    if (!arena_.new_strings) return {known, 0, 0};
    const Word slots = p_.value(arena_.new_strings->bytes) / p_.pointer_bytes();
    return {known, p_.address_of(*arena_.new_strings), slots};
  }

  void number_inputs() {
    if (!arena_.new_strings) return;
    const StringTables tables = string_tables();
    p_.clear(tables.new_strings, p_.value(arena_.new_strings->bytes));
    for (size_t position = 0; position < plan_.inputs.size(); ++position) {
      const runtime::Port& port = plan_.inputs[position];
      if (!runtime::is_string(port.dtype)) continue;
      const Word numbers = p_.address_of(port.buffer);
      const Word count = p_.value(arena_.port_elements[position]);
      number_strings(p_, tables, frame_.ports()[position], numbers, count);
    }
  }

  void spell_outputs() {
    for (size_t position = 0; position < plan_.outputs.size(); ++position) {
      const runtime::Port& port = plan_.outputs[position];
      if (!runtime::is_string(port.dtype)) continue;
      const Word count = p_.elements_of(port);
      if (port.data_dependent) {
        p_.publish_shape(position);
        p_.fail_if(frame_.capacities()[position] < count, Status::output_too_small);
      }
      const StringTables tables = string_tables();
      const Word spelled = p_.weights() + p_.code.entry.spelled_strings.value();
      const Word numbers = p_.address_of(port.buffer);
      spell_strings(p_, tables, spelled, numbers, frame_.ports()[plan_.inputs.size() + position], count);
    }
  }

  PlanProcedure p_;
  const Frame& frame_ = p_.frame;
  const runtime::EntryPlan& plan_;
  const ArenaLayout& arena_;
};

}  // namespace

PlanFunctions emit_plan(const PlanCode& code) {
  llvm::Function* compute_shapes = emit_compute_shapes(code);
  return {compute_shapes, Run(code).emit(compute_shapes)};
}

}  // namespace ingot
