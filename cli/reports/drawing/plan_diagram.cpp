// Edges follow buffers, not addresses: two buffers that share arena space have nothing to do with each other.
#include <algorithm>
#include <ingot/plan.hpp>
#include <map>
#include <set>
#include <span>

#include "cli/output/console.hpp"
#include "cli/reports/drawing/diagram.hpp"
#include "cli/reports/plan_reports.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

using runtime::BufferIndex;
using runtime::Size;
using Kind = Diagram::Kind;
using Lines = std::vector<std::string>;

/// A long list keeps its ends, where a kernel's root and its result are.
Lines shortened(Lines nodes) {
  constexpr int at_each_end = 5;
  const auto left_out = std::ssize(nodes) - 2L * at_each_end;
  if (left_out <= 1) return nodes;
  nodes.insert(nodes.erase(nodes.begin() + at_each_end, nodes.end() - at_each_end),
               fmt::format("({} more)", left_out));
  return nodes;
}

class PlanWalker {
 public:
  explicit PlanWalker(const runtime::Plan& plan) : plan_(plan) {}

  Diagram walk() && {
    for (const runtime::Port& port : plan_.inputs) write(add_port(port), port.buffer);
    add_set_up();
    add_steps(plan_.steps);
    for (const runtime::Port& port : plan_.outputs) read(add_port(port), port.buffer);
    return std::move(diagram_);
  }

 private:
  struct Read {
    size_t item = 0;
    BufferIndex buffer = 0;
  };

  size_t add(Kind kind, Lines lines = {}) {
    diagram_.items.push_back({kind, std::move(lines)});
    return diagram_.items.size() - 1;
  }

  size_t add_port(const runtime::Port& port) {
    const std::string shape = join(port.shape, ", ", [&](Size size) { return plan_.text_of(size); });
    return add(Kind::port, {port.name, fmt::format("{}[{}]", runtime::element_type_name(port.dtype), shape)});
  }

  void connect(size_t from, Read read, Diagram::Edge::Kind kind) {
    const runtime::BufferPlan& buffer = plan_.buffers[read.buffer];
    diagram_.edges.push_back({from, read.item, kind, buffer.is_fixed() ? bytes_text(buffer.bytes) : ""});
  }

  /// A concatenation or a variable has several writers.
  void read(size_t item, BufferIndex buffer) {
    for (const size_t writer : writers_[buffer]) connect(writer, {item, buffer}, Diagram::Edge::Kind::tensor);
    reads_.push_back({item, buffer});
  }

  void write(size_t item, BufferIndex buffer) { writers_[buffer].insert(item); }

  void add_steps(const runtime::Steps& steps) {
    for (const runtime::Step& step : steps)
      std::visit([this](const auto& action) { draw(action); }, step.action);
  }

  void add_set_up() {
    if (std::ranges::none_of(plan_.externals, &runtime::External::runs_once)) return;
    add(Kind::cluster, {"once, at set-up"});
    for (const runtime::External& external : plan_.externals) {
      if (external.runs_once) draw(external);
    }
    add(Kind::end);
  }

  void draw(const auto& /*a step that moves no data*/) {}

  void draw(const runtime::CallStep& step) {
    const runtime::Call& call = plan_.calls[step.call];
    if (!call.writes) throw Error("its calls do not say which buffers they write", "compile the model again");
    const bool is_apart = plan_.target.has_gpu() && !call.on_gpu;
    Lines lines = shortened(call.nodes);
    lines.insert(lines.begin(), fmt::format("call {}{}: {}", step.call, is_apart ? " on the CPU" : "",
                                            plan_.kernels[call.kernel]));
    const size_t item = add(is_apart ? Kind::host_call : Kind::call, std::move(lines));
    for (const BufferIndex buffer : std::set(call.buffers.begin(), call.buffers.end())) {
      std::ranges::count(*call.writes, buffer) > 0 ? write(item, buffer) : read(item, buffer);
    }
  }

  void draw(const runtime::ExternalStep& step) { draw(plan_.externals[step.external]); }

  void draw(const runtime::External& external) {
    const char* place = plan_.target.has_gpu() && !external.on_gpu ? " on the CPU" : "";
    const size_t item =
        add(Kind::external,
            {fmt::format("external{}: {}", place, plan_.functions[external.function]), external.node});
    for (size_t position = 0; const runtime::External::Tensor& tensor : external.tensors) {
      position++ < external.input_count ? read(item, tensor.buffer) : write(item, tensor.buffer);
    }
  }

  void draw(const runtime::CopyStep& copy) {
    const runtime::BufferPlan& source = plan_.buffers[copy.from];
    const size_t item =
        source.on_gpu == plan_.buffers[copy.to].on_gpu
            ? add(Kind::copy, {source.kind == runtime::BufferKind::weight ? "copy a constant" : "copy"})
            : add(Kind::transfer, {source.on_gpu ? "copy to the CPU" : "copy to the GPU"});
    read(item, copy.from);
    write(item, copy.to);
  }

  void draw(const runtime::ReadStep& step) {
    const size_t item = add(Kind::copy, {"read " + plan_.text_of(step.to)});
    read(item, step.buffer);
    size_sources_[step.to].insert(item);
  }

  void draw(const runtime::SizeStep& step) {
    for (const Size argument : step.arguments)
      size_sources_[step.to].merge(std::set(size_sources_[argument]));
  }

  void connect_condition(Size condition, size_t head) {
    for (const size_t source : size_sources_[condition]) {
      diagram_.edges.push_back(
          {source, head, source > head ? Diagram::Edge::Kind::next_round : Diagram::Edge::Kind::size, ""});
    }
  }

  void draw(const runtime::IfStep& step) {
    add(Kind::cluster, {"if"});
    connect_condition(step.condition, add(Kind::control, {plan_.text_of(step.condition)}));
    for (const auto& [name, steps] : {std::pair{"then", &step.then_steps}, {"else", &step.else_steps}}) {
      add(Kind::cluster, {name});
      add_steps(*steps);
      add(Kind::end);
    }
    add(Kind::end);
  }

  void draw(const runtime::LoopStep& step) {
    add(Kind::cluster, {"loop"});
    const size_t head = add(Kind::control, {"while " + plan_.text_of(step.condition)});
    const size_t first_read = reads_.size();
    add_steps(step.body);
    add(Kind::end);
    connect_condition(step.condition, head);
    // What was written before the loop and again after a read in it goes round.
    for (const Read read : std::span(reads_).subspan(first_read)) {
      const std::set<size_t>& writers = writers_[read.buffer];
      if (writers.empty() || *writers.begin() > head) continue;
      for (auto writer = writers.upper_bound(read.item); writer != writers.end(); ++writer) {
        if (carried_.emplace(*writer, read.item).second)
          connect(*writer, read, Diagram::Edge::Kind::next_round);
      }
    }
  }

  const runtime::Plan& plan_;
  Diagram diagram_;
  std::map<BufferIndex, std::set<size_t>> writers_;  ///< so far
  std::vector<Read> reads_;
  std::set<std::pair<size_t, size_t>> carried_;    ///< so that an outer loop does not draw them again
  std::map<Size, std::set<size_t>> size_sources_;  ///< the steps that read what it depends on from a tensor
};

}  // namespace

Diagram diagram_of(const runtime::Plan& plan) { return PlanWalker(plan).walk(); }

}  // namespace ingot::cli
