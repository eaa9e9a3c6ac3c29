#include "compiler/ir/loop/transforms.hpp"

#include <fmt/core.h>

#include <unordered_map>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/blocks.hpp"

namespace ingot {
namespace {

class Serializer {
 public:
  explicit Serializer(Kernel& kernel)
      : kernel_(kernel), thread_(kernel.thread), assigned_(assigned_in(kernel.body)) {
    const bool keeps_locals = has_barrier(kernel.body);
    for (Buffer& buffer : kernel.buffers) {
      if (buffer.scope == Scope::local && keeps_locals) {
        local_extents_[buffer.name] = std::exchange(buffer.extent, buffer.extent * thread_[0]);
        buffer.scope = Scope::scratch;
      }
      if (buffer.scope == Scope::shared) buffer.scope = Scope::scratch;
    }
  }

  Block serialized(const Block& block) {
    const auto outer = meanings_;
    Block result;
    Block phase;  // since the last barrier
    const auto end_phase = [&] {
      if (!phase.empty()) result.push_back({Stmt::Kind::loop, thread_, {}, std::exchange(phase, {})});
    };
    const bool is_cut = has_barrier(block);
    for (const Stmt& stmt : block) {
      if (stmt.kind == Stmt::Kind::barrier) {
        end_phase();
      } else if (has_barrier(stmt.body) || has_barrier(stmt.otherwise)) {
        end_phase();
        add_control_flow(stmt, result);
      } else if (stmt.kind == Stmt::Kind::let && is_cut && is_formula(stmt)) {
        meanings_[stmt.target] = for_this_thread(stmt.value);
      } else {
        if (stmt.kind == Stmt::Kind::let && is_cut) keep_for_each_thread(stmt.target);
        append(phase, as_stores(rewritten({stmt}, [&](Expr expr) { return for_this_thread(expr); })));
      }
    }
    end_phase();
    meanings_ = outer;
    return result;
  }

 private:
  /// An index that can as well be worked out wherever it is used.
  bool is_formula(const Stmt& let) {
    const Expr value = for_this_thread(let.value);
    constexpr int most_parts = 8;  // or a chain of them could be multiplied out without end
    if (value->depth > most_parts || std::ssize(value->operands) > most_parts) return false;
    return value.dtype() == DType::index && value->lanes == let.target->lanes &&
           !assigned_.contains(let.target) && !value->contains(Op::load) && !value->contains(Op::check);
  }

  void keep_for_each_thread(Expr name) {
    const Buffer& kept =
        kernel_.buffers.emplace_back(Buffer{fmt::format("{}.{}", name->name, kernel_.buffers.size()),
                                            name.dtype(), thread_[0] * name->lanes, Scope::scratch});
    meanings_[name] = kept[ramp(thread_ * name->lanes, 1, name->lanes)];
  }

  Expr for_this_thread(Expr expr) {
    return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (const auto meaning = meanings_.find(part); meaning != meanings_.end()) return meaning->second;
      if (!part.is(Op::load) || !local_extents_.contains(part->name)) return std::nullopt;
      const Expr start = thread_ * local_extents_.at(part->name);
      const Expr offset = rewrite(part[0]);
      return rebuild(
          part, {offset.is(Op::ramp) ? ramp(offset[0] + start, offset[1], offset->lanes) : offset + start,
                 rewrite(part[1])});
    })(expr);
  }

  /// Whatever set a variable that is now a place in memory.
  static Block as_stores(Block block) {
    for (Stmt& stmt : block) {
      if (stmt.kind <= Stmt::Kind::assign && stmt.target.is(Op::load)) stmt.kind = Stmt::Kind::store;
      stmt.body = as_stores(std::move(stmt.body));
      stmt.otherwise = as_stores(std::move(stmt.otherwise));
    }
    return block;
  }

  /// All threads must take the same way to a barrier, so the first can speak for them.
  void add_control_flow(Stmt stmt, Block& out) {
    const auto for_first_thread = [&](Expr expr) { return substitute(for_this_thread(expr), thread_, 0); };
    const Expr old_counter = stmt.target;
    if (stmt.kind == Stmt::Kind::loop) {
      Expr extent = for_first_thread(old_counter[0]);
      if (extent->contains(Op::load)) {
        out.push_back({Stmt::Kind::let, variable(old_counter->name + ".extent", DType::index), extent});
        extent = out.back().target;
      }
      stmt.target = meanings_[old_counter] = counter(old_counter->name, extent);
    } else {
      stmt.value = for_first_thread(stmt.value);
    }
    stmt.body = serialized(stmt.body);
    stmt.otherwise = serialized(stmt.otherwise);
    if (old_counter.defined()) meanings_.erase(old_counter);
    out.push_back(std::move(stmt));
  }

  Kernel& kernel_;
  Expr thread_;
  std::unordered_set<Expr> assigned_;
  std::unordered_map<std::string, Expr> local_extents_;
  std::unordered_map<Expr, Expr> meanings_;  ///< of the names that outlive a phase
};

}  // namespace

Kernel with_threads_as_loops(Kernel kernel) {
  kernel.body = Serializer(kernel).serialized(kernel.body);
  kernel.thread = {};
  return kernel;
}

}  // namespace ingot
