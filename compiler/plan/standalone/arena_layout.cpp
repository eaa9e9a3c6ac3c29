#include <ingot/library.h>

#include <algorithm>
#include <ingot/threads_register.hpp>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/plan/standalone/size_ranges.hpp"
#include "compiler/plan/standalone/standalone.hpp"
#include "compiler/plan/step_builder.hpp"

namespace ingot {
namespace {

using runtime::BufferKind;
using runtime::Size;

constexpr int64_t line_bytes = ArenaLayout::line_bytes;

/// The most that the steps ask of a block, or of a thread's scratch memory.
struct Demand {
  void add(Expr bytes) {
    is_claimant = is_claimant || !bytes.defined();
    if (bytes.defined() && seen.insert(bytes).second) known_bytes = max(known_bytes, bytes);
  }

  Expr known_bytes = 0;
  bool is_claimant = false;
  std::unordered_set<Expr> seen;
};

Size register_named(runtime::EntryPlan& plan, std::string_view name) {
  const auto found = std::ranges::find(plan.size_names, name);
  return found == plan.size_names.end() ? plan.add_register(std::string(name))
                                        : found - plan.size_names.begin();
}

class Layouter {
 public:
  Layouter(runtime::EntryPlan& plan, const Target& target)
      : plan_(plan),
        target_(target),
        layout_{.threads = register_named(plan, runtime::threads_register),
                .given_bytes = register_named(plan, "size.arena_bytes")},
        ranges_(plan),
        steps_(plan, early_registers()),
        blocks_(plan.block_count) {}

  ArenaLayout run() && {
    Expr input_strings = 0;
    for (const runtime::Port& input : plan_.inputs) input_strings = input_strings + add_port(input);
    for (const runtime::Port& output : plan_.outputs) add_port(output);
    ranges_.follow(plan_.steps, [&](const runtime::Step& step) { note_demand(step); });

    Demand new_strings;  // a hash table that is at most half full
    new_strings.add(2 * input_strings * target_.pointer_bytes);
    const Expr least_bytes = place_all(new_strings, 0);
    const Expr claimants =
        std::ranges::count_if(blocks_, &Demand::is_claimant) + (scratch_.is_claimant ? threads_ : 0);
    layout_.has_claimants = claimants != 0;
    if (layout_.has_claimants) {
      const Expr spare = max(given_bytes_ - least_bytes, 0);
      place_all(new_strings, spare / max(claimants, 1) / line_bytes * line_bytes);
    } else {
      layout_.fixed_bytes = substitute(least_bytes, threads_, 1).as_integer();
    }
    layout_.least_bytes = steps_.size(least_bytes);
    layout_.claimants = steps_.size(claimants);
    return std::move(layout_);
  }

 private:
  [[nodiscard]] std::unordered_map<Expr, Size> early_registers() const {
    std::unordered_map<Expr, Size> registers{{given_bytes_, layout_.given_bytes}};
    for (Size size = 0; size < plan_.size_names.size(); ++size) {
      const Expr formula = ranges_[size].high;
      if (formula.defined() && !formula.as_integer()) registers.try_emplace(formula, size);
    }
    // An input's own register is set before any that copies it.
    for (const runtime::Port& input : plan_.inputs) {
      for (const Size size : input.shape) registers[ranges_[size].high] = size;
    }
    registers[threads_] = layout_.threads;
    return registers;
  }

  /// Gives its number of strings.
  Expr add_port(const runtime::Port& port) {
    Expr elements = port.data_dependent ? 0 : 1;
    for (const Size size : port.shape) elements = elements == 0 ? elements : elements * ranges_[size].high;
    layout_.port_elements.push_back(steps_.size(elements));
    if (!runtime::is_string(port.dtype)) return 0;
    plan_.buffers[port.buffer].kind = BufferKind::dynamic;
    plan_.buffers[port.buffer].place = plan_.block_count++;
    blocks_.emplace_back().add(elements * size_of(DType::int64));
    return elements;
  }

  void note_demand(const runtime::Step& step) {
    if (const auto* call = std::get_if<runtime::CallStep>(&step.action))
      scratch_.add(ranges_[plan_.calls[call->call].scratch_bytes].high);
    const auto* alloc = std::get_if<runtime::AllocStep>(&step.action);
    if (alloc != nullptr && plan_.buffers[alloc->buffer].kind == BufferKind::dynamic)
      blocks_[plan_.buffers[alloc->buffer].place].add(ranges_[alloc->bytes].high);
  }

  /// Gives the end.
  Expr place_all(const Demand& new_strings, Expr capacity) {
    // An arena is never empty, so that C can declare it, and an empty tensor can point into it.
    Expr end = round_up(std::max<int64_t>(plan_.arena_bytes, 1), int64_t{INGOT_BUFFER_ALIGNMENT});
    const auto place = [&](const Demand& demand, int64_t guard_bytes, int64_t alignment, Expr copies) {
      const Expr bytes = round_up(demand.known_bytes, alignment) + (demand.is_claimant ? capacity : 0);
      const ArenaLayout::Block block{steps_.size(end + guard_bytes), steps_.size(bytes)};
      end = end + (bytes + 2 * guard_bytes) * copies;
      return block;
    };
    layout_.shares_offset = steps_.size(end);
    if (target_.has_threads()) end = end + select(threads_ > 1, threads_ * line_bytes, 0);
    layout_.scratch = place(scratch_, 0, line_bytes, threads_);
    layout_.blocks.clear();
    for (const Demand& block : blocks_)
      layout_.blocks.push_back(
          place(block, static_cast<int64_t>(plan_.guard_bytes), INGOT_BUFFER_ALIGNMENT, 1));
    if (std::ranges::any_of(plan_.inputs, runtime::is_string, &runtime::Port::dtype))
      layout_.new_strings = place(new_strings, 0, INGOT_BUFFER_ALIGNMENT, 1);
    return end;
  }

  runtime::EntryPlan& plan_;
  const Target& target_;
  ArenaLayout layout_;
  const Expr threads_ = size_named(plan_.size_names[layout_.threads]);
  const Expr given_bytes_ = size_named(plan_.size_names[layout_.given_bytes]);
  SizeRanges ranges_;
  StepBuilder steps_;
  Demand scratch_;
  std::vector<Demand> blocks_;
};

}  // namespace

ArenaLayout lay_out_arena(runtime::EntryPlan& plan, const Target& target) {
  return Layouter(plan, target).run();
}

}  // namespace ingot
