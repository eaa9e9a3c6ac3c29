#include "compiler/ir/loop/interpreter.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Scalar regrouped_lane(const Lanes& vector, DType from, DType to, size_t lane) {
  const auto width = static_cast<size_t>(size_of(from));
  uint64_t bits = 0;
  for (size_t byte = (lane + 1) * size_of(to); byte-- > lane * size_of(to);) {
    const auto source =
        static_cast<uint64_t>(reinterpret(vector[byte / width], from, unsigned_like(from)).integer);
    bits = bits << 8U | (source >> 8 * (byte % width) & UINT8_MAX);
  }
  return reinterpret({static_cast<int64_t>(bits)}, unsigned_like(to), to);
}

Scalar dot_lane(const Lanes& a, const Lanes& b, Scalar sum, DType from, DType to, size_t lane) {
  const size_t group = size_of(to) / size_of(from);
  int64_t total = 0;
  for (size_t i = lane * group; i < (lane + 1) * group; ++i) total += a[i].integer * b[i].integer;
  if (to == DType::int16) total = std::clamp<int64_t>(total, INT16_MIN, INT16_MAX);
  return convert({sum.integer + total}, DType::int64, to);
}

int64_t position_in(const Tensor& tensor, Scalar offset) {
  invariant(offset.integer >= 0 && offset.integer < tensor.size(), "a kernel reaches outside a buffer");
  return offset.integer;
}

/// Whether a lane of `expr` depends on that of an operand. `other` is the first operand's, or for the first
/// the last one's.
bool depends_on_operand(Expr expr, size_t operand, std::optional<int64_t> other) {
  if (expr.is(Op::check)) return operand == 1;
  if (expr.is(Op::select)) return operand == 0 || other == (operand == 1 ? 1 : 0);
  const bool is_logic = expr.dtype() == DType::boolean && (expr.is(Op::bit_and) || expr.is(Op::bit_or));
  return !is_logic || other != (expr.is(Op::bit_or) ? 1 : 0);
}

}  // namespace

Interpreter::Interpreter(const Kernel& kernel, const std::vector<Tensor>& arguments) : has_data_(true) {
  auto argument = arguments.begin();
  for (const Buffer& buffer : kernel.buffers) {
    ++moment_;
    memory_[buffer.name] =
        buffer.is_argument() ? *argument++ : Tensor(buffer.dtype, {evaluate(buffer.extent)[0].integer});
  }
}

void Interpreter::set(Expr name, int64_t value) {
  Lanes& lanes = lanes_[name];
  lanes.values.assign(1, {value});
  lanes.unknown.clear();
}

void Interpreter::run(const Block& block) {
  auto stmt = block.begin();
  for (; stmt != block.end() && --steps_left_ >= 0; ++stmt) run(*stmt);
  for (auto done = block.begin(); done != stmt; ++done) {  // a name may have hidden an outer one
    if (done->kind == Stmt::Kind::let) forget(done->target);
  }
}

void Interpreter::run(const Stmt& stmt) {
  if (stmt.kind == Stmt::Kind::repeat) return run_while(stmt);
  ++moment_;
  observe(stmt);
  switch (stmt.kind) {
    case Stmt::Kind::let:
    case Stmt::Kind::assign: lanes_[stmt.target] = evaluate(stmt.value); return;
    case Stmt::Kind::store: return store(stmt.target, stmt.value);
    case Stmt::Kind::async: return run(stmt.body);
    case Stmt::Kind::loop: return run_loop(stmt);
    case Stmt::Kind::branch: {
      const auto holds = evaluate(stmt.value).integer(0);
      return holds ? run(*holds != 0 ? stmt.body : stmt.otherwise) : skip(stmt);
    }
    default: return;
  }
}

void Interpreter::run_loop(const Stmt& loop) {
  const auto extent = evaluate(loop.target[0]).integer(0);
  if (!extent) return skip(loop);
  for (int64_t i = 0; i < *extent && --steps_left_ >= 0; ++i) {
    if (i == rounds_ && i < *extent - rounds_) {
      skip(loop);
      i = *extent - rounds_;
    }
    set(loop.target, i);
    run(loop.body);
  }
  forget(loop.target);
}

void Interpreter::run_while(const Stmt& repeat) {
  for (int64_t round = 0; --steps_left_ >= 0; ++round) {
    ++moment_;
    observe(repeat);
    const auto holds = evaluate(repeat.value).integer(0);
    if (holds == 0) return;
    if (!holds || round / 4 == rounds_) return skip(repeat);  // it has no last rounds to go to
    run(repeat.body);
  }
}

void Interpreter::skip(const Stmt& stmt) {
  if (steps_left_ < 0) return;
  for (const Block* block : {&stmt.body, &stmt.otherwise}) {
    for (const Expr name : assigned_in(*block)) forget(name);
  }
  observe_skipped(stmt);
}

