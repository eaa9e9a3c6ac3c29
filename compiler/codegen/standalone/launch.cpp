// Deals a call's tasks out as the runtime's TaskScheduler does, but to the jobs of the caller's parallel_for.
#include <ingot/library.h>

#include "compiler/codegen/standalone/parts.hpp"

namespace ingot {
namespace {

constexpr int64_t share_words = ArenaLayout::line_bytes / 8;
constexpr uint64_t low_half = 0xffffffff;

/// `run_tasks(frame, first, end, scratch)` gives the kernel's status.
llvm::Function* emit_run_tasks(llvm::Module& unit, const FrameLayout& layout, const Target& target) {
  Procedure p(unit, "run_tasks", 4);
  const Frame frame(p, layout, p.argument(0));
  const auto run = [&](Word first, Word end) {
    return p.call(
        kernel_type(p.builder()), frame[Field::kernel],
        {frame.buffer_arguments().address(), frame.size_arguments().address(), first, end, p.argument(3)});
  };
  const Word first = p.argument(1);
  const Word end = p.argument(2);
  const Place status = p.variable(0);
  // An engine optimises a function once it has run for a while, but only later calls gain from that.
  const bool takes_one_by_one = target.system == System::webassembly;
  p.if_(
      frame[Field::is_backwards] | takes_one_by_one,
      [&] {
        p.for_(0, end - first, [&](Word done) {
          const Word task = p.select(frame[Field::is_backwards], end - done - 1, first + done);
          const Word outcome = run(task, task + 1);
          status = max(status, outcome);
        });
      },
      [&] { status = run(first, end); });
  return p.finish(status);
}

void clear_header(Procedure& p, const Frame& frame, Word scratch) {
  p.if_(frame[Field::uses_scratch], [&] { p.clear(scratch, INGOT_SCRATCH_HEADER_BYTES); });
}

/// Tasks go in units, so that a range of them fits one word: its first in the low half, and its end.
struct Shares {
  Shares(Procedure& p, const Frame& frame)
      : words(p.at(frame[Field::shares], 8)),
        tasks(frame[Field::tasks]),
        width(frame[Field::width]),
        units(tasks) {
    const Place few = p.variable(tasks);
    p.if_(tasks >> 31, [&] { few = (tasks - 1) / tasks_per_unit + 1; });
    units = few;
  }

  Place operator[](Word thread) const { return words[thread * share_words]; }
  [[nodiscard]] Word start_of(Word thread) const { return (units * thread + width - 1) / width; }

  Place words;
  Word tasks;
  Word width;
  Word tasks_per_unit = (tasks >> 31) + 1;
  Word units;
};

/// A thread eats its own share from the front, and then the others' from the back, half of what is left at a
/// time.
void work(Procedure& p, const Frame& frame, Word self, llvm::Function* run_tasks) {
  const Shares shares(p, frame);
  const Word scratch = frame[Field::scratch] + self * frame[Field::scratch_stride];
  clear_header(p, frame, scratch);
  const auto run_units = [&](Word owner, Word first_unit, Word end_unit) {
    const Place first = p.variable(first_unit);
    p.if_(frame[Field::is_backwards],
          [&] { first = shares.start_of(owner) + shares.start_of(owner + 1) - end_unit; });
    const Word end = min((first + end_unit - first_unit) * shares.tasks_per_unit, shares.tasks);
    const Word status = p.call(run_tasks, {frame.address(), first * shares.tasks_per_unit, end, scratch});
    p.if_(status, [&] { frame[Field::status].store_atomically(status); });
  };
  p.for_(self, self + shares.width, [&](Word turn) {
    const Word owner = p.select(turn < shares.width, turn, turn - shares.width);
    const Word is_own = equal(owner, self);
    const Place left = p.variable(0);
    const auto has_units_left = [&] {
      left = shares[owner].load_atomically();
      return differs(left & low_half, left >> 32);
    };
    p.while_(has_units_left, [&] {
      const Word first = left & low_half;
      const Word end = left >> 32;
      const Word half = (end - first + 1) >> 1;
      const Word cut = p.select(is_own, first + half, end - half);
      const Word rest = p.select(is_own, cut | end << 32, first | cut << 32);
      p.if_(shares[owner].compare_and_swap(left, rest),
            [&] { run_units(owner, p.select(is_own, first, cut), p.select(is_own, cut, end)); });
    });
  });
}

/// `void job(void* frame, size_t index)`
llvm::Function* emit_job(llvm::Module& unit, const FrameLayout& layout, const Target& target,
                         llvm::Function* run_tasks) {
  llvm::IRBuilder<> types(unit.getContext());
  Procedure p(unit, "job",
              llvm::FunctionType::get(types.getVoidTy(), {types.getPtrTy(), types.getInt64Ty()}, false),
              llvm::GlobalValue::InternalLinkage);
  in_ieee_mode(p, target, [&] { work(p, Frame(p, layout, p.argument(0)), p.argument(1), run_tasks); });
  return p.finish();
}

void run_in_parallel(Procedure& p, const Frame& frame, llvm::Function* job) {
  const Shares shares(p, frame);
  p.for_(0, shares.width,
         [&](Word thread) { shares[thread] = shares.start_of(thread) | shares.start_of(thread + 1) << 32; });
  frame[Field::status] = 0;
  llvm::Type* pointer = p.builder().getPtrTy();
  auto* type = llvm::FunctionType::get(p.builder().getVoidTy(),
                                       {pointer, p.builder().getInt64Ty(), pointer, pointer}, false);
  const Place threads = p.at(frame[Field::threads], p.pointer_bytes());  // count, parallel_for, user_data
  p.call(type, threads[1], {threads[2], shares.width, p.word(job), frame.address()});
}

}  // namespace

llvm::Function* emit_launch(llvm::Module& unit, const FrameLayout& layout, const Target& target) {
  llvm::Function* run_tasks = emit_run_tasks(unit, layout, target);
  Procedure p(unit, "launch", 4);
  const Frame frame(p, layout, p.argument(0));
  const Word kernel = p.argument(1);
  const Word tasks = p.argument(2);
  p.return_if(tasks <= 0, 0);
  frame[Field::kernel] = kernel;
  frame[Field::tasks] = tasks;
  frame[Field::uses_scratch] = p.argument(3);
  frame[Field::is_backwards] = 0;
  p.if_(1 < tasks, [&] {
    // A recurrent layer calls one kernel again and again. Going back and forth starts each call on the
    // weights that are still in the cache.
    const Word is_repeat = equal(kernel, frame[Field::last_forward_kernel]);
    frame[Field::is_backwards] = is_repeat;
    frame[Field::last_forward_kernel] = p.select(is_repeat, 0, kernel);
  });
  if (target.has_threads()) {
    frame[Field::width] = min(tasks, frame[Field::thread_count]);
    const Word is_parallel = 1 < frame[Field::width];
    p.if_(is_parallel, [&] {
      run_in_parallel(p, frame, emit_job(unit, layout, target, run_tasks));
      p.return_if(true, frame[Field::status]);
    });
  }
  clear_header(p, frame, frame[Field::scratch]);
  return p.finish(p.call(run_tasks, {frame.address(), 0, tasks, frame[Field::scratch]}));
}

}  // namespace ingot
