#include "compiler/plan/interface.hpp"

#include <algorithm>
#include <string>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

void add_default(runtime::EntryPlan& plan, size_t position, const Tensor& tensor, size_t offset) {
  runtime::Port& input = plan.inputs[position];
  input.is_given = plan.add_register(fmt::format("size.given{}", position));
  input.default_buffer = plan.buffers.size();
  input.default_shape = tensor.shape();
  plan.buffers.push_back({runtime::BufferKind::weight, offset, tensor.bytes().size(),
                          plan.buffers[input.buffer].on_gpu, "the default of " + input.name});
}

/// Leaving out the input of a cache already has a meaning.
void refuse_odd_caches(const runtime::EntryPlan& plan, const runtime::Interface& interface) {
  const auto require_plain = [](const runtime::Port& port,
                                const std::vector<runtime::Declaration>& declarations) {
    const auto found = std::ranges::find(declarations, port.name, &runtime::Declaration::name);
    if (found != declarations.end() && found->is_plain()) return;
    refuse("--cache cannot bind {}, which is a sequence or an optional, or has a default",
           in_quotes(port.name));
  };
  for (const runtime::CachePlan& cache : plan.caches) {
    require_plain(plan.inputs[cache.input], interface.inputs);
    require_plain(plan.outputs[cache.output], interface.outputs);
  }
}

}  // namespace

void apply_view(const CallerView& view, runtime::EntryPlan& plan, Weights& weights) {
  refuse_odd_caches(plan, view.interface);
  size_t position = plan.inputs.size() - view.defaults.size();
  for (const Tensor& tensor : view.defaults) {
    const int64_t offset = weights.add(std::ssize(tensor.bytes()),
                                       [tensor](const Weights::Sink& sink) { sink(tensor.bytes()); });
    add_default(plan, position++, tensor, offset);
  }
}

}  // namespace ingot
