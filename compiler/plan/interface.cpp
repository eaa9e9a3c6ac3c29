#include "compiler/plan/interface.hpp"

#include <fmt/core.h>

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

}  // namespace

void apply_view(const CallerView& view, runtime::EntryPlan& plan, Weights& weights) {
  size_t position = plan.inputs.size() - view.defaults.size();
  for (const Tensor& tensor : view.defaults) {
    const int64_t offset = weights.add(std::ssize(tensor.bytes()),
                                       [tensor](const Weights::Sink& sink) { sink(tensor.bytes()); });
    add_default(plan, position++, tensor, offset);
  }
}

}  // namespace ingot