void Interpreter::store(Expr place, Expr stored) {
  if (!has_data_) return;
  const Lanes& value = evaluate(stored);
  Tensor& tensor = memory_.at(place->name);
  const Lanes& offset = evaluate(place[0]);
  const Lanes& mask = evaluate(place[1]);
  for (size_t i = 0; i < std::max<size_t>(place->lanes, value.values.size()); ++i) {
    if (mask[i].integer != 0) write_scalar(tensor, position_in(tensor, offset[i]), value[i]);
  }
}

const Lanes& Interpreter::evaluate(Expr expr) {
  static const Lanes unknown{{Scalar{}}, {true}};
  if (!has_data_ && (is_float(expr.dtype()) || expr.is(Op::load) || crosses_lanes(expr->op))) return unknown;
  Lanes& result = lanes_[expr];
  if (is_named(expr->op) && result.values.empty()) {
    invariant(!has_data_, "a kernel reads a variable that has no value");
    return unknown;
  }
  if (is_named(expr->op) || std::exchange(result.moment, moment_) == moment_) return result;
  result.values.assign(expr->lanes, expr->payload);
  if (expr.is(Op::constant)) return result;
  compute(expr, result.values);
  if (!has_data_) mark_unknown(expr, result);
  steps_left_ -= expr->lanes;
  return result;
}

void Interpreter::compute(Expr expr, std::vector<Scalar>& out) {
  const size_t count = expr->operands.size();
  const Lanes& a = evaluate(expr[0]);
  const Lanes& b = count > 1 ? evaluate(expr[1]) : a;
  const Lanes& c = count > 2 ? evaluate(expr[2]) : a;
  const Op op = expr->op;
  const DType from = expr[0].dtype();
  const DType to = expr.dtype();
  const auto each_lane = [&](auto value_at) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = value_at(i);
  };
  switch (op) {
    case Op::cast: return each_lane([&](size_t i) { return convert(a[i], from, to); });
    case Op::bitcast: return each_lane([&](size_t i) { return reinterpret(a[i], from, to); });
    case Op::select: return each_lane([&](size_t i) { return a[i].integer != 0 ? b[i] : c[i]; });
    case Op::splat: return each_lane([&](size_t) { return a[0]; });
    case Op::ramp:  // unsigned, since it wraps
      return each_lane(
          [&](size_t i) { return Scalar{static_cast<int64_t>(a[0].integer + i * b[0].integer)}; });
    case Op::check:
      checks_hold_ =
          checks_hold_ && std::ranges::all_of(a.values, [](Scalar holds) { return holds.integer != 0; });
      return each_lane([&](size_t i) { return b[i]; });
    case Op::load: {
      const Tensor& tensor = memory_.at(expr->name);
      return each_lane([&](size_t i) {
        return b[i].integer != 0 ? read_scalar(tensor, position_in(tensor, a[i])) : Scalar{};
      });
    }
    case Op::pick:
      return each_lane([&](size_t i) {
        const int64_t number = expr[2 + i]->payload.integer;
        return number < expr[0]->lanes ? a[number] : b[number - expr[0]->lanes];
      });
    case Op::regroup: return each_lane([&](size_t i) { return regrouped_lane(a, from, to, i); });
    case Op::dot: return each_lane([&](size_t i) { return dot_lane(a, b, c[i], from, to, i); });
    case Op::reduce_lanes:
      out[0] = a[0];
      for (int i = 1; i < expr[0]->lanes; ++i) out[0] = apply(expr->combiner(), to, out[0], a[i]);
      return;
    default: each_lane([&](size_t i) { return apply(op, from, a[i], b[i], c[i]); });
  }
  for (size_t next = 2; next < count && op != Op::fma; ++next) {  // the rest of a sum or product of indices
    const Lanes& operand = evaluate(expr[next]);
    each_lane([&](size_t i) { return apply(op, from, out[i], operand[i]); });
  }
}

/// No operation traps, so unknown lanes are computed with the rest, and marked afterwards.
void Interpreter::mark_unknown(Expr expr, Lanes& result) {
  result.unknown.clear();
  for (size_t k = 0; k < expr->operands.size(); ++k) {
    const Lanes& operand = evaluate(expr[k]);
    if (operand.unknown.empty()) continue;
    const Lanes& other = evaluate(k == 0 ? expr->operands.back() : expr[0]);
    result.unknown.resize(expr->lanes);
    for (int i = 0; i < std::max(expr->lanes, expr[k]->lanes); ++i) {
      if (!operand.integer(i) && depends_on_operand(expr, k, other.integer(i)))
        result.unknown[i % expr->lanes] = true;
    }
  }
}

bool interpret(const Kernel& kernel, const std::vector<Tensor>& arguments) {
  Interpreter interpreter(kernel, arguments);
  interpreter.run(Stmt{Stmt::Kind::loop, kernel.task, {}, kernel.body});
  return interpreter.checks_hold();
}

}  // namespace ingot
