#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "compiler/ir/plan/steps.hpp"
#include "compiler/plan/standalone/identifiers.hpp"
#include "compiler/plan/standalone/standalone.hpp"

namespace ingot {
namespace {

using Parameter = Standalone::Parameter;
using Parameters = std::vector<Parameter>;
using Role = Parameter::Role;

Parameters joined(std::initializer_list<Parameters> parts) {
  Parameters all;
  for (const Parameters& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Parameters only_if(bool is_needed, const Parameter& parameter) {
  return Parameters(is_needed ? 1 : 0, parameter);
}

/// Axes share a parameter if every run checks that they are equal, as the columns of a table do.
std::vector<std::vector<Standalone::Axis>> free_sizes(const runtime::EntryPlan& plan) {
  std::vector<runtime::Size> parents(plan.size_names.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](runtime::Size size) {
    while (parents[size] != size) size = parents[size] = parents[parents[size]];
    return size;
  };
  std::map<runtime::Size, const runtime::SizeStep*> equalities;
  for_each_step<runtime::SizeStep>(plan.shape_steps, [&](const runtime::SizeStep& step) {
    if (step.function == runtime::SizeFunction::eq) equalities[step.to] = &step;
  });
  for_each_step<runtime::CheckStep>(plan.shape_steps, [&](const runtime::CheckStep& check) {
    if (const auto found = equalities.find(check.condition); found != equalities.end())
      parents[root(found->second->arguments[0])] = root(found->second->arguments[1]);
  });

  std::vector<std::vector<Standalone::Axis>> sizes;
  std::map<runtime::Size, size_t> positions;
  for (size_t input = 0; input < plan.inputs.size(); ++input) {
    for (size_t axis = 0; axis < plan.inputs[input].shape.size(); ++axis) {
      const runtime::Size size = plan.inputs[input].shape[axis];
      if (plan.is_constant(size)) continue;
      const auto [position, is_new] = positions.try_emplace(root(size), sizes.size());
      if (is_new) sizes.emplace_back();
      sizes[position->second].push_back({input, axis});
    }
  }
  return sizes;
}

bool draws(const runtime::EntryPlan& plan) {
  bool found = false;
  for_each_step<runtime::DrawStep>(plan.steps, [&](const runtime::DrawStep&) { found = true; });
  return found;
}

}  // namespace

void declare_functions(Standalone::Entry& entry, const runtime::EntryPlan& plan, const Target& target) {
  Identifiers names;
  const Parameter threads{Role::threads, names.take("threads")};
  const Parameter arena{Role::arena, names.take("arena")};
  const Parameter arena_bytes{Role::arena_bytes, names.take("arena_bytes")};
  const Parameter capacity{Role::arena_capacity, names.take("capacity")};
  const Parameters seed = draws(plan) ? Parameters{{Role::seed, names.take("seed")}} : Parameters();

  // The tensors choose their names first, since those are the ones that people know.
  Parameters inputs;
  for (const runtime::Port& port : plan.inputs)
    inputs.push_back({Role::input, names.take(port.name, "input"), inputs.size()});
  std::vector<std::string> output_names;
  for (const runtime::Port& port : plan.outputs) output_names.push_back(names.take(port.name, "output"));

  entry.sizes = free_sizes(plan);
  Parameters sizes;
  for (const std::vector<Standalone::Axis>& axes : entry.sizes) {
    const std::string& name = plan.dim_name(plan.inputs[axes[0].input], axes[0].axis);
    sizes.push_back({Role::size, names.take(name, "size"), sizes.size()});
    for (const auto [input, axis] : axes)
      entry.size_names[plan.inputs[input].shape[axis]] = sizes.back().name;
  }

  Parameters outputs;
  Parameters free_shapes;
  for (size_t position = 0; position < plan.outputs.size(); ++position) {
    const runtime::Port& port = plan.outputs[position];
    const std::string& name = output_names[position];
    outputs.push_back({Role::output, name, position});
    if (port.data_dependent)
      outputs.push_back({Role::output_capacity, names.take(name + "_capacity"), position});
    if (!has_free_shape(plan, port)) continue;
    Parameters& teller = port.data_dependent ? outputs : free_shapes;
    teller.push_back({Role::output_shape, names.take(name + "_shape"), position});
    if (port.rank) teller.push_back({Role::output_rank, names.take(name + "_rank"), position});
  }

  const std::string prefix = entry.name + "_";
  const Parameters arguments = joined({seed, sizes, inputs, outputs});
  const bool is_fixed = entry.fixed_arena_bytes.has_value();
  const bool has_claimants = std::ranges::any_of(entry.layouts, &ArenaLayout::has_claimants);
  entry.run = {prefix + "run", joined({{arena}, only_if(!is_fixed, arena_bytes), arguments})};
  if (target.has_threads())
    entry.run_parallel = {prefix + "run_parallel", joined({{threads, arena, arena_bytes}, arguments})};
  entry.arena_bytes = {
      prefix + "arena_bytes",
      joined({sizes, only_if(has_claimants, capacity), {{Role::thread_count, threads.name}}})};
  if (!free_shapes.empty()) entry.shapes = {prefix + "shapes", joined({sizes, free_shapes})};
}

}  // namespace ingot
