// Edges follow buffers, not addresses: two buffers that share arena space have nothing to do with each other.
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "cli/output/console.hpp"
#include "cli/reports/drawing/diagram.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

using Json = nlohmann::json;
using Kind = Diagram::Kind;
using Lines = std::vector<std::string>;

std::string size_text(const Json& size) { return size.is_string() ? size.get<std::string>() : size.dump(); }

Lines port_lines(const Json& port) {
  return {port.at("name"), fmt::format("{}[{}]", port.at("dtype").get<std::string>(),
                                       join(port.at("shape"), ", ", size_text))};
}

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
  explicit PlanWalker(const Json& plan) : plan_(plan), has_gpu_(plan.at("target").at("kind") != "llvm") {}

  Diagram walk() && {
    for (const Json& port : plan_.at("inputs")) write(add(Kind::port, port_lines(port)), port.at("buffer"));
    add_set_up();
    add_steps(plan_.at("steps"));
    for (const Json& port : plan_.at("outputs")) read(add(Kind::port, port_lines(port)), port.at("buffer"));
    return std::move(diagram_);
  }

 private:
  struct Read {
    size_t item = 0;
    size_t buffer = 0;
  };

  size_t add(Kind kind, Lines lines = {}) {
    diagram_.items.push_back({kind, std::move(lines)});
    return diagram_.items.size() - 1;
  }

  [[nodiscard]] const Json& buffer_at(size_t buffer) const { return plan_.at("buffers").at(buffer); }

  void connect(size_t from, Read read, Diagram::Edge::Kind kind) {
    const Json& buffer = buffer_at(read.buffer);
    diagram_.edges.push_back(
        {from, read.item, kind, buffer.contains("bytes") ? bytes_text(buffer.at("bytes")) : ""});
  }

  /// A concatenation or a variable has several writers.
  void read(size_t item, size_t buffer) {
    for (const size_t writer : writers_[buffer]) connect(writer, {item, buffer}, Diagram::Edge::Kind::tensor);
    reads_.push_back({item, buffer});
  }

  void write(size_t item, size_t buffer) { writers_[buffer].insert(item); }

  void add_steps(const Json& steps) {
    for (const Json& step : steps) {
      const Json& op = step.at("op");
      if (op == "call") add_call(step);
      if (op == "external") add_external(plan_.at("externals").at(step.at("external").get<size_t>()));
      if (op == "copy") add_copy(step);
      if (op == "read") add_read(step);
      if (op == "size") follow_size(step);
      if (op == "if") add_if(step);
      if (op == "loop") add_loop(step);
    }
  }

  void add_call(const Json& call) {
    if (!call.contains("writes"))
      throw Error("its calls do not say which buffers they write", "compile the model again");
    const bool is_apart = has_gpu_ && call.at("device") == "cpu";
    Lines lines = shortened(call.at("nodes"));
    const std::string kernel = plan_.at("kernels").at(call.at("kernel").get<size_t>());
    lines.insert(lines.begin(),
                 fmt::format("call {}{}: {}", calls_++, is_apart ? " on the CPU" : "", kernel));
    const size_t item = add(is_apart ? Kind::host_call : Kind::call, std::move(lines));
    const std::set<size_t> written = call.at("writes");
    for (const size_t buffer : call.at("buffers").get<std::set<size_t>>()) {
      written.contains(buffer) ? write(item, buffer) : read(item, buffer);
    }
  }

  void add_external(const Json& external) {
    const std::string function = plan_.at("functions").at(external.at("function").get<size_t>());
    const bool is_apart = has_gpu_ && external.at("device") == "cpu";
    const size_t item =
        add(Kind::external,
            {fmt::format("external{}: {}", is_apart ? " on the CPU" : "", function), external.at("node")});
    const size_t inputs = external.at("input_count");
    for (size_t position = 0; const Json& tensor : external.at("tensors")) {
      position++ < inputs ? read(item, tensor.at("buffer")) : write(item, tensor.at("buffer"));
    }
  }

  void add_set_up() {
    Json externals = plan_.value("externals", Json::array());
    std::erase_if(externals.get_ref<Json::array_t&>(),
                  [](const Json& external) { return external.at("once") == false; });
    if (externals.empty()) return;
    add(Kind::cluster, {"once, at set-up"});
    for (const Json& external : externals) add_external(external);
    add(Kind::end);
  }

  void add_copy(const Json& copy) {
    const Json& source = buffer_at(copy.at("from"));
    const Json& device = buffer_at(copy.at("to")).at("device");
    const size_t item = source.at("device") == device
                            ? add(Kind::copy, {source.at("kind") == "weight" ? "copy a constant" : "copy"})
                            : add(Kind::transfer, {device == "gpu" ? "copy to the GPU" : "copy to the CPU"});
    read(item, copy.at("from"));
    write(item, copy.at("to"));
  }

  void add_read(const Json& step) {
    const size_t item = add(Kind::copy, {"read " + size_text(step.at("to"))});
    read(item, step.at("buffer"));
    size_sources_[step.at("to")].insert(item);
  }

  void follow_size(const Json& step) {
    std::set<size_t>& sources = size_sources_[step.at("to")];
    for (const Json& argument : step.at("args")) sources.merge(sources_of(argument));
  }

  /// The steps that read what the size depends on from a tensor.
  std::set<size_t> sources_of(const Json& size) {
    return size.is_string() ? size_sources_[size] : std::set<size_t>();
  }

  void connect_condition(const Json& step, size_t head) {
    for (const size_t source : sources_of(step.at("condition"))) {
      diagram_.edges.push_back(
          {source, head, source > head ? Diagram::Edge::Kind::next_round : Diagram::Edge::Kind::size, ""});
    }
  }

  void add_if(const Json& step) {
    add(Kind::cluster, {"if"});
    connect_condition(step, add(Kind::control, {size_text(step.at("condition"))}));
    for (const char* branch : {"then", "else"}) {
      add(Kind::cluster, {branch});
      add_steps(step.at(branch));
      add(Kind::end);
    }
    add(Kind::end);
  }

  void add_loop(const Json& step) {
    add(Kind::cluster, {"loop"});
    const size_t head = add(Kind::control, {"while " + size_text(step.at("condition"))});
    const size_t first_read = reads_.size();
    add_steps(step.at("body"));
    add(Kind::end);
    connect_condition(step, head);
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

  const Json& plan_;
  bool has_gpu_;
  Diagram diagram_;
  size_t calls_ = 0;
  std::map<size_t, std::set<size_t>> writers_;  ///< of each buffer, so far
  std::vector<Read> reads_;
  std::set<std::pair<size_t, size_t>> carried_;  ///< so that an outer loop does not draw them again
  std::map<std::string, std::set<size_t>> size_sources_;
};

}  // namespace

Diagram diagram_of_plan(const std::string& path) try {
  const Json plan = Json::parse(read_file(path));
  return PlanWalker(plan).walk();
} catch (const Json::exception& fault) {
  refuse("cannot draw {}: {}", path, fault.what());
} catch (const Error& error) {
  throw error.within("cannot draw " + path);
}

}  // namespace ingot::cli
