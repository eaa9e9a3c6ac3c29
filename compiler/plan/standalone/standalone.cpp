#include "compiler/plan/standalone/standalone.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <cctype>
#include <ingot/check_message.hpp>
#include <ingot/string_table.hpp>
#include <span>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/plan/steps.hpp"
#include "compiler/plan/standalone/identifiers.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/linkers.hpp"

namespace ingot {
namespace {

void require_tensors(const std::vector<runtime::Declaration>& ports, std::string_view role,
                     const std::string& hint) {
  for (const runtime::Declaration& port : ports) {
    if (port.is_plain()) continue;
    const char* kind = port.is_optional ? "an optional" : port.is_sequence ? "a sequence" : "a map";
    throw Error(
        fmt::format("{} {} is {}, and a standalone model has only tensors", role, in_quotes(port.name), kind),
        hint);
  }
}

/// An error's text is a constant, so it names the sizes that the runtime's would give.
std::string message_of(const runtime::CheckStep& check, const runtime::EntryPlan& plan) {
  const auto text_of = [&](runtime::Size size) -> std::string {
    for (const runtime::Port& input : plan.inputs) {
      const auto axis = std::ranges::find(input.shape, size);
      if (axis != input.shape.end() && !plan.is_constant(size))
        return plan.dim_name(input, axis - input.shape.begin());
    }
    return plan.is_constant(size) ? plan.text_of(size) : "?";
  };
  return runtime::with_values(check, text_of);
}

void number_errors(Standalone& standalone, runtime::EntryPlan& plan) {
  const auto add = [&](const std::vector<std::string>& messages) {
    if (standalone.first_statuses.try_emplace(messages, standalone.errors.size()).second)
      standalone.errors.insert(standalone.errors.end(), messages.begin(), messages.end());
  };
  for (runtime::Steps* steps : {&plan.shape_steps, &plan.steps}) {
    for_each_step<runtime::CheckStep>(*steps, [&](runtime::CheckStep& check) {
      check.message = message_of(check, plan);
      check.values.clear();
      add({check.message});
    });
  }
  for (const runtime::Call& call : plan.calls) add(call.errors);
}

int64_t add_spelled_strings(Weights& weights, const Tensor& strings) {
  const StringTableView table = StringTableView::of(strings.bytes().data());
  std::string text;
  for (int64_t number = 0; number < table.size(); ++number) text.append(table[number]).push_back('\0');
  return weights.add(std::ssize(text),
                     [text](const Weights::Sink& sink) { sink(std::as_bytes(std::span(text))); });
}

/// Code for 32 bits could not even form the addresses.
void require_addressable(const Module& module) {
  constexpr int64_t most_bytes = INT32_MAX;
  int64_t arena_bytes = 0;
  for (size_t i = 0; i < module.entries.size(); ++i) {
    arena_bytes = std::max({arena_bytes, static_cast<int64_t>(module.entries[i].plans[0].arena_bytes),
                            module.standalone->entries[i].fixed_arena_bytes.value_or(0)});
  }
  const int64_t bytes = module.weights.bytes() + arena_bytes;
  if (module.targets[0].pointer_bytes == 4 && bytes > most_bytes) {
    refuse("the weights and the arena take {} bytes, and {} can hold {} at most", bytes,
           module.targets[0].arch, most_bytes);
  }
}

void require_linkable(const Weights& weights, const Target& target) {
  if (weights.bytes() <= most_linked_weight_bytes(target)) return;
  throw Error(fmt::format("the weights take {} bytes, and a standalone model for {} can hold {} at most",
                          weights.bytes(), target.triple, most_linked_weight_bytes(target)),
              "make them smaller with --weights, or compile a pair for Linux");
}

/// With several entries, each has its name after the model's.
std::string name_of_entry(const Module& module, size_t index) {
  const std::string& model = module.standalone->name;
  if (module.entries.size() == 1) return model;
  const auto in_c = [&](size_t entry) {
    std::string name = identifier_of(module.entries[entry].name, "entry");
    std::ranges::transform(name, name.begin(),
                           [](char letter) { return static_cast<char>(std::tolower(letter)); });
    return fmt::format("{}_{}", model, name);
  };
  for (size_t earlier = 0; earlier < index; ++earlier) {
    if (in_c(earlier) != in_c(index)) continue;
    throw Error(
        fmt::format("the entries {} and {} would both be {} in C", in_quotes(module.entries[earlier].name),
                    in_quotes(module.entries[index].name), in_c(index)),
        "rename one of the files");
  }
  return in_c(index);
}

Standalone::Entry make_entry(Module& module, size_t index, const Graph& graph) {
  Standalone::Entry entry{name_of_entry(module, index)};
  std::vector<runtime::EntryPlan>& plans = module.entries[index].plans;
  for (size_t i = 0; i < plans.size(); ++i) {
    entry.layouts.push_back(lay_out_arena(plans[i], module.targets[i]));
    number_errors(*module.standalone, plans[i]);
    drop_unused_sizes(plans[i], entry.layouts[i]);
  }
  if (std::ranges::all_of(entry.layouts,
                          [](const ArenaLayout& layout) { return layout.fixed_bytes.has_value(); }))
    entry.fixed_arena_bytes = std::ranges::max(entry.layouts, {}, &ArenaLayout::fixed_bytes).fixed_bytes;
  if (std::ranges::any_of(plans[0].outputs, runtime::is_string, &runtime::Port::dtype))
    entry.spelled_strings = add_spelled_strings(module.weights, *graph.strings);
  declare_functions(entry, plans[0], module.targets[0]);
  return entry;
}

}  // namespace

void require_standalone(const Graph& graph, const runtime::Interface& interface) {
  require_tensors(interface.inputs, "input", "compile it as a pair");
  require_tensors(interface.outputs, "output", "name the tensors that you need with --only-output");
  for (const Node& node : graph.nodes) {
    const auto* external = node.as<primitive::External>();
    if (external == nullptr) continue;
    const std::string& function = external->function->name;
    const std::string what = function.starts_with(INGOT_TEXT_PREFIX)
                                 ? "needs the text library"
                                 : "calls the external function " + function;
    throw Error(fmt::format("{} {}, which a standalone model cannot hold", node_text(graph, node), what),
                "compile it as a pair");
  }
}

void make_standalone(Module& module, std::span<const EntryGraph> graphs, const std::string& name) {
  Standalone& standalone = module.standalone.emplace();
  standalone.name = identifier_of(name, "model");
  for (const Standalone::StatusText& status : Standalone::status_texts)
    standalone.errors.emplace_back(status.message);
  standalone.error_function = standalone.name + "_error";
  for (size_t i = 0; i < graphs.size(); ++i)
    standalone.entries.push_back(make_entry(module, i, *graphs[i].graph));
  require_addressable(module);
  require_linkable(module.weights, module.targets[0]);
}

}  // namespace ingot
