// The public functions of a standalone model.
#include <deque>
#include <string>
#include <vector>

#include "compiler/codegen/standalone/parts.hpp"
#include "compiler/codegen/standalone/plan_frame.hpp"

namespace ingot {
namespace {

using Role = Standalone::Parameter::Role;
using Status = Standalone::Status;

class EntryPoints {
 public:
  EntryPoints(llvm::Module& unit, const Module& module, size_t index)
      : unit_(unit), module_(module), entry_(module.standalone->entries[index]), layout_(module, index) {
    llvm::Function* launch = emit_launch(unit, layout_, target_);
    for (size_t target = 0; target < module.targets.size(); ++target)
      functions_.push_back(emit_plan(plans_.emplace_back(unit, module, index, target, layout_, launch)));
  }

  void emit() {
    llvm::Function* start = emit_start();
    emit_run(entry_.run, start);
    if (entry_.run_parallel) emit_run(*entry_.run_parallel, start);
    emit_arena_bytes();
    if (entry_.shapes) emit_shapes();
  }

 private:
  /// A public function, whose parameters are in a frame of its own.
  struct Public : Procedure {
    Public(EntryPoints& all, const Standalone::Function& function, llvm::Type* result)
        : Procedure(all.unit_, function.name, all.type_of(function, result),
                    llvm::GlobalValue::ExternalLinkage),
          frame(*this, all.layout_, array(all.layout_.end).address()) {
      frame[Field::thread_count] = 1;
      frame[Field::arena_bytes] = all.entry_.fixed_arena_bytes.value_or(0);
      const size_t inputs = all.plans_.front().plan.inputs.size();
      for (size_t i = 0; const auto& [role, name, position] : function.parameters) {
        const Word given = argument(i++);
        switch (role) {
          case Role::threads: take_threads(given); break;
          case Role::thread_count:
            frame[Field::thread_count] = all.target_.has_threads() ? select(given, given, 1) : 1;
            break;
          case Role::arena: frame[Field::arena] = given; break;
          case Role::arena_bytes:
            frame[Field::arena_bytes] = select(exceeds(given, largest_size), largest_size, given);
            break;
          case Role::arena_capacity: capacity = given; break;
          case Role::seed: frame[Field::seed] = given; break;
          case Role::size: frame.free_sizes()[position] = given; break;
          case Role::input: frame.ports()[position] = given; break;
          case Role::output: frame.ports()[inputs + position] = given; break;
          case Role::output_capacity: frame.capacities()[position] = given; break;
          case Role::output_shape: frame.shapes()[position] = given; break;
          case Role::output_rank: frame.ranks()[position] = given; break;
        }
      }
    }

    void take_threads(Word address) {
      frame[Field::threads] = address;
      if_(address, [&] {
        const Place threads = at(address, pointer_bytes());
        const Word count = threads[0];
        const Word is_idle = (1 < count) & equal(threads[1], 0);
        return_if(is_idle | exceeds(count, Standalone::most_threads), code_of(Status::bad_threads));
        frame[Field::thread_count] = max(count, 1);
      });
    }

    const Frame frame;
    Word capacity = 0;
  };

  [[nodiscard]] llvm::Type* size_type() const {
    return unit_.getDataLayout().getIntPtrType(unit_.getContext());
  }

  llvm::FunctionType* type_of(const Standalone::Function& function, llvm::Type* result) {
    std::vector<llvm::Type*> types;
    for (const Standalone::Parameter& parameter : function.parameters) {
      switch (parameter.role) {
        case Role::seed:
        case Role::size: types.push_back(types_.getInt64Ty()); break;
        case Role::thread_count:
        case Role::arena_bytes:
        case Role::arena_capacity:
        case Role::output_capacity: types.push_back(size_type()); break;
        default: types.push_back(types_.getPtrTy());
      }
    }
    return llvm::FunctionType::get(result, types, false);
  }

