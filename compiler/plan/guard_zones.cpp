#include "compiler/plan/program_passes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/safety/guard.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr int64_t zone_bytes = 256;
constexpr int poison_byte = 0xff;  // makes a NaN of every float type
constexpr int zone_byte = 0xa5;    // another, so that copying poison into a zone shows

/// One pair of kernels serves all values of a device, as bytes. These are their sizes.
struct Extents {
  Expr bytes = size_named("bytes");
  Expr element_bytes = size_named("element_bytes");
  Expr zone = size_named("zone");
  Expr zone_before = size_named("zone_before", true);  ///< where it starts
  Expr zone_after = size_named("zone_after");

  static Extents of(const TensorType& type, int64_t zone) {
    return {type.bytes(), size_of(type.dtype), zone, -zone, type.bytes()};
  }
  [[nodiscard]] Exprs all() const { return {bytes, element_bytes, zone, zone_before, zone_after}; }
};

Kernel poisoning_kernel(bool is_on_gpu) {
  constexpr int lanes = 16;
  const int64_t piece = is_on_gpu ? 256 : 256 << 10;
  const Extents sizes;
  Code code;
  const Buffer memory = code.buffer("memory", DType::uint8, sizes.bytes, Scope::output);
  const Expr task = code.tasks(max(ceil_div(sizes.bytes, piece), 1));
  code.vector_loop("i", min(sizes.bytes - task * piece, piece), lanes,
                   [&](Expr i) { code.store(memory[task * piece + i], poison_byte); });
  code.branch(eq(task, 0), [&] {
    code.loop("i", sizes.zone, [&](Expr i) {
      for (const Expr start : {sizes.zone_before, sizes.zone_after}) code.store(memory[start + i], zone_byte);
    });
  });
  return code.finish("poison");
}

/// Reports the damaged element that is nearest to the value.
Kernel testing_kernel() {
  const Extents sizes;
  Code code;
  const Buffer memory = code.buffer("memory", DType::uint8, sizes.bytes, Scope::input);
  const Expr is_damaged = code.let("is_damaged", false);
  const Expr damage = code.let("damage", 0);
  code.loop("i", sizes.zone, [&](Expr i) {
    for (const Expr at : {sizes.zone_before + i, sizes.zone_after + sizes.zone - 1 - i}) {
      code.branch(ne(memory[at], zone_byte), [&] {
        code.assign(is_damaged, true);
        code.assign(damage, at);
      });
    }
  });
  Kernel kernel = code.finish("test_guard_zones");
  const Fault fault{damage / sizes.element_bytes, sizes.bytes / sizes.element_bytes};
  kernel.body.push_back({Stmt::Kind::branch, {}, is_damaged, reporting(fault, 0, 1)});
  kernel.buffers.push_back(fault_record(1));
  return kernel;
}

class ZoneKeeper {
 public:
  ZoneKeeper(Graph& graph, Program& program) : graph_(graph), program_(program) {}

  void run() {
    program_.guard_bytes = zone_bytes;
    std::vector<bool> is_fresh(graph_.values.size(), true);
    std::vector<bool> has_zones(graph_.values.size());
    for (const ValueId record : program_.fault_records) is_fresh[record] = false;
    for (const ValueId value : kept_values(graph_)) is_fresh[value] = false;  // written before any run
    for (const Cache& cache : graph_.caches) is_fresh[graph_.outputs[cache.output].value] = false;
    for (Step& step : std::exchange(program_.steps, {})) {
      const std::vector<Touch> touches = touches_of(step);
      const std::optional<std::string> writer = writer_of(step);
      // The plan's other steps write variables, whose sizes change as it runs.
      const bool writes_whole_values = writer || std::holds_alternative<Transfer>(step);
      for (const auto [value, writes] : touches) {
        if (!writes || !is_fresh[value]) continue;
        is_fresh[value] = false;
        if (!writes_whole_values) continue;
        has_zones[value] = std::ranges::count(graph_.outputs, value, &Port::value) == 0;
        program_.add(call_on(value, poisoning_, has_zones[value] ? zone_bytes : 0));
      }
      program_.steps.push_back(std::move(step));
      for (const auto [value, writes] : touches) {
        if (writes && writer && has_zones[value]) add_test(value, *writer);
      }
    }
  }

 private:
  /// For the host, and for the GPU.
  using Kernels = std::array<Kernel, 2>;

  static Kernels for_both(Kernel on_host, Kernel on_gpu) {
    constexpr int64_t threads = 32;
    on_host.sizes = on_gpu.sizes = Extents().all();
    return {std::move(on_host), with_tasks_as_threads(std::move(on_gpu), threads)};
  }

  /// Whom to blame for a damaged zone, if the step runs code that could do that.
  [[nodiscard]] std::optional<std::string> writer_of(const Step& step) const {
    if (const auto* launch = std::get_if<Launch>(&step)) return subject_of(*launch, program_);
    if (!is_node<primitive::External>(step)) return std::nullopt;
    return node_text(graph_, *node_of(step)) + ", its external function";
  }

  Call call_on(ValueId value, const Kernels& kernels, int64_t zone) const {
    Call call{.kernel = kernels[program_.is_on_gpu(value) ? 1 : 0],
              .arguments = {value},
              .sizes = Extents::of(graph_[value].type, zone).all(),
              .scratch_bytes = 0};
    call.tasks = substituting(call.kernel.sizes, call.sizes)(call.kernel.task_count());
    return call;
  }

  void add_test(ValueId value, const std::string& writer) {
    Call call = call_on(value, testing_, zone_bytes);
    const ValueId record = new_fault_record(graph_, program_, 1);
    if (program_.has_gpu && !program_.is_on_gpu(value)) program_.host_values.insert(record);
    call.arguments.emplace_back(record);
    const std::string& name = graph_[value].name;
    call.errors = {fmt::format("{}: a write to {} has reached its guard zone", writer,
                               in_quotes(name.empty() ? fmt::format("%{}", value) : name))};
    program_.add(std::move(call));
  }

  Graph& graph_;
  Program& program_;
  const Kernels poisoning_ = for_both(poisoning_kernel(false), poisoning_kernel(true));
  const Kernels testing_ = for_both(testing_kernel(), testing_kernel());
};

}  // namespace

void add_poison_and_guard_zones(Graph& graph, Program& program) { ZoneKeeper(graph, program).run(); }

}  // namespace ingot
