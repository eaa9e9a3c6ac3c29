#include "compiler/ir/loop/interpreter.hpp"

#include <algorithm>
#include <unordered_map>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A vector, or one scalar that stands for all lanes.
struct Lanes {
  std::vector<Scalar> values;
  uint64_t statement = 0;  ///< during which it was computed

  Scalar operator[](size_t lane) const { return values[values.size() == 1 ? 0 : lane]; }
};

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

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const std::vector<Tensor>& arguments) {
    auto argument = arguments.begin();
    for (const Buffer& buffer : kernel.buffers) {
      memory_[buffer.name] =
          buffer.is_argument() ? *argument++ : Tensor(buffer.dtype, {scalar(buffer.extent)});
    }
  }

  void run(const Stmt& stmt) {
    ++statement_;
    switch (stmt.kind) {
      case Stmt::Kind::let:
      case Stmt::Kind::assign: lanes_[stmt.target].values = evaluate(stmt.value).values; break;
      case Stmt::Kind::store: store(stmt.target, evaluate(stmt.value)); break;
      case Stmt::Kind::prefetch:
      case Stmt::Kind::barrier:
      case Stmt::Kind::await:
      case Stmt::Kind::follow: break;
      case Stmt::Kind::async: run(stmt.body); break;
      case Stmt::Kind::loop:
        for (int64_t i = 0, extent = scalar(stmt.target[0]); i < extent; ++i) {
          lanes_[stmt.target].values.assign(1, {i});
          run(stmt.body);
        }
        break;
      case Stmt::Kind::repeat:
        while (scalar(stmt.value) != 0) run(stmt.body);
        break;
      case Stmt::Kind::branch: run(scalar(stmt.value) != 0 ? stmt.body : stmt.otherwise); break;
    }
  }

  [[nodiscard]] bool succeeded() const { return succeeded_; }

 private:
  void run(const Block& block) {
    for (const Stmt& stmt : block) run(stmt);
  }

  int64_t scalar(Expr expr) {
    ++statement_;
    return evaluate(expr)[0].integer;
  }

  static int64_t position_in(const Tensor& tensor, Scalar offset) {
    invariant(offset.integer >= 0 && offset.integer < tensor.size(), "a kernel reaches outside a buffer");
    return offset.integer;
  }

  void store(Expr place, const Lanes& value) {
    Tensor& tensor = memory_.at(place->name);
    const Lanes& offset = evaluate(place[0]);
    const Lanes& mask = evaluate(place[1]);
    for (size_t i = 0; i < std::max<size_t>(place->lanes, value.values.size()); ++i) {
      if (mask[i].integer != 0) write_scalar(tensor, position_in(tensor, offset[i]), value[i]);
    }
  }

  const Lanes& evaluate(Expr expr) {
    Lanes& result = lanes_[expr];
    if (is_named(expr->op)) invariant(!result.values.empty(), "a kernel reads a variable that has no value");
    if (is_named(expr->op) || result.statement == statement_) return result;
    result.statement = statement_;
    result.values.assign(expr->lanes, expr->payload);
    if (!expr.is(Op::constant)) compute(expr, result.values);
    return result;
  }

  void compute(Expr expr, std::vector<Scalar>& out) {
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
      case Op::ramp:
        return each_lane(
            [&](size_t i) { return Scalar{a[0].integer + static_cast<int64_t>(i) * b[0].integer}; });
      case Op::check:
        succeeded_ =
            succeeded_ && std::ranges::all_of(a.values, [](Scalar holds) { return holds.integer != 0; });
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

  std::unordered_map<std::string, Tensor> memory_;
  std::unordered_map<Expr, Lanes> lanes_;
  uint64_t statement_ = 0;
  bool succeeded_ = true;
};

}  // namespace

bool interpret(const Kernel& kernel, const std::vector<Tensor>& arguments) {
  Interpreter interpreter(kernel, arguments);
  interpreter.run({Stmt::Kind::loop, kernel.task, {}, kernel.body});
  return interpreter.succeeded();
}

}  // namespace ingot