  /// `start(frame)` runs the plan that suits this CPU best.
  llvm::Function* emit_start() {
    Procedure p(unit_, "start", 1);
    const Word best = count_to_best_target(p, module_.targets) - 1;
    p.return_if(best < 0, code_of(Status::wrong_cpu));
    const Place status = p.variable(0);
    in_ieee_mode(p, target_, [&] {
      for (size_t target = 0; target < functions_.size(); ++target)
        p.if_(equal(best, target), [&] { status = p.call(functions_[target].run, {p.argument(0)}); });
    });
    return p.finish(status);
  }

  void emit_run(const Standalone::Function& function, llvm::Function* start) {
    Public p(*this, function, types_.getInt32Ty());
    p.finish(p.call(start, {p.frame.address()}));
  }

  /// The most that any CPU of the fleet needs, with up to so many threads: fewer may each need more.
  void emit_arena_bytes() {
    Public p(*this, entry_.arena_bytes, size_type());
    const Word threads = p.frame[Field::thread_count];
    const Word capacity = p.variable(p.capacity);
    p.return_if(exceeds(threads, Standalone::most_threads) | exceeds(capacity, largest_object(p)), 0);
    const Word lines = (capacity + (ArenaLayout::line_bytes - 1)) & -ArenaLayout::line_bytes;
    const Place most = p.variable(0);
    p.for_(1, threads + 1, [&](Word count) {
      p.frame[Field::thread_count] = count;
      for (size_t target = 0; target < plans_.size(); ++target) {
        const PlanCode& code = plans_[target];
        p.return_if(p.call(functions_[target].compute_shapes, {p.frame.address()}), 0);
        const Word claimants = code.value(p, p.frame, code.arena.claimants);
        p.return_if(product_overflows(claimants, lines), 0);
        const Word bytes = claimants * lines + code.value(p, p.frame, code.arena.least_bytes);
        p.return_if(exceeds(bytes, largest_object(p)), 0);
        most = max(most, bytes);
      }
    });
    p.finish(most);
  }

  void emit_shapes() {
    PlanProcedure inner(plans_.front(), "publish_shapes");
    inner.pass_on(inner.call(functions_.front().compute_shapes, {inner.frame.address()}));
    for (const Standalone::Parameter& parameter : entry_.shapes->parameters) {
      if (parameter.role != Role::output_shape) continue;
      inner.elements_of(
          inner.code.plan.outputs[parameter.position]);  // which fails for a size that is negative
      inner.publish_shape(parameter.position);
    }
    Public p(*this, *entry_.shapes, types_.getInt32Ty());
    p.finish(p.call(inner.finish(), {p.frame.address()}));
  }

  llvm::Module& unit_;
  const Module& module_;
  const Standalone::Entry& entry_;
  const Target& target_ = module_.targets.front();
  llvm::IRBuilder<> types_{unit_.getContext()};
  FrameLayout layout_;
  std::deque<PlanCode> plans_;
  std::vector<PlanFunctions> functions_;
};

/// The texts are one string, so that a loader has no pointers to relocate.
void emit_error(llvm::Module& unit, const Standalone& standalone) {
  llvm::IRBuilder<> types(unit.getContext());
  std::string text = "unknown status";
  std::vector<uint32_t> starts;
  for (const std::string& message : standalone.errors) {
    starts.push_back((text += '\0').size());
    text += message;
  }
  Procedure p(unit, standalone.error_function,
              llvm::FunctionType::get(types.getPtrTy(), {types.getInt32Ty()}, false),
              llvm::GlobalValue::ExternalLinkage);
  const Word texts = p.word(p.builder().CreateGlobalString(text, "errors"));
  p.return_if(starts.size() <= p.argument(0), texts);
  llvm::Constant* table = llvm::ConstantDataArray::get(unit.getContext(), starts);
  auto* global = new llvm::GlobalVariable(unit, table->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                          table, "error_starts");
  p.finish(texts + Place(p.builder(), global, 4)[p.argument(0)]);
}

}  // namespace

void emit_standalone(llvm::Module& unit, const Module& module) {
  for (size_t index = 0; index < module.entries.size(); ++index) EntryPoints(unit, module, index).emit();
  emit_error(unit, *module.standalone);
}

}  // namespace ingot
